#pragma once

#include <memory>

#include <kiln/plan.h>

#include "runtime/core/argument_check.h"
#include "runtime/core/backend.h"
#include "runtime/process/fork_guard.h"

namespace kiln {

struct detail::PlanState {
  PlanState(detail::Backend& backend, Descriptor op, std::unique_ptr<detail::Executable> built);

  Event launch(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options, bool wants_event);
  /// Checks the tensors as a launch would, and returns the values of the named extents, if there are any.
  std::vector<std::int64_t> checked_sizes(List<Tensor> inputs, List<Tensor> outputs);
  Event launch_named(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options, bool wants_event);

  const Descriptor descriptor;
  const std::size_t name_count;
  const std::unique_ptr<detail::Executable> executable;
  detail::ArgumentCheck check;
  const detail::ForkGuard process;
  /// Identifies the plan's runtime. The counters can do that, because they live as long as any of its plans.
  const detail::AtomicCounters* const owner;
};

namespace detail {

Plan make_plan(Backend& backend, const Descriptor& descriptor, std::unique_ptr<Executable> executable);
/// With the numbers that these inputs give its names.
std::vector<TensorType> output_types(const Descriptor& descriptor, List<Tensor> inputs);

}  // namespace detail
}  // namespace kiln
