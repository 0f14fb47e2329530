#pragma once

#include <kiln/descriptor.h>

namespace kiln::fuzz {

/// What must hold of any descriptor, from its canonical form to its source. `choice` picks the device, the
/// hinted schedule and the sizes.
void check_through_source(const Descriptor& descriptor, std::uint64_t choice);

}  // namespace kiln::fuzz
