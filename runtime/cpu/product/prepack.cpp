#include "runtime/cpu/product/prepack.h"

#include "generator/ir/analysis.h"
#include "generator/ir/bounds.h"

namespace kiln::cpu::product {

void prepack(Problem& problem, const Blocking& blocking, Prepacking& packing) {
  constexpr std::int64_t least_repeats = 2;
  if (!problem.left) return;
  Operand& left = *problem.left;
  // Rows that already lie side by side cost little more to widen than to read.
  if ((blocking.takes_dots && !problem.right.levels) || left.is_padded() || left.byte_type ||
      blocking.rows.empty() || (left.stored && blocking.boxes.flat_stride(blocking.depth, left.strides) == 1))
    return;

  Boxes whole = blocking.boxes;
  whole.sizes = whole.extents;
  LoopList loops = blocking.batch + blocking.rows + blocking.depth;
  std::erase_if(loops, [&](int loop) { return !ir::varying_nodes({{left.whole}}, loop, loop + 1).back(); });
  const std::int64_t room = (Scratch::most_shared_bytes - packing.bytes) / word_bytes;
  if (blocking.boxes.count(blocking.columns) < least_repeats || whole.steps(loops) > room) return;

  Numbers strides{};
  whole.number_steps(loops, 1, strides);
  ir::Region region = stored_with(left.whole, strides);
  for (int loop = 0; loop < whole.loops; ++loop)
    region.loops[loop] = {std::ranges::count(loops, loop) > 0 ? whole.extents[loop] : 1};
  ir::Node& store = region.body.back();
  store.access.buffer = Call::shared_buffer;
  store.access.offset = packing.bytes / word_bytes;
  packing.bytes += round_up(whole.steps(loops) * word_bytes, 64);
  left = Operand({problem.region.loops, {{ir::Op::load, store.type, "packed", {}, store.access}}},
                 {.value = 0, .loops = left.loops});
  std::ranges::move(ir::cut_at_bounds(std::move(region)), std::back_inserter(packing.regions));
}

}  // namespace kiln::cpu::product
