#pragma once

#include <memory>

#include <kiln/plan.h>

#include "runtime/argument_check.h"
#include "runtime/backend.h"

namespace kiln {

struct Plan::State {
  State(detail::Backend& backend, Descriptor op, const detail::Tuning& tuning);

  Event launch(List<Tensor> inputs, List<Tensor> outputs, const RunOptions& options, bool wants_event);

  const Descriptor descriptor;
  const std::unique_ptr<detail::Executable> executable;
  detail::ArgumentCheck check;
};

}  // namespace kiln
