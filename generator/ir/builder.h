#pragma once

#include <string>
#include <vector>

#include "generator/ir/ir.h"

namespace kiln::ir {

/// Appends nodes to a region.
class Builder {
 public:
  explicit Builder(Region region) : region_(std::move(region)) {}

  NodeId constant(std::string name, DType type, std::uint64_t bits);
  NodeId load(std::string name, DType type, Access access);
  /// For add, min, max, less, equal, select and reduce_max, whose types follow from their operands.
  NodeId apply(std::string name, Op op, std::vector<NodeId> operands);
  void store(Access access, NodeId value);
  void store_if(NodeId condition, Access access, NodeId value);

  DType type_of(NodeId node) const { return region_.body[node].type; }
  /// The region, less the nodes that no store or report needs.
  Region finish() &&;

 private:
  NodeId append(Node node);

  Region region_;
};

/// For each node, whether a store or a report depends on it.
std::vector<bool> needed_nodes(const Region& region);
/// The nodes that `node` reads: its operands and the indices of its access.
std::vector<NodeId> inputs_of(const Node& node);

}  // namespace kiln::ir
