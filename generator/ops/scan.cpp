// Running sums and products.
#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;

/// Along the middle one of three axes. The result has those elements under `dims`.
ValueId scan_lines(flow::Builder& flow, ir::Op op, ValueId lines, const flow::Dims& dims) {
  const flow::Dims loops = flow.dims(lines);
  return flow.algorithm("running", ir::algorithm_bits(ir::Algorithm::scan, op), flow.type(lines), dims,
                        {loops, dense_strides(loops)},
                        {{lines, {{ir::Scan::outer}, {ir::Scan::element}, {ir::Scan::inner}}}});
}

/// The middle axis with `before` identities in front, cut or filled up to `length`.
ValueId shifted_lines(flow::Builder& flow, ir::Op op, ValueId lines, int before, const Extent& length) {
  const flow::Dims dims = flow.dims(lines);
  return flow.bounded_view(lines, {dims[0], length, dims[2]},
                           {{0}, {.axis = 1, .offset = -before, .is_bounded = true}, {2}},
                           to_bits(flow.type(lines), op == ir::Op::mul ? 1.0 : 0.0));
}

/// A few long lines would leave a device idle, and a long sum would lose its small terms. So their parts are
/// scanned by themselves, and then get what came before them.
ValueId scan_in_parts(flow::Builder& flow, ir::Op op, ValueId lines, const flow::Dims& result) {
  constexpr std::int64_t part = 4096;
  const flow::Dims dims = flow.dims(lines);
  if (!surely_below(16 * part, dims[1])) return scan_lines(flow, op, lines, result);
  const Extent parts = ceil_div(dims[1], part);
  const ValueId whole = shifted_lines(flow, op, lines, 0, parts * part);
  const ValueId within = scan_lines(flow, op, flow.reshape(whole, {dims[0] * parts, part, dims[2]}),
                                    {dims[0], parts, part, dims[2]});
  const flow::Dims totals{dims[0], parts, dims[2]};
  const ValueId last = flow.view(within, totals, {{0}, {1}, {.offset = part - 1}, {2}});
  const ValueId before = shifted_lines(flow, op, scan_lines(flow, op, last, totals), 1, parts);
  const ValueId joined =
      flow.apply("running", op, {flow.view(before, flow.dims(within), {{0}, {1}, {3}}), within});
  return flow.reshape(flow.slice(flow.reshape(joined, flow.dims(whole)), 1, 0, dims[1]), result);
}

void lower_scan(OpContext& op, ir::Op combine) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const ValueId value = op.number(0);
  const int axis = op.axis(data.dims.size());
  const bool is_exclusive = op.flag("exclusive");
  const bool reverses = op.flag("reverse");
  op.set_moved_output(data.dims);
  if (data.element_count() == 0) return op.add_result(op.input(0));

  const Extent& length = data.dims[axis];
  const flow::Dims dims{product_of({data.dims.begin(), data.dims.begin() + axis}), length,
                        product_of({data.dims.begin() + axis + 1, data.dims.end()})};
  const auto turned = [&](ValueId lines) {
    return reverses ? flow.slice(lines, 1, length - 1, length, -1) : lines;
  };
  ValueId result = scan_in_parts(flow, combine, turned(flow.reshape(value, dims)),
                                 is_exclusive || reverses ? dims : data.dims);
  if (is_exclusive) result = shifted_lines(flow, combine, result, 1, length);
  op.add_result(flow.narrow(flow.reshape(turned(result), data.dims), data.dtype));
}

}  // namespace

OpList scan_ops() {
  const std::vector attributes{
      attribute::axis(0, "The axis that it runs along."),
      attribute::flag("exclusive", "Whether each element is left out of its own result."),
      attribute::flag("reverse", "Whether it runs from the end.")};
  return {
      {"cumsum",
       "The running sum. Integers keep their dtype, and wrap.",
       OpFamily::other,
       {{"x"}},
       attributes,
       [](OpContext& op) { lower_scan(op, ir::Op::add); }},
      {"cumprod", "The running product, likewise.", OpFamily::other, {{"x"}}, attributes, [](OpContext& op) {
         lower_scan(op, ir::Op::mul);
       }}};
}

}  // namespace kiln
