#include "generator/layout/value_type.h"

#include <algorithm>

#include "generator/base/key_path.h"
#include "generator/extent/formula.h"
#include "generator/layout/tensor_type.h"

namespace kiln {

Extent ValueType::element_count() const {
  return product_of(dims);
}

Extent product_of(const Extents& extents) {
  // The other extents of an empty tensor may have any product.
  if (std::ranges::count(extents, Extent(0)) > 0) return 0;
  Extent product = 1;
  for (const Extent& extent : extents) product *= extent;
  return product;
}

Extents dense_strides(const Extents& dims) {
  Extents strides(dims.size());
  Extent step = 1;
  for (std::size_t axis = dims.size(); axis-- > 0;) {
    strides[axis] = step;
    if (axis > 0 && dims[axis] != 0) step *= dims[axis];
  }
  return strides;
}

Extents read_extents(const DimList& dims) {
  Extents extents;
  for (const Dim& dim : dims) {
    const auto* formula = std::get_if<std::string>(&dim);
    extents.push_back(formula != nullptr ? parse_extent(*formula) : std::get<std::int64_t>(dim));
  }
  return extents;
}

TensorType written(const ValueType& type) {
  TensorType result{type.dtype, {}, type.strides, type.quantization};
  const bool has_names = !are_fixed(type.dims);
  for (const Extent& extent : type.dims) {
    result.dims.push_back(extent.is_fixed() ? extent.number() : -1);
    if (has_names) result.names.push_back(extent.is_fixed() ? "" : to_string(extent));
  }
  return result;
}

TensorType bound_type(const ValueType& type, const Bindings& bindings) {
  TensorType result{type.dtype, {}, type.strides, type.quantization};
  for (const Extent& extent : type.dims) result.dims.push_back(extent.at(bindings));
  return checked_type(std::move(result));
}

std::string to_string(const ValueType& type) {
  return to_string(written(type));
}

ValueType checked_type(ValueType type) {
  if (are_fixed(type.dims)) {
    type.strides = checked_type(written(type)).strides;
    return type;
  }
  const TensorType spelled = written(type);
  check_limits(spelled);
  // The canonical form is read again, so what is inferred has the limit of what is given.
  for (const std::string& formula : spelled.names) check_formula_length(formula);
  for (const Extent& extent : type.dims) {
    if (!surely_at_most(0, extent))
      refuse_key("dims", "the extent {0} may be negative; give it a name of its own", extent);
  }
  const Extents dense = dense_strides(type.dims);
  bool is_dense = true;
  for (std::size_t axis = 0; axis < type.strides.size(); ++axis) {
    if (type.dims[axis] == 1) type.strides[axis] = 0;
    is_dense &= type.dims[axis] == 1 || dense[axis] == type.strides[axis];
  }
  if (is_dense || type.element_count() == 0) type.strides.clear();
  return type;
}

}  // namespace kiln
