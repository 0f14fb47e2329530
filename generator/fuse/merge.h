#pragma once

#include <vector>

#include "generator/fuse/draft.h"

namespace kiln::fuse {

/// Puts the regions of one stage that have the same loops into one body, where they share their loads and
/// their work. Sets `is_general`.
std::vector<Draft> merge_stage(std::vector<Draft> drafts);

}  // namespace kiln::fuse
