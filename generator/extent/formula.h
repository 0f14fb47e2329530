// Extents as text.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "generator/extent/extent.h"

namespace kiln {

/// Refuses a formula that is too long to be read.
void check_formula_length(std::string_view text);

/// Reads names and whole numbers joined by `+ - * /`, parentheses, and `min`, `max` and `div` of two values.
/// `meaning` gives what stands for each name.
Extent parse_extent(std::string_view text, const std::function<Extent(std::string)>& meaning = Extent::named);

/// For the formulas of a plan, which may be as long as any that Kiln writes.
Extent parse_written_extent(std::string_view text);

/// The sum of the terms, with `atom` for each atom and `times` between factors.
std::string spell_terms(const Extent& extent, const std::function<std::string(const Extent::Atom&)>& atom,
                        std::string_view times);

}  // namespace kiln
