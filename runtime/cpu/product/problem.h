#pragma once

#include "runtime/cpu/product/operand.h"

namespace kiln::cpu::product {

/// A contraction, or a pool as one without a left factor.
struct Problem {
  Term term() const {
    return left ? Term::product : region.body[result].op == ir::Op::reduce_sum ? Term::sum : Term::maximum;
  }

  ir::Region region;
  /// The sum, or the maximum.
  ir::NodeId result;
  LoopList batch;
  /// The left one has the rows of a tile, and the right one its columns.
  std::optional<Operand> left;
  Operand right;
};

/// Nothing if the compute job suits the region better. It may have guards, but no names.
std::optional<Problem> as_problem(const ir::Region& given);

}  // namespace kiln::cpu::product
