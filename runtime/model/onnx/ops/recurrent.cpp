// The layers that carry a state from step to step. Their steps are written out, so their length is baked in.
#include <cmath>
#include <deque>
#include <span>

#include "generator/base/names.h"
#include "runtime/model/onnx/ops/heads.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

std::int64_t step_count(Translation& t, const Extent& length) {
  const std::int64_t steps = t.number(length, "the length of its sequence");
  if (steps < 1 || steps > max_tensors)
    leave_out("a sequence of {} steps is not supported; it takes 1 to {}", steps, max_tensors);
  return steps;
}

Expression stacked(Expressions pieces, std::int64_t axis) {
  for (Expression& piece : pieces) {
    Extents dims = piece.dims();
    dims.insert(dims.begin() + axis, 1);
    piece = piece.reshape(dims);
  }
  return joined(pieces, axis);
}

using Activation = std::function<Expression(Expression)>;

/// Each direction's functions, one after the other. Those that have parameters take them in turn.
std::vector<Activation> read_activations(Translation& t, const std::vector<std::string>& defaults,
                                         std::int64_t directions) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 9> types{
      {{"Elu", "elu"},
       {"HardSigmoid", "hard_sigmoid"},
       {"LeakyRelu", "leaky_relu"},
       {"Relu", "relu"},
       {"Sigmoid", "sigmoid"},
       {"Softplus", "softplus"},
       {"Softsign", "softsign"},
       {"Tanh", "tanh"},
       {"ThresholdedRelu", "thresholded_relu"}}};
  const std::size_t count = defaults.size() * directions;
  const auto given = t.attribute<std::vector<std::string>>("activations");
  // ONNX's own default for an RNN has two entries, whatever its direction.
  if (given && given->size() != count && (defaults.size() != 1 || given->size() != 2))
    refuse("it needs {} activations, not {}", count, given->size());
  std::map<std::string_view, std::deque<double>> parameters;
  for (const char* name : {"alpha", "beta"}) {
    const auto numbers = t.attribute<std::vector<double>>(fmt::format("activation_{}", name));
    if (numbers) parameters[name].assign(numbers->begin(), numbers->end());
  }
  const auto take = [&](std::string_view name) -> std::optional<double> {
    std::deque<double>& numbers = parameters[name];
    if (numbers.empty()) return std::nullopt;
    const double first = numbers.front();
    numbers.pop_front();
    return first;
  };
  std::vector<Activation> functions;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string& name = given ? (*given)[i] : defaults[i % defaults.size()];
    if (name == "Affine" || name == "ScaledTanh") {
      const double alpha = take("alpha").value_or(1);
      const double beta = take("beta").value_or(name == "Affine" ? 0 : 1);
      functions.emplace_back([alpha, beta, is_affine = name == "Affine"](Expression x) {
        return is_affine ? x * alpha + beta : (x * beta).through("tanh") * alpha;
      });
      continue;
    }
    const auto* type =
        std::ranges::find_if(types, [&](const auto& each) { return is_same_name(each.first, name); });
    if (type == types.end()) leave_out("the activation \"{}\" is not supported", excerpt(name));
    OpSpec op(type->second);
    for (const auto& attribute : op.definition->attributes) op.with(attribute.name, take(attribute.name));
    functions.emplace_back([op](Expression x) { return x.through(op); });
  }
  return functions;
}

/// One direction of a layer. Its states are the hidden one, and for an LSTM the cell.
class Cell {
 public:
  Cell(Translation& t, std::int64_t direction, std::int64_t gates, std::span<const Activation> functions)
      : t_(t),
        direction_(direction),
        recurrence_(real_input(t, 2, 3).at(0, direction).transpose({1, 0})),
        size_(recurrence_.dims()[0]),
        biases_(t.has_input(3) ? real_input(t, 3, 2).at(0, direction)
                               : recurrence_.with(t.filled(DType::f32, {2 * gates * size_}, 0.0))),
        gates_(gates),
        functions_(functions),
        limit_(t.attribute<double>("clip")) {}

  const Extent& size() const { return size_; }

  /// What the inputs add to the gates, for all steps at once.
  Expression from_inputs(Expression x) const {
    return x.times_matrix(real_input(t_, 1, 3).at(0, direction_).transpose({1, 0})) +
           biases_.slice(0, 0, gates_ * size_);
  }

  Expressions plain_step(Expression given, const Expressions& states) const {
    return {activated(given + from_state(states[0], 0, 1), 0)};
  }

  Expressions gru_step(Expression given, const Expressions& states) const {
    const Expression hidden = states[0];
    const bool resets_last = t_.integer("linear_before_reset", 0) != 0;
    const Expression recalled = from_state(hidden, 0, resets_last ? 3 : 2);
    const Expression update = activated(gate(given, 0) + gate(recalled, 0), 0);
    const Expression reset = activated(gate(given, 1) + gate(recalled, 1), 0);
    const Expression fresh = activated(
        gate(given, 2) + (resets_last ? reset * gate(recalled, 2) : from_state(reset * hidden, 2, 3)), 1);
    return {(update.number(1) - update) * fresh + update * hidden};
  }

  Expressions lstm_step(Expression given, const Expressions& states) const {
    const Expression sums = given + from_state(states[0], 0, 4);
    const auto opening = [&](std::int64_t number, Expression cell) {
      const Expression own = gate(sums, number);
      return activated(
          t_.has_input(7) ? own + gate(real_input(t_, 7, 2).at(0, direction_), number) * cell : own, 0);
    };
    const Expression input = opening(0, states[1]);
    const Expression forget =
        t_.integer("input_forget", 0) != 0 ? input.number(1) - input : opening(2, states[1]);
    const Expression cell = forget * states[1] + input * activated(gate(sums, 3), 1);
    return {opening(1, cell) * functions_[2](cell), cell};
  }

 private:
  Expression gate(Expression all, std::int64_t number) const {
    return all.slice(-1, number * size_, (number + 1) * size_);
  }
  Expression from_state(Expression hidden, std::int64_t first, std::int64_t end) const {
    return hidden.times_matrix(recurrence_.slice(1, first * size_, end * size_)) +
           biases_.slice(0, (gates_ + first) * size_, (gates_ + end) * size_);
  }
  Expression activated(Expression sum, std::size_t function) const {
    return functions_[function](limit_ ? sum.within(-*limit_, *limit_) : sum);
  }

  Translation& t_;
  std::int64_t direction_;
  Expression recurrence_;
  Extent size_;
  Expression biases_;
  std::int64_t gates_;
  std::span<const Activation> functions_;
  std::optional<double> limit_;
};

using CellStep = Expressions (Cell::*)(Expression, const Expressions&) const;

Values translate_layer(Translation& t, std::int64_t gates, std::size_t state_count, CellStep step,
                       const std::vector<std::string>& defaults) {
  t.skip("hidden_size");
  const bool has_batch_first = t.integer("layout", 0) != 0;
  const auto time_first = [&](Expression x) { return has_batch_first ? x.transpose({1, 0, 2}) : x; };
  const Expression x = time_first(real_input(t, 0, 3));
  const Extent batch = x.dims()[1];
  const std::int64_t steps = step_count(t, x.dims()[0]);
  const std::string way = t.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t directions = way == "bidirectional" ? 2 : 1;
  const std::vector<Activation> functions = read_activations(t, defaults, directions);

  // Each direction's outputs at all steps, and then its last states.
  std::vector<Expressions> results(1 + state_count);
  for (std::int64_t direction = 0; direction < directions; ++direction) {
    const Cell cell(t, direction, gates, std::span(functions).subspan(direction * defaults.size()));
    const Expression given = cell.from_inputs(x);
    Expressions states;
    for (std::size_t position = 5; position < 5 + state_count; ++position) {
      states.push_back(t.has_input(position) ? time_first(real_input(t, position, 3)).at(0, direction)
                                             : x.with(t.filled(DType::f32, {batch, cell.size()}, 0.0)));
    }
    Expressions outputs(steps, x);
    for (std::int64_t turn = 0; turn < steps; ++turn) {
      const std::int64_t time = direction == 1 || way == "reverse" ? steps - 1 - turn : turn;
      Expressions next = (cell.*step)(given.at(0, time), states);
      outputs[time] = next[0];
      if (t.has_input(4)) {
        const Expression is_inside =
            amount(t, time) < checked_lengths(input_of(t, 4, 1), steps).reshape({batch, 1});
        outputs[time] = is_inside.choose(next[0], x.number(0));
        for (std::size_t i = 0; i < state_count; ++i) next[i] = is_inside.choose(next[i], states[i]);
      }
      states = std::move(next);
    }
    results[0].push_back(stacked(outputs, has_batch_first ? 1 : 0));
    for (std::size_t i = 0; i < state_count; ++i) results[1 + i].push_back(states[i]);
  }
  Values outputs;
  for (const Expressions& directions : results)
    outputs.push_back(stacked(directions, (outputs.empty() ? 1 : 0) + (has_batch_first ? 1 : 0))
                          .cast(t.dtype(t.input(0)))
                          .id);
  return outputs;
}

Values translate_linear_attention(Translation& t) {
  t.skip("chunk_size");
  t.require("v_num_heads", 0);
  const std::int64_t heads = count_attribute(t, "kv_num_heads");
  const std::int64_t query_heads = count_attribute(t, "q_num_heads");
  const std::string rule = t.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Expression q = split_heads(real_input(t, 0, 3), query_heads);
  const Expression k = split_heads(real_input(t, 1, 3), heads);
  const Expression v = split_heads(real_input(t, 2, 3), heads);
  const Extents dims{k.dims()[0], heads, k.dims()[3], v.dims()[3]};
  double scale = t.real("scale", 0);
  if (scale == 0) scale = 1 / std::sqrt(static_cast<double>(t.number(dims[2], "the size of a head")));

  Expression state = t.has_input(3) ? real_input(t, 3, 4) : q.with(t.filled(DType::f32, dims, 0.0));
  Expressions outputs;
  for (std::int64_t time = 0, steps = step_count(t, k.dims()[2]); time < steps; ++time) {
    const auto now = [&](Expression x) { return x.slice(2, time, time + 1); };
    if (rule.starts_with("gated"))
      state = state * now(split_heads(real_input(t, 4, 3), heads)).transpose({0, 1, 3, 2}).through("exp");
    Expression update = now(v);
    if (rule.ends_with("delta")) {
      const Expression rates = real_input(t, 5, 3);
      update =
          rates.at(1, time).reshape({dims[0], rates.dims()[2], 1, 1}) * (update - now(k).times_matrix(state));
    }
    state = state + now(k).transpose({0, 1, 3, 2}) * update;
    outputs.push_back(now(q).times_matrix(repeat_heads(state, query_heads / heads)) * scale);
  }
  return {merge_heads(joined(outputs, 2)).cast(t.dtype(t.input(0))).id,
          state.cast(t.dtype(t.input(t.has_input(3) ? 3 : 0))).id};
}

Values translate_causal_conv(Translation& t) {
  const Expression x = input_of(t, 0, 3);
  const Extents& dims = x.dims();
  const std::int64_t dilation = count_attribute(t, "dilation", 1);
  const Extent history = excess(input_of(t, 1, 3).dims()[2] - 1) * dilation;
  const Expression past =
      t.has_input(3) ? input_of(t, 3, 3) : x.with(t.filled(x.dtype(), {dims[0], dims[1], history}, 0.0));
  const Expression whole = joined({past, x}, 2);
  Values operands{whole.id, t.input(1)};
  if (t.has_input(2)) operands.push_back(t.input(2));
  const OpSpec conv = OpSpec("conv")
                          .with("groups", t.number(dims[1], "the count of channels"))
                          .with("dilations", Dims{dilation});
  const Expression result = x.with(t.apply(conv, operands));
  const bool is_linear = t.choice("activation", {"none", "silu", "swish"}) == "none";
  return {(is_linear ? result : result.through("swish")).id, whole.slice(2, dims[2], dims[2] + history).id};
}

}  // namespace

std::vector<OnnxOp> recurrent_ops() {
  return {
      {"CausalConvWithState", 27, 4, translate_causal_conv},
      {"GRU", 7, 6,
       [](Translation& t) {
         return translate_layer(t, 3, 1, &Cell::gru_step, {"Sigmoid", "Tanh"});
       }},
      {"LinearAttention", 27, 6, translate_linear_attention},
      {"LSTM", 7, 8,
       [](Translation& t) {
         return translate_layer(t, 4, 2, &Cell::lstm_step, {"Sigmoid", "Tanh", "Tanh"});
       }},
      {"RNN", 7, 6, [](Translation& t) { return translate_layer(t, 1, 1, &Cell::plain_step, {"Tanh"}); }}};
}

}  // namespace kiln::importer
