// The skeleton that takes blocks of rows through local memory.
#include <algorithm>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/staging.h"
#include "generator/emit/sweeps.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/tiles.h"

namespace kiln::emit {
namespace {

std::string fill_output(Kernel& kernel, const ir::Region& region) {
  const ir::Family family{{region}};
  const Nest nest(kernel, family);
  const Scalars scalars(nest);
  const ir::NodeId store = ir::last_node(region);
  const DType type = region.body[store].type;
  Block::Work work = Block(scalars).whole_body();
  work.nodes.pop_back();
  const std::string value = scalars.to_stored(region.body[store].operands[0]);
  return fill("tile_fill", {{"evaluate", Block(scalars).lane_by_lane(work)},
                            {"name", nest.pointer(store)},
                            {"words", words_of(nest, store)},
                            {"word", cl_splat(type, word_bytes / bytes_of(type), value)}});
}

/// One work-item does all of a row's sweeps, or those of a vector of rows.
std::string sweep_row(const Scalars& scalars, int row_loop) {
  constexpr std::int64_t most_held = 32;
  const std::int64_t vector = scalars.nest().kernel().schedule().vector;
  const bool holds = ir::reducing_trips(scalars.nest().region()).number() * vector <= most_held;
  return Sweeps(scalars, {row_loop, vector, 1, holds, 16 / vector}).code();
}

/// A strand keeps its column and walks down every LANES-th row, so its index arithmetic is done once.
std::string in_strands(const Scalars& scalars, int row_loop, bool has_short_tile, bool may_batch) {
  const Nest& nest = scalars.nest();
  Kernel& kernel = nest.kernel();
  const Schedule& schedule = kernel.schedule();
  const int parallel = ir::parallel_loop_count(nest.region());
  const std::int64_t strands =
      schedule.lanes * ir::trip_count(nest.family(), row_loop + 1, parallel).number();
  kernel.size("STRANDS", strands);

  std::vector<Digit> digits = nest.digits(row_loop + 1, parallel);
  digits.insert(digits.begin(), {"phase", "LANES"});
  const auto width = [&](const ir::Region& piece) {
    return schedule.lanes * ir::trip_count(piece, row_loop + 1, parallel);
  };
  const std::string locate = nest.family().pieces.size() == 1
                                 ? nest.split("strand", digits)
                                 : nest.find_piece("strand", width) + nest.split("place", digits);

  std::int64_t batch = std::min<std::int64_t>({schedule.items, 16, most_copies(nest.region(), 1)});
  while (schedule.items % batch != 0) --batch;
  const bool reduces = ir::is_reduction(nest.region());
  const bool batched = may_batch && !reduces && batch > 1;
  const Block block(scalars);
  // What is the same in every row is computed ahead of them.
  const std::vector<bool> by_row = ir::varying_nodes(nest.family(), row_loop, row_loop + 1);
  Block::Work per_column;
  Block::Work per_row;
  for (const ir::NodeId id : block.whole_body().nodes)
    (by_row[id] ? per_row : per_column).nodes.push_back(id);

  const std::string row = nest.declare(Nest::index(row_loop), "first_row + phase + (done + item) * LANES");
  return fill("tile_strands",
              {{"index", kernel.index_type()},
               {"many_strands", when(strands > schedule.group)},
               {"locate", locate + nest.select_pointers()},
               {"per_column", reduces ? "" : block.lane_by_lane(per_column)},
               {"batch", batched ? block.batch(per_row, kernel.size("BATCH", batch), row, true) : ""},
               {"plain", when(!batched || has_short_tile)},
               {"both", when(batched && has_short_tile)},
               {"row_index", Nest::index(row_loop)},
               {"row", reduces ? sweep_row(scalars, row_loop) : block.lane_by_lane(per_row)}});
}

/// Neighbours take neighbouring vectors of rows, for the accesses that are dense from one row to the next.
std::string across_rows(const Scalars& scalars, int row_loop) {
  const Nest& nest = scalars.nest();
  Kernel& kernel = nest.kernel();
  const Schedule& schedule = kernel.schedule();
  const int parallel = ir::parallel_loop_count(nest.region());
  const std::int64_t slots =
      schedule.lanes * schedule.items * ir::trip_count(nest.family(), row_loop + 1, parallel).number();
  kernel.size("SLOTS", slots);

  std::vector<Digit> digits = nest.digits(row_loop + 1, parallel);
  digits.push_back({"wanted", "(LANES * ITEMS)"});
  const std::string locate =
      nest.split("slot", digits) +
      nest.declare(schedule.vector > 1 ? "start" : Nest::index(row_loop),
                   fmt::format("first_row + min(wanted * VECTOR, ({})rows - VECTOR)", kernel.index_type()));
  const Block block(scalars, {row_loop, row_loop}, schedule.vector);
  const auto one_by_one = [&](const std::string& body) {
    return fill("tile_slots", {{"index", kernel.index_type()}, {"locate", locate}, {"body", body}});
  };
  if (ir::is_reduction(nest.region())) return one_by_one(sweep_row(scalars, row_loop));

  const std::int64_t turns = ceil_div(slots, schedule.group);
  const std::int64_t batch = ceil_div(
      turns, ceil_div(turns, std::min<std::int64_t>(8, most_copies(nest.region(), schedule.vector))));
  Block::Work work = block.whole_body();
  const std::string slot = "first_slot + item * GROUP";
  const bool overshoots = slots % (batch * schedule.group) != 0;
  work.store_condition = all_hold({overshoots ? slot + " < SLOTS" : "", "wanted * VECTOR < rows"});
  const std::string each =
      nest.declare("slot", overshoots ? fmt::format("min({}, SLOTS - 1u)", slot) : slot) + locate;
  std::string quick = fmt::format(
      "for (uint first_slot = worker; first_slot < SLOTS; first_slot += BATCH * GROUP) {{\n{}}}\n",
      block.batch(work, kernel.size("BATCH", batch), each));
  if (!block.needs_alignment(work)) return quick;
  return fill("by_alignment",
              {{"aligned", quick}, {"unaligned", one_by_one(block.lane_by_lane(block.whole_body()))}});
}

}  // namespace

std::string tile(Kernel& kernel, const ir::Family& family) {
  const Schedule& schedule = kernel.schedule();
  const TileShape shape = tile_shape(family).value();
  const int row_loop = shape.row_loop;
  kernel.size("LANES", schedule.lanes);

  const std::optional<ir::FillAndMarks> marked = staged_fill_and_marks(family, shape, schedule.stage);
  const ir::Family computed = marked ? ir::Family{{marked->marks}} : family;
  const Nest whole(kernel, family);
  Nest nest(kernel, computed, marked ? "MARK_" : "");

  Staging staging(whole, row_loop, tile_rows(schedule));
  for (const TileBlock& block : staged_blocks(family, shape, schedule.stage)) {
    staging.add(block);
    nest.stage(whole.node(block.node).access.buffer, row_loop, block.offset);
  }
  if (marked) staging.add_fill(fill_output(kernel, marked->fill));

  const Scalars scalars(nest);
  return staging.around(shape.transposes ? across_rows(scalars, row_loop)
                                         : in_strands(scalars, row_loop, staging.has_short_tile(), !marked));
}

}  // namespace kiln::emit
