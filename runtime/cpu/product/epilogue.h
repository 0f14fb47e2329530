#pragma once

#include "runtime/cpu/product/blocking.h"

namespace kiln::cpu::product {

/// What follows the sums. A bias, a scale, a residual and a clamp go on in the tile's registers, and are
/// stored from there. Any other body runs on a block of sums while that is in the cache.
class Epilogue {
 public:
  /// `sums` has the layout of such a block.
  Epilogue(const Problem& problem, const Blocking& blocking, const Matrix& sums, const Machine& machine);

  bool runs_in_registers() const { return !routine_; }
  /// If so, this appends its steps to those of the last box of the depth, and sets the target.
  void complete(BlockProduct& block, const Numbers& corner, const Call& call) const;
  /// If not, this follows that box.
  void run(const Numbers& corner, Byte* sums, Byte* spare, const Call& call) const;
  /// Whether that needs a `spare` as large as the sums.
  bool needs_spare() const { return interleave_.has_value(); }

 private:
  /// A tensor as a matrix, or a constant.
  struct Source {
    Matrix at(const Numbers& corner, int loops, const Call& call) const;

    int buffer = -1;
    std::int64_t offset = 0;
    Numbers strides = {};
    Matrix matrix = {};
    std::uint32_t bits = 0;
  };

  struct Link {
    TileStep::Kind kind;
    Source operand;
  };

  /// Whether the body is one chain of tile steps that ends in a store.
  bool follow_chain(const ir::Region& body, const Blocking& blocking, bool is_pool);
  /// Nothing unless the node's elements lie `step` apart along the columns.
  static std::optional<Source> source_of(const ir::Node& node, const Blocking& blocking, std::int64_t step);

  int loops_;
  std::vector<Link> links_;
  Source target_;
  /// It puts the sums in the output's order, if a few phases that are computed apart lie side by side there.
  std::optional<BoxRoutine> interleave_;
  std::optional<BoxRoutine> routine_;
};

}  // namespace kiln::cpu::product
