// Bounds for the ops that sum products of two tensors' elements.
#pragma once

#include <functional>

#include "runtime/reference/array.h"

namespace kiln::reference {

using Reals = std::vector<double>;

/// Elements as the middles of their bounds, and the radii of those.
struct Estimates {
  Estimates() = default;
  /// An integer loses its type's zero point.
  explicit Estimates(const Array& x);
  /// Subtracts an array that has `dims`, under which it broadcasts to `own_dims`.
  void subtract(const Array& zero_points, const Dims& dims, const Dims& own_dims);

  Reals middles;
  /// Empty if all are 0, and NaN where a bound is infinite.
  Reals radii;
};

struct Bilinear {
  TensorType result;
  /// The most products in one sum.
  std::size_t terms;
  /// Adds the sums of products to its last argument.
  std::function<void(const Reals&, const Reals&, Reals&)> add_sums;
  bool has_half_arithmetic = false;
};

/// What the sums may come to, in any order, with or without fused multiply-adds. `bias` runs along axis 1.
Array bounded_sums(const Bilinear& op, Estimates left, Estimates right, const Array* bias = nullptr);

}  // namespace kiln::reference
