#pragma once

#include <cstddef>
#include <memory>

#include <kiln/descriptor.h>
#include <kiln/event.h>
#include <kiln/list.h>
#include <kiln/tensor.h>

namespace kiln {

struct RunOptions {
  /// A queue on the runtime's context and device, in order or not. The runtime's own if null.
  cl_command_queue queue = nullptr;
  /// The launch starts after these. It also follows, on any queue, the earlier launches that write its
  /// tensors or read its outputs.
  EventList after = {};
  /// Dense scratch of at least Plan::workspace_bytes(), at an offset that is a multiple of 8. Without it, all
  /// plans of a runtime share one workspace for each queue, of about the size that the largest needs. On the
  /// CPU back end, all plans of the process share one for each run that is under way. Idle ones are freed
  /// when an allocation would fail without them.
  const Tensor* workspace = nullptr;
};

/// A compiled op. Copies share it; threads may too. It may outlive its Runtime.
class KILN_API Plan {
 public:
  /// Checks the tensors and starts the op without waiting. It never compiles or touches the cache,
  /// and once the runtime's pools have grown to the caller's needs, it does not allocate.
  /// Named extents take their values from the inputs. A size that it has not met lately may allocate.
  /// On the CPU back end, the op has ended when this returns.
  Event run(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options = {}) const;
  /// As run, but without an event, which some drivers start faster. Runtime::check and Runtime::finish report
  /// a bad index.
  void enqueue(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options = {}) const;

  const Descriptor& descriptor() const noexcept;
  /// The scratch of one run. A graph keeps there what passes between its kernels, and a reduction with few
  /// outputs takes at most 1% of its input, or 1 MiB. On the CPU back end, a product, a convolution, a pool
  /// or a resize borrows about 1 MiB a thread beside it, and at most 16 MiB in all, even if it is given a
  /// workspace. With named extents, this and launch_count need the value of each.
  std::size_t workspace_bytes(const Sizes& sizes = {}) const;
  /// The kernels that one run starts.
  std::size_t launch_count(const Sizes& sizes = {}) const;

 private:
  friend detail::Access;
  explicit Plan(std::shared_ptr<detail::PlanState> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<detail::PlanState> state_;
};

}  // namespace kiln
