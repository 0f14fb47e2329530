#pragma once

#include "generator/flow/flow.h"
#include "generator/ir/ir.h"

namespace kiln::fuse {

/// What a region of its own costs.
enum class Launches { cheap, dear };

/// Lowers a flow to as few regions and stages as are worth it. It knows no more of the device than that.
ir::Program lower(const flow::Flow& flow, Launches launches);

}  // namespace kiln::fuse
