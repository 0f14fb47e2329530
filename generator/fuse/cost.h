#pragma once

#include <vector>

#include "generator/fuse/draft.h"
#include "generator/fuse/storage.h"

namespace kiln::fuse {

/// Counts how often the drafts compute each value, and stores those for which a trip through
/// memory and a launch cost less than the repeats. Returns whether it stored any.
bool store_costly_repeats(const Survey& survey, const std::vector<Draft>& drafts, Storage& storage);

/// Stores each value that several stages compute from two or more tensors of its size, such as a residual
/// sum. An extra store from a kernel that runs anyway costs no more than loading those again, and equal
/// layers then have equal kernels. Returns whether it stored any.
bool store_shared_values(const Survey& survey, const std::vector<Draft>& drafts, Storage& storage);

}  // namespace kiln::fuse
