#include "generator/json/limits.h"

#include <algorithm>
#include <initializer_list>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/ops/graph_spec.h"

namespace kiln {

void check_list_length(std::string_view key, std::size_t count) {
  if (count <= max_rank) return;
  const auto is_one_of = [key](std::initializer_list<std::string_view> keys) {
    return std::ranges::any_of(keys, [key](std::string_view other) { return is_same_name(key, other); });
  };
  if (is_one_of({"dims"})) refuse_at_limit("rank {} is over the limit of {}", count, max_rank);
  const std::size_t limit = is_one_of({"inputs", "outputs", "in", "out"}) ? max_tensors : max_graph_nodes;
  if (count <= limit) return;
  if (is_one_of({"inputs", "outputs", "nodes"}))
    refuse_at_limit("{} {} are over the limit of {}", count, fold_name(key), limit);
  refuse_at_limit("{}: {} entries are over the limit of {}", key.empty() ? "a list" : excerpt(key), count,
                  limit);
}

}  // namespace kiln
