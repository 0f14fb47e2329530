#include "generator/fuse/merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "generator/base/arithmetic.h"
#include "generator/ir/algorithms.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"

namespace kiln::fuse {
namespace {

using LoopList = std::vector<int>;

template <typename Test>
LoopList running_loops(const ir::Region& region, Test test) {
  LoopList loops;
  for (int loop = 0; loop < count_of(region.loops); ++loop) {
    if (region.loops[loop].extent != 1 && test(region.loops[loop])) loops.push_back(loop);
  }
  return loops;
}

LoopList all_loops(const ir::Region& region) {
  return running_loops(region, [](const ir::Loop&) { return true; });
}

LoopList loops_that(const ir::Region& region, bool reduce) {
  return running_loops(region, [reduce](const ir::Loop& loop) { return loop.reduces == reduce; });
}

/// Which of the incoming region's loops become which of the host's.
struct Fit {
  LoopList incoming;
  LoopList host;
  /// A short loop of the incoming region that has no counterpart, and is written out step by step.
  std::optional<int> unrolled = {};
};

std::optional<Fit> find_fit(const ir::Region& incoming, const ir::Region& host) {
  constexpr std::int64_t most_to_unroll = 8;
  const auto fits = [&](const LoopList& own, const LoopList& other) {
    return std::ranges::equal(
        own, other, {}, [&](int loop) { return incoming.loops[loop].extent; },
        [&](int loop) { return host.loops[loop].extent; });
  };
  Fit fit{loops_that(incoming, false), loops_that(host, false)};
  if (ir::is_reduction(incoming)) {
    const Fit sweep{loops_that(incoming, true), loops_that(host, true)};
    if (!fits(fit.incoming, fit.host) || !fits(sweep.incoming, sweep.host)) return std::nullopt;
    fit.incoming.insert(fit.incoming.end(), sweep.incoming.begin(), sweep.incoming.end());
    fit.host.insert(fit.host.end(), sweep.host.begin(), sweep.host.end());
    return fit;
  }
  if (fits(fit.incoming, fit.host)) return fit;
  if (fits(fit.incoming, all_loops(host))) return Fit{fit.incoming, all_loops(host)};
  if (!ir::is_reduction(host) || fit.incoming.empty() ||
      !surely_at_most(incoming.loops[fit.incoming.back()].extent, most_to_unroll))
    return std::nullopt;
  fit.unrolled = fit.incoming.back();
  fit.incoming.pop_back();
  return fits(fit.incoming, fit.host) ? std::optional(fit) : std::nullopt;
}

void append_step(Draft& host, const Draft& incoming, const Fit& fit, std::int64_t step) {
  const int base = count_of(host.region.body);
  std::vector<ir::Node> nodes = incoming.region.body;
  for (ir::Node& node : nodes) {
    if (!ir::has_access(node)) continue;
    Extents strides(host.region.loops.size());
    for (std::size_t i = 0; i < fit.incoming.size(); ++i)
      strides[fit.host[i]] = node.access.strides[fit.incoming[i]];
    if (fit.unrolled) node.access.offset += step * node.access.strides[*fit.unrolled];
    node.access.strides = std::move(strides);
  }
  ir::append_nodes(host.region, std::move(nodes));
  for (const auto& [value, node] : incoming.evaluations) host.evaluations.emplace_back(value, node + base);
}

/// A kernel holds the tables of one requantization, or the tiles of one matrix product.
bool runs_alone(const ir::Region& region) {
  if (ir::find_node(region, ir::Op::requantize) || ir::is_algorithm(region)) return true;
  const std::optional<ir::NodeId> sum = ir::find_node(region, ir::Op::reduce_sum);
  return sum && region.body[*sum].bits == ir::product_sum;
}

bool is_too_large(const ir::Region& region) {
  return count_of(region.body) > most_nodes || count_of(ir::buffers_of(region)) > most_buffers;
}

bool try_to_merge(Draft& host, const Draft& incoming) {
  const std::optional<Fit> fit = find_fit(incoming.region, host.region);
  if (!fit) return false;
  Draft both = host;
  const std::int64_t steps = fit->unrolled ? incoming.region.loops[*fit->unrolled].extent.number() : 1;
  for (std::int64_t step = 0; step < steps; ++step) append_step(both, incoming, *fit, step);
  share_equal_nodes(both);
  if (is_too_large(both.region)) return false;
  host = std::move(both);
  return true;
}

}  // namespace

bool absorb_producer(Draft& consumer, const Draft& producer, bool keep_store) {
  const std::optional<Fit> fit = find_fit(producer.region, consumer.region);
  if (!fit || fit->unrolled || ir::is_reduction(producer.region) || runs_alone(consumer.region)) return false;
  Draft fitted{{consumer.region.loops, {}}};
  append_step(fitted, producer, *fit, 0);
  return replace_loads(consumer, std::move(fitted), keep_store);
}

bool replace_loads(Draft& consumer, Draft producer, bool keep_store) {
  Draft both = std::move(producer);
  both.region.stage = consumer.region.stage;
  const ir::Node store = both.region.body.back();
  if (!keep_store) both.region.body.pop_back();
  const LoopList loops = all_loops(consumer.region);
  append_step(both, consumer, {loops, loops}, 0);
  for (ir::Node& node : both.region.body) {
    if (node.op != ir::Op::load || node.access.buffer != store.access.buffer) continue;
    if (!ir::inputs_of(node).empty() || node.access.offset != store.access.offset ||
        node.access.strides != store.access.strides)
      return false;
    node = both.region.body[store.operands[0]];
  }
  share_equal_nodes(both);
  if (is_too_large(both.region)) return false;
  consumer = std::move(both);
  return true;
}

std::vector<Draft> merge_stage(std::vector<Draft> drafts) {
  // A launch costs more than this much work, so regions this small merge even if they share nothing.
  constexpr std::int64_t small_trips = 256 * 1024;
  constexpr std::size_t most_hosts_a_buffer = 4;
  // Reductions come first and copies last, since the earlier can take in the later.
  std::ranges::stable_sort(drafts, {}, [](const Draft& draft) {
    return ir::is_copy(draft.region) ? 2 : !ir::is_reduction(draft.region);
  });

  std::vector<Draft> merged;
  std::map<int, std::vector<std::size_t>> hosts_by_buffer;
  std::optional<std::size_t> last_host;
  for (Draft& draft : drafts) {
    if (ir::is_algorithm(draft.region)) {
      merged.push_back(std::move(draft));
      continue;
    }
    const std::set<int> buffers = ir::buffers_of(draft.region);
    std::set<std::size_t> hosts;
    for (const int buffer : buffers)
      hosts.insert(hosts_by_buffer[buffer].begin(), hosts_by_buffer[buffer].end());
    if (last_host && ir::trip_count(draft.region).typical() <= small_trips) hosts.insert(*last_host);
    if (runs_alone(draft.region)) hosts.clear();
    const auto host =
        std::ranges::find_if(hosts, [&](std::size_t one) { return try_to_merge(merged[one], draft); });
    const std::size_t home = host == hosts.end() ? merged.size() : *host;
    if (host == hosts.end()) {
      if (!ir::find_node(draft.region, ir::Op::requantize)) share_equal_nodes(draft);
      merged.push_back(std::move(draft));
    }
    // Copies share their code and their launch as a family.
    if (ir::is_copy(merged[home].region) || runs_alone(merged[home].region)) continue;
    last_host = home;
    for (const int buffer : buffers) {
      std::vector<std::size_t>& known = hosts_by_buffer[buffer];
      known.push_back(home);
      if (known.size() > most_hosts_a_buffer) known.erase(known.begin());
    }
  }
  return merged;
}

}  // namespace kiln::fuse
