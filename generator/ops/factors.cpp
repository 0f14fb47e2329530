#include "generator/ops/factors.h"

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"

namespace kiln {

void require_real_or_8_bit(const OpContext& op, int position) {
  const DType dtype = op.inputs()[position].dtype;
  if (!is_8_bit(dtype) && arithmetic_type(dtype) != DType::f32)
    refuse("{} must be f32, f16, bf16, u8 or i8, not {}", op.input_name(position), name_of(dtype));
}

DType product_type(const OpContext& op) {
  for (const int position : {0, 1}) require_real_or_8_bit(op, position);
  const DType left = op.inputs()[0].dtype;
  const DType right = op.inputs()[1].dtype;
  if (is_8_bit(left) && is_8_bit(right)) return DType::i32;
  if (left != right) {
    refuse("{} is {} and {} is {}; the dtype must be the same, so {} one first", op.input_name(0),
           name_of(left), op.input_name(1), name_of(right),
           is_8_bit(left) || is_8_bit(right) ? "dequantize" : "cast");
  }
  return left;
}

void require_8_bit_factors(const OpContext& op) {
  for (const int position : {0, 1}) {
    if (const DType dtype = op.inputs()[position].dtype; !is_8_bit(dtype))
      refuse("{} must be u8 or i8, not {}", op.input_name(position), name_of(dtype));
  }
}

Factor own_factor(OpContext& op, int position) {
  const ValueType& type = op.inputs()[position];
  return {op.input(position), op.flow().number(type.dtype, zero_of(type))};
}

Factor factor_with_zero_point(OpContext& op, int position, std::optional<int> axis,
                              const std::optional<flow::Dims>& varying) {
  if (count_of(op.inputs()) <= position + 2) return own_factor(op, position);
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[position];
  const ValueType& given = op.inputs()[position + 2];
  const std::string_view name = op.input_name(position);
  if (zero_of(data) != 0)
    refuse("{} is {}, with a zero point of its own, so it cannot take one as a tensor", name,
           to_string(data));
  const std::string complaint = fmt::format(
      "{} is {}; it must be {} with one element{}{}", op.input_name(position + 2), to_string(given),
      name_of(data.dtype),
      axis ? fmt::format(", or with dims [{}] to go along axis {} of {}", data.dims[*axis], *axis, name) : "",
      varying ? fmt::format(", or broadcast to [{}]", fmt::join(*varying, ", ")) : "");
  if (given.dtype != data.dtype) refuse("{}", complaint);

  flow::ValueId zero_point = op.input(position + 2);
  if (given.element_count() == 1) return {op.input(position), flow.reshape(zero_point, {})};
  if (axis && given.dims.size() == 1) {
    flow.require_equal(given.dims, {data.dims[*axis]}, complaint);
    return {op.input(position), flow.view(zero_point, data.dims, {{*axis}})};
  }
  if (!varying || given.dims.size() > varying->size()) refuse("{}", complaint);
  for (std::size_t back = 1; back <= given.dims.size(); ++back) {
    if (const Extent& extent = given.dims[given.dims.size() - back]; extent != 1)
      flow.require_equal({extent}, {(*varying)[varying->size() - back]}, complaint);
  }
  return {op.input(position), flow.broadcast(zero_point, data.dims)};
}

flow::ValueId widened_view(flow::Builder& flow, const Factor& factor, const flow::Dims& dims,
                           const std::vector<flow::Source>& sources) {
  const DType dtype = flow.type(factor.stored);
  const bool is_baked = flow[factor.zero_point].kind == flow::Kind::constant;
  const std::uint64_t fill = is_baked ? flow[factor.zero_point].bits : 0;
  const bool is_padded = std::ranges::any_of(sources, &flow::Source::is_bounded);
  flow::ValueId view = is_padded ? flow.bounded_view(factor.stored, dims, sources, fill)
                                 : flow.view(factor.stored, dims, sources);
  if (is_float(dtype)) return flow.widen(view);
  if (is_baked && fill == 0) return flow.cast("level", DType::i32, view);

  flow::ValueId zero_point = is_baked ? flow.number(DType::i32, from_bits(dtype, fill)) : factor.zero_point;
  if (!flow.dims(zero_point).empty()) zero_point = flow.view(zero_point, dims, sources);
  if (is_padded && !is_baked) {
    const flow::ValueId everywhere = flow.constant("inside", DType::boolean, 1, flow.dims(factor.stored));
    view = flow.apply("padded", ir::Op::select,
                      {flow.bounded_view(everywhere, dims, sources, 0), view, zero_point});
  }
  return flow.apply("steps", ir::Op::sub,
                    {flow.cast("level", DType::i32, view), flow.cast("zero_point", DType::i32, zero_point)});
}

Attribute half_arithmetic_attribute() {
  return attribute::flag(
      "half_arithmetic",
      "Whether a device may add up to 32 products of f16 in f16, before they join the f32 sum.");
}

flow::ValueId sum_products(OpContext& op, flow::ValueId left, flow::ValueId right,
                           const std::vector<int>& axes) {
  const bool is_half = op.inputs()[0].dtype == DType::f16 && op.given<bool>("half_arithmetic");
  if (is_half) op.record("half_arithmetic", true);
  return op.flow().contract(left, right, axes, is_half ? ir::half_product : 0);
}

}  // namespace kiln
