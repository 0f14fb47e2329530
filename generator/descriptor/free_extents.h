// From an op with numbers to one with names that can stand in for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <kiln/descriptor.h>

namespace kiln {

/// The numbers in a descriptor, as it was given, that a name or a formula could replace.
struct ShapeNumbers {
  /// A hash of the rest of it.
  std::size_t family = 0;
  std::vector<std::int64_t> inputs = {};
  /// Those of lists such as a reshape's `shape`.
  std::vector<std::int64_t> attributes = {};

  bool operator==(const ShapeNumbers&) const = default;
};

/// Takes a descriptor without names.
ShapeNumbers shape_numbers(const Descriptor& baked);

/// The extents of all inputs in a row, with -1 for a name.
std::vector<std::int64_t> input_extents(const Descriptor& descriptor);

/// Whether `named` takes the inputs of `baked`, and is then the very same op.
bool covers(const Descriptor& named, const Descriptor& baked);

/// `baked` with a name for each input extent that `varies`, or for as many as the op allows. A number in an
/// attribute stays as it was given, or takes one of the meanings that its op offers: the one that the
/// family's `history` bears out best. The result covers `baked`.
std::optional<Descriptor> with_free_extents(const Descriptor& baked, const ShapeNumbers& shape,
                                            const std::vector<bool>& varies,
                                            std::span<const ShapeNumbers> history);

}  // namespace kiln
