// What a kind of device provides. Arguments have been checked before they get here.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <kiln/replay.h>
#include <kiln/runtime.h>

#include "generator/base/access.h"
#include "generator/schedule/schedule.h"
#include "generator/schedule/target.h"

namespace kiln::detail {

/// Overrides of the default schedules, for tuning, benchmarks and tests. They are cached apart.
struct Tuning {
  Schedule wish = {};
  std::optional<Target> target = {};
  std::vector<Schedule> by_part = {};  ///< In place of `wish`, for the first parts of the op.
};

struct AtomicCounters {
  std::atomic<std::uint64_t> compiled;
  std::atomic<std::uint64_t> cache_hits;
  std::atomic<std::uint64_t> memory_hits;
  std::atomic<std::uint64_t> launches;
  std::atomic<std::uint64_t> cache_misses;
  std::atomic<double> compile_seconds;
  std::atomic<double> load_seconds;
  std::atomic<std::uint64_t> blocking_compiles;
  std::atomic<std::uint64_t> background_compiles;
  std::atomic<std::uint64_t> remote_hits;
};

class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  std::size_t size = 0;
  cl_mem native = nullptr;
  void* host = nullptr;
  /// Never used twice, unlike a handle.
  std::uint64_t serial = 0;
  /// Storage works with any back end of the same domain.
  const void* domain = nullptr;
  /// Where the bytes really are, to find overlaps between different handles: `origin` bytes into `root`,
  /// or at the address `origin` if `root` is null.
  const void* root = nullptr;
  std::uintptr_t origin = 0;
  bool kernels_may_read = true;
  bool kernels_may_write = true;
};

/// What an Event points to. It counts its own references so that launches can draw on a pool.
class Completion {
 public:
  Completion() = default;
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  virtual ~Completion() = default;

  virtual void wait() const = 0;
  virtual bool done() const = 0;
  virtual cl_event native() const noexcept = 0;
  /// Called when the last reference goes.
  virtual void recycle() noexcept = 0;

  std::atomic<int> references = 0;
};

/// The values of a descriptor's names, in their order.
using SizeList = std::span<const std::int64_t>;

class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  virtual std::size_t workspace_bytes(SizeList sizes) = 0;
  virtual std::size_t launch_count(SizeList sizes) = 0;
  /// Thread-safe. Without `wants_event`, the result may be empty.
  virtual Event launch(List<Tensor> inputs, List<Tensor> outputs, SizeList sizes, const RunOptions& options,
                       bool wants_event) = 0;
};

class Batch;
class Recording;

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual const DeviceInfo& device() const noexcept = 0;
  virtual const void* domain() const noexcept = 0;
  virtual cl_command_queue native_queue() const noexcept = 0;
  virtual AtomicCounters& counters() noexcept = 0;

  virtual std::unique_ptr<Executable> build(const Descriptor& descriptor, const Tuning& tuning) = 0;
  virtual bool is_cached(const Descriptor& descriptor) = 0;
  /// The defaults suit a back end that compiles nothing.
  virtual bool compiles() const noexcept { return false; }
  virtual bool has_remote() const { return false; }
  virtual std::unique_ptr<Batch> start_batch();
  /// The ops of this type in the cache and the bundles that have named extents.
  virtual std::vector<Descriptor> stored_with_names(const std::string& /*type*/) { return {}; }
  virtual void add_bundle(std::string_view /*image*/) {}

  /// The steps share `workspace`, which suits each.
  virtual std::unique_ptr<Recording> record(List<ReplayStep> steps, const Tensor& workspace,
                                            const ReplayOptions& options) = 0;

  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual Buffer wrap(void* host, std::size_t bytes) = 0;
  virtual Buffer wrap(cl_mem buffer) = 0;
  virtual Event wrap(cl_event event) = 0;

  /// These block. `visit` gets the range's bytes on the host, and may change them if `writes`.
  virtual void write(const Storage& storage, std::size_t offset, const void* host, std::size_t bytes) = 0;
  virtual void read(const Storage& storage, std::size_t offset, void* host, std::size_t bytes) = 0;
  virtual void map(const Storage& storage, std::size_t offset, std::size_t bytes, bool writes,
                   const std::function<void(std::byte*)>& visit) = 0;

  /// Makes later work in the back end's own queue wait for earlier work.
  virtual void keep_order() = 0;
  virtual void wait_for_queue() = 0;
  virtual void check() = 0;
};

}  // namespace kiln::detail
