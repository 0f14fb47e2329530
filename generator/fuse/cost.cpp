// Costs are in simple operations on one element.
#include "generator/fuse/cost.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/flow/reductions.h"
#include "generator/ir/analysis.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using ir::Op;

constexpr double cost_of_a_byte = 3;
constexpr double cost_of_a_launch = 2e6;
/// What a kernel can do for each element while it waits for memory anyway.
constexpr double hidden_cost = 8;

double size_of_value(const flow::Value& value) {
  return static_cast<double>(product_of(value.dims).typical());
}

double memory_cost(const flow::Value& value) {
  constexpr double cached_bytes = 1 << 20;
  return size_of_value(value) * bytes_of(value.type) < cached_bytes ? 1
                                                                    : cost_of_a_byte * bytes_of(value.type);
}

double operation_cost(Op op) {
  switch (op) {
    case Op::div:
    case Op::sqrt:
    case Op::rsqrt:
    case Op::exp:
    case Op::log:
    case Op::sigmoid: return 10;
    case Op::erf:
    case Op::tanh: return 16;
    case Op::pow: return 40;
    default: return 1;
  }
}

/// How many times each value's elements are computed, on average.
std::vector<double> count_repeats(const flow::Flow& flow, const std::vector<Draft>& drafts) {
  std::vector<double> repeats(flow.values.size());
  for (const Draft& draft : drafts) {
    const ir::Region& region = draft.region;
    if (!region.is_general) continue;
    const ir::Family family{{region}};
    const int loops = count_of(region.loops);
    const int parallel = ir::parallel_loop_count(region);
    const int dense = ir::dense_loop(region);
    const std::vector<bool> in_sweep = ir::varying_nodes(family, parallel, loops);
    const std::vector<bool> in_vectors = ir::varying_nodes(family, dense, dense + 1);
    for (const auto& [value, node] : draft.evaluations) {
      // Back ends lift a node out of the sweep and the dense loop if it does not change along them.
      const int end = in_sweep[node] ? loops : parallel;
      const bool is_lifted = dense < end && !in_vectors[node];
      const Extent trips =
          is_lifted ? ir::trips_without(region, 0, end, dense) : ir::trip_count(region, 0, end);
      repeats[value] += static_cast<double>(trips.typical()) / size_of_value(flow.values[value]);
    }
  }
  return repeats;
}

/// Whether each value has a consumer that repeats less than it does, or none. Else it is better to store
/// those.
std::vector<bool> find_ends_of_repeats(const Survey& survey, const std::vector<double>& repeats) {
  const flow::Flow& flow = survey.flow;
  constexpr double rounding = 1.001;
  std::vector<bool> ends(flow.values.size());
  for (flow::ValueId id = 0; id < count_of(flow.values); ++id) {
    ends[id] = survey.outputs[id] != flow::none;
    // A broadcast that is lifted out of its loop repeats nothing.
    if (repeats[id] == 0 || (flow.values[id].kind == Kind::view && repeats[id] < 1)) continue;
    for (const flow::ValueId operand : flow.values[id].operands) {
      if (repeats[id] * rounding < repeats[operand]) ends[operand] = true;
    }
  }
  return ends;
}

}  // namespace

bool store_costly_repeats(const Survey& survey, const std::vector<Draft>& drafts, Storage& storage) {
  constexpr double most_cost = 1e12;  // Sums over a graph that forks and joins grow without bound.
  const flow::Flow& flow = survey.flow;
  const std::vector<double> repeats = count_repeats(flow, drafts);
  const std::vector<bool> ends = find_ends_of_repeats(survey, repeats);
  std::vector<double> costs(flow.values.size());
  bool stored_any = false;
  for (flow::ValueId id = 0; id < count_of(flow.values); ++id) {
    const flow::Value& value = flow.values[id];
    double cost = value.kind == Kind::scalar || value.kind == Kind::reduce ? operation_cost(value.op) : 0;
    for (auto operand = value.operands.begin(); operand != value.operands.end(); ++operand) {
      if (value.kind == Kind::concat) {
        cost = std::max(cost, costs[*operand]);
      } else if (std::find(value.operands.begin(), operand, *operand) == operand) {
        cost += costs[*operand];
      }
    }
    if (value.kind == Kind::reduce)
      cost *=
          static_cast<double>(flow::reduced_count(flow.values[value.operands[0]].dims, value.axes).typical());

    const double size = size_of_value(value);
    const double saved = (repeats[id] - 1) * size * (cost - memory_cost(value) - hidden_cost);
    const double trips_to_memory = survey.outputs[id] == flow::none ? 2 : 1;
    if (!storage.is_stored(id) && ends[id] && repeats[id] > 1 &&
        saved > trips_to_memory * size * memory_cost(value) + cost_of_a_launch) {
      storage.store(id);
      stored_any = true;
    }
    costs[id] = storage.is_stored(id) ? memory_cost(value) : std::min(cost, most_cost);
  }
  return stored_any;
}

}  // namespace kiln::fuse
