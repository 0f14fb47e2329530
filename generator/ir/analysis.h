// Questions that schedules and back ends ask of the IR.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "generator/ir/family.h"

namespace kiln::ir {

bool has_access(const Node& node);
/// The nodes that `node` reads: its operands and the indices of its access.
std::vector<NodeId> inputs_of(const Node& node);
/// The nodes that `roots` need, themselves included, in rising order. What only `known` needs is left out
/// with it.
std::vector<NodeId> nodes_behind(const Region& region, const std::vector<NodeId>& roots,
                                 std::optional<NodeId> known = {});
std::optional<NodeId> find_node(const Region& region, Op op);
/// The store or the report that ends the body.
NodeId last_node(const Region& region);
/// The nodes that read or write a buffer.
std::vector<NodeId> memory_nodes(const Region& region);
std::vector<NodeId> store_nodes(const Region& region);
std::set<int> buffers_of(const Region& region);

/// The node that reads or writes the most distinct bytes among those with this op, if any has it.
std::optional<NodeId> largest_access(const Region& region, Op op);
/// The load among `nodes` that reaches the most elements.
std::optional<NodeId> main_load(const Region& region, const std::vector<NodeId>& nodes);
/// The distinct elements that an access typically touches, if no two steps that move it meet.
std::int64_t footprint(const Region& region, NodeId node);
/// The loop along which a normalized region's memory is densest: its innermost parallel or reducing one.
int dense_loop(const Region& region);

bool is_reduction(Op op);
/// The bits that a reduction gives for no steps.
std::uint64_t identity_bits(Op op, DType type);
bool is_reduction(const Region& region);
int parallel_loop_count(const Region& region);
/// The product of the extents of the loops in [first, end).
Extent trip_count(const Region& region, int first, int end);
Extent trip_count(const Region& region);
/// The product of these loops' extents.
Extent trip_count(const Region& region, const std::vector<int>& loops);
/// These two take a normalized region, whose parallel loops come first.
Extent parallel_trips(const Region& region);
Extent reducing_trips(const Region& region);
/// Over the loops in [first, end) but one.
Extent trips_without(const Region& region, int first, int end, int left_out);
/// Summed over the pieces.
Extent trip_count(const Family& family, int first, int end);
Extent trip_count(const Family& family);
Extent parallel_trips(const Family& family);

/// For each node, whether its value changes with one of the loops in [first, end), in any piece.
/// The result of a reduction does not change with the reducing loops.
std::vector<bool> varying_nodes(const Family& family, int first, int end);
/// Whether one of the access's indices is among the `varying` nodes.
bool has_varying_index(const Access& access, const std::vector<bool>& varying);
bool has_common_buffer(const Family& family, NodeId node);

struct AddressRange {
  Extent lowest;
  Extent highest;
};
/// Over the loops from `first_loop` on, with the others at their first step.
AddressRange address_range(const std::vector<Loop>& loops, const Access& access, int first_loop = 0);
AddressRange address_range(const Region& region, NodeId node, int first_loop = 0);

bool depends_on_memory(const Region& region, NodeId node);
/// The condition of a load or a store that has one.
std::optional<NodeId> guard_of(const Node& node);
/// Whether a part of the node's address may be below 0.
bool has_negative_terms(const Node& node);
/// Whether the region only copies forwards or fills, perhaps with a requantization between.
bool is_copy(const Region& region);

}  // namespace kiln::ir
