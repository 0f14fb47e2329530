// The block products of a contraction, which are all that knows of a vendor's arithmetic. Apart from the
// portable one, they keep the factors narrow. A compiler that lacks an instruction gets plain code in its
// place, so PoCL and Oclgrind can test the rest.
#pragma once

#include "generator/emit/scalar.h"
#include "generator/schedule/contraction.h"

namespace kiln::emit {

/// The code that multiplies one step's tiles into a work-item's `sums`. `values` has the contraction's `sum`,
/// `row_place` and `column_place`, and gains what its template needs to know of the product.
std::string block_product(const Scalars& scalars, const ProductShape& shape, const Tiling& tiling,
                          Values& values);

}  // namespace kiln::emit
