#include "generator/schedule/geometry.h"

#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln {

Line innermost_line(const ir::Family& family, std::int64_t span) {
  const int last = count_of(family.loops()) - 1;
  return {last - static_cast<int>(std::max<std::int64_t>(span, 1) - 1), last};
}

std::vector<ir::NodeId> traffic_of(const ir::Region& region) {
  std::vector<ir::NodeId> nodes = ir::memory_nodes(region);
  std::int64_t largest = 0;
  for (const ir::NodeId id : nodes) largest = std::max(largest, ir::footprint(region, id));
  std::erase_if(nodes,
                [&](ir::NodeId id) { return ir::footprint(region, id) < largest - (largest - 1) / 2; });
  return nodes;
}

ir::NodeId main_store(const ir::Region& region) {
  return ir::largest_access(region, ir::Op::store).value();
}

Extent outgrows_caches(const ir::Family& family) {
  const Extent bytes =
      ir::trip_count(family) * bytes_of(family.body()[main_store(family.pieces.front())].type);
  return any_of(excess(bytes - (past_any_cache - 1)));
}

std::int64_t most_copies(const ir::Region& region, std::int64_t lanes) {
  constexpr std::int64_t most_statements = 1024;
  return floor_pow2(most_statements / (count_of(region.body) * lanes));
}

bool is_linear_along(const ir::Family& family, ir::NodeId id, Line line) {
  return family.all_pieces([&](const ir::Region& piece) {
    const Extents& strides = piece.body[id].access.strides;
    for (int loop = line.first; loop < line.last; ++loop) {
      if (strides[loop] != strides[loop + 1] * piece.loops[loop + 1].extent) return false;
    }
    return true;
  });
}

bool is_dense_along(const ir::Family& family, ir::NodeId id, Line line, const std::vector<bool>& varies) {
  const ir::Node& node = family.body()[id];
  if (node.access.buffer < 0) return false;
  const std::optional<ir::NodeId> guard = ir::guard_of(node);
  const Extent step = node.op == ir::Op::load && node.access.strides[line.last] == -1 ? -1 : 1;
  return !ir::has_varying_index(node.access, varies) && !(guard && varies[*guard]) &&
         is_linear_along(family, id, line) && family.all_pieces([&](const ir::Region& piece) {
           return piece.body[id].access.strides[line.last] == step;
         });
}

bool is_dense_along(const ir::Family& family, ir::NodeId id, Line line) {
  return is_dense_along(family, id, line, ir::varying_nodes(family, line.first, line.last + 1));
}

bool is_aligned(const ir::Family& family, ir::NodeId id, Line line, std::int64_t lanes) {
  return family.all_pieces([&](const ir::Region& piece) {
    const ir::Access& access = piece.body[id].access;
    bool aligned = (access.offset + (access.strides[line.last].is_negative() ? 1 : 0)).is_multiple_of(lanes);
    for (int loop = 0; loop < count_of(access.strides); ++loop)
      aligned &= (loop >= line.first && loop <= line.last) || access.strides[loop].is_multiple_of(lanes);
    for (const ir::Indirect& term : access.indirect) aligned &= term.stride.is_multiple_of(lanes);
    return aligned;
  });
}

bool has_whole_vectors(const ir::Family& family, Line line, std::int64_t lanes) {
  return family.all_pieces([&](const ir::Region& piece) {
    return ir::trip_count(piece, line.first, line.last + 1).is_multiple_of(lanes);
  });
}

bool is_single_line(const ir::Family& family, Line line) {
  return family.pieces.size() == 1 && line.first == 0 && line.last + 1 == count_of(family.loops());
}

std::int64_t shortest_line(const ir::Family& family, Line line) {
  const auto length = [line](const ir::Region& piece) {
    return ir::trip_count(piece, line.first, line.last + 1).least_above_zero();
  };
  return length(*std::ranges::min_element(family.pieces, {}, length));
}

bool can_be_ragged(const ir::Family& family, Line line, std::int64_t least_length) {
  return line.first >= family.shared_loops && shortest_line(family, line) >= least_length &&
         is_dense_along(family, main_store(family.pieces.front()), line);
}

bool must_be_ragged(const ir::Family& family, Line line, std::int64_t lanes) {
  return lanes > 1 && can_be_ragged(family, line, lanes) &&
         !((has_whole_vectors(family, line, lanes) || is_single_line(family, line)) &&
           is_aligned(family, main_store(family.pieces.front()), line, lanes));
}

std::optional<ir::NodeId> load_to_peel(const ir::Family& family, std::int64_t lanes) {
  const Line line = innermost_line(family);
  const std::optional<ir::NodeId> load = ir::largest_access(family.pieces.front(), ir::Op::load);
  if (lanes == 1 || !load) return std::nullopt;
  const ir::Node& node = family.body()[*load];
  const bool can_peel = ir::inputs_of(node).empty() && node.access.strides[line.last] == 1 &&
                        lanes * bytes_of(node.type) <= 2 * word_bytes;
  const bool is_whole = has_whole_vectors(family, line, lanes);
  const bool is_short = surely_below(family.loops().back().extent, (is_whole ? 16 : 2) * lanes);
  return can_peel && !is_short && !(is_whole && is_aligned(family, *load, line, lanes)) ? load : std::nullopt;
}

Extent edge_steps(const ir::Region& region, std::int64_t lanes) {
  return ir::trip_count(region, ir::parallel_loop_count(region), count_of(region.loops) - 1) * 2 * lanes;
}

std::optional<int> crossing_loop(const ir::Family& family) {
  const ir::Region& region = family.pieces.front();
  const int inner = count_of(region.loops) - 1;
  std::optional<int> crossing;
  for (const ir::NodeId id : ir::memory_nodes(region)) {
    const Extents& strides = region.body[id].access.strides;
    const std::int64_t bytes = bytes_of(region.body[id].type);
    if (crossing || family.pieces.size() > 1 || std::abs(strides[inner].typical()) * bytes < sector_bytes ||
        region.loops[inner].extent.typical() * bytes < sector_bytes)
      continue;
    for (int loop = 0; loop < inner; ++loop) {
      if (strides[loop] != 0 && std::abs(strides[loop].typical()) * bytes < sector_bytes / 2 &&
          region.loops[loop].extent.typical() >= 4)
        crossing = loop;
    }
  }
  return crossing;
}

std::vector<ir::NodeId> resampling_loads(const ir::Family& family, int loop) {
  const int inner = count_of(family.loops()) - 1;
  const std::vector<bool> moves_inside = ir::varying_nodes(family, inner, inner + 1);
  const std::vector<bool> moves = ir::varying_nodes(family, loop, loop + 1);
  std::vector<ir::NodeId> loads = ir::memory_nodes(family.pieces.front());
  std::erase_if(loads, [&](ir::NodeId id) {
    const ir::Access& access = family.body()[id].access;
    return !ir::has_varying_index(access, moves_inside) || ir::has_varying_index(access, moves);
  });
  // A lone look-up has little arithmetic to share.
  if (loads.size() == 1) loads.clear();
  return loads;
}

std::optional<int> repeating_loop(const ir::Family& family) {
  const ir::Region& region = family.pieces.front();
  std::optional<int> best;
  std::ptrdiff_t most = 0;
  for (int loop = count_of(region.loops) - 2; loop >= 0 && family.pieces.size() == 1; --loop) {
    const std::ptrdiff_t repeats =
        count_of(resampling_loads(family, loop)) +
        std::ranges::count_if(region.body, [&](const ir::Node& node) {
          const ir::Access& access = node.access;
          const auto is_near = [&](const Extent& extent, const Extent& stride) {
            return extent.typical() <= sector_bytes &&
                   extent.typical() * std::abs(stride.typical()) * bytes_of(node.type) <= sector_bytes;
          };
          return node.op == ir::Op::load && access.strides.back() != 0 &&
                 (access.strides[loop] == 0 || is_near(region.loops[loop].extent, access.strides[loop])) &&
                 std::ranges::all_of(access.indirect, [&](const ir::Indirect& term) {
                   return is_near(term.extent, term.stride);
                 });
        });
    if (repeats > std::exchange(most, std::max(most, repeats))) best = loop;
  }
  return best;
}

std::vector<ir::NodeId> loads_across(const ir::Family& family, int crossing, std::int64_t items) {
  std::vector<ir::NodeId> loads;
  const Line line{crossing, crossing};
  if (items < 2 || items > 16 || items != floor_pow2(items) || !has_whole_vectors(family, line, items))
    return loads;
  for (const ir::NodeId id : ir::memory_nodes(family.pieces.front())) {
    const ir::Node& node = family.body()[id];
    if (node.op == ir::Op::load && ir::inputs_of(node).empty() && node.access.strides.back() != 0 &&
        node.access.strides[crossing] == 1 && is_aligned(family, id, line, items) &&
        items * bytes_of(node.type) <= 2 * word_bytes)
      loads.push_back(id);
  }
  return loads;
}

}  // namespace kiln
