#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "generator/extent/extent.h"

namespace kiln::fuse {

/// Lays out blocks in one range of bytes by best fit, and reuses those that are released. Sizes that are
/// multiples of one formula share a pool that counts in that unit, so a named batch packs as tightly as a
/// baked one.
class Arena {
 public:
  struct Block {
    std::size_t pool = 0;
    std::int64_t start = 0;
    std::int64_t units = 0;
  };

  Arena();
  Block allocate(const Extent& bytes);
  void release(const Block& block);
  /// Where each pool starts, and then the size of all. It is for when all blocks have been allocated.
  Extents borders() const;
  Extent offset_in_pool(const Block& block) const { return pools_[block.pool].unit * block.start; }

 private:
  class Pool {
   public:
    explicit Pool(Extent bytes) : unit(std::move(bytes)) {}

    std::optional<std::int64_t> take_gap(std::int64_t units);
    std::int64_t grow(std::int64_t units);
    void release(std::int64_t start, std::int64_t units);
    std::int64_t size() const { return size_; }

    Extent unit;

   private:
    void add_gap(std::int64_t start, std::int64_t units);
    std::int64_t remove_gap(std::int64_t start);

    std::map<std::int64_t, std::int64_t> gaps_;
    std::set<std::pair<std::int64_t, std::int64_t>> gaps_by_size_;
    std::int64_t size_ = 0;
  };

  std::optional<Block> borrow(const Extent& bytes);

  /// The first has the blocks of a fixed size.
  std::vector<Pool> pools_;
  std::map<Extent, std::size_t, ExtentOrder> pools_by_unit_;
};

}  // namespace kiln::fuse
