// `kiln tune` and `kiln selftest`. Each returns an exit status.
#pragma once

#include <string>
#include <vector>

#include "tools/common/common_arguments.h"
#include "tools/common/model_arguments.h"

namespace kiln::tools {

struct TrialArguments {
  std::vector<std::string> manifests;
  ModelArguments model;
  double timeout = 60;
};

struct TuneArguments : TrialArguments {
  double budget = 0;
  bool again = false;
};

struct SelftestArguments : TrialArguments {
  std::vector<std::string> cases;
};

int tune(const CommonArguments& common, const TuneArguments& arguments);
int selftest(const CommonArguments& common, const SelftestArguments& arguments);

}  // namespace kiln::tools
