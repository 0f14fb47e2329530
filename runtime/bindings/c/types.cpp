#include "runtime/bindings/c/types.h"

#include "generator/base/names.h"
#include "generator/layout/tensor_type.h"
#include "runtime/bindings/c/boundary.h"

namespace kiln::c {
namespace {

constexpr DType dtype_of(kiln_dtype dtype) {
  return static_cast<DType>(dtype - KILN_BOOL);
}

static_assert(dtype_of(KILN_F64) == DType::f64 && KILN_MAX_RANK == max_rank);

bool is_dtype(kiln_dtype dtype) {
  return dtype >= KILN_BOOL && dtype <= KILN_F64;
}

/// Without this check, a forgotten `rank`, `has_strides` or `is_quantized` would quietly give another tensor.
void check_unused_members(const kiln_type& type) {
  for (int axis = 0; axis < KILN_MAX_RANK; ++axis) {
    const bool is_used = axis < type.rank;
    if (type.dims[axis] != 0 && !is_used)
      refuse("dims[{}] is {}, but rank is {}; what is unused must be 0", axis, type.dims[axis], type.rank);
    if (type.strides[axis] != 0 && !(is_used && type.has_strides)) {
      refuse("strides[{}] is {}, but {}; what is unused must be 0", axis, type.strides[axis],
             is_used ? "has_strides is false" : fmt::format("rank is {}", type.rank));
    }
  }
  if (!type.is_quantized && (type.scale != 0 || type.zero_point != 0))
    refuse("scale or zero_point is set, but is_quantized is false; what is unused must be 0");
}

}  // namespace

kiln_type to_c(const TensorType& type) {
  kiln_type result{};
  result.dtype = KILN_BOOL + static_cast<kiln_dtype>(type.dtype);
  result.rank = static_cast<std::int32_t>(type.dims.size());
  std::ranges::copy(type.dims, result.dims);
  std::ranges::copy(type.strides, result.strides);
  result.has_strides = !type.strides.empty();
  if (type.quantization) {
    result.is_quantized = true;
    result.scale = type.quantization->scale;
    result.zero_point = type.quantization->zero_point;
  }
  return result;
}

TensorType from_c(const kiln_type& type) {
  if (!is_dtype(type.dtype)) refuse("dtype is {}; expected a constant such as KILN_F32", type.dtype);
  if (type.rank < 0 || type.rank > KILN_MAX_RANK) refuse("rank is {}; expected 0 to {}", type.rank, max_rank);
  check_unused_members(type);
  TensorType result{dtype_of(type.dtype), {type.dims, type.dims + type.rank}};
  if (type.has_strides) result.strides.assign(type.strides, type.strides + type.rank);
  if (type.is_quantized) result.quantization = {type.scale, type.zero_point};
  return result;
}

std::vector<TensorType> from_c(const kiln_type* types, std::size_t count, const char* name) {
  std::vector<TensorType> result;
  for (const kiln_type& type : array_of(types, count, name))
    result.push_back(with_context(fmt::format("{}[{}]", name, result.size()), [&] { return from_c(type); }));
  return result;
}

Sizes from_c(const kiln_size* sizes, std::size_t count) {
  Sizes result;
  for (const kiln_size& size : array_of(sizes, count, "sizes")) {
    if (size.name == nullptr) refuse("sizes[{}].name is NULL", &size - sizes);
    if (!result.emplace(size.name, size.value).second) refuse("sizes gives \"{}\" twice", excerpt(size.name));
  }
  return result;
}

}  // namespace kiln::c

using namespace kiln::c;

size_t kiln_dtype_size(kiln_dtype dtype) {
  return is_dtype(dtype) ? kiln::size_of(dtype_of(dtype)) : 0;
}

const char* kiln_dtype_name(kiln_dtype dtype) {
  // The names are literals, and so end with a zero.
  return is_dtype(dtype) ? kiln::name_of(dtype_of(dtype)).data() : nullptr;
}

kiln_status kiln_type_span_bytes(const kiln_type* type, size_t* bytes) {
  return guarded(
      [&] { required(bytes, "bytes") = kiln::checked_type(from_c(required(type, "type"))).span_bytes(); });
}
