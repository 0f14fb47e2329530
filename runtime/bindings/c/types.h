// Between the C API's plain structs and the C++ types.
#pragma once

#include <vector>

#include <kiln/kiln_c.h>
#include <kiln/types.h>

namespace kiln::c {

kiln_type to_c(const TensorType& type);
TensorType from_c(const kiln_type& type);
/// `name` is the parameter's name, for messages.
std::vector<TensorType> from_c(const kiln_type* types, std::size_t count, const char* name);
Sizes from_c(const kiln_size* sizes, std::size_t count);

}  // namespace kiln::c
