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
enum class Padding { constant, edge, reflect, wrap };
enum class BlockOrder { dcr, crd };
enum class Approximation { none, tanh };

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
  DimList sizes = {};
  std::optional<std::int64_t> count = {};
};

struct GatherNdOptions {
  int batch_dims = 0;
  OutOfRange out_of_range = OutOfRange::error;
};

struct SliceOptions {
  DimList starts = {};
  DimList ends = {};
  std::vector<int> axes = {};            ///< The first ones if empty.
  std::vector<std::int64_t> steps = {};  ///< Ones if empty.
};

struct PadOptions {
  std::vector<std::int64_t> before = {};
  std::vector<std::int64_t> after = {};
  Padding mode = Padding::constant;
  std::optional<Scalar> value = {};
};

/// Each list has an entry for each spatial axis. One that is empty has its default.
struct PoolOptions {
  std::vector<std::int64_t> window = {};
  std::vector<std::int64_t> steps = {};
  std::vector<std::int64_t> dilations = {};
  std::vector<std::int64_t> before = {};
  std::vector<std::int64_t> after = {};
  bool ceil_mode = false;
};

struct ArgOptions {
  int axis = 0;
  bool keep_dims = false;
  bool select_last_index = false;
};

struct NormOptions {
  int axis = -1;
  double epsilon = 1e-5;
};

struct ClipOptions {
  std::optional<Scalar> min = {};
  std::optional<Scalar> max = {};
};

/// Give `quantization`, or else pass the scale and zero point as inputs, which run along `axis`.
struct QuantizeOptions {
  std::optional<DType> dtype = {};
  std::optional<Quantization> quantization = {};
  std::optional<int> axis = {};
};

struct DequantizeOptions {
  std::optional<DType> dtype = {};
  std::optional<int> axis = {};
};

}  // namespace kiln
