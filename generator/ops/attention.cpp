#include <bit>
#include <cmath>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;
using ir::Attention;

void check_attention_inputs(OpContext& op) {
  const std::vector<ValueType>& inputs = op.inputs();
  for (int position = 0; position < 3; ++position) {
    const ValueType& type = inputs[position];
    if (type.dims.size() != 4 || arithmetic_type(type.dtype) != DType::f32)
      refuse("{} is {}, and must be f32, f16 or bf16 as [batch, heads, length, size]",
             op.input_name(position), to_string(type));
    if (type.dtype != inputs[0].dtype)
      refuse("q is {} and {} is {}; the dtype must be the same", to_string(inputs[0]),
             op.input_name(position), to_string(type));
  }
  const auto require_equal = [&](int left, int right, int axis) {
    op.flow().require_equal(
        {inputs[left].dims[axis]}, {inputs[right].dims[axis]},
        fmt::format("axis {} of {}, {}, and of {}, {}, must be equal", axis, op.input_name(left),
                    to_string(inputs[left]), op.input_name(right), to_string(inputs[right])));
  };
  for (const int axis : {0, 3}) require_equal(0, 1, axis);
  for (const int axis : {0, 1, 2}) require_equal(1, 2, axis);
}

/// How many heads of q share one of k.
Extent shares_of(OpContext& op) {
  const Extent& heads = op.inputs()[0].dims[1];
  const Extent& fewer = op.inputs()[1].dims[1];
  const Extent shares = heads == fewer || fewer == 0 ? 1 : floor_div(heads, fewer);
  op.flow().require_equal(
      {heads}, {shares * fewer},
      fmt::format("q has {} heads, which must be a multiple of the {} of k", heads, fewer));
  return shares;
}

flow::AlgorithmOperand mask_of(OpContext& op, const flow::Dims& scores) {
  flow::Builder& flow = op.flow();
  if (op.inputs().size() < 4) return {flow.constant("visible", DType::boolean, 1)};
  const ValueType& mask = op.inputs()[3];
  if (mask.dtype != DType::boolean && arithmetic_type(mask.dtype) != DType::f32)
    refuse("the mask must be bool, f32, f16 or bf16, not {}", name_of(mask.dtype));
  if (!flow::may_broadcast_to(mask.dims, scores))
    refuse("the mask is {}, which does not broadcast to the scores, [{}]", to_string(mask),
           fmt::join(scores, ", "));
  return {flow.broadcast(op.input(3), scores),
          {{Attention::batch}, {Attention::share, Attention::head}, {Attention::query}, {Attention::key}}};
}

ValueId scale_of(OpContext& op) {
  flow::Builder& flow = op.flow();
  const Extent& size = op.inputs()[0].dims[3];
  if (op.has("score_scale")) return flow.number(DType::f32, double{op.number("score_scale")});
  if (size.is_fixed())
    return flow.number(DType::f32, 1 / std::sqrt(std::max(static_cast<double>(size.number()), 1.0)));
  return flow.apply("scale", ir::Op::rsqrt, {flow.amount("size", DType::f32, size + 1 - any_of(size))});
}

/// Keys and values that are joined from a past and fresh ones are read where those lie. So a step of decoding
/// copies nothing, unless the whole is wanted too.
struct Pieces {
  Pieces(const flow::Builder& flow, ValueId k, ValueId v) : past{k, v}, fresh{k, v} {
    const auto is_joined = [&](ValueId id) {
      return flow[id].kind == flow::Kind::concat && flow[id].axis == 2 && flow[id].operands.size() == 2;
    };
    if (!is_joined(k) || !is_joined(v) || flow[k].starts != flow[v].starts) return;
    past_length = flow[k].starts[1];
    past = {flow[k].operands[0], flow[v].operands[0]};
    fresh = {flow[k].operands[1], flow[v].operands[1]};
  }

  Extent past_length = 0;
  std::array<ValueId, 2> past;
  std::array<ValueId, 2> fresh;
};

void lower_attention(OpContext& op) {
  flow::Builder& flow = op.flow();
  check_attention_inputs(op);
  const flow::Dims& q = op.inputs()[0].dims;
  const flow::Dims& v = op.inputs()[2].dims;
  const Extent shares = shares_of(op);
  const ValueType& result = op.set_outputs({{op.inputs()[0].dtype, {q[0], q[1], q[2], v[3]}}})[0];
  const Pieces pieces(flow, op.input(1), op.input(2));
  const auto keys = [](ValueId value, int along, int across) {
    return flow::AlgorithmOperand{value, {{Attention::batch}, {Attention::head}, {along}, {across}}};
  };
  const auto past = [&](int position, int across) {
    return pieces.past_length == 0 ? flow::AlgorithmOperand{flow.constant("unused", result.dtype, 0)}
                                   : keys(pieces.past[position], Attention::past, across);
  };
  const Extents strides = dense_strides(result.dims);
  op.add_result(flow.algorithm(
      "attention", ir::algorithm_bits(ir::Algorithm::attention), result.dtype, result.dims,
      {{q[0], v[1], shares, q[2], v[2], pieces.past_length, flow.dims(pieces.fresh[0])[2],
        flow::plainer(q[3], op.inputs()[1].dims[3]), v[3]},
       {strides[0], shares * strides[1], strides[1], strides[2], 0, 0, 0, 0, 1}},
      {{op.input(0),
        {{Attention::batch}, {Attention::share, Attention::head}, {Attention::query}, {Attention::depth}}},
       keys(pieces.fresh[0], Attention::fresh, Attention::depth),
       keys(pieces.fresh[1], Attention::fresh, Attention::column),
       past(0, Attention::depth),
       past(1, Attention::column),
       mask_of(op, {q[0], q[1], q[2], v[2]}),
       {scale_of(op)},
       {flow.number(DType::f32, double{op.number("soft_cap")})},
       {flow.constant("causal", DType::boolean, op.flag("causal") ? 1 : 0)},
       {flow.constant("nan_to_zero", DType::boolean, op.flag("nan_to_zero") ? 1 : 0)}}));
}

}  // namespace

OpList attention_ops() {
  Attribute scale = attribute::real("score_scale", 0, "By default, 1 over the square root of q's size.");
  scale.fallback = {};
  return {{"attention",
           "`softmax(score_scale * q kᵀ + mask) v` of [batch, heads, length, size], without storing the "
           "scores. k and v may have fewer heads. A bool mask hides where it is false, and a query that sees "
           "no key gives zeros.",
           OpFamily::other,
           {{"q", "k", "v", "mask"}, 1},
           {scale,
            attribute::flag("causal", "Whether the last query sees all keys, and each before it one fewer."),
            attribute::real("soft_cap", 0,
                            "Above 0, a score s becomes `soft_cap * tanh(s / soft_cap)` before the mask.")
                .from(0),
            attribute::flag("nan_to_zero", "Whether a query whose softmax is NaN gives zeros too.")},
           lower_attention}};
}

Op op::attention(const AttentionOptions& options) {
  return OpSpec("attention")
      .with("score_scale", options.score_scale)
      .with("causal", options.causal)
      .with("soft_cap", AttributeValue(options.soft_cap))
      .with("nan_to_zero", options.nan_to_zero)
      .finish();
}

}  // namespace kiln
