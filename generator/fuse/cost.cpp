// Costs are in simple operations on one element.
#include "generator/fuse/cost.h"

#include <algorithm>

#include <set>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/flow/reductions.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"
#include "generator/ir/contraction.h"
#include "generator/ir/levels.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using ir::Op;

constexpr double cost_of_a_byte = 3;
constexpr double cost_of_a_launch = 2e6;
/// Counts of repeats within this factor are equal.
constexpr double rounding = 1.001;

/// What a kernel can do for each element while it waits for memory anyway. Integers are mostly indices, which
/// back ends compute once for many elements, as they do whatever follows from positions alone. A product of
/// bytes has no time to spare.
double hidden_cost(const flow::Value& value, bool reads_tensors, bool is_in_factor) {
  if (is_in_factor && is_8_bit(value.type)) return 0;
  return is_float(value.type) && reads_tensors ? 8 : 48;
}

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
    case Op::sin:
    case Op::cos:
    case Op::erf:
    case Op::tanh: return 16;
    case Op::remainder:
    case Op::pow: return 40;
    default: return 1;
  }
}

struct Repeats {
  /// How many times each value's elements are computed, on average.
  std::vector<double> counts;
  /// Whether the value is part of a product's factor.
  std::vector<bool> is_in_factor;
};

Repeats count_repeats(const flow::Flow& flow, const std::vector<Draft>& drafts) {
  Repeats repeats{std::vector<double>(flow.values.size()), std::vector<bool>(flow.values.size())};
  for (const Draft& draft : drafts) {
    if (ir::is_algorithm(draft.region) || ir::is_copy(draft.region)) continue;
    const ir::Region region = ir::normalized(draft.region);
    const ir::Family family{{region}};
    const int loops = count_of(region.loops);
    const int parallel = ir::parallel_loop_count(region);
    const int dense = ir::dense_loop(region);
    const std::vector<bool> in_sweep = ir::varying_nodes(family, parallel, loops);
    const std::vector<bool> in_vectors = ir::varying_nodes(family, dense, dense + 1);
    std::vector<double> reuse(region.body.size(), 1);
    if (const std::optional<ir::Contraction> product = ir::as_contraction(region)) {
      // A factor is computed once for a tile of the other's loops.
      constexpr std::int64_t tile = 64;
      for (const auto& [own, other] :
           {std::pair(&product->rows, &product->columns), std::pair(&product->columns, &product->rows)}) {
        // Weights in blocks are there to stay small, so they count as unpacked once.
        const std::int64_t uses = ir::trip_count(region, other->loops).typical();
        const bool is_packed = ir::as_levels(region, own->value).has_value();
        for (const ir::NodeId node : own->nodes)
          reuse[node] = static_cast<double>(is_packed ? uses : std::min(tile, uses));
      }
    }
    for (const auto& [value, node] : draft.evaluations) {
      // Back ends lift a node out of the sweep and the dense loop if it does not change along them.
      const int end = in_sweep[node] ? loops : parallel;
      const bool is_lifted = dense < end && !in_vectors[node];
      const Extent trips = is_lifted && reuse[node] == 1 ? ir::trips_without(region, 0, end, dense)
                                                         : ir::trip_count(region, 0, end);
      if (reuse[node] > 1) repeats.is_in_factor[value] = true;
      repeats.counts[value] +=
          static_cast<double>(trips.typical()) / reuse[node] / size_of_value(flow.values[value]);
    }
  }
  return repeats;
}

/// Whether each value has a consumer that repeats less than it does, or none. Else it is better to store
/// those.
std::vector<bool> find_ends_of_repeats(const Survey& survey, const Repeats& counted) {
  const flow::Flow& flow = survey.flow;
  const std::vector<double>& repeats = counted.counts;
  std::vector<bool> ends(flow.values.size());
  for (flow::ValueId id = 0; id < count_of(flow.values); ++id) {
    ends[id] = survey.outputs[id] != flow::none;
    // A broadcast that is lifted out of its loop repeats nothing, but each tile of a product computes its
    // factors.
    const bool is_lifted = flow.values[id].kind == Kind::view && repeats[id] < 1 && !counted.is_in_factor[id];
    if (repeats[id] == 0 || is_lifted) continue;
    for (const flow::ValueId operand : flow.values[id].operands) {
      if (repeats[id] * rounding < repeats[operand]) ends[operand] = true;
    }
  }
  return ends;
}

/// Storing such a value too would keep the row's norm out of the product that reads it.
bool converts_a_stored_row(const flow::Value& value, const Storage& storage) {
  return value.op == Op::cast && storage.is_stored(value.operands[0]) && !value.dims.empty() &&
         product_of(value.dims) == value.dims.back();
}

/// Whether each value is computed or loaded in more than one stage, apart from its own regions.
std::vector<bool> find_uses_across_stages(const Survey& survey, const std::vector<Draft>& drafts,
                                          const Storage& storage) {
  std::vector<int> first_stage(survey.flow.values.size(), flow::none);
  std::vector<bool> spans_stages(first_stage.size());
  for (const Draft& draft : drafts) {
    const auto use = [&](flow::ValueId id) {
      if (first_stage[id] == flow::none) first_stage[id] = draft.region.stage;
      if (first_stage[id] != draft.region.stage) spans_stages[id] = true;
    };
    for (const auto& [value, node] : draft.evaluations) {
      if (!storage.is_stored(value)) use(value);
    }
    for (const ir::Node& node : draft.region.body) {
      if (node.op == Op::load) use(node.access.buffer);
    }
  }
  return spans_stages;
}

}  // namespace

bool store_shared_values(const Survey& survey, const std::vector<Draft>& drafts, Storage& storage) {
  using Reason = Storage::Reason;
  const std::vector<flow::Value>& values = survey.flow.values;
  const std::vector<bool> spans_stages = find_uses_across_stages(survey, drafts, storage);

  // Up to two of the tensors that computing each value reads an element of.
  std::vector<std::set<flow::ValueId>> sources(values.size());
  // A value that is handed on from layer to layer would be computed again from the first one.
  std::vector<bool> is_handed_on(values.size());
  bool stored_any = false;
  for (flow::ValueId id = 0; id < count_of(values); ++id) {
    const flow::Value& value = values[id];
    bool follows_another = false;
    for (const flow::ValueId operand : value.operands) {
      if (size_of_value(values[operand]) < size_of_value(value)) continue;
      follows_another |= is_handed_on[operand];
      for (const flow::ValueId source : sources[operand]) {
        if (sources[id].size() < 2) sources[id].insert(source);
      }
    }
    const bool is_free = storage.reason(id) == Reason::none || storage.reason(id) == Reason::spilled;
    const bool is_reused = value.kind == Kind::scalar && survey.consumers[id].size() > 1 && spans_stages[id];
    const bool shares = is_free && is_reused && (sources[id].size() > 1 || follows_another) &&
                        !converts_a_stored_row(value, storage);
    is_handed_on[id] =
        is_reused || (follows_another && value.kind != Kind::reduce && value.kind != Kind::algorithm);
    if (shares) storage.store(id, Reason::shared);
    stored_any |= shares;
    if (shares || !is_free || value.kind == Kind::reduce || value.kind == Kind::concat) sources[id] = {id};
  }
  return stored_any;
}

bool store_costly_repeats(const Survey& survey, const std::vector<Draft>& drafts, Storage& storage) {
  constexpr int most_sources = 8;
  constexpr double most_cost = 1e12;  // Sums over a graph that forks and joins grow without bound.
  const flow::Flow& flow = survey.flow;
  const Repeats counted = count_repeats(flow, drafts);
  const std::vector<double>& repeats = counted.counts;
  const std::vector<bool> ends = find_ends_of_repeats(survey, counted);
  // An element costs its operations, and a load from each of the stored values that those start from.
  std::vector<double> operations(flow.values.size());
  std::vector<std::set<flow::ValueId>> sources(flow.values.size());
  std::vector<bool> reads_tensors(flow.values.size());
  bool stored_any = false;
  for (flow::ValueId id = 0; id < count_of(flow.values); ++id) {
    const flow::Value& value = flow.values[id];
    reads_tensors[id] =
        value.kind == Kind::input || std::ranges::any_of(value.operands, [&](flow::ValueId operand) {
          return bool{reads_tensors[operand]};
        });
    double work = value.kind == Kind::scalar || value.kind == Kind::reduce ? operation_cost(value.op) : 0;
    for (const flow::ValueId operand : std::set(value.operands.begin(), value.operands.end())) {
      // An element of a concat comes from only one piece.
      if (value.kind == Kind::concat && !sources[id].empty() && operations[operand] <= work) continue;
      if (value.kind == Kind::concat) sources[id].clear();
      work = operations[operand] + (value.kind == Kind::concat ? 0 : work);
      for (const flow::ValueId source : sources[operand]) {
        if (count_of(sources[id]) < most_sources) sources[id].insert(source);
      }
    }
    double cost = work;
    for (const flow::ValueId source : sources[id]) cost += memory_cost(flow.values[source]);
    if (value.kind == Kind::reduce) {
      cost *=
          static_cast<double>(flow::reduced_count(flow.values[value.operands[0]].dims, value.axes).typical());
      work = cost;
      sources[id].clear();
    }

    const double size = size_of_value(value);
    const double saved =
        (repeats[id] - 1) * size *
        (cost - memory_cost(value) - hidden_cost(value, reads_tensors[id], counted.is_in_factor[id]));
    const double trips_to_memory = survey.outputs[id] == flow::none ? 2 : 1;
    if (!storage.is_stored(id) && ends[id] && repeats[id] > 1 &&
        saved > trips_to_memory * size * memory_cost(value) + cost_of_a_launch) {
      storage.store(id);
      stored_any = true;
    }
    // Storing a reader saves nothing of a reduction that runs once anyway.
    const bool runs_once = value.kind == Kind::reduce && repeats[id] < rounding;
    operations[id] = storage.is_stored(id) || runs_once ? 0 : std::min(work, most_cost);
    if (storage.is_stored(id)) sources[id] = {id};
  }
  return stored_any;
}

}  // namespace kiln::fuse
