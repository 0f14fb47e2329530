// The ops that sort, scan and scatter, and those that select by means of them.
#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/expression.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

Values translate_top_k(Translation& t) {
  t.skip("sorted");
  const Extents k = t.opset() < 10 ? Extents{t.integer("k")} : t.sizes(1);
  return t.apply_many(OpSpec("top_k")
                          .with("k", k)
                          .with("axis", t.integer("axis", -1))
                          .with("largest", t.integer("largest", 1) != 0),
                      {t.input(0)});
}

OnnxOp running(std::string_view name, std::int64_t since, const char* type) {
  return {
      name, since, 2, [=](Translation& t) -> Values {
        OpSpec op = OpSpec(type).with("axis", to_integer(t.baked_scalar(1)));
        op.with("exclusive", t.integer("exclusive", 0) != 0).with("reverse", t.integer("reverse", 0) != 0);
        return {t.apply(op, {t.input(0)})};
      }};
}

OnnxOp scattering(std::string_view name, std::int64_t since, bool has_axis) {
  return {name, since, 3, [=](Translation& t) -> Values {
            OpSpec op(has_axis ? "scatter_elements" : "scatter_nd");
            if (has_axis) op.with("axis", t.integer("axis", 0));
            if (!has_axis && !t.dims(t.input(1)).empty())
              t.number(t.dims(t.input(1)).back(), "the last extent of its indices");
            return {t.apply(op.with("reduction", t.choice("reduction", {"none", "add", "mul", "min", "max"})),
                            t.all_inputs())};
          }};
}

Values translate_tensor_scatter(Translation& t) {
  const Expression update = input_of(t, 1);
  const Extents& dims = update.dims();
  const std::int64_t axis = wrap_axis(t.integer("axis", -2), dims.size());
  const Expression cache = input_of(t, 0, dims.size());
  Expression places = count_to(t, dims[axis], dims.size() - axis - 1);
  Extents by_batch(dims.size(), 1);
  by_batch[0] = dims[0];
  if (t.has_input(2)) places = places + input_of(t, 2).cast(DType::i64).reshape(by_batch);
  const Expression room = amount(t, cache.dims()[axis]);
  if (t.choice("mode", {"linear", "circular"}) == "circular") places = places - places / room * room;
  return {t.apply(OpSpec("scatter_elements").with("axis", axis),
                  {cache.id, places.broadcast(dims).id, update.id})};
}

Values translate_reverse_sequence(Translation& t) {
  const Expression x = input_of(t, 0);
  const std::size_t rank = x.dims().size();
  const std::int64_t time = wrap_axis(t.integer("time_axis", 0), rank);
  const std::int64_t batch = wrap_axis(t.integer("batch_axis", 1), rank);
  Extents by_batch(rank - batch, 1);
  by_batch[0] = x.dims()[batch];
  const Expression lengths = input_of(t, 1).cast(DType::i64).reshape(by_batch);
  const Expression steps = count_to(t, x.dims()[time], rank - time - 1);
  const Expression sources = (steps < lengths).choose(lengths - steps + -1, steps);
  return {x.through(OpSpec("gather_elements").with("axis", time), sources.broadcast(x.dims())).id};
}

/// The places of the true elements, counted in their dense order.
Expression places_of_truths(Expression truths) {
  Translation& t = *truths.t;
  const Expression list = truths.cast(DType::boolean).reshape({product_of(truths.dims())});
  const Expression ones = list.cast(DType::i64);
  const Extent count = t.size_from_data(ones.reduce("reduce_sum", {0}, false).id);
  const Expression targets = list.choose(ones.through("cumsum") + -1, amount(t, count));
  return truths.with(t.apply(OpSpec("scatter_elements").with("out_of_range", "zero"),
                             {t.filled(DType::i64, {count}, 0.0), targets.id, t.positions(list.dims()[0])}));
}

/// The index along each axis of `dims`, for places in their dense order.
Expressions indices_at(Expression places, const Extents& dims) {
  Expressions indices;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const Expression outer = places / amount(*places.t, extent_of(dims, axis + 1, dims.size()));
    const Expression extent = amount(*places.t, dims[axis]);
    indices.push_back(outer - outer / extent * extent);
  }
  return indices;
}

Values translate_non_zero(Translation& t) {
  const Expression x = input_of(t, 0);
  const Expression places = places_of_truths(x);
  const Extent count = places.dims()[0];
  if (x.dims().empty()) return {t.filled(DType::i64, {0, count}, 0.0)};
  return {joined(indices_at(places.reshape({1, count}), x.dims()), 0).id};
}

Values translate_compress(Translation& t) {
  const std::optional<std::int64_t> axis = t.attribute<std::int64_t>("axis");
  const Expression given = input_of(t, 0);
  const Expression x = axis ? given : given.reshape({product_of(given.dims())});
  const Expression condition =
      input_of(t, 1, 1).slice(0, 0, x.dims()[wrap_axis(axis.value_or(0), x.dims().size())]);
  return {x.through(OpSpec("gather").with("axis", axis.value_or(0)), places_of_truths(condition)).id};
}

Values translate_suppression(Translation& t) {
  Expression boxes = real_input(t, 0, 3);
  if (t.integer("center_point_box", 0) != 0) {
    const Expression reach = boxes.slice(2, 2, 4) * 0.5;
    boxes = joined({boxes.slice(2, 0, 2) - reach, boxes.slice(2, 0, 2) + reach}, 2);
  }
  const auto or_zero = [&](std::size_t position, DType dtype) {
    return t.has_input(position) ? t.scalar_input(position) : t.filled(dtype, {}, 0.0);
  };
  Values operands{boxes.id, t.input(1), or_zero(2, DType::i64), or_zero(3, DType::f32)};
  if (t.has_input(4)) operands.push_back(t.scalar_input(4));
  const Expression ranked = boxes.with(t.apply("non_max_suppression", operands));
  const Expression kept = places_of_truths(ranked.number(-1) < ranked);
  const Expression places = kept.reshape({kept.dims()[0], 1});
  Expressions columns = indices_at(places, ranked.dims());
  columns.back() = ranked.reshape({product_of(ranked.dims())}).through("gather", places);
  return {joined(columns, 1).id};
}

}  // namespace

std::vector<OnnxOp> ordering_ops() {
  return {{"Compress", 9, 2, translate_compress}, running("CumProd", 26, "cumprod"),
          running("CumSum", 11, "cumsum"),        {"NonMaxSuppression", 10, 5, translate_suppression},
          {"NonZero", 9, 1, translate_non_zero},  {"ReverseSequence", 10, 2, translate_reverse_sequence},
          scattering("Scatter", 9, true),         scattering("ScatterElements", 11, true),
          scattering("ScatterND", 11, false),     {"TensorScatter", 24, 3, translate_tensor_scatter},
          {"TopK", 1, 2, translate_top_k}};
}

}  // namespace kiln::importer
