// Running a kernel once, to see whether it is right.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <kiln/runtime.h>

#include "runtime/reference/reference.h"

namespace kiln::tuning {

/// What a run has left behind.
struct Outcome {
  std::vector<reference::Bytes> outputs;
  bool met_bad_index = false;
  bool wrote_outside = false;
  double microseconds = 0;
};

/// Inputs and a judge for a graph that is too deep for random ones, such as a whole model.
struct Example {
  /// For the graph at some sizes.
  std::function<std::vector<reference::Bytes>(Runtime& cpu, const Descriptor& sized)> inputs;
  /// Says what is wrong with an output, if anything.
  std::function<std::optional<std::string>(DType, const reference::Bytes& actual,
                                           const reference::Bytes& right)>
      fault_in;
};

/// Random inputs, or an example's, and what the CPU back end makes of them.
class Sample {
 public:
  /// `seed` is as for random_inputs.
  Sample(Runtime& cpu, Descriptor descriptor, std::uint64_t seed, std::optional<Example> example = {});

  const std::vector<reference::Bytes>& inputs() const { return inputs_; }
  /// Says what is wrong, if anything. Where the bytes differ from the CPU's, as after another order of
  /// rounding, the plain reference decides.
  std::optional<std::string> fault_in(const Outcome& outcome);

 private:
  Descriptor descriptor_;
  std::optional<Example> example_;
  bool is_finite_;
  std::vector<reference::Bytes> inputs_;
  Outcome right_;
  std::vector<reference::Array> bounds_;
};

/// An op's tensors on a device. The outputs lie between guard bytes.
class Trial {
 public:
  Trial(const Runtime& runtime, const Descriptor& descriptor);

  /// Unless `is_aligned`, the tensors start a few elements off.
  void load(const Sample& sample, bool is_aligned);
  /// On poisoned outputs. The result lasts until the next run.
  const Outcome& run(const Plan& plan);
  void enqueue(const Plan& plan) const { plan.enqueue(inputs_, outputs_); }

 private:
  bool is_poisoned(const Buffer& buffer, std::size_t begin, std::size_t end);

  Runtime runtime_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  reference::Bytes poison_;
  Outcome outcome_;
};

}  // namespace kiln::tuning
