#include <nlohmann/json.hpp>

#include "generator/descriptor/names.h"
#include "runtime/settings.h"
#include "tools/cli/commands.h"
#include "tools/common/files.h"
#include "tools/common/program.h"

namespace kiln::tools {

int prewarm(const CommonArguments& common, const PrewarmArguments& arguments) {
  const std::vector<Descriptor> manifest = parse_json_file(arguments.manifest, parse_manifest);
  if (manifest.empty()) refuse("{} has no descriptors", arguments.manifest);
  Runtime runtime(common.runtime);
  if (runtime.native_queue() == nullptr && fold_name(detail::resolved(common.runtime).device) == "auto") {
    fail(ErrorCode::device_not_found,
         "auto found no OpenCL GPU, so there is nothing to prewarm; for an OpenCL CPU, pass --device opencl");
  }

  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < manifest.size(); ++i) {
    // Loading an entry that is there shows that the driver still takes it.
    if (!arguments.check) with_context(fmt::format("entry {}", i + 1), [&] { runtime.compile(manifest[i]); });
    if (runtime.is_cached(manifest[i])) continue;
    missing.push_back(i + 1);
    fmt::print(stderr, "kiln: entry {} ({}) {}\n", i + 1, manifest[i].type(),
               arguments.check ? "is not in the cache" : "could not be stored");
  }

  if (common.json) {
    Json result = summary_of(runtime);
    result["descriptors"] = manifest.size();
    result["missing"] = missing;
    print_json(result);
  } else {
    fmt::print("{} of {} descriptors are cached for {}; kernels compiled: {}\n",
               manifest.size() - missing.size(), manifest.size(), runtime.device().name,
               runtime.counters().compiled);
  }
  return missing.empty() ? 0 : exit_failed;
}

}  // namespace kiln::tools
