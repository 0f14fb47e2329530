#include "generator/json/descriptor_reader.h"

#include <algorithm>
#include <bit>

#include <nlohmann/json.hpp>

#include "generator/base/dtype.h"
#include "generator/base/names.h"
#include "generator/base/never_destroyed.h"
#include "generator/json/wiring.h"

namespace kiln {
namespace {

const std::vector<std::string_view>& tensor_keys() {
  static const auto& keys =
      never_destroyed(std::vector<std::string_view>{"dtype", "dims", "strides", "scale", "zero_point"});
  return keys;
}

std::optional<Quantization> read_quantization(Fields& fields) {
  const std::optional<Scalar> scale = fields.number("scale");
  const std::optional<std::int64_t> zero_point = fields.integer("zero_point");
  if (!scale) {
    if (zero_point) refuse_key("zero_point", "zero_point needs a scale");
    return std::nullopt;
  }
  const auto bits = [](const char* key, DType dtype, const Scalar& value) {
    return within({key}, [&] { return static_cast<std::uint32_t>(to_bits(dtype, value)); });
  };
  return Quantization{std::bit_cast<float>(bits("scale", DType::f32, *scale)),
                      std::bit_cast<std::int32_t>(bits("zero_point", DType::i32, zero_point.value_or(0)))};
}

TensorSpec read_tensor(Fields& fields, std::optional<DimOrder> order) {
  fields.expect(tensor_keys());
  fields.refuse_unknown_keys();
  TensorSpec spec;
  if (const auto name = fields.text("dtype"))
    spec.dtype = at_key("dtype", [&] { return parse_dtype(*name); });
  spec.dims = fields.extents("dims");
  spec.strides = fields.integers("strides").value_or(std::vector<std::int64_t>{});
  spec.quantization = read_quantization(fields);
  if (order == DimOrder::innermost_first) spec.reverse();
  return spec;
}

ValueType read_input(Fields& fields, std::optional<DimOrder> order) {
  TensorSpec spec = read_tensor(fields, order);
  if (!spec.dtype) refuse("\"dtype\" is missing");
  if (!spec.dims) refuse("\"dims\" is missing");
  return checked_type(
      ValueType{*spec.dtype, std::move(*spec.dims), std::move(spec.strides), spec.quantization});
}

/// Passes each item of a list of tensors to `read`.
void for_each_tensor(Fields& fields, const char* key, const std::function<void(const Json&)>& read) {
  const Json& list = *fields.find_list(key);
  if (!list.is_array()) refuse_key(key, "{}: expected a list of tensors, found {}", key, describe(list));
  for (std::size_t i = 0; i < list.size(); ++i) within({key, i}, [&] { read(list[i]); });
}

AttributeValue read_attribute(Fields& fields, const Attribute& attribute) {
  using enum Attribute::Kind;
  const std::string_view key = attribute.name;
  if (attribute.is_list()) at_key(key, [&] { attribute.check_length(fields.find(key)->size()); });
  switch (attribute.kind) {
    case flag: return *fields.flag(key);
    case integer: return *fields.integer(key);
    case integers: return extents_of(*fields.integers(key));
    case extents: return *fields.extents(key);
    case real: return as_attribute(*fields.number(key));
    case reals: return *fields.reals(key);
    case element: return as_attribute(*fields.element(key));
    default: return *fields.text(key);
  }
}

/// `others` are the keys that the caller reads. Only a node has no `dim_order`.
OpSpec read_op(Fields& fields, OpPlace place, const std::vector<std::string_view>& others) {
  OpSpec op(*at_key("type", [&] { return &find_op(fields.text("type").value_or(""), place); }));
  // A node's label has its type already.
  within({}, place == OpPlace::node ? "" : op.type(), [&] {
    const std::vector<Attribute>& attributes = op.definition->attributes;
    for (const Attribute& attribute : attributes) fields.expect({attribute.name});
    fields.expect(others);
    fields.expect({"output", "outputs"});
    if (op.definition->family == OpFamily::core && place != OpPlace::node) {
      if (const auto order = fields.choice("dim_order", {"outermost_first", "innermost_first"}))
        op.order = static_cast<DimOrder>(*order);
    }
    fields.refuse_unknown_keys();
    for (std::size_t i = 0; i < attributes.size(); ++i) {
      if (!fields.has(attributes[i].name)) continue;
      AttributeValue value = read_attribute(fields, attributes[i]);
      op.values[i] = at_key(attributes[i].name, [&] { return attributes[i].accept(std::move(value)); });
    }
    const auto read_request = [&](const Json& object) {
      Fields tensor(object);
      op.outputs.push_back(read_tensor(tensor, op.order));
    };
    const Json* output = fields.find("output");
    if (fields.has("outputs")) {
      if (output != nullptr) refuse_key("output", R"(give "output" or "outputs", not both)");
      for_each_tensor(fields, "outputs", read_request);
    }
    if (output != nullptr) within({"output"}, [&] { read_request(*output); });
  });
  return op;
}

/// Most frameworks say "strides" for the steps of windows, but here that key belongs to a tensor.
void refuse_strides_of_windows(Fields& fields, const OpSpec& op) {
  const std::vector<Attribute>& attributes = op.definition->attributes;
  const Json* strides = fields.find("strides");
  const Json* dims = fields.find("dims");
  if (strides == nullptr || std::ranges::count(attributes, "dilations", &Attribute::name) == 0 ||
      (dims != nullptr && (strides->empty() || strides->size() == dims->size())))
    return;
  refuse_key("strides", R"("strides" are a tensor's, one for each of its dims; windows move by "steps")");
}

/// From `inputs`, or from the short form for a single one.
std::vector<ValueType> read_inputs(Fields& fields, std::optional<DimOrder> order) {
  const auto short_key = std::ranges::find_if(tensor_keys(), [&](auto key) { return fields.has(key); });
  if (!fields.has("inputs")) {
    if (short_key != tensor_keys().end()) return {read_input(fields, order)};
    refuse(R"("inputs" is missing; a single input may be given as "dims" and "dtype")");
  }
  if (short_key != tensor_keys().end())
    refuse_key(*short_key, R"("{}" describes a single input and cannot stand beside "inputs")", *short_key);
  std::vector<ValueType> types;
  for_each_tensor(fields, "inputs", [&](const Json& object) {
    Fields tensor(object);
    types.push_back(read_input(tensor, order));
  });
  return types;
}

GraphSpec::Node read_node(const Json& object, const Wiring::Node& wired) {
  Fields fields(object);
  if (is_same_name(fields.text("type").value_or(""), graph_type))
    refuse_key("type", "a graph cannot be a node of another");
  return {read_op(fields, OpPlace::node, {"in", "out", "name"}), wired.inputs, wired.outputs,
          fields.text("name").value_or(""), wired.position};
}

GraphSpec::Output read_graph_output(const Json& output, const Wiring& wiring) {
  if (output.is_string()) return {wiring.find(output.get<std::string>())};
  if (!output.is_object()) refuse("expected a name, found {}", describe(output));
  Fields fields(output);
  fields.require("name");
  return {at_key("name", [&] { return wiring.find(fields.text("name").value_or("")); }),
          read_tensor(fields, {})};
}

GraphSpec read_graph(Fields& fields) {
  const std::vector<std::string_view> keys{"inputs", "nodes", "outputs"};
  fields.expect(keys);
  fields.refuse_unknown_keys();
  for (const std::string_view key : keys) fields.require(key);
  GraphSpec graph;
  Wiring wiring;
  for_each_tensor(fields, "inputs", [&](const Json& object) {
    Fields tensor(object);
    tensor.require("name");
    graph.inputs.push_back(
        {at_key("name", [&] { return wiring.add_input(tensor.text("name").value_or("")); }),
         read_input(tensor, {})});
  });
  const Json& nodes = *fields.find_list("nodes");
  wiring.add_nodes(nodes);
  for (const Wiring::Node& wired : wiring.nodes())
    graph.nodes.push_back(wired.blame([&] { return read_node(nodes[wired.position], wired); }));
  for_each_tensor(fields, "outputs",
                  [&](const Json& output) { graph.outputs.push_back(read_graph_output(output, wiring)); });
  graph.names = wiring.names();
  return graph;
}

Fields fields_with_type(const Json& object) {
  Fields fields(object);
  require_beside_op_keys(fields, "type");
  fields.text("$schema");
  return fields;
}

}  // namespace

OpSpec read_op_spec(const Json& object) {
  Fields fields = fields_with_type(object);
  if (Fields(object).has("inputs"))
    refuse_key("inputs", R"(an op has no "inputs"; with them it is a descriptor)");
  return read_op(fields, OpPlace::op, {});
}

GraphSpec read_graph_spec(const Json& object) {
  Fields fields = fields_with_type(object);
  if (is_same_name(fields.text("type").value_or(""), graph_type))
    return within({}, graph_type, [&] { return read_graph(fields); });
  std::vector<std::string_view> keys = tensor_keys();
  keys.emplace_back("inputs");
  OpSpec op = read_op(fields, OpPlace::descriptor, keys);
  std::vector<ValueType> inputs = within({}, op.type(), [&] {
    refuse_strides_of_windows(fields, op);
    return read_inputs(fields, op.order);
  });
  return GraphSpec::of(std::move(op), std::move(inputs));
}

const std::vector<std::string_view>& op_keys() {
  static const auto& all = never_destroyed([] {
    std::vector<std::string_view> keys = tensor_keys();
    for (const OpDefinition* op : all_ops()) {
      for (const Attribute& attribute : op->attributes) {
        if (std::ranges::count(keys, attribute.name) == 0) keys.push_back(attribute.name);
      }
    }
    keys.emplace_back("dim_order");
    return keys;
  }());
  return all;
}

void require_beside_op_keys(Fields& fields, std::string_view key) {
  if (fields.has(key)) return;
  fields.expect(op_keys());
  fields.require(key);
}

}  // namespace kiln
