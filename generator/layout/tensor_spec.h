#pragma once

#include "generator/layout/value_type.h"

namespace kiln {

enum class DimOrder { outermost_first, innermost_first };

/// What a descriptor says about a tensor, in NumPy's order. For an output, any part may be absent.
struct TensorSpec {
  std::optional<DType> dtype = {};
  std::optional<Extents> dims = {};
  std::vector<std::int64_t> strides = {};
  std::optional<Quantization> quantization = {};

  /// Between NumPy's order and the other.
  void reverse();
};

inline TensorSpec spec_of(const ValueType& type) {
  return {type.dtype, type.dims, type.strides, type.quantization};
}

/// Each parses the formulas of a caller's type. The second checks it as an input's.
TensorSpec read_spec(const TensorType& type);
ValueType read_type(const TensorType& type);

/// Checks an inferred type against the requested one, and adds the requested strides. Messages list dims in
/// `order`.
ValueType apply_request(ValueType type, const TensorSpec& request,
                        DimOrder order = DimOrder::outermost_first);

}  // namespace kiln
