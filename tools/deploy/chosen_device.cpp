#include "tools/deploy/chosen_device.h"

#include <map>

#include <nlohmann/json.hpp>

#include "generator/base/names.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/settings.h"
#include "runtime/opencl/backend.h"
#include "tools/common/device_json.h"
#include "tools/common/files.h"

namespace kiln::tools {
namespace {

std::vector<DeviceInfo> read_saved_devices(std::string_view text) {
  std::vector<DeviceInfo> saved;
  read_json_list(text, [&](const Json& entry) {
    const DeviceInfo device = read_saved_device(entry);
    if (device.id == "cpu" || !device.unusable.empty()) return;
    if (device.process_bits == 0)
      refuse("it does not name the chip of {}; save `kiln devices --json` again, with this version of Kiln",
             device.name);
    saved.push_back(device);
  });
  if (saved.empty()) refuse("it has no OpenCL device that Kiln can use");
  return saved;
}

/// The saved list does not say enough to tell which of two GPUs is the best, so that is never guessed.
DeviceInfo choose_saved_device(const std::vector<DeviceInfo>& saved, const std::string& choice) {
  const std::size_t colon = choice.find(':');
  const std::string kind = fold_name(choice.substr(0, colon));
  if (!kind.empty() && kind != "auto" && kind != "opencl")
    refuse("with --fingerprint, --device must be opencl: with an index or part of a name");
  const std::string part = colon == std::string::npos ? "" : choice.substr(colon + 1);
  const bool has_gpu = std::ranges::count(saved, "gpu", &DeviceInfo::kind) > 0;
  std::map<std::string, DeviceInfo> chosen;
  std::vector<std::string> names;
  for (const DeviceInfo& device : saved) {
    names.push_back(fmt::format("{} ({})", device.id, device.name));
    if (part.empty() ? !has_gpu || device.kind == "gpu" : opencl::matches(device, part))
      chosen.emplace(detail::fingerprint_of(device), device);
  }
  if (chosen.size() != 1) refuse("choose one of its devices with --device: {}", fmt::join(names, ", "));
  return chosen.begin()->second;
}

}  // namespace

Runtime open_for_deployment(const RuntimeOptions& options, std::string_view purpose) {
  Runtime runtime(options);
  if (runtime.native_queue() == nullptr && fold_name(options.device) == "auto") {
    fail(ErrorCode::device_not_found,
         "auto found no OpenCL GPU that Kiln can use, so there is nothing to {}; `kiln devices` lists what "
         "there is, and --device opencl takes an OpenCL CPU",
         purpose);
  }
  return runtime;
}

bool build_into_cache(const Runtime& runtime, const Descriptor& descriptor, cache::CachedProgram* copy) {
  const std::uint64_t before = runtime.counters().compiled;
  std::exception_ptr error;
  const auto on_done = [&](auto /*executable*/, const std::exception_ptr& failure) { error = failure; };
  const auto build = std::make_shared<detail::Build>(detail::Build{descriptor, on_done, detail::Goal::store});
  build->copy = copy;
  detail::run_build(*state_of(runtime).backend, build);
  if (error) std::rethrow_exception(error);
  return runtime.counters().compiled > before;
}

RuntimeOptions options_for(const CommonArguments& common, const LookUpArguments& arguments) {
  RuntimeOptions options = detail::resolved(common.runtime);
  if (arguments.bundles.empty()) return options;
  for (const std::string& bundle : arguments.bundles) {
    if (!std::filesystem::exists(bundle)) refuse("cannot read {}: No such file or directory", bundle);
  }
  options.use_disk_cache = false;
  options.bundles.emplace(arguments.bundles.begin(), arguments.bundles.end());
  return options;
}

DeviceInfo device_for(const CommonArguments& common, const LookUpArguments& arguments) {
  if (arguments.fingerprint.empty()) return open_for_deployment(options_for(common, arguments)).device();
  return parse_json_file(arguments.fingerprint, [&](std::string_view text) {
    return choose_saved_device(read_saved_devices(text), common.runtime.device);
  });
}

}  // namespace kiln::tools
