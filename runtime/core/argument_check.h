#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <kiln/plan.h>

#include "generator/descriptor/binder.h"
#include "runtime/core/tensor_view.h"

namespace kiln::detail {

[[noreturn]] void refuse_type(const Descriptor& op, std::string_view label, const TensorType& given,
                              const TensorType& needed);

/// Refuses tensors that do not suit a plan. Thread-safe, and allocates only to report.
class ArgumentCheck {
 public:
  ArgumentCheck(const Descriptor& descriptor, const void* domain, std::size_t workspace_bytes);

  void operator()(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace) {
    if (workspace != nullptr || !is_plainly_right(inputs, outputs))
      check_places(inputs, outputs, workspace, workspace_bytes_);
  }

  /// With named extents, these two take its place. The first checks the types and returns the names' values.
  SizeArray bind(List<Tensor> inputs, List<Tensor> outputs) const;
  void check_places(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace,
                    std::size_t workspace_bytes);

 private:
  /// `slot` counts the inputs, then the outputs, then the workspace.
  struct Argument {
    const TensorView* view;
    std::size_t slot;
  };

  static constexpr std::size_t few = 8;

  /// The usual case in few instructions: matching tensors in ranges of their own.
  bool is_plainly_right(List<Tensor> inputs, List<Tensor> outputs) const {
    if (inputs.size() != input_count_ || input_count_ + outputs.size() != layouts_.size() || !many_.empty())
      return false;
    const std::uint64_t* layout = layouts_.data();
    const auto suits = [&](const TensorView& view) {
      return view.layout == *layout++ && view.unrestricted_domain == domain_;
    };
    for (const Tensor& input : inputs) {
      if (!suits(view_of(input))) return false;
    }
    for (const Tensor& output : outputs) {
      const TensorView& view = view_of(output);
      if (!suits(view)) return false;
      for (const Tensor& input : inputs) {
        if (view.meets(view_of(input))) return false;
      }
      for (const Tensor* earlier = outputs.data(); earlier != &output; ++earlier) {
        if (view.meets(view_of(*earlier))) return false;
      }
    }
    return true;
  }

  void check_counts(List<Tensor> inputs, List<Tensor> outputs) const;
  /// Checks each argument by itself, and returns those that have bytes.
  std::span<Argument> collect(std::span<Argument> room, List<Tensor> inputs, List<Tensor> outputs,
                              const Tensor* workspace) const;
  void check_workspace(const TensorView& workspace, std::size_t bytes) const;
  void refuse_overlaps(std::span<Argument> arguments) const;
  void check_pair(const Argument& first, const Argument& second) const;
  [[noreturn]] void refuse_storage(const Argument& argument) const;
  const TensorType& wanted(std::size_t slot) const;
  std::string label(std::size_t slot) const;

  const Descriptor& descriptor_;
  const void* domain_;
  std::size_t workspace_bytes_;
  std::size_t input_count_;
  bool has_names_;
  std::vector<std::uint64_t> layouts_;
  /// Room for more than a few arguments.
  std::mutex mutex_;
  std::vector<Argument> many_;
  /// Where those last lay without overlapping. Interleaved views take a search for each pair.
  std::vector<std::pair<const void*, std::uintptr_t>> accepted_;
};

}  // namespace kiln::detail
