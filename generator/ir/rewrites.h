// Changes that a schedule makes to a normalized region, without changing what it computes.
#pragma once

#include <cstdint>
#include <optional>

#include "generator/ir/family.h"

namespace kiln::ir {

/// Data that only moves does so as unsigned words, so that ops on many types come to the same code.
void move_as_words(Region& region);

/// One region that takes a step of every piece at each step. The pieces have the same loops.
Region in_lockstep(const Family& family);

struct FillAndMarks {
  Region fill;   ///< Stores one value everywhere.
  Region marks;  ///< Then stores the others.
};

/// Recognizes a body that stores one value except where a loop's index equals a computed one.
/// Filling and then marking does that with work for each row, not for each element.
std::optional<FillAndMarks> as_fill_and_marks(const Region& region);

}  // namespace kiln::ir
