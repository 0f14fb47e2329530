// The nodes of a region as scalar OpenCL C. An f32 is a `float` here, and its bits in memory.
#pragma once

#include <string>

#include "generator/emit/nest.h"

namespace kiln::emit {

class Scalars {
 public:
  explicit Scalars(const Nest& nest) : nest_(nest), kernel_(nest.kernel()) {}

  const Nest& nest() const { return nest_; }
  /// Whether the code is for a CPU, whose compiler turns simple loops into vectors but not calls.
  bool is_serial() const { return kernel_.schedule().is_serial(); }

  static std::string type(DType dtype);
  std::string declare(ir::NodeId id, const std::string& value) const;

  /// The value of any node but a reduction, a store or a report.
  std::string expression(ir::NodeId id) const;
  /// An op on two values of a type, for reductions too.
  std::string binary(ir::Op op, DType dtype, const std::string& left, const std::string& right) const;
  std::string cast(DType to, DType from, const std::string& value) const;
  /// Defines the helper of this name, and returns the name to call it by.
  std::string helper(const std::string& name) const;

  /// What must hold for a load or a store to happen; empty if nothing.
  std::string condition(ir::NodeId id) const;
  std::string load(ir::NodeId id, const std::string& element) const;
  /// Between a node's value and the bits that memory holds.
  std::string from_stored(ir::NodeId id, const std::string& bits) const;
  std::string to_stored(ir::NodeId id) const;
  std::string report(ir::NodeId id) const;

 private:
  const ir::Node& node(ir::NodeId id) const { return nest_.node(id); }
  std::string name(ir::NodeId id) const { return nest_.name(id); }
  std::string function(ir::Op op, const std::string& value) const;

  const Nest& nest_;
  Kernel& kernel_;
};

}  // namespace kiln::emit
