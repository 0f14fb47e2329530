#include "runtime/tuning/trial_compiler.h"

#include "cache/bundle.h"
#include "runtime/core/runtime_state.h"
#include "runtime/opencl/backend.h"

namespace kiln::tuning {
namespace {

RuntimeOptions on_the_cpu(RuntimeOptions options) {
  options.device = "cpu";
  return options;
}

}  // namespace

RuntimeOptions without_caches(RuntimeOptions options) {
  options.use_disk_cache = false;
  options.bundles.emplace();
  options.trust_keys.emplace();
  options.remote.url = "";
  options.may_compile = true;
  return options;
}

TrialCompiler::TrialCompiler(const Runtime& runtime)
    : runtime_(runtime),
      cpu_(on_the_cpu(state_of(runtime).settings)),
      target_(opencl::target_of(runtime.native_queue())) {}

std::vector<StoredBuild> TrialCompiler::store_and_load(std::vector<BuildRequest> requests) const {
  RuntimeOptions options = state_of(runtime_).settings;
  std::string warning;
  options.on_warning = [&](std::string_view message) { warning = message; };
  std::vector<StoredBuild> builds(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i].copy = &builds[i].cached;
  // Each step has a runtime of its own, so that it finds no program in memory.
  const std::vector<BuildResult> compiled =
      compile_together(Runtime(runtime_.native_queue(), options), requests);

  cache::BundleWriter writer;
  for (const StoredBuild& build : builds)
    writer.add(build.cached.plans, build.cached.blob ? &*build.cached.blob : nullptr);
  const std::string bundle = std::move(writer).finish();
  options.may_compile = false;
  Runtime loader(runtime_.native_queue(), options);
  loader.add_bundle(bundle.data(), bundle.size());
  const std::vector<BuildResult> loaded = compile_together(loader, requests);

  for (std::size_t i = 0; i < builds.size(); ++i) {
    builds[i].compiled = compiled[i];
    builds[i].loaded = compiled[i].plan ? loaded[i] : compiled[i];
    if (compiled[i].plan && !loaded[i].plan)
      builds[i].loaded.error = "its binary cannot be loaded: " + warning;
  }
  return builds;
}

}  // namespace kiln::tuning
