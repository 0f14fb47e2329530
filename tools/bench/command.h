// `kiln bench`.
#pragma once

#include <string>
#include <vector>

#include "tools/common/common_arguments.h"
#include "tools/common/model_arguments.h"

namespace kiln::tools {

struct BenchArguments {
  std::string cases;
  ModelArguments model;
  std::string group;
  std::string size;
  std::vector<std::string> names;
  std::vector<std::string> schedules;
  bool names_batch = false;
  bool names_innermost = false;
  std::size_t offset = 0;
  bool beside_default = false;
  bool beside_unfused = false;
};

/// Returns an exit status.
int bench(const CommonArguments& common, const BenchArguments& arguments);

}  // namespace kiln::tools
