#include <bit>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/flow/reductions.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;

void lower_softmax(OpContext& op, bool takes_logarithm) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const ValueId value = op.real(0);
  const std::vector axes{op.axis(data.dims.size())};
  op.set_moved_output(data.dims);
  // A NaN that the peak skips still reaches every result through the sum.
  const std::optional<flow::RowWeights> parts = flow::weigh_in_parts(flow, value, axes[0]);
  const ValueId peak =
      parts ? parts->peak
            : flow::reduce_keeping(flow, "peak", ir::Op::reduce_peak, value, axes, flow::Length::row);
  const ValueId shifted = flow.apply("shifted", ir::Op::sub, {value, peak});
  const ValueId weight = flow.apply("weight", ir::Op::exp, {shifted}, ir::rough_exp);
  const ValueId total =
      parts ? parts->total
            : flow::reduce_keeping(flow, "total", ir::Op::reduce_sum, weight, axes, flow::Length::row);
  const ValueId result =
      takes_logarithm
          ? flow.apply("logit", ir::Op::sub, {shifted, flow.apply("log_total", ir::Op::log, {total})})
          : flow.apply("share", ir::Op::mul,
                       {weight, flow.apply("scale", ir::Op::div, {flow.number(DType::f32, 1.0), total})});
  op.add_result(flow.narrow(result, data.dtype));
}

ValueId parameter(OpContext& op, int position, std::string_view role) {
  const ValueType& data = op.inputs()[0];
  const ValueType& given = op.inputs()[position];
  if (!flow::may_broadcast_to(given.dims, data.dims))
    refuse("{} is {}, which does not broadcast to the data {}", role, to_string(given), to_string(data));
  return op.flow().broadcast(with_context(role, [&] { return op.real(position); }), data.dims);
}

void lower_norm(OpContext& op, bool centres) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  ValueId value = op.real(0);
  const int first = op.axis(data.dims.size());
  const std::vector<int> axes = flow::axes_from(first, count_of(data.dims) - first);
  const float epsilon = op.number("epsilon");
  op.set_moved_output(data.dims);

  // The squares of the centred values, since a difference of two means loses a small variance.
  if (centres) {
    const flow::Mean mean = flow::mean_in_parts(flow, value, axes, flow::Length::row);
    value =
        flow.apply("centred", ir::Op::sub, {flow.apply("near", ir::Op::sub, {value, mean.base}), mean.rest});
  }
  const ValueId square = flow.apply("square", ir::Op::mul, {value, value});
  const ValueId variance = flow::plain_mean(flow, square, axes, flow::Length::row);
  const ValueId padding = flow.constant("epsilon", DType::f32, std::bit_cast<std::uint32_t>(epsilon));
  const ValueId padded = flow.apply("padded", ir::Op::add, {variance, padding});
  value = flow.apply("normal", ir::Op::mul, {value, flow.apply("scale", ir::Op::rsqrt, {padded})});
  value = flow.apply("scaled", ir::Op::mul, {value, parameter(op, 1, "gamma")});
  if (count_of(op.inputs()) > 2)
    value = flow.apply("shifted", ir::Op::add, {value, parameter(op, 2, "beta")});
  op.add_result(flow.narrow(value, data.dtype));
}

}  // namespace

OpList normalization_ops() {
  const std::vector along{attribute::axis(-1, "The one axis that it runs along.")};
  const std::vector over{
      attribute::axis(-1, "It normalizes this axis and all after it."),
      attribute::real("epsilon", NormOptions{}.epsilon, "Keeps the divisor from being 0.").from(0)};
  return {{"softmax",
           "`exp(x)` over its sum along the axis.",
           OpFamily::other,
           {{"x"}},
           along,
           [](OpContext& op) { lower_softmax(op, false); }},
          {"log_softmax",
           "The logarithm of `softmax`.",
           OpFamily::other,
           {{"x"}},
           along,
           [](OpContext& op) { lower_softmax(op, true); }},
          {"layer_norm",
           "`(x - mean) / sqrt(variance + epsilon) * gamma + beta`. Gamma and beta broadcast to x, and may "
           "be f32, f16 "
           "or bf16.",
           OpFamily::other,
           {{"x", "gamma", "beta"}, 1},
           over,
           [](OpContext& op) { lower_norm(op, true); },
           {"layer_normalization"}},
          {"rms_norm",
           "`x / sqrt(mean(x * x) + epsilon) * gamma`, with gamma as in `layer_norm`.",
           OpFamily::other,
           {{"x", "gamma"}},
           over,
           [](OpContext& op) { lower_norm(op, false); },
           {"rms_normalization"}}};
}

}  // namespace kiln
