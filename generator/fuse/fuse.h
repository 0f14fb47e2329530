// Fusion starts from each output and follows operands back to memory (tracer.h), so it never reaches a dead
// value. What it cannot follow is stored, and covered in turn (cover.h). Regions of one stage then merge
// (merge.h), and the cost rule may store more values (cost.h), after which all is laid out again. Stored
// values share a workspace by their lifetimes (arena.h).
#pragma once

#include "generator/flow/flow.h"
#include "generator/ir/ir.h"

namespace kiln::fuse {

/// What a region of its own costs.
enum class Launches { cheap, dear };

/// Lowers a flow to as few regions and stages as are worth it. It knows no more of the device than that.
ir::Program lower(const flow::Flow& flow, Launches launches);

}  // namespace kiln::fuse
