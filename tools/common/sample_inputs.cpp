#include "tools/common/sample_inputs.h"

#include <random>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/layout/tensor_type.h"
#include "runtime/reference/random_inputs.h"

namespace kiln::tools {
namespace {

class InputSampler {
 public:
  Array draw(const std::string& name, const TensorType& declared) {
    for (const std::string& open : declared.names) {
      if (!open.empty()) refuse("it needs a value for \"{0}\"; pass --dim {0}=N", excerpt(open));
    }
    const TensorType type = checked_type(declared);
    const bool is_mask = lower_case(name).find("mask") != std::string::npos;
    reference::Bytes bytes =
        is_float(type.dtype) ? reference::random_data(type, random_) : reference::Bytes(type.span_bytes());
    for (std::size_t at = 0; !is_float(type.dtype) && at < bytes.size(); at += size_of(type.dtype))
      bytes[at] = static_cast<std::byte>(is_mask ? 1 : random_() % 2);
    return Array(type, std::move(bytes));
  }

 private:
  std::mt19937_64 random_{0};  // NOLINT(bugprone-random-generator-seed): runs must be comparable.
};

}  // namespace

std::map<std::string, Array> sample_inputs(const std::vector<ModelTensor>& inputs) {
  InputSampler sampler;
  std::map<std::string, Array> arrays;
  for (const auto& [name, declared, has_dims] : inputs) {
    if (!has_dims) refuse("the model does not declare the dims of its input \"{}\"", name);
    arrays.emplace(name, sampler.draw(name, declared));
  }
  return arrays;
}

std::vector<Array> sample_inputs(const model::Form& form, const model::Segment& segment,
                                 const Descriptor& sized) {
  InputSampler sampler;
  std::vector<Array> arrays;
  arrays.reserve(segment.inputs.size());
  for (const model::ValueId id : segment.inputs)
    arrays.push_back(sampler.draw(form.graph.values[id].name, sized.inputs()[arrays.size()]));
  return arrays;
}

Tensor device_copy(Runtime& runtime, const Array& array) {
  Tensor tensor = runtime.empty(array.type());
  runtime.write(tensor, array.data(), array.type().span_bytes());
  return tensor;
}

}  // namespace kiln::tools
