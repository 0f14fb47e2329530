#include "generator/part_code.h"

#include <map>

#include "generator/emit/text.h"
#include "generator/kernel_names.h"

namespace kiln {

std::vector<std::string> code_by_part(const Generated& generated) {
  std::map<std::string, std::string> code_by_name;
  for (const emit::Definition& kernel : generated.kernels)
    rename_kernel(code_by_name[kernel.name] = emit::without_comments(kernel.text), kernel.name, "kernel");
  std::vector<std::string> codes;
  for (std::size_t i = 0; i < generated.parts.size(); ++i) {
    if (generated.parts[i] < 0) continue;
    const Launch& launch = generated.plan.launches[i];
    const auto part = static_cast<std::size_t>(generated.parts[i]);
    codes.resize(std::max(codes.size(), part + 1));
    codes[part] += code_by_name.at(launch.kernel) + to_string(launch.groups);
  }
  return codes;
}

}  // namespace kiln
