#include "tools/common/model_arguments.h"

#include <charconv>
#include <filesystem>

#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln::tools {

bool is_model_path(const std::string& path) {
  return fold_name(std::filesystem::path(path).extension().string()) == fold_name(".onnx");
}

Sizes ModelArguments::sizes() const {
  Sizes sizes;
  for (const std::string& argument : dims) {
    const std::size_t equals = argument.rfind('=');
    const char* end = argument.data() + argument.size();
    std::int64_t extent = -1;
    if (equals == std::string::npos || std::from_chars(&argument[equals + 1], end, extent).ptr != end ||
        extent < 0) {
      refuse("--dim takes a name and an extent of 0 or more, such as batch=1, not \"{}\"", excerpt(argument));
    }
    const std::string name = argument.substr(0, equals);
    if (!sizes.emplace(name, extent).second) refuse("--dim {} is given twice", name);
  }
  return sizes;
}

ModelOptions ModelArguments::options() const {
  const bool is_half = !precision.empty() && find_name("precision", precision, {"f32", "f16"}) == 1;
  return {.dims = sizes(), .precision = is_half ? Precision::f16 : Precision::f32, .stateful = stateful};
}

void ModelArguments::refuse_any() const {
  if (stateful) refuse("--stateful needs a .onnx model");
  if (!dims.empty() || !precision.empty())
    refuse("{} needs a .onnx model", dims.empty() ? "--precision" : "--dim");
}

}  // namespace kiln::tools
