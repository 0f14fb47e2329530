#pragma once

#include <memory>

#include "runtime/core/recording.h"
#include "runtime/cpu/executable.h"

namespace kiln::cpu {

std::unique_ptr<detail::Recording> make_recording(const std::shared_ptr<Session>& session,
                                                  List<ReplayStep> steps, const Tensor& workspace);

}  // namespace kiln::cpu
