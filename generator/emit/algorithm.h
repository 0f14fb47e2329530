// What the skeletons of ir/algorithms.h share. A template declares the loops' indices under their names, and
// reads an operand at those as `${name}`.
#pragma once

#include "generator/emit/scalar.h"
#include "generator/ir/algorithms.h"

namespace kiln::emit {

class AlgorithmParts {
 public:
  /// A loop's index, and the constant that holds its extent.
  using LoopNames = std::pair<std::string, std::string>;

  AlgorithmParts(Kernel& owner, const ir::Family& family, const std::vector<LoopNames>& loops,
                 const std::vector<std::string>& operands);

  DType type() const { return region.node().type; }
  const Extent& extent(int loop) const { return region.extent(loop); }
  /// Where a load or the store is at the loops' indices.
  std::string element(ir::NodeId id) const { return renamed(nest.element(id), indices_); }

  Kernel& kernel;
  const Schedule& schedule;
  Nest nest;
  Scalars scalars;
  ir::AlgorithmRegion region;
  Values values;

 private:
  Renames indices_;
};

std::string attention(Kernel& kernel, const ir::Family& family);

}  // namespace kiln::emit
