#include "tools/bench/repetition.h"

#include <algorithm>
#include <map>

#include "runtime/reference/ops.h"

namespace kiln::tools {
namespace {

bool is_one_of(const reference::Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type) > 0;
}

bool has_windows(const reference::Node& node) {
  return is_one_of(node, {"conv", "conv_transpose", "max_pool", "average_pool", "resize"});
}

/// The axis of the node's result whose steps follow those of an operand's axis one by one, if there is one.
std::optional<std::size_t> axis_after(const reference::Node& node, const std::vector<TensorType>& types,
                                      std::size_t operand, std::size_t axis) {
  const reference::Dims& dims = types[node.in[operand]].dims;
  const reference::Dims& result = types[node.out[0]].dims;
  if (is_one_of(node, {"relu", "gelu", "sigmoid", "cast"})) return axis;
  if (has_windows(node) && operand == 0 && axis == 0 && result[0] == dims[0]) return axis;
  if (node.type == "transpose") {
    const reference::Dims perm = node.attributes["perm"];
    return std::ranges::find(perm, axis) - perm.begin();
  }
  if (node.type != "matmul" || types[node.in[1]].dims.size() != 2) return std::nullopt;
  if (operand == 0 && axis + 1 < dims.size()) return axis;
  return operand == 1 && axis == 1 ? std::optional(result.size() - 1) : std::nullopt;
}

bool repeats_along(const reference::Network& network, const std::vector<TensorType>& types, std::size_t input,
                   std::size_t axis) {
  std::map<std::size_t, std::size_t> axes{{input, axis}};
  const auto repeats = [&](std::size_t value) { return axes.contains(value); };
  for (const reference::Node& node : network.nodes) {
    const auto operand = std::ranges::find_if(node.in, repeats);
    if (operand == node.in.end()) continue;
    const std::optional<std::size_t> after =
        axis_after(node, types, operand - node.in.begin(), axes[*operand]);
    // In a graph, a resize would still name the whole batch.
    if (node.type == "resize" && network.nodes.size() > 1) return false;
    if (!after || std::ranges::count_if(node.in, repeats) > 1) return false;
    axes[node.out[0]] = *after;
  }
  return true;
}

}  // namespace

Descriptor one_period(const Descriptor& descriptor) {
  constexpr std::int64_t elements_of_an_image = 16 * 1024;
  const reference::Network network(descriptor);
  const std::vector<TensorType>& inputs = descriptor.inputs();
  if (std::ranges::none_of(
          network.nodes,
          [](const reference::Node& node) { return has_windows(node) || node.type == "matmul"; }) ||
      inputs.empty())
    return descriptor;
  const auto largest = std::ranges::max_element(inputs, {}, &TensorType::element_count);
  const std::size_t input = largest - inputs.begin();
  const std::vector<TensorType> types = reference::value_types(descriptor, network);
  for (std::size_t axis = 0; axis < largest->dims.size() && largest->strides.empty(); ++axis) {
    const std::int64_t extent = largest->dims[axis];
    const std::int64_t period = largest->element_count() >= extent * elements_of_an_image ? 3 : 61;
    if (extent <= period || !repeats_along(network, types, input, axis)) continue;
    nlohmann::json json = nlohmann::json::parse(descriptor.json());
    json["inputs"][input]["dims"][axis] = period;
    if (json["type"] == "resize") json["shape"][0] = period;
    for (nlohmann::json& output : json["outputs"]) {
      output.erase("dims");
      output.erase("strides");
    }
    return Descriptor::parse(json.dump());
  }
  return descriptor;
}

reference::Array repeated(reference::Array period, const reference::Dims& dims) {
  if (period.dims() == dims) return period;
  const std::size_t axis = std::ranges::mismatch(dims, period.dims()).in1 - dims.begin();
  const std::size_t given = reference::product(period.dims(), axis, dims.size());
  const std::size_t wanted = reference::product(dims, axis, dims.size());
  reference::Array whole = period.like(dims);
  for (std::size_t outer = 0; outer < reference::product(dims, 0, axis); ++outer) {
    for (std::size_t at = 0; at < wanted; at += given)
      whole.copy(outer * wanted + at, period, outer * given, std::min(given, wanted - at));
  }
  return whole;
}

}  // namespace kiln::tools
