#include "runtime/tuning/trial.h"

#include <cstring>

#include "generator/base/fail.h"
#include "runtime/core/runtime_state.h"
#include "runtime/core/stopwatch.h"
#include "runtime/reference/random_inputs.h"

namespace kiln::tuning {
namespace {

/// A multiple of any alignment that a kernel cares for.
constexpr std::size_t guard_bytes = 4096;
constexpr std::size_t most_skew = 3;
constexpr std::byte poison{0xA5};

/// The outputs are defined either way, and can be read afterwards.
bool meets_bad_index(Runtime& runtime, const Plan& plan, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& outputs) {
  try {
    plan.run(inputs, outputs).wait();
    return false;
  } catch (const IndexError&) {
    for (const Tensor& output : outputs) runtime.mark_written(output);
    return true;
  }
}

bool have_same_bytes(const reference::Bytes& left, const reference::Bytes& right) {
  return left.size() == right.size() &&
         (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

Tensor bytes_in(const Buffer& buffer, std::size_t begin, std::size_t end) {
  return {buffer, {DType::u8, {static_cast<std::int64_t>(end - begin)}}, begin};
}

}  // namespace

Sample::Sample(Runtime& cpu, Descriptor descriptor, std::uint64_t seed, std::optional<Example> example)
    : descriptor_(std::move(descriptor)),
      example_(std::move(example)),
      is_finite_(seed % 2 == 0),
      inputs_(example_ ? example_->inputs(cpu, descriptor_) : reference::random_inputs(descriptor_, seed)) {
  const auto tensor_for = [&](const TensorType& type, reference::Bytes& array) {
    return type.strides.empty() && !array.empty() ? Tensor(cpu.wrap(array.data(), array.size()), type)
                                                  : cpu.empty(type);
  };
  std::vector<Tensor> inputs;
  for (reference::Bytes& array : inputs_) {
    const Tensor& input = inputs.emplace_back(tensor_for(descriptor_.inputs()[inputs.size()], array));
    cpu.write(input, array.data(), array.size());
    cpu.read(input, array.data(), array.size());  // Strides may repeat elements.
  }
  std::vector<Tensor> outputs;
  for (const TensorType& type : descriptor_.outputs())
    outputs.push_back(tensor_for(type, right_.outputs.emplace_back(reference::dense_bytes(type))));
  right_.met_bad_index = meets_bad_index(cpu, detail::compile_tuned(cpu, descriptor_, {}), inputs, outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    cpu.read(outputs[i], right_.outputs[i].data(), right_.outputs[i].size());
}

std::optional<std::string> Sample::fault_in(const Outcome& outcome) {
  if (outcome.wrote_outside) return "bytes outside an output changed";
  for (std::size_t i = 0; i < outcome.outputs.size(); ++i) {
    if (have_same_bytes(outcome.outputs[i], right_.outputs[i])) continue;
    if (example_) {
      const auto fault =
          example_->fault_in(descriptor_.outputs()[i].dtype, outcome.outputs[i], right_.outputs[i]);
      if (fault) return fmt::format("output {} is wrong: {}", i, *fault);
      continue;
    }
    if (bounds_.empty()) bounds_ = reference::evaluate(descriptor_, inputs_);
    if (const auto fault = reference::first_difference(outcome.outputs[i], bounds_[i]))
      return fmt::format("output {} is wrong: {}", i, *fault);
    if (is_finite_ &&
        !reference::first_difference(reference::Bytes(outcome.outputs[i].size(), poison), bounds_[i])) {
      return fmt::format(
          "output {} cannot be checked: it differs from the CPU back end's, and on random inputs rounding "
          "could explain any value",
          i);
    }
    // The device's next result is likelier to be like this one.
    right_.outputs[i] = outcome.outputs[i];
  }
  if (outcome.met_bad_index == right_.met_bad_index) return std::nullopt;
  return outcome.met_bad_index ? "a good index was reported as bad" : "a bad index was not reported";
}

Trial::Trial(const Runtime& runtime, const Descriptor& descriptor) : runtime_(runtime) {
  const auto place = [&](const TensorType& type, std::size_t guard) {
    return Tensor(runtime_.allocate(type.span_bytes() + most_skew * size_of(type.dtype) + 2 * guard), type);
  };
  for (const TensorType& type : descriptor.inputs()) inputs_.push_back(place(type, 0));
  for (const TensorType& type : descriptor.outputs()) {
    const std::size_t bytes = outputs_.emplace_back(place(type, guard_bytes)).buffer().size();
    poison_.resize(std::max(poison_.size(), bytes), poison);
    outcome_.outputs.emplace_back(reference::dense_bytes(type));
  }
}

void Trial::load(const Sample& sample, bool is_aligned) {
  std::size_t number = 0;
  const auto move = [&](Tensor& tensor, std::size_t guard) {
    const std::size_t skew = is_aligned ? 0 : 1 + number++ % most_skew;
    tensor = Tensor(tensor.buffer(), tensor.type(), guard + skew * size_of(tensor.type().dtype));
  };
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    move(inputs_[i], 0);
    runtime_.write(inputs_[i], sample.inputs()[i].data(), sample.inputs()[i].size());
  }
  for (Tensor& output : outputs_) move(output, guard_bytes);
}

bool Trial::is_poisoned(const Buffer& buffer, std::size_t begin, std::size_t end) {
  const std::vector<std::byte> bytes = runtime_.download<std::byte>(bytes_in(buffer, begin, end));
  return std::memcmp(bytes.data(), poison_.data(), bytes.size()) == 0;
}

const Outcome& Trial::run(const Plan& plan) {
  for (const Tensor& output : outputs_)
    runtime_.write(bytes_in(output.buffer(), 0, output.buffer().size()), poison_.data(),
                   output.buffer().size());
  const detail::Stopwatch watch;
  outcome_.met_bad_index = meets_bad_index(runtime_, plan, inputs_, outputs_);
  outcome_.microseconds = 1e6 * watch.seconds();
  outcome_.wrote_outside = false;
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor& output = outputs_[i];
    reference::Bytes& array = outcome_.outputs[i];
    runtime_.read(output, array.data(), array.size());
    // With its elements poisoned again, a view leaves only its gaps to differ.
    const bool has_gaps = !output.type().strides.empty();
    if (has_gaps) runtime_.write(output, poison_.data(), array.size());
    outcome_.wrote_outside |= !is_poisoned(output.buffer(), 0, output.offset()) ||
                              !is_poisoned(output.buffer(), output.offset() + (has_gaps ? 0 : array.size()),
                                           output.buffer().size());
  }
  return outcome_;
}

}  // namespace kiln::tuning
