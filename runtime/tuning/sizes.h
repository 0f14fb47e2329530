// Sizes at which to time and to check an op with named extents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

namespace kiln::tuning {

/// Completes `given` with a value for each name of `named`. A recorded manifest holds shapes that the
/// application ran, so the values come from the largest op of `manifest` that `named` serves. Without one,
/// they are moderate numbers that suit the op. Refuses if it finds none.
Sizes sample_sizes(const Descriptor& named, const std::vector<Descriptor>& manifest, const Sizes& given = {});

/// Whether its names are the ones that Kiln gives a form, which tell the user nothing.
bool has_anonymous_names(const Descriptor& descriptor);

/// For example `batch=64,seq=128`.
std::string sizes_text(const Sizes& sizes);

/// Small values that suit the op, 0 and 1 among them, for checking a kernel that must serve all.
/// None if it has no names.
std::vector<Sizes> awkward_sizes(const Descriptor& descriptor, const Sizes& usual);

/// Of all its inputs and outputs. It must have no names.
std::int64_t tensor_bytes(const Descriptor& descriptor);

/// Values far from the usual ones: larger, unless that takes too much memory. Nothing if none suit the op.
std::optional<Sizes> distant_sizes(const Descriptor& descriptor, const Sizes& usual);

}  // namespace kiln::tuning
