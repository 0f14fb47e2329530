#include "generator/ir/family.h"

#include <cstdlib>
#include <map>
#include <tuple>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"
#include "generator/ir/levels.h"

namespace kiln::ir {
namespace {

/// Each piece of bytes has a table of its own. Wider types share a formula, into which the output's side is
/// baked.
bool requantize_alike(const Node& left, const Node& right) {
  return bytes_of(left.type) == 1 || (left.requantization.to == right.requantization.to &&
                                      left.requantization.rounding == right.requantization.rounding);
}

bool same_code(const Region& left, const Region& right) {
  const auto same_node = [](const Node& a, const Node& b) {
    return a.op == b.op && a.type == b.type && a.operands == b.operands && a.bits == b.bits &&
           a.amount == b.amount && a.access.indirect == b.access.indirect && requantize_alike(a, b);
  };
  return std::ranges::equal(left.loops, right.loops, {}, &Loop::reduces, &Loop::reduces) &&
         std::ranges::equal(left.body, right.body, same_node);
}

bool can_be_a_piece(const Region& region) {
  constexpr std::size_t most_nodes = 96;
  // The tables of a family hold only numbers that fit its addresses.
  return region.body.size() <= most_nodes && !is_reduction(region) &&
         std::ranges::none_of(region.body, [](const Node& node) {
           return node.op == Op::position || has_negative_terms(node);
         });
}

/// Pieces with arithmetic gain only where they are parts of one tensor, and may else lose a better schedule.
bool belong_together(const Region& left, const Region& right) {
  const std::optional<NodeId> load = largest_access(left, Op::load);
  const auto is_shared = [&](NodeId id) {
    return left.body[id].access.buffer == right.body[id].access.buffer;
  };
  return same_code(left, right) &&
         (is_copy(left) || is_shared(last_node(left)) || (load && is_shared(*load)));
}

template <typename Item>
std::vector<Item> picked(const std::vector<Item>& items, const std::vector<int>& order) {
  std::vector<Item> result;
  result.reserve(order.size());
  for (const int position : order) result.push_back(items[position]);
  return result;
}

void keep_loops(Family& family, const std::vector<int>& order) {
  for (Region& piece : family.pieces) {
    piece.loops = picked(piece.loops, order);
    for (Node& node : piece.body) {
      if (has_access(node)) node.access.strides = picked(node.access.strides, order);
    }
  }
}

/// A piece in which the loop really runs, if there is one. Elsewhere its strides mean nothing.
const Region* piece_that_runs(const Family& family, int loop) {
  const auto found = std::ranges::find_if(
      family.pieces, [loop](const Region& piece) { return piece.loops[loop].extent != 1; });
  return found == family.pieces.end() ? nullptr : &*found;
}

/// Parallel loops follow the largest access of the `guide`, and reducing ones the largest load.
void order_loops(Family& family, Op guide) {
  const Region& first = family.pieces.front();
  const std::optional<NodeId> largest_load = largest_access(first, Op::load);
  const std::optional<NodeId> largest_store =
      guide == Op::store ? largest_access(first, guide) : std::nullopt;
  // An arg-max counts steps, so their order must stay.
  const std::optional<NodeId> reducing_guide =
      find_node(first, Op::reduce_arg_max) ? std::nullopt : largest_load;

  // The two halves of a byte are closer than any two bytes.
  const std::optional<int> closest = reducing_guide ? half_byte_loop(first, *reducing_guide) : std::nullopt;

  std::vector<int> order;
  for (int loop = 0; loop < count_of(first.loops); ++loop) {
    if (piece_that_runs(family, loop) != nullptr) order.push_back(loop);
  }
  std::ranges::stable_sort(order, {}, [&](int loop) {
    const bool reduces = first.loops[loop].reduces;
    const std::optional<NodeId> node = reduces         ? reducing_guide
                                       : largest_store ? largest_store
                                                       : largest_load;
    const std::int64_t stride =
        node ? std::abs(piece_that_runs(family, loop)->body[*node].access.strides[loop].typical()) : 0;
    return std::tuple(reduces, reduces && loop == closest, stride != 0, -stride);
  });
  keep_loops(family, order);
}

bool can_merge_with_next(const Region& piece, int outer) {
  const Loop& inner = piece.loops[outer + 1];
  if (piece.loops[outer].reduces != inner.reduces) return false;
  if (piece.loops[outer].extent == 1 || inner.extent == 1) return true;
  return std::ranges::all_of(piece.body, [&](const Node& node) {
    const Extents& strides = node.access.strides;
    return !has_access(node) || exact_quotient(strides[outer], inner.extent) == strides[outer + 1];
  });
}

void merge_with_next(Region& piece, int outer) {
  const bool inner_runs = piece.loops[outer + 1].extent != 1;
  piece.loops[outer].extent *= piece.loops[outer + 1].extent;
  piece.loops.erase(piece.loops.begin() + outer + 1);
  for (Node& node : piece.body) {
    if (has_access(node))
      node.access.strides.erase(node.access.strides.begin() + outer + (inner_runs ? 0 : 1));
  }
}

/// Gives idle loops the strides of a piece where they run, so that more numbers are common to all.
void align_idle_strides(Family& family) {
  for (int loop = 0; loop < count_of(family.loops()); ++loop) {
    const Region& model = *piece_that_runs(family, loop);
    for (Region& piece : family.pieces) {
      if (piece.loops[loop].extent != 1) continue;
      for (NodeId id = 0; id < count_of(piece.body); ++id) {
        if (has_access(piece.body[id]))
          piece.body[id].access.strides[loop] = model.body[id].access.strides[loop];
      }
    }
  }
}

bool pieces_interleave_in(const Family& family, int loop) {
  const Region& first = family.pieces.front();
  if (!family.all_pieces(
          [&](const Region& piece) { return piece.loops[loop].extent == first.loops[loop].extent; })) {
    return false;
  }
  for (NodeId id = 0; id < count_of(first.body); ++id) {
    const Access& access = first.body[id].access;
    if (access.buffer < 0 || !has_common_buffer(family, id)) continue;
    const Extent spread = family.pieces.back().body[id].access.offset - access.offset;
    if (spread.typical() > 0 && (access.strides[loop] - spread).typical() > 0) return true;
  }
  return false;
}

}  // namespace

std::vector<Family> group_into_families(const std::vector<Region>& regions) {
  std::vector<Family> families;
  // The families of this stage that can take more pieces, by the type that they store and the value that they
  // fill with.
  std::multimap<std::pair<DType, std::uint64_t>, std::size_t> open;
  for (const Region& region : regions) {
    if (!families.empty() && families.back().pieces.front().stage != region.stage) open.clear();
    const std::pair key(region.body.back().type, region.body.front().bits);
    const auto [first, end] = open.equal_range(key);
    const auto family = std::find_if(first, end, [&](const auto& entry) {
      return belong_together(families[entry.second].pieces.front(), region);
    });
    if (family != end && can_be_a_piece(region)) {
      families[family->second].pieces.push_back(region);
      continue;
    }
    if (can_be_a_piece(region)) open.emplace(key, families.size());
    families.push_back({{region}});
  }
  return families;
}

void normalize(Family& family, Op guide) {
  order_loops(family, guide);
  for (int outer = count_of(family.loops()) - 2; outer >= 0; --outer) {
    if (!family.all_pieces([outer](const Region& piece) { return can_merge_with_next(piece, outer); }))
      continue;
    for (Region& piece : family.pieces) merge_with_next(piece, outer);
  }
  align_idle_strides(family);
  if (family.loops().empty() || family.loops().front().reduces) {
    for (Region& piece : family.pieces) add_outermost_loop(piece);
  }
  family.shared_loops = 0;
  while (family.shared_loops < count_of(family.loops()) &&
         pieces_interleave_in(family, family.shared_loops)) {
    ++family.shared_loops;
  }
}

Region normalized(Region region) {
  Family family;
  family.pieces.push_back(std::move(region));
  normalize(family);
  return std::move(family.pieces.front());
}

}  // namespace kiln::ir
