#pragma once

#include <string>

#include <kiln/descriptor.h>

#include "generator/launch.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

struct Generated {
  std::string source;  ///< One OpenCL C 1.2 program with every kernel of the plan.
  LaunchPlan plan;
};

/// A pure function of its arguments.
Generated generate(const Descriptor& descriptor, const Target& target, const Schedule& wish = {});

}  // namespace kiln
