#include "tools/onnx/host.h"

#include <kiln/runtime.h>

namespace kiln::importer {

std::vector<std::string> run_on_host(const OpSpec& op, const std::vector<TensorType>& types,
                                     const std::vector<std::string_view>& inputs) {
  static Runtime host({.device = "cpu", .use_disk_cache = false, .threads = 1});
  std::vector<Tensor> operands;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    host.write(operands.emplace_back(host.empty(types[i])), inputs[i].data(), inputs[i].size());
  std::vector<std::string> results;
  for (const Tensor& result : host.apply_all(OpSpec(op).finish(), operands)) {
    std::string& held = results.emplace_back(result.type().span_bytes(), '\0');
    host.read(result, held.data(), held.size());
  }
  return results;
}

}  // namespace kiln::importer
