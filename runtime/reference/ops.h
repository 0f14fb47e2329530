// What the families of ops share. Each works out its own shapes, and trusts its arguments to be valid.
#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "runtime/reference/array.h"
#include "runtime/reference/network.h"

namespace kiln::reference {

struct Call {
  const std::string& type;
  const nlohmann::json& attributes;
  std::vector<const Array*> inputs;

  const Array& operator[](std::size_t position) const { return *inputs[position]; }
  std::size_t axis(int fallback, std::size_t rank) const;
  Dims list(const char* key, const Dims& fallback = {}) const { return attributes.value(key, fallback); }
  std::optional<Scalar> scalar(const char* key) const;
  /// What the descriptor says of the first output, without dims.
  TensorType output(DType fallback) const;
};

using Arrays = std::vector<Array>;
using OpTable = std::map<std::string, Array (*)(const Call&)>;

OpTable movement_ops();
OpTable indexing_ops();
OpTable elementwise_ops();
OpTable activation_ops();
OpTable conversion_ops();
OpTable reduction_ops();
OpTable pool_ops();
OpTable product_ops();
OpTable resize_ops();
OpTable ordering_ops();
OpTable attention_ops();
OpTable trigonometric_ops();
Arrays split(const Call& call);
/// `top_k` and `sort`.
Arrays sorted(const Call& call);

inline std::size_t product(const Dims& dims, std::size_t first, std::size_t end) {
  return std::accumulate(dims.data() + first, dims.data() + end, std::size_t{1}, std::multiplies<>());
}

inline std::uint64_t zero_of(const TensorType& type) {
  return type.quantization.value_or(Quantization{}).zero_point;
}

Dims broadcast_dims(Dims a, Dims b);
Array transposed(const Array& x, const Dims& perm);
Array requantized(const Array& x, const TensorType& to, bool ties_to_even);
/// What an f32 sum may come to, in any sensible order.
Interval sum_of(std::size_t terms, const std::function<Interval(std::size_t)>& term_at);
/// The same for terms with this exact sum, whose finite sizes come to `magnitudes`.
Interval rounded_sum(Interval sum, double magnitudes, std::size_t terms);
/// Truncates and saturates.
Range truncated(Interval x, Range limits);

/// Follows an array's elements while another shape, to which it broadcasts, is walked in order.
class Cursor {
 public:
  Cursor(const Dims& own, const Dims& walked);

  std::size_t next() {
    const std::size_t current = at_;
    for (Axis& axis : innermost_first_) {
      at_ += axis.step;
      if (++axis.index < axis.extent) break;
      at_ -= axis.step * axis.extent;
      axis.index = 0;
    }
    return current;
  }

 private:
  struct Axis {
    std::size_t extent;
    std::size_t step;
    std::size_t index;
  };
  std::vector<Axis> innermost_first_;
  std::size_t at_ = 0;
};

/// The arrays themselves if all are exact, else bounded copies, so that elements can move between them.
class Alike {
 public:
  explicit Alike(std::vector<const Array*> arrays, bool must_be_bounded = false);
  const Array& operator[](std::size_t position) const { return *arrays_[position]; }

 private:
  std::vector<const Array*> arrays_;
  Arrays copies_;
};

}  // namespace kiln::reference
