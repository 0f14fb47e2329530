#include "runtime/opencl/command_buffer.h"

#include <algorithm>
#include <array>

#include "runtime/core/stopwatch.h"

namespace kiln::opencl {

/// Declared here, as the headers' declarations change with their version. The calls that copy and fill have
/// gained a parameter on the way, but these five are alike from 0.9.0 to 0.9.8.
struct CommandBufferCalls {
  void* (*create)(cl_uint queue_count, const cl_command_queue* queues, const cl_ulong* properties,
                  cl_int* status);
  cl_int (*add_kernel)(void* buffer, cl_command_queue queue, const cl_ulong* properties, cl_kernel kernel,
                       cl_uint rank, const std::size_t* offset, const std::size_t* global,
                       const std::size_t* local, cl_uint sync_point_count, const cl_uint* sync_points,
                       cl_uint* sync_point, void** mutable_handle);
  cl_int (*finalize)(void* buffer);
  cl_int (*enqueue)(cl_uint queue_count, cl_command_queue* queues, void* buffer, cl_uint wait_count,
                    const cl_event* after, cl_event* done);
  cl_int (*release)(void* buffer);
};

namespace {

constexpr cl_device_info extensions_with_version_query = 0x1060;
constexpr cl_device_info capabilities_query = 0x12A9;
constexpr cl_ulong simultaneous_use_capability = 1U << 2U;
constexpr cl_ulong flags_property = 0x1293;
constexpr cl_ulong simultaneous_use_flag = 1;

bool has_known_version(cl_device_id device) {
  struct Extension {
    cl_uint version;
    std::array<char, 64> name;
  };
  std::size_t bytes = 0;
  if (clGetDeviceInfo(device, extensions_with_version_query, 0, nullptr, &bytes) != CL_SUCCESS) return false;
  std::vector<Extension> extensions(bytes / sizeof(Extension));
  if (clGetDeviceInfo(device, extensions_with_version_query, extensions.size() * sizeof(Extension),
                      extensions.data(), nullptr) != CL_SUCCESS)
    return false;
  constexpr cl_uint first = 9U << 12U;  // 0.9.0
  // In 0.9.8, simultaneous use has left the extension.
  constexpr cl_uint last = first + 7;
  return std::ranges::any_of(extensions, [](const Extension& extension) {
    return std::string_view(extension.name.data()) == "cl_khr_command_buffer" && extension.version >= first &&
           extension.version <= last;
  });
}

bool wins_trial(const std::shared_ptr<const CommandBufferCalls>& calls, const Session& session,
                const BoundKernel& idle) {
  const auto queue = create<cl::CommandQueue>("create a queue", session.context, session.device,
                                              cl_command_queue_properties{0});
  const std::vector<const BoundKernel*> kernels(16, &idle);
  const std::optional<CommandBuffer> buffer = CommandBuffer::record(calls, queue(), kernels);
  const auto run = [&](bool is_buffered) {
    if (is_buffered) return buffer->enqueue({}, nullptr) == CL_SUCCESS;
    return std::ranges::all_of(kernels, [&](const BoundKernel* kernel) {
      return kernel->enqueue(queue(), {}, nullptr) == CL_SUCCESS;
    });
  };
  if (!buffer) return false;

  constexpr int rounds = 9;
  int wins = 0;
  for (int round = 0; round < rounds; ++round) {
    std::array<double, 2> on_host{};
    std::array<double, 2> in_all{};
    for (const int is_buffered : {0, 1}) {
      const detail::Stopwatch watch;
      if (!run(is_buffered == 1)) return false;
      on_host.at(is_buffered) = watch.seconds();
      if (queue.finish() != CL_SUCCESS) return false;
      in_all.at(is_buffered) = watch.seconds();
    }
    if (on_host[1] < 0.8 * on_host[0] && in_all[1] < in_all[0]) ++wins;
  }
  return 3 * wins >= 2 * rounds;
}

}  // namespace

std::optional<CommandBuffer> CommandBuffer::record(const std::shared_ptr<const CommandBufferCalls>& calls,
                                                   cl_command_queue queue,
                                                   std::span<const BoundKernel* const> kernels) {
  // Without this, a run could not be enqueued before the last one has ended.
  const std::array<cl_ulong, 3> properties{flags_property, simultaneous_use_flag, 0};
  cl_int status = CL_SUCCESS;
  void* handle = calls->create(1, &queue, properties.data(), &status);
  if (status != CL_SUCCESS) return std::nullopt;
  CommandBuffer buffer;
  buffer.calls_ = calls;
  buffer.handle_ = {handle, calls->release};
  for (const BoundKernel* kernel : kernels) {
    const auto [global, local] = kernel->grid();
    if (calls->add_kernel(handle, nullptr, nullptr, kernel->native(), 1, nullptr, &global, &local, 0, nullptr,
                          nullptr, nullptr) != CL_SUCCESS)
      return std::nullopt;
  }
  if (calls->finalize(handle) != CL_SUCCESS) return std::nullopt;
  return buffer;
}

cl_int CommandBuffer::enqueue(const WaitList& after, cl_event* done) const {
  // Early versions of PoCL take it for granted that an event is wanted.
  cl::Event unwanted;
  return calls_->enqueue(0, nullptr, handle_.get(), after.size(), after.data(),
                         done != nullptr ? done : &unwanted());
}

std::shared_ptr<const CommandBufferCalls> CommandBufferSupport::calls() const {
  cl_device_id device = session_.device();
  cl_ulong capabilities = 0;
  cl_platform_id platform = nullptr;
  if (!has_known_version(device) ||
      clGetDeviceInfo(device, capabilities_query, sizeof capabilities, &capabilities, nullptr) !=
          CL_SUCCESS ||
      (capabilities & simultaneous_use_capability) == 0 ||
      clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr) != CL_SUCCESS)
    return nullptr;
  const auto find = [platform]<typename Function>(Function*& call, const char* name) {
    call = reinterpret_cast<Function*>(clGetExtensionFunctionAddressForPlatform(platform, name));
    return call != nullptr;
  };
  const auto calls = std::make_shared<CommandBufferCalls>();
  const bool has_all = find(calls->create, "clCreateCommandBufferKHR") &&
                       find(calls->add_kernel, "clCommandNDRangeKernelKHR") &&
                       find(calls->finalize, "clFinalizeCommandBufferKHR") &&
                       find(calls->enqueue, "clEnqueueCommandBufferKHR") &&
                       find(calls->release, "clReleaseCommandBufferKHR");
  return has_all ? calls : nullptr;
}

bool CommandBufferSupport::is_faster(const BoundKernel& sample) {
  std::call_once(is_tried_, [&] {
    const std::shared_ptr<const CommandBufferCalls> found = calls();
    // The trial is made of dry launches.
    if (!found || !session_.takes_dry_launches) return;
    BoundKernel idle = sample.blank_copy();
    is_faster_ = idle.dry_launch(session_.side_queue) == CL_SUCCESS && wins_trial(found, session_, idle);
  });
  return is_faster_;
}

}  // namespace kiln::opencl
