#include "runtime/core/argument_check.h"

#include <algorithm>
#include <array>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "generator/layout/overlap.h"
#include "runtime/core/backend.h"

namespace kiln::detail {

ArgumentCheck::ArgumentCheck(const Descriptor& descriptor, const void* domain, std::size_t workspace_bytes)
    : descriptor_(descriptor),
      domain_(domain),
      workspace_bytes_(workspace_bytes),
      input_count_(descriptor.inputs().size()),
      has_names_(!descriptor.names().empty()) {
  for (const TensorType& type : descriptor.inputs()) layouts_.push_back(layout_key(type));
  for (const TensorType& type : descriptor.outputs()) layouts_.push_back(layout_key(type));
  if (layouts_.size() >= max_on_stack) heap_arguments_.resize(layouts_.size() + 1);
  accepted_places_.reserve(heap_arguments_.size());
}

void ArgumentCheck::check_counts(List<Tensor> inputs, List<Tensor> outputs) const {
  if (inputs.size() != input_count_)
    refuse("{}: takes {} inputs, not {}", descriptor_.type(), input_count_, inputs.size());
  if (input_count_ + outputs.size() != layouts_.size()) {
    refuse("{}: takes {} outputs, not {}", descriptor_.type(), layouts_.size() - input_count_,
           outputs.size());
  }
}

SizeArray ArgumentCheck::bind(List<Tensor> inputs, List<Tensor> outputs) const {
  check_counts(inputs, outputs);
  const DescriptorState& op = state_of(descriptor_);
  return with_context(op.type, [&] {
    const SizeArray sizes =
        op.binder.read([&](std::size_t input) -> const TensorType& { return inputs[input].type(); });
    for (std::size_t i = 0; i < inputs.size(); ++i)
      op.binder.check_type(inputs[i].type(), op.flow.inputs[i], sizes, "input", i);
    op.binder.check_requirements(sizes);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      op.binder.check_type(outputs[i].type(), op.flow.outputs[i], sizes, "output", i);
      refuse_self_overlap(outputs[i].type());
    }
    return sizes;
  });
}

void ArgumentCheck::check_places(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace,
                                 std::size_t workspace_bytes) {
  check_counts(inputs, outputs);
  if (workspace_bytes == 0) workspace = nullptr;
  if (workspace != nullptr) check_workspace(view_of(*workspace), workspace_bytes);
  if (heap_arguments_.empty()) {
    std::array<Argument, max_on_stack> scratch;
    return refuse_overlaps(collect(scratch, inputs, outputs, workspace));
  }
  const std::lock_guard lock(mutex_);
  const std::span<Argument> arguments = collect(heap_arguments_, inputs, outputs, workspace);
  const auto place = [](const Argument& argument) {
    return std::pair(argument.view->storage.root, argument.view->begin);
  };
  if (workspace == nullptr && !has_names_ && std::ranges::equal(arguments, accepted_places_, {}, place))
    return;
  accepted_places_.clear();
  refuse_overlaps(arguments);
  std::ranges::sort(arguments, {}, &Argument::slot);
  for (const Argument& argument : arguments) accepted_places_.push_back(place(argument));
}

std::span<ArgumentCheck::Argument> ArgumentCheck::collect(std::span<Argument> scratch, List<Tensor> inputs,
                                                          List<Tensor> outputs,
                                                          const Tensor* workspace) const {
  std::size_t count = 0;
  const auto add = [&](const Argument& argument, bool reads, bool writes) {
    if (argument.view->begin == argument.view->end) return;
    const Storage& storage = argument.view->storage;
    if (storage.domain != domain_ || (reads && !storage.kernels_may_read) ||
        (writes && !storage.kernels_may_write))
      refuse_storage(argument);
    scratch[count++] = argument;
  };
  for (std::size_t slot = 0; slot < layouts_.size(); ++slot) {
    const bool is_input = slot < input_count_;
    const TensorView& view = view_of(is_input ? inputs[slot] : outputs[slot - input_count_]);
    // A tensor need not repeat the descriptor's quantization.
    if (!has_names_ && (view.layout != layouts_[slot] ||
                        (view.type.quantization && view.type.quantization != wanted(slot).quantization)))
      refuse_type(descriptor_, label(slot), view.type, wanted(slot));
    add({&view, slot}, is_input || state_of(descriptor_).reads_outputs, !is_input);
  }
  if (workspace != nullptr) add({&view_of(*workspace), layouts_.size()}, true, true);
  return scratch.first(count);
}

void ArgumentCheck::check_workspace(const TensorView& workspace, std::size_t bytes) const {
  if (!workspace.type.strides.empty() || workspace.begin % 8 != 0) {
    refuse("{}: the workspace must be dense and start at a multiple of 8 bytes", descriptor_.type());
  }
  if (workspace.end - workspace.begin < bytes) {
    refuse("{}: the workspace is too small: it has {} bytes, and the plan needs {}", descriptor_.type(),
           workspace.end - workspace.begin, bytes);
  }
}

void ArgumentCheck::refuse_overlaps(std::span<Argument> arguments) const {
  // Once they are sorted by address, an argument can overlap only those that directly follow it.
  const bool is_sorted = arguments.size() > max_on_stack;
  if (is_sorted) {
    std::ranges::sort(arguments, {}, [](const Argument& argument) {
      return std::pair(reinterpret_cast<std::uintptr_t>(argument.view->storage.root), argument.view->begin);
    });
  }
  for (auto first = arguments.begin(); first != arguments.end(); ++first) {
    const TensorView& one = *first->view;
    for (auto second = first + 1; second != arguments.end(); ++second) {
      const TensorView& other = *second->view;
      if (one.meets(other)) {
        check_pair(*first, *second);
      } else if (is_sorted) {
        break;
      }
    }
  }
}

void ArgumentCheck::check_pair(const Argument& first, const Argument& second) const {
  const auto [earlier, later] = std::minmax(first.slot, second.slot);
  if (later < input_count_) return;
  if (earlier < input_count_ && state_of(descriptor_).replaceable_inputs[earlier] &&
      later < layouts_.size() && second.view->has_the_elements_of(first.view->begin, first.view->type))
    return;
  const Overlap overlap = views_overlap(first.view->type, second.view->type,
                                        static_cast<std::int64_t>(second.view->begin - first.view->begin));
  if (overlap == Overlap::no) return;
  refuse("{}: {} {} {}", descriptor_.type(), label(later),
         overlap == Overlap::yes ? "overlaps" : "may overlap", label(earlier));
}

void refuse_type(const Descriptor& op, std::string_view label, const TensorType& given,
                 const TensorType& needed) {
  std::string_view part = "quantization";
  if (given.strides != needed.strides) part = "strides";
  if (given.dims != needed.dims) part = "dims";
  if (given.dtype != needed.dtype) part = "dtype";
  refuse("{}: {} has the wrong {}: it is {}, and the plan needs {}", op.type(), label, part, to_string(given),
         to_string(needed));
}

void ArgumentCheck::refuse_storage(const Argument& argument) const {
  const Storage& storage = argument.view->storage;
  std::string_view fault =
      storage.kernels_may_read ? "is in a read-only buffer" : "is in a write-only buffer";
  if (!storage.kernels_may_read && argument.slot >= input_count_ && argument.slot < layouts_.size())
    fault = "is in a write-only buffer, and a graph may read its outputs back";
  if (storage.domain != domain_) fault = "belongs to another runtime's context";
  refuse("{}: {} {}", descriptor_.type(), label(argument.slot), fault);
}

const TensorType& ArgumentCheck::wanted(std::size_t slot) const {
  return slot < input_count_ ? descriptor_.inputs()[slot] : descriptor_.outputs()[slot - input_count_];
}

std::string ArgumentCheck::label(std::size_t slot) const {
  if (slot == layouts_.size()) return "the workspace";
  return slot < input_count_ ? fmt::format("input {}", slot) : fmt::format("output {}", slot - input_count_);
}

}  // namespace kiln::detail
