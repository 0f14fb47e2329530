// The ops that put elements in order. Each sorts unsigned keys, and reads its values at the places that
// gives.
#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/flow/reductions.h"
#include "generator/ir/algorithms.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;

/// Keys that rise as the values do. The two zeros are equal, and so are all NaNs, which come last.
ValueId rising_keys(flow::Builder& flow, ValueId value) {
  const DType type = flow.type(value);
  if (type == DType::boolean) return flow.comparable(value);
  const DType word = word_type(type);
  const std::uint64_t top = (highest_integer(word) >> 1U) + 1;
  const auto number = [&](std::uint64_t bits) { return flow.constant("number", word, bits); };
  const ValueId bits = flow.bit_cast("bits", word, value);
  if (!is_float(type))
    return is_signed_integer(type) ? flow.apply("key", ir::Op::bit_xor, {bits, number(top)}) : bits;
  const std::uint64_t infinity = lowest_bits(type) - top;
  const ValueId size = flow.apply("size", ir::Op::bit_and, {bits, number(top - 1)});
  const ValueId is_negative =
      flow.apply("is_negative", ir::Op::less,
                 {flow.apply("beyond", ir::Op::sub, {bits, number(top)}), number(infinity + 1)});
  const ValueId held = flow.apply("held", ir::Op::min, {size, number(infinity + 1)});
  return flow.apply("key", ir::Op::select,
                    {is_negative, flow.apply("below", ir::Op::sub, {number(top), held}),
                     flow.apply("above", ir::Op::add, {number(top), held})});
}

/// The u32 places along the axis of the first `wanted` elements in order.
ValueId places_in_order(flow::Builder& flow, ValueId value, int axis, const Extent& wanted, bool largest) {
  flow::Dims dims = flow.dims(value);
  const Extent length = std::exchange(dims[axis], wanted);
  flow.require_at_most(length, 1 << 30,
                       fmt::format("the sorted axis is over the limit of {} elements", 1 << 30));
  if (product_of(dims) == 0) return flow.constant("nothing", DType::u32, 0, dims);
  const Extent outer = product_of({dims.begin(), dims.begin() + axis});
  const Extent inner = product_of({dims.begin() + axis + 1, dims.end()});
  ValueId keys = rising_keys(flow, value);
  if (largest) keys = flow::reverse_order(flow, keys);

  flow::Dims lines = dims;
  lines.erase(lines.begin() + axis);
  lines.push_back(2 * length);
  const ValueId sorted =
      flow.algorithm("sort", ir::algorithm_bits(ir::Algorithm::sort), DType::u32, lines,
                     {{outer, length, inner, 2}, {2 * length * inner, 1, 2 * length, length}},
                     {{flow.reshape(keys, {outer, length, inner}),
                       {{ir::Sort::outer}, {ir::Sort::element}, {ir::Sort::inner}}},
                      {flow.amount("wanted", DType::u32, wanted)}});
  std::vector<flow::Source> sources = flow::same_axes(dims.size());
  std::rotate(sources.begin() + axis, sources.begin() + axis + 1, sources.end());
  return flow.view(sorted, dims, sources);
}

ValueId taken_along(flow::Builder& flow, ValueId value, int axis, ValueId places) {
  std::vector<flow::Source> sources = flow::same_axes(flow.dims(value).size());
  sources[axis] = {.index = 1};
  return flow.view(value, flow.dims(places), sources, {places});
}

void lower_sort(OpContext& op, bool takes_all) {
  flow::Builder& flow = op.flow();
  const ValueType& data = op.inputs()[0];
  const int axis = op.axis(data.dims.size());
  flow::Dims dims = data.dims;
  if (!takes_all) {
    const Extents k = op.extents("k");
    if (k.size() != 1) refuse_key("k", "k must be one number");
    dims[axis] = op.as_extent("k", k[0], fmt::format("k is {}, and must be 0 or more", k[0]));
    op.record("k", k);
    at_key("k", [&] {
      flow.require_at_most(
          dims[axis], data.dims[axis],
          fmt::format("k is {}, but axis {} of {} has fewer elements", k[0], axis, to_string(data)));
    });
  }
  op.set_outputs({{data.dtype, dims, {}, data.quantization}, {DType::i64, dims}});
  const ValueId places = places_in_order(flow, op.input(0), axis, dims[axis], op.flag("largest"));
  op.add_result(taken_along(flow, op.input(0), axis, places));
  op.add_result(flow.cast("index", DType::i64, places));
}

ValueId one_number(OpContext& op, int position, DType type) {
  const ValueType& given = op.inputs()[position];
  if (given.element_count() != 1 || is_float(given.dtype) != is_float(type)) {
    refuse("{} is {}, and must be one {}", op.input_name(position), to_string(given),
           is_float(type) ? "float" : "integer");
  }
  return op.flow().reshape(op.flow().cast("number", type, op.number(position)), {});
}

void lower_suppression(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueType& boxes = op.inputs()[0];
  const flow::Dims& dims = op.inputs()[1].dims;
  const std::string complaint =
      fmt::format("boxes is {} and scores is {}; they must be [batch, boxes, 4] and [batch, classes, boxes]",
                  to_string(boxes), to_string(op.inputs()[1]));
  if (dims.size() != 3) refuse("{}", complaint);
  flow.require_equal(boxes.dims, {dims[0], dims[2], 4}, complaint);
  op.set_outputs({{DType::i64, dims}});
  const ValueId corners = op.real(0);
  const ValueId scores = op.real(1);
  const ValueId order = places_in_order(flow, op.input(1), 2, dims[2], true);

  const flow::Dims lists{dims[0] * dims[1], dims[2]};
  const auto by_list = [&](ValueId value) {
    return flow::AlgorithmOperand{flow.reshape(value, lists), {{ir::Suppress::list}, {ir::Suppress::box}}};
  };
  const auto side = [&](int axis, ir::Op choose) {
    const auto corner = [&](int place) {
      return flow.view(corners, dims, {{0}, {.index = 1}, {.offset = place}}, {order});
    };
    return by_list(flow.apply("side", choose, {corner(axis), corner(axis + 2)}));
  };
  const ValueId is_candidate =
      op.inputs().size() > 4
          ? flow.apply("is_candidate", ir::Op::less,
                       {one_number(op, 4, DType::f32), taken_along(flow, scores, 2, order)})
          : flow.constant("is_candidate", DType::boolean, 1, dims);
  const ValueId is_kept = flow.algorithm("is_kept", ir::algorithm_bits(ir::Algorithm::suppress),
                                         DType::boolean, dims, {lists, {dims[2], 1}},
                                         {side(0, ir::Op::min),
                                          side(1, ir::Op::min),
                                          side(0, ir::Op::max),
                                          side(1, ir::Op::max),
                                          by_list(is_candidate),
                                          {one_number(op, 2, DType::i64)},
                                          {one_number(op, 3, DType::f32)}});
  op.add_result(flow.apply(
      "index", ir::Op::select,
      {is_kept, flow.cast("index", DType::i64, order), flow.number(DType::i64, std::int64_t{-1})}));
}

}  // namespace

OpList sort_ops() {
  const Attribute axis = attribute::axis(-1, "The axis to order.");
  const Attribute largest = attribute::flag("largest", "Whether the largest comes first.");
  return {{"top_k",
           "The first k elements of `sort`, and their indices.",
           OpFamily::other,
           {{"x"}},
           {attribute::extents("k", "How many to take.").required().from(0), axis, largest.by_default(true)},
           [](OpContext& op) { lower_sort(op, false); }},
          {"sort",
           "The values in order, and their i64 indices. Of equal ones the lower index is first, and NaN is "
           "larger than all.",
           OpFamily::other,
           {{"x"}},
           {axis, largest},
           [](OpContext& op) { lower_sort(op, true); }},
          {"non_max_suppression",
           "Each class's boxes by falling score, as i64 indices, with -1 for those that are left out. It "
           "keeps up to "
           "`limit` whose score is above `least_score`, and whose intersection over union with no kept one "
           "is above `overlap`. "
           "A box is two opposite corners.",
           OpFamily::other,
           {{"boxes", "scores", "limit", "overlap", "least_score"}, 1},
           {},
           lower_suppression}};
}

}  // namespace kiln
