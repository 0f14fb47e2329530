#include "runtime/core/device_choice.h"

#include <utility>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/cpu/backend.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/opencl/backend.h"

namespace kiln {
namespace {

/// Null if none can be used. A driver may list a GPU and yet not open it, as when another process holds it.
std::unique_ptr<detail::Backend> open_any_gpu(const RuntimeOptions& options) {
  std::vector<std::string> choices;
  for (const DeviceInfo& device : opencl::list_devices()) {
    if (device.kind == "gpu" && opencl::can_serve(device, *options.may_compile))
      choices.push_back(device.id.substr(device.id.find(':') + 1));
  }
  // The best goes first.
  if (choices.size() > 1) choices.insert(choices.begin(), "");
  bool has_warned = false;
  for (const std::string& choice : choices) {
    try {
      return opencl::open_backend(choice, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::device) throw;
      if (!std::exchange(has_warned, true))
        options.on_warning(fmt::format("auto passes over a GPU whose driver fails: {}", error.what()));
    }
  }
  return nullptr;
}

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = opencl::list_devices();
  found.push_back(cpu::describe(cpu::available_cores()));
  return found;
}

std::unique_ptr<detail::Backend> detail::open_chosen_backend(const RuntimeOptions& options) {
  const std::string_view choice = options.device;
  const std::size_t colon = choice.find(':');
  if (fold_name(choice.substr(0, colon)) == "opencl") {
    return opencl::open_backend(colon == std::string_view::npos ? "" : choice.substr(colon + 1), options);
  }
  if (fold_name(choice) == "cpu") return cpu::open_backend(options);
  if (fold_name(choice) != "auto") {
    refuse("unknown device \"{}\"; expected auto, cpu, opencl, or opencl: with an index or part of a name",
           excerpt(choice));
  }
  std::unique_ptr<Backend> gpu = open_any_gpu(options);
  return gpu ? std::move(gpu) : cpu::open_backend(options);
}

}  // namespace kiln
