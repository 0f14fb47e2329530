// What the ops compute, as plain loops. Nothing here touches the IR, so that tests and benchmarks
// can hold the back ends to it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <kiln/descriptor.h>

namespace kiln::reference {

/// A tensor's elements, dense and in NumPy's order.
using Bytes = std::vector<std::byte>;

/// An index out of range gives what `out_of_range: zero` gives, unless the descriptor clamps.
std::vector<Bytes> evaluate(const Descriptor& descriptor, const std::vector<Bytes>& inputs);

/// The first element that differs. Only a reduction may give another NaN than the expected one.
std::optional<std::size_t> first_difference(const Descriptor& descriptor, const Bytes& actual,
                                            const Bytes& expected);

}  // namespace kiln::reference
