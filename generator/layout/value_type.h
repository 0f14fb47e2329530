#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/types.h>

#include "generator/extent/extent.h"

namespace kiln {

/// A TensorType whose names have been read.
struct ValueType {
  DType dtype = DType::f32;
  Extents dims = {};
  std::vector<std::int64_t> strides = {};
  std::optional<Quantization> quantization = {};

  Extent element_count() const;
};

Extent product_of(const Extents& extents);
Extents dense_strides(const Extents& dims);

/// Parses the formulas.
Extents read_extents(const DimList& dims);
TensorType written(const ValueType& type);
/// With the names' values in their place.
TensorType bound_type(const ValueType& type, const Bindings& bindings);
std::string to_string(const ValueType& type);
/// As for a TensorType. A named extent must have no negative term.
ValueType checked_type(ValueType type);

}  // namespace kiln
