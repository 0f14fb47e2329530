#include "runtime/model/onnx/network.h"

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"
#include "generator/layout/tensor_type.h"
#include "generator/layout/value_type.h"
#include "runtime/model/host.h"
#include "runtime/model/onnx/axes.h"

namespace kiln::importer {
namespace {

std::string spell_condition(const Extent& slack, bool is_equation) {
  return fmt::format("{} {} {}", positive_part(-slack), is_equation ? "==" : "<=", positive_part(slack));
}

}  // namespace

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
    Names names;
    note_names({slack}, names);
    const bool is_open =
        std::ranges::any_of(data_sizes, [&](const DataSize& size) { return names.contains(size.name); });
    if ((sizes && (is_open || slack.at(*sizes) >= 0)) || unlisted.erase(slack) == 0) continue;
    listed.push_back({spell_condition(slack, unlisted.erase(-slack) > 0), nodes[node].label});
  }
  return listed;
}

std::vector<Requirement> Network::requirements() const {
  std::map<Extent, int, ExtentOrder> first_nodes;
  for (const auto& [slack, node] : assumptions) first_nodes.emplace(slack, node);
  std::vector<Requirement> all;
  for (const auto& [slack, node] : first_nodes) {
    const std::string text = spell_condition(slack, first_nodes.contains(-slack));
    all.push_back({slack, fmt::format("{} needs {}", nodes[node].label, text), node});
  }
  return all;
}

std::vector<int> Network::live_nodes() const {
  std::vector<bool> is_needed(nodes.size());
  const auto need = [&](ValueId id) {
    if (const int producer = producer_of(id); producer >= 0) is_needed[producer] = true;
  };
  std::ranges::for_each(outputs, need);
  std::vector<int> live;
  for (int node = count_of(nodes) - 1; node >= 0; --node) {
    if (!is_needed[node]) continue;
    live.push_back(node);
    std::ranges::for_each(nodes[node].inputs, need);
  }
  std::ranges::reverse(live);
  return live;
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
    if (!value.bytes && value.load) value.bytes = value.load().view;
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
  std::vector<Bytes> operands;
  for (const ValueId input : step.inputs) {
    types.push_back(type(input));
    operands.push_back({*values[input].bytes});
  }
  const std::vector<Bytes> results = run_on_host(Descriptor::of(OpSpec(step.op).finish(), types), operands);
  for (std::size_t i = 0; i < results.size(); ++i) values[step.outputs[i]].bytes = results[i].view;
}

std::vector<Scalar> Network::elements(ValueId id) {
  return unpack_elements(type(id).dtype, bytes(id));
}

std::optional<Scalar> Network::repeated_number(ValueId id) {
  constexpr std::int64_t longest_searched = 1 << 16;
  const Value& value = values[id];
  if (value.fill || !value.is_constant()) return value.fill;
  const TensorType held = type(id);
  // Weights stay inputs even if they happen to repeat, so that equal layers give equal graphs.
  const std::int64_t limit = value.source == Source::initializer ? 1 : longest_searched;
  if (held.element_count() == 0 || held.element_count() > limit) return std::nullopt;
  const std::string_view all = bytes(id);
  if (!all.starts_with(all.substr(size_of(held.dtype)))) return std::nullopt;
  return elements(id).front();
}

std::vector<OpSpec> Network::formula_ops(ValueId id) const {
  const Value& value = values[id];
  const DType dtype = type(id).dtype;
  std::vector<OpSpec> ops{OpSpec("extents").with("sizes", value.formulas)};
  if (value.shape->dims.size() != 1) ops.push_back(OpSpec("reshape").with("shape", value.shape->dims));
  if (dtype != DType::i64) ops.push_back(OpSpec("cast").with_output(dtype));
  return ops;
}

}  // namespace kiln::importer
