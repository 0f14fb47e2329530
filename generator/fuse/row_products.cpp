#include "generator/fuse/row_products.h"

#include <algorithm>
#include <map>
#include <set>

#include "generator/base/arithmetic.h"
#include "generator/fuse/merge.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"
#include "generator/ir/row_product.h"

namespace kiln::fuse {
namespace {

bool has_product(const ir::Region& region) {
  return std::ranges::any_of(region.body, [](const ir::Node& node) {
    return node.op == ir::Op::reduce_sum && node.bits == ir::product_sum;
  });
}

/// The producer in the loops of its reader. A norm has one sweep and no outputs to go through.
std::optional<Draft> in_loops_of(Draft producer, const ir::Region& reader) {
  ir::Region& region = producer.region = ir::normalized(std::move(producer.region));
  if (region.loops == reader.loops) return producer;
  if (region.loops != std::vector<ir::Loop>{{}, {ir::reducing_trips(reader), true}}) return std::nullopt;
  const int loops = count_of(reader.loops);
  for (ir::Node& node : region.body) {
    if (!ir::has_access(node)) continue;
    Extents strides(loops);
    for (int loop = ir::parallel_loop_count(reader); loop < loops; ++loop)
      strides[loop] = node.access.strides[1] * ir::trip_count(reader, loop + 1, loops);
    node.access.strides = std::move(strides);
  }
  region.loops = reader.loops;
  return producer;
}

std::optional<Draft> joined(Draft reader, const Draft& producer) {
  // Unpacking leaves no time to spare, so beside more levels than these a norm's launch is the cheaper.
  constexpr std::int64_t most_levels = 8 << 20;
  reader.region = ir::normalized(std::move(reader.region));
  const std::optional<ir::RowProduct> product = ir::as_row_product(reader.region);
  if (!product || (product->sums[0].levels && !has_product(producer.region) &&
                   ir::trip_count(reader.region).number() > most_levels))
    return std::nullopt;
  const std::optional<Draft> fitted = in_loops_of(producer, reader.region);
  if (!fitted || !replace_loads(reader, *fitted, false) || !ir::as_row_product(ir::normalized(reader.region)))
    return std::nullopt;
  return reader;
}

std::set<flow::ValueId> values_loaded(const Draft& draft) {
  std::set<flow::ValueId> values;
  for (const ir::Node& node : draft.region.body) {
    if (node.op == ir::Op::load) values.insert(node.access.buffer);
  }
  return values;
}

}  // namespace

void join_row_products(const Survey& survey, std::vector<Draft>& drafts, const std::vector<Draft>& checks) {
  std::map<flow::ValueId, int> stores;
  for (const Draft& draft : drafts) {
    for (const ir::Node& node : draft.region.body) stores[node.access.buffer] += node.op == ir::Op::store;
  }
  std::set<flow::ValueId> checked;
  for (const Draft& check : checks) checked.merge(values_loaded(check));
  // Going backwards, a gate has joined its sibling by the time that their norm comes up.
  std::map<flow::ValueId, std::set<Draft*>> readers;
  for (auto producer = drafts.rbegin(); producer != drafts.rend(); ++producer) {
    const ir::Region& region = producer->region;
    const flow::ValueId value = region.body.back().access.buffer;
    std::set<Draft*> heirs = std::move(readers[value]);
    const bool may_go = stores[value] == 1 && survey.outputs[value] == flow::none &&
                        !checked.contains(value) && ir::is_reduction(region) && !ir::is_algorithm(region) &&
                        std::ranges::count(region.body, ir::Op::store, &ir::Node::op) == 1 &&
                        (heirs.size() == 1 || !has_product(region));
    std::vector<Draft> grown;
    for (const Draft* reader : heirs) {
      if (!may_go || !has_product(reader->region)) break;
      if (std::optional<Draft> both = joined(*reader, *producer)) grown.push_back(std::move(*both));
    }
    const bool goes = !heirs.empty() && grown.size() == heirs.size();
    if (!goes) heirs = {&*producer};
    for (const flow::ValueId source : values_loaded(*producer))
      readers[source].insert(heirs.begin(), heirs.end());
    if (!goes) continue;
    for (auto next = grown.begin(); Draft * reader : heirs) *reader = std::move(*next++);
    producer->region.body.clear();
  }
  std::erase_if(drafts, [](const Draft& draft) { return draft.region.body.empty(); });
}

}  // namespace kiln::fuse
