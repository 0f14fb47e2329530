#pragma once

#include <cstdint>
#include <functional>

#include "tests/support/random_case.h"

namespace kiln::test {

/// Floats within 4 of zero, whose sums and exponentials stay finite, and i64 within 110, as indices.
std::vector<reference::Bytes> moderate_inputs(const Descriptor& descriptor, Dice& dice);

struct Lengths {
  std::int64_t shortest = 0;
  std::int64_t longest = 130;
  bool streams = false;
  bool is_moderate = false;
};

/// Tries an op of one output at every length, against guard pages on both sides and at every misalignment
/// within a vector. The result must match the reference, with the same bits each time.
void at_every_length(const std::function<Descriptor(std::int64_t)>& make, const Lengths& lengths = {});

}  // namespace kiln::test
