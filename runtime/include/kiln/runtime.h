#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <kiln/descriptor.h>
#include <kiln/plan.h>
#include <kiln/tensor.h>

namespace kiln {

struct DeviceInfo {
  std::string id;  ///< What selects it: `opencl:0` or `cpu`.
  std::string name;
  std::string kind;  ///< `gpu`, `cpu` or `accelerator`.
  std::string vendor;
  std::string platform;
  std::string version;
  std::string driver;
  std::int64_t compute_units = 0;
  std::uint64_t memory_bytes = 0;
};

/// The OpenCL devices, and last the CPU back end.
std::vector<DeviceInfo> devices();

/// `$KILN_CACHE`, else `kiln/kernels.db` under `$XDG_CACHE_HOME` or `~/.cache`. Empty if none is set.
std::filesystem::path default_cache_path();

struct RuntimeOptions {
  /// `auto` (the best GPU, else `cpu`), `cpu`, `opencl`, or `opencl:` with an index or part of a name.
  /// If empty, `$KILN_DEVICE`, else `auto`.
  std::string device = {};
  /// If empty, default_cache_path().
  std::filesystem::path cache = {};
  bool use_disk_cache = true;
  /// Hears of trouble that does not fail an op, such as a cache that cannot be written.
  /// If empty, warnings go to standard error.
  std::function<void(std::string_view)> on_warning = {};
  /// The CPU back end's threads, the calling one included. 0 takes every core that the process may use.
  int threads = 0;
  /// The caller's own pool of that many threads, in place of Kiln's. It must call `task` once for each number
  /// below `count`, in any order and on any threads, and return when all have.
  std::function<void(std::size_t count, const std::function<void(std::size_t)>& task)> parallel_for = {};
};

struct Counters {
  std::uint64_t compiled = 0;     ///< Kernels built from source.
  std::uint64_t cache_hits = 0;   ///< Kernels taken from stored binaries.
  std::uint64_t memory_hits = 0;  ///< Plans that this runtime already had.
  std::uint64_t launches = 0;
};

/// A device with its queue and caches. Every method is thread-safe. Copies share everything.
class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});
  /// Adopts the queue with its context and device, and keeps a reference. `options.device` is ignored.
  explicit Runtime(cl_command_queue queue, const RuntimeOptions& options = {});

  const DeviceInfo& device() const noexcept;
  /// Null on the CPU back end.
  cl_command_queue native_queue() const noexcept;
  Counters counters() const noexcept;

  /// Looks in memory, then in the cache file, and compiles only after both.
  Plan compile(const Descriptor& descriptor);
  /// Whether the cache file holds the op for this device, intact. Compiles nothing.
  /// Always true on the CPU back end, which has nothing to compile.
  bool is_cached(const Descriptor& descriptor);

  Buffer allocate(std::size_t bytes);
  /// A tensor in a new buffer, with undefined content.
  Tensor empty(const TensorType& type);
  /// Each shares what it is given and copies nothing. OpenCL objects are retained.
  Buffer wrap(cl_mem buffer);
  Event wrap(cl_event event);
  /// The memory must outlive its launches. As a device may keep its own copy, go through write and read
  /// to change it or to see results; they may be given this very memory.
  Buffer wrap(void* host, std::size_t bytes);

  /// These block, after the work already in the runtime's queue. On the host, the elements lie densely
  /// in NumPy's order whatever the tensor's strides; `bytes` must be their exact size.
  /// Where strides make elements share a place, the last one written stays.
  void write(const Tensor& tensor, const void* host, std::size_t bytes);
  /// Throws IndexError if the op that returned `tensor` met a bad index, unless it has been written since.
  void read(const Tensor& tensor, void* host, std::size_t bytes);

  /// `Element` must suit the dtype, or be a byte. f16 and bf16 go as any 16-bit type.
  template <typename Element>
  Tensor upload(const TensorType& type, const std::vector<Element>& values) {
    Tensor tensor = empty(type);
    check_element(type.dtype, sizeof(Element), std::is_floating_point_v<Element>);
    write(tensor, values.data(), values.size() * sizeof(Element));
    return tensor;
  }

  template <typename Element>
  std::vector<Element> download(const Tensor& tensor) {
    check_element(tensor.type().dtype, sizeof(Element), std::is_floating_point_v<Element>);
    std::vector<Element> values(tensor.type().element_count() * size_of(tensor.type().dtype) /
                                sizeof(Element));
    read(tensor, values.data(), values.size() * sizeof(Element));
    return values;
  }

  /// Each compiles on first use, allocates its results and returns without waiting.
  Tensor gather(const Tensor& data, const Tensor& indices, const GatherOptions& options = {});
  Tensor one_hot(const Tensor& indices, const OneHotOptions& options);
  /// `values` holds the one-element `on` tensor, and optionally `off`.
  Tensor one_hot(const Tensor& indices, List<Tensor> values, const OneHotOptions& options);
  Tensor reduce_max(const Tensor& data, const ReduceOptions& options = {});
  Tensor concat(List<Tensor> pieces, const ConcatOptions& options = {});
  std::vector<Tensor> split(const Tensor& data, const SplitOptions& options);
  /// The same for any op that has one output, and for any op.
  Tensor apply(const Op& op, List<Tensor> inputs);
  std::vector<Tensor> apply_all(const Op& op, List<Tensor> inputs);
  /// The same for any descriptor, such as a graph's.
  std::vector<Tensor> run(const Descriptor& descriptor, List<Tensor> inputs);

  /// Throws IndexError if a finished launch, on any queue, has met a bad index since the last check.
  void check();
  /// Waits for the runtime's queue, then checks.
  void finish();

  struct State;
  State& state() const noexcept { return *state_; }

 private:
  static void check_element(DType dtype, std::size_t bytes, bool is_floating);
  std::vector<Tensor> run_spelled(std::string_view attributes, List<Tensor> inputs);
  std::vector<Tensor> run_plan(const Plan& plan, List<Tensor> inputs);

  std::shared_ptr<State> state_;
};

}  // namespace kiln
