#pragma once

#include <functional>
#include <string>
#include <vector>

#include "generator/emit/scalar.h"

namespace kiln::emit {

/// The running value of one reduction: one variable, or two for an arg-max. A maximum of floats runs on
/// integer keys that sort as the floats do, with NaN on top. That is exact for denormals, needs no f16 or f64
/// support, and gives the same bits in any order.
class Running {
 public:
  struct Part {
    std::string name;
    std::string type;
    std::string identity;
  };

  /// With `is_array`, each lane of a vector has its own.
  Running(const Scalars& scalars, ir::NodeId id, bool is_array);

  /// The node whose values it takes in.
  ir::NodeId operand() const { return operand_; }
  bool is_array() const { return is_array_; }
  bool ignores_repeats() const { return node_.op == ir::Op::reduce_max || node_.op == ir::Op::reduce_peak; }
  /// Whether it is a float sum, which loses small terms beside a large total.
  bool rounds() const { return node_.op == ir::Op::reduce_sum && node_.type == DType::f32; }
  const std::vector<Part>& parts() const { return parts_; }
  /// The variable for a lane, by default the current one.
  std::string own(const Part& part, const std::string& lane = "v") const {
    return is_array_ ? part.name + "[" + lane + "]" : part.name;
  }

  /// Takes in the operand at the step numbered `step`. One work-item's steps must rise.
  std::string take(const std::string& step) const;
  std::string take_out_of_order(const std::string& step) const;
  /// Takes in another work-item's running value, whose parts `other` spells.
  std::string join(const std::function<std::string(const Part&)>& other) const;
  std::string result(const std::string& lane) const;

 private:
  std::string operand_as_held() const;
  std::string combined(const std::string& value) const;
  /// The name of the function that turns a float's bits "to" a key, or back "from" one.
  std::string key_function(const std::string& direction) const;

  const Scalars& scalars_;
  const ir::Node& node_;
  bool is_array_;
  bool uses_keys_;
  ir::NodeId operand_;
  DType given_;
  DType held_;
  std::vector<Part> parts_;
};

/// Brings together the running values of the work-items that share an output: in all of them, or only in the
/// first. `each_output` repeats a statement for a work-item's outputs, of which there are `outputs`.
std::string join_lanes(Kernel& kernel, const std::vector<Running>& runnings, bool is_needed_by_all,
                       const std::function<std::string(const std::string&)>& each_output,
                       const std::string& outputs = "VECTOR");

}  // namespace kiln::emit
