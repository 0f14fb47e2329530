#include "runtime/bindings/onnxruntime/transfers.h"

#include "runtime/core/runtime_state.h"
#include "runtime/core/tensor_view.h"

namespace kiln::provider {
namespace {

class DataTransfer : public OrtDataTransferImpl {
 public:
  explicit DataTransfer(Devices& devices) : OrtDataTransferImpl{}, devices_(devices) {
    ort_version_supported = api_version;
    Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<DataTransfer*>(self); };
    CanCopy = [](const OrtDataTransferImpl* self, const OrtMemoryDevice* from,
                 const OrtMemoryDevice* to) noexcept {
      return static_cast<const DataTransfer*>(self)->can_copy(from, to);
    };
    CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to,
                     OrtSyncStream** /*streams*/, std::size_t count) noexcept {
      return guarded([&] {
        for (std::size_t i = 0; i < count; ++i) static_cast<DataTransfer*>(self)->copy(from[i], to[i]);
      });
    };
  }

 private:
  bool can_copy(const OrtMemoryDevice* from, const OrtMemoryDevice* to) const {
    const auto is_own = [&](const OrtMemoryDevice* memory) { return owner_of(devices_, memory) != nullptr; };
    return is_own(from) ? is_own(to) || is_host(to) : is_host(from) && is_own(to);
  }

  void copy(const OrtValue* from, OrtValue* to) {
    std::string_view bytes = bytes_in(Ort::ConstValue(from));
    if (bytes.empty()) return;
    const TensorType type{DType::u8, {std::ssize(bytes)}};
    Device* source = owner_of(devices_, ep_api().Value_GetMemoryDevice(from));
    Device* target = owner_of(devices_, ep_api().Value_GetMemoryDevice(to));
    void* place = Ort::UnownedValue(to).GetTensorMutableRawData();
    if (source != nullptr && source == target) {
      DeviceMemory& memory = source->memory();
      if (place != bytes.data())
        copy_within(memory.runtime, memory.tensor_at(bytes.data(), type), memory.tensor_at(place, type));
      return;
    }
    std::string staged;
    if (source != nullptr) {
      if (target != nullptr) staged.resize(bytes.size());
      DeviceMemory& memory = source->memory();
      memory.runtime.read(memory.tensor_at(bytes.data(), type), target != nullptr ? staged.data() : place,
                          bytes.size());
      bytes = staged;
    }
    if (target == nullptr) return;
    DeviceMemory& memory = target->memory();
    const Tensor tensor = memory.tensor_at(place, type);
    if (!uploads_in_background || source != nullptr)
      return memory.runtime.write(tensor, bytes.data(), bytes.size());
    memory.runtime.mark_written(tensor);
    state_of(memory.runtime)
        .backend->start_write(view_of(tensor), reinterpret_cast<const std::byte*>(bytes.data()));
  }

  Devices& devices_;
};

}  // namespace

Device* owner_of(Devices& devices, const OrtMemoryDevice* memory) {
  const OrtEpApi& api = ep_api();
  for (Device& device : devices) {
    if (device.has_memory() &&
        api.MemoryDevice_AreEqual(api.MemoryInfo_GetMemoryDevice(device.memory_info), memory))
      return &device;
  }
  return nullptr;
}

Allocator::Allocator(Device& device, const OrtLogger* logger)
    : OrtAllocator{}, device_(device), logger_(logger) {
  version = api_version;
  Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
    return static_cast<const Allocator*>(self)->device_.memory_info;
  };
  Reserve = Alloc = [](OrtAllocator* self, std::size_t bytes) {
    Allocator& allocator = *static_cast<Allocator*>(self);
    void* address = nullptr;
    // It has no status to return, so the cause goes to the log.
    const Ort::Status status(
        guarded([&] { address = (allocator.used_ = &allocator.device_.memory())->allocate(bytes); }));
    if (!status.IsOK()) log(allocator.logger_, ORT_LOGGING_LEVEL_ERROR, status.GetErrorMessage());
    return address;
  };
  Free = [](OrtAllocator* self, void* address) {
    if (DeviceMemory* memory = static_cast<Allocator*>(self)->used_) memory->free(address);
  };
}

Allocator::~Allocator() {
  if (DeviceMemory* memory = used_) memory->release_idle();
}

OrtDataTransferImpl* new_data_transfer(Devices& devices) {
  return new DataTransfer(devices);
}

}  // namespace kiln::provider
