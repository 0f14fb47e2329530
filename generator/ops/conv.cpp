// Convolutions, which are contractions of the weights with a view of windows.
#include "generator/ops/conv.h"

#include "generator/base/arithmetic.h"
#include "generator/ops/factors.h"

namespace kiln {
namespace {

/// Sets the output. Returns the sums, whose axes are the batch, the groups, their channels and the windows.
flow::ValueId convolve(OpContext& op, const std::function<Factor(int position)>& factor_at) {
  flow::Builder& flow = op.flow();
  const DType dtype = product_type(op);
  const ValueType& x = op.inputs()[0];
  const ValueType& w = op.inputs()[1];
  const Windows windows = read_windows(op, weights_window(op));
  const std::int64_t groups = op.integer("groups");
  const GroupedChannels inputs = grouped_channels(op, 0, 1, groups);
  const GroupedChannels outputs = grouped_channels(op, 1, 0, groups);
  flow.require_equal({inputs.each}, {w.dims[1]},
                     fmt::format("axis 1 of w, {}, must be {}: the channels along axis 1 of x, {}{}",
                                 to_string(w), inputs.each, to_string(x),
                                 groups == 1 ? "" : fmt::format(", in each of {} groups", groups)));
  const Extents counts = count_windows(op, windows, "inputs");
  flow::Dims result{x.dims[0], w.dims[0]};
  result.insert(result.end(), counts.begin(), counts.end());
  op.set_outputs({{dtype, result}});

  flow::Dims dims{x.dims[0], groups, outputs.each};
  dims.insert(dims.end(), counts.begin(), counts.end());
  const int channel = count_of(dims);
  dims.push_back(flow::plainer(inputs.each, w.dims[1]));
  std::vector<flow::Source> of_x{{0}, inputs.source(1, channel)};
  std::vector<flow::Source> of_w{outputs.source(1, 2), {channel}};
  for (int i = 0; i < count_of(windows); ++i) {
    of_x.push_back(windows[i].source(3 + i, count_of(dims)));
    of_w.push_back({count_of(dims)});
    dims.push_back(windows[i].size);
  }
  const flow::ValueId patches = widened_view(flow, factor_at(0), dims, of_x);
  const flow::ValueId weights = widened_view(flow, factor_at(1), dims, of_w);
  return sum_products(op, patches, weights, flow::axes_from(channel, count_of(windows) + 1));
}

void lower_conv(OpContext& op) {
  flow::Builder& flow = op.flow();
  const flow::ValueId sums = convolve(op, [&](int position) { return own_factor(op, position); });
  check_bias(op);
  const flow::ValueId biased = add_bias(op, sums, grouped_channels(op, 1, 0, op.integer("groups")));
  op.add_result(flow.narrow(flow.reshape(biased, op.outputs()[0].dims), op.outputs()[0].dtype));
}

void lower_conv_integer(OpContext& op) {
  require_8_bit_factors(op);
  const flow::ValueId sums = convolve(op, [&](int position) {
    return factor_with_zero_point(op, position, position == 1 ? std::optional(0) : std::nullopt);
  });
  op.add_result(op.flow().reshape(sums, op.outputs()[0].dims));
}

}  // namespace

flow::Source GroupedChannels::source(int group_axis, int channel_axis) const {
  if (groups == 1) return {channel_axis};
  return {.axis = group_axis, .step = each.number(), .window = channel_axis};
}

GroupedChannels grouped_channels(const OpContext& op, int position, int axis, std::int64_t groups) {
  const ValueType& type = op.inputs()[position];
  const Extent& channels = type.dims[axis];
  if (groups == 1) return {groups, channels};
  if (!channels.is_fixed() || channels.number() % groups != 0) {
    refuse_key("groups", "axis {} of {}, {}, must be a number that {} groups divide", axis,
               op.input_name(position), to_string(type), groups);
  }
  return {groups, channels.number() / groups};
}

Extents weights_window(OpContext& op) {
  const ValueType& w = op.inputs()[1];
  if (const std::size_t rank = count_spatial_axes(op) + first_spatial_axis; w.dims.size() != rank)
    refuse("w, {}, must have {} axes, as x has", to_string(w), rank);
  for (int axis = first_spatial_axis; axis < count_of(w.dims); ++axis)
    op.flow().require_at_most(1, w.dims[axis], fmt::format("axis {} of w, {}, is empty", axis, to_string(w)));
  return {w.dims.begin() + first_spatial_axis, w.dims.end()};
}

void check_bias(OpContext& op) {
  if (op.inputs().size() < 3) return;
  const ValueType& bias = op.inputs()[2];
  const ValueType wanted{op.outputs()[0].dtype, {op.outputs()[0].dims[1]}};
  const std::string complaint = fmt::format("the bias is {}; it must be {}, to go along axis 1 of the output",
                                            to_string(bias), to_string(wanted));
  if (bias.dtype != wanted.dtype || bias.quantization) refuse("{}", complaint);
  op.flow().require_equal(bias.dims, wanted.dims, complaint);
}

flow::ValueId add_bias(OpContext& op, flow::ValueId sums, const GroupedChannels& channels) {
  if (op.inputs().size() < 3) return sums;
  flow::Builder& flow = op.flow();
  const flow::ValueId bias = flow.view(op.number(2), flow.dims(sums), {channels.source(1, 2)});
  return flow.apply("biased", ir::Op::add, {sums, bias});
}

std::vector<Attribute> conv_attributes() {
  std::vector<Attribute> attributes = window_attributes();
  attributes.push_back(
      attribute::integer("groups", "How many groups the channels form. Each sees only its own inputs.")
          .by_default(std::int64_t{1})
          .from(1, 1 << 30));
  return attributes;
}

OpList conv_ops() {
  std::vector<Attribute> of_reals = conv_attributes();
  of_reals.push_back(half_arithmetic_attribute());
  return {
      {"conv",
       "Convolves x, which has a batch, channels and 1 to 3 spatial axes. w has output channels, the input "
       "channels of a group, and a window. u8 and i8 lose their zero points, and give i32.",
       OpFamily::other,
       {{"x", "w", "bias"}, 1},
       of_reals,
       lower_conv},
      {"conv_integer",
       "`conv` of u8 or i8, with zero points as tensors: one for x, and for w one in all or one for each "
       "output channel.",
       OpFamily::other,
       {{"x", "w", "x_zero_point", "w_zero_point"}, 2},
       conv_attributes(),
       lower_conv_integer}};
}

Op op::conv(const ConvOptions& options) {
  return with_windows(OpSpec("conv"), options)
      .with("groups", options.groups)
      .with("half_arithmetic", options.half_arithmetic)
      .finish();
}

Op op::conv_integer(const ConvOptions& options) {
  return with_windows(OpSpec("conv_integer"), options).with("groups", options.groups).finish();
}

}  // namespace kiln
