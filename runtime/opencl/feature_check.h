// Trying a feature against the portable form, since most drivers have never run Kiln's use of it.
#pragma once

#include <string>
#include <vector>

#include "generator/schedule/launch.h"
#include "runtime/opencl/session.h"

namespace kiln::opencl {

/// A few small ops that use one feature, on numbers that leave no room for rounding.
class FeatureCheck {
 public:
  FeatureCheck(const Target& target, Feature feature);

  /// What the verdict depends on, beside the driver.
  const std::string& source() const { return with_.source; }
  /// What is wrong, or an empty text. It throws if it cannot tell, as when the portable form fails too. It
  /// leaves the session's queue alone.
  std::string fault_on(const Session& session) const;

  struct Kernels {
    std::string source;
    std::vector<LaunchPlan> plans = {};
    Features features = {};
  };

 private:
  Target target_;
  Feature feature_;
  Kernels with_;  ///< The portable form is generated only for a check, as a stored verdict needs none.
};

}  // namespace kiln::opencl
