#include "generator/json/spelling.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "generator/layout/tensor_type.h"

namespace kiln {
namespace {

/// Collects the members of an object.
class Members {
 public:
  Members& add(std::string_view key, std::string_view json) {
    // A runtime's ops spell each call to find its plan, so this should allocate once.
    if (text_.empty()) text_.reserve(192);
    text_.append(text_.empty() ? "{\"" : ",\"").append(key).append("\":").append(json);
    return *this;
  }
  Members& add_word(std::string_view key, std::string_view word) {
    add(key, "\"").text_.append(word) += '"';
    return *this;
  }
  std::string close() { return text_.empty() ? "{}" : std::move(text_ += '}'); }

 private:
  std::string text_;
};

std::string spell_each(const auto& items, const auto& spell_item, std::string_view comma = ",") {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? comma : "").append(spell_item(item));
  return text += ']';
}

Members& add_layout(Members& members, const std::vector<std::int64_t>& strides,
                    const std::optional<Quantization>& quantization) {
  if (!strides.empty()) members.add("strides", fmt::format("[{}]", fmt::join(strides, ",")));
  if (!quantization) return members;
  // Nine digits name any f32, and leave reading it as a double no room to round differently.
  const float scale = quantization->scale;
  return members.add("scale", std::isfinite(scale) ? fmt::format("{:.9g}", scale) : spell(scale))
      .add("zero_point", fmt::to_string(quantization->zero_point));
}

std::string spell_tensor(const TensorSpec& tensor, Members members = {}) {
  if (tensor.dtype) members.add_word("dtype", name_of(*tensor.dtype));
  if (tensor.dims) members.add("dims", spell(*tensor.dims));
  return add_layout(members, tensor.strides, tensor.quantization).close();
}

std::string spell_value(const AttributeValue& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "true" : "false";
  if (const auto* word = std::get_if<std::string>(&value)) return '"' + *word + '"';
  if (const auto* list = std::get_if<Extents>(&value)) return spell(*list);
  if (const auto* reals = std::get_if<std::vector<double>>(&value))
    return spell_each(*reals, [](double real) { return spell(Scalar(real)); });
  return spell(as_scalar(value).value());
}

Members attribute_members(const OpSpec& op) {
  Members members;
  members.add_word("type", op.type());
  for (std::size_t i = 0; i < op.values.size(); ++i) {
    if (op.values[i].index() != 0) members.add(op.definition->attributes[i].name, spell_value(op.values[i]));
  }
  if (op.order == DimOrder::innermost_first) members.add_word("dim_order", "innermost_first");
  return members;
}

/// A lone request goes under `output`, unless `as_list`.
Members& add_requests(Members& members, const OpSpec& op, bool as_list) {
  const auto spell_request = [&](TensorSpec request) {
    if (op.order == DimOrder::innermost_first) request.reverse();
    return spell_tensor(request);
  };
  if (op.outputs.size() == 1 && !as_list) return members.add("output", spell_request(op.outputs[0]));
  return op.outputs.empty() ? members : members.add("outputs", spell_each(op.outputs, spell_request));
}

std::string spell_graph(const GraphSpec& graph, bool for_people) {
  const auto name_of = [&](int value) {
    return for_people ? json_string(graph.names[value]) : fmt::format("\"{}\"", value);
  };
  const auto spell_input = [&](const GraphSpec::Input& input) {
    return spell_tensor(spec_of(input.type), Members().add("name", name_of(input.value)));
  };
  const auto spell_node = [&](const GraphSpec::Node& node) {
    Members members = attribute_members(node.op);
    add_requests(members, node.op, false);
    members.add("in", spell_each(node.inputs, name_of)).add("out", spell_each(node.outputs, name_of));
    if (for_people && !node.name.empty()) members.add("name", json_string(node.name));
    return members.close();
  };
  const auto spell_output = [&](const GraphSpec::Output& output) {
    if (for_people && output.request.strides.empty()) return name_of(output.value);
    return spell_tensor(output.request, Members().add("name", name_of(output.value)));
  };
  const std::string_view comma = for_people ? ",\n  " : ",";
  return fmt::format(R"({{"type":"graph",{0}"inputs":{1},{0}"nodes":{2},{0}"outputs":{3}}})",
                     for_people ? "\n " : "", spell_each(graph.inputs, spell_input, comma),
                     spell_each(graph.nodes, spell_node, comma), spell_each(graph.outputs, spell_output));
}

}  // namespace

std::string spell(const Scalar& value) {
  const double* real = std::get_if<double>(&value);
  if (real == nullptr) return std::visit([](auto number) { return fmt::to_string(number); }, value);
  if (!std::isfinite(*real)) return fmt::format("\"{}\"", *real);
  return *real == 0 && std::signbit(*real) ? "-0.0" : fmt::to_string(*real);
}

std::string spell(const Extents& extents) {
  return spell_each(extents, [](const Extent& extent) {
    return extent.is_fixed() ? to_string(extent) : '"' + to_string(extent) + '"';
  });
}

std::string spell(const TensorType& type) {
  Members members;
  members.add_word("dtype", name_of(type.dtype));
  members.add("dims", type.names.empty() ? fmt::format("[{}]", fmt::join(type.dims, ","))
                                         : spell(read_extents(shape_of(type))));
  return add_layout(members, type.strides, type.quantization).close();
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string spell_op(const OpSpec& op) {
  Members members = attribute_members(op);
  return add_requests(members, op, false).close();
}

std::string spell_descriptor(const OpSpec& op, std::span<const TensorType> inputs) {
  Members members = attribute_members(op);
  members.add("inputs", spell_each(inputs, [](const TensorType& type) { return spell(type); }));
  return add_requests(members, op, true).close();
}

std::string spell_descriptor(const GraphSpec& graph) {
  if (!graph.is_single_op) return spell_graph(graph, false);
  const OpSpec& op = graph.nodes[0].op;
  Members members = attribute_members(op);
  members.add("inputs", spell_each(graph.inputs, [&](const GraphSpec::Input& input) {
                TensorSpec tensor = spec_of(input.type);
                if (op.order == DimOrder::innermost_first) tensor.reverse();
                return spell_tensor(tensor);
              }));
  return add_requests(members, op, true).close();
}

std::string spell_for_people(const GraphSpec& graph) {
  return spell_graph(graph, true);
}

}  // namespace kiln
