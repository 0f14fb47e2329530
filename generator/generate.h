// From a descriptor to OpenCL C. Its ops have made a flow (flow/flow.h), which fuse/ lowers to regions
// (ir/ir.h). schedule/ cuts those into passes and gives each a schedule, and emit/ fills its skeleton.
#pragma once

#include <set>
#include <string>
#include <vector>

#include <kiln/descriptor.h>

#include "generator/emit/definition.h"
#include "generator/schedule/launch.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln {

struct Generated {
  /// One OpenCL C 1.2 program with every kernel of the plan. Built as 2.0 or 3.0, it also gets Khronos's
  /// sub-groups and dot products.
  std::string source;
  LaunchPlan plan;
  /// All the code of `source` in parts, so that several ops can be put into one program.
  std::vector<emit::Definition> helpers;
  std::vector<emit::Definition> kernels;
  /// For each launch, the nodes of a graph that it has a part of.
  std::vector<std::set<int>> origins;
  /// For each launch, its Pass::part.
  std::vector<int> parts;
  /// For each launch, the regions that it runs, checks included.
  std::vector<std::vector<ir::Region>> regions;
  Features features;  ///< Those that its kernels use.
};

/// A pure function of its arguments. Each family of regions is a part, which takes its hint from `by_part`,
/// or else `hint`.
Generated generate(const Descriptor& descriptor, const Target& target, const Schedule& hint = {},
                   const std::vector<Schedule>& by_part = {});

}  // namespace kiln
