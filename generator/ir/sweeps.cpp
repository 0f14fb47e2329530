#include "generator/ir/sweeps.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/ir/analysis.h"

namespace kiln::ir {
namespace {

/// For each node, how many sweeps must be done before it can be computed.
std::vector<int> sweep_levels(const Region& region) {
  std::vector<int> levels;
  for (const Node& node : region.body) {
    int level = 0;
    for (const NodeId input : inputs_of(node)) level = std::max(level, levels[input]);
    levels.push_back(level + (is_reduction(node.op) ? 1 : 0));
  }
  return levels;
}

}  // namespace

bool is_lifted_from_sweeps(const Region& region, NodeId node) {
  const std::vector<bool> is_inside =
      varying_nodes({{region}}, parallel_loop_count(region), count_of(region.loops));
  std::vector<bool> is_needed_outside(region.body.size());
  for (NodeId id = last_node(region); id > node; --id) {
    const Node& user = region.body[id];
    if (is_inside[id] || is_reduction(user.op) || (user.op != Op::store && !is_needed_outside[id])) continue;
    for (const NodeId input : inputs_of(user)) is_needed_outside[input] = true;
  }
  return !is_inside[node] && !is_needed_outside[node];
}

std::vector<Sweep> plan_sweeps(const Region& region, bool holds) {
  constexpr int not_yet = -1;
  const int count = count_of(region.body);
  const std::vector<bool> is_inside =
      varying_nodes({{region}}, parallel_loop_count(region), count_of(region.loops));
  const std::vector<int> levels = sweep_levels(region);
  std::vector<Sweep> sweeps(*std::ranges::max_element(levels) + 1);
  std::vector<int> computed_in(count, not_yet);
  for (int level = 0; level < count_of(sweeps); ++level) {
    Sweep& sweep = sweeps[level];
    std::vector<bool> is_needed(count);
    for (NodeId id = count - 1; id >= 0; --id) {
      const Node& node = region.body[id];
      if (is_reduction(node.op) && levels[id] == level + 1) {
        sweep.reductions.push_back(id);
        is_needed[node.operands[0]] = true;
      }
      // A store would wait for its value, and hold up the loads behind it.
      const int turn = node.op == Op::store ? count_of(sweeps) - 1 : levels[id];
      if (!is_inside[id] && turn == level) sweep.before.push_back(id);
      if (!is_inside[id] || !(is_needed[id] || (node.op == Op::store && levels[id] == level))) continue;
      sweep.inside.push_back(id);
      if (holds && computed_in[id] != not_yet) {
        sweep.restored.push_back(id);
        std::vector<NodeId>& held = sweeps[computed_in[id]].held;
        if (std::ranges::count(held, id) == 0) held.push_back(id);
        continue;
      }
      computed_in[id] = level;
      for (const NodeId input : inputs_of(node)) is_needed[input] = true;
    }
  }
  for (Sweep& sweep : sweeps) {
    for (std::vector<NodeId>* nodes :
         {&sweep.before, &sweep.inside, &sweep.restored, &sweep.held, &sweep.reductions})
      std::ranges::sort(*nodes);
  }
  return sweeps;
}

}  // namespace kiln::ir
