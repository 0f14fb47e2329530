// Pools, which are reductions over a view of windows.
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/flow/reductions.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

/// The windows along a tensor's spatial axes, which follow its batch and its channels.
struct Windows {
  static constexpr int first_axis = 2;

  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> steps;
  std::vector<std::int64_t> dilations;
  std::vector<std::int64_t> before;
  std::vector<std::int64_t> after;
  bool rounds_up = false;
  flow::Dims result = {};

  /// The axes of a window's elements in the view.
  std::vector<int> axes() const {
    std::vector<int> inner(sizes.size());
    std::iota(inner.begin(), inner.end(), count_of(result));
    return inner;
  }

  /// The result's axes, and then a window's. The first window starts `margins` before the value.
  flow::ValueId view(flow::Builder& flow, flow::ValueId value, const std::vector<std::int64_t>& margins,
                     std::uint64_t fill) const {
    flow::Dims dims = result;
    std::vector<flow::Source> sources = flow::same_axes(result.size());
    for (int i = 0; i < count_of(sizes); ++i) {
      sources[first_axis + i] = {first_axis + i, -margins[i],  steps[i], flow::none,
                                 count_of(dims), dilations[i], true};
      dims.emplace_back(sizes[i]);
    }
    return flow.bounded_view(value, std::move(dims), std::move(sources), fill);
  }
};

std::vector<std::int64_t> for_each_spatial_axis(OpContext& op, std::string_view key, std::int64_t least) {
  constexpr std::int64_t most = 1 << 30;
  const std::size_t count = op.inputs()[0].dims.size() - Windows::first_axis;
  std::vector<std::int64_t> numbers = op.integers(key, std::vector(count, least));
  if (numbers.size() != count)
    refuse_key(key, "{} has {} entries, but {} has {} spatial axes", key, numbers.size(),
               to_string(op.inputs()[0]), count);
  for (const std::int64_t number : numbers) {
    if (number < least || number > most)
      refuse_key(key, "{} must hold numbers from {} to {}, not {}", key, least, most, number);
  }
  op.record(key, extents_of(numbers));
  return numbers;
}

Windows read_windows(OpContext& op) {
  const ValueType& data = op.inputs()[0];
  if (data.dims.size() < 3 || data.dims.size() > 5)
    refuse("takes a batch, channels and 1 to 3 spatial axes, not {}", to_string(data));
  Windows windows{for_each_spatial_axis(op, "window", 1),
                  for_each_spatial_axis(op, "steps", 1),
                  for_each_spatial_axis(op, "dilations", 1),
                  for_each_spatial_axis(op, "before", 0),
                  for_each_spatial_axis(op, "after", 0),
                  op.flag("ceil_mode"),
                  data.dims};
  for (int i = 0; i < count_of(windows.sizes); ++i) {
    Extent& extent = windows.result[Windows::first_axis + i];
    const std::int64_t step = windows.steps[i];
    const std::int64_t span = (windows.sizes[i] - 1) * windows.dilations[i] + 1;
    if (const std::int64_t padding = std::max(windows.before[i], windows.after[i]); padding >= span)
      refuse_key(padding == windows.before[i] ? "before" : "after",
                 "a padding of {} holds a whole window, which spans {}", padding, span);
    const std::int64_t overhang = windows.rounds_up ? step - 1 : 0;
    const Extent room =
        op.as_extent("window", extent + windows.before[i] + windows.after[i] + overhang - span,
                     fmt::format("a window that spans {} does not fit axis {} of {}, with its padding", span,
                                 Windows::first_axis + i, to_string(data)));
    // No window that rounding adds may start in the padding at the end.
    const Extent count = floor_div(room, step) + 1;
    extent = windows.rounds_up ? smaller(count, ceil_div(extent + windows.before[i], step)) : count;
  }
  op.set_moved_output(windows.result);
  return windows;
}

void lower_max_pool(OpContext& op) {
  flow::Builder& flow = op.flow();
  const DType dtype = op.inputs()[0].dtype;
  if (dtype == DType::f64) refuse("arithmetic on f64 is not supported");
  const Windows windows = read_windows(op);
  const flow::ValueId value = flow.comparable(op.input(0));
  const flow::ValueId view = windows.view(flow, value, windows.before, lowest_bits(flow.type(value)));
  const flow::ValueId peak =
      flow::reduce_keeping(flow, "maximum", ir::Op::reduce_max, view, windows.axes(), flow::Length::row);
  op.add_result(flow.reshape(flow.narrow(peak, dtype), windows.result));
}

void lower_average_pool(OpContext& op) {
  flow::Builder& flow = op.flow();
  const flow::ValueId value = op.real(0);
  const Windows windows = read_windows(op);
  const auto sum_of = [&](flow::ValueId terms, const std::vector<std::int64_t>& margins) {
    const flow::ValueId view = windows.view(flow, terms, margins, 0);
    return flow::reduce_keeping(flow, "sum", ir::Op::reduce_sum, view, windows.axes(), flow::Length::row);
  };

  // The divisor is the sum of a tensor of ones, which takes in the padding if that counts.
  const bool counts_padding = op.flag("count_padding");
  flow::Dims counted = op.inputs()[0].dims;
  bool is_whole = !windows.rounds_up;
  for (int i = 0; i < count_of(windows.sizes); ++i) {
    const std::int64_t padding = windows.before[i] + windows.after[i];
    counted[Windows::first_axis + i] += counts_padding ? padding : 0;
    is_whole &= counts_padding || padding == 0;
  }
  const flow::ValueId count =
      is_whole ? flow.amount("count", DType::f32, product_of(extents_of(windows.sizes)))
               : sum_of(flow.broadcast(flow.number(DType::f32, 1.0), counted),
                        counts_padding ? std::vector<std::int64_t>(windows.sizes.size()) : windows.before);
  const flow::ValueId mean = flow.apply("mean", ir::Op::div, {sum_of(value, windows.before), count});
  op.add_result(flow.reshape(flow.narrow(mean, op.inputs()[0].dtype), windows.result));
}

OpSpec with_windows(OpSpec pool, const PoolOptions& options) {
  pool.with("window", options.window)
      .unless_empty("steps", options.steps)
      .unless_empty("dilations", options.dilations)
      .unless_empty("before", options.before)
      .unless_empty("after", options.after)
      .with("ceil_mode", options.ceil_mode);
  return pool;
}

}  // namespace

OpList pool_ops() {
  std::vector attributes{
      attribute::integers("window", "The elements of a window along each spatial axis.").required(),
      attribute::integers("steps", "How far apart the windows start. By default 1."),
      attribute::integers("dilations", "How far apart a window's elements lie. By default 1."),
      attribute::integers("before", "The padding at the start of each spatial axis. By default none."),
      attribute::integers("after", "The padding at the end of each spatial axis. By default none."),
      attribute::flag("ceil_mode", "Whether a last window may hang over the end.")};
  OpList ops{
      {"max_pool",
       "The maximum of each window, for a batch, channels and 1 to 3 spatial axes. Padding never wins.",
       OpFamily::other,
       {{"x"}},
       attributes,
       lower_max_pool}};
  attributes.push_back(attribute::flag("count_padding", "Whether the padding counts, as zeros."));
  ops.push_back({"average_pool",
                 "The mean of each window, for a batch, channels and 1 to 3 spatial axes.",
                 OpFamily::other,
                 {{"x"}},
                 attributes,
                 lower_average_pool});
  return ops;
}

Op op::max_pool(const PoolOptions& options) {
  return with_windows(OpSpec("max_pool"), options).finish();
}

Op op::average_pool(const PoolOptions& options, bool count_padding) {
  return with_windows(OpSpec("average_pool"), options).with("count_padding", count_padding).finish();
}

}  // namespace kiln
