// A contraction's loops are cut into boxes. A box of several loops takes the inner ones whole, so that its
// steps can be counted as if they were those of one loop.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "runtime/cpu/job.h"

namespace kiln::cpu::product {

inline constexpr int most_loops = 16;

/// Outermost first.
using LoopList = std::vector<int>;
/// A number for each loop.
using Numbers = std::array<std::int64_t, most_loops>;

Numbers strides_of(const ir::Node& node);

/// The inner product, as of strides and the first steps of a box.
inline std::int64_t distance(const Numbers& strides, const Numbers& corner, int loops) {
  std::int64_t sum = 0;
  for (int loop = 0; loop < loops; ++loop) sum += strides[loop] * corner[loop];
  return sum;
}

struct Boxes {
  /// Each box is one step.
  explicit Boxes(const ir::Region& region);

  /// The last box along a loop may be smaller.
  std::int64_t size_at(int loop, const Numbers& corner) const {
    return std::min(sizes[loop], extents[loop] - corner[loop]);
  }
  std::int64_t volume_at(const LoopList& list, const Numbers& corner) const {
    std::int64_t steps = 1;
    for (const int loop : list) steps *= size_at(loop, corner);
    return steps;
  }
  std::int64_t volume(const LoopList& list) const { return volume_at(list, {}); }
  std::int64_t steps(const LoopList& list) const;
  std::int64_t count(int loop) const { return ceil_div(extents[loop], sizes[loop]); }
  std::int64_t count(const LoopList& list) const;
  /// Moves the corner to a box of these loops.
  void seek(const LoopList& list, std::int64_t number, Numbers& corner) const;

  /// Makes boxes of about equal size, with at most `most` steps unless rounding to the `unit` adds some.
  void cut(const LoopList& list, std::int64_t most, std::int64_t unit = 1);
  /// The one distance between neighbouring steps of a box, if there is one. It is 0 for a single step.
  std::optional<std::int64_t> flat_stride(const LoopList& list, const Numbers& strides) const;
  /// Sets the strides that number a box's steps, this far apart.
  void number_steps(const LoopList& list, std::int64_t apart, Numbers& strides) const;

  int loops;
  Numbers extents = {};
  Numbers sizes = {};
};

/// Runs a body without reductions on any box, as a compute job.
class BoxRoutine {
 public:
  /// Accesses of this buffer go to the block that `run` is given, wherever the box lies.
  static constexpr int block_buffer = 1 << 30;
  /// The same for a second block.
  static constexpr int spare_buffer = block_buffer + 1;

  /// Only the `loops` run. If it `streams`, its stores may go around the cache.
  BoxRoutine(ir::Region region, const Boxes& boxes, const LoopList& loops, const Machine& machine,
             bool streams = false);

  void run(const Numbers& corner, Byte* block, const Call& call, Byte* spare = nullptr) const;

 private:
  struct Origin {
    int buffer;  ///< -1 for a position.
    Numbers strides;
  };

  Boxes boxes_;
  std::vector<Origin> origins_;
  /// The loops whose last box is smaller. Each has a bit in the number of a job.
  LoopList ragged_;
  Jobs jobs_;
};

/// The nodes behind a value, and then a store of it into the block.
ir::Region region_of_value(const ir::Region& region, ir::NodeId value);
inline const ir::Node& value_of(const ir::Region& region) {
  return region.body[region.body.back().operands[0]];
}
/// Such a region with these strides, in elements, for its store.
ir::Region stored_with(ir::Region region, const Numbers& strides);

inline LoopList operator+(LoopList outer, const LoopList& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

}  // namespace kiln::cpu::product
