#include "tools/common/files.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>

namespace kiln::tools {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const {
    if (file != stdin) std::fclose(file);
  }
};
using File = std::unique_ptr<std::FILE, Closer>;

/// Where the path's links lead, if that is a regular file or nothing yet.
std::optional<fs::path> regular_target(fs::path path) {
  if (fs::exists(path) && !fs::is_regular_file(path)) return std::nullopt;
  for (path = fs::absolute(path); fs::is_symlink(path); path = path.parent_path() / fs::read_symlink(path)) {
    if (fs::canonical(path.parent_path()).string().starts_with("/proc/")) return std::nullopt;
  }
  return path;
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit) {
  const File file(path == "-" ? stdin : std::fopen(path.c_str(), "rb"));
  std::string text;
  std::vector<char> chunk(1 << 16);
  while (file && text.size() <= limit) {
    const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get());
    if (count == 0) break;
    text.append(chunk.data(), count);
  }
  if (!file || std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, std::strerror(errno));
  return text;
}

OutputFiles::~OutputFiles() {
  std::error_code ignored;
  for (const Pending& file : pending_) fs::remove(file.temporary, ignored);
}

void OutputFiles::write(const fs::path& path, std::initializer_list<std::string_view> parts) {
  // A device, a pipe or an open descriptor must be written in place.
  const std::optional<fs::path> target = regular_target(path);
  fs::path written = path;
  if (target) {
    written = target->parent_path() / fmt::format(".kiln-{}-{}.part", getpid(), pending_.size());
    pending_.push_back({written, *target});
  }
  const File file(std::fopen(written.c_str(), target ? "wb" : "ab"));
  if (file && target && fs::exists(*target)) fs::permissions(written, fs::status(*target).permissions());
  bool is_whole = file != nullptr;
  for (const std::string_view part : parts)
    is_whole = is_whole && std::fwrite(part.data(), 1, part.size(), file.get()) == part.size();
  if (!is_whole || std::fflush(file.get()) != 0)
    fail(ErrorCode::io, "cannot write {}: {}", path.string(), std::strerror(errno));
}

void OutputFiles::commit() {
  for (const Pending& file : pending_) fs::rename(file.temporary, file.target);
  pending_.clear();
}

}  // namespace kiln::tools
