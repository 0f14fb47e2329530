#pragma once

#include "generator/flow/flow.h"
#include "generator/ir/ir.h"

namespace kiln::fuse {

/// Lowers a flow to as few regions and stages as are worth it. It does not depend on the device.
ir::Program lower(const flow::Flow& flow);

}  // namespace kiln::fuse
