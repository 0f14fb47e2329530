#pragma once

#include <string_view>
#include <vector>

namespace kiln {

class OpContext;

inline constexpr int max_tensors = 4096;

struct OpDefinition {
  std::string_view name;
  std::vector<std::string_view> aliases;
  std::vector<std::string_view> attributes;
  int fewest_inputs;
  int most_inputs;
  std::string_view input_roles;
  /// Validates, infers the outputs and lowers to the IR.
  void (*lower)(OpContext&);
};

const std::vector<OpDefinition>& all_ops();
/// Refuses an unknown name.
const OpDefinition& find_op(std::string_view name);

void lower_gather(OpContext& op);
void lower_one_hot(OpContext& op);
void lower_reduce_max(OpContext& op);
void lower_concat(OpContext& op);
void lower_split(OpContext& op);

}  // namespace kiln
