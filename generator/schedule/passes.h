#pragma once

#include <vector>

#include "generator/ir/ir.h"
#include "generator/schedule/pass.h"

namespace kiln {

/// Normalizes and schedules a program, and cuts it into launches that fit the target.
/// `hint` is for the parts that have none in `by_part`.
Passes plan_passes(const ir::Program& program, const Target& target, const Schedule& hint,
                   const std::vector<Schedule>& by_part);

}  // namespace kiln
