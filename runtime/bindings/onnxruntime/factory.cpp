// The library's entry points, and the devices that it offers.
#include <kiln/version.h>

#include "runtime/bindings/onnxruntime/provider.h"
#include "runtime/bindings/onnxruntime/transfers.h"

namespace kiln::provider {
namespace {

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtLogger* logger) : OrtEpFactory{}, logger_(logger) {
    ort_version_supported = api_version;
    GetName = [](const OrtEpFactory* /*self*/) noexcept { return provider_name; };
    GetVendor = [](const OrtEpFactory* /*self*/) noexcept { return "Kiln"; };
    GetVendorId = [](const OrtEpFactory* /*self*/) noexcept { return vendor_id; };
    GetVersion = [](const OrtEpFactory* /*self*/) noexcept { return KILN_VERSION; };
    IsStreamAware = [](const OrtEpFactory* /*self*/) noexcept { return false; };
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* /*found*/,
                             std::size_t /*found_count*/, OrtEpDevice** offers, std::size_t room,
                             std::size_t* count) noexcept {
      return guarded([&] { of(self).offer_devices({offers, room}, *count); });
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const* chosen,
                  const OrtKeyValuePairs* const* /*metadata*/, std::size_t count,
                  const OrtSessionOptions* options, const OrtLogger* session_logger, OrtEp** made) noexcept {
      return guarded([&] {
        *made = std::make_unique<Provider>(of(self).device_for({chosen, count}), Settings(options),
                                           session_logger)
                    .release();
      });
    };
    ReleaseEp = [](OrtEpFactory* /*self*/, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
    ValidateCompiledModelCompatibilityInfo = [](OrtEpFactory* self, const OrtHardwareDevice* const* chosen,
                                                std::size_t count, const char* written,
                                                OrtCompiledModelCompatibility* verdict) noexcept {
      return guarded([&] {
        const DeviceInfo& device = of(self).device_for({chosen, count}).info;
        *verdict = device.id == "cpu" || compatibility_of(device) == written
                       ? OrtCompiledModelCompatibility_EP_SUPPORTED_OPTIMAL
                       : OrtCompiledModelCompatibility_EP_SUPPORTED_PREFER_RECOMPILATION;
      });
    };
    CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo* memory, const OrtKeyValuePairs* /*options*/,
                         OrtAllocator** made) noexcept {
      return guarded([&] {
        Device* device = memory != nullptr
                             ? owner_of(of(self).devices_, ep_api().MemoryInfo_GetMemoryDevice(memory))
                             : nullptr;
        *made =
            device != nullptr ? std::make_unique<Allocator>(*device, of(self).logger_).release() : nullptr;
      });
    };
    ReleaseAllocator = [](OrtEpFactory* /*self*/, OrtAllocator* allocator) noexcept {
      delete static_cast<Allocator*>(allocator);
    };
    CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** made) noexcept {
      return guarded([&] { *made = new_data_transfer(of(self).devices_); });
    };
  }

 private:
  using Hardware = std::unique_ptr<OrtHardwareDevice, decltype(OrtEpApi::ReleaseHardwareDevice)>;

  static Factory& of(OrtEpFactory* self) { return *static_cast<Factory*>(self); }

  /// ONNX Runtime finds few of the GPUs that OpenCL has, so each device gets a description of its own.
  void offer_devices(std::span<OrtEpDevice*> offers, std::size_t& count) {
    std::vector<DeviceInfo> listed = devices();
    // The CPU back end is last, and keeps its place.
    if (listed.size() > offers.size())
      listed.erase(listed.begin() + std::ssize(offers) - 1, listed.end() - 1);
    count = 0;
    for (int number = 0; number < std::ssize(listed); ++number) {
      if (!listed[number].unusable.empty()) continue;
      Device& device = devices_.emplace_back(listed[number], number, logger_);
      const DeviceInfo& info = device.info;
      const Ort::KeyValuePairs metadata({{"device", info.id}, {"name", info.name}, {"driver", info.driver}});
      const OrtHardwareDeviceType type = info.kind == "gpu"   ? OrtHardwareDeviceType_GPU
                                         : info.kind == "cpu" ? OrtHardwareDeviceType_CPU
                                                              : OrtHardwareDeviceType_NPU;
      const OrtEpApi& api = ep_api();
      OrtHardwareDevice* hardware = nullptr;
      Ort::ThrowOnError(
          api.CreateHardwareDevice(type, vendor_id, number, info.vendor.c_str(), metadata, &hardware));
      hardware_.emplace_back(Hardware(hardware, api.ReleaseHardwareDevice), &device);
      Ort::ThrowOnError(api.CreateEpDevice(this, hardware, metadata, nullptr, &offers[count]));
      OrtEpDevice* offer = offers[count++];
      if (device.has_memory()) Ort::ThrowOnError(api.EpDevice_AddAllocatorInfo(offer, device.memory_info));
    }
  }

  Device& device_for(std::span<const OrtHardwareDevice* const> chosen) {
    for (const auto& [hardware, device] : hardware_) {
      if (chosen.size() == 1 && chosen[0] == hardware.get()) return *device;
    }
    refuse("{} takes one of its devices for a session, and was given {}", provider_name, chosen.size());
  }

  const OrtLogger* logger_;
  Devices devices_;
  std::vector<std::pair<Hardware, Device*>> hardware_;
};

}  // namespace
}  // namespace kiln::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime fixes these names.
extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(
    const char* /*name*/, const OrtApiBase* base, const OrtLogger* logger, OrtEpFactory** factories,
    std::size_t /*room*/, std::size_t* count) noexcept {
  const OrtApi* api = base->GetApi(kiln::provider::api_version);
  if (api == nullptr)
    return base->GetApi(1)->CreateStatus(ORT_NOT_IMPLEMENTED,
                                         "Kiln's provider needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  return kiln::provider::guarded([&] {
    *factories = std::make_unique<kiln::provider::Factory>(logger).release();
    *count = 1;
  });
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete static_cast<kiln::provider::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
