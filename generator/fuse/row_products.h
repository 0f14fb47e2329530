#pragma once

#include <vector>

#include "generator/fuse/draft.h"
#include "generator/fuse/survey.h"

namespace kiln::fuse {

/// A product of one row takes in the norm that makes its row, and a sibling whose result it uses, such as a
/// gate. Every output then repeats the norm, which costs a GPU less than a launch does.
void join_row_products(const Survey& survey, std::vector<Draft>& drafts, const std::vector<Draft>& checks);

}  // namespace kiln::fuse
