// Work that a driver may crash or hang in, done in a process of its own.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime/tuning/supervisor.h"

namespace kiln::tools {

/// Runs `body` in a forked child, and kills it if an attempt takes more than `timeout` seconds. A report of
/// null only gives the attempt that long again. The caller must not have opened OpenCL. An Error that leaves
/// `body` is thrown here, and so is one for SIGINT or SIGTERM.
std::optional<tuning::TrialFailure> run_supervised(
    double timeout, const std::function<void(const tuning::Supervisor&)>& body,
    const std::function<void(const tuning::Report&)>& on_report);

}  // namespace kiln::tools
