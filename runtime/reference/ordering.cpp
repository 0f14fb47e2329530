// The ops in which the order of elements counts: sorts, scans and scatters. Where an input is only known
// within bounds and the order hangs on it, the result may be anything.
#include "generator/base/dtype.h"
#include "runtime/reference/ops.h"

namespace kiln::reference {
namespace {

/// Calls `visit(place)` for each line along an axis, where `place(i, length)` is element i's in an array
/// whose lines have that length.
void each_line(const Dims& dims, std::size_t axis, const auto& visit) {
  const std::size_t inner = product(dims, axis + 1, dims.size());
  for (std::size_t line = 0, count = product(dims, 0, axis) * inner; line < count; ++line)
    visit([&](std::size_t i, std::size_t length) {
      return (line / inner * length + i) * inner + line % inner;
    });
}

bool is_known(const Array& x, std::size_t i) {
  return is_float(x.dtype()) ? x.real(i).is_point() : x.whole(i).is_point();
}

bool is_below(const Array& x, std::size_t a, std::size_t b) {
  if (x.dtype() == DType::boolean) return x.whole(a).low == 0 && x.whole(b).low != 0;
  if (!is_float(x.dtype())) return x.whole(a).low < x.whole(b).low;
  return x.real(b).is_nan() ? !x.real(a).is_nan() : x.real(a).low < x.real(b).low;
}

/// Empty if the order is open.
std::vector<std::size_t> order_of(const Array& x, std::size_t length, bool largest, const auto& place) {
  std::vector<std::size_t> order(length);
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::all_of(order, [&](std::size_t i) { return is_known(x, place(i, length)); })) return {};
  std::ranges::stable_sort(order, [&](std::size_t a, std::size_t b) {
    return is_below(x, place(largest ? b : a, length), place(largest ? a : b, length));
  });
  return order;
}

Array scan(const Call& call) {
  const Array& x = call[0];
  const std::size_t axis = call.axis(0, x.dims().size());
  const std::size_t length = x.dims()[axis];
  const bool multiplies = call.type == "cumprod";
  const bool is_exclusive = call.attributes.value("exclusive", false);
  const bool reverses = call.attributes.value("reverse", false);
  Array y = Array::bounded({x.dtype(), x.dims()});
  each_line(x.dims(), axis, [&](const auto& place) {
    const double identity = multiplies ? 1 : 0;
    Interval real{identity, identity};
    double sizes = 0;
    std::uint64_t whole = multiplies ? 1 : 0;
    bool is_open = false;
    for (std::size_t step = 0; step < length; ++step) {
      const std::size_t i = place(reverses ? length - 1 - step : step, length);
      const auto note = [&] {
        if (!is_float(x.dtype())) return is_open ? y.set_anything(i) : y.set(i, Range{whole, whole});
        // A product's parts, in another order, may leave the range of f32.
        const Interval product = sizes > 80 ? anything : widened(real, static_cast<double>(step));
        y.set(i, multiplies ? product : rounded_sum(real, sizes, step + 1));
      };
      if (is_exclusive) note();
      if (is_float(x.dtype())) {
        real = multiplies ? real * x.real(i) : real + x.real(i);
        const double size = x.real(i).is_finite() ? x.real(i).magnitude() : 0;
        sizes += !multiplies ? size : size > 0 ? std::fabs(std::log(size)) : 0;
      } else {
        is_open = is_open || !x.whole(i).is_point();
        const auto term = static_cast<std::uint64_t>(x.whole(i).low);
        whole = multiplies ? whole * term : whole + term;
      }
      if (!is_exclusive) note();
    }
  });
  return y;
}

class Scatterer {
 public:
  explicit Scatterer(const Call& call)
      : call_(call),
        reduction_(call.attributes.value("reduction", "none")),
        arrays_({&call[0], &call[2]}, reduction_ != "none" || !call[1].is_exact()),
        result_(arrays_[0]) {}

  /// Nothing if the update is left out.
  std::optional<std::size_t> position(std::size_t element, std::int64_t extent) {
    const Range given = call_[1].whole(element);
    is_open_ = is_open_ || !given.is_point();
    const Wide index = given.low < 0 ? given.low + extent : given.low;
    if (index >= 0 && index < extent) return index;
    if (extent == 0 || call_.attributes.value("out_of_range", "error") != "clamp") return std::nullopt;
    return index < 0 ? 0 : extent - 1;
  }

  void put(std::size_t i, std::size_t update) {
    const Array& updates = arrays_[1];
    if (reduction_ == "none") return result_.copy(i, updates, update);
    const auto choose = [&](auto sum, auto product, auto smaller, auto larger) {
      return reduction_ == "add"   ? sum
             : reduction_ == "mul" ? product
             : reduction_ == "min" ? smaller
                                   : larger;
    };
    if (is_float(result_.dtype())) {
      const Interval a = result_.real(i);
      const Interval b = updates.real(update);
      return result_.set(i, choose(widened(a + b, 1, smallest_normal), widened(a * b, 1, smallest_normal),
                                   least(a, b), greatest(a, b)));
    }
    if (!is_known(result_, i) || !is_known(updates, update)) return result_.set_anything(i);
    const Wide a = result_.whole(i).low;
    const Wide b = updates.whole(update).low;
    const Wide wrapped = static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
    const Wide joined = choose(a + b, wrapped, std::min(a, b), std::max(a, b));
    result_.set(i, Range{joined, joined});
  }

  Array result() && {
    for (std::size_t i = 0; is_open_ && i < result_.count(); ++i) result_.set_anything(i);
    return std::move(result_);
  }

 private:
  const Call& call_;
  std::string reduction_;
  Alike arrays_;
  Array result_;
  bool is_open_ = false;
};

Array scatter_elements(const Call& call) {
  const Dims& data = call[0].dims();
  const Dims& given = call[1].dims();
  const std::size_t axis = call.axis(0, data.size());
  Scatterer scatterer(call);
  for (std::size_t update = 0; update < call[1].count(); ++update) {
    const std::optional<std::size_t> along = scatterer.position(update, data[axis]);
    std::size_t place = 0;
    for (std::size_t each = 0; along && each < data.size(); ++each)
      place = place * data[each] +
              (each == axis ? *along : update / product(given, each + 1, given.size()) % given[each]);
    if (along) scatterer.put(place, update);
  }
  return std::move(scatterer).result();
}

Array scatter_nd(const Call& call) {
  const Dims& data = call[0].dims();
  const Dims& given = call[1].dims();
  const std::size_t indexed = given.back();
  const std::size_t slice = product(data, indexed, data.size());
  Scatterer scatterer(call);
  for (std::size_t update = 0; update < product(given, 0, given.size() - 1); ++update) {
    std::optional<std::size_t> row = 0;
    for (std::size_t axis = 0; axis < indexed; ++axis) {
      const std::optional<std::size_t> along = scatterer.position(update * indexed + axis, data[axis]);
      row = row && along ? std::optional(*row * data[axis] + *along) : std::nullopt;
    }
    for (std::size_t i = 0; row && i < slice; ++i) scatterer.put(*row * slice + i, update * slice + i);
  }
  return std::move(scatterer).result();
}

/// In f32, as the threshold is often met exactly.
float intersection_over_union(const Array& boxes, std::size_t a, std::size_t b) {
  std::array<float, 3> areas{1, 1, 1};
  for (const std::size_t axis : {0, 1}) {
    const auto ends = [&](std::size_t box) {
      return std::minmax({static_cast<float>(boxes.real(4 * box + axis).low),
                          static_cast<float>(boxes.real(4 * box + axis + 2).low)});
    };
    areas[0] *= ends(a).second - ends(a).first;
    areas[1] *= ends(b).second - ends(b).first;
    areas[2] *=
        std::max(std::min(ends(a).second, ends(b).second) - std::max(ends(a).first, ends(b).first), 0.0F);
  }
  return areas[2] > 0 ? areas[2] / (areas[0] + areas[1] - areas[2]) : std::numeric_limits<float>::quiet_NaN();
}

Array non_max_suppression(const Call& call) {
  const Array& scores = call[1];
  const std::size_t count = scores.dims()[2];
  const bool is_open = !std::ranges::all_of(call.inputs, &Array::is_exact);
  Array y = Array::bounded({DType::i64, scores.dims()});
  each_line(scores.dims(), 2, [&](const auto& place) {
    const std::vector<std::size_t> order = order_of(scores, count, true, place);
    std::vector<std::size_t> kept;
    for (std::size_t rank = 0; rank < count; ++rank) {
      y.set_anything(place(rank, count));
      if (is_open) continue;
      const std::size_t box = place(0, 1) / scores.dims()[1] * count + order[rank];
      const bool is_kept =
          std::ssize(kept) < call[2].whole(0).low &&
          (call.inputs.size() < 5 || scores.real(place(order[rank], count)).low > call[4].real(0).low) &&
          std::ranges::none_of(kept, [&](std::size_t other) {
            return intersection_over_union(call[0], other, box) > call[3].real(0).low;
          });
      if (is_kept) kept.push_back(box);
      const Wide index = is_kept ? static_cast<Wide>(order[rank]) : -1;
      y.set(place(rank, count), Range{index, index});
    }
  });
  return y;
}

}  // namespace

Arrays sorted(const Call& call) {
  const Array& x = call[0];
  const std::size_t axis = call.axis(-1, x.dims().size());
  const std::size_t length = x.dims()[axis];
  const bool takes_all = call.type == "sort";
  Dims dims = x.dims();
  if (!takes_all)
    dims[axis] =
        call.attributes["k"].is_array() ? call.list("k")[0] : call.attributes["k"].get<std::int64_t>();
  Arrays results{x.like(dims), Array::bounded({DType::i64, dims})};
  const std::size_t wanted = dims[axis];
  each_line(dims, axis, [&](const auto& place) {
    const std::vector<std::size_t> order =
        order_of(x, length, call.attributes.value("largest", !takes_all), place);
    for (std::size_t rank = 0; rank < wanted; ++rank) {
      const std::size_t i = place(rank, wanted);
      if (order.empty()) {
        for (Array& result : results) result.set_anything(i);
        continue;
      }
      results[0].copy(i, x, place(order[rank], length));
      results[1].set(i, Range{order[rank], order[rank]});
    }
  });
  return results;
}

OpTable ordering_ops() {
  return {{"cumsum", scan},
          {"cumprod", scan},
          {"scatter_elements", scatter_elements},
          {"scatter_nd", scatter_nd},
          {"non_max_suppression", non_max_suppression}};
}

}  // namespace kiln::reference
