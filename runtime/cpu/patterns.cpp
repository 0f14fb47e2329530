#include "runtime/cpu/patterns.h"

#include <algorithm>
#include <span>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::cpu {
namespace {

using ir::NodeId;
using ir::Op;

/// Whether the last node is the body's only effect, that always happens, and no access runs backwards.
bool has_one_forward_effect(const ir::Region& region, Op effect) {
  const ir::Node& last = region.body.back();
  return last.op == effect && last.access.indirect.empty() &&
         (effect != Op::store || last.operands.size() == 1) &&
         std::ranges::all_of(region.body, [&](const ir::Node& node) {
           return (&node == &last || (node.op != Op::store && node.op != Op::report)) &&
                  !ir::has_negative_terms(node);
         });
}

/// Reads the arithmetic of generator/ops/indices.h back from a body.
class IndexMatcher {
 public:
  IndexMatcher(const ir::Region& region, std::int64_t bound) : body_(region.body), bound_(bound) {}

  /// An index as it was loaded, perhaps widened.
  std::optional<IndexPattern> given(NodeId id) const {
    const DType type = body_[id].type;
    if (body_[id].op == Op::cast) id = operand(id, 0);
    const ir::Node& load = body_[id];
    if (load.op != Op::load || !load.access.indirect.empty() || !is_integer(load.type) || !is_integer(type) ||
        bytes_of(type) < bytes_of(load.type) || is_signed_integer(type) != is_signed_integer(load.type) ||
        static_cast<std::uint64_t>(bound_) > highest_integer(type))
      return std::nullopt;
    return IndexPattern{id, bound_};
  }

  /// Whether the index is in range.
  std::optional<IndexPattern> in_range(NodeId id) const {
    return has_constant(id, Op::less, bound_) ? place(operand(id, 0)) : std::nullopt;
  }

  /// The index if it is in range, and else `limit`; or 0 for a negative one if the pattern clamps.
  std::optional<IndexPattern> capped(NodeId id, std::int64_t limit) const {
    if (!has_constant(id, Op::min, limit)) return std::nullopt;
    const NodeId value = operand(id, 0);
    if (!drops_sign(value) || !has_constant(operand(value, 0), Op::max, 0)) return place(value);
    std::optional<IndexPattern> index = wrapped(operand(operand(value, 0), 0));
    if (index) index->clamps = true;
    return index;
  }

 private:
  NodeId operand(NodeId id, int which) const { return body_[id].operands[which]; }

  bool is_number(NodeId id, std::int64_t number) const {
    return body_[id].op == Op::constant && body_[id].bits == static_cast<std::uint64_t>(number);
  }

  bool has_constant(NodeId id, Op op, std::int64_t number) const {
    return body_[id].op == op && is_number(operand(id, 1), number);
  }

  bool drops_sign(NodeId id) const {
    if (body_[id].op != Op::cast) return false;
    const DType from = body_[operand(id, 0)].type;
    return is_signed_integer(from) && body_[id].type == word_type(from);
  }

  /// The given index, perhaps plus the bound where it is negative.
  std::optional<IndexPattern> wrapped(NodeId id) const {
    if (body_[id].op != Op::add) return given(id);
    const NodeId turn = operand(id, 1);
    if (!has_constant(turn, Op::select, bound_) || !is_number(operand(turn, 2), 0) ||
        !has_constant(operand(turn, 0), Op::less, 0) || operand(operand(turn, 0), 0) != operand(id, 0))
      return std::nullopt;
    std::optional<IndexPattern> index = given(operand(id, 0));
    if (index) index->wraps = true;
    return index;
  }

  /// The same without a sign, so that a negative one is too large.
  std::optional<IndexPattern> place(NodeId id) const {
    if (drops_sign(id)) return wrapped(operand(id, 0));
    return is_signed_integer(body_[id].type) ? std::nullopt : wrapped(id);
  }

  std::span<const ir::Node> body_;
  std::int64_t bound_;
};

bool is_same_everywhere(const ir::Node& node) {
  return node.op == Op::constant ||
         (node.op == Op::load && node.access.indirect.empty() &&
          std::ranges::all_of(node.access.strides, [](const Extent& stride) { return stride == 0; }));
}

}  // namespace

std::optional<GatherPattern> as_gather(const ir::Region& region) {
  if (!has_one_forward_effect(region, Op::store) || ir::is_reduction(region)) return std::nullopt;
  const NodeId stored = region.body.back().operands[0];
  const ir::Node& choice = region.body[stored];
  const bool chooses = choice.op == Op::select;
  const NodeId data = chooses ? choice.operands[1] : stored;
  if (region.body[data].op != Op::load || region.body[data].access.indirect.size() != 1) return std::nullopt;
  const ir::Indirect& term = region.body[data].access.indirect[0];
  const IndexMatcher matcher(region, term.extent.number());
  std::optional<IndexPattern> index = matcher.capped(term.index, term.extent.number() - 1);
  if (!index) return std::nullopt;
  if (chooses) {
    index->clamps = false;
    const ir::Node& fill = region.body[choice.operands[2]];
    if (fill.op != Op::constant || matcher.in_range(choice.operands[0]) != index) return std::nullopt;
    return GatherPattern{*index, data, fill.bits};
  }
  index->clamps |= !is_signed_integer(region.body[index->load].type);
  return index->clamps ? std::optional(GatherPattern{*index, data}) : std::nullopt;
}

std::optional<OneHotPattern> as_one_hot(const ir::Region& region) {
  if (!has_one_forward_effect(region, Op::store) || ir::is_reduction(region)) return std::nullopt;
  const std::vector<ir::Node>& body = region.body;
  const ir::Node& choice = body[body.back().operands[0]];
  if (choice.op != Op::select || body[choice.operands[0]].op != Op::equal ||
      !is_same_everywhere(body[choice.operands[1]]) || !is_same_everywhere(body[choice.operands[2]]))
    return std::nullopt;
  const ir::Node& label = body[body[choice.operands[0]].operands[0]];
  if (label.op != Op::position || label.access.offset != 0 || !label.access.indirect.empty())
    return std::nullopt;
  std::optional<int> label_loop;
  for (int loop = 0; loop < count_of(region.loops); ++loop) {
    if (label.access.strides[loop] == 0) continue;
    if (label_loop || label.access.strides[loop] != 1) return std::nullopt;
    label_loop = loop;
  }
  const std::int64_t depth = label_loop ? region.loops[*label_loop].extent.number() : 1;
  NodeId hot = body[choice.operands[0]].operands[1];
  if (body[hot].op == Op::cast) hot = body[hot].operands[0];
  const std::optional<IndexPattern> index = IndexMatcher(region, depth).capped(hot, depth);
  if (!index || index->clamps || !is_integer(label.type) ||
      static_cast<std::uint64_t>(depth) > highest_integer(label.type) ||
      (label_loop && body[index->load].access.strides[*label_loop] != 0))
    return std::nullopt;
  return OneHotPattern{*index, label_loop, choice.operands[1], choice.operands[2]};
}

std::optional<IndexPattern> as_index_check(const ir::Region& region) {
  if (!has_one_forward_effect(region, Op::report)) return std::nullopt;
  const std::vector<NodeId>& operands = region.body.back().operands;
  if (region.body[operands[2]].op != Op::constant) return std::nullopt;
  const IndexMatcher matcher(region, static_cast<std::int64_t>(region.body[operands[2]].bits));
  const std::optional<IndexPattern> index = matcher.in_range(operands[0]);
  const std::optional<IndexPattern> reported = matcher.given(operands[1]);
  return index && reported && reported->load == index->load ? index : std::nullopt;
}

}  // namespace kiln::cpu
