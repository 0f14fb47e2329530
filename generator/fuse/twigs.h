#pragma once

#include <optional>
#include <vector>

#include "generator/flow/flow.h"

namespace kiln::fuse {

/// Room in a region.
struct Room {
  int buffers = 0;
  int nodes = 0;
};

inline constexpr Room largest_twig{4, 64};

/// For each value that is a twig, a short computation on few inputs, the most room that it takes.
/// A trace keeps that room free for it, so that a twig never has to be stored for lack of room.
std::vector<std::optional<Room>> find_twigs(const flow::Flow& flow);

}  // namespace kiln::fuse
