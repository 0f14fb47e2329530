#include "tools/bench/baselines.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "generator/fail.h"
#include "runtime/opencl/cl.h"
#include "tools/bench/timing.h"

namespace kiln::tools {
namespace {

using opencl::create;
using opencl::info;
using opencl::require;

constexpr const char* source = R"(
__kernel void nothing(void) {}

#define COPY(name, count) \
  __kernel void name(const __global uint4* restrict from, __global uint4* restrict to) { \
    const uint first = get_group_id(0) * get_local_size(0) * count + get_local_id(0); \
    for (uint i = 0; i < count; ++i) to[first + i * get_local_size(0)] = from[first + i * get_local_size(0)]; \
  }
COPY(copy_1, 1)
COPY(copy_2, 2)
COPY(copy_4, 4)
COPY(copy_65536, 65536)
)";

cl::Program build_program(const cl::CommandQueue& queue) {
  auto program =
      create<cl::Program>("create the baselines", info<CL_QUEUE_CONTEXT>(queue), std::string(source), false);
  require(program.build(std::vector{info<CL_QUEUE_DEVICE>(queue)}), "compile the baselines");
  return program;
}

void enqueue(const cl::CommandQueue& queue, const cl::Kernel& kernel, std::size_t global, std::size_t local) {
  require(queue.enqueueNDRangeKernel(kernel, cl::NullRange, global, local), "launch a baseline");
}

}  // namespace

double copy_rate(Runtime& runtime) {
  constexpr std::size_t bytes = std::size_t{256} << 20U;
  const cl::CommandQueue queue(runtime.native_queue(), true);
  const cl::Program program = build_program(queue);
  std::vector<std::uint64_t> data(bytes / sizeof(std::uint64_t));
  std::ranges::generate(data, std::mt19937_64());
  const Tensor from = runtime.upload({DType::u64, {std::ssize(data)}}, data);
  const Tensor to = runtime.empty(from.type());
  const cl::Buffer from_buffer(from.buffer().native(), true);
  const cl::Buffer to_buffer(to.buffer().native(), true);

  double fastest = std::numeric_limits<double>::infinity();
  const auto attempt = [&](const std::function<void()>& copy) {
    require(queue.enqueueFillBuffer(to_buffer, cl_uint{0}, 0, bytes), "clear a buffer");
    fastest = std::min(fastest, microseconds_a_call(runtime, {copy}).front());
    if (runtime.download<std::uint64_t>(to) != data)
      fail(ErrorCode::device, "a plain copy gave a wrong result");
  };
  attempt([&] { require(queue.enqueueCopyBuffer(from_buffer, to_buffer, 0, 0, bytes), "copy a buffer"); });
  const bool is_cpu = runtime.device().kind == "cpu";
  const std::size_t group =
      is_cpu ? 1
             : std::bit_floor(std::min<std::size_t>(
                   256, info<CL_DEVICE_MAX_WORK_GROUP_SIZE>(info<CL_QUEUE_DEVICE>(queue))));
  for (const std::size_t count :
       is_cpu ? std::vector<std::size_t>{65536} : std::vector<std::size_t>{1, 2, 4}) {
    auto kernel = create<cl::Kernel>("create a baseline", program, fmt::format("copy_{}", count).c_str());
    require(kernel.setArg(0, from_buffer), "set an argument");
    require(kernel.setArg(1, to_buffer), "set an argument");
    attempt([&] { enqueue(queue, kernel, bytes / sizeof(cl_uint4) / count, group); });
  }
  return 2 * bytes / fastest;
}

void EmptyKernel::launch() {
  if (!launch_) {
    const cl::CommandQueue queue(queue_, true);
    launch_ = [queue, kernel = create<cl::Kernel>("create a baseline", build_program(queue), "nothing")] {
      enqueue(queue, kernel, 1, 1);
    };
  }
  launch_();
}

}  // namespace kiln::tools
