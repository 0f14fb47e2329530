// An operand or the result of an algorithm, as its job reaches it.
#pragma once

#include <initializer_list>

#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu {

class StridedOperand {
 public:
  StridedOperand(const ir::AlgorithmRegion& region, const ir::Node& node)
      : type_(node.type),
        buffer_(node.access.buffer),
        bits_(node.bits),
        strides_(region.region.loops.size()) {
    if (buffer_ < 0) return;
    offset_ = node.access.offset.number() * bytes_of(type_);
    for (std::size_t loop = 0; loop < strides_.size(); ++loop)
      strides_[loop] = node.access.strides[loop].number() * bytes_of(type_);
  }
  StridedOperand(const ir::AlgorithmRegion& region, int position)
      : StridedOperand(region, region.operand(position)) {}

  DType type() const { return type_; }
  /// In bytes.
  std::ptrdiff_t stride(int loop) const { return strides_[loop]; }

  /// The element at these indices of the first loops, and at 0 in the others.
  Byte* at(const Call& call, std::initializer_list<std::int64_t> indices = {}) const {
    Byte* place = buffer_ < 0 ? reinterpret_cast<Byte*>(&bits_) : call.buffer(buffer_) + offset_;
    for (auto stride = strides_.begin(); const std::int64_t index : indices) place += index * *stride++;
    return place;
  }

 private:
  DType type_;
  int buffer_;
  /// A number is read like a tensor that repeats it, and nothing writes it.
  mutable std::uint64_t bits_;
  std::ptrdiff_t offset_ = 0;
  std::vector<std::ptrdiff_t> strides_;
};

}  // namespace kiln::cpu
