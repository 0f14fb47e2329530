#include "generator/layout/tensor_type.h"

#include <algorithm>
#include <cmath>

#include "generator/base/dtype.h"
#include "generator/base/key_path.h"

namespace kiln {
namespace {

std::string listed_dims(const TensorType& type) {
  std::vector<std::string> dims;
  for (const Dim& dim : shape_of(type))
    dims.push_back(std::visit([](const auto& value) { return fmt::format("{}", value); }, dim));
  return fmt::to_string(fmt::join(dims, ", "));
}

void check_size(const TensorType& type) {
  // Extents of 0 count as 1, so that an empty tensor's strides cannot overflow either.
  std::int64_t bytes = bytes_of(type.dtype);
  std::int64_t span = 1;
  bool overflows = false;
  for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
    const std::int64_t extent = std::max<std::int64_t>(type.dims[axis], 1);
    std::int64_t reach = 0;
    overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
    if (type.strides.empty()) continue;
    overflows |= __builtin_mul_overflow(extent - 1, type.strides[axis], &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
  }
  overflows |= __builtin_mul_overflow(span, bytes_of(type.dtype), &span);
  if (overflows) refuse("the byte size of {} overflows 63 bits", to_string(type));
}

void check_quantization(DType dtype, const Quantization& quantization) {
  if (!is_integer(dtype) || bytes_of(dtype) > 4) {
    refuse_key("scale", "scale and zero_point need an integer dtype of 8, 16 or 32 bits, not {}",
               name_of(dtype));
  }
  if (!std::isnormal(quantization.scale) || quantization.scale < 0) {
    refuse_key("scale", "scale must be a positive, normal f32, not {}", quantization.scale);
  }
  within({"zero_point"}, [&] { to_bits(dtype, std::int64_t{quantization.zero_point}); });
}

}  // namespace

std::int64_t TensorType::element_count() const noexcept {
  std::uint64_t count = 1;
  for (const std::int64_t extent : dims) count *= static_cast<std::uint64_t>(extent);
  return static_cast<std::int64_t>(count);
}

std::size_t TensorType::span_bytes() const noexcept {
  auto span = static_cast<std::size_t>(element_count());
  if (span != 0 && strides.size() == dims.size()) {
    span = 1;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      span += static_cast<std::size_t>(dims[axis] - 1) * static_cast<std::size_t>(strides[axis]);
    }
  }
  return span * size_of(dtype);
}

TensorType TensorType::named(DType dtype, const DimList& dims) {
  TensorType type{dtype};
  for (const Dim& dim : dims) {
    const std::string* name = std::get_if<std::string>(&dim);
    if (name != nullptr && name->empty()) refuse("the name of an extent is empty");
    type.dims.push_back(name != nullptr ? -1 : std::get<std::int64_t>(dim));
    type.names.push_back(name != nullptr ? *name : "");
  }
  if (std::ranges::all_of(type.names, &std::string::empty)) type.names.clear();
  return type;
}

DimList shape_of(const TensorType& type) {
  DimList shape = type.dims;
  for (std::size_t axis = 0; axis < std::min(type.names.size(), shape.size()); ++axis) {
    if (!type.names[axis].empty()) shape[axis] = type.names[axis];
  }
  return shape;
}

std::string to_string(const TensorType& type) {
  std::string text = fmt::format("{}[{}]", name_of(type.dtype), listed_dims(type));
  if (!type.strides.empty()) text += fmt::format(" with strides [{}]", fmt::join(type.strides, ", "));
  if (type.quantization) {
    text +=
        fmt::format(" (scale {}, zero_point {})", type.quantization->scale, type.quantization->zero_point);
  }
  return text;
}

std::vector<std::int64_t> dense_strides(const std::vector<std::int64_t>& dims) {
  std::vector<std::int64_t> strides(dims.size());
  std::int64_t step = 1;
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= std::max<std::int64_t>(dims[axis], 1);
  }
  return strides;
}

std::vector<std::int64_t> strides_of(const TensorType& type) {
  return type.strides.empty() ? dense_strides(type.dims) : type.strides;
}

void check_limits(const TensorType& type) {
  const auto negative = [](std::int64_t value) { return value < 0; };
  if (type.dtype < DType::boolean || type.dtype > DType::f64) {
    refuse("{} is not a DType", static_cast<int>(type.dtype));
  }
  if (type.dims.size() > max_rank)
    refuse_at_limit("rank {} is over the limit of {}", type.dims.size(), max_rank);
  for (std::size_t axis = 0; axis < type.dims.size(); ++axis) {
    if (type.dims[axis] < 0 && (type.names.empty() || type.names[axis].empty()))
      refuse_key("dims", "dims must not be negative, but are [{}]", listed_dims(type));
  }
  if (!type.strides.empty() && type.strides.size() != type.dims.size()) {
    refuse_key("strides", "there are {} strides for {} dims", type.strides.size(), type.dims.size());
  }
  if (std::ranges::any_of(type.strides, negative)) {
    refuse_key("strides", "strides must not be negative, but are [{}]", fmt::join(type.strides, ", "));
  }
  check_size(type);
  if (type.quantization) check_quantization(type.dtype, *type.quantization);
}

TensorType checked_type(TensorType type) {
  if (!type.names.empty()) refuse("{} has named extents, which only a descriptor may have", to_string(type));
  check_limits(type);
  if (type.strides.empty()) return type;

  const std::vector<std::int64_t> dense = dense_strides(type.dims);
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (type.dims[axis] == 1) type.strides[axis] = dense[axis];
  }
  if (type.strides == dense || type.element_count() == 0) type.strides.clear();
  return type;
}

}  // namespace kiln
