#include "tools/onnx/network.h"

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"
#include "generator/layout/tensor_type.h"
#include "generator/layout/value_type.h"
#include "tools/onnx/axes.h"
#include "tools/onnx/host.h"

namespace kiln::importer {

void note_names(const Extents& extents, Names& names) {
  std::vector<std::string> found;
  for (const Extent& extent : extents) add_names(extent, found);
  names.insert(found.begin(), found.end());
}

ValueId Network::add(Value value) {
  values.push_back(std::move(value));
  return count_of(values) - 1;
}

std::string Network::unique_name(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_names_.insert(json_string(name)).second)
    name = fmt::format("{}#{}", wanted, ++suffixes_[wanted]);
  return name;
}

ValueId Network::carrier_of(const std::string& name) {
  const auto [entry, is_new] = carriers_.emplace(name, count_of(values));
  if (is_new) {
    add({.name = unique_name(name + ":size"),
         .source = Source::empty,
         .shape = Shape{element_of(DType::u8), {Extent::named(name), 0}},
         .bytes = ""});
  }
  return entry->second;
}

void Network::assume_at_most(const Extent& small, const Extent& large) {
  if (surely_below(large, small)) refuse("{} must be at most {}", small, large);
  if (!surely_at_most(small, large)) assumptions.push_back({large - small, count_of(nodes)});
}

std::vector<Condition> Network::conditions(const std::optional<Bindings>& sizes) const {
  std::set<Extent, ExtentOrder> unlisted;
  for (const Assumption& assumption : assumptions) unlisted.insert(assumption.slack);
  std::vector<Condition> listed;
  for (const auto& [slack, node] : assumptions) {
    if ((sizes && slack.at(*sizes) >= 0) || unlisted.erase(slack) == 0) continue;
    const char* relation = unlisted.erase(-slack) > 0 ? "==" : "<=";
    listed.push_back(
        {fmt::format("{} {} {}", positive_part(-slack), relation, positive_part(slack)), nodes[node].label});
  }
  return listed;
}

Extent Network::element_count(ValueId id) const {
  type(id);
  return product_of(values[id].shape.value().dims);
}

TensorType Network::type(ValueId id) const {
  const Value& value = values[id];
  if (!value.shape) fail(ErrorCode::unsupported, "{}", value.shapeless_because);
  check_rank(value.shape->dims.size());
  return written(checked_type(ValueType{dtype_of(value.shape->element), value.shape->dims}));
}

void Network::forget_if_bulky(ValueId id) {
  // A step on the way to a constant may have wider elements.
  constexpr std::size_t widening = 8;
  Value& value = values[id];
  value.is_knowable = value.is_knowable && type(id).span_bytes() / widening <=
                                               std::max(value.stored_bytes, largest_grown_constant);
}

const std::string& Network::bytes(ValueId id) {
  for (Values pending{id}; !pending.empty();) {
    Value& value = values[pending.back()];
    if (!value.bytes && value.load) value.bytes = value.load();
    if (value.bytes) {
      pending.pop_back();
      continue;
    }
    const Step& step = steps[value.step];
    const std::size_t waiting = pending.size();
    for (const ValueId input : step.inputs) {
      if (!values[input].bytes) pending.push_back(input);
    }
    if (pending.size() > waiting) continue;
    try {
      evaluate(step);
    } catch (const Error& error) {
      refuse("cannot fold \"{}\": {}", value.name, error.what());
    }
  }
  return *values[id].bytes;
}

void Network::evaluate(const Step& step) {
  std::vector<TensorType> types;
  std::vector<std::string_view> operands;
  for (const ValueId input : step.inputs) {
    types.push_back(type(input));
    operands.emplace_back(*values[input].bytes);
  }
  std::vector<std::string> results = run_on_host(step.op, types, operands);
  for (std::size_t i = 0; i < results.size(); ++i) values[step.outputs[i]].bytes = std::move(results[i]);
}

std::vector<Scalar> Network::elements(ValueId id) {
  return unpack_elements(type(id).dtype, bytes(id));
}

}  // namespace kiln::importer
