// What the ops compute, as plain loops, and graphs node by node. Nothing here touches the IR or the
// generator's shape inference, so that tests and benchmarks can hold the back ends to it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "runtime/reference/array.h"

namespace kiln::reference {

/// Moves, maxima and integers are exact; float arithmetic is computed in double and gives bounds.
/// An index out of range gives what `out_of_range: zero` gives, unless the descriptor clamps.
/// `json` is what the descriptor was parsed from, for callers that do not want to rely on its canonical form.
/// Throws if the descriptor's output types are not the ones found here.
std::vector<Array> evaluate(const Descriptor& descriptor, std::vector<Bytes> inputs,
                            const std::string& json = {});

/// Describes the first element that is wrong.
std::optional<std::string> first_difference(const Bytes& actual, const Array& expected);

/// How many elements are so open, after near ties, overflow or cancellation, that little is checked of them.
std::size_t count_open(const Array& expected);

}  // namespace kiln::reference
