// `kiln prewarm` and `kiln cache`. Each returns an exit status.
#pragma once

#include <string>
#include <vector>

#include "tools/common/common_arguments.h"
#include "tools/common/model_arguments.h"

namespace kiln::tools {

/// Stand-ins for this machine's device and caches.
struct LookUpArguments {
  std::string fingerprint;
  std::vector<std::string> bundles;
};

struct PrewarmArguments {
  std::vector<std::string> manifests;
  ModelArguments model;
  bool check = false;
  bool from_cache = false;
  std::size_t jobs = 0;
  std::size_t batch_size = 0;
  LookUpArguments look_up;
};

struct ExplainArguments {
  std::string descriptor;
  LookUpArguments look_up;
};

struct PruneArguments {
  double older_than_days = -1;
  bool stale = false;
  bool unpin = false;
};

/// Which entries to ship. By default, all.
struct Selection {
  std::vector<std::string> manifests;
  ModelArguments model;
  bool only_pinned = false;
};

struct ExportArguments {
  std::string file;
  Selection selection;
};

int prewarm(const CommonArguments& common, const PrewarmArguments& arguments);
/// These three read the file named, or else the cache.
int cache_stats(const CommonArguments& common, const std::string& named);
int cache_list(const CommonArguments& common, const std::string& named);
int cache_verify(const CommonArguments& common, const std::string& named);
int cache_prune(const CommonArguments& common, const PruneArguments& arguments);
int cache_clear(const CommonArguments& common);
int cache_explain(const CommonArguments& common, const ExplainArguments& arguments);
int cache_export(const CommonArguments& common, const ExportArguments& arguments);
int cache_import(const CommonArguments& common, const std::string& file);

}  // namespace kiln::tools
