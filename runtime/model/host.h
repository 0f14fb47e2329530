#pragma once

#include <vector>

#include <kiln/descriptor.h>

#include "runtime/model/bytes.h"

namespace kiln {

/// The elements of each output. The CPU back end does all work on constants, so that each gets the value that
/// a kernel would give it.
std::vector<Bytes> run_on_host(const Descriptor& descriptor, const std::vector<Bytes>& inputs);

}  // namespace kiln
