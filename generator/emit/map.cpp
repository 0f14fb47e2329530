// The skeleton for regions without reductions.
#include <fmt/format.h>

#include "generator/base/dtype.h"
#include "generator/emit/block.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/slots.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

/// Where a work-item's ITEMS vectors lie.
struct Items {
  /// Declares what all of them share, and says what must hold for there to be any.
  std::string shared = {};
  std::string has_any = {};
  /// Declares the loop indices of `item`. One that does not exist takes another's place, so that it can load.
  std::string locate = {};
  std::string exists = {};
};

/// Neighbouring work-items take neighbouring slots.
Items in_order(const Nest& nest, const Slots& slots) {
  const Schedule& schedule = nest.kernel().schedule();
  const bool overshoots = !slots.count().is_multiple_of(schedule.group * schedule.items);
  const std::string count = slots.count_name();
  nest.kernel().set_groups(ceil_div(slots.count(), schedule.group * schedule.items));

  Items items{nest.declare("first_slot", "group * (ITEMS * GROUP) + worker"),
              overshoots ? "first_slot < " + count : ""};
  std::string slot = schedule.items > 1 ? "first_slot + item * GROUP" : "first_slot";
  if (overshoots && schedule.items > 1) {
    items.exists = slot + " < " + count;
    slot = fmt::format("min({}, {} - 1)", slot, count);
  }
  items.locate = nest.declare("slot", slot) + slots.locate();
  return items;
}

std::string declare_start(const Nest& nest) {
  const bool has_lanes = nest.kernel().schedule().vector > 1;
  return nest.declare(has_lanes ? "start" : Nest::index(nest.loop_count() - 1), "vector * VECTOR");
}

/// Makes `wanted` the item's index along a loop, which `per_group` items cover at a time.
void place_along(Items& items, const Nest& nest, int loop, const std::string& wanted,
                 std::int64_t per_group) {
  if (!nest.region().loops[loop].extent.is_multiple_of(per_group))
    items.exists = wanted + " < " + nest.extent(loop);
  items.locate =
      nest.declare(Nest::index(loop),
                   items.exists.empty() ? wanted : fmt::format("min({}, {} - 1)", wanted, nest.extent(loop)));
}

/// A work-item's items walk along a loop that some loads do not follow, so that it does those once.
Items along_repeats(const Nest& nest, int walked) {
  Kernel& kernel = nest.kernel();
  const Schedule& schedule = kernel.schedule();
  const int inner = nest.loop_count() - 1;
  const Extent vectors = floor_div(nest.region().loops[inner].extent, schedule.vector);
  const Extent runs = ceil_div(nest.region().loops[walked].extent, schedule.items);
  const Extent slots = nest.trips_with(0, inner, walked, runs) * vectors;
  kernel.set_groups(ceil_div(slots, schedule.group));

  std::vector<Digit> digits = nest.digits(0, inner);
  digits[walked] = {"run", kernel.constant("RUNS", runs)};
  digits.push_back({"vector", kernel.constant("VECTORS", vectors)});
  Items items{
      nest.declare("slot", "group * GROUP + worker") + nest.split("slot", digits) + declare_start(nest),
      slots.is_multiple_of(schedule.group) ? "" : "slot < " + kernel.constant("SLOTS", slots)};
  place_along(items, nest, walked, schedule.items > 1 ? "run * ITEMS + item" : "run", schedule.items);
  return items;
}

/// A group takes a rectangle, so that it uses whole cache lines both where it reads and where it writes.
Items in_rectangles(const Nest& nest, int crossing, bool items_adjoin) {
  Kernel& kernel = nest.kernel();
  const Schedule& schedule = kernel.schedule();
  const int inner = nest.loop_count() - 1;
  const Extent vectors = ceil_div(nest.region().loops[inner].extent, schedule.vector);
  const Extent& extent = nest.region().loops[crossing].extent;
  const std::int64_t height = schedule.lanes * schedule.items;
  const std::int64_t width = schedule.group / schedule.lanes;
  kernel.size("LANES", schedule.lanes);
  kernel.set_groups(ir::trips_without(nest.region(), 0, inner, crossing) * ceil_div(extent, height) *
                    ceil_div(vectors, width));

  std::vector<Digit> digits = nest.digits(0, inner);
  digits.erase(digits.begin() + crossing);
  digits.push_back({"down", kernel.constant("TILES_DOWN", ceil_div(extent, height))});
  digits.push_back({"across", kernel.constant("TILES_ACROSS", ceil_div(vectors, width))});
  const char* const top =
      items_adjoin ? "(down * LANES + worker % LANES) * ITEMS" : "down * ITEMS * LANES + worker % LANES";
  Items items{
      nest.split("group", digits) + nest.declare("vector", "across * (GROUP / LANES) + worker / LANES") +
          nest.declare("top", top) + declare_start(nest),
      all_hold({vectors.is_multiple_of(width) ? "" : "vector < " + kernel.constant("VECTORS", vectors),
                extent.is_multiple_of(height) ? "" : "top < " + nest.extent(crossing)})};
  if (schedule.items == 1) {
    place_along(items, nest, crossing, "top", 1);
  } else {
    place_along(items, nest, crossing, items_adjoin ? "top + item" : "top + item * LANES",
                items_adjoin ? 1 : height);
  }
  return items;
}

std::string run_items(const Nest& nest, const Block& block, Block::Work work, const Items& items,
                      const std::string& first = "") {
  work.store_condition = items.exists;
  const std::string code = nest.kernel().schedule().items == 1
                               ? nest.with_pointers(items.locate, block.with_vectors(work))
                               : block.batch(work, "ITEMS", items.locate);
  return items.shared + guarded(items.has_any, first + code);
}

Block::Work ragged_work(const Block& block) {
  Block::Work work = block.whole_body();
  work.from = "from";
  work.to = "to";
  return work;
}

/// The path for any offsets, on whatever grid the kernel has. It leaves out the first `done` whole vectors.
std::string sweep_up(const Scalars& scalars, Line line, const std::string& done) {
  constexpr std::size_t most_nodes_to_repeat = 32;
  const Nest& nest = scalars.nest();
  const std::int64_t vector = nest.kernel().schedule().vector;
  const bool ragged = nest.region().body.size() <= most_nodes_to_repeat &&
                      can_be_ragged(nest.family(), line, 4 * vector) &&
                      is_aligned(nest.family(), main_store(nest.region()), line, vector);
  const Slots slots(nest, line, ragged ? vector : 1, ragged);
  const Block block(scalars, line, ragged ? vector : 1, Placement::anywhere);
  return fill(
      "sweep_up",
      {{"index", nest.kernel().index_type()},
       {"done", done.empty() ? "" : fmt::format("{}{} + ", done, ragged ? "" : " * VECTOR")},
       {"slots", slots.count_name()},
       {"grid", nest.kernel().own_work_items()},
       {"body", nest.with_pointers(slots.locate(),
                                   block.with_vectors(ragged ? ragged_work(block) : block.whole_body()))}});
}

std::string transposing_map(const Scalars& scalars, int crossing) {
  const Nest& nest = scalars.nest();
  const Schedule& schedule = nest.kernel().schedule();
  const int inner = nest.loop_count() - 1;
  const Block block(scalars, {inner, inner}, schedule.vector);
  const std::vector<ir::NodeId> crosswise =
      scalars.is_serial() ? std::vector<ir::NodeId>{} : loads_across(nest.family(), crossing, schedule.items);
  const Items items = in_rectangles(nest, crossing, !crosswise.empty());

  Block::Work work = block.whole_body();
  const std::string count =
      nest.region().loops[inner].extent.is_multiple_of(schedule.vector)
          ? "VECTOR"
          : fmt::format("min({} - start, ({})VECTOR)", nest.extent(inner), nest.kernel().index_type());
  const std::string each = guarded(items.exists, items.locate + block.lane_by_lane(work, count));
  std::string plainly =
      items.shared +
      guarded(items.has_any,
              fmt::format("#pragma unroll 1\nfor (uint item = 0; item < ITEMS; ++item) {{\n{}}}\n", each));
  if (scalars.is_serial()) return plainly;

  std::string across;
  for (const ir::NodeId id : crosswise) {
    const std::string place = nest.name(id) + "_across";
    across += block.declare_place(id, place + "[ITEMS]") + "{\n" +
              nest.declare(Nest::index(crossing), "top") + block.load_across(id, place) + "}\n";
    work.restored[id] = place + "[item]";
  }
  std::string quick = run_items(nest, block, work, items, across);
  if (crosswise.empty() && !block.needs_alignment(work)) return quick;
  return fill("by_alignment", {{"aligned", quick}, {"unaligned", plainly}});
}

}  // namespace

std::string map(Kernel& kernel, const ir::Family& family) {
  const Schedule& schedule = kernel.schedule();
  if (schedule.is_serial() && schedule.lanes == 0) return serial_map(kernel, family);
  const Nest nest(kernel, family);
  const Scalars scalars(nest);
  if (schedule.lanes > 0) return transposing_map(scalars, crossing_loop(family).value());

  const Line line = innermost_line(family, schedule.span);
  if (must_be_ragged(family, line, schedule.vector)) {
    const Block block(scalars, line, schedule.vector, Placement::anywhere);
    return run_items(nest, block, ragged_work(block), in_order(nest, {nest, line, schedule.vector, true}));
  }

  const Block block(scalars, line, schedule.vector);
  const Slots slots(nest, line, schedule.vector, false);
  const Items items =
      schedule.stage == 2 ? along_repeats(nest, repeating_loop(family).value()) : in_order(nest, slots);
  std::string quick = run_items(nest, block, block.whole_body(), items);
  const bool needs_alignment = block.needs_alignment(block.whole_body());
  if (has_whole_vectors(family, line, schedule.vector))
    return needs_alignment
               ? fill("by_alignment", {{"aligned", quick}, {"unaligned", sweep_up(scalars, line, "")}})
               : quick;

  // The family is a single line, which ends with less than a vector.
  const Extent elements = ir::trip_count(family);
  const ir::Node& store = nest.node(main_store(nest.region()));
  kernel.set_groups(larger(kernel.groups(), any_of(elements)));
  kernel.require_alignment(store.access.buffer, schedule.vector * bytes_of(store.type));
  const std::string is_quick = all_hold({"aligned", elements.is_fixed() ? "" : slots.count_name() + " > 0"});
  return guarded(is_quick, quick) +
         sweep_up(scalars, line, fmt::format("(aligned ? {} : 0)", slots.count_name()));
}

}  // namespace kiln::emit
