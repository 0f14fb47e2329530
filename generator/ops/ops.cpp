#include "generator/ops/ops.h"

#include <algorithm>

#include "generator/descriptor/names.h"

namespace kiln {

const std::vector<OpDefinition>& all_ops() {
  static const std::vector<OpDefinition> ops{
      {"gather", {}, {"axis", "out_of_range"}, 2, 2, "2 inputs (data, indices)", lower_gather},
      {"one_hot",
       {},
       {"depth", "axis", "negative", "on", "off"},
       1,
       3,
       "1 to 3 inputs (indices, then optionally on and off)",
       lower_one_hot},
      {"reduce_max", {}, {"axis", "axes", "keep_dims"}, 1, 1, "1 input", lower_reduce_max},
      {"concat",
       {"concatenate", "concatenation", "cat"},
       {"axis", "rounding"},
       1,
       max_tensors,
       "1 to 4096 inputs",
       lower_concat},
      {"split", {"split_v"}, {"axis", "sizes", "count"}, 1, 1, "1 input", lower_split},
  };
  return ops;
}

const OpDefinition& find_op(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OpDefinition& op : all_ops()) {
    if (std::ranges::count(op.aliases, fold_name(name), fold_name) > 0) return op;
    names.push_back(op.name);
  }
  return all_ops()[find_name("type", name, names)];
}

}  // namespace kiln
