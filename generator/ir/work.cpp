#include "generator/ir/work.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"

namespace kiln::ir {
namespace {

/// The loads, or the stores, of one buffer. They may overlap, but cannot reach more than their range.
struct Traffic {
  double bytes = 0;
  double start = std::numeric_limits<double>::infinity();
  double end = -std::numeric_limits<double>::infinity();
};
using TrafficByBuffer = std::map<std::pair<int, Op>, Traffic>;

/// Counts in doubles, because the steps of a product may pass 64 bits.
class RegionCount {
 public:
  RegionCount(const Region& region, const Bindings& bindings) : region_(region), bindings_(bindings) {
    // An algorithm's store goes through only some of its operands' loops.
    const Family family = is_algorithm(region) ? Family{} : Family{{region}};
    for (int loop = 0; loop < count_of(region.loops); ++loop) {
      extents_.push_back(number(region.loops[loop].extent));
      varying_.push_back(is_algorithm(region) ? moving_accesses(loop)
                                              : varying_nodes(family, loop, loop + 1));
    }
  }

  bool is_empty() const {
    if (is_algorithm(region_)) return distinct_elements(last_node(region_)) == 0;
    return steps([&](int loop) { return !region_.loops[loop].reduces; }) == 0;
  }

  void add_traffic(TrafficByBuffer& all) const {
    for (const NodeId id : memory_nodes(region_)) {
      const Node& node = region_.body[id];
      const double elements = distinct_elements(id);
      if (elements == 0) continue;
      const double size = bytes_of(node.type);
      const AddressRange range = address_range(region_, id);
      Traffic& traffic = all[{node.access.buffer, node.op}];
      traffic.bytes += elements * size;
      traffic.start = std::min(traffic.start, number(range.lowest) * size);
      traffic.end = std::max(traffic.end, (number(range.highest) + 1) * size);
    }
  }

  double operations() const {
    if (is_algorithm(region_)) return algorithms_operations();
    double total = 0;
    std::vector<bool> is_stored(region_.body.size());
    for (NodeId id = last_node(region_); id >= 0; --id) {
      const Node& node = region_.body[id];
      if (node.op == Op::store) is_stored[node.operands[0]] = true;
      if (!is_stored[id] || node.op == Op::load) continue;
      for (int i = node.op == Op::select ? 1 : 0; i < count_of(node.operands); ++i)
        is_stored[node.operands[i]] = true;
      if (node.op == Op::select || node.op == Op::cast || node.op == Op::bit_cast ||
          !depends_on_memory(region_, id))
        continue;
      total += steps([&](int loop) {
        return varying_[loop][id] || (is_reduction(node.op) && region_.loops[loop].reduces);
      });
    }
    return total;
  }

 private:
  std::vector<bool> moving_accesses(int loop) const {
    std::vector<bool> moves(region_.body.size());
    for (const NodeId id : memory_nodes(region_)) moves[id] = region_.body[id].access.strides[loop] != 0;
    return moves;
  }

  double algorithms_operations() const {
    if (AlgorithmRegion{region_}.algorithm() != Algorithm::attention)
      return distinct_elements(last_node(region_));
    const double scores = steps([](int loop) { return loop <= Attention::key; });
    return 2 * scores * (extents_[Attention::depth] + extents_[Attention::column]);
  }

  double number(const Extent& extent) const { return static_cast<double>(extent.at(bindings_)); }

  template <typename Test>
  double steps(const Test& includes_loop) const {
    double product = 1;
    for (int loop = 0; loop < count_of(extents_); ++loop) product *= includes_loop(loop) ? extents_[loop] : 1;
    return product;
  }

  double distinct_elements(NodeId id) const {
    const Access& access = region_.body[id].access;
    const double visits = steps([&](int loop) { return varying_[loop][id]; });
    if (visits == 0) return 0;
    std::vector<std::pair<double, double>> strides_and_steps;
    for (int loop = 0; loop < count_of(extents_); ++loop) {
      if (access.strides[loop] != 0)
        strides_and_steps.emplace_back(std::abs(number(access.strides[loop])), extents_[loop]);
    }
    for (const Indirect& term : access.indirect) {
      const double indices =
          steps([&](int loop) { return varying_[loop][term.index] && access.strides[loop] == 0; });
      strides_and_steps.emplace_back(std::abs(number(term.stride)), std::min(indices, number(term.extent)));
    }
    // From the shortest stride up, steps that overlap, as a window's do, reach no more than their span.
    std::ranges::sort(strides_and_steps);
    double elements = 1;
    double span = 1;
    for (const auto& [stride, count] : strides_and_steps) {
      if (count == 0) return 0;
      span += stride * (count - 1);
      elements = std::min(elements * count, span);
    }
    return std::min(elements, visits);
  }

  const Region& region_;
  const Bindings& bindings_;
  std::vector<double> extents_;
  /// For each loop, whether each node changes along it.
  std::vector<std::vector<bool>> varying_;
};

}  // namespace

Work measure_work(const std::vector<Region>& regions, const Bindings& bindings) {
  Work work;
  TrafficByBuffer traffic;
  double operations = 0;
  for (const Region& region : regions) {
    const RegionCount count(region, bindings);
    if (count.is_empty()) continue;
    work.origins.insert(region.origins.begin(), region.origins.end());
    count.add_traffic(traffic);
    operations += count.operations();
  }
  for (const auto& [key, buffer] : traffic)
    work.bytes += static_cast<std::uint64_t>(std::min(buffer.bytes, buffer.end - buffer.start));
  work.operations = static_cast<std::uint64_t>(std::min(operations, 0x1p63));
  return work;
}

}  // namespace kiln::ir
