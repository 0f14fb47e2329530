// The generator's code for one device, adjusted to what tuning and the driver's faults have shown.
#pragma once

#include <optional>

#include "cache/entry.h"
#include "generator/generate.h"
#include "runtime/caching/disk_cache.h"
#include "runtime/caching/region_tunings.h"
#include "runtime/caching/tuning_record.h"
#include "runtime/opencl/feature_verdicts.h"
#include "runtime/opencl/session.h"
#include "runtime/plans/build.h"

namespace kiln::opencl {

/// An op's code, with the entry that stores its plan.
struct OpCode {
  Target target;
  cache::PlanEntry entry = {};
  Generated generated = {};
  std::optional<detail::TuningRecord> tuned = {};
  detail::Adjustments adjustments = {};
};

/// It serves one batch, on that batch's thread.
class CodeMaker {
 public:
  CodeMaker(const Session& session, detail::DiskCache& disk, FeatureVerdicts& verdicts)
      : session_(session), disk_(disk), verdicts_(verdicts) {}

  /// `code` must have its target, and its entry's key with the key's parts. It gets the rest, except for the
  /// key of a blob. The code uses no feature that has failed its check.
  void make(const detail::Build& build, OpCode& code);
  /// Makes it again, after a kernel's registers did not allow its group size. Throws if no size is left.
  void halve_groups(const detail::Build& build, OpCode& code);

 private:
  void generate_code(const detail::Build& build, OpCode& code);
  /// Without hints of its own, an op takes what tuning found for it, or else for regions equal to its own.
  Generated generate_with_hints(const detail::Build& build, OpCode& code);

  const Session& session_;
  detail::DiskCache& disk_;
  FeatureVerdicts& verdicts_;
  /// They are read at the first miss that needs them.
  std::optional<detail::RegionTunings> region_tunings_;
};

/// What gives the plan of `code.entry` again, wherever that came from.
detail::Tuning tuning_behind(const detail::Build& build, const OpCode& code);

}  // namespace kiln::opencl
