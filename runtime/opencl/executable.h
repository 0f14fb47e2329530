#pragma once

#include <memory>

#include "runtime/backend.h"
#include "runtime/opencl/program.h"

namespace kiln::opencl {

std::unique_ptr<detail::Executable> make_executable(std::shared_ptr<Session> session, LoadedPlan plan);

}  // namespace kiln::opencl
