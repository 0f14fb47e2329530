#pragma once

#include <stdexcept>
#include <string>

namespace kiln::cache {

class CacheError : public std::runtime_error {
 public:
  enum class Cause {
    other,
    damage,     ///< The file's structure is broken.
    bad_entry,  ///< One entry fails its checksum.
    lock,       ///< It may pass by itself.
    full,       ///< The disk, a quota or the limit on file size leaves no room.
    foreign,    ///< The file is not one that this Kiln may use.
  };

  explicit CacheError(const std::string& message, Cause cause = Cause::other)
      : std::runtime_error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace kiln::cache
