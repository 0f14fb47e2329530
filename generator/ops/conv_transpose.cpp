// Transposed convolutions. Along an axis, the outputs of one phase of the step all take the same taps, so
// each phase is a plain convolution of the input, and the phases are interleaved.
#include <numeric>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ops/conv.h"
#include "generator/ops/factors.h"

namespace kiln {
namespace {

/// Neighbouring phases that one contraction serves. For its output `i` of phase `p`, and for `t` below
/// `taps`, it multiplies input `i + input + p * input_slope + t * input_step` by the weight at `tap + p *
/// tap_slope - t * tap_step`.
struct PhaseRun {
  std::int64_t taps = 0;
  std::int64_t input = 0;
  std::int64_t tap = 0;
  std::int64_t phases = 1;
  std::int64_t input_slope = 0;
  std::int64_t tap_slope = 0;

  /// Takes in the next phase, if that lies on this run's line.
  bool absorb(const PhaseRun& next) {
    if (next.taps != taps) return false;
    if (phases == 1) {
      input_slope = next.input - input;
      tap_slope = next.tap - tap;
    }
    if (next.input != input + phases * input_slope || next.tap != tap + phases * tap_slope) return false;
    ++phases;
    return true;
  }
};

struct PhasedAxis {
  std::int64_t step;
  std::int64_t input_step;
  std::int64_t tap_step;
  Extent length;
  /// The outputs of the first phase. Later ones may lack the last, which is then never asked for.
  Extent rounds;
  std::vector<PhaseRun> runs = {};
};

/// Each phase of a step, as a run of its own.
std::vector<PhaseRun> single_phases(const WindowAxis& window, const PhasedAxis& axis) {
  std::vector<PhaseRun> phases(window.step);
  const std::int64_t size = window.size.number();
  for (std::int64_t first = 0; first < std::min(size, axis.tap_step); ++first) {
    const std::int64_t taps = ceil_div(size - first, axis.tap_step);
    const std::int64_t last = first + (taps - 1) * axis.tap_step;
    // Through this tap, input 0 reaches this output.
    const std::int64_t reached = last * window.dilation - window.before;
    const std::int64_t input = ceil_div(-reached, window.step);
    phases[reached + input * window.step] = {taps, input, last};
  }
  return phases;
}

PhasedAxis phased_axis(OpContext& op, int own, const WindowAxis& window, std::int64_t output_padding) {
  constexpr std::int64_t longest_step = 1 << 16;
  const ValueType& x = op.inputs()[0];
  if (!window.size.is_fixed()) refuse("axis {} of w, {}, must be a number", own, to_string(op.inputs()[1]));
  if (window.step > longest_step)
    at_key("steps",
           [&] { refuse_at_limit("a step of {} is over the limit of {}", window.step, longest_step); });
  const std::int64_t surplus =
      (window.span() - window.step - window.before - window.after + output_padding).number();
  const std::int64_t more_rounds = -ceil_div(-surplus, window.step);
  const std::int64_t rest = surplus - more_rounds * window.step;
  const Extent whole_rounds =
      op.as_extent("before", x.dims[own] + more_rounds,
                   fmt::format("before and after crop more than the output has along axis {}, for x {}", own,
                               to_string(x)));

  const std::int64_t shared = std::gcd(window.step, window.dilation);
  PhasedAxis axis{window.step, window.dilation / shared, window.step / shared,
                  whole_rounds * window.step + rest, whole_rounds + (rest > 0 ? 1 : 0)};
  std::int64_t phase = 0;
  for (const PhaseRun& single : single_phases(window, axis)) {
    // The phases of a run have equally many outputs.
    if (phase == 0 || phase == rest || !axis.runs.back().absorb(single)) axis.runs.push_back(single);
    ++phase;
  }
  return axis;
}

/// Makes values whose axes are the batch, the groups, their channels, and for each spatial axis its rounds
/// and phases.
class Interleaver {
 public:
  Interleaver(OpContext& op, std::vector<PhasedAxis> axes, GroupedChannels inputs, GroupedChannels outputs)
      : op_(op), axes_(std::move(axes)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  /// Joins all runs of the axes after those that `chosen` has one for.
  flow::ValueId join(const std::vector<PhaseRun>& chosen) const {
    if (chosen.size() == axes_.size())
      return op_.flow().narrow(add_bias(op_, sums_of(chosen), outputs_), op_.outputs()[0].dtype);
    std::vector<flow::ValueId> pieces;
    for (const PhaseRun& run : axes_[chosen.size()].runs) {
      std::vector<PhaseRun> further = chosen;
      further.push_back(run);
      pieces.push_back(join(further));
    }
    return op_.flow().concat(pieces, round_axis(count_of(chosen)) + 1);
  }

 private:
  static int round_axis(int spatial_axis) { return 3 + 2 * spatial_axis; }

  flow::ValueId sums_of(const std::vector<PhaseRun>& runs) const {
    flow::Builder& flow = op_.flow();
    flow::Dims dims{op_.inputs()[0].dims[0], outputs_.groups, outputs_.each};
    for (int i = 0; i < count_of(runs); ++i) dims.insert(dims.end(), {axes_[i].rounds, runs[i].phases});
    if (std::ranges::count(runs, 0, &PhaseRun::taps) > 0)
      return flow.constant("zero", arithmetic_type(op_.outputs()[0].dtype), 0, dims);

    const int channel = count_of(dims);
    dims.push_back(inputs_.each);
    std::vector<flow::Source> of_w{inputs_.source(1, channel), {2}};
    for (int i = 0; i < count_of(runs); ++i) {
      of_w.push_back({round_axis(i) + 1, runs[i].tap, runs[i].tap_slope, flow::none, count_of(dims),
                      -axes_[i].tap_step});
      dims.emplace_back(runs[i].taps);
    }
    const flow::ValueId patches = patches_of(runs, dims, channel);
    const flow::ValueId weights = widened_view(flow, own_factor(op_, 1), dims, of_w);
    return sum_products(op_, patches, weights, flow::axes_from(channel, count_of(runs) + 1));
  }

  /// A source has only two terms, so one view slides the windows, and another shifts them for each phase.
  flow::ValueId patches_of(const std::vector<PhaseRun>& runs, const flow::Dims& dims, int channel) const {
    flow::Dims unshifted = dims;
    std::vector<flow::Source> of_x{{0}, inputs_.source(1, channel)};
    std::vector<flow::Source> shifts = flow::same_axes(dims.size());
    for (int i = 0; i < count_of(runs); ++i) {
      const int round = round_axis(i);
      const std::int64_t drift = runs[i].input_slope * (runs[i].phases - 1);
      const std::int64_t least = std::min<std::int64_t>(drift, 0);
      of_x.push_back(
          {round, runs[i].input + least, 1, flow::none, channel + 1 + i, axes_[i].input_step, true});
      unshifted[round] += std::abs(drift);
      unshifted[round + 1] = 1;
      shifts[round] = {round, -least, 1, flow::none, round + 1, runs[i].input_slope};
      shifts[round + 1] = {};
    }
    flow::Builder& flow = op_.flow();
    return flow.view(widened_view(flow, own_factor(op_, 0), unshifted, of_x), dims, std::move(shifts));
  }

  OpContext& op_;
  std::vector<PhasedAxis> axes_;
  GroupedChannels inputs_;
  GroupedChannels outputs_;
};

void lower_conv_transpose(OpContext& op) {
  constexpr std::size_t most_pieces = 4096;
  flow::Builder& flow = op.flow();
  const DType dtype = product_type(op);
  const ValueType& x = op.inputs()[0];
  const ValueType& w = op.inputs()[1];
  const Windows windows = read_windows(op, weights_window(op));
  const std::vector<std::int64_t> output_padding = for_each_spatial_axis(op, "output_padding", 0);
  const std::int64_t groups = op.integer("groups");
  flow.require_equal({x.dims[1]}, {w.dims[0]},
                     fmt::format("axis 0 of w, {}, must be {}: the channels along axis 1 of x, {}",
                                 to_string(w), x.dims[1], to_string(x)));
  const GroupedChannels inputs = grouped_channels(op, 1, 0, groups);
  if (groups > 1 && !w.dims[1].is_fixed())
    refuse_key("groups", "with groups, axis 1 of w, {}, must be a number", to_string(w));

  flow::Dims result{x.dims[0], w.dims[1] * groups};
  flow::Dims rounded_up = result;
  std::vector<PhasedAxis> axes;
  std::size_t pieces = 1;
  for (int i = 0; i < count_of(windows); ++i) {
    const PhasedAxis& axis =
        axes.emplace_back(phased_axis(op, first_spatial_axis + i, windows[i], output_padding[i]));
    result.push_back(axis.length);
    rounded_up.push_back(axis.rounds * axis.step);
    pieces *= axis.runs.size();
  }
  if (pieces > most_pieces)
    refuse_at_limit("these steps and dilations make {} kinds of output, over the limit of {}", pieces,
                    most_pieces);
  op.set_outputs({{dtype, result}});
  check_bias(op);
  const flow::ValueId phases = Interleaver(op, std::move(axes), inputs, {groups, w.dims[1]}).join({});
  op.add_result(pieces == 1 ? flow.reshape(phases, result) : flow.interleave(phases, rounded_up, result));
}

}  // namespace

OpList conv_transpose_ops() {
  std::vector<Attribute> attributes = conv_attributes();
  attributes.push_back(attribute::integers(
      "output_padding", "What each spatial axis of the output gains at its end. By default 0."));
  attributes.push_back(half_arithmetic_attribute());
  return {{"conv_transpose",
           "The transpose of `conv` with these attributes, so the padding is cropped from the output. w has "
           "input channels, the output channels of a group, and a window.",
           OpFamily::other,
           {{"x", "w", "bias"}, 1},
           attributes,
           lower_conv_transpose}};
}

Op op::conv_transpose(const ConvTransposeOptions& options) {
  return with_windows(OpSpec("conv_transpose"), options)
      .with("groups", options.groups)
      .unless_empty("output_padding", options.output_padding)
      .with("half_arithmetic", options.half_arithmetic)
      .finish();
}

}  // namespace kiln
