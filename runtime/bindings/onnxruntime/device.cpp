#include "runtime/bindings/onnxruntime/device.h"

#include "runtime/bindings/onnxruntime/compiled_model.h"

namespace kiln::provider {

void SharedRuntime::add_bundle(std::string_view image) {
  const std::string digest = digest_of(image);
  const std::lock_guard lock(mutex_);
  if (bundle_digests_.contains(digest)) return;
  runtime.add_bundle(image.data(), image.size());
  bundle_digests_.insert(digest);
}

Device::Device(DeviceInfo listed, int number, const OrtLogger* logger)
    : info(std::move(listed)),
      memory_info(info.id == "cpu" ? Ort::MemoryInfo(nullptr)
                                   : Ort::MemoryInfo("Kiln", OrtMemoryInfoDeviceType_GPU, vendor_id, number,
                                                     OrtDeviceMemoryType_DEFAULT, 0, OrtDeviceAllocator)),
      logger_(logger) {}

DeviceMemory& Device::memory() {
  std::call_once(opened_, [&] {
    RuntimeOptions options{.device = info.id, .use_disk_cache = false, .may_compile = false};
    options.bundles.emplace();
    options.remote.url = "";
    memory_.emplace(Runtime(options));
  });
  return memory_.value();
}

std::shared_ptr<SharedRuntime> Device::runtime_for(const Settings& settings) {
  const std::lock_guard lock(mutex_);
  std::erase_if(runtimes_, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<SharedRuntime> shared = runtimes_[settings.runtime_key].lock()) return shared;
  RuntimeOptions options = settings.runtime;
  options.device = info.id;
  options.on_warning = [logger = logger_](std::string_view message) {
    log(logger, ORT_LOGGING_LEVEL_WARNING, message);
  };
  auto made = std::make_shared<SharedRuntime>(has_memory() ? Runtime(memory().runtime.native_queue(), options)
                                                           : Runtime(options));
  runtimes_[settings.runtime_key] = made;
  return made;
}

}  // namespace kiln::provider
