#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

double epsilon_of(Translation& t) {
  return t.real("epsilon", 1e-5F);
}

OnnxOp softmax_like(std::string_view name, const char* type) {
  return {name, 1, 1, [type](Translation& t) -> Values {
            const ValueId x = t.input(0);
            const Extents& dims = t.dims(x);
            const std::int64_t axis = wrap_axis(t.integer("axis", t.opset() < 13 ? 1 : -1), dims.size());
            if (t.opset() >= 13) return {t.apply(OpSpec(type).with("axis", axis), {x})};
            // Until opset 13, it spanned the axis and all after it.
            Extents rows(dims.begin(), dims.begin() + axis);
            rows.push_back(extent_of(dims, axis, dims.size()));
            return {t.reshape(t.apply(OpSpec(type).with("axis", axis), {t.reshape(x, rows)}), dims)};
          }};
}

ValueId inverse_deviation(Translation& t, ValueId variance) {
  return t.apply("rsqrt", {t.apply("add", {variance, t.scalar_like(variance, epsilon_of(t))})});
}

struct Moments {
  ValueId mean;
  ValueId centred;
  ValueId inverse_deviation;
};

/// Over `axis` and all after it.
Moments moments_from(Translation& t, ValueId x, std::int64_t axis) {
  const Dims axes = axes_between(axis, t.dims(x).size());
  const ValueId mean = t.reduce("reduce_mean", x, axes);
  const ValueId centred = t.apply("sub", {x, mean});
  return {mean, centred,
          inverse_deviation(t, t.reduce("reduce_mean", t.apply("mul", {centred, centred}), axes))};
}

OpSpec trailing_norm(Translation& t, const char* type) {
  t.require("stash_type", element_of(DType::f32));
  return OpSpec(type).with("axis", t.integer("axis", -1)).with("epsilon", epsilon_of(t));
}

Values translate_layer_norm(Translation& t) {
  Values operands{t.input(0), t.input(1)};
  if (t.has_input(2)) operands.push_back(t.input(2));
  const ValueId y = t.apply(trailing_norm(t, "layer_norm"), operands);
  if (!t.wants_output(1) && !t.wants_output(2)) return {y};
  const Moments moments =
      moments_from(t, t.widen(t.input(0)), wrap_axis(t.integer("axis", -1), t.dims(y).size()));
  return {y, moments.mean, moments.inverse_deviation};
}

Values translate_rms_norm(Translation& t) {
  const DType dtype = t.dtype(t.input(1));
  const ValueId x = t.dtype(t.input(0)) == dtype ? t.input(0) : t.widen(t.input(0));
  return {t.cast(t.apply(trailing_norm(t, "rms_norm"), {x, t.input(1)}), dtype)};
}

/// An input with a number for each channel, shaped to broadcast against `x`.
ValueId per_channel(Translation& t, std::size_t position, ValueId x) {
  const Extents& dims = t.dims(x);
  const Extent channels = dims.size() < 2 ? 1 : dims[1];
  const Extents& given = t.dims(t.input(position));
  if (given.size() != 1 || !may_equal(given[0], channels))
    refuse("input {} must be a list of {}, one for each channel", position, channels);
  Extents shape(std::max<std::size_t>(dims.size(), 2) - 1, 1);
  shape.front() = channels;
  return t.reshape(t.widen(t.input(position)), shape);
}

/// Applies inputs 1 and 2, and goes back to the node's dtype and dims.
Values scale_and_shift(Translation& t, ValueId normalized) {
  const ValueId scaled = t.apply("mul", {normalized, per_channel(t, 1, normalized)});
  const ValueId y = t.apply("add", {scaled, per_channel(t, 2, normalized)});
  return {t.cast(t.reshape(y, t.dims(t.input(0))), t.dtype(t.input(0)))};
}

Values translate_batch_norm(Translation& t) {
  t.skip("momentum");
  t.require("spatial", 1);
  t.require("training_mode", 0);
  const ValueId x = t.widen(t.input(0));
  const ValueId centred = t.apply("sub", {x, per_channel(t, 3, x)});
  return scale_and_shift(t, t.apply("mul", {centred, inverse_deviation(t, per_channel(t, 4, x))}));
}

/// The input, normalized within each of `groups` runs of channels, as [batch, groups, the rest].
ValueId normalize_groups(Translation& t, std::optional<std::int64_t> groups) {
  const Extents& dims = t.dims(t.input(0));
  if (dims.size() < 2) refuse("its input needs a rank of 2 or more, not {}", dims.size());
  Extents grouped{dims[0], dims[1], extent_of(dims, 2, dims.size())};
  if (groups) {
    const std::int64_t channels = t.number(dims[1], "its count of channels");
    if (*groups < 1 || channels % *groups != 0)
      refuse("{} channels do not make {} groups", channels, *groups);
    grouped = {dims[0], *groups, channels / *groups * grouped[2]};
  }
  const ValueId x = t.reshape(t.widen(t.input(0)), grouped);
  const Moments moments = moments_from(t, x, 2);
  return t.apply("mul", {moments.centred, moments.inverse_deviation});
}

Values translate_instance_norm(Translation& t) {
  return scale_and_shift(t, normalize_groups(t, std::nullopt));
}

Values translate_group_norm(Translation& t) {
  t.require("stash_type", element_of(DType::f32));
  const ValueId normalized = normalize_groups(t, t.integer("num_groups"));
  // Until opset 21, there was a scale for each group and not for each channel.
  return scale_and_shift(t, t.opset() < 21 ? normalized : t.reshape(normalized, t.dims(t.input(0))));
}

}  // namespace

std::vector<OnnxOp> normalization_ops() {
  return {softmax_like("LogSoftmax", "log_softmax"),
          softmax_like("Softmax", "softmax"),
          {"BatchNormalization", 7, 5, translate_batch_norm},
          {"GroupNormalization", 18, 3, translate_group_norm},
          {"InstanceNormalization", 1, 3, translate_instance_norm},
          // Exporters wrote it as an experimental op, with the same meaning, before opset 17.
          {"LayerNormalization", 1, 3, translate_layer_norm},
          {"RMSNormalization", 23, 2, translate_rms_norm}};
}

}  // namespace kiln::importer
