// Casts and quantization. They round as the manual says, so an exact input allows one result.
#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

Wide saturated(double value, Range limits) {
  if (std::isnan(value)) return 0;
  const Wide whole = std::fabs(value) < 0x1p63 ? static_cast<std::int64_t>(value)
                                               : static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65));
  return std::clamp(whole, limits.low, limits.high);
}

float to_f32(Wide value) {
  return value < 0 ? static_cast<float>(static_cast<std::int64_t>(value))
                   : static_cast<float>(static_cast<std::uint64_t>(value));
}

Array cast(const Call& call) {
  const Array& x = call[0];
  const DType dtype = call.output(x.dtype()).dtype;
  if (dtype == DType::f64) return x;
  Array y = Array::bounded({dtype, x.dims()});
  const bool from_real = is_float(x.dtype());
  const bool to_real = is_float(dtype);
  for (std::size_t i = 0, count = y.count(); i < count; ++i) {
    const Interval value = from_real ? x.real(i) : Interval{to_f32(x.whole(i).low), to_f32(x.whole(i).high)};
    if (to_real) {
      y.set(i, Interval{rounded_to(dtype, static_cast<float>(value.low)),
                        rounded_to(dtype, static_cast<float>(value.high))});
    } else if (dtype == DType::boolean) {
      y.set(i, Range{!value.holds(0), value.low != 0 || value.high != 0});
    } else if (from_real) {
      y.set(i, truncated(value, y.full_range()));
    } else {
      x.whole(i).is_point() ? y.set(i, x.whole(i)) : y.set_anything(i);
    }
  }
  return y;
}

Array bit_cast(const Call& call) {
  const Array& x = call[0];
  const TensorType type{parse_dtype(call.attributes["to"].get<std::string>()), x.dims()};
  if (x.is_exact() && x.keeps_nans()) return Array(type, x.bits());
  Array y = Array::bounded(type);
  for (std::size_t i = 0; i < y.count(); ++i) y.set_anything(i);
  return y;
}

/// Value i of a tensor whose bytes hold two each.
Range half_of_byte(const Array& bytes, std::size_t i) {
  const Range byte = bytes.whole(i / 2);
  const Wide level = i % 2 == 0 ? byte.low % 16 : byte.low / 16;
  return byte.is_point() ? Range{level, level} : Range{0, 15};
}

/// The scale and zero point of each element, from the inputs after the first or else from `baked`.
class Scheme {
 public:
  /// `baked` has the dims of the values.
  Scheme(const Call& call, const TensorType& baked)
      : call_(call),
        baked_(baked.quantization.value_or(Quantization{1, call.attributes.contains("bits") ? 8 : 0})),
        block_(call.attributes.value("block_size", 0)) {
    if (call.inputs.size() == 1 || (call[1].count() == 1 && block_ == 0)) return;
    axis_ = call.axis(1, baked.dims.size());
    inner_ = product(baked.dims, axis_ + 1, baked.dims.size());
    extent_ = baked.dims[axis_];
  }

  Interval scale(std::size_t i) const {
    return call_.inputs.size() > 1 ? call_[1].real(channel(i)) : Interval{baked_.scale, baked_.scale};
  }

  Interval zero_point(std::size_t i) const {
    Range zero{baked_.zero_point, baked_.zero_point};
    if (call_.inputs.size() > 2 && block_ > 0 && call_.attributes.contains("bits")) {
      const std::size_t row = call_[1].dims().back();
      zero = half_of_byte(call_[2], channel(i) / row * (row + row % 2) + channel(i) % row);
    } else if (call_.inputs.size() > 2) {
      zero = call_[2].whole(call_[2].count() == 1 ? 0 : channel(i));
    }
    return {static_cast<double>(zero.low), static_cast<double>(zero.high)};
  }

 private:
  std::size_t channel(std::size_t i) const {
    if (block_ == 0) return extent_ == 1 ? 0 : i / inner_ % extent_;
    return (i / inner_ / extent_ * call_[1].dims()[axis_] + i / inner_ % extent_ / block_) * inner_ +
           i % inner_;
  }

  const Call& call_;
  Quantization baked_;
  std::size_t block_;
  std::size_t axis_ = 0;
  std::size_t inner_ = 1;
  std::size_t extent_ = 1;
};

Array quantize(const Call& call) {
  TensorType type = call.output(call.inputs.size() > 2 ? call[2].dtype() : DType::u8);
  type.dims = call[0].dims();
  const Scheme scheme(call, type);
  Array y = Array::bounded(type);
  const DType precision = call.inputs.size() > 1 ? call[1].dtype() : DType::f32;
  const auto rounded = [&](double value) { return rounded_to(precision, value); };
  for (std::size_t i = 0, count = y.count(); i < count; ++i) {
    const Interval steps = through(call[0].real(i), scheme.scale(i), [&](double x, double scale) {
      return std::rint(rounded(rounded(x) / rounded(scale)));
    });
    const bool is_open = steps.is_nan() || (call.inputs.size() > 1 && !call[1].is_exact() &&
                                            through(scheme.scale(i), rounded).holds(0));
    is_open ? y.set_anything(i) : y.set(i, truncated(steps + scheme.zero_point(i), y.full_range()));
  }
  return y;
}

Array dequantize(const Call& call) {
  const Array& x = call[0];
  const bool is_packed = call.attributes.contains("bits");
  TensorType values = x.type();
  if (is_packed) values.dims.back() *= 2;
  const Scheme scheme(call, values);
  Array y =
      Array::bounded({call.output(call.inputs.size() > 1 ? call[1].dtype() : DType::f32).dtype, values.dims});
  const double ulps = size_of(x.dtype()) < 4 ? 0.5 : 2;
  for (std::size_t i = 0, count = y.count(); i < count; ++i) {
    const Range level = is_packed ? half_of_byte(x, i) : x.whole(i);
    const Interval stored{static_cast<double>(static_cast<std::int64_t>(level.low)),
                          static_cast<double>(static_cast<std::int64_t>(level.high))};
    y.set(i, widened((stored + -scheme.zero_point(i)) * scheme.scale(i), ulps));
  }
  return y;
}

}  // namespace

Range truncated(Interval x, Range limits) {
  return {saturated(x.low, limits), saturated(x.high, limits)};
}

Array requantized(const Array& x, const TensorType& to, bool ties_to_even) {
  const Quantization before = x.type().quantization.value_or(Quantization{});
  const Quantization after = to.quantization.value_or(Quantization{});
  Array y = x.like(x.dims());
  const auto convert = [&](Wide stored) {
    const double steps = to_f32(stored - before.zero_point) * before.scale / after.scale;
    const double whole = ties_to_even ? std::rint(steps) : std::round(steps);
    return saturated(whole + after.zero_point, y.full_range());
  };
  for (std::size_t i = 0, count = y.count(); i < count; ++i) {
    const Range stored = x.whole(i);
    const Wide low = convert(stored.low);
    y.set(i, Range{low, stored.is_point() ? low : convert(stored.high)});
  }
  return y;
}

OpTable conversion_ops() {
  return {{"cast", cast}, {"bit_cast", bit_cast}, {"quantize", quantize}, {"dequantize", dequantize}};
}

}  // namespace kiln::reference
