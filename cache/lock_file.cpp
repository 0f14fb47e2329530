#include "cache/lock_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace kiln::cache {
namespace {

struct flock range_of(int type, std::int64_t start, std::int64_t length) {
  struct flock range {};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return range;
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& file)
    : descriptor_(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600)) {}

LockFile::~LockFile() {
  if (!is_open()) return;
  // Closing is not enough while a forked child has the descriptor.
  unlock(0, 0);
  close(descriptor_);
}

bool LockFile::try_lock(std::int64_t start, std::int64_t length, bool is_shared) const {
  struct flock range = range_of(is_shared ? F_RDLCK : F_WRLCK, start, length);
  return fcntl(descriptor_, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

void LockFile::unlock(std::int64_t start, std::int64_t length) const {
  struct flock range = range_of(F_UNLCK, start, length);
  fcntl(descriptor_, F_OFD_SETLK, &range);
}

std::optional<std::int64_t> LockFile::lock_at(std::int64_t position) const {
  struct flock range = range_of(F_WRLCK, position, 1);
  if (fcntl(descriptor_, F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) return std::nullopt;
  return range.l_len;
}

std::string LockFile::read(std::int64_t start, std::size_t length) const {
  std::string bytes(length, '\0');
  if (pread(descriptor_, bytes.data(), length, start) < 0) bytes.assign(length, '\0');
  return bytes;
}

bool LockFile::write(std::int64_t start, std::string_view bytes) const {
  // A write past `ulimit -f` would kill the process.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && start + bytes.size() > limit.rlim_cur)
    return false;
  return pwrite(descriptor_, bytes.data(), bytes.size(), start) == std::ssize(bytes);
}

}  // namespace kiln::cache
