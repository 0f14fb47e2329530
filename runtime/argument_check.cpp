#include "runtime/argument_check.h"

#include <algorithm>

#include "generator/fail.h"
#include "generator/layout/overlap.h"
#include "runtime/backend.h"

namespace kiln::detail {
namespace {

/// Empty if the tensor suits. A tensor need not repeat the descriptor's quantization.
std::string_view mismatch(const TensorType& given, const TensorType& wanted) {
  if (given.dtype != wanted.dtype) return "dtype";
  if (given.dims != wanted.dims) return "dims";
  if (given.strides != wanted.strides) return "strides";
  if (given.quantization && given.quantization != wanted.quantization) return "quantization";
  return {};
}

}  // namespace

ArgumentCheck::ArgumentCheck(const Descriptor& descriptor, const void* domain, std::size_t workspace_bytes)
    : descriptor_(descriptor), domain_(domain), workspace_bytes_(workspace_bytes) {
  ranges_.reserve(descriptor.inputs().size() + descriptor.outputs().size() + 1);
}

std::string ArgumentCheck::Range::label() const {
  if (use == Use::workspace) return "the workspace";
  return fmt::format("{} {}", use == Use::input ? "input" : "output", position);
}

void ArgumentCheck::operator()(List<Tensor> inputs, List<Tensor> outputs, const Tensor* workspace) {
  ranges_.clear();
  with_context(descriptor_.type(), [&] {
    add_all(inputs, descriptor_.inputs(), Use::input);
    add_all(outputs, descriptor_.outputs(), Use::output);
    if (workspace != nullptr && workspace_bytes_ > 0) add_workspace(*workspace);
    refuse_overlaps();
  });
}

void ArgumentCheck::add_all(List<Tensor> tensors, const std::vector<TensorType>& types, Use use) {
  const std::string_view kind = use == Use::input ? "input" : "output";
  if (tensors.size() != types.size()) refuse("takes {} {}s, not {}", types.size(), kind, tensors.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (const std::string_view part = mismatch(tensors[i].type(), types[i]); !part.empty()) {
      refuse("{} {} has the wrong {}: it is {}, and the plan needs {}", kind, i, part,
             to_string(tensors[i].type()), to_string(types[i]));
    }
    add(tensors[i], use, i);
  }
}

void ArgumentCheck::add_workspace(const Tensor& workspace) {
  if (!workspace.type().strides.empty() ||
      (workspace.buffer().storage().origin + workspace.offset()) % 8 != 0) {
    refuse("the workspace must be dense and start at a multiple of 8 bytes");
  }
  if (workspace.type().span_bytes() < workspace_bytes_) {
    refuse("the workspace is too small: it has {} bytes, and the plan needs {}",
           workspace.type().span_bytes(), workspace_bytes_);
  }
  add(workspace, Use::workspace, 0);
}

void ArgumentCheck::add(const Tensor& tensor, Use use, std::size_t position) {
  const Storage& storage = tensor.buffer().storage();
  const std::uintptr_t begin = storage.origin + tensor.offset();
  const Range range{storage.root, begin, begin + tensor.type().span_bytes(), &tensor, use, position};
  if (range.begin == range.end) return;
  if (storage.domain != domain_) refuse("{} belongs to another runtime's context", range.label());
  if (use != Use::output && !storage.kernels_may_read) refuse("{} is in a write-only buffer", range.label());
  if (use != Use::input && !storage.kernels_may_write) refuse("{} is in a read-only buffer", range.label());
  ranges_.push_back(range);
}

void ArgumentCheck::refuse_overlaps() {
  std::ranges::sort(ranges_, {}, [](const Range& range) {
    return std::pair(reinterpret_cast<std::uintptr_t>(range.root), range.begin);
  });
  for (auto first = ranges_.begin(); first != ranges_.end(); ++first) {
    for (auto second = first + 1;
         second != ranges_.end() && second->root == first->root && second->begin < first->end; ++second) {
      if (first->use == Use::input && second->use == Use::input) continue;
      const Overlap overlap = views_overlap(first->tensor->type(), second->tensor->type(),
                                            static_cast<std::int64_t>(second->begin - first->begin));
      if (overlap == Overlap::no) continue;
      const auto [read, written] =
          std::minmax(*first, *second, [](const Range& a, const Range& b) { return a.use < b.use; });
      refuse("{} {} {}", written.label(), overlap == Overlap::yes ? "overlaps" : "may overlap", read.label());
    }
  }
}

}  // namespace kiln::detail
