#include "tools/tuning/sized_ops.h"

#include <algorithm>
#include <set>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "runtime/tuning/sizes.h"

namespace kiln::tools {
namespace {

const std::string& users_name(const ManifestEntry& entry, const std::string& name) {
  return entry.own_names.contains(name) ? entry.own_names.at(name) : name;
}

void give_sizes(SizedOp& op, const Descriptor& descriptor, const Sizes& given,
                const std::vector<Descriptor>& manifest, OpenNames open_names) {
  const bool is_recorded_form = op.own_names.empty() && tuning::has_anonymous_names(descriptor);
  for (const std::string& name : descriptor.names()) {
    const std::string& flag = given.contains(name) ? name : users_name(op, name);
    if (given.contains(flag)) {
      op.sizes[name] = given.at(flag);
    } else if (open_names == OpenNames::only_of_forms && !is_recorded_form) {
      refuse("it needs a value for \"{0}\"; pass --dim {0}=N", excerpt(flag));
    }
  }
  op.sizes = tuning::sample_sizes(descriptor, manifest, op.sizes);
  if (!op.sizes.empty()) descriptor.bind(op.sizes);
}

}  // namespace

std::vector<SizedOp> read_sized_ops(const std::vector<std::string>& paths, const ModelArguments& model,
                                    OpenNames open_names) {
  const Sizes given = model.sizes();
  Sizes unused = given;
  std::vector<SizedOp> ops;
  std::set<std::string> seen;
  std::size_t position = 0;
  const std::vector<ManifestEntry> entries = read_manifests(paths, model, Baking::where_needed);
  std::vector<Descriptor> manifest;
  for (const ManifestEntry& entry : entries) {
    if (entry.descriptor) manifest.push_back(*entry.descriptor);
  }
  for (const ManifestEntry& entry : entries) {
    SizedOp op{entry, ++position};
    if (entry.descriptor) {
      for (const std::string& name : entry.descriptor->names()) unused.erase(name);
      for (const auto& [name, own] : entry.own_names) unused.erase(own);
      for (const auto& [name, size] : entry.baked_dims) unused.erase(name);
      if (!seen.insert(anonymous(*entry.descriptor).json()).second) continue;
      try {
        give_sizes(op, *entry.descriptor, given, manifest, open_names);
      } catch (const Error& error) {
        op.descriptor.reset();
        op.error = error.what();
      }
    } else {
      unused.clear();  // They may be its names.
    }
    ops.push_back(std::move(op));
  }
  if (!unused.empty()) refuse("--dim {}: no op has an extent of that name", excerpt(unused.begin()->first));
  return ops;
}

}  // namespace kiln::tools
