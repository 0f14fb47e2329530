#include <algorithm>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

OnnxOp gathering(std::string_view name, std::int64_t since, const char* type, const char* attribute) {
  return {name, since, 2, [=](Translation& t) -> Values {
            t.dtype(t.input(0));  // A type that Kiln lacks leaves the node out, whatever its attributes are.
            if (name == "GatherND" && !t.dims(t.input(1)).empty())
              t.number(t.dims(t.input(1)).back(), "the last extent of its indices");
            return {t.apply(OpSpec(type).with(attribute, t.integer(attribute, 0)), t.all_inputs())};
          }};
}

Values translate_one_hot(Translation& t) {
  ValueId indices = t.input(0);
  if (is_float(t.dtype(indices))) indices = t.cast(indices, DType::i64);
  const Extents& values = t.dims(t.input(2));
  if (values.size() != 1 || t.number(values[0], "the length of its values") != 2)
    refuse("its values must be a list of two, off and on");
  const Values off_and_on = t.apply_many(OpSpec("split").with("count", 2), {t.input(2)});
  OpSpec op("one_hot");
  op.with("depth", to_integer(t.baked_scalar(1))).with("axis", t.integer("axis", -1));
  op.with("negative", t.opset() < 11 ? "off" : "wrap");
  return {t.apply(op, {indices, off_and_on[1], off_and_on[0]})};
}

Values translate_trilu(Translation& t) {
  const ValueId x = t.input(0);
  const Extents& dims = t.dims(x);
  if (dims.size() < 2) refuse("its input needs a rank of 2 or more, not {}", dims.size());
  const Extent& rows = dims[dims.size() - 2];
  const ValueId diagonal =
      t.apply("sub", {t.positions(dims.back()), t.reshape(t.positions(rows), {rows, 1})});
  const ValueId k = t.has_input(1) ? t.scalar_input(1) : t.scalar_like(diagonal, 0);
  const ValueId is_cleared = t.apply(t.integer("upper", 1) != 0 ? "less" : "greater", {diagonal, k});
  return {t.apply("where", {is_cleared, t.scalar_like(x, 0), x})};
}

}  // namespace

std::vector<OnnxOp> indexing_ops() {
  return {gathering("Gather", 1, "gather", "axis"),
          gathering("GatherElements", 11, "gather_elements", "axis"),
          gathering("GatherND", 11, "gather_nd", "batch_dims"),
          {"OneHot", 9, 3, translate_one_hot},
          {"Trilu", 14, 2, translate_trilu}};
}

}  // namespace kiln::importer
