#include "generator/launch.h"

#include <nlohmann/json.hpp>

namespace kiln {
namespace ir {
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::input, "input"},
                                    {Role::output, "output"},
                                    {Role::workspace, "workspace"}})
}  // namespace ir

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferArgument, role, position, offset, element_bytes, alignment)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, kernel, schedule, groups, group_size, buffers, takes_aligned,
                                   reports_faults)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchPlan, launches, workspace_bytes)

std::string to_json(const LaunchPlan& plan) {
  return nlohmann::json(plan).dump();
}

std::optional<LaunchPlan> parse_launch_plan(std::string_view json) {
  try {
    return nlohmann::json::parse(json).get<LaunchPlan>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace kiln
