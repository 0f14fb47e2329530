// The commands of `kiln`. Each returns an exit status.
#pragma once

#include <string>
#include <vector>

#include <kiln/runtime.h>

#include "generator/descriptor/json_text.h"

namespace kiln::tools {

struct CommonArguments {
  RuntimeOptions runtime;
  bool json = false;
};

struct RunArguments {
  std::string descriptor;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct ExtractArguments {
  std::string model;
  std::vector<std::string> dims;
  std::string output;
  std::string constants;
};

struct PrewarmArguments {
  std::string manifest;
  bool check = false;
};

struct BenchArguments {
  std::string cases;
  std::string group;
  std::string size;
  std::vector<std::string> names;
  std::vector<std::string> schedules;
  std::size_t offset = 0;
};

int list_devices(const CommonArguments& common);
int run_op(const CommonArguments& common, const RunArguments& arguments);
int extract_model(const CommonArguments& common, const ExtractArguments& arguments);
int prewarm(const CommonArguments& common, const PrewarmArguments& arguments);
int bench(const CommonArguments& common, const BenchArguments& arguments);
int cache_stats(const CommonArguments& common);
int cache_list(const CommonArguments& common);

/// The members that the JSON results of `run` and `prewarm` share.
Json summary_of(const Runtime& runtime);
void print_json(const Json& value);

}  // namespace kiln::tools
