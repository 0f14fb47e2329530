// How a family lies in memory, as far as vectors care. Rules and emitters share it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/ir/family.h"

namespace kiln {

/// The widest access that GPUs serve in one instruction.
inline constexpr std::int64_t word_bytes = 16;
inline constexpr std::int64_t most_vector_lanes = 16;
inline constexpr std::int64_t sector_bytes = 32;
inline constexpr std::int64_t cpu_line_bytes = 64;
/// No cache keeps this many bytes, so such an output gains from stores that go around it.
inline constexpr std::int64_t past_any_cache = 48 << 20;
inline constexpr std::int64_t warp = 32;

/// The loops from `first` to `last` that vectors run through, as if they were one.
struct Line {
  int first = 0;
  int last = 0;
};

/// The innermost `span` loops, and at least one.
Line innermost_line(const ir::Family& family, std::int64_t span = 1);

/// The accesses that touch most of the elements.
std::vector<ir::NodeId> traffic_of(const ir::Region& region);
ir::NodeId main_store(const ir::Region& region);
/// 1 where what the family stores is past any cache, and else 0.
Extent outgrows_caches(const ir::Family& family);
/// Unrolling a long body gains nothing, and takes long to compile.
std::int64_t most_copies(const ir::Region& region, std::int64_t lanes);

/// Whether each step of the line moves the access by the same amount.
bool is_linear_along(const ir::Family& family, ir::NodeId id, Line line);
/// Whether a node loads or stores neighbouring elements along the line, all or none of them. A load may run
/// backwards. `varies` is the line's ir::varying_nodes.
bool is_dense_along(const ir::Family& family, ir::NodeId id, Line line, const std::vector<bool>& varies);
bool is_dense_along(const ir::Family& family, ir::NodeId id, Line line);
/// Whether such an access's vectors are aligned, given aligned offsets at launch.
bool is_aligned(const ir::Family& family, ir::NodeId id, Line line, std::int64_t lanes);
bool has_whole_vectors(const ir::Family& family, Line line, std::int64_t lanes);
/// Whether the family is only that line, so that just its end can be less than a vector.
bool is_single_line(const ir::Family& family, Line line);
/// Of the pieces in which the line has any steps, none has fewer.
std::int64_t shortest_line(const ir::Family& family, Line line);

/// Whether vectors can be aligned to the main store's address, in lines of at least this length.
bool can_be_ragged(const ir::Family& family, Line line, std::int64_t least_length);
bool must_be_ragged(const ir::Family& family, Line line, std::int64_t lanes);
/// The load of a reduced row to whose address vectors are aligned, if rows start or end inside a vector.
std::optional<ir::NodeId> load_to_peel(const ir::Family& family, std::int64_t lanes);
/// The steps that an output spends on the ends of such rows: two vectors' worth a line, however short it is.
Extent edge_steps(const ir::Region& region, std::int64_t lanes);

/// The outer loop along which one of a map's accesses is dense, if its innermost loop jumps between cache
/// lines there.
std::optional<int> crossing_loop(const ir::Family& family);
/// The loads of a map whose computed indices change along its innermost loop and not along this one, as a
/// resize's do not from plane to plane.
std::vector<ir::NodeId> resampling_loads(const ir::Family& family, int loop);
/// The outer loop of a map along which the most loads keep their sectors or their indices, among those that
/// its innermost loop moves.
std::optional<int> repeating_loop(const ir::Family& family);
/// The loads that can take `items` steps of the crossing loop as one aligned vector.
std::vector<ir::NodeId> loads_across(const ir::Family& family, int crossing, std::int64_t items);

}  // namespace kiln
