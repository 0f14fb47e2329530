#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <kiln/types.h>

#include "runtime/reference/interval.h"

namespace kiln::reference {

/// A tensor's elements, dense and in NumPy's order.
using Bytes = std::vector<std::byte>;
using Dims = std::vector<std::int64_t>;
/// Holds a value of any integer type.
__extension__ using Wide = __int128;

struct Range {
  Wide low = 0;
  Wide high = 0;

  bool is_point() const { return low == high; }
};

float from_f16(std::uint16_t bits);

/// To nearest even. Any type but f16 and bf16 leaves the value as it is.
inline float rounded_to(DType dtype, float value) {
  if ((dtype != DType::f16 && dtype != DType::bf16) || std::isnan(value)) return value;
  if (dtype == DType::f16 && std::fabs(value) < 0x1p-14F)
    return std::copysign(std::fabs(value) + 0.5F - 0.5F, value);
  if (dtype == DType::f16 && std::fabs(value) >= 65520) return value * std::numeric_limits<float>::infinity();
  const unsigned dropped = dtype == DType::f16 ? 13 : 16;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::bit_cast<float>((bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1U)) >> dropped
                                                                                                 << dropped);
}

/// What a tensor must hold. An exact array has the very bits; a bounded one has two ends for each element,
/// and keeps those of f16 and bf16 as f32, since a fused kernel need not round between its nodes.
class Array {
 public:
  Array() = default;
  /// Exact. Without `bits`, it is zeroed.
  explicit Array(const TensorType& type, Bytes bits = {});
  static Array bounded(const TensorType& type);
  /// Zeroed, and as exact as this one.
  Array like(Dims dims) const;
  Array to_bounded() const;

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Dims& dims() const { return type_.dims; }
  std::size_t count() const { return low_.size() / size_; }
  bool is_exact() const { return is_exact_; }
  /// Of an exact array.
  const Bytes& bits() const { return low_; }
  /// Whether an exact array's NaNs must also keep their bits, as they do through moves.
  bool keeps_nans() const { return keeps_nans_; }
  void free_nans() { keeps_nans_ = false; }
  Array reshaped(Dims dims) &&;

  Interval real(std::size_t i) const {
    const double low = real_in(low_, i);
    return {low, is_exact_ ? low : real_in(high_, i)};
  }
  Range whole(std::size_t i) const {
    const Wide low = whole_in(low_, i);
    return {low, is_exact_ ? low : whole_in(high_, i)};
  }
  Range full_range() const { return full_range_; }

  /// For a bounded array. The result may be rounded to the dtype or not, so both are allowed.
  void set(std::size_t i, Interval value) {
    const auto low = static_cast<float>(value.low);
    const auto high = static_cast<float>(value.high);
    put(low_, i, std::bit_cast<std::uint32_t>(std::min(low, rounded_to(type_.dtype, low))));
    put(high_, i, std::bit_cast<std::uint32_t>(std::max(high, rounded_to(type_.dtype, high))));
  }
  /// Wraps to the dtype.
  void set(std::size_t i, Range value) {
    put(low_, i, static_cast<std::uint64_t>(value.low));
    if (!is_exact_) put(high_, i, static_cast<std::uint64_t>(value.high));
  }
  void set_anything(std::size_t i);
  void fill(std::uint64_t bits);
  /// `from` must have this dtype and be as exact.
  void copy(std::size_t i, const Array& from, std::size_t first, std::size_t count = 1) {
    move_bytes(low_.data() + i * size_, from.low_.data() + first * size_, count * size_);
    if (!is_exact_) move_bytes(high_.data() + i * size_, from.high_.data() + first * size_, count * size_);
    keeps_nans_ = keeps_nans_ && from.keeps_nans_;
  }

 private:
  static void move_bytes(void* to, const void* from, std::size_t bytes) {
    // Sizes that the compiler knows spare a call for each element.
    switch (bytes) {
      case 0: break;
      case 1: std::memcpy(to, from, 1); break;
      case 2: std::memcpy(to, from, 2); break;
      case 4: std::memcpy(to, from, 4); break;
      default: std::memcpy(to, from, bytes);
    }
  }

  template <typename Word>
  static Word word_in(const Bytes& bytes, std::size_t i) {
    Word word;
    std::memcpy(&word, &bytes[i * sizeof word], sizeof word);
    return word;
  }

  double real_in(const Bytes& bytes, std::size_t i) const {
    if (size_ == 4) return word_in<float>(bytes, i);
    if (size_ == 8) return word_in<double>(bytes, i);
    const auto bits = word_in<std::uint16_t>(bytes, i);
    return type_.dtype == DType::f16 ? from_f16(bits) : std::bit_cast<float>(std::uint32_t{bits} << 16U);
  }

  Wide whole_in(const Bytes& bytes, std::size_t i) const {
    const Wide bits = size_ == 1   ? word_in<std::uint8_t>(bytes, i)
                      : size_ == 2 ? word_in<std::uint16_t>(bytes, i)
                      : size_ == 4 ? word_in<std::uint32_t>(bytes, i)
                                   : word_in<std::uint64_t>(bytes, i);
    return bits > full_range_.high ? bits + 2 * full_range_.low : bits;
  }

  void put(Bytes& bytes, std::size_t i, std::uint64_t bits) const {
    move_bytes(&bytes[i * size_], &bits, size_);
  }

  TensorType type_;
  Range full_range_;
  std::size_t size_ = 1;
  bool is_exact_ = true;
  bool keeps_nans_ = true;
  Bytes low_;
  Bytes high_;
};

}  // namespace kiln::reference
