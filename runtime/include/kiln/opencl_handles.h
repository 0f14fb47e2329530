// OpenCL's handle types as its own headers declare them, so that using Kiln does not need those headers.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier): these are OpenCL's names.
using cl_command_queue = struct _cl_command_queue*;
using cl_event = struct _cl_event*;
using cl_mem = struct _cl_mem*;
// NOLINTEND(bugprone-reserved-identifier)
