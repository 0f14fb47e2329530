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
  /// `domain` is the back end's, as in Storage.
  ArgumentCheck(const Descriptor& descriptor, const void* domain, std::size_t workspace_bytes);

  void operator()(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace) {
    if (workspace != nullptr || !passes_quick_check(inputs, outputs))
      check_places(inputs, outputs, workspace, workspace_bytes_);
  }

  /// A plan with named extents calls these two instead. `bind` checks the types and returns the names'
  /// values.
  SizeArray bind(List<Tensor> inputs, List<Tensor> outputs) const;
  void check_places(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace,
                    std::size_t workspace_bytes);

 private:
  /// `slot` counts the inputs, then the outputs, then the workspace.
  struct Argument {
    const TensorView* view;
    std::size_t slot;
  };

  static constexpr std::size_t max_on_stack = 8;

  /// The usual case in few instructions: the tensors have the plan's types, and no two ranges meet.
  bool passes_quick_check(List<Tensor> inputs, List<Tensor> outputs) const {
    if (inputs.size() != input_count_ || input_count_ + outputs.size() != layouts_.size() ||
        !heap_arguments_.empty())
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
  std::span<Argument> collect(std::span<Argument> scratch, List<Tensor> inputs, List<Tensor> outputs,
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
  /// Guards the two vectors, which only a plan with many arguments uses.
  std::mutex mutex_;
  std::vector<Argument> heap_arguments_;
  /// Where the arguments lay when they last passed. It spares interleaved views a search for each pair.
  std::vector<std::pair<const void*, std::uintptr_t>> accepted_places_;
};

}  // namespace kiln::detail
