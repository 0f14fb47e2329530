#include "tools/common/sample_inputs.h"

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/layout/tensor_type.h"
#include "runtime/reference/random_inputs.h"

namespace kiln::tools {

std::map<std::string, Array> sample_inputs(const std::vector<ModelTensor>& inputs) {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
  std::map<std::string, Array> arrays;
  for (const auto& [name, declared, has_dims] : inputs) {
    if (!has_dims) refuse("the model does not declare the dims of its input \"{}\"", name);
    for (const std::string& open : declared.names) {
      if (!open.empty()) refuse("it needs a value for \"{0}\"; pass --dim {0}=N", excerpt(open));
    }
    const TensorType type = checked_type(declared);
    const bool is_mask = lower_case(name).find("mask") != std::string::npos;
    reference::Bytes bytes =
        is_float(type.dtype) ? reference::random_data(type, random) : reference::Bytes(type.span_bytes());
    for (std::size_t at = 0; !is_float(type.dtype) && at < bytes.size(); at += size_of(type.dtype))
      bytes[at] = static_cast<std::byte>(is_mask ? 1 : random() % 2);
    arrays.emplace(name, Array(type, std::move(bytes)));
  }
  return arrays;
}

std::map<std::string, Tensor> uploaded(Runtime& runtime, const std::map<std::string, Array>& arrays) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, array] : arrays) {
    const Tensor& tensor = tensors.emplace(name, runtime.empty(array.type())).first->second;
    runtime.write(tensor, array.data(), array.type().span_bytes());
  }
  return tensors;
}

}  // namespace kiln::tools
