#include "tools/cli/profile_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tools/common/messages.h"
#include "tools/common/output_files.h"

namespace kiln::tools {

void report_profile(const Profile& profile, bool as_json, const std::string& trace_file) {
  if (!trace_file.empty()) {
    OutputFiles files;
    files.write(trace_file, {profile.trace()});
    files.commit();
  }
  if (!as_json) return fmt::print("{}", profile.table());
  Json launches = Json::array();
  for (const LaunchProfile& launch : profile.launches) {
    launches.push_back({{"kernel", launch.kernel},
                        {"nodes", launch.nodes},
                        {"positions", launch.positions},
                        {"start_us", launch.start_us},
                        {"us", launch.us},
                        {"bytes", launch.bytes},
                        {"operations", launch.operations}});
  }
  print_json({{"device", profile.device}, {"us", profile.us}, {"launches", launches}});
}

}  // namespace kiln::tools
