// Devices and runtimes.
#include <cstring>

#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

std::vector<kiln_device_info> views_of(const std::vector<DeviceInfo>& devices) {
  std::vector<kiln_device_info> views(devices.size());
  std::ranges::transform(devices, views.begin(), view_of);
  return views;
}

RuntimeOptions given_or_default(const kiln_options* options) {
  return options != nullptr ? options->value : RuntimeOptions{};
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_devices {
  std::vector<kiln::DeviceInfo> value;
  std::vector<kiln_device_info> views = views_of(value);
};

kiln_status kiln_devices_list(kiln_devices** devices) {
  return give(devices, "devices", kiln::devices);
}

void kiln_devices_release(kiln_devices* devices) {
  delete devices;
}

size_t kiln_devices_count(const kiln_devices* devices) {
  return devices != nullptr ? devices->views.size() : 0;
}

const kiln_device_info* kiln_devices_at(const kiln_devices* devices, size_t index) {
  return index < kiln_devices_count(devices) ? &devices->views[index] : nullptr;
}

kiln_status kiln_runtime_create(const kiln_options* options, kiln_runtime** runtime) {
  return give(runtime, "runtime", [&] { return kiln::Runtime(given_or_default(options)); });
}

kiln_status kiln_runtime_adopt(cl_command_queue queue, const kiln_options* options, kiln_runtime** runtime) {
  return give(runtime, "runtime", [&] {
    if (queue == nullptr) refuse_null("queue");
    return kiln::Runtime(queue, given_or_default(options));
  });
}

void kiln_runtime_release(kiln_runtime* runtime) {
  delete runtime;
}

const kiln_device_info* kiln_runtime_device(const kiln_runtime* runtime) {
  return runtime != nullptr ? &runtime->device : nullptr;
}

cl_command_queue kiln_runtime_native_queue(const kiln_runtime* runtime) {
  return runtime != nullptr ? runtime->value.native_queue() : nullptr;
}

kiln_status kiln_runtime_counters(const kiln_runtime* runtime, kiln_counters* counters) {
  return guarded([&] {
    const kiln::Counters now = required(runtime, "runtime").value.counters();
    const size_t size = required(counters, "counters").struct_size;
    check_struct_size(size, sizeof(kiln_counters), "counters");
    // Counters that only a later header has read as 0.
    std::memset(counters, 0, size);
    *counters = {size,
                 now.compiled,
                 now.cache_hits,
                 now.memory_hits,
                 now.launches,
                 now.cache_misses,
                 now.compile_seconds,
                 now.load_seconds,
                 now.blocking_compiles,
                 now.background_compiles,
                 now.remote_hits};
  });
}

kiln_status kiln_runtime_check(kiln_runtime* runtime) {
  return guarded([&] { required(runtime, "runtime").value.check(); });
}

kiln_status kiln_runtime_finish(kiln_runtime* runtime) {
  return guarded([&] { required(runtime, "runtime").value.finish(); });
}
