#include "generator/json/tensor_json.h"

#include <algorithm>
#include <bit>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/lasting.h"

namespace kiln {
namespace {

std::optional<Quantization> read_quantization(Fields& fields) {
  const std::optional<Scalar> scale = fields.number("scale");
  const std::optional<std::int64_t> zero_point = fields.integer("zero_point");
  if (!scale) {
    if (zero_point) refuse("zero_point needs a scale");
    return std::nullopt;
  }
  const auto bits = [](std::string_view key, DType dtype, const Scalar& value) {
    return with_context(key, [&] { return static_cast<std::uint32_t>(to_bits(dtype, value)); });
  };
  return Quantization{std::bit_cast<float>(bits("scale", DType::f32, *scale)),
                      std::bit_cast<std::int32_t>(bits("zero_point", DType::i32, zero_point.value_or(0)))};
}

}  // namespace

const std::vector<std::string_view>& tensor_keys() {
  static const auto& keys =
      lasting(std::vector<std::string_view>{"dtype", "dims", "strides", "scale", "zero_point"});
  return keys;
}

TensorSpec read_tensor_spec(Fields& fields, DimOrder order) {
  fields.expect(tensor_keys());
  fields.refuse_unknown_keys();
  TensorSpec spec;
  if (const auto name = fields.text("dtype")) spec.dtype = parse_dtype(*name);
  spec.dims = fields.extents("dims");
  spec.strides = fields.integers("strides").value_or(std::vector<std::int64_t>{});
  spec.quantization = read_quantization(fields);
  if (order == DimOrder::innermost_first) {
    if (spec.dims) std::ranges::reverse(*spec.dims);
    std::ranges::reverse(spec.strides);
  }
  return spec;
}

ValueType read_input_type(Fields& fields, DimOrder order) {
  TensorSpec spec = read_tensor_spec(fields, order);
  if (!spec.dtype) refuse("\"dtype\" is missing");
  if (!spec.dims) refuse("\"dims\" is missing");
  return checked_type(
      ValueType{*spec.dtype, std::move(*spec.dims), std::move(spec.strides), spec.quantization});
}

}  // namespace kiln
