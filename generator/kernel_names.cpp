#include "generator/kernel_names.h"

#include <algorithm>
#include <map>
#include <vector>

#include <fmt/format.h>

#include "generator/descriptor/state.h"

namespace kiln {
namespace {

constexpr int product_prominence = 4;

/// How much a value says about a kernel. A product says the most, and a view the least.
int prominence(const flow::Value& value) {
  if (value.kind == flow::Kind::algorithm) return product_prominence;
  if (value.kind == flow::Kind::reduce) return value.is_product ? product_prominence : 3;
  if (value.kind == flow::Kind::scalar) return 2;
  return value.kind == flow::Kind::concat || value.kind == flow::Kind::view ? 1 : 0;
}

/// The most prominent types among the nodes, each once, in the order of the graph.
std::vector<std::string_view> leading_types(const detail::DescriptorState& state,
                                            const std::set<int>& origins) {
  constexpr std::size_t most_types = 4;
  const auto type_of = [&](int node) { return state.canonical.nodes[node].op.definition->name; };
  std::map<std::string_view, int> ranks;
  for (const flow::Value& value : state.flow.values) {
    if (!origins.contains(value.origin)) continue;
    int& rank = ranks[type_of(value.origin)];
    rank = std::max(rank, prominence(value));
  }
  std::vector<std::string_view> types;
  for (const int node : origins) {
    if (std::ranges::count(types, type_of(node)) == 0) types.push_back(type_of(node));
  }
  const auto rank_of = [&](std::string_view type) { return ranks[type]; };
  // Constants and reshapes do no work, and a product's views are only the layouts of its factors.
  const int highest = rank_of(std::ranges::max(types, {}, rank_of));
  const int least = highest == product_prominence ? 2 : std::min(highest, 1);
  std::erase_if(types, [&](std::string_view type) { return rank_of(type) < least; });
  while (types.size() > most_types)
    types.erase(std::ranges::min_element(types.rbegin(), types.rend(), {}, rank_of).base() - 1);
  return types;
}

}  // namespace

std::string kernel_name(const Descriptor& descriptor, const std::set<int>& origins, std::size_t number) {
  const detail::DescriptorState& state = state_of(descriptor);
  if (state.given.is_single_op || origins.empty()) return fmt::format("{}_{}", descriptor.type(), number);
  return fmt::format("{}_{}", fmt::join(leading_types(state, origins), "_"), number);
}

std::string_view number_and_tag(std::string_view name) {
  const std::size_t ops_end = name.substr(0, name.rfind('_')).rfind('_');
  return ops_end == std::string_view::npos ? name : name.substr(ops_end + 1);
}

void rename_kernel(std::string& code, std::string_view name, std::string_view new_name) {
  constexpr std::string_view result_type = "void ";
  code.replace(code.find(fmt::format("{}{}(", result_type, name)) + result_type.size(), name.size(),
               new_name);
}

}  // namespace kiln
