// The commands of `kiln` that have no folder of their own. Each returns an exit status.
#pragma once

#include <string>
#include <vector>

#include <kiln/profile.h>

#include "tools/common/common_arguments.h"
#include "tools/common/model_arguments.h"

namespace kiln::tools {

struct RunArguments {
  std::string descriptor;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  ModelArguments model;
};

struct ProfileArguments {
  std::string descriptor;
  std::vector<std::string> inputs;
  ModelArguments model;
  std::string trace;
  int runs = ProfileOptions().runs;
};

struct ExtractArguments {
  std::string path;
  ModelArguments model;
  std::string output;
  std::string constants;
};

int list_devices(const CommonArguments& common);
int run_op(const CommonArguments& common, const RunArguments& arguments);
int profile_op(const CommonArguments& common, const ProfileArguments& arguments);
int extract_model(const CommonArguments& common, const ExtractArguments& arguments);

}  // namespace kiln::tools
