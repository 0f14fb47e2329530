#include "cache/trust.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cache/error.h"

namespace kiln::cache {
namespace {

[[noreturn]] void distrust(const std::string& reason) {
  throw CacheError("it is not trusted, because " + reason, CacheError::Cause::foreign);
}

void require_safe_place(const std::filesystem::path& file) {
  struct stat folder {};
  if (stat(file.parent_path().c_str(), &folder) != 0 || !S_ISDIR(folder.st_mode)) return;
  if ((folder.st_mode & S_IWOTH) == 0) return;
  if ((folder.st_mode & S_ISVTX) == 0)
    distrust("anyone can write to its folder (chmod o-w " + file.parent_path().string() + ")");
  // In a folder like /tmp, anyone may have taken the name first. SQLite would also replay their journal.
  for (const char* suffix : {"", "-journal", "-wal", "-leases"}) {
    struct stat found {};
    const std::string name = file.string() + suffix;
    if (lstat(name.c_str(), &found) == 0 && found.st_uid != geteuid() && found.st_uid != 0)
      distrust("another user made " + name + " in a folder that anyone can write to");
  }
}

}  // namespace

void require_trusted(const std::filesystem::path& file) {
  struct stat found {};
  if (stat(file.c_str(), &found) == 0) {
    if (!S_ISREG(found.st_mode)) throw CacheError("it is not a regular file", CacheError::Cause::foreign);
    if ((found.st_mode & S_IWOTH) != 0) distrust("anyone can write to it (chmod o-w " + file.string() + ")");
  }
  require_safe_place(file);
  std::error_code error;
  if (std::filesystem::is_symlink(file, error)) require_safe_place(std::filesystem::canonical(file, error));
}

void create_folder(const std::filesystem::path& folder, bool is_private) {
  std::error_code error;
  if (folder == folder.parent_path() || std::filesystem::is_directory(folder, error)) return;
  create_folder(folder.parent_path(), is_private);
  if (mkdir(folder.c_str(), is_private ? 0700 : 0755) == 0) return;
  const int number = errno;
  if (!std::filesystem::is_directory(folder, error))
    throw CacheError("cannot create its folder: " + std::generic_category().message(number));
}

}  // namespace kiln::cache
