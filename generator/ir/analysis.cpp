#include "generator/ir/analysis.h"

#include <cstdlib>
#include <limits>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"

namespace kiln::ir {

bool has_access(const Node& node) {
  return node.op == Op::load || node.op == Op::store || node.op == Op::position;
}

std::vector<NodeId> inputs_of(const Node& node) {
  std::vector<NodeId> inputs = node.operands;
  for (const Indirect& term : node.access.indirect) inputs.push_back(term.index);
  return inputs;
}

std::vector<NodeId> nodes_behind(const Region& region, const std::vector<NodeId>& roots,
                                 std::optional<NodeId> known) {
  std::vector<bool> is_needed(region.body.size());
  for (const NodeId root : roots) is_needed[root] = true;
  std::vector<NodeId> nodes;
  for (NodeId id = last_node(region); id >= 0; --id) {
    if (!is_needed[id] || id == known) continue;
    nodes.push_back(id);
    for (const NodeId input : inputs_of(region.body[id])) is_needed[input] = true;
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::optional<NodeId> find_node(const Region& region, Op op) {
  const auto found = std::ranges::find(region.body, op, &Node::op);
  if (found == region.body.end()) return std::nullopt;
  return static_cast<NodeId>(found - region.body.begin());
}

NodeId last_node(const Region& region) {
  return count_of(region.body) - 1;
}

std::vector<NodeId> memory_nodes(const Region& region) {
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    if (region.body[id].access.buffer >= 0) nodes.push_back(id);
  }
  return nodes;
}

std::vector<NodeId> store_nodes(const Region& region) {
  std::vector<NodeId> nodes = memory_nodes(region);
  std::erase_if(nodes, [&](NodeId id) { return region.body[id].op != Op::store; });
  return nodes;
}

std::set<int> buffers_of(const Region& region) {
  std::set<int> buffers;
  for (const NodeId id : memory_nodes(region)) buffers.insert(region.body[id].access.buffer);
  return buffers;
}

std::int64_t footprint(const Region& region, NodeId node) {
  const Access& access = region.body[node].access;
  const std::int64_t trips = trip_count(region).typical();
  Extent steps = 1;
  for (int loop = 0; loop < count_of(region.loops); ++loop) {
    if (access.strides[loop] != 0) steps *= region.loops[loop].extent;
  }
  std::int64_t elements = steps.typical();
  for (const Indirect& term : access.indirect) {
    if (!varying_nodes({{region}}, 0, count_of(region.loops))[term.index]) continue;
    elements = term.extent.typical() > trips / elements ? trips : elements * term.extent.typical();
  }
  return elements;
}

std::optional<NodeId> largest_access(const Region& region, Op op) {
  std::optional<NodeId> largest;
  const auto size = [&](NodeId id) {
    return std::pair(footprint(region, id), size_of(region.body[id].type));
  };
  for (NodeId id = 0; id < count_of(region.body); ++id) {
    if (region.body[id].op == op && (!largest || size(id) > size(*largest))) largest = id;
  }
  return largest;
}

std::optional<NodeId> main_load(const Region& region, const std::vector<NodeId>& nodes) {
  std::optional<NodeId> load;
  for (const NodeId id : nodes) {
    if (region.body[id].op == Op::load && (!load || footprint(region, id) >= footprint(region, *load)))
      load = id;
  }
  return load;
}

int dense_loop(const Region& region) {
  const int across = parallel_loop_count(region) - 1;
  const int along = count_of(region.loops) - 1;
  const std::optional<NodeId> load = largest_access(region, Op::load);
  if (across == along || !load || region.loops[across].extent == 1) return along;
  // A loop that does not step through the load either repeats it or moves it by an index.
  const auto distance = [&](int loop) {
    const std::int64_t stride = std::abs(region.body[*load].access.strides[loop].typical());
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : stride;
  };
  // Small windows that overlap are too short for lanes to share, and neighbours load the same sectors anyway.
  constexpr std::int64_t small_window = 8;
  const std::int64_t window = region.loops[along].extent.typical();
  const bool overlaps = window > 1 && window <= small_window && distance(across) / window < distance(along);
  if (overlaps && region.loops[across].extent.typical() > window) return across;
  return distance(across) < distance(along) ? across : along;
}

bool is_reduction(Op op) {
  return op >= Op::reduce_max && op <= Op::reduce_arg_max;
}

std::uint64_t identity_bits(Op op, DType type) {
  const bool is_maximum = op == Op::reduce_max || op == Op::reduce_peak;
  return is_maximum ? lowest_bits(type) : to_bits(type, std::int64_t{op == Op::reduce_prod});
}

bool is_reduction(const Region& region) {
  return std::ranges::any_of(region.body, [](const Node& node) { return is_reduction(node.op); });
}

int parallel_loop_count(const Region& region) {
  return static_cast<int>(std::ranges::count(region.loops, false, &Loop::reduces));
}

Extent trip_count(const Region& region, int first, int end) {
  Extent trips = 1;
  for (int loop = first; loop < end; ++loop) trips *= region.loops[loop].extent;
  return trips;
}

Extent trip_count(const Region& region) {
  return trip_count(region, 0, count_of(region.loops));
}

Extent trip_count(const Region& region, const std::vector<int>& loops) {
  Extent trips = 1;
  for (const int loop : loops) trips *= region.loops[loop].extent;
  return trips;
}

Extent parallel_trips(const Region& region) {
  return trip_count(region, 0, parallel_loop_count(region));
}

Extent reducing_trips(const Region& region) {
  return trip_count(region, parallel_loop_count(region), count_of(region.loops));
}

Extent trips_without(const Region& region, int first, int end, int left_out) {
  return trip_count(region, first, left_out) * trip_count(region, left_out + 1, end);
}

Extent trip_count(const Family& family, int first, int end) {
  Extent trips = 0;
  for (const Region& piece : family.pieces) trips += trip_count(piece, first, end);
  return trips;
}

Extent trip_count(const Family& family) {
  return trip_count(family, 0, count_of(family.loops()));
}

Extent parallel_trips(const Family& family) {
  return trip_count(family, 0, parallel_loop_count(family.pieces.front()));
}

std::vector<bool> varying_nodes(const Family& family, int first, int end) {
  std::vector<bool> varying;
  const bool only_reducing = first < end && family.loops()[first].reduces;
  for (const Node& node : family.body()) {
    bool varies = std::ranges::any_of(inputs_of(node), [&](NodeId input) -> bool { return varying[input]; });
    for (int loop = first; loop < end && has_access(node); ++loop) {
      varies |= !family.all_pieces(
          [&](const Region& piece) { return piece.body[varying.size()].access.strides[loop] == 0; });
    }
    varying.push_back(varies && !(only_reducing && is_reduction(node.op)));
  }
  return varying;
}

bool has_varying_index(const Access& access, const std::vector<bool>& varying) {
  return std::ranges::any_of(access.indirect,
                             [&](const Indirect& term) -> bool { return varying[term.index]; });
}

bool has_common_buffer(const Family& family, NodeId node) {
  const int buffer = family.body()[node].access.buffer;
  return family.all_pieces([&](const Region& piece) { return piece.body[node].access.buffer == buffer; });
}

AddressRange address_range(const std::vector<Loop>& loops, const Access& access, int first_loop) {
  AddressRange range{access.offset, access.offset};
  const auto add = [&range](const Extent& stride, const Extent& extent) {
    if (stride != 0) (stride.is_negative() ? range.lowest : range.highest) += stride * (extent - 1);
  };
  for (int loop = first_loop; loop < count_of(loops); ++loop) add(access.strides[loop], loops[loop].extent);
  for (const Indirect& term : access.indirect) add(term.stride, term.extent);
  return range;
}

AddressRange address_range(const Region& region, NodeId node, int first_loop) {
  return address_range(region.loops, region.body[node].access, first_loop);
}

bool depends_on_memory(const Region& region, NodeId node) {
  std::vector<bool> depends;
  depends.reserve(region.body.size());
  for (const Node& each : region.body)
    depends.push_back(each.op == Op::load || std::ranges::any_of(inputs_of(each), [&](NodeId input) -> bool {
                        return depends[input];
                      }));
  return depends[node];
}

std::optional<NodeId> guard_of(const Node& node) {
  const std::size_t place = node.op == Op::store ? 1 : 0;
  const bool has_guard = (node.op == Op::load || node.op == Op::store) && node.operands.size() > place;
  return has_guard ? std::optional(node.operands[place]) : std::nullopt;
}

bool has_negative_terms(const Node& node) {
  const auto is_negative = [](const Extent& stride) { return stride.is_negative(); };
  return (node.op == Op::load && guard_of(node)) || std::ranges::any_of(node.access.strides, is_negative) ||
         std::ranges::any_of(node.access.indirect, is_negative, &Indirect::stride);
}

bool is_copy(const Region& region) {
  const std::vector<Node>& body = region.body;
  const bool is_chain = body.size() == 2 || (body.size() == 3 && body[1].op == Op::requantize);
  return is_chain && (body[0].op == Op::load || body[0].op == Op::constant) && body.back().op == Op::store &&
         !has_negative_terms(body[0]);
}

}  // namespace kiln::ir
