// Reductions and normalizations. Each moves its axes to the end, and then works row by row.
#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

class Rows {
 public:
  Rows(const Array& x, const std::vector<bool>& is_reduced, bool keeps_dims) : x_(x) {
    Dims reduced;
    for (std::int64_t axis = 0; axis < std::ssize(x.dims()); ++axis) {
      (is_reduced[axis] ? reduced : order_).push_back(axis);
      (is_reduced[axis] ? length : count) *= x.dims()[axis];
      if (!is_reduced[axis] || keeps_dims) reduced_dims.push_back(is_reduced[axis] ? 1 : x.dims()[axis]);
    }
    order_.insert(order_.end(), reduced.begin(), reduced.end());
    if (!std::ranges::is_sorted(order_)) moved_ = transposed(x, order_);
  }

  const Array& data() const { return moved_ ? *moved_ : x_; }

  /// Puts the axes of an array like data() back.
  Array restored(Array y) const {
    if (!moved_) return y;
    Dims back(order_.size());
    for (std::int64_t axis = 0; axis < std::ssize(back); ++axis) back[order_[axis]] = axis;
    return transposed(y, back);
  }

  std::size_t count = 1;
  std::size_t length = 1;
  Dims reduced_dims;

 private:
  const Array& x_;
  Dims order_;
  std::optional<Array> moved_;
};

Rows along_axes(const Call& call) {
  const std::size_t rank = call[0].dims().size();
  const char* key = call.attributes.contains("axis") ? "axis" : "axes";
  std::vector<bool> is_reduced(rank, !call.attributes.contains(key));
  // A lone number counts as a list of one.
  for (const std::int64_t axis : call.attributes.value(key, nlohmann::json::array()))
    is_reduced[axis < 0 ? axis + rank : axis] = true;
  return {call[0], is_reduced, call.attributes.value("keep_dims", false)};
}

Rows along_axis(const Call& call, int fallback) {
  std::vector<bool> is_reduced(call[0].dims().size());
  is_reduced[call.axis(fallback, is_reduced.size())] = true;
  return {call[0], is_reduced, call.attributes.value("keep_dims", false)};
}

/// The error of an f32 sum in any sensible order, against its result. The strict bound, an ulp for each
/// term, would let any long sum pass.
double drift_ulps(std::size_t terms) {
  return std::min(static_cast<double>(terms) / 4, 4096.0);
}

Interval sum_of_row(const Array& x, std::size_t first, std::size_t terms) {
  return sum_of(terms, [&](std::size_t i) { return x.real(first + i); });
}

Interval product_of(const Array& x, std::size_t first, std::size_t terms) {
  Interval result{1, 1};
  double greatest_part = 1;
  for (std::size_t i = first; i < first + terms; ++i) {
    const Interval term = x.real(i);
    if (term.is_nan()) return only_nan;
    result = result * term;
    greatest_part *= std::max(term.magnitude(), 1.0);
  }
  // Whether a part overflows or vanishes depends on the order.
  if (greatest_part > largest_f32) return anything;
  return widened(result, static_cast<double>(terms), greatest_part * smallest_normal);
}

Array sum_or_product(const Call& call) {
  const Rows rows = along_axes(call);
  const Array& x = rows.data();
  const bool multiplies = call.type == "reduce_prod";
  const bool averages = call.type == "reduce_mean";
  const auto length = static_cast<double>(rows.length);
  Array y = Array::bounded({x.dtype(), rows.reduced_dims});
  for (std::size_t row = 0, first = 0; row < rows.count; ++row, first += rows.length) {
    if (is_float(x.dtype())) {
      const Interval total = (multiplies ? product_of : sum_of_row)(x, first, rows.length);
      y.set(row, averages ? widened(total / Interval{length, length}, 3, smallest_normal) : total);
      continue;
    }
    std::uint64_t bits = multiplies ? 1 : 0;
    bool is_open = false;
    for (std::size_t i = first; i < first + rows.length; ++i) {
      const auto term = static_cast<std::uint64_t>(x.whole(i).low);
      bits = multiplies ? bits * term : bits + term;
      is_open = is_open || !x.whole(i).is_point();
    }
    Wide total = is_signed_integer(x.dtype()) ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
    if (averages && rows.length > 0) total /= rows.length;
    is_open ? y.set_anything(row) : y.set(row, Range{total, total});
  }
  return y;
}

/// The place of a row's extreme, going by the low ends. NaN wins, and `beats` settles the rest.
template <typename Read, typename Beats>
std::size_t winner(std::size_t first, std::size_t length, Read read, Beats beats) {
  std::size_t place = first;
  auto best = read(first);
  for (std::size_t i = first + 1; i < first + length; ++i) {
    if (const auto value = read(i); beats(value, best)) {
      best = value;
      place = i;
    }
  }
  return place;
}

/// Reads elements so that the wanted one is the greatest.
struct Facing {
  const Array& x;
  bool wants_least;

  Interval real(std::size_t i) const { return wants_least ? -x.real(i) : x.real(i); }
  Range whole(std::size_t i) const {
    return wants_least ? Range{-x.whole(i).high, -x.whole(i).low} : x.whole(i);
  }
};

Array extreme(const Call& call) {
  const Rows rows = along_axes(call);
  const Array& x = rows.data();
  const Facing facing{x, call.type == "reduce_min"};
  const bool is_real = is_float(x.dtype());
  Array y = x.like(rows.reduced_dims);
  y.free_nans();
  if (rows.length == 0) {
    const std::uint64_t highest = is_real ? to_bits(x.dtype(), unbounded) : highest_integer(x.dtype());
    y.fill(facing.wants_least ? highest : lowest_bits(x.dtype()));
    return y;
  }
  for (std::size_t row = 0, first = 0; row < rows.count; ++row, first += rows.length) {
    if (!is_real) {
      Range best = facing.whole(first);
      for (std::size_t i = first; i < first + rows.length; ++i)
        best = {std::max(best.low, facing.whole(i).low), std::max(best.high, facing.whole(i).high)};
      y.set(row, facing.wants_least ? Range{-best.high, -best.low} : best);
      continue;
    }
    if (!x.is_exact()) {
      Interval best = facing.real(first);
      for (std::size_t i = first; i < first + rows.length; ++i) best = greatest(best, facing.real(i));
      if (x.dtype() != DType::f64 || best.is_anything()) {
        best.is_anything() ? y.set_anything(row) : y.set(row, facing.wants_least ? -best : best);
        continue;
      }
    }
    const auto beats = [](double value, double best) {
      return std::isnan(value) || value > best || (value == best && !std::signbit(value));
    };
    y.copy(row, x,
           winner(
               first, rows.length, [&](std::size_t i) { return facing.real(i).low; }, beats));
  }
  return y;
}

/// The places that may hold a row's extreme, from the first to the last.
template <typename Read>
Range contenders(std::size_t first, std::size_t length, bool takes_last, Read read) {
  const auto is_nan = [](auto value) { return !(value <= value); };  // NOLINT(misc-redundant-expression)
  const std::size_t place = winner(
      first, length, [&](std::size_t i) { return read(i).low; },
      [&](auto value, auto best) {
        if (is_nan(value) || is_nan(best)) return is_nan(value) && (takes_last || !is_nan(best));
        return takes_last ? value >= best : value > best;
      });
  const auto best = read(place);
  Range places{place - first, place - first};
  for (std::size_t i = first; i < first + length; ++i) {
    const auto other = read(i);
    bool is_rival = other.high >= best.low && !(other.is_point() && best.is_point());
    if constexpr (std::is_same_v<decltype(other), const Interval>) is_rival = is_rival || other.is_anything();
    if (is_rival) places = {std::min<Wide>(places.low, i - first), std::max<Wide>(places.high, i - first)};
  }
  return places;
}

Array place_of_extreme(const Call& call) {
  const Rows rows = along_axis(call, 0);
  const Facing facing{rows.data(), call.type == "arg_min"};
  const bool takes_last = call.attributes.value("select_last_index", false);
  const bool is_real = is_float(call[0].dtype());
  Array y = Array::bounded({DType::i64, rows.reduced_dims});
  for (std::size_t row = 0, first = 0; row < rows.count; ++row, first += rows.length) {
    y.set(row,
          is_real
              ? contenders(first, rows.length, takes_last, [&](std::size_t i) { return facing.real(i); })
              : contenders(first, rows.length, takes_last, [&](std::size_t i) { return facing.whole(i); }));
  }
  return y;
}

Array softmax(const Call& call) {
  const Rows rows = along_axis(call, -1);
  const Array& x = rows.data();
  const bool takes_log = call.type == "log_softmax";
  Array y = Array::bounded(x.type());
  std::vector<Interval> weights(rows.length);
  for (std::size_t first = 0; first < y.count(); first += rows.length) {
    Interval top = x.real(first);
    for (std::size_t i = 0; i < rows.length; ++i) top = greatest(top, x.real(first + i));
    if (!top.is_finite()) {
      for (std::size_t i = 0; i < rows.length; ++i) y.set(first + i, top.is_point() ? only_nan : anything);
      continue;
    }
    const auto shifted = [&](std::size_t i) { return x.real(first + i) + Interval{-top.high, -top.high}; };
    Interval total;
    for (std::size_t i = 0; i < rows.length; ++i) {
      weights[i] = through(shifted(i), [](double v) { return std::exp(v); });
      total = total + weights[i];
    }
    total = widened(total, 16 + drift_ulps(rows.length));
    const Interval log_total = through(total, [](double v) { return std::log(v); });
    for (std::size_t i = 0; i < rows.length; ++i) {
      if (takes_log) {
        y.set(first + i, widened(shifted(i) + -log_total, 8, 2 * ulp * top.magnitude()));
      } else {
        const Interval share = between(weights[i].low / total.high, weights[i].high / total.low);
        y.set(first + i, widened(share, 12 + 2 * std::min(shifted(i).magnitude(), 128.0), smallest_normal));
      }
    }
  }
  return rows.restored(std::move(y));
}

/// The variance is that of the deviations: the mean square less the squared mean loses too much.
Array normalize(const Call& call) {
  const Array& x = call[0];
  const std::size_t length = product(x.dims(), call.axis(-1, x.dims().size()), x.dims().size());
  const auto terms = static_cast<double>(length);
  const double epsilon = call.attributes.value("epsilon", 1e-5);
  const bool centres = call.type == "layer_norm";
  Array y = Array::bounded(x.type());
  Cursor gamma(call[1].dims(), x.dims());
  Cursor beta(call.inputs.back()->dims(), x.dims());
  std::vector<Interval> deviations(length);
  for (std::size_t first = 0; first < y.count(); first += length) {
    const Interval mean =
        centres ? widened(sum_of_row(x, first, length) / Interval{terms, terms}, 3) : Interval{};
    Interval squares;
    bool has_nan = false;
    for (std::size_t i = 0; i < length; ++i) {
      has_nan = has_nan || x.real(first + i).is_nan();
      const Interval deviation = deviations[i] = widened(x.real(first + i), 1) + -mean;
      const double nearest = std::max({deviation.low, -deviation.high, 0.0});
      squares = squares + Interval{nearest * nearest, deviation.magnitude() * deviation.magnitude()};
    }
    Interval factor = through(widened(squares, 8 + drift_ulps(length), terms * smallest_normal),
                              [&](double v) { return 1 / std::sqrt(v / terms + epsilon); });
    if (has_nan || !(squares.high < largest_f32) || !factor.is_finite())
      factor = has_nan ? only_nan : anything;
    for (std::size_t i = 0; i < length; ++i) {
      const Interval scaled =
          widened(widened(deviations[i] * factor, 0, smallest_normal) * call[1].real(gamma.next()), 12,
                  smallest_normal);
      const Interval result =
          call.inputs.size() > 2 ? widened(scaled + call[2].real(beta.next()), 1) : scaled;
      y.set(first + i, has_nan ? only_nan : result);
    }
  }
  return y;
}

}  // namespace

Interval sum_of(std::size_t terms, const std::function<Interval(std::size_t)>& term_at) {
  Interval sum;
  double magnitudes = 0;
  for (std::size_t i = 0; i < terms; ++i) {
    const Interval term = term_at(i);
    sum = sum + term;
    if (term.is_finite()) magnitudes += term.magnitude();
  }
  return rounded_sum(sum, magnitudes, terms);
}

Interval rounded_sum(Interval sum, double magnitudes, std::size_t terms) {
  if (magnitudes > largest_f32) return anything;
  return widened(sum, drift_ulps(terms), std::min(static_cast<double>(terms), 8.0) * ulp * magnitudes);
}

OpTable reduction_ops() {
  return {{"reduce_max", extreme},         {"reduce_min", extreme},
          {"reduce_sum", sum_or_product},  {"reduce_mean", sum_or_product},
          {"reduce_prod", sum_or_product}, {"arg_max", place_of_extreme},
          {"arg_min", place_of_extreme},   {"softmax", softmax},
          {"log_softmax", softmax},        {"layer_norm", normalize},
          {"rms_norm", normalize}};
}

}  // namespace kiln::reference
