// A job is a region of the IR, or several that share rows, as calls to microkernels over blocks.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include <kiln/list.h>

#include "generator/base/arithmetic.h"
#include "generator/ir/family.h"
#include "generator/schedule/launch.h"
#include "runtime/core/tensor_view.h"
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/patterns.h"
#include "runtime/cpu/scratch.h"

namespace kiln::cpu {

/// Jobs cut their loops into blocks of about this size, which stay in the first-level cache.
inline constexpr std::int64_t block_bytes = 16 * 1024;
/// A block that is staged and then streamed is best this small, so that its reads overlap the last one's
/// writes.
inline constexpr std::int64_t staged_bytes = 2 * 1024;
/// The room for the partial results of a reduction that threads share, on the calling thread's stack.
inline constexpr std::int64_t partial_bytes = 64 * 1024;

struct Machine {
  const Kernels& kernels;
  /// 1 for an op that stays on the calling thread.
  int threads;
  /// Whether the op is too large for its output to stay in the cache, and stores can go around it.
  bool streams;
  bool runs_in_place = false;
};

/// The state of one run.
struct Call {
  /// The number of the scratch's shared part.
  static constexpr int shared_buffer = 1 << 29;

  Byte* buffer(int number) const {
    if (addresses != nullptr) return addresses[number];
    const auto position = static_cast<std::size_t>(number);
    if (position >= inputs.size() + outputs.size())
      return number == shared_buffer ? scratch.shared() : workspace + buffers[number].offset.number();
    const Tensor& tensor = position < inputs.size() ? inputs[position] : outputs[position - inputs.size()];
    // An empty tensor may have no memory, but the padding around it is still addressed from its start.
    alignas(64) static Byte nowhere;
    Byte* const start = static_cast<Byte*>(view_of(tensor).storage.host);
    return start != nullptr ? start + view_of(tensor).offset : &nowhere;
  }

  List<Tensor> inputs = {};
  List<Tensor> outputs = {};
  const ir::Buffer* buffers = nullptr;
  Byte* workspace = nullptr;
  Scratch scratch = {};
  /// For a job that runs within another, these stand for all the buffers.
  Byte* const* addresses = nullptr;
  Byte* partials = nullptr;
  std::atomic<bool> has_fault = false;
  FaultRecord fault = {};
};

class IndexRule;

class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

  /// Tasks are independent of each other, and allocate nothing. One may take about 100 KiB of stack.
  virtual void run(std::int64_t task, Call& call) const = 0;
  /// Takes on one of the program's checks, if it visits that check's indices anyway.
  virtual bool adopt(const IndexRule& /*check*/) { return false; }
  /// Whether it needs `Call::partials` to itself, until it has finished.
  virtual bool uses_partials() const { return false; }
  /// After all tasks.
  virtual void finish(Call& /*call*/) const {}

  std::int64_t tasks = 1;
  /// What a task needs of `Call::scratch`.
  std::int64_t scratch_bytes = 0;

 protected:
  /// Adds whole cache lines to that, and returns where they start.
  std::int64_t reserve(std::int64_t bytes) {
    scratch_bytes += round_up(bytes, 64);
    return scratch_bytes - round_up(bytes, 64);
  }
};

using Jobs = std::vector<std::unique_ptr<Job>>;

/// For regions of one stage that are no contractions, and have been cut at their bounds.
Jobs choose_jobs(std::span<const ir::Region> regions, std::span<const ir::Region> checks,
                 const Machine& machine);
/// Null unless the region copies short rows between margins, in slabs that fit the cache.
std::unique_ptr<Job> slab_job(const ir::Region& region, const Machine& machine);
std::unique_ptr<Job> algorithm_job(const ir::Region& region, const Machine& machine);
std::unique_ptr<Job> attention_job(const ir::Region& region, const Machine& machine);

// The rest take normalized regions.
std::unique_ptr<Job> copy_job(const ir::Family& family, const Machine& machine);
std::unique_ptr<Job> gather_job(const ir::Region& region, const GatherPattern& pattern,
                                const Machine& machine);
std::unique_ptr<Job> one_hot_job(const ir::Region& region, const OneHotPattern& pattern,
                                 const Machine& machine);
std::unique_ptr<Job> check_job(const ir::Region& region, const IndexPattern& pattern);
/// Null unless the region gathers along its rows and its columns apart.
std::unique_ptr<Job> resample_job(const ir::Region& region, const Machine& machine);
/// Takes any other region, checks included.
std::unique_ptr<Job> compute_job(ir::Region region, const Machine& machine);

}  // namespace kiln::cpu
