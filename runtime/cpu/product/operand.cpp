#include "runtime/cpu/product/operand.h"

#include <numeric>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::cpu::product {
namespace {

using ir::NodeId;
using ir::Op;

std::optional<Stored> stored_as(const ir::Region& region, bool is_narrow) {
  const ir::Node* node = &value_of(region);
  if (is_narrow && node->op == Op::sub) node = &region.body[node->operands[0]];
  if (is_narrow && node->op == Op::cast) node = &region.body[node->operands[0]];
  if (node->op != Op::load || node != &region.body[ir::largest_access(region, Op::load).value()])
    return std::nullopt;
  constexpr DType types[stored_types] = {DType::f32, DType::f16, DType::bf16,
                                         DType::i32, DType::u8,  DType::i8};
  return static_cast<Stored>(std::ranges::find(types, node->type) - types);
}

}  // namespace

Operand::Operand(const ir::Region& region, const ir::Factor& factor)
    : loops(factor.loops), whole(region_of_value(region, factor.value)) {
  if (factor.narrow && is_integer(region.body[*factor.narrow].type)) {
    byte_type = region.body[*factor.narrow].type;
    zero_point = factor.zero_point ? region_of_value(region, *factor.zero_point)
                                   : region_of_value({region.loops, {{.type = DType::i32}}}, 0);
  }
  if (const std::optional<NodeId> load = ir::largest_access(whole, Op::load)) main = whole.body[*load];
  strides = strides_of(main);
  std::optional<Padded> padded = as_padded(whole);
  if (!padded) return;
  bounds = std::move(padded->bounds);
  fill = padded->fill;
  ir::Region& plain = padded->inside;
  const std::optional<NodeId> load = ir::largest_access(plain, Op::load);
  const auto is_steered = [](const ir::Node& node) {
    return ir::guard_of(node) || !node.access.indirect.empty();
  };
  if (!load || std::ranges::any_of(plain.body, is_steered)) return;
  main = plain.body[*load];
  strides = strides_of(main);
  stored = stored_as(plain, factor.narrow.has_value());
  inside = std::move(plain);
}

bool Operand::moves_as_one(const LoopList& list) const {
  return std::ranges::all_of(inside.value().body, [&](const ir::Node& node) {
    const Numbers own = strides_of(node);
    return std::ranges::all_of(list, [&](int loop) { return own[loop] == strides[loop]; }) ||
           std::ranges::all_of(list, [&](int loop) { return own[loop] == 0; });
  });
}

bool Operand::is_bounded_along(int loop) const {
  return std::ranges::any_of(bounds, [loop](const Bound& bound) { return bound.strides[loop] != 0; });
}

std::optional<Window> Operand::window_along(int loop, const LoopList& depth, const Boxes& boxes) const {
  if (!inside || strides[loop] <= 0) return std::nullopt;
  for (const int other : depth) {
    const std::int64_t taps = boxes.extents[other];
    if (strides[other] == 0 || boxes.sizes[other] != taps) continue;
    const std::int64_t unit = std::gcd(strides[loop], strides[other]);
    const Window window{other, strides[loop] / unit, strides[other] / unit,
                        std::abs(strides[other]) / unit * (taps - 1)};
    if (window.step >= taps || 5 * window.lines(boxes.sizes[loop]) > 4 * taps * boxes.sizes[loop]) continue;
    const auto slides = [&](const Bound& bound) {
      return bound.strides[loop] * window.dilation == bound.strides[other] * window.step;
    };
    if (std::ranges::all_of(bounds, slides)) return window;
  }
  return std::nullopt;
}

}  // namespace kiln::cpu::product
