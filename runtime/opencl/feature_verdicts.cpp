#include "runtime/opencl/feature_verdicts.h"

#include <fmt/format.h>

#include "cache/crash_marks.h"
#include "cache/digest.h"
#include "runtime/opencl/feature_check.h"

namespace kiln::opencl {

bool FeatureVerdicts::is_sound(Feature feature) {
  // On NVIDIA these are instructions of PTX, which Kiln's own tests run.
  if (session_.target.takes_ptx && (feature == Feature::sub_groups || feature == Feature::dot_products))
    return true;
  const std::lock_guard lock(mutex_);
  if (!known_.contains(feature)) known_.emplace(feature, find_out(feature));
  return known_.at(feature);
}

bool FeatureVerdicts::find_out(Feature feature) {
  const FeatureCheck check(session_.target, feature);
  const std::string key = cache::digest({check.source(), fingerprint_});
  if (const std::optional<bool> stored = disk_.find_verdict(key)) return *stored;
  // Such a process finds only binaries whose maker has checked the feature.
  if (!may_compile_) return true;

  const auto warn = [&](std::string_view fault) {
    on_warning_(fmt::format("{} will run without the feature {}, as {:.500}", session_.target.name,
                            name_of(feature), fault));
  };
  // One death may have had any cause, as phones end their apps at will.
  cache::CrashMarks first(disk_.lease_file(), key);
  cache::CrashMarks second(disk_.lease_file(), cache::digest({key, "again"}));
  std::string fault = "two processes died while checking it";
  if (!second.has_crashed()) {
    (first.has_crashed() ? second : first).mark();
    try {
      fault = check.fault_on(session_);
    } catch (const Error& error) {
      // It may pass, as a lack of memory does, so the next process checks again.
      warn(fmt::format("it cannot be checked: {}", error.what()));
      return false;
    }
  }
  if (!fault.empty()) warn(fault);
  disk_.put_verdict(key, fault.empty());
  return fault.empty();
}

}  // namespace kiln::opencl
