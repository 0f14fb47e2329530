#include "generator/fuse/fuse.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/fuse/arena.h"
#include "generator/fuse/cost.h"
#include "generator/fuse/cover.h"
#include "generator/fuse/merge.h"
#include "generator/fuse/row_products.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/family.h"

namespace kiln::fuse {
namespace {

using flow::ValueId;

/// All the regions of a flow, in the order of their stages.
struct Layout {
  std::vector<Draft> regions;
  std::vector<Draft> checks;
  int stages = 1;
  /// A region computes a value that another, traced after it, has had to store.
  bool is_stale = false;
};

template <typename Visit>
void each_access(const std::vector<Draft>& drafts, ir::Op op, Visit visit) {
  for (const Draft& draft : drafts) {
    for (const ir::Node& node : draft.region.body) {
      if (node.op == op) visit(node.access.buffer, draft.region.stage);
    }
  }
}

/// The regions of each value that is written, and the last value that reads it: past them all for the caller
/// or a check.
struct Covers {
  std::map<ValueId, std::vector<Draft>> drafts;
  std::map<ValueId, ValueId> last_reader;
};

/// Consumers come first, since they decide what their operands must store.
Covers cover_values(const Survey& survey, Storage& storage, const std::vector<Draft>& checks) {
  const flow::Flow& flow = survey.flow;
  Covers covers;
  ValueId reader = count_of(flow.values);
  const auto need = [&](ValueId id, int /*stage*/) { covers.last_reader.emplace(id, reader); };
  for (const ValueId result : flow.results) {
    if (product_of(flow.values[result].dims) != 0) need(result, 0);
  }
  each_access(checks, ir::Op::load, need);
  while (--reader >= 0) {
    if (covers.last_reader.contains(reader) && flow.values[reader].kind != flow::Kind::input)
      each_access(covers.drafts[reader] = cover_value(survey, storage, reader), ir::Op::load, need);
  }
  return covers;
}

/// The first region to read a shared value takes over its store, if it can. `unread` has those that nothing
/// has read yet. Returns the values that the reader's regions now write.
std::vector<ValueId> absorb_shared_values(Covers& covers, ValueId reader, std::set<ValueId>& unread) {
  std::vector<Draft>& drafts = covers.drafts[reader];
  std::set<ValueId> loaded;
  each_access(drafts, ir::Op::load, [&](ValueId source, int /*stage*/) { loaded.insert(source); });
  std::vector<ValueId> written{reader};
  for (const ValueId source : loaded) {
    const bool is_read_later = covers.last_reader[source] != reader;
    if (unread.erase(source) == 0 || drafts.size() > 1 ||
        !absorb_producer(drafts[0], covers.drafts[source][0], is_read_later))
      continue;
    covers.drafts[source].clear();
    if (is_read_later) written.push_back(source);
  }
  return written;
}

Layout lay_out(const Survey& survey, Storage& storage) {
  const flow::Flow& flow = survey.flow;
  Layout layout;
  storage.forget_parts();
  for (const flow::Check& check : flow.checks) {
    if (!survey.live[check.guarded] || product_of(flow.values[check.in_range].dims) == 0) continue;
    std::ranges::move(cover_check(survey, storage, check), std::back_inserter(layout.checks));
  }
  Covers covers = cover_values(survey, storage, layout.checks);

  std::vector<int> ready(flow.values.size());
  const auto earliest_stage = [&](const std::vector<Draft>& drafts) {
    int stage = 0;
    each_access(drafts, ir::Op::load, [&](ValueId id, int /*stage*/) { stage = std::max(stage, ready[id]); });
    layout.stages = std::max(layout.stages, stage + 1);
    return stage;
  };
  std::set<ValueId> unread;
  for (auto& [id, drafts] : covers.drafts) {
    for (const Draft& draft : drafts) {
      for (const auto& [value, node] : draft.evaluations)
        layout.is_stale |= value != id && storage.is_stored(value);
    }
    const std::vector<ValueId> written = absorb_shared_values(covers, id, unread);
    const int stage = earliest_stage(drafts);
    for (const ValueId value : written) ready[value] = stage + 1;
    for (Draft& draft : drafts) draft.region.stage = stage;
    if (storage.reason(id) == Storage::Reason::shared && drafts.size() == 1 && written.size() == 1)
      unread.insert(id);
  }
  std::map<int, std::vector<Draft>> stages;
  for (auto& [id, drafts] : covers.drafts) {
    for (Draft& draft : drafts) stages[draft.region.stage].push_back(std::move(draft));
  }
  for (auto& [stage, drafts] : stages)
    std::ranges::move(merge_stage(std::move(drafts)), std::back_inserter(layout.regions));
  for (Draft& check : layout.checks) check.region.stage = earliest_stage({check});
  std::ranges::stable_sort(layout.checks, {}, [](const Draft& check) { return check.region.stage; });
  return layout;
}

/// Adds the program's buffers, and returns the one of each value that has one.
std::vector<int> place_values(const Survey& survey, const Layout& layout, ir::Program& program) {
  const flow::Flow& flow = survey.flow;
  std::vector<int> buffers(flow.values.size(), flow::none);
  for (int position = 0; position < count_of(flow.inputs); ++position)
    program.buffers.push_back({ir::Role::input, position});
  for (ValueId id = 0; id < count_of(flow.values); ++id) {
    if (flow.values[id].kind == flow::Kind::input) buffers[id] = flow.values[id].axis;
  }
  for (const ValueId result : flow.results) {
    buffers[result] = count_of(program.buffers);
    program.buffers.push_back({ir::Role::output, survey.outputs[result]});
  }

  std::vector<int> last_use(flow.values.size());
  const auto use = [&](ValueId id, int stage) { last_use[id] = std::max(last_use[id], stage); };
  each_access(layout.regions, ir::Op::load, use);
  each_access(layout.regions, ir::Op::store, use);
  each_access(layout.checks, ir::Op::load, use);
  const auto bytes = [&](ValueId id) {
    return product_of(flow.values[id].dims) * bytes_of(flow.values[id].type);
  };
  Arena arena;
  std::map<ValueId, Arena::Block> blocks;
  std::multimap<int, ValueId> held;
  each_access(layout.regions, ir::Op::store, [&](ValueId id, int stage) {
    if (buffers[id] != flow::none) return;
    for (; !held.empty() && held.begin()->first < stage; held.erase(held.begin()))
      arena.release(blocks[held.begin()->second]);
    buffers[id] = count_of(program.buffers);
    program.buffers.push_back({ir::Role::workspace});
    blocks[id] = arena.allocate(bytes(id));
    held.emplace(last_use[id], id);
  });
  const Extents borders = arena.borders();
  for (const auto& [id, block] : blocks)
    program.buffers[buffers[id]].offset = borders[block.pool] + arena.offset_in_pool(block);
  program.workspace_bytes = borders.back();
  return buffers;
}

std::vector<ir::Region> finished(const flow::Flow& flow, std::vector<Draft> drafts,
                                 const std::vector<int>& buffers) {
  const auto is_view = [](const flow::Value& value) {
    return value.kind == flow::Kind::reshape || value.kind == flow::Kind::view;
  };
  // A node that computes something is no part of a region that only looks at its result.
  std::set<int> computing;
  for (const flow::Value& value : flow.values) {
    if (value.kind == flow::Kind::reduce || value.kind == flow::Kind::concat ||
        value.kind == flow::Kind::algorithm)
      computing.insert(value.origin);
  }
  std::vector<ir::Region> regions;
  for (Draft& draft : drafts) {
    ir::Region& region = regions.emplace_back(std::move(draft.region));
    for (ir::Node& node : region.body) {
      if (node.access.buffer != flow::none) node.access.buffer = buffers[node.access.buffer];
    }
    for (const auto& [id, node] : draft.evaluations) {
      const flow::Value& value = flow.values[id];
      if (!is_view(value) || !computing.contains(value.origin)) region.origins.push_back(value.origin);
    }
    std::erase(region.origins, flow::none);
    std::ranges::sort(region.origins);
    region.origins.erase(std::unique(region.origins.begin(), region.origins.end()), region.origins.end());
  }
  return regions;
}

}  // namespace

ir::Program lower(const flow::Flow& flow, Launches launches) {
  // Storing one value changes how often others repeat, but little is left to gain after a few rounds.
  constexpr int most_rounds = 6;
  const Survey survey(flow);
  Storage storage(survey);
  Layout layout = lay_out(survey, storage);
  for (int round = 1; round < most_rounds; ++round) {
    if (store_shared_values(survey, layout.regions, storage)) {
      storage.keep_only_shared();
    } else if (!layout.is_stale && !store_costly_repeats(survey, layout.regions, storage)) {
      break;
    }
    layout = lay_out(survey, storage);
  }

  if (launches == Launches::dear) join_row_products(survey, layout.regions, layout.checks);

  ir::Program program;
  const std::vector<int> buffers = place_values(survey, layout, program);
  for (ir::Region& region : finished(flow, std::move(layout.regions), buffers))
    (ir::is_algorithm(region) ? program.algorithms : program.regions).push_back(std::move(region));
  program.checks = finished(flow, std::move(layout.checks), buffers);
  program.stages = layout.stages;
  return program;
}

}  // namespace kiln::fuse
