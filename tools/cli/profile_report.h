#pragma once

#include <string>

#include <kiln/profile.h>

namespace kiln::tools {

/// Prints the table or the JSON, after writing the trace to `trace_file` unless that is empty.
void report_profile(const Profile& profile, bool as_json, const std::string& trace_file);

}  // namespace kiln::tools
