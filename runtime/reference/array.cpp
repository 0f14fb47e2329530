#include "runtime/reference/array.h"

#include "generator/base/dtype.h"

namespace kiln::reference {

float from_f16(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  float value = std::bit_cast<float>((magnitude << 13U) + ((magnitude < 0x7C00 ? 112U : 224U) << 23U));
  if (magnitude < 0x400) value = static_cast<float>(magnitude) * 0x1p-24F;
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) | (bits & 0x8000U) << 16U);
}

Array::Array(const TensorType& type, Bytes bits)
    : type_{type.dtype, type.dims, {}, type.quantization},
      full_range_{lowest_integer(type.dtype), highest_integer(type.dtype)},
      size_(size_of(type.dtype)),
      low_(std::move(bits)) {
  low_.resize(type.element_count() * size_);
}

Array Array::bounded(const TensorType& type) {
  Array result({type.dtype, {0}, {}, type.quantization});
  result.type_.dims = type.dims;
  result.is_exact_ = false;
  if (is_float(type.dtype)) result.size_ = std::max(result.size_, sizeof(float));
  result.low_.resize(type.element_count() * result.size_);
  result.high_.resize(result.low_.size());
  return result;
}

Array Array::like(Dims dims) const {
  const TensorType type{dtype(), std::move(dims), {}, type_.quantization};
  return is_exact_ ? Array(type) : bounded(type);
}

Array Array::to_bounded() const {
  if (!is_exact_) return *this;
  Array result = bounded(type_);
  if (result.size_ == size_) {
    result.low_ = result.high_ = low_;
  } else {
    for (std::size_t i = 0; i < count(); ++i) result.set(i, real(i));
  }
  return result;
}

Array Array::reshaped(Dims dims) && {
  type_.dims = std::move(dims);
  return std::move(*this);
}

void Array::set_anything(std::size_t i) {
  if (dtype() == DType::f64) {
    put(low_, i, std::bit_cast<std::uint64_t>(anything.low));
    put(high_, i, std::bit_cast<std::uint64_t>(anything.high));
  } else if (is_float(dtype())) {
    set(i, anything);
  } else {
    set(i, full_range_);
  }
}

void Array::fill(std::uint64_t bits) {
  Array one({dtype(), {}});
  one.put(one.low_, 0, bits);
  if (!is_exact_) one = one.to_bounded();
  for (std::size_t i = 0, end = count(); i < end; ++i) copy(i, one, 0);
}

}  // namespace kiln::reference
