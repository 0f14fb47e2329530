#include "runtime/core/device_choice.h"

#include <algorithm>
#include <utility>

#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "runtime/core/settings.h"
#include "runtime/cpu/backend.h"
#include "runtime/opencl/backend.h"
#include "runtime/process/cores.h"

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

/// What follows `opencl:`, or nothing for `auto` and `cpu`.
std::optional<std::string_view> opencl_part(std::string_view choice) {
  const std::size_t colon = choice.find(':');
  if (fold_name(choice.substr(0, colon)) == "opencl")
    return colon == std::string_view::npos ? "" : choice.substr(colon + 1);
  if (fold_name(choice) == "cpu" || fold_name(choice) == "auto") return std::nullopt;
  refuse("unknown device \"{}\"; expected auto, cpu, opencl, or opencl: with an index or part of a name",
         excerpt(choice));
}

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found = opencl::list_devices();
  found.push_back(cpu::describe(available_cores()));
  return found;
}

DeviceInfo find_device(const std::string& choice) {
  const RuntimeOptions options = detail::resolved({.device = choice});
  if (const auto part = opencl_part(options.device)) return opencl::find_device(*part);
  const auto is_gpu = [](const DeviceInfo& device) {
    return device.kind == "gpu" && opencl::can_serve(device, true);
  };
  if (fold_name(options.device) == "auto" && std::ranges::any_of(opencl::list_devices(), is_gpu))
    return opencl::find_device("");
  return cpu::describe(available_cores());
}

std::unique_ptr<detail::Backend> detail::open_chosen_backend(const RuntimeOptions& options) {
  if (const auto part = opencl_part(options.device)) return opencl::open_backend(*part, options);
  std::unique_ptr<Backend> gpu = fold_name(options.device) == "auto" ? open_any_gpu(options) : nullptr;
  return gpu ? std::move(gpu) : cpu::open_backend(options);
}

}  // namespace kiln
