// How a contraction's tiles lie in memory and are shared among work-items. Rules and emitters share it.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/ir/contraction.h"
#include "generator/ir/family.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/schedule.h"

namespace kiln {

inline constexpr std::int64_t sum_bytes = 4;
/// The products that half arithmetic adds before they join a sum.
inline constexpr std::int64_t most_half_terms = 32;
/// The bytes of each factor that a dot product takes.
inline constexpr std::int64_t dot_terms = 4;

/// Whether the tiles hold the factors before they are widened.
inline bool has_narrow_tiles(const Schedule& schedule) {
  return schedule.product != BlockProduct::portable && schedule.product != BlockProduct::any;
}

/// Whether one work-item has its tiles to itself, in private memory.
inline bool has_private_tiles(const Schedule& schedule) {
  return schedule.is_serial() || schedule.is_direct();
}

/// The work-items that share a tile.
inline std::int64_t tile_workers(const Schedule& schedule) {
  return has_private_tiles(schedule) ? 1 : schedule.group;
}

/// The widest aligned vectors of an access.
struct Vectors {
  Line line;
  std::int64_t lanes = 1;
};

/// How one factor lies in global memory.
struct FactorAccess {
  /// Neighbours in memory are neighbours in the sum, and not along the factor's own loops.
  bool is_dense_in_depth = true;
  Vectors vectors;
  std::int64_t loaded_bytes = 4;
  std::int64_t window = 1;  ///< The product's, if this factor's load slides one.
  /// The value, or the narrow value, is a load and nothing more.
  bool is_plain = false;
  bool is_plain_when_narrow = false;
};

/// What holds for a contraction under any schedule.
struct ProductShape {
  ProductShape(const ir::Family& family, ir::Contraction product);

  ir::Contraction contraction;
  Extent batch;
  Extent rows;
  Extent columns;
  Extent depth;
  std::vector<int> depth_loops;
  FactorAccess row_access;
  FactorAccess column_access;
  Vectors stored;
  /// The steps of the innermost reducing loops where a factor reads a small window, and else 1.
  std::int64_t window = 1;
  /// The bytes of a narrow factor if the two can be multiplied as they are, and else 0.
  std::int64_t narrow_bytes = 0;
  bool allows_half_arithmetic = false;
};

/// A group's work-items laid over a rectangle of slots. Neighbours take neighbours along its leading side.
struct Spread {
  Spread(std::int64_t group, std::int64_t leading_slots, std::int64_t trailing_slots);
  std::int64_t items() const { return leading_items * trailing_items; }

  std::int64_t leading;
  std::int64_t trailing;
  std::int64_t leading_workers;
  std::int64_t trailing_workers;
  std::int64_t leading_items;
  std::int64_t trailing_items;
};

/// How a factor's tile gets into local memory, and how it lies there.
struct FactorTile {
  FactorTile(const ProductShape& shape, const FactorAccess& access, std::int64_t tile_side,
             const Schedule& schedule);
  Spread spread(const Schedule& schedule) const;

  std::int64_t side;  ///< Its extent along the factor's own loops.
  std::int64_t element_bytes;
  bool workers_lead_in_depth;
  bool vectors_run_in_depth;
  Vectors vectors;
  bool is_async = false;
  /// For tensor cores, whether a line of the tile runs along the depth. For dot products, each word does.
  bool lines_run_in_depth = false;
  /// Other tiles have `skew` unused elements after each `run` of lines, so that work-items
  /// which store to different lines meet different banks.
  std::int64_t run = 1;
  std::int64_t skew = 0;
  std::int64_t bytes;
};

/// A work-item holds runs of neighbouring rows, or columns, which alternate with those of the others.
struct BlockSide {
  std::int64_t workers;
  std::int64_t run;
};

struct Tiling {
  /// Takes a schedule that `is_consistent`.
  Tiling(const ProductShape& shape, const Schedule& schedule);

  FactorTile rows;
  FactorTile columns;
  BlockSide block_rows;
  BlockSide block_columns;
  /// The sums pass through local memory in this many rounds, with lines of `pitch` elements.
  std::int64_t rounds = 1;
  std::int64_t pitch;
  std::int64_t stored_lanes;
  std::int64_t shared_bytes;     ///< What the tiles and then the sums take.
  std::int64_t local_bytes = 0;  ///< The same with the totals of 8-bit factors.
};

/// Whether the tile, the blocks and the slices divide each other as the block product needs.
bool is_consistent(const ProductShape& shape, const Schedule& schedule);
/// The work-items that such a schedule takes.
std::int64_t workers_of(const Schedule& schedule);

}  // namespace kiln
