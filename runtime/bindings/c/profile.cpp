// Profiling a plan, and reading the result.
#include <utility>

#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {

ProfileViews::ProfileViews(const Profile& profile) : table(profile.table()), trace(profile.trace()) {
  nodes.reserve(profile.launches.size());
  for (const LaunchProfile& launch : profile.launches) {
    std::vector<const char*>& names = nodes.emplace_back();
    for (const std::string& node : launch.nodes) names.push_back(node.c_str());
    launches.push_back({launch.kernel.c_str(), names.data(), names.size(), launch.positions.data(),
                        launch.positions.size(), launch.start_us, launch.us, launch.bytes,
                        launch.operations});
  }
}

ProfileOptions profile_options(const kiln_profile_options* options) {
  const std::int64_t runs = read_struct(options, "options").runs;
  if (!std::in_range<int>(runs)) refuse("options->runs is {}, which is out of range", runs);
  return runs == 0 ? ProfileOptions{} : ProfileOptions{static_cast<int>(runs)};
}

}  // namespace kiln::c

using namespace kiln::c;

kiln_status kiln_runtime_profile(const kiln_runtime* runtime, const kiln_plan* plan,
                                 kiln_tensor* const* inputs, size_t input_count,
                                 const kiln_profile_options* options, kiln_profile** profile) {
  return give(profile, "profile", [&] {
    return kiln::profile(required(runtime, "runtime").value, required(plan, "plan").value,
                         values_of(inputs, input_count, "inputs"), profile_options(options));
  });
}

void kiln_profile_release(kiln_profile* profile) {
  delete profile;
}

const char* kiln_profile_device(const kiln_profile* profile) {
  return profile != nullptr ? profile->value.device.c_str() : nullptr;
}

double kiln_profile_us(const kiln_profile* profile) {
  return profile != nullptr ? profile->value.us : 0;
}

size_t kiln_profile_launch_count(const kiln_profile* profile) {
  return profile != nullptr ? profile->views.launches.size() : 0;
}

const kiln_launch_profile* kiln_profile_at(const kiln_profile* profile, size_t index) {
  return index < kiln_profile_launch_count(profile) ? &profile->views.launches[index] : nullptr;
}

const char* kiln_profile_table(const kiln_profile* profile) {
  return profile != nullptr ? profile->views.table.c_str() : nullptr;
}

const char* kiln_profile_trace(const kiln_profile* profile) {
  return profile != nullptr ? profile->views.trace.c_str() : nullptr;
}
