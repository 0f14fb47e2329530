#include <algorithm>

#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

/// For each axis of `rank`, whether it is listed.
std::vector<bool> listed_axes(const Dims& axes, std::size_t rank) {
  std::vector<bool> is_listed(rank);
  for (const std::int64_t axis : axes) {
    if (is_listed[wrap_axis(axis, rank)]) refuse("axis {} is listed twice", axis);
    is_listed[wrap_axis(axis, rank)] = true;
  }
  return is_listed;
}

template <typename List>
List required(std::optional<List> list, std::string_view name) {
  if (!list) refuse("\"{}\" is missing", name);
  return std::move(*list);
}

Extents required_extents(Translation& t, std::string_view name, std::int64_t since, std::size_t position) {
  return required(t.moved_extents(name, since, position), name);
}

Extents target_shape(Translation& t) {
  Extents shape = t.baked_extents(1);
  check_rank(shape.size());
  return shape;
}

Values translate_reshape(Translation& t) {
  const Extents shape = target_shape(t);
  const Extents& dims = t.dims(t.input(0));
  const bool allows_zero = t.integer("allowzero", 0) != 0;
  // A formula that comes to 0 means 0, while ONNX would copy the input's extent. So that must be 0 too.
  for (std::size_t axis = 0; !allows_zero && axis < shape.size(); ++axis) {
    const Extent copied = axis < dims.size() ? dims[axis] : 1;
    if (shape[axis].is_fixed() || exact_quotient(copied, shape[axis])) continue;
    t.assume_at_most(any_of(copied), shape[axis]);
  }
  return {t.apply(OpSpec("reshape").with("shape", shape).with("allow_zero", allows_zero), {t.input(0)})};
}

Values translate_flatten(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  std::int64_t axis = t.integer("axis", 1);
  if (axis != std::ssize(dims)) axis = wrap_axis(axis, dims.size());
  return {t.reshape(t.input(0), {extent_of(dims, 0, axis), extent_of(dims, axis, dims.size())})};
}

Values translate_squeeze(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  const Dims axes = t.moved_list("axes", 13, 1).value_or(Dims{});
  const std::vector<bool> is_listed = listed_axes(axes, dims.size());
  Extents kept;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (is_listed[axis] && !may_equal(dims[axis], 1))
      refuse("axis {} has an extent of {}, not 1", axis, dims[axis]);
    if (is_listed[axis]) t.assume_equal(dims[axis], 1);
    if (axes.empty() && may_equal(dims[axis], 1)) t.number(dims[axis], "without axes, each extent");
    if (axes.empty() ? dims[axis] != 1 : !is_listed[axis]) kept.push_back(dims[axis]);
  }
  return {t.reshape(t.input(0), kept)};
}

Values translate_unsqueeze(Translation& t) {
  const Extents& dims = t.dims(t.input(0));
  const Dims axes = required(t.moved_list("axes", 13, 1), "axes");
  Extents grown;
  auto next = dims.begin();
  for (const bool is_new : listed_axes(axes, dims.size() + axes.size()))
    grown.push_back(is_new ? 1 : *next++);
  return {t.reshape(t.input(0), grown)};
}

Values translate_transpose(Translation& t) {
  OpSpec op("transpose");
  if (const auto perm = t.attribute<Dims>("perm")) op.with("perm", *perm);
  return {t.apply(op, {t.input(0)})};
}

Values translate_expand(Translation& t) {
  Extents shape = t.sizes(1);
  check_rank(shape.size());
  const Extents& dims = t.dims(t.input(0));
  // A name never broadcasts, but data may well say 1 for an extent that is to stay.
  for (std::size_t back = 1; t.is_computed_data(t.input(1)) && back <= std::min(shape.size(), dims.size());
       ++back) {
    Extent& wanted = shape[shape.size() - back];
    const Extent& own = dims[dims.size() - back];
    if (wanted.is_fixed() || own == 1) continue;
    t.assume_equal((wanted - 1) * (wanted - own), 0);
    wanted = 1;
  }
  return {t.apply(OpSpec("broadcast").with("shape", shape), {t.input(0)})};
}

Values translate_tile(Translation& t) {
  return {t.apply(OpSpec("tile").with("repeats", t.sizes(1)), {t.input(0)})};
}

Values translate_slice(Translation& t) {
  OpSpec op("slice");
  for (const auto& [name, position] : {std::pair("starts", 1), std::pair("ends", 2)})
    op.with(name, t.opset() >= 10 && t.has_input(position) ? t.sizes(position)
                                                           : required_extents(t, name, 10, position));
  if (const auto axes = t.moved_list("axes", 10, 3)) op.with("axes", *axes);
  if (t.has_input(4)) op.with("steps", t.baked_integers(4));
  return {t.apply(op, {t.input(0)})};
}

Values translate_concat(Translation& t) {
  return {t.apply(OpSpec("concat").with("axis", t.integer("axis")), t.all_inputs())};
}

Values translate_split(Translation& t) {
  const std::int64_t count = std::ssize(t.node().outputs);
  const Extents& dims = t.dims(t.input(0));
  const std::int64_t axis = wrap_axis(t.integer("axis", 0), dims.size());
  if (std::cmp_greater(count, variadic)) leave_out("more outputs than {} are not supported", variadic);
  Extents sizes = t.moved_extents("split", 13, 1).value_or(Extents{});
  if (const std::int64_t pieces = t.integer("num_outputs", sizes.empty() ? count : std::ssize(sizes));
      pieces != count)
    refuse("it makes {} pieces, but has {} outputs", pieces, count);
  if (sizes.empty() && t.opset() < 18) {
    const Extent piece = floor_div(dims[axis], count);
    if (!may_equal(piece * count, dims[axis]))
      refuse("an extent of {} does not split into {} equal pieces", dims[axis], count);
    sizes.assign(count, piece);
  }
  OpSpec op("split");
  op.with("axis", axis);
  return t.apply_many(sizes.empty() ? op.with("count", count) : op.with("sizes", sizes), {t.input(0)});
}

/// Where a crop reaches past the data, into what the other end adds, it shortens that instead.
void limit_crop(Extent& crop, Extent& other_end, const Extent& extent) {
  if (!extent.is_fixed() || crop.number() >= -extent.number() || other_end.number() <= 0 ||
      (other_end + (crop + extent)).number() < 0)
    return;
  other_end += crop + extent;
  crop = -extent;
}

/// Kiln's pad takes numbers. This adds margins, and then crops by the amounts that turn out negative.
ValueId pad_by_formulas(Translation& t, const Extents& before, const Extents& after) {
  ValueId x = t.input(0);
  const ValueId filler = t.has_input(2) ? t.scalar_input(2) : t.scalar_like(x, 0);
  for (std::int64_t axis = 0; axis < std::ssize(before); ++axis) {
    const auto margin = [&](const Extent& amount) {
      Extents dims = t.dims(x);
      dims[axis] = excess(amount);
      return t.apply(OpSpec("broadcast").with("shape", dims), {filler});
    };
    Values pieces{x};
    if (excess(before[axis]) != 0) pieces.insert(pieces.begin(), margin(before[axis]));
    if (excess(after[axis]) != 0) pieces.push_back(margin(after[axis]));
    const Extent kept = t.dims(x)[axis] + before[axis] + after[axis];
    if (pieces.size() > 1) x = t.apply(OpSpec("concat").with("axis", axis), pieces);
    const Extents sizes{excess(-before[axis]), kept, excess(-after[axis])};
    if (sizes[0] != 0 || sizes[2] != 0)
      x = t.apply_many(OpSpec("split").with("axis", axis).with("sizes", sizes), {x})[1];
  }
  return x;
}

Values translate_pad(Translation& t) {
  const ValueId x = t.input(0);
  const std::size_t rank = t.dims(x).size();
  const Extents pads = required_extents(t, "pads", 11, 1);
  const Dims axes = t.has_input(3) ? t.baked_integers(3) : axes_between(0, rank);
  listed_axes(axes, rank);
  if (pads.size() != 2 * axes.size())
    refuse("{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), pads.size());
  Extents before(rank);
  Extents after(rank);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[wrap_axis(axes[i], rank)] = pads[i];
    after[wrap_axis(axes[i], rank)] = pads[axes.size() + i];
  }
  const std::string mode = t.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (!are_fixed(pads) && mode == "constant") return {pad_by_formulas(t, before, after)};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (const Extent& amount : {before[axis], after[axis]}) t.number(amount, "in this mode, each pad");
    if (mode != "constant") continue;
    limit_crop(before[axis], after[axis], t.dims(x)[axis]);
    limit_crop(after[axis], before[axis], t.dims(x)[axis]);
  }
  OpSpec op("pad");
  op.with("before", before).with("after", after).with("mode", mode);
  if (t.opset() < 11) {
    const double value = overflow_to_infinity(t.dtype(x), t.real("value", 0));
    return {t.apply(mode == "constant" ? op.with("value", value) : op, {x})};
  }
  if (mode != "constant" || !t.has_input(2)) return {t.apply(op, {x})};
  if (t.is_constant(t.input(2))) return {t.apply(op.with("value", t.baked_scalar(2)), {x})};
  const ValueId is_inside = t.apply(op, {t.filled(DType::boolean, t.dims(x), 1.0)});
  return {t.apply("where", {is_inside, t.apply(op, {x}), t.scalar_input(2)})};
}

Values translate_depth_to_space(Translation& t) {
  OpSpec op("depth_to_space");
  op.with("block_size", t.integer("blocksize")).with("mode", t.choice("mode", {"DCR", "CRD"}));
  return {t.apply(op, {t.input(0)})};
}

Values translate_space_to_depth(Translation& t) {
  const std::int64_t block = t.integer("blocksize");
  const ValueId stacked = t.apply(OpSpec("space_to_depth").with("block_size", block), {t.input(0)});
  if (t.choice("mode", {"DCR", "CRD"}) == "DCR") return {stacked};
  const Extents& dims = t.dims(stacked);
  const ValueId apart = t.reshape(stacked, {dims[0], block * block, t.dims(t.input(0))[1], dims[2], dims[3]});
  return {t.reshape(t.apply(OpSpec("transpose").with("perm", Dims{0, 2, 1, 3, 4}), {apart}), dims)};
}

}  // namespace

std::vector<OnnxOp> movement_ops() {
  return {{"Concat", 4, variadic, translate_concat},
          {"DepthToSpace", 1, 1, translate_depth_to_space},
          {"Expand", 8, 2, translate_expand},
          {"Flatten", 1, 1, translate_flatten},
          {"Identity", 1, 1, [](Translation& t) { return t.all_inputs(); }},
          {"Pad", 2, 4, translate_pad},
          {"Reshape", 5, 2, translate_reshape},
          {"Slice", 1, 5, translate_slice},
          {"SpaceToDepth", 1, 1, translate_space_to_depth},
          {"Split", 2, 2, translate_split},
          {"Squeeze", 1, 2, translate_squeeze},
          {"Tile", 6, 2, translate_tile},
          {"Transpose", 1, 1, translate_transpose},
          {"Unsqueeze", 1, 2, translate_unsqueeze}};
}

}  // namespace kiln::importer
