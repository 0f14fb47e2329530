// What the commands that copy entries share.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "cache/reader.h"
#include "generator/json/json_text.h"
#include "tools/deploy/commands.h"

namespace kiln::tools {

/// Counts what is copied.
struct TransferSummary {
  void add(const std::vector<cache::PlanEntry>& entries, const cache::Blob* blob);
  Json json() const;
  void print(std::string_view heading) const;
  void report(const CommonArguments& common, std::string_view verb, const std::string& file) const;

  std::set<std::string> plans;
  std::set<std::string> blobs;
  std::set<std::string> devices;
  std::size_t damaged = 0;
};

/// The place of each descriptor, by the form that the cache has. Refuses a bad one.
std::map<std::string, std::string> wanted_descriptors(const std::vector<std::string>& manifests,
                                                      const ModelArguments& model);

using TakePlans = std::function<void(const std::vector<cache::PlanEntry>&, const cache::Blob*)>;

/// Gives `take` what a look-up could find of the selection, in the cache and in the bundles under it. Fails
/// if that is nothing, if it lacks an op of a manifest, or if damage has cost any of it. `verb` is for
/// messages.
TransferSummary gather(const CommonArguments& common, const Selection& selection, std::string_view verb,
                       const TakePlans& take);

}  // namespace kiln::tools
