// Running a kernel once, to see whether it is right.
#pragma once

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

/// Random inputs, and what the CPU back end makes of them.
class Sample {
 public:
  /// `seed` is as for random_inputs.
  Sample(Runtime& cpu, Descriptor descriptor, std::uint64_t seed);

  const std::vector<reference::Bytes>& inputs() const { return inputs_; }
  /// Says what is wrong, if anything. Where the bytes differ from the CPU's, as after another order of
  /// rounding, the plain reference decides.
  std::optional<std::string> fault_in(const Outcome& outcome);

 private:
  Descriptor descriptor_;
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
