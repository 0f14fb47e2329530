#pragma once

#include <string>
#include <vector>

namespace kiln::tools {

struct Diagnostic {
  bool is_error = false;
  unsigned line = 0;
  unsigned column = 0;
  std::string message;
};

/// Parses source as OpenCL C 1.2 with libclang, with its usual warnings on.
std::vector<Diagnostic> check_source(const std::string& source);

/// `kernel.cl:12:5: error: ...`, and then that line of the source.
std::string to_string(const Diagnostic& diagnostic, const std::string& source);

}  // namespace kiln::tools
