#include "runtime/model/onnx/formulas.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "generator/base/fail.h"
#include "runtime/model/host.h"

namespace kiln::importer {
namespace {

using Lists = std::vector<Extents>;

bool can_hold_formulas(const Network& network, ValueId id) {
  constexpr std::int64_t longest = 256;
  const DType dtype = network.type(id).dtype;
  return (dtype == DType::i64 || dtype == DType::i32 || dtype == DType::boolean) &&
         are_fixed(network.values[id].shape->dims) && network.element_count(id).number() <= longest;
}

/// A bool is a formula that is 0 or 1.
Extent is_below(const Extent& small, const Extent& large) {
  if (surely_below(small, large)) return 1;
  return surely_at_most(large, small) ? 0 : any_of(excess(large - small));
}

Extent differs(const Extent& left, const Extent& right) {
  return is_below(left, right) + is_below(right, left);
}

/// Rounded towards 0. ONNX leaves a division by 0 open.
std::optional<Extent> truncated_quotient(const Extent& dividend, const Extent& divisor) {
  if (divisor == 0) return 0;
  if (divisor.is_fixed() && divisor.number() < 0) return truncated_quotient(-dividend, -divisor);
  if (!surely_at_most(0, divisor)) return std::nullopt;
  if (std::optional<Extent> exact = exact_quotient(dividend, divisor)) return exact;
  const auto part = [&](const Extent& count) {
    return surely_at_most(count, 0) ? 0 : floor_div(count, divisor);
  };
  return part(dividend) - part(-dividend);
}

std::optional<Extent> apply_to_formulas(std::string_view type, DType result, const Extents& x) {
  if (type == "cast") return result == DType::boolean ? differs(x[0], 0) : x[0];
  if (type == "neg") return -x[0];
  if (type == "abs") return excess(x[0]) + excess(-x[0]);
  if (type == "relu") return excess(x[0]);
  if (type == "not") return 1 - x[0];
  if (type == "add") return x[0] + x[1];
  if (type == "sub") return x[0] - x[1];
  if (type == "mul" || type == "and") return x[0] * x[1];
  if (type == "or") return x[0] + x[1] - x[0] * x[1];
  if (type == "div") return truncated_quotient(x[0], x[1]);
  if (type == "min") return smaller(x[0], x[1]);
  if (type == "max") return larger(x[0], x[1]);
  if (type == "less") return is_below(x[0], x[1]);
  if (type == "greater") return is_below(x[1], x[0]);
  if (type == "equal") return 1 - differs(x[0], x[1]);
  if (type == "where") return x[0] * x[1] + (1 - x[0]) * x[2];
  return std::nullopt;
}

/// The element of a tensor of `own` dims that broadcasts to `place` in one of `dims`.
std::int64_t broadcast_source(const Dims& own, const Dims& dims, std::int64_t place) {
  std::int64_t source = 0;
  std::int64_t stride = 1;
  for (auto extent = own.rbegin(), whole = dims.rbegin(); extent != own.rend(); ++extent, ++whole) {
    source += place % *whole % *extent * stride;
    place /= *whole;
    stride *= *extent;
  }
  return source;
}

Lists fold_elementwise(const Network& network, const Step& step, std::string_view type, const Lists& inputs) {
  const TensorType output = network.type(step.outputs[0]);
  Extents elements;
  for (std::int64_t place = 0; place < output.element_count(); ++place) {
    Extents operands;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      operands.push_back(inputs[i][broadcast_source(network.type(step.inputs[i]).dims, output.dims, place)]);
    const std::optional<Extent> element = apply_to_formulas(type, output.dtype, operands);
    if (!element) return {};
    elements.push_back(*element);
  }
  return {elements};
}

/// `type` is the op that joins two elements.
Lists fold_reduction(const Network& network, const Step& step, std::string_view type, const Extents& input) {
  if (network.element_count(step.outputs[0]) != 1) return {};
  Extent result = input.front();
  for (std::size_t i = 1; i < input.size(); ++i)
    result = apply_to_formulas(type, DType::i64, {result, input[i]}).value();
  return {{result}};
}

/// The op itself runs, on each element's place in a table. Inputs from `data_count` on are indices.
Lists fold_move(const Network& network, const Step& step, const Lists& inputs, std::size_t data_count) {
  Extents table;
  std::vector<TensorType> types;
  std::vector<Bytes> bytes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i >= data_count && !are_fixed(inputs[i])) return {};
    Dims numbers = i < data_count ? Dims(inputs[i].size()) : numbers_of(inputs[i]);
    if (i < data_count) std::iota(numbers.begin(), numbers.end(), std::ssize(table));
    table.insert(table.end(), inputs[i].begin(), inputs[i].end());
    types.push_back({DType::i64, network.type(step.inputs[i]).dims});
    bytes.push_back(Bytes::of(pack_elements(DType::i64, {numbers.begin(), numbers.end()})));
  }
  Lists outputs;
  for (const Bytes& places : run_on_host(Descriptor::of(OpSpec(step.op).finish(), types), bytes)) {
    Extents& elements = outputs.emplace_back();
    for (const Scalar& place : unpack_elements(DType::i64, places.view))
      elements.push_back(table[to_integer(place)]);
  }
  return outputs;
}

/// Nothing if formulas cannot say it.
Lists folded_outputs(Network& network, const Step& step) {
  const std::string_view type = step.op.type();
  Lists inputs;
  for (const ValueId id : step.inputs) {
    Extents& elements = inputs.emplace_back(network.values[id].formulas);
    if (!elements.empty()) continue;
    for (const Scalar& element : network.elements(id)) elements.emplace_back(to_integer(element));
  }
  if (is_one_of(type, {"identity", "reshape"})) return inputs;
  if (is_one_of(type, {"broadcast", "concat", "slice", "split", "tile", "transpose"}))
    return fold_move(network, step, inputs, inputs.size());
  if (type.starts_with("gather")) return fold_move(network, step, inputs, 1);
  if (type == "reduce_sum") return fold_reduction(network, step, "add", inputs[0]);
  if (type == "reduce_prod") return fold_reduction(network, step, "mul", inputs[0]);
  if (type == "reduce_min") return fold_reduction(network, step, "min", inputs[0]);
  if (type == "reduce_max") return fold_reduction(network, step, "max", inputs[0]);
  if (is_one_of(type, {"abs", "add", "and", "cast", "div", "equal", "greater", "less", "max", "min", "mul",
                       "neg", "not", "or", "relu", "sub", "where"}))
    return fold_elementwise(network, step, type, inputs);
  return {};
}

}  // namespace

Extent modulo(const Extent& value, std::int64_t divisor) {
  const auto residue = [divisor](std::int64_t number) {
    return number % divisor + (number % divisor < 0 ? divisor : 0);
  };
  const std::int64_t constant = residue(value.constant_term());
  Extent added;
  Extent taken;
  for (const Extent::Term& term : value.terms()) {
    const Extent part = Extent::of({term.factor % divisor, term.atoms});
    term.factor > 0 ? added += part : taken -= part;
  }
  // In this form, an extent plus its distance to the next multiple is plainly a multiple.
  if (added == 0) return constant - taken + divisor * floor_div(taken + (divisor - 1 - constant), divisor);
  const Extent count = added + (divisor - 1) * taken + constant;
  return count - divisor * floor_div(count, divisor);
}

void set_formulas(Value& value, Extents formulas) {
  value.awaits.clear();
  note_names(formulas, value.awaits);
  value.is_knowable = value.awaits.empty();
  if (!value.is_knowable) {
    value.formulas = std::move(formulas);
    return;
  }
  const Dims numbers = numbers_of(formulas);
  value.bytes = pack_elements(dtype_of(value.shape->element), {numbers.begin(), numbers.end()});
}

void fold_formulas(Network& network, const Step& step) {
  const auto has_formulas = [&](ValueId id) { return !network.values[id].formulas.empty(); };
  const auto can_hold = [&](ValueId id) { return can_hold_formulas(network, id); };
  const auto is_known = [&](ValueId id) {
    const Value& value = network.values[id];
    return has_formulas(id) || (value.is_knowable && !value.reads_input && can_hold(id));
  };
  if (!step.names.empty() || std::ranges::none_of(step.inputs, has_formulas) ||
      !std::ranges::all_of(step.inputs, is_known) || !std::ranges::all_of(step.outputs, can_hold))
    return;
  Lists outputs;
  try {
    outputs = folded_outputs(network, step);
    // Formulas do not wrap.
    for (std::size_t i = 0; i < outputs.size() && network.type(step.outputs[i]).dtype == DType::i32; ++i) {
      for (const Extent& element : outputs[i]) {
        network.assume_at_most(std::numeric_limits<std::int32_t>::min(), element);
        network.assume_at_most(element, std::numeric_limits<std::int32_t>::max());
      }
    }
  } catch (const Error&) {
    // After an overflow or a bad index, it is a step like any other, and a kernel deals with that.
    return;
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    set_formulas(network.values[step.outputs[i]], std::move(outputs[i]));
}

}  // namespace kiln::importer
