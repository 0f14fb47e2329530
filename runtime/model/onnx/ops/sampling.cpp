// The ops that read an image at computed places.
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// A pixel, as an i64 that counts the batch and the spatial axes so far.
struct Neighbour {
  Expression pixel;
  Expression weight;
};
using Neighbours = std::vector<Neighbour>;

/// Every pair of one from the outer axes and one along the next.
Neighbours crossed(const Neighbours& outer, const Neighbours& inner, const Extent& extent) {
  Neighbours pairs;
  for (const Neighbour& a : outer) {
    for (const Neighbour& b : inner)
      pairs.push_back({a.pixel * amount(*a.pixel.t, extent) + b.pixel, a.weight * b.weight});
  }
  return pairs;
}

/// Combines the weighted pixels of x. The channels become the last axis.
Expression blended(Expression x, const Neighbours& neighbours, const char* combine) {
  Dims channels_last = axes_between(0, x.dims().size());
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  const Extents dims = x.dims();
  const Expression pixels =
      x.transpose(channels_last).reshape({dims[0] * extent_of(dims, 2, dims.size()), dims[1]});
  std::optional<Expression> result;
  for (const auto& [pixel, weight] : neighbours) {
    Extents beside = weight.dims();
    beside.emplace_back(1);
    const Expression term =
        pixels.through(OpSpec("gather").with("out_of_range", "zero"), pixel) * weight.reshape(beside);
    result = result ? result->through(combine, term) : term;
  }
  return result.value_or(x);
}

Expression clamped_to(Expression place, Expression last) {
  return place.through("max", place.number(0)).through("min", last);
}

class GridAxis {
 public:
  GridAxis(Translation& t, const Extent& extent)
      : last_(amount(t, extent - 1).cast(DType::f32)),
        aligns_corners_(t.integer("align_corners", 0) != 0),
        mode_(t.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})),
        padding_(t.choice("padding_mode", {"zeros", "border", "reflection"})) {}

  Neighbours around(Expression grid) const {
    const Expression place =
        aligns_corners_ ? (grid + 1) * 0.5 * last_ : ((grid + 1) * (last_ + 1) + -1) * 0.5;
    if (mode_ == "nearest")
      return {padded((padding_ == "zeros" ? place : folded(place)).through("round"), place.number(1))};
    const Expression low = place.through("floor");
    const Expression rest = place - low;
    const Expression short_of = rest.number(1) - rest;
    if (mode_.ends_with("linear")) return {padded(low, short_of), padded(low + 1, rest)};
    const auto inner = [](Expression d) { return (d * 1.25 + -2.25) * d * d + 1; };
    const auto outer = [](Expression d) { return (d + -1) * (d + -2) * (d + -2) * -0.75; };
    return {padded(low + -1, outer(rest + 1)), padded(low, inner(rest)), padded(low + 1, inner(short_of)),
            padded(low + 2, outer(short_of + 1))};
  }

 private:
  Expression folded(Expression place) const {
    if (padding_ != "reflection") return clamped_to(place, last_);
    const double edge = aligns_corners_ ? 0 : 0.5;
    const Expression span = (last_ + 2 * edge).through("max", last_.number(1));
    const Expression phase = (place + edge).through("abs").through("fmod", span * 2);
    return clamped_to(span - (phase - span).through("abs") + -edge, last_);
  }

  Neighbour padded(Expression index, Expression weight) const {
    const Expression inside = folded(index);
    return {inside.cast(DType::i64),
            padding_ == "zeros" ? inside.through("equal", index).choose(weight, weight.number(0)) : weight};
  }

  Expression last_;
  bool aligns_corners_;
  std::string mode_;
  std::string padding_;
};

Values translate_grid_sample(Translation& t) {
  const std::size_t rank = t.dims(t.input(0)).size();
  if (rank < 3 || rank > 5) leave_out("an input of rank {} is not supported", rank);
  const Expression x = real_input(t, 0, rank);
  const Expression grid = real_input(t, 1, rank);
  const auto last = static_cast<std::int64_t>(rank) - 1;
  t.assume_equal(grid.dims().back(), last - 1);
  Neighbours neighbours{{count_to(t, x.dims()[0], rank - 2), x.number(1)}};
  // The grid lists the innermost axis first.
  for (std::int64_t axis = 2; axis <= last; ++axis)
    neighbours =
        crossed(neighbours, GridAxis(t, x.dims()[axis]).around(grid.at(last, last - axis)), x.dims()[axis]);
  Dims channels_first = axes_between(0, rank);
  std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
  return {blended(x, neighbours, "add").transpose(channels_first).cast(t.dtype(t.input(0))).id};
}

Values translate_roi_align(Translation& t) {
  const bool adapts = t.integer("sampling_ratio", 0) <= 0;
  const bool averages = t.choice("mode", {"avg", "max"}) == "avg";
  const bool centres = t.opset() >= 16 && t.choice("coordinate_transformation_mode",
                                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Expression x = real_input(t, 0, 4);
  const Expression corners = real_input(t, 1, 2) * t.real("spatial_scale", 1) + (centres ? -0.5 : 0);
  const Extents by_region{corners.dims()[0], 1, 1, 1, 1};

  // The samples are [regions, rows, samples, columns, samples].
  Neighbours neighbours{{input_of(t, 2, 1).cast(DType::i64).reshape(by_region), x.number(1)}};
  for (const std::int64_t axis : {2, 3}) {
    const std::int64_t bins = count_attribute(t, axis == 2 ? "output_height" : "output_width", 1);
    const Expression start = corners.at(1, 3 - axis).reshape(by_region);
    Expression length = corners.at(1, 5 - axis).reshape(by_region) - start;
    if (!centres) length = length.through("max", x.number(1));
    const Expression bin = length / x.number(static_cast<double>(bins));
    // Regions that adapt get as many samples as the largest needs, and each repeats its own last one.
    const Expression own =
        adapts ? bin.through("ceil") : x.number(static_cast<double>(count_attribute(t, "sampling_ratio")));
    const Extent samples =
        adapts ? t.size_from_data(joined({own.reshape({by_region[0]}), own.number(0).reshape({1})}, 0)
                                      .reduce("reduce_max", {0}, false)
                                      .cast(DType::i64)
                                      .id) +
                     1
               : t.integer("sampling_ratio");
    const Expression sample = count_to(t, samples, axis == 2 ? 2 : 0).cast(DType::f32);
    const Expression divisor = own.through("max", x.number(1));
    const Expression place = start + count_to(t, bins, axis == 2 ? 3 : 1).cast(DType::f32) * bin +
                             (sample.through("min", divisor + -1) + 0.5) * bin / divisor;
    const Expression share =
        averages ? (sample < own).cast(DType::f32) / divisor : (x.number(0) < own).cast(DType::f32);
    const Expression last = amount(t, x.dims()[axis] - 1).cast(DType::f32);
    const Expression counts = ((!(place < x.number(-1))) & !(last + 1 < place)).cast(DType::f32) * share;
    const Expression inside = clamped_to(place, last);
    const Expression low = inside.through("floor");
    neighbours = crossed(neighbours,
                         {{low.cast(DType::i64), (low + 1 - inside) * counts},
                          {clamped_to(low + 1, last).cast(DType::i64), (inside - low) * counts}},
                         x.dims()[axis]);
  }
  const Expression bins = blended(x, neighbours, averages ? "add" : "max")
                              .reduce(averages ? "reduce_sum" : "reduce_max", {2, 4}, false);
  return {bins.transpose({0, 3, 1, 2}).cast(t.dtype(t.input(0))).id};
}

}  // namespace

std::vector<OnnxOp> sampling_ops() {
  return {{"GridSample", 16, 2, translate_grid_sample}, {"RoiAlign", 10, 3, translate_roi_align}};
}

}  // namespace kiln::importer
