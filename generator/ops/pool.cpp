// Pools, which are reductions over a view of windows.
#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/flow/reductions.h"
#include "generator/ops/factors.h"
#include "generator/ops/windows.h"

namespace kiln {
namespace {

/// Reads the windows, and sets the output.
Windows read_pool(OpContext& op) {
  Windows windows =
      read_windows(op, extents_of(for_each_spatial_axis(op, "window", 1)), op.flag("ceil_mode"));
  for (const WindowAxis& window : windows) {
    if (const std::int64_t padding = std::max(window.before, window.after); padding >= window.span().number())
      refuse_key(padding == window.before ? "before" : "after",
                 "a padding of {} holds a whole window, which spans {}", padding, window.span());
  }
  flow::Dims dims = op.inputs()[0].dims;
  std::ranges::copy(count_windows(op, windows, "window"), dims.begin() + first_spatial_axis);
  op.set_moved_output(std::move(dims));
  return windows;
}

/// Drops the taps at both ends that lie outside the input in every window, so that a window far larger than
/// the input costs no more than one that covers it.
WindowAxis without_idle_taps(WindowAxis window, const Extent& length, const Extent& count) {
  if (!are_fixed({length, count}) || length == 0) return window;
  const std::int64_t last =
      std::min(window.size.number() - 1, (length.number() - 1 + window.before) / window.dilation);
  const std::int64_t first = std::clamp<std::int64_t>(
      ceil_div(window.before - (count.number() - 1) * window.step, window.dilation), 0, last);
  window.size = last - first + 1;
  window.before -= first * window.dilation;
  return window;
}

/// Has the output's dims, and then an axis of 1 for each of a window's.
flow::ValueId reduce_windows(OpContext& op, std::string_view name, ir::Op reduction, flow::ValueId value,
                             const Windows& windows, std::uint64_t fill) {
  flow::Dims dims = op.outputs()[0].dims;
  const std::vector<int> axes = flow::axes_from(count_of(dims), count_of(windows));
  std::vector<flow::Source> sources = flow::same_axes(first_spatial_axis);
  for (const WindowAxis& whole : windows) {
    const int axis = count_of(sources);
    const WindowAxis window = without_idle_taps(whole, op.flow().dims(value)[axis], dims[axis]);
    sources.push_back(window.source(axis, count_of(dims)));
    dims.push_back(window.size);
  }
  const flow::ValueId view = op.flow().bounded_view(value, std::move(dims), std::move(sources), fill);
  return flow::reduce_taps(op.flow(), name, reduction, view, axes);
}

Extent window_elements(const Windows& windows) {
  Extent elements = 1;
  for (const WindowAxis& window : windows) elements *= window.size;
  return elements;
}

void add_pooled_result(OpContext& op, flow::ValueId value) {
  const ValueType& output = op.outputs()[0];
  op.add_result(op.flow().reshape(op.flow().narrow(value, output.dtype), output.dims));
}

void lower_max_pool(OpContext& op) {
  flow::Builder& flow = op.flow();
  if (op.inputs()[0].dtype == DType::f64) refuse_f64();
  const Windows windows = read_pool(op);
  const flow::ValueId value = flow.comparable(op.input(0));
  add_pooled_result(
      op, reduce_windows(op, "maximum", ir::Op::reduce_max, value, windows, lowest_bits(flow.type(value))));
}

/// What each window's sum is divided by: the sum of a tensor of ones, which takes in the padding if that
/// counts.
flow::ValueId count_elements(OpContext& op, Windows windows) {
  flow::Builder& flow = op.flow();
  const bool counts_padding = op.flag("count_padding");
  flow::Dims counted = op.inputs()[0].dims;
  bool is_whole = true;
  for (int i = 0; i < count_of(windows); ++i) {
    WindowAxis& window = windows[i];
    if (counts_padding)
      counted[first_spatial_axis + i] += std::exchange(window.before, 0) + std::exchange(window.after, 0);
    is_whole &= !window.rounds_up && window.before + window.after == 0;
  }
  if (is_whole) return flow.amount("count", DType::f32, window_elements(windows));
  const flow::ValueId ones = flow.broadcast(flow.number(DType::f32, 1.0), counted);
  return reduce_windows(op, "sum", ir::Op::reduce_sum, ones, windows, 0);
}

/// The mean of bytes less their zero point, rounded to even, as if they were dequantized and quantized again.
flow::ValueId mean_level(OpContext& op, const Windows& windows, flow::ValueId count) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const bool fits_i32 = surely_at_most(window_elements(windows), 1 << 23);
  const DType wide = fits_i32 ? DType::i32 : DType::i64;
  flow::ValueId steps = flow.cast("level", wide, op.input(0));
  if (zero_of(data) != 0) steps = flow.apply("steps", ir::Op::sub, {steps, flow.number(wide, zero_of(data))});
  const flow::ValueId sum = reduce_windows(op, "sum", ir::Op::reduce_sum, steps, windows, 0);
  const flow::ValueId mean = flow.apply("mean", ir::Op::div, {flow.cast("sum", DType::f32, sum), count});
  return flow.apply("level", ir::Op::add,
                    {flow.apply("whole", ir::Op::round, {mean}), flow.number(DType::f32, zero_of(data))});
}

void lower_average_pool(OpContext& op) {
  const DType dtype = op.inputs()[0].dtype;
  require_real_or_8_bit(op, 0);
  const Windows windows = read_pool(op);
  const flow::ValueId count = count_elements(op, windows);
  if (!is_float(dtype)) return add_pooled_result(op, mean_level(op, windows, count));
  const flow::ValueId sum = reduce_windows(op, "sum", ir::Op::reduce_sum, op.real(0), windows, 0);
  add_pooled_result(op, op.flow().apply("mean", ir::Op::div, {sum, count}));
}

OpSpec pool_spec(const char* type, const PoolOptions& options) {
  return with_windows(OpSpec(type), options)
      .with("window", options.window)
      .with("ceil_mode", options.ceil_mode);
}

}  // namespace

OpList pool_ops() {
  std::vector<Attribute> attributes = window_attributes();
  attributes.insert(
      attributes.begin(),
      attribute::integers("window", "The elements of a window along each spatial axis.").required());
  attributes.push_back(attribute::flag("ceil_mode", "Whether a last window may hang over the end."));
  OpList ops{
      {"max_pool",
       "The maximum of each window, for a batch, channels and 1 to 3 spatial axes. Padding never wins.",
       OpFamily::other,
       {{"x"}},
       attributes,
       lower_max_pool}};
  attributes.push_back(attribute::flag("count_padding", "Whether the padding counts, as zeros."));
  ops.push_back(
      {"average_pool",
       "The mean of each window, for a batch, channels and 1 to 3 spatial axes. That of u8 or i8 is rounded.",
       OpFamily::other,
       {{"x"}},
       attributes,
       lower_average_pool});
  return ops;
}

Op op::max_pool(const PoolOptions& options) {
  return pool_spec("max_pool", options).finish();
}

Op op::average_pool(const PoolOptions& options, bool count_padding) {
  return pool_spec("average_pool", options).with("count_padding", count_padding).finish();
}

}  // namespace kiln
