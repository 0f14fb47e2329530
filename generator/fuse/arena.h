#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace kiln::fuse {

/// Lays out blocks whose lives may not overlap in one range of bytes, by best fit.
class Arena {
 public:
  /// Returns the block's offset.
  std::int64_t allocate(std::int64_t bytes);
  void release(std::int64_t offset, std::int64_t bytes);
  std::int64_t size() const { return size_; }

 private:
  void add_gap(std::int64_t offset, std::int64_t bytes);
  std::int64_t remove_gap(std::int64_t offset);

  std::map<std::int64_t, std::int64_t> gaps_;
  std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
  std::int64_t size_ = 0;
};

}  // namespace kiln::fuse
