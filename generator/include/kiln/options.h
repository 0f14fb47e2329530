// The attributes of each op. They mean what the JSON keys of the same names mean.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include <kiln/types.h>

namespace kiln {

/// A stored value of any dtype.
using Scalar = std::variant<std::int64_t, std::uint64_t, double>;

enum class OutOfRange { error, zero, clamp };
enum class NegativeIndex { wrap, off };
enum class Rounding { half_even, half_away };

struct GatherOptions {
  int axis = 0;
  OutOfRange out_of_range = OutOfRange::error;
};

struct OneHotOptions {
  std::int64_t depth = 0;
  int axis = -1;
  NegativeIndex negative = NegativeIndex::wrap;
  // These four describe baked values. Leave them out when the values are tensors.
  std::optional<DType> dtype = {};
  std::optional<Quantization> quantization = {};
  std::optional<Scalar> on = {};
  std::optional<Scalar> off = {};
};

/// With neither `axis` nor `axes`, every axis is reduced.
struct ReduceOptions {
  std::optional<int> axis = {};
  std::vector<int> axes = {};
  bool keep_dims = false;
};

struct ConcatOptions {
  int axis = 0;
  std::optional<Quantization> quantization = {};  ///< The output's. The first input's if absent.
  Rounding rounding = Rounding::half_even;
};

/// Give `sizes` or `count`.
struct SplitOptions {
  int axis = 0;
  std::vector<std::int64_t> sizes = {};
  std::optional<std::int64_t> count = {};
};

}  // namespace kiln
