// Which element of a tensor a step of a loop nest means.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generator/flow/flow.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::fuse {

/// A number that is linear in the loop indices and in computed values: an ir::Access without a buffer.
/// As an index into a tensor, it counts the elements in their dense order.
using Place = ir::Access;

/// The loops of a region in the making.
struct Domain {
  /// Loops over `dims`, which visit a tensor of those dims in order.
  explicit Domain(const flow::Dims& dims);

  Place zero() const { return {.strides = Extents(loops.size())}; }
  /// Counts the steps of the reducing loops, in their order.
  Place step() const;
  Extent steps() const;

  ir::AddressRange range(const Place& place) const { return ir::address_range(loops, place); }

  /// Turns a loop into an outer one, and an inner one of `inner` steps.
  Domain split(int loop, const Extent& inner) const;
  Domain part(int loop, const Extent& first, const Extent& end) const;
  /// Adds a reducing loop.
  void add_sweep(const Extent& steps);

  std::vector<ir::Loop> loops;
  /// The element of the result that a step makes.
  Place result;
  /// Its index along each of the dims, if some are named: then `result` may not tell them.
  std::vector<Place> axes;
  /// The reduction that the reducing loops were made for.
  flow::ValueId swept_for = flow::none;
};

/// An index for each axis; or else a domain in which to try again; or else neither, if that takes division.
struct Digits {
  std::optional<std::vector<Place>> axes = {};
  std::optional<Domain> finer = {};
  /// Where a loop would split but for a short last round, two domains in which to try again.
  std::vector<Domain> uneven = {};
};

Digits digits_of(const Domain& domain, Place place, const flow::Dims& dims);
/// The sum of the indices, each times its stride.
Place combine(const Domain& domain, const std::vector<Place>& axes, const Extents& strides);

/// Cuts the domain so that `index` crosses the rising `boundaries` less often in each part. Empty if no cut
/// helps.
std::vector<Domain> cut_at(const Domain& domain, const Place& index, const flow::Dims& boundaries);

}  // namespace kiln::fuse
