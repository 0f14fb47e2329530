#include "runtime/model/onnx/file/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "generator/base/fail.h"

namespace kiln::importer {

Bytes map_file(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos) refuse("its path holds a NUL character");
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat facts {};
  const bool is_open = file >= 0 && fstat(file, &facts) == 0;
  const auto size = static_cast<std::size_t>(S_ISREG(facts.st_mode) ? facts.st_size : 0);
  void* start = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
  const int cause = errno;
  if (file >= 0) close(file);
  if (!is_open || start == MAP_FAILED) refuse("cannot read it: {}", std::generic_category().message(cause));
  if (!S_ISREG(facts.st_mode)) refuse("it is not a regular file");
  if (size == 0) return {};
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
}

Bytes transient_part(const Bytes& file, std::string_view part) {
  const auto first = static_cast<std::size_t>(part.data() - file.view.data());
  const std::size_t before = first % getpagesize();
  const auto release = [kept = file.owner, size = before + part.size()](const char* page) {
    madvise(const_cast<char*>(page), size, MADV_DONTNEED);
  };
  return {part, std::shared_ptr<const char>(part.data() - before, release)};
}

}  // namespace kiln::importer
