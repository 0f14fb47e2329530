#include "generator/layout/tensor_spec.h"

#include <algorithm>

#include "generator/base/key_path.h"
#include "generator/layout/overlap.h"
#include "generator/layout/tensor_type.h"

namespace kiln {

void TensorSpec::reverse() {
  if (dims) std::ranges::reverse(*dims);
  std::ranges::reverse(strides);
}

TensorSpec read_spec(const TensorType& type) {
  if (!type.names.empty() && type.names.size() != type.dims.size())
    refuse("there are {} names for {} dims", type.names.size(), type.dims.size());
  check_limits(type);
  return {type.dtype, with_context("dims", [&] { return read_extents(shape_of(type)); }), type.strides,
          type.quantization};
}

ValueType read_type(const TensorType& type) {
  return checked_type(ValueType{type.dtype, *read_spec(type).dims, type.strides, type.quantization});
}

ValueType apply_request(ValueType type, const TensorSpec& request, DimOrder order) {
  if (request.dtype && *request.dtype != type.dtype) {
    refuse_key("dtype", "dtype is {}, but the op gives {}", name_of(*request.dtype), name_of(type.dtype));
  }
  const auto is_meant = [](const Extent& given, const Extent& inferred) {
    return given == inferred || (!given.is_fixed() && excess(given) == inferred);
  };
  if (request.dims && !std::ranges::equal(*request.dims, type.dims, is_meant)) {
    const auto listed = [order](Extents dims) {
      if (order == DimOrder::innermost_first) std::ranges::reverse(dims);
      return fmt::format("[{}]", fmt::join(dims, ", "));
    };
    refuse_key("dims", "dims are {}, but the op gives {}", listed(*request.dims), listed(type.dims));
  }
  if (request.quantization && request.quantization != type.quantization) {
    refuse_key("scale", "scale and zero_point must pass through unchanged, and the op gives {}",
               to_string(type));
  }
  type.strides = request.strides;
  type = checked_type(std::move(type));
  // With named extents, each launch does this.
  if (!type.strides.empty() && are_fixed(type.dims))
    at_key("strides", [&] { refuse_self_overlap(written(type)); });
  return type;
}

}  // namespace kiln
