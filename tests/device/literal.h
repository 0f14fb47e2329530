// Tensors written as text: `f32[2,2] 1 -0.0 nan inf`, or `u8[2]@0.5,7 1 2` with a scale and a zero point.
#pragma once

#include <string>
#include <vector>

#include "tests/device/harness.h"

namespace kiln::test {

Tensor tensor_from(const std::string& literal);

/// Bit for bit, except that any NaN will do, and `~0.5` is within 4 millionths of 0.5 (or of 0, for `~0`).
testing::AssertionResult holds(const Tensor& tensor, const std::string& literal);

/// Whether the op gives `expected` on the device, and the reference allows that.
testing::AssertionResult gives(const Op& op, const std::vector<std::string>& inputs,
                               const std::string& expected);

}  // namespace kiln::test
