#include "generator/ir/bounds.h"

#include <limits>
#include <optional>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::ir {
namespace {

struct Cut {
  int loop;
  std::int64_t step;
};

/// The nodes that a guard or an address depends on.
std::vector<bool> steering_nodes(const Region& region) {
  std::vector<bool> steers(region.body.size());
  for (NodeId id = last_node(region); id >= 0; --id) {
    const Node& node = region.body[id];
    if (!steers[id] && node.op != Op::load) continue;
    for (const NodeId input : inputs_of(node)) steers[input] = true;
  }
  return steers;
}

bool has_bounds(const Region& region) {
  const std::vector<bool> steers = steering_nodes(region);
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    if (steers[id] && region.body[id].op == Op::position) return true;
  }
  return false;
}

bool has_names(const Region& region) {
  const auto is_fixed = [](const Node& node) {
    return node.amount.is_fixed() && node.access.offset.is_fixed() && are_fixed(node.access.strides) &&
           std::ranges::all_of(node.access.indirect, [](const Indirect& term) {
             return term.stride.is_fixed() && term.extent.is_fixed();
           });
  };
  return !trip_count(region).is_fixed() || !std::ranges::all_of(region.body, is_fixed);
}

/// Follows the integers that are linear in the loop indices, and settles the comparisons between them.
class Settler {
 public:
  explicit Settler(Region& region) : region_(region), lines_(region.body.size()) {}

  /// Returns a cut that would settle more, if there is one.
  std::optional<Cut> settle() {
    const std::vector<bool> steers = steering_nodes(region_);
    std::vector<NodeId> same_as;
    for (NodeId id = 0; id < count_of(region_.body); ++id) {
      Node& node = region_.body[id];
      for (NodeId& operand : node.operands) operand = same_as[operand];
      for (Indirect& term : node.access.indirect) term.index = same_as[term.index];
      settle_access(node);
      same_as.push_back(chosen_operand(node, steers[id]).value_or(id));
      if (steers[id] && same_as[id] == id) follow(id);
    }
    drop_unused_nodes(region_);
    return cut_;
  }

 private:
  using Line = Access;

  Line number(std::int64_t value) const {
    return {.offset = value, .strides = Extents(region_.loops.size())};
  }

  static Line sum(Line left, const Line& right, const Extent& factor) {
    add_scaled(left, right, factor);
    return left;
  }

  std::pair<std::int64_t, std::int64_t> range(const Line& line) const {
    const auto [lowest, highest] = address_range(region_.loops, line);
    return {lowest.number(), highest.number()};
  }

  /// Whether the line is below the limit, if it is at all steps or at none. Otherwise it asks for a cut.
  std::optional<bool> is_below(const Line& line, std::int64_t limit) {
    const auto [lowest, highest] = range(line);
    if (highest < limit || lowest >= limit) return highest < limit;
    for (int loop = 0; loop < count_of(region_.loops) && !cut_; ++loop) {
      const std::int64_t stride = line.strides[loop].number();
      const std::int64_t extent = region_.loops[loop].extent.number();
      if (stride == 0 || region_.loops[loop].reduces) continue;
      // These are the line's ends at the loop's first step, and each crosses the limit at some step.
      const std::int64_t reach = stride * (extent - 1);
      for (const std::int64_t end :
           {lowest - std::min<std::int64_t>(reach, 0), highest - std::max<std::int64_t>(reach, 0)}) {
        const std::int64_t step =
            stride > 0 ? ceil_div(limit - end, stride) : ceil_div(end - limit + 1, -stride);
        if (step > 0 && step < extent) cut_ = {loop, step};
      }
    }
    return std::nullopt;
  }

  /// An unsigned line that is below 0 has wrapped around, so that it is above the other.
  std::optional<bool> is_less(NodeId left, NodeId right) {
    if (!lines_[left] || !lines_[right]) return std::nullopt;
    const Line first = lines_[left].value();
    const Line second = lines_[right].value();
    if (!is_signed_integer(region_.body[left].type)) {
      if (range(second).first < 0) return std::nullopt;
      if (range(second).second == 0) return false;
      if (const std::optional<bool> wraps = is_below(first, 0); wraps != false)
        return wraps ? std::optional(false) : std::nullopt;
    }
    return is_below(sum(first, second, -1), 0);
  }

  std::optional<bool> truth_of(NodeId id) const {
    const Node& node = region_.body[id];
    return node.op == Op::constant && node.type == DType::boolean ? std::optional(node.bits != 0)
                                                                  : std::nullopt;
  }

  void settle_access(Node& node) {
    for (const Indirect& term : std::exchange(node.access.indirect, {})) {
      const std::optional<Line>& index = lines_[term.index];
      if (index) node.access = sum(node.access, *index, term.stride);
      if (!index) node.access.indirect.push_back(term);
    }
    const std::optional<bool> happens =
        node.op == Op::load && !node.operands.empty() ? truth_of(node.operands[0]) : std::nullopt;
    if (happens == true) node.operands.clear();
    if (happens == false) node = {Op::constant, node.type, "nothing"};
  }

  /// The operand that is the node's value at every step.
  std::optional<NodeId> chosen_operand(const Node& node, bool steers) {
    const std::vector<NodeId>& operands = node.operands;
    const auto pick = [&](std::optional<bool> condition, int if_true, int if_false) {
      return condition ? std::optional(operands[*condition ? if_true : if_false]) : std::nullopt;
    };
    if (node.op == Op::select) return pick(truth_of(operands[0]), 1, 2);
    if (!steers || (node.op != Op::min && node.op != Op::max)) return std::nullopt;
    if (node.type == DType::boolean && node.op == Op::min)
      return truth_of(operands[0]) ? pick(truth_of(operands[0]), 1, 0) : pick(truth_of(operands[1]), 0, 1);
    return node.op == Op::min ? pick(is_less(operands[0], operands[1]), 0, 1)
                              : pick(is_less(operands[0], operands[1]), 1, 0);
  }

  std::optional<Line> line_of(const Node& node) {
    constexpr std::int64_t most_quotients = 4;
    if (node.op == Op::position && node.access.indirect.empty()) return node.access;
    if (node.op == Op::constant)
      return number(std::visit([](auto value) { return static_cast<std::int64_t>(value); },
                               from_bits(node.type, node.bits)));
    if (node.operands.empty() || has_access(node) ||
        std::ranges::any_of(node.operands, [&](NodeId id) { return !lines_[id]; }))
      return std::nullopt;
    Line left = lines_[node.operands.front()].value();
    const Line right = lines_[node.operands.back()].value();
    if (node.op == Op::add || node.op == Op::sub) return sum(left, right, node.op == Op::add ? 1 : -1);
    const auto [lowest, highest] = range(left);
    const auto [factor, most] = range(right);
    if (node.op == Op::cast && lowest >= 0) return left;
    if (node.op == Op::mul && factor == most &&
        std::abs(factor) < (std::int64_t{1} << 61U) / (std::max(-lowest, highest) + 1))
      return sum(number(0), left, factor);
    if (node.op == Op::div && factor == most && factor > 0 && lowest >= 0 &&
        highest / factor - lowest / factor < most_quotients &&
        is_below(left, (lowest / factor + 1) * factor) == true)
      return number(lowest / factor);
    return std::nullopt;
  }

  void follow(NodeId id) {
    Node& node = region_.body[id];
    if (node.op == Op::less) {
      if (const std::optional<bool> holds = is_less(node.operands[0], node.operands[1]))
        node = {.type = DType::boolean, .name = "settled", .bits = *holds ? 1U : 0U};
      return;
    }
    if (!is_integer(node.type) || bytes_of(node.type) < 4) return;
    const std::optional<Line> line = line_of(node);
    if (!line) return;
    // Far from the ends of the type, nothing wraps but an unsigned value that is a little below 0.
    const std::int64_t far = std::int64_t{1} << (bytes_of(node.type) == 4 ? 31U : 60U);
    if (const auto [lowest, highest] = range(*line); lowest > -far && highest < far) lines_[id] = line;
  }

  Region& region_;
  std::vector<std::optional<Line>> lines_;
  std::optional<Cut> cut_;
};

Region part_of(Region region, int loop, std::int64_t first, std::int64_t end) {
  region.loops[loop].extent = end - first;
  for (Node& node : region.body) {
    if (has_access(node)) node.access.offset += first * node.access.strides[loop];
  }
  return region;
}

/// Whether one of a guard's bounds is 0, so that it never holds.
bool guards_empty_axis(const Region& region, NodeId guard) {
  const Node& node = region.body[guard];
  if (node.op == Op::min)
    return guards_empty_axis(region, node.operands[0]) || guards_empty_axis(region, node.operands[1]);
  if (node.op != Op::less) return node.op == Op::constant && node.bits == 0;
  const Node& bound = region.body[node.operands[1]];
  return bound.op == Op::constant && bound.bits == 0 &&
         (bound.type == DType::u32 || bound.type == DType::u64);
}

}  // namespace

void look_up_guarded_loads(Region& region) {
  std::vector<NodeId> numbers;
  const Region given = std::exchange(region, {region.loops, {}, region.stage, region.origins});
  const auto append = [&](Node node) { return append_node(region, std::move(node)); };
  for (Node node : given.body) {
    // Such a tensor has no first element to read instead.
    if (node.op == Op::load && !node.operands.empty() && guards_empty_axis(given, node.operands[0]))
      node = {Op::constant, node.type, "nothing"};
    for (NodeId& operand : node.operands) operand = numbers[operand];
    for (Indirect& term : node.access.indirect) term.index = numbers[term.index];
    if (node.op == Op::load && !node.operands.empty()) {
      const NodeId guard = node.operands[0];
      const Extent extent = larger(address_range(given, count_of(numbers)).highest + 1, 1);
      const DType type =
          extent.number() <= std::numeric_limits<std::int32_t>::max() ? DType::u32 : DType::u64;
      const int buffer = std::exchange(node.access.buffer, -1);
      const NodeId address = append({Op::position, type, "address", {}, node.access});
      const NodeId place =
          append({Op::select, type, "place", {guard, address, append({Op::constant, type, "first"})}});
      const NodeId loaded = append({Op::load,
                                    node.type,
                                    "loaded",
                                    {},
                                    {buffer, 0, Extents(region.loops.size()), {{place, 1, extent}}}});
      node = {
          Op::select, node.type, "guarded", {guard, loaded, append({Op::constant, node.type, "nothing"})}};
    }
    numbers.push_back(append(std::move(node)));
  }
}

std::optional<Inside> inside_of(const Region& region) {
  if (has_names(region) || !has_bounds(region)) return std::nullopt;
  Inside inside{region, std::vector<std::int64_t>(region.loops.size()), {}};
  while (const std::optional<Cut> cut = Settler(inside.region).settle()) {
    const std::int64_t extent = inside.region.loops[cut->loop].extent.number();
    const std::int64_t first = 2 * cut->step < extent ? cut->step : 0;
    inside.region = part_of(inside.region, cut->loop, first, first > 0 ? extent : cut->step);
    inside.first[cut->loop] += first;
  }
  for (int loop = 0; loop < count_of(region.loops); ++loop) {
    const std::int64_t first = inside.first[loop];
    inside.end.push_back(first + inside.region.loops[loop].extent.number());
    inside.region = part_of(inside.region, loop, -first, region.loops[loop].extent.number() - first);
  }
  return inside;
}

std::vector<Region> cut_at_bounds(Region region) {
  constexpr std::size_t most_parts = 256;
  const bool is_bounded = has_bounds(region);
  std::vector<Region> parts;
  parts.push_back(std::move(region));
  for (std::size_t next = 0; is_bounded && next < parts.size();) {
    const std::optional<Cut> cut = Settler(parts[next]).settle();
    if (!cut || parts.size() == most_parts) {
      look_up_guarded_loads(parts[next++]);
      continue;
    }
    Region later = part_of(parts[next], cut->loop, cut->step, parts[next].loops[cut->loop].extent.number());
    parts[next].loops[cut->loop].extent = cut->step;
    parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(next) + 1, std::move(later));
  }
  return parts;
}

}  // namespace kiln::ir
