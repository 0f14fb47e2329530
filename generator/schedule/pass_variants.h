#pragma once

#include <vector>

#include "generator/schedule/known_products.h"
#include "generator/schedule/pass.h"

namespace kiln {

/// Puts before each pass those that are faster at some values of its names, and after a contraction in parts
/// the launch that adds them up. `hints` has one for each part.
///
/// A map or a reduction gets variants for an innermost name that is a multiple of the vector, and for a few
/// ranges of rows that are short enough to hold in registers. A contraction gets up to three tilings: for a
/// few rows, for few results and for many.
Passes with_variants(Passes passes, const Target& target, const std::vector<Schedule>& hints,
                     KnownProducts& products);

}  // namespace kiln
