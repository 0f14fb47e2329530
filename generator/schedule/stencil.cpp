#include "generator/schedule/stencil.h"

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln {
namespace {

/// How far the access moves from one place of the axis to the next. Nothing if it does not follow the places.
std::optional<Extent> stride_of_places(const ir::Access& access, const StencilAxis& axis) {
  if (axis.loop < 0) return 0;
  const std::optional<Extent> stride = exact_quotient(access.strides[axis.loop], axis.step);
  return axis.tap < 0 || (stride && *stride * axis.dilation == access.strides[axis.tap]) ? stride
                                                                                         : std::nullopt;
}

/// Pairs the loop with the tap whose stride through the image is closest to its own.
StencilAxis axis_along(const ir::Region& region, const ir::Access& image, int loop, int taken_tap) {
  constexpr std::int64_t most_taps = 32;
  constexpr std::int64_t most_spacing = 4;
  StencilAxis best{loop};
  for (int tap = ir::parallel_loop_count(region); tap < count_of(region.loops); ++tap) {
    const std::int64_t size = region.loops[tap].extent.number();
    if (tap == taken_tap || size > most_taps || image.strides[tap] == 0) continue;
    for (std::int64_t step = 1; step <= most_spacing; ++step) {
      for (std::int64_t dilation = 1; dilation <= most_spacing; ++dilation) {
        const StencilAxis axis{loop, tap, size, step, dilation};
        if (stride_of_places(image, axis) && (best.tap < 0 || step * dilation < best.step * best.dilation))
          best = axis;
      }
    }
  }
  return best;
}

/// Where windows do not slide along a second loop, a block's rows can still share the weights.
StencilAxis second_axis(const ir::Region& region, const Stencil& stencil,
                        const std::vector<ir::NodeId>& sweep) {
  constexpr std::int64_t most_unrolled_taps = 128;
  StencilAxis plain;
  for (int loop = stencil.across.loop - 1; loop >= 0; --loop) {
    const StencilAxis axis = axis_along(region, region.body[stencil.image].access, loop, stencil.across.tap);
    if (axis.tap >= 0)
      return axis.size * stencil.across.size <= most_unrolled_taps ? axis : StencilAxis{loop};
    const auto moves_weights = [&](ir::NodeId id) {
      const ir::Node& node = region.body[id];
      return node.op == ir::Op::load && (node.access.strides[loop] != 0) != (id == stencil.image);
    };
    if (plain.loop < 0 && std::ranges::none_of(sweep, moves_weights)) plain = axis;
  }
  return plain;
}

std::optional<Extent> bound_of(const ir::Node& node) {
  if (node.op == ir::Op::extent) return node.amount;
  return node.op == ir::Op::constant ? std::optional<Extent>(static_cast<std::int64_t>(node.bits))
                                     : std::nullopt;
}

/// The bound of a comparison that keeps an unsigned position inside an image.
std::optional<Extent> bound_of_position(const ir::Region& region, const ir::Node& comparison) {
  if (comparison.op != ir::Op::less) return std::nullopt;
  const ir::Node& position = region.body[comparison.operands[0]];
  const bool is_plain = position.op == ir::Op::position && position.access.indirect.empty() &&
                        (position.type == DType::u32 || position.type == DType::u64);
  return is_plain ? bound_of(region.body[comparison.operands[1]]) : std::nullopt;
}

/// The places of an axis that a guard lets through, counted from the first window's.
struct Fence {
  Extent first;
  Extent end;
};

std::vector<Fence> fences_of(const ir::Region& region, ir::NodeId load, const StencilAxis& axis) {
  std::vector<Fence> fences;
  for (std::vector<ir::NodeId> guards = region.body[load].operands; !guards.empty();) {
    const ir::Node& guard = region.body[guards.back()];
    guards.pop_back();
    if (guard.op == ir::Op::min) guards.insert(guards.end(), guard.operands.begin(), guard.operands.end());
    const std::optional<Extent> bound = bound_of_position(region, guard);
    if (!bound) continue;
    const ir::Access& position = region.body[guard.operands[0]].access;
    const auto idle_loops = std::ranges::count(position.strides, Extent(0));
    if (stride_of_places(position, axis) == 1 &&
        count_of(region.loops) - idle_loops <= (axis.tap < 0 ? 1 : 2))
      fences.push_back({-position.offset, *bound - position.offset});
  }
  return fences;
}

/// Whether a guard turns away every place before the first that the region's own windows reach.
bool is_fenced_at_start(const ir::Region& region, ir::NodeId load, const StencilAxis& axis) {
  return std::ranges::any_of(fences_of(region, load, axis),
                             [](const Fence& fence) { return surely_at_most(0, fence.first); });
}

bool is_fenced_at_end(const ir::Region& region, ir::NodeId load, const StencilAxis& axis) {
  const Extent end = axis.reach(region.loops[axis.loop].extent);
  return std::ranges::any_of(fences_of(region, load, axis),
                             [&](const Fence& fence) { return surely_at_most(fence.end, end); });
}

Patch with_words(ir::Region region, const Stencil& stencil, std::int64_t columns, std::int64_t word) {
  const std::int64_t lead = (region.body[stencil.image].access.offset.constant_term() % word + word) % word;
  const int row = count_of(region.loops);
  region.loops.insert(region.loops.end(), {{1, true}, {1, true}, {word, true}});
  for (ir::NodeId id = 0; id < count_of(region.body); ++id) {
    ir::Node& node = region.body[id];
    if (!ir::has_access(node)) continue;
    Extents& strides = node.access.strides;
    strides.resize(region.loops.size());
    if (!stencil.is_shared[id]) continue;
    const Extent column = stride_of_places(node.access, stencil.across).value();
    strides[row] = stride_of_places(node.access, stencil.down).value();
    strides[row + 1] = column * word;
    // All lanes of a word lie on one side of a bound, so the first one's position stands for them.
    strides[row + 2] = node.op == ir::Op::position ? 0 : column;
    strides[stencil.across.loop] *= columns;
    node.access.offset -= column * lead;
    for (const int tap : {stencil.across.tap, stencil.down.tap}) {
      if (tap >= 0) strides[tap] = 0;
    }
  }
  return {{{std::move(region)}}, word, lead};
}

/// Whether the patch's loads are aligned words that lie wholly inside or outside of their tensors.
bool has_whole_words(const ir::Region& region, const Stencil& stencil, const Patch& patch) {
  const StencilAxis& axis = stencil.across;
  const Line lanes = innermost_line(patch.family);
  const std::vector<bool> moves = ir::varying_nodes({{region}}, axis.loop, axis.loop + 1);
  const auto is_whole = [&](ir::NodeId id) {
    const ir::Node& node = region.body[id];
    const std::optional<Extent> bound = bound_of_position(region, node);
    const auto is_position = [&](ir::NodeId input) {
      return region.body[input].op == ir::Op::position && stencil.is_shared[input] && moves[input];
    };
    if (std::ranges::any_of(ir::inputs_of(node), is_position))
      return bound && bound->is_multiple_of(patch.word);
    if (!stencil.is_shared[id] || !ir::has_access(node)) return true;
    if (ir::has_varying_index(node.access, moves)) return false;
    if (node.access.strides[axis.loop] == 0) return true;
    if (stride_of_places(node.access, axis) != 1 || !is_aligned(patch.family, id, lanes, patch.word))
      return false;
    const Extent end = patch.lead + axis.reach(region.loops[axis.loop].extent);
    return node.op == ir::Op::position ||
           (patch.word * bytes_of(node.type) <= word_bytes &&
            (is_fenced_at_start(region, id, axis) || patch.lead == 0) &&
            (is_fenced_at_end(region, id, axis) || end.is_multiple_of(patch.word)));
  };
  return std::ranges::all_of(ir::nodes_behind(region, stencil.reductions), is_whole);
}

}  // namespace

std::optional<Stencil> as_stencil(const ir::Region& region) {
  constexpr std::int64_t most_terms = 1024;
  const Extent terms = ir::reducing_trips(region);
  if (!ir::is_reduction(region) || !terms.is_fixed() || terms.number() > most_terms) return std::nullopt;
  const int parallel = ir::parallel_loop_count(region);
  const std::vector<bool> in_sweep = ir::varying_nodes({{region}}, parallel, count_of(region.loops));
  Stencil stencil;
  std::vector<ir::NodeId> operands;
  for (ir::NodeId id = 0; id < count_of(region.body); ++id) {
    const ir::Node& node = region.body[id];
    if (node.op == ir::Op::reduce_arg_max || (node.op == ir::Op::store && in_sweep[id])) return std::nullopt;
    if (!ir::is_reduction(node.op)) continue;
    stencil.reductions.push_back(id);
    operands.push_back(node.operands[0]);
  }

  const std::vector<ir::NodeId> sweep = ir::nodes_behind(region, operands);
  std::int64_t largest = 0;
  for (const ir::NodeId id : sweep) {
    const ir::Op op = region.body[id].op;
    if (ir::is_reduction(op) || op == ir::Op::requantize) return std::nullopt;
    if (op != ir::Op::load || ir::footprint(region, id) <= largest) continue;
    stencil.image = id;
    largest = ir::footprint(region, id);
  }
  if (largest == 0) return std::nullopt;
  stencil.across = axis_along(region, region.body[stencil.image].access, parallel - 1, -1);
  stencil.down = second_axis(region, stencil, sweep);
  for (int loop = parallel; loop < count_of(region.loops); ++loop) {
    if (loop != stencil.across.tap && loop != stencil.down.tap) stencil.outer_taps.push_back(loop);
  }

  stencil.is_shared.resize(region.body.size());
  for (const ir::NodeId id : sweep) {
    const ir::Node& node = region.body[id];
    stencil.is_shared[id] =
        std::ranges::all_of(ir::inputs_of(node),
                            [&](ir::NodeId input) -> bool { return stencil.is_shared[input]; }) &&
        (!ir::has_access(node) ||
         (stride_of_places(node.access, stencil.across) && stride_of_places(node.access, stencil.down)));
  }
  const bool slides = stencil.across.tap >= 0 || stencil.down.tap >= 0;
  return slides && stencil.is_shared[stencil.image] ? std::optional(std::move(stencil)) : std::nullopt;
}

bool may_overrun(const ir::Region& region, const Stencil& stencil, const StencilAxis& axis, bool shared) {
  const std::vector<bool> moves = ir::varying_nodes({{region}}, axis.loop, axis.loop + 1);
  return std::ranges::any_of(ir::nodes_behind(region, stencil.reductions), [&](ir::NodeId id) {
    const ir::Node& node = region.body[id];
    if (node.op != ir::Op::load || stencil.is_shared[id] != shared) return false;
    return ir::has_varying_index(node.access, moves) ||
           (node.access.strides[axis.loop] != 0 && !(shared && is_fenced_at_end(region, id, axis)));
  });
}

Patch patch_of(const ir::Region& region, const Stencil& stencil, std::int64_t columns,
               std::int64_t most_lanes) {
  for (std::int64_t word = floor_pow2(most_lanes); word > 1; word /= 2) {
    if (region.body[stencil.image].access.strides[stencil.across.loop] != stencil.across.step) break;
    if (Patch patch = with_words(region, stencil, columns, word); has_whole_words(region, stencil, patch))
      return patch;
  }
  return with_words(region, stencil, columns, 1);
}

std::optional<Planes> planes_of(const ir::Region& region, Stencil stencil) {
  if (stencil.down.tap < 0) stencil.down = {};
  const int loop = stencil.across.loop - (stencil.down.loop < 0 ? 1 : 2);
  const ir::Access& image = region.body[stencil.image].access;
  const auto reads_image = [&](ir::NodeId id) { return region.body[id].access.buffer == image.buffer; };
  if (loop < 0 || (stencil.down.loop >= 0 && stencil.down.loop != loop + 1) || !stencil.outer_taps.empty() ||
      !image.indirect.empty() ||
      std::ranges::count_if(ir::nodes_behind(region, stencil.reductions), reads_image) > 1)
    return std::nullopt;

  Extent start = image.offset;
  Extent size = 1;
  for (const StencilAxis& axis : {stencil.across, stencil.down}) {
    if (axis.loop < 0) continue;
    Fence inside{0, axis.reach(region.loops[axis.loop].extent)};
    if (!region.loops[axis.loop].extent.is_fixed() || stride_of_places(image, axis) != size)
      return std::nullopt;
    for (const Fence& fence : fences_of(region, stencil.image, axis)) {
      if (!are_fixed({fence.first, fence.end})) return std::nullopt;
      inside = {std::max(inside.first.number(), fence.first.number()),
                std::min(inside.end.number(), fence.end.number())};
    }
    if (!surely_below(inside.first, inside.end)) return std::nullopt;
    start += inside.first * size;
    size *= inside.end - inside.first;
  }
  // Any other guard might keep whole planes out of the tensor.
  const auto is_position = [&](ir::NodeId id) { return region.body[id].op == ir::Op::position; };
  const std::size_t fences = fences_of(region, stencil.image, stencil.across).size() +
                             fences_of(region, stencil.image, stencil.down).size();
  if (!start.is_fixed() || image.strides[loop] != size ||
      std::cmp_not_equal(std::ranges::count_if(ir::nodes_behind(region, {stencil.image}), is_position),
                         fences))
    return std::nullopt;
  const TileBlock block{stencil.image, start.number(), size.number()};
  return Planes{std::move(stencil), loop, block, block_of({{region}}, main_store(region), loop)};
}

}  // namespace kiln
