#include "generator/schedule/algorithm_rules.h"

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/schedule/attention_rules.h"
#include "generator/schedule/rules.h"

namespace kiln {
namespace {

/// A power of two for about so many steps.
std::int64_t group_for(std::int64_t steps, std::int64_t most, const Target& target) {
  if (target.is_cpu) return 1;
  return floor_pow2(std::min(ceil_pow2(std::clamp(steps, target.wave, most)), target.max_group));
}

Schedule scan_schedule(const ir::AlgorithmRegion& region, const Target& target) {
  const std::int64_t length = region.extent(ir::Scan::element).typical();
  // Lines that are short, or that lie side by side, take a work-item each.
  if (target.is_cpu || length <= 32 || region.extent(ir::Scan::inner).typical() >= target.wave)
    return {.skeleton = Skeleton::algorithm, .group = group_for(64, 64, target), .items = 1, .lanes = 1};
  const std::int64_t group =
      std::min(group_for(length / 4, 512, target), floor_pow2(usable_local_bytes(target) / 8));
  return {.skeleton = Skeleton::algorithm, .group = group, .items = 4, .lanes = group};
}

}  // namespace

std::vector<AlgorithmVariant> schedule_algorithm(const ir::AlgorithmRegion& region, const Target& target) {
  Schedule schedule{.skeleton = Skeleton::algorithm};
  switch (region.algorithm()) {
    case ir::Algorithm::attention: return schedule_attention(region, target);
    case ir::Algorithm::scan: return {{scan_schedule(region, target)}};
    case ir::Algorithm::sort:
      schedule.group = group_for(region.extent(ir::Sort::element).typical(), 1024, target);
      break;
    case ir::Algorithm::scatter:
      schedule.group = group_for(128, 128, target);
      schedule.items = target.is_cpu ? 1 : 256 * target.compute_units;
      break;
    case ir::Algorithm::suppress:
      schedule.group = group_for(region.extent(ir::Suppress::box).typical(), 256, target);
      break;
  }
  return {{schedule}};
}

}  // namespace kiln
