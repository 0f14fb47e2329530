#include "runtime/opencl/code_maker.h"

#include <algorithm>
#include <utility>

#include "cache/digest.h"
#include "generator/base/fail.h"
#include "generator/batch.h"
#include "runtime/opencl/program.h"

namespace kiln::opencl {

void CodeMaker::make(const detail::Build& build, OpCode& code) {
  if (code.entry.variant.empty()) code.tuned = disk_.earlier_tuning(code.entry);
  generate_code(build, code);
}

void CodeMaker::halve_groups(const detail::Build& build, OpCode& code) {
  const Launch& widest = *std::ranges::max_element(code.generated.plan.launches, {}, &Launch::group_size);
  // The limit falls even if a schedule does not heed it, so the retries end.
  code.target.max_group = std::min<std::int64_t>(code.target.max_group, widest.group_size) / 2;
  if (code.target.max_group == 0) {
    fail(ErrorCode::device, "{} has too few resources to run this {} with any group size",
         session_.target.name, build.descriptor.type());
  }
  code.adjustments.max_group = code.target.max_group;
  generate_code(build, code);
}

Generated CodeMaker::generate_with_hints(const detail::Build& build, OpCode& code) {
  code.adjustments.hints.clear();
  Generated plain = generate(build.descriptor, code.target, build.tuning.hint, build.tuning.by_part);
  if (!code.entry.variant.empty()) return plain;
  if (code.tuned) {
    Generated tuned = generate(build.descriptor, code.target, {}, code.tuned->hints);
    // The record may come from another version of Kiln, whose regions had other keys.
    code.tuned->regions = detail::hints_by_region(plain, tuned, code.tuned->hints);
    return tuned;
  }
  if (!region_tunings_) region_tunings_.emplace(disk_, code.entry.device);
  const std::vector<Schedule> hints = region_tunings_->hints_for(plain);
  try {
    if (hints.empty()) return plain;
    Generated hinted = generate(build.descriptor, code.target, {}, hints);
    code.adjustments.hints = hints;
    return hinted;
  } catch (const Error& error) {
    // Another op's hint must not cost this one its kernel.
    if (error.code() != ErrorCode::unsupported) throw;
  }
  return plain;
}

void CodeMaker::generate_code(const detail::Build& build, OpCode& code) {
  code.generated = generate_with_hints(build, code);
  // Whoever forces a target is testing its source, and wants to see any fault.
  while (!build.tuning.target) {
    const auto unsound = std::ranges::find_if(code.generated.features, [&](Feature feature) {
      return code.target.has(feature) && !verdicts_.is_sound(feature);
    });
    if (unsound == code.generated.features.end()) break;
    code.target.features.erase(*unsound);
    code.adjustments.left_out.insert(*unsound);
    code.generated = generate_with_hints(build, code);
  }
  code.entry.code_key = cache::digest({comparable_code(code.generated, build.descriptor.type()),
                                       build_options(session_, code.generated.features), code.entry.device});
  // Named after their code, kernels can be found in whichever program they were compiled.
  tag_kernels(code.generated, code.entry.code_key.substr(0, 12));
  code.entry.plan = detail::with_adjustments(to_json(code.generated.plan), code.adjustments);
  if (code.tuned) code.entry.plan = detail::with_tuning(code.entry.plan, *code.tuned);
}

detail::Tuning tuning_behind(const detail::Build& build, const OpCode& code) {
  detail::Tuning tuning = build.tuning;
  detail::Adjustments adjustments = detail::adjustments_in(code.entry.plan);
  tuning.target = code.target;
  if (adjustments.max_group > 0) tuning.target->max_group = adjustments.max_group;
  for (const Feature feature : adjustments.left_out) tuning.target->features.erase(feature);
  if (!adjustments.hints.empty()) tuning.by_part = std::move(adjustments.hints);
  return tuning;
}

}  // namespace kiln::opencl
