#include "generator/schedule/pass.h"

#include <algorithm>
#include <utility>

#include "generator/ir/analysis.h"
#include "generator/ir/rewrites.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/known_products.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

std::map<int, Extent> take_base_offsets(ir::Family& family) {
  std::map<int, Extent> bases;
  const auto each_access = [&](auto visit) {
    for (ir::Region& piece : family.pieces) {
      for (const ir::NodeId id : ir::memory_nodes(piece)) visit(piece.body[id].access);
    }
  };
  each_access([&](const ir::Access& access) {
    Extent& base = bases.try_emplace(access.buffer, access.offset).first->second;
    if (!surely_at_most(base, access.offset)) base = surely_at_most(access.offset, base) ? access.offset : 0;
  });
  // A lone piece keeps what decides its alignment.
  for (auto& [buffer, base] : bases) {
    if (family.pieces.size() == 1 && base.is_fixed()) base -= base.number() % cpu_line_bytes;
  }
  each_access([&](ir::Access& access) { access.offset -= bases[access.buffer]; });
  return bases;
}

/// Copies with no buffer in common have no order of addresses to follow, and neighbours in it would drift
/// apart.
bool suits_lockstep(const ir::Family& family) {
  constexpr std::size_t most_in_lockstep = 4;
  const ir::Region& first = family.pieces.front();
  const auto is_alike = [&](const ir::Region& piece) {
    return std::ranges::equal(piece.loops, first.loops, {}, &ir::Loop::extent, &ir::Loop::extent);
  };
  return first.body.size() == 2 && family.pieces.size() <= most_in_lockstep && family.all_pieces(is_alike) &&
         !ir::has_common_buffer(family, 0) && !ir::has_common_buffer(family, 1);
}

}  // namespace

Extent work_of(const Pass& pass) {
  return ir::parallel_trips(pass.leader());
}

Pass scheduled_pass(ir::Family family, const Target& target, const Schedule& hint, KnownProducts* known) {
  Pass pass;
  if (ir::is_copy(family.pieces.front())) pass.base_offsets = take_base_offsets(family);
  ir::normalize(family);
  pass.schedule = known != nullptr ? known->schedule(family, hint) : choose_schedule(family, target, hint);
  if (pass.schedule.skeleton == Skeleton::map && !pass.schedule.is_serial() && suits_lockstep(family)) {
    family = {{ir::in_lockstep(family)}};
    pass.schedule = choose_schedule(family, target, hint);
  }

  // A transposing tile stages the side whose rows are shorter, which may be the one that is loaded.
  if (family.pieces.size() == 1 && !pass.schedule.is_serial() && !ir::is_reduction(family.pieces.front())) {
    ir::Family turned = family;
    ir::normalize(turned, ir::Op::load);
    if (transposed_columns(turned) < transposed_columns(family) &&
        (hint.skeleton == Skeleton::tile ||
         (hint.skeleton == Skeleton::any &&
          !transposes_in_words(family, map_schedule(family, target, hint))))) {
      if (const std::optional<Schedule> tile = tile_schedule(turned, target, hint)) {
        family = std::move(turned);
        pass.schedule = *tile;
      }
    }
  }
  pass.family = std::move(family);
  return pass;
}

}  // namespace kiln
