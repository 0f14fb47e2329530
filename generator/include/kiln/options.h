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
enum class Interpolation { nearest, linear, cubic };
enum class Coordinates {
  half_pixel,
  half_pixel_symmetric,
  pytorch_half_pixel,
  align_corners,
  asymmetric,
  tf_crop_and_resize
};
enum class Nearest { round_prefer_floor, round_prefer_ceil, floor, ceil };
enum class AspectRatio { stretch, not_larger, not_smaller };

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

/// Bounds are clamped, so `[-1:]` of `seq` has the extent `min(seq, 1)`. Such a slice of one element
/// broadcasts, and then needs `seq` to be long enough. On a named axis, an end of 2^31 - 1 counts as no end,
/// and needs the extent to be below it.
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

struct MatmulOptions {
  bool half_arithmetic = false;
};

/// The lists are as a pool's. The weights give the window.
struct ConvOptions {
  std::vector<std::int64_t> steps = {};
  std::vector<std::int64_t> dilations = {};
  std::vector<std::int64_t> before = {};
  std::vector<std::int64_t> after = {};
  std::int64_t groups = 1;
  bool half_arithmetic = false;
};

/// Those of the convolution that it is the transpose of, so `before` and `after` crop the output.
struct ConvTransposeOptions {
  std::vector<std::int64_t> steps = {};
  std::vector<std::int64_t> dilations = {};
  std::vector<std::int64_t> before = {};
  std::vector<std::int64_t> after = {};
  std::int64_t groups = 1;
  std::vector<std::int64_t> output_padding = {};
  bool half_arithmetic = false;
};

/// Give `shape` or `scales`, with an entry for each of `axes`.
struct ResizeOptions {
  DimList shape = {};
  std::vector<double> scales = {};
  std::vector<int> axes = {};  ///< All if empty.
  Interpolation mode = Interpolation::nearest;
  Coordinates coordinates = Coordinates::half_pixel;
  bool antialias = false;
  Nearest nearest = Nearest::round_prefer_floor;
  double cubic_coefficient = -0.75;
  bool exclude_outside = false;
  AspectRatio aspect_ratio = AspectRatio::stretch;
  std::vector<double> roi = {};
  std::optional<Scalar> extrapolation_value = {};
};

struct ArgOptions {
  int axis = 0;
  bool keep_dims = false;
  bool select_last_index = false;
};

struct ScanOptions {
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
};

enum class ScatterReduction { none, add, mul, min, max };

struct ScatterOptions {
  int axis = 0;
  ScatterReduction reduction = ScatterReduction::none;
  OutOfRange out_of_range = OutOfRange::error;
};

struct AttentionOptions {
  std::optional<double> score_scale = {};
  bool causal = false;
  double soft_cap = 0;
  bool nan_to_zero = false;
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
  std::optional<std::int64_t> block_size = {};
};

struct DequantizeOptions {
  std::optional<DType> dtype = {};
  std::optional<int> axis = {};
  std::optional<std::int64_t> block_size = {};
  std::optional<std::int64_t> bits = {};
};

}  // namespace kiln
