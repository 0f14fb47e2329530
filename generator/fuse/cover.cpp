#include "generator/fuse/cover.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/fuse/tracer.h"
#include "generator/ir/analysis.h"

namespace kiln::fuse {
namespace {

using Trace = std::function<std::optional<Draft>(Tracer&)>;

struct Attempt {
  std::vector<Draft> drafts;
  /// The drafts count only if nothing is in the way.
  std::set<flow::ValueId> in_the_way;
  std::vector<flow::ValueId> spilled;
  std::vector<std::pair<flow::ValueId, int>> cuts;  ///< Concats, and into how many parts.
  bool needs_division = false;
};

/// Takes back reducing loops that were made for a reduction which another part of the domain got.
void drop_idle_sweep(ir::Region& region) {
  if (ir::is_reduction(region)) return;
  for (std::size_t loop = 0; loop < region.loops.size(); ++loop) {
    if (std::exchange(region.loops[loop].reduces, false) && region.body.back().access.strides[loop] == 0)
      region.loops[loop].extent = 1;
  }
}

Attempt attempt(const Survey& survey, const Storage& storage, const Domain& whole, const Trace& trace) {
  // Parts that only move data share their code and their launch, and the others have their own.
  constexpr int most_computing_parts = 8;
  constexpr int most_further_parts = 96;
  Attempt result;
  int parts = 1;
  int most_parts = 0;
  std::vector<Domain> waiting{whole};
  while (!waiting.empty()) {
    const Domain domain = std::move(waiting.back());
    waiting.pop_back();
    Tracer tracer(survey, storage, domain);
    if (std::optional<Draft> draft = trace(tracer)) {
      drop_idle_sweep(draft->region);
      result.drafts.push_back(std::move(*draft));
      result.spilled.insert(result.spilled.end(), tracer.spilled().begin(), tracer.spilled().end());
      continue;
    }
    const Obstacle& obstacle = tracer.obstacle();
    const int more = count_of(obstacle.domains) - 1;
    if (most_parts == 0 && more > 0) most_parts = parts + more + most_further_parts;
    if (more == 0 ||
        (more > 0 && parts + more <= (obstacle.multiplies_code ? most_computing_parts : most_parts))) {
      parts += more;
      if (more > 0) result.cuts.emplace_back(obstacle.culprit, more + 1);
      waiting.insert(waiting.end(), obstacle.domains.rbegin(), obstacle.domains.rend());
      continue;
    }
    result.in_the_way.insert(obstacle.culprit);
    result.needs_division |= obstacle.needs_division;
  }
  return result;
}

std::vector<Draft> cover(const Survey& survey, Storage& storage, flow::ValueId root, const Trace& trace) {
  const flow::Dims& dims = survey.flow.values[root].dims;
  while (true) {
    Attempt result = attempt(survey, storage, Domain(dims), trace);
    // The result's own dims may be what stands in the way of a reshape, and it needs them least.
    if (result.needs_division && dims.size() > 1) {
      Attempt flat = attempt(survey, storage, Domain({product_of(dims)}), trace);
      if (flat.in_the_way.empty()) result = std::move(flat);
    }
    if (result.in_the_way.contains(flow::none))
      fail(ErrorCode::internal, "fusion met an obstacle that nothing explains");
    for (const flow::ValueId id : result.in_the_way) storage.store_obstacle(id, root);
    if (!result.in_the_way.empty()) continue;
    for (const flow::ValueId id : result.spilled) storage.store(id, Storage::Reason::spilled);
    for (const auto& [concat, parts] : result.cuts) {
      if (concat != root) storage.note_parts(concat, parts);
    }
    return std::move(result.drafts);
  }
}

Draft cover_algorithm(const Survey& survey, Storage& storage, flow::ValueId root) {
  Domain domain(flow::Dims{});
  for (const Extent& extent : survey.flow.values[root].layout->loops) domain.loops.push_back({extent});
  domain.result = domain.zero();
  while (true) {
    Tracer tracer(survey, storage, domain);
    std::optional<Draft> draft = tracer.trace_algorithm(root);
    for (const flow::ValueId id : tracer.spilled()) storage.store(id, Storage::Reason::spilled);
    if (draft) return std::move(*draft);
    if (storage.is_stored(tracer.obstacle().culprit) && tracer.spilled().empty())
      fail(ErrorCode::internal, "an algorithm cannot follow the strides of an operand");
    storage.store(tracer.obstacle().culprit);
  }
}

}  // namespace

std::vector<Draft> cover_value(const Survey& survey, Storage& storage, flow::ValueId root) {
  if (survey.flow.values[root].kind == flow::Kind::algorithm) return {cover_algorithm(survey, storage, root)};
  return cover(survey, storage, root, [root](Tracer& tracer) { return tracer.trace_store(root); });
}

std::vector<Draft> cover_check(const Survey& survey, Storage& storage, const flow::Check& check) {
  return cover(survey, storage, check.in_range, [&](Tracer& tracer) { return tracer.trace_check(check); });
}

}  // namespace kiln::fuse
