#include <limits>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

struct Reduced {
  Dims axes;
  bool keep_dims;
};

using ReduceFormula = std::function<ValueId(Translation&, ValueId, const Reduced&)>;

OnnxOp reduction(std::string_view name, ReduceFormula formula) {
  return {name, 1, 2, [name, formula = std::move(formula)](Translation& t) -> Values {
            const ValueId x = t.input(0);
            Reduced over{t.moved_list("axes", name == "ReduceSum" ? 13 : 18, 1).value_or(Dims{}),
                         t.integer("keepdims", 1) != 0};
            if (t.integer("noop_with_empty_axes", 0) == 0 && over.axes.empty())
              over.axes = axes_between(0, t.dims(x).size());
            return {t.cast(formula(t, x, over), t.dtype(x))};
          }};
}

ReduceFormula plainly(const char* type) {
  return [type](Translation& t, ValueId x, const Reduced& over) {
    return t.reduce(type, x, over.axes, over.keep_dims);
  };
}

ValueId sum_over(Translation& t, ValueId x, const Reduced& over) {
  return t.reduce("reduce_sum", x, over.axes, over.keep_dims);
}

ValueId sum_of_magnitudes(Translation& t, ValueId x, const Reduced& over) {
  return sum_over(t, t.apply("abs", {x}), over);
}

ValueId sum_of_squares(Translation& t, ValueId x, const Reduced& over) {
  const ValueId wide = is_float(t.dtype(x)) ? t.widen(x) : x;
  return sum_over(t, t.apply("mul", {wide, wide}), over);
}

ValueId euclidean_norm(Translation& t, ValueId x, const Reduced& over) {
  return t.apply("sqrt", {sum_of_squares(t, t.widen(x), over)});
}

ValueId log_of_sum(Translation& t, ValueId x, const Reduced& over) {
  return t.apply("log", {sum_over(t, t.widen(x), over)});
}

ValueId log_sum_exp(Translation& t, ValueId x, const Reduced& over) {
  x = t.widen(x);
  const ValueId peak = t.reduce("reduce_max", x, over.axes);
  const ValueId is_finite =
      t.apply("less", {t.apply("abs", {peak}), t.scalar_like(x, std::numeric_limits<double>::infinity())});
  const ValueId shift = t.apply("where", {is_finite, peak, t.scalar_like(x, 0)});
  const ValueId sum = t.reduce("reduce_sum", t.apply("exp", {t.apply("sub", {x, shift})}), over.axes);
  const ValueId result = t.apply("add", {t.apply("log", {sum}), shift});
  return over.keep_dims ? result : t.reduce("reduce_max", result, over.axes, false);
}

OnnxOp arg_reduction(std::string_view name, const char* type) {
  return {name, 1, 1, [type](Translation& t) -> Values {
            OpSpec op(type);
            op.with("axis", t.integer("axis", 0)).with("keep_dims", t.integer("keepdims", 1) != 0);
            op.with("select_last_index", t.integer("select_last_index", 0) != 0);
            return {t.apply(op, {t.input(0)})};
          }};
}

OnnxOp global_pool(std::string_view name, const char* type) {
  return {name, 1, 1, [type](Translation& t) -> Values {
            return {t.reduce(type, t.input(0), axes_between(2, t.dims(t.input(0)).size()))};
          }};
}

Values translate_lp_normalization(Translation& t) {
  const ValueId x = t.widen(t.input(0));
  const Reduced over{{t.integer("axis", -1)}, true};
  const bool is_sum = t.integer("p", 2) == 1;
  if (!is_sum) t.require("p", 2);
  const ValueId norm = is_sum ? sum_of_magnitudes(t, x, over) : euclidean_norm(t, x, over);
  const ValueId zero = t.scalar_like(x, 0);
  const ValueId y = t.apply("where", {t.apply("equal", {norm, zero}), zero, t.apply("div", {x, norm})});
  return {t.cast(y, t.dtype(t.input(0)))};
}

}  // namespace

std::vector<OnnxOp> reduction_ops() {
  return {arg_reduction("ArgMax", "arg_max"),
          arg_reduction("ArgMin", "arg_min"),
          global_pool("GlobalAveragePool", "reduce_mean"),
          global_pool("GlobalMaxPool", "reduce_max"),
          reduction("ReduceL1", sum_of_magnitudes),
          reduction("ReduceL2", euclidean_norm),
          reduction("ReduceLogSum", log_of_sum),
          reduction("ReduceLogSumExp", log_sum_exp),
          reduction("ReduceMax", plainly("reduce_max")),
          reduction("ReduceMean", plainly("reduce_mean")),
          reduction("ReduceMin", plainly("reduce_min")),
          reduction("ReduceProd", plainly("reduce_prod")),
          reduction("ReduceSum", sum_over),
          reduction("ReduceSumSquare", sum_of_squares),
          {"LpNormalization", 1, 1, translate_lp_normalization}};
}

}  // namespace kiln::importer
