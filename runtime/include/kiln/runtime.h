#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <kiln/compile.h>
#include <kiln/descriptor.h>
#include <kiln/plan.h>
#include <kiln/remote.h>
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
  /// What tells apart chips of one name, such as `vendor=0x8086 device=0x9a49`. Equal cards have the same.
  std::string chip = {};
  int address_bits = 0;  ///< Of the device's pointers.
  int process_bits = 0;  ///< Of the pointers of the process that listed it.
  /// Without one, the device runs only what a cache, a bundle or a remote holds.
  bool has_compiler = true;
  /// Why Kiln cannot use it. Empty if it can.
  std::string unusable = {};
};

/// The OpenCL devices, and last the CPU back end.
KILN_API std::vector<DeviceInfo> devices();
/// The one that a choice as in RuntimeOptions::device stands for. It opens none.
KILN_API DeviceInfo find_device(const std::string& choice = {});

/// `$KILN_CACHE`, else `kiln/kernels.db` under `$XDG_CACHE_HOME` or `~/.cache`. Empty if none is set.
KILN_API std::filesystem::path default_cache_path();

/// A privileged program, such as a set-user-ID one, ignores every variable that is named here. A bad setting
/// is an error when the runtime is made.
struct RuntimeOptions {
  /// `auto` (the best usable GPU, else `cpu`), `cpu`, `opencl`, or `opencl:` with an index or part of a name.
  /// If empty, `$KILN_DEVICE`, else `auto`. `auto` passes over a GPU whose driver fails, and takes one
  /// without a compiler only if `may_compile` is false.
  std::string device = {};
  /// If empty, default_cache_path(). A bundle given here is only read. The default cache is private to its
  /// user, and any other is as readable as the umask allows. A cache or bundle is not used if everyone can
  /// write to it or to its folder.
  std::filesystem::path cache = {};
  /// Whether to read and write `cache`. Bundles are read either way. Turn it off for a driver that crashes on
  /// every binary of its own.
  bool use_disk_cache = true;
  /// Past this size, the cache evicts what was used longest ago and is not pinned. By default
  /// `$KILN_CACHE_MAX_SIZE`, else 512 MiB. Pinned ops count towards it. The cap is not stored in the file, so
  /// give the same one to all processes that share a cache.
  std::optional<std::uint64_t> cache_max_bytes = {};
  /// Bundles, or folders of `*.kiln` bundles, to look in after the cache. By default `$KILN_SYSTEM_CACHE`.
  std::optional<std::vector<std::filesystem::path>> bundles = {};
  /// If false, a miss is an Error with the code `not_cached`. By default true, unless `$KILN_NO_COMPILE`
  /// is 1.
  std::optional<bool> may_compile = {};
  /// If true, the ops that compile themselves bake in each new shape, and never move to named extents.
  /// By default false, unless `$KILN_ALWAYS_SPECIALIZE` is 1.
  std::optional<bool> always_specialize = {};
  /// How many plans with baked shapes those ops keep, and how much memory these may hold: by default 2,048,
  /// and an eighth of the device's. A plan counts as its workspace and 256 KiB for each launch. The newest
  /// always stays, and with 0, nothing is baked in the background.
  std::optional<std::size_t> max_variants = {};
  std::optional<std::uint64_t> max_variant_bytes = {};
  /// A manifest that gets a line for each op that the runtime is asked for. If empty, `$KILN_RECORD`. Of an
  /// op whose shapes vary, it gets the first two shapes, the forms with names, and the hot shapes.
  std::filesystem::path record = {};
  /// Hears of each hit, miss and compile. If empty and `$KILN_LOG` is 1, they go to standard error.
  /// This and `on_warning` may be called from several threads at once, and must not use the runtime.
  std::function<void(const LogEntry&)> on_log = {};
  /// Hears of trouble that does not fail an op, such as a cache that cannot be written. If empty, warnings go
  /// to standard error, and on Android also to logcat. The cache warns at most once for a runtime.
  std::function<void(std::string_view)> on_warning = {};
  /// The CPU back end's threads, the calling one included. 0 takes every core that the process may use. Work
  /// smaller than a copy of 128 KiB stays on the calling thread. Workers spin for 100 microseconds after an
  /// op, and then sleep. If two threads start ops at once, one gets the pool and the other works alone.
  int threads = 0;
  /// The caller's own pool of that many threads, in place of Kiln's. It must call `task` once for each number
  /// below `count`, in any order and on any threads, and return when all have. A task takes up to about 100
  /// KiB of stack, and the calling thread 64 KiB more.
  std::function<void(std::size_t count, const std::function<void(std::size_t)>& task)> parallel_for = {};
  /// Where to ask after the cache and the bundles, before compiling.
  RemoteOptions remote = {};
  /// Public keys, each a PEM file or its text. Remote entries must be signed by one of them, and so must
  /// bundles if there are any. By default `$KILN_TRUST_KEY`.
  std::optional<std::vector<std::string>> trust_keys = {};
  /// The private key that signs uploads, as a PEM file or its text. If empty, `$KILN_SIGN_KEY`.
  std::string sign_key = {};
  /// Whether to take entries that no trusted key has signed. By default, if `$KILN_ALLOW_UNSIGNED` is 1.
  std::optional<bool> allow_unsigned = {};
  /// Hears how many kernels of each compile are done. It is called as `on_log` is, and for one compile always
  /// on the same thread.
  std::function<void(const CompileProgress&)> on_progress = {};
};

struct Counters {
  std::uint64_t compiled = 0;     ///< Kernels built from source.
  std::uint64_t cache_hits = 0;   ///< Kernels taken from stored binaries.
  std::uint64_t memory_hits = 0;  ///< Plans that this runtime already had.
  std::uint64_t launches = 0;
  std::uint64_t cache_misses = 0;         ///< Plans that were not in the cache, in a bundle or at the remote.
  double compile_seconds = 0;             ///< In the driver, building from source.
  double load_seconds = 0;                ///< In the driver, loading stored binaries.
  std::uint64_t blocking_compiles = 0;    ///< Ops that a calling thread built from source.
  std::uint64_t background_compiles = 0;  ///< Ops that the runtime's own thread did.
  std::uint64_t remote_hits = 0;          ///< Those of the cache hits that came from the remote.
};

/// A device with its queue and caches. Every method is thread-safe. Copies share everything.
///
/// Order: Kiln keeps its own work in order on all queues of a context. A launch, `read` or `write` waits for
/// the earlier launches that write its tensors' ranges, and for those that read what it writes. It knows a
/// cl_mem's launches for as long as a Buffer of it lives, and cannot see the caller's own commands. On an
/// out-of-order queue, the launches of one plan take turns with a workspace, and the runtime's own ops,
/// `read` and `write` wait for everything before them.
///
/// Bad indices: a gather that meets one writes zeros there, and runs to its end. The IndexError stays with
/// the result and all that is computed from it, through any view, plan, replay or queue, until those bytes
/// are overwritten. It may stay longer where views of different strides overwrite a tensor piece by piece.
/// `read` and the events of dependent launches throw it each time, and `check()` or `finish` once.
///
/// Exit: destroying a runtime waits for the batch that is being compiled, and cancels the rest. An op of more
/// than 16 kernels is abandoned as soon as the driver's calls in hand return. The same goes for returning
/// from `main` or calling `exit` on any thread, which also waits up to 30 seconds for other threads that
/// compile or open a device.
///
/// Fork: in the child, the parent's runtimes, plans and events throw, and so does opening OpenCL anew. A new
/// runtime on the CPU back end works. So fork before the first use of Kiln, or `exec`.
class KILN_API Runtime {
  enum class NoOptions {};

 public:
  explicit Runtime(const RuntimeOptions& options = {});
  /// So that `Runtime({})` means default options, and not a null queue.
  explicit Runtime(std::initializer_list<NoOptions> /*empty*/) : Runtime(RuntimeOptions{}) {}
  /// Adopts the queue with its context and device, and keeps a reference. `options.device` is ignored.
  explicit Runtime(cl_command_queue queue, const RuntimeOptions& options = {});

  const DeviceInfo& device() const noexcept;
  /// Null on the CPU back end.
  cl_command_queue native_queue() const noexcept;
  Counters counters() const noexcept;

  /// Looks in memory, in the cache, in the bundles and at the remote, and compiles only after those. Threads
  /// and processes that want the same op share one compile. It works on the calling thread, and takes over an
  /// op that still waits in the queue of compile_async.
  Plan compile(const Descriptor& descriptor);
  /// The same on the runtime's own thread. Asking again can raise the priority of an op that still waits.
  PlanFuture compile_async(const Descriptor& descriptor, Priority priority = Priority::normal);
  /// As compile_async for each. Up to 12 waiting ops of one priority are compiled as one program, which is
  /// much faster than one by one.
  std::vector<PlanFuture> compile_all(List<Descriptor> descriptors, Priority priority = Priority::normal);
  /// Puts the ops in the cache and pins them, without making plans. It blocks, tries all, and then throws for
  /// the first that could not be compiled or stored.
  void prewarm(List<Descriptor> descriptors);
  /// Copies a bundle from memory, to look in after the others. Throws if the bytes are not a bundle. It also
  /// serves where a file system has no modes by which to trust a file.
  void add_bundle(const void* bytes, std::size_t size);
  /// Whether the cache or a bundle holds the op for this device, intact. Compiles nothing. Always true on the
  /// CPU back end, which has nothing to compile. It never asks a remote.
  bool is_cached(const Descriptor& descriptor);

  Buffer allocate(std::size_t bytes);
  /// A tensor in a new buffer, with undefined content.
  Tensor empty(const TensorType& type);
  /// Each shares what it is given and copies nothing. OpenCL objects are retained, sub-buffers too. On a
  /// device that has the host's memory, a cl_mem with CL_MEM_ALLOC_HOST_PTR that is filled through a mapping
  /// spares every copy.
  Buffer wrap(cl_mem buffer);
  Event wrap(cl_event event);
  /// The memory must outlive its launches. The CPU back end works on it directly. As an OpenCL device may
  /// keep its own copy, go through write and read to change it or to see results; they may be given this very
  /// memory.
  Buffer wrap(void* host, std::size_t bytes);
  /// A cl_mem takes no size, with which it would pass for host memory.
  Buffer wrap(std::same_as<cl_mem> auto buffer, std::size_t bytes) = delete;

  /// These block, after the work already in the runtime's queue and the tensor's launches on any other.
  /// They touch only the tensor's own bytes. On the host, the elements lie densely
  /// in NumPy's order whatever the tensor's strides; `bytes` must be their exact size.
  /// Where strides make elements share a place, the last one written stays.
  void write(const Tensor& tensor, const void* host, std::size_t bytes);
  /// Having copied the values, throws IndexError if any may depend on a bad index.
  void read(const Tensor& tensor, void* host, std::size_t bytes);

  /// For code that reaches a tensor's memory by itself. It may read after the first event, and write after
  /// the second. Each stands for the launches so far on all queues, and throws what `read` would.
  Event pending_writes(const Tensor& tensor);
  Event pending_uses(const Tensor& tensor);
  /// Tells Kiln that such code has overwritten the tensor, or will have at `write`. Launches on any queue
  /// wait for that, and the tensor no longer depends on an earlier bad index. Call it also to go on with the
  /// zeros that a bad index has left.
  void mark_written(const Tensor& tensor, const Event& write = {});

  /// `Element` must suit the dtype, or be a byte. f16 and bf16 go as any 16-bit type.
  template <typename Element>
  Tensor upload(const TensorType& type, const std::vector<Element>& values) {
    Tensor tensor = empty(type);
    check_element<Element>(type.dtype);
    write(tensor, values.data(), values.size() * sizeof(Element));
    return tensor;
  }

  template <typename Element>
  std::vector<Element> download(const Tensor& tensor) {
    check_element<Element>(tensor.type().dtype);
    const auto count = static_cast<std::size_t>(tensor.type().element_count());
    std::vector<Element> values(count * size_of(tensor.type().dtype) / sizeof(Element));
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
  /// The same into the caller's tensors. For views, give their types to Descriptor::with_outputs.
  Event run(const Descriptor& descriptor, List<Tensor> inputs, List<Tensor> outputs);

  /// Throws IndexError if a finished launch, on any queue, has met a bad index since the last check.
  void check();
  /// Throws what `read` would. It waits only if the values depend on indices that are not yet known to be
  /// good. Call it before reading a tensor's memory directly.
  void check(const Tensor& tensor);
  /// Waits for the runtime's queue, then checks.
  void finish();

 private:
  friend detail::Access;
  friend class Array;
  static void check_element(DType dtype, std::size_t bytes, bool is_floating);
  template <typename Element>
  static void check_element(DType dtype) {
    static_assert(!std::is_same_v<Element, bool>, "std::vector<bool> holds no bytes; use std::uint8_t");
    static_assert(std::is_trivially_copyable_v<Element>, "the elements are copied as bytes");
    check_element(dtype, sizeof(Element), std::is_floating_point_v<Element>);
  }

  std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace kiln
