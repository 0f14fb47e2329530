#include <bit>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;

ValueId converted(flow::Builder& flow, ValueId value, DType to) {
  // Even to the same type, a cast rounds what fusion has kept in f32.
  if (flow.type(value) == to && !is_half(to)) return value;
  if (flow.type(value) == DType::f64 || to == DType::f64) refuse("arithmetic on f64 is not supported");
  const bool is_truth = flow.type(value) == DType::boolean;
  if (is_truth || to == DType::boolean) {
    const ValueId wide = flow.widen(value);
    const ValueId is_zero =
        flow.apply("is_zero", ir::Op::equal, {wide, flow.constant("zero", flow.type(wide), 0)});
    return flow.apply("converted", ir::Op::select, {is_zero, flow.number(to, 0.0), flow.number(to, 1.0)});
  }
  return flow.cast("converted", to, flow.cast("converted", arithmetic_type(to), flow.widen(value)));
}

void lower_cast(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  if (data.quantization) refuse("{} is quantized; dequantize it first", to_string(data));
  std::optional<DType> to = op.requested_output().dtype;
  if (op.has("to")) to = parse_dtype(op.given<std::string>("to"));
  if (!to) refuse(R"(the dtype to cast to is missing; give "output": {{"dtype": ...}})");
  op.set_outputs({{*to, data.dims}});
  op.add_result(converted(op.flow(), op.input(0), *to));
}

/// Both as values that broadcast to the data. The zero point is an i32.
struct Scheme {
  ValueId scale;
  ValueId zero_point;
};

Scheme baked_scheme(OpContext& op, const Quantization& quantization) {
  if (op.has("axis")) refuse_key("axis", R"("axis" needs the scale as a tensor)");
  return {op.flow().constant("scale", DType::f32, std::bit_cast<std::uint32_t>(quantization.scale)),
          op.flow().number(DType::i32, std::int64_t{quantization.zero_point})};
}

Scheme tensor_scheme(OpContext& op, DType stored) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const ValueType& scale = op.inputs()[1];
  flow::Dims aligned;
  if (scale.element_count() != 1) {
    const int axis = op.axis(data.dims.size());
    flow.require_equal(
        scale.dims, {data.dims[axis]},
        fmt::format("the scale is {}; it must have one element, or dims [{}] to go along axis {}",
                    to_string(scale), data.dims[axis], axis));
    aligned.assign(data.dims.size() - axis, 1);
    aligned[0] = data.dims[axis];
  }
  Scheme scheme{flow.reshape(with_context("the scale", [&] { return op.real(1); }), aligned),
                flow.number(DType::i32, 0.0)};
  if (count_of(op.inputs()) < 3) return scheme;
  const ValueType& zero_point = op.inputs()[2];
  const std::string complaint =
      fmt::format("the zero point is {}; it must be {} with the dims of the scale {}", to_string(zero_point),
                  name_of(stored), to_string(scale));
  if (zero_point.dtype != stored || zero_point.dims.size() > 1) refuse("{}", complaint);
  flow.require_equal({zero_point.element_count()}, {scale.element_count()}, complaint);
  scheme.zero_point = flow.reshape(flow.cast("zero_point", DType::i32, op.number(2)), aligned);
  return scheme;
}

bool is_small_integer(DType dtype) {
  return is_integer(dtype) && bytes_of(dtype) <= 2;
}

void lower_quantize(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const ValueId value = op.real(0);
  const TensorSpec request = op.requested_output();
  const bool is_baked = op.inputs().size() == 1;
  if (is_baked && !request.quantization)
    refuse(R"(the scale is missing; give it in "output", or as a second input)");
  const DType to = op.inputs().size() == 3 ? op.inputs()[2].dtype : request.dtype.value_or(DType::u8);
  if (!is_small_integer(to))
    refuse_key("output", "the output must be u8, i8, u16 or i16, not {}", name_of(to));
  op.set_outputs({{to, data.dims, {}, is_baked ? request.quantization : std::nullopt}});
  const Scheme scheme =
      is_baked ? baked_scheme(op, request.quantization.value_or(Quantization{})) : tensor_scheme(op, to);
  // The division is in the scale's dtype. An f32 quotient is precise enough to be rounded a second time.
  const DType precision = is_baked ? DType::f32 : op.inputs()[1].dtype;
  const auto rounded = [&](ValueId real) { return flow.widen(converted(flow, real, precision)); };
  const ValueId steps = rounded(flow.apply("steps", ir::Op::div, {rounded(value), rounded(scheme.scale)}));
  const ValueId level = flow.apply(
      "level", ir::Op::add,
      {flow.apply("whole", ir::Op::round, {steps}), flow.cast("zero_point", DType::f32, scheme.zero_point)});
  op.add_result(flow.cast("quantized", to, level));
}

void lower_dequantize(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const bool is_baked = op.inputs().size() == 1;
  if (is_baked && !data.quantization)
    refuse("{} has no scale; give it one, or pass it as a second input", to_string(data));
  if (!is_baked && data.quantization)
    refuse("{} has a scale of its own, so it cannot take one as a tensor", to_string(data));
  if (!is_small_integer(data.dtype) && data.dtype != DType::i32)
    refuse("the data must be u8, i8, u16, i16 or i32, not {}", name_of(data.dtype));
  const Scheme scheme =
      data.quantization ? baked_scheme(op, *data.quantization) : tensor_scheme(op, data.dtype);
  const DType to = op.requested_output().dtype.value_or(is_baked ? DType::f32 : op.inputs()[1].dtype);
  if (arithmetic_type(to) != DType::f32)
    refuse_key("output", "the output must be f32, f16 or bf16, not {}", name_of(to));
  op.set_outputs({{to, data.dims}});
  const ValueId steps =
      flow.apply("steps", ir::Op::sub, {flow.cast("level", DType::i32, op.input(0)), scheme.zero_point});
  op.add_result(flow.narrow(
      flow.apply("real", ir::Op::mul, {flow.cast("steps", DType::f32, steps), scheme.scale}), to));
}

}  // namespace

OpList conversion_ops() {
  const Inputs with_scheme{{"x", "scale", "zero_point"}, 2};
  const Attribute axis = attribute::axis(1, "The axis along which a scale of several elements runs.");
  return {{"cast",
           "Converts to the output's dtype. Integers wrap. A float truncates and saturates to an integer, "
           "and NaN "
           "gives 0. Anything but 0 is true.",
           OpFamily::elementwise,
           {{"x"}},
           {attribute::dtype("to", "Short for the output's dtype.")},
           lower_cast},
          {"quantize",
           "`saturate(round(x / scale) + zero_point)`, in 8 or 16 bits. A tie goes to the even side.",
           OpFamily::elementwise,
           with_scheme,
           {axis},
           lower_quantize,
           {"quantize_linear"}},
          {"dequantize",
           "`(x - zero_point) * scale`.",
           OpFamily::elementwise,
           with_scheme,
           {axis},
           lower_dequantize,
           {"dequantize_linear"}}};
}

Op op::quantize(const QuantizeOptions& options) {
  return OpSpec("quantize")
      .with("axis", options.axis)
      .with_output(options.dtype, options.quantization)
      .finish();
}

Op op::dequantize(const DequantizeOptions& options) {
  return OpSpec("dequantize").with("axis", options.axis).with_output(options.dtype).finish();
}

}  // namespace kiln
