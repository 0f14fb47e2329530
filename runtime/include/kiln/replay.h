// Running the same plans on the same tensors many times.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include <kiln/runtime.h>

namespace kiln {

/// One run of a plan.
struct ReplayStep {
  Plan plan;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

struct ReplayOptions {
  /// A queue on the runtime's context and device, in order or not. The runtime's own if null.
  cl_command_queue queue = nullptr;
  /// Whether to use `cl_khr_command_buffer` 0.9.0 to 0.9.7, where the driver allows simultaneous use and the
  /// queue is in order. Kernels that check indices stay out of it. By default, it is used only if a trial of
  /// a few milliseconds in the runtime's first replay finds it faster, and never on Mali, Adreno or PowerVR,
  /// whose watchdogs would see it as one piece of work.
  std::optional<bool> use_command_buffers = {};
};

/// Steps that are checked and bound to their tensors once, and then run in order as often as you like. Copies
/// share it; threads may too. It keeps its plans and tensors, and may outlive its Runtime. The steps share
/// one workspace. The tensors' contents may change between runs, but not the tensors.
class KILN_API Replay {
 public:
  /// Runs nothing. Throws what Plan::run would, with the number of the step. The plans must be the runtime's.
  Replay(const Runtime& runtime, List<ReplayStep> steps, const ReplayOptions& options = {});

  /// Starts the steps, after `after` and after this replay's last run. They see what the tensors hold then.
  /// The event is that of the last step, and reports a bad index in any. It does not allocate.
  Event run(const EventList& after = {}) const;
  /// As run, but spares the driver an event. Runtime::check and Runtime::finish report a bad index.
  void enqueue(const EventList& after = {}) const;

  /// The kernels that one run starts.
  std::size_t launch_count() const noexcept;
  bool uses_command_buffers() const noexcept;

 private:
  std::shared_ptr<detail::ReplayState> state_;
};

}  // namespace kiln
