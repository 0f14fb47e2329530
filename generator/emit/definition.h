#pragma once

#include <string>

namespace kiln::emit {

/// A kernel or a helper at a program's outermost scope.
struct Definition {
  std::string name;
  std::string text;
};

}  // namespace kiln::emit
