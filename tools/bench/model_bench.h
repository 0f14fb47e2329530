#pragma once

#include "tools/bench/command.h"

namespace kiln::tools {

/// `kiln bench` for a whole model, with host arrays in and out. Returns an exit status.
int bench_model(const CommonArguments& common, const BenchArguments& arguments);

}  // namespace kiln::tools
