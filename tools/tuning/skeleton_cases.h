#pragma once

#include <string>
#include <vector>

#include <kiln/descriptor.h>

namespace kiln::tools {

/// A small op that takes one path through one skeleton.
struct SkeletonCase {
  std::string name;
  std::string target;
  std::string hint;
  /// Text that the source has only if the path was taken.
  std::string evidence;
  Descriptor descriptor;
};

std::vector<SkeletonCase> skeleton_cases();
/// Those among them that are contractions.
std::vector<SkeletonCase> product_cases();
std::vector<SkeletonCase> algorithm_cases();

}  // namespace kiln::tools
