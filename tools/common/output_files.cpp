#include "tools/common/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "generator/base/fail.h"
#include "tools/common/write_all.h"

namespace kiln::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int reason) {
  fail(ErrorCode::io, "cannot write {}: {}", path.string(), std::strerror(reason));
}

/// Where the path's links lead, if that is a regular file or nothing yet.
std::optional<fs::path> regular_target(const fs::path& given) try {
  if (fs::exists(given) && !fs::is_regular_file(given)) return std::nullopt;
  fs::path path = fs::absolute(given);
  for (; fs::is_symlink(path); path = path.parent_path() / fs::read_symlink(path)) {
    if (fs::canonical(path.parent_path()).string().starts_with("/proc/")) return std::nullopt;
  }
  return path;
} catch (const fs::filesystem_error& error) {
  fail_to_write(given, error.code().value());
}

void write_and_close(int file, const fs::path& path, std::initializer_list<std::string_view> parts) {
  if (file < 0) fail_to_write(path, errno);
  int reason = 0;
  for (const std::string_view part : parts) {
    if (reason == 0) reason = write_all(file, part);
  }
  // Else a power cut could leave the new name on an empty file. A pipe has nothing to sync.
  if (reason == 0 && fsync(file) != 0 && errno != EINVAL && errno != EROFS) reason = errno;
  if (close(file) != 0 && reason == 0) reason = errno;
  if (reason != 0) fail_to_write(path, reason);
}

/// Returns 0, or the reason why not.
int rename_unless_taken(const fs::path& from, const fs::path& to) {
  if (link(from.c_str(), to.c_str()) == 0) return unlink(from.c_str()) == 0 ? 0 : errno;
  // Some file systems have no hard links.
  if (errno == EEXIST || access(to.c_str(), F_OK) == 0) return EEXIST;
  return std::rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

}  // namespace

OutputFiles::~OutputFiles() {
  for (const Pending& file : pending_) unlink(file.temporary.c_str());
}

int OutputFiles::open_temporary(const fs::path& target, fs::perms mode, bool may_replace) {
  // A killed run, or one in another container, may have had the same process number.
  for (std::size_t number = pending_.size();; ++number) {
    fs::path temporary = target.parent_path() / fmt::format(".kiln-{}-{}.part", getpid(), number);
    const int file =
        open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(mode));
    if (file >= 0) pending_.push_back({std::move(temporary), target, may_replace});
    if (file >= 0 || errno != EEXIST) return file;
  }
}

void OutputFiles::write(const fs::path& path, std::initializer_list<std::string_view> parts) {
  const std::optional<fs::path> target = regular_target(path);
  if (!target) return write_and_close(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), path, parts);
  const fs::file_status earlier = fs::status(*target);
  const fs::perms mode = fs::exists(earlier) ? earlier.permissions() : fs::perms{0666};
  const int file = open_temporary(*target, mode, true);
  if (file >= 0 && fs::exists(earlier)) fchmod(file, static_cast<mode_t>(mode));  // Past the umask.
  write_and_close(file, path, parts);
}

void OutputFiles::write_new(const fs::path& path, std::string_view text, fs::perms mode) {
  write_and_close(open_temporary(path, mode, false), path, {text});
}

void OutputFiles::commit() {
  // New files go first, because only they can be taken back.
  std::vector<fs::path> added;
  for (const Pending& file : pending_) {
    if (file.may_replace) continue;
    if (const int reason = rename_unless_taken(file.temporary, file.target); reason != 0) {
      for (const fs::path& path : added) unlink(path.c_str());
      if (reason == EEXIST) refuse("{} exists, and is never replaced", file.target.string());
      fail_to_write(file.target, reason);
    }
    added.push_back(file.target);
  }
  for (const Pending& file : pending_) {
    if (file.may_replace && std::rename(file.temporary.c_str(), file.target.c_str()) != 0)
      fail_to_write(file.target, errno);
  }
  pending_.clear();
}

}  // namespace kiln::tools
