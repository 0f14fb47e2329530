// The flags of each folder's commands. They lie here so that only one target has to compile CLI11.
#pragma once

#include "tools/cli/command_line.h"
#include "tools/common/model_arguments.h"

namespace kiln::tools {

/// `devices`, `run`, `profile` and `extract`.
void add_running_commands(CommandLine& line);
void add_bench_command(CommandLine& line);
/// The commands that need OpenCL. In a build without it, they say so.
void add_kernel_commands(CommandLine& line);

/// `--dim`, where it bakes a model's dim in, and `--precision`. Returns the first.
CLI::Option* add_model_options(CLI::App& command, ModelArguments& arguments);
/// The same with `--stateful`, for the commands that take only a model's kernels.
CLI::Option* add_manifest_options(CLI::App& command, ModelArguments& arguments);

}  // namespace kiln::tools
