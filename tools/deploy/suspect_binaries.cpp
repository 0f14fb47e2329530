#include "tools/deploy/suspect_binaries.h"

#include <nlohmann/json.hpp>

#include "cache/bundle.h"
#include "cache/crash_marks.h"
#include "generator/base/fail.h"
#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/stopwatch.h"
#include "runtime/tuning/trial_compiler.h"
#include "tools/common/child_messages.h"
#include "tools/common/messages.h"
#include "tools/deploy/chosen_device.h"

namespace kiln::tools {
namespace {

/// Loads each plan from `blob` and from nowhere else. False if this machine could not have a use for them.
bool load_alone(RuntimeOptions options, std::vector<cache::PlanEntry> plans, const cache::Blob& blob) {
  const std::vector<DeviceInfo> all = devices();
  const auto device = std::ranges::find(all, plans[0].device, detail::fingerprint_of);
  std::erase_if(plans, [](const cache::PlanEntry& entry) { return entry.abi != kernel_abi_version; });
  if (device == all.end() || plans.empty()) return false;
  options = tuning::without_caches(std::move(options));
  options.device = device->id;
  options.may_compile = false;
  options.on_warning = [](std::string_view /*message*/) {};
  for (cache::PlanEntry& entry : plans) {
    entry.variant.clear();
    entry.key = detail::plan_key(entry);
  }
  cache::BundleWriter writer;
  writer.add(plans, &blob);
  const std::string bundle = std::move(writer).finish();
  Runtime runtime(options);
  runtime.add_bundle(bundle.data(), bundle.size());
  for (const cache::PlanEntry& entry : plans) build_into_cache(runtime, Descriptor::parse(entry.descriptor));
  return true;
}

/// As load_alone, in a child process.
bool load_in_child(const RuntimeOptions& options, const std::vector<cache::PlanEntry>& plans,
                   const cache::Blob& blob) {
  constexpr double most_seconds = 60;
  const detail::Stopwatch watch;
  bool was_loaded = false;
  std::string fault;
  const auto load = [&](const Send& send) {
    try {
      send(load_alone(options, plans, blob));
    } catch (const Error& error) {
      send(error.code() == ErrorCode::not_cached ? "the driver rejects it" : error.what());
    }
  };
  const auto on_message = [&](std::size_t /*child*/, const Json& message) {
    was_loaded = message == true;
    if (message.is_string()) fault = message;
  };
  const auto on_end = [&](std::size_t /*child*/, const std::string& death) {
    if (!death.empty()) fault = death;
  };
  run_children(1, load, on_message, on_end, [&] { return watch.seconds() > most_seconds; });
  if (fault.empty()) return was_loaded;
  fail(ErrorCode::device,
       "a process died while loading the binary of plan {:.12}, and it fails again ({}); "
       "`kiln prewarm --from-cache` rebuilds it",
       plans[0].key, fault);
}

}  // namespace

void retry_marked_binaries(const RuntimeOptions& options, const detail::CacheLayers& layers,
                           cache::Reader& source, std::vector<cache::PlanEntry> plans) {
  std::erase_if(plans, [&](const cache::PlanEntry& entry) { return !layers.has_crashed(entry.blob_key); });
  cache::for_each_blob(source, plans,
                       [&](const std::vector<cache::PlanEntry>& users, const cache::Blob* blob) {
                         if (blob == nullptr) return;
                         if (load_in_child(options, users, *blob)) {
                           cache::CrashMarks(layers.store->lease_file(), blob->key).pardon();
                         } else {
                           warn(
                               fmt::format("a process died while loading the binary of plan {:.12}, whose "
                                           "device is not here to try it again",
                                           users[0].key));
                         }
                       });
}

}  // namespace kiln::tools
