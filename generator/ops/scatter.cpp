// The scatters. Both see the data as rows, and give each update the place of its row.
#include <array>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/algorithms.h"
#include "generator/ops/indices.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;
using ir::Scatter;

class ScatterLowering {
 public:
  explicit ScatterLowering(OpContext& op)
      : op_(op), flow_(op.flow()), policy_(op.choice<OutOfRange>("out_of_range")) {
    constexpr std::array combinations{ir::Op::select, ir::Op::add, ir::Op::mul, ir::Op::min, ir::Op::max};
    combine_ = combinations[op.choice<std::size_t>("reduction")];
    const ValueType& data = op.inputs()[0];
    const ValueType& updates = op.inputs()[2];
    check_index_type(op.inputs()[1]);
    if (updates.dtype != data.dtype || updates.quantization != data.quantization)
      refuse("x is {} and updates is {}; the dtype must be the same", to_string(data), to_string(updates));
    op.set_moved_output(data.dims);
  }

  /// An input in the type in which elements are combined.
  ValueId elements(int position) {
    return combine_ == ir::Op::select ? op_.input(position) : op_.number(position);
  }

  /// The indices as u64 places along an axis of the data. Those outside it are noted.
  ValueId place_along(ValueId indices, int axis) {
    const Extent& bound = op_.inputs()[0].dims[axis];
    indices_.push_back(resolve_index(flow_, indices, bound, true));
    return flow_.cast("place", DType::u64, nearest_valid(flow_, indices_.back(), bound, policy_));
  }

  /// With `rows` for each update that is left out.
  ValueId or_nowhere(ValueId places, const Extent& rows) {
    for (const Index& index : policy_ == OutOfRange::clamp ? std::vector<Index>() : indices_)
      places = flow_.apply("place", ir::Op::select,
                           {index.in_range, places, flow_.amount("nowhere", DType::u64, rows)});
    return places;
  }

  void finish(const flow::Dims& loops, const flow::AlgorithmOperand& places, ValueId updates) {
    const ValueType& data = op_.inputs()[0];
    const flow::Dims rows(loops.begin(), loops.end() - 1);
    Extents strides = dense_strides(rows);
    strides.emplace_back(0);
    const ValueId given = flow_.reshape(elements(0), rows);
    const ValueId result = flow_.algorithm("scattered", ir::algorithm_bits(ir::Algorithm::scatter, combine_),
                                           flow_.type(given), data.dims, {loops, strides},
                                           {{given, {{Scatter::outer}, {Scatter::row}, {Scatter::inner}}},
                                            places,
                                            {flow_.reshape(updates, {loops[0], loops[3], loops[2]}),
                                             {{Scatter::outer}, {Scatter::update}, {Scatter::inner}}}});
    for (const Index& index : policy_ == OutOfRange::error ? indices_ : std::vector<Index>())
      flow_.add_check({index.in_range, index.given, index.bound, result});
    op_.add_result(flow_.narrow(result, data.dtype));
  }

 private:
  OpContext& op_;
  flow::Builder& flow_;
  OutOfRange policy_;
  ir::Op combine_ = ir::Op::select;
  std::vector<Index> indices_;
};

void lower_scatter_elements(OpContext& op) {
  flow::Builder& flow = op.flow();
  ScatterLowering scatter(op);
  const flow::Dims& data = op.inputs()[0].dims;
  const flow::Dims& given = op.inputs()[1].dims;
  const int axis = op.axis(data.size());
  const std::string complaint = fmt::format(
      "x is {}, indices is {} and updates is {}; the last two must have equal dims, and no more than x but "
      "along the axis",
      to_string(op.inputs()[0]), to_string(op.inputs()[1]), to_string(op.inputs()[2]));
  if (given.size() != data.size()) refuse("{}", complaint);
  flow.require_equal(given, op.inputs()[2].dims, complaint);

  // Along the other axes, the updates are filled up to the data's extents with ones that are left out.
  flow::Dims dims = data;
  dims[axis] = given[axis];
  std::vector<flow::Source> sources = flow::same_axes(dims.size());
  for (std::size_t other = 0; other < dims.size(); ++other) {
    flow.require_at_most(given[other], dims[other], complaint);
    sources[other].is_bounded = given[other] != dims[other];
  }
  const auto filled_up = [&](ValueId value, std::uint64_t fill) {
    return given == dims ? flow.conform(value, dims) : flow.bounded_view(value, dims, sources, fill);
  };
  const flow::Dims loops{product_of({data.begin(), data.begin() + axis}), data[axis],
                         product_of({data.begin() + axis + 1, data.end()}), given[axis]};
  const ValueId places = filled_up(scatter.or_nowhere(scatter.place_along(op.input(1), axis), data[axis]),
                                   highest_integer(DType::i64));
  scatter.finish(loops,
                 {flow.reshape(places, {loops[0], loops[3], loops[2]}),
                  {{Scatter::outer}, {Scatter::update}, {Scatter::inner}}},
                 filled_up(scatter.elements(2), 0));
}

void lower_scatter_nd(OpContext& op) {
  flow::Builder& flow = op.flow();
  ScatterLowering scatter(op);
  const flow::Dims& data = op.inputs()[0].dims;
  const flow::Dims& given = op.inputs()[1].dims;
  if (given.empty() || !given.back().is_fixed() || given.back().number() > count_of(data)) {
    refuse("indices is {}; its last extent must be a number of at most the rank of x, {}",
           to_string(op.inputs()[1]), to_string(op.inputs()[0]));
  }
  const int indexed = static_cast<int>(given.back().number());
  const flow::Dims batch(given.begin(), given.end() - 1);
  flow::Dims wanted = batch;
  wanted.insert(wanted.end(), data.begin() + indexed, data.end());
  flow.require_equal(op.inputs()[2].dims, wanted,
                     fmt::format("updates is {}, and must have the dims [{}]", to_string(op.inputs()[2]),
                                 fmt::join(wanted, ", ")));

  ValueId places = flow.constant("place", DType::u64, 0, batch);
  for (int axis = 0; axis < indexed; ++axis) {
    std::vector<flow::Source> sources = flow::same_axes(batch.size());
    sources.push_back({.offset = axis});
    const ValueId outer =
        flow.apply("place", ir::Op::mul, {places, flow.amount("extent", DType::u64, data[axis])});
    places = flow.apply("place", ir::Op::add,
                        {outer, scatter.place_along(flow.view(op.input(1), batch, sources), axis)});
  }
  const flow::Dims loops{1, product_of({data.begin(), data.begin() + indexed}),
                         product_of({data.begin() + indexed, data.end()}), product_of(batch)};
  scatter.finish(loops, {flow.reshape(scatter.or_nowhere(places, loops[1]), {loops[3]}), {{Scatter::update}}},
                 flow.conform(scatter.elements(2), wanted));
}

}  // namespace

OpList scatter_ops() {
  const Attribute reduction =
      attribute::choice("reduction", {"none", "add", "mul", "min", "max"},
                        "How an update joins its element. Updates of one element come in their order.");
  const Attribute out_of_range =
      attribute::choice("out_of_range", {"error", "zero", "clamp"},
                        "As in `gather`. Unless it is clamped, such an update is left out.");
  const Inputs inputs{{"x", "indices", "updates"}};
  return {{"scatter_elements",
           "x, with each update at the place that `gather_elements` would read for its index.",
           OpFamily::other,
           inputs,
           {attribute::axis(0, "The axis that the indices run along."), reduction, out_of_range},
           lower_scatter_elements},
          {"scatter_nd",
           "x, with each slice of the updates at the place that `gather_nd` would read for its indices.",
           OpFamily::other,
           inputs,
           {reduction, out_of_range},
           lower_scatter_nd}};
}

Op op::scatter_elements(const ScatterOptions& options) {
  return OpSpec("scatter_elements")
      .with("axis", std::int64_t{options.axis})
      .with("reduction", options.reduction)
      .with("out_of_range", options.out_of_range)
      .finish();
}

Op op::scatter_nd(ScatterReduction reduction, OutOfRange out_of_range) {
  return OpSpec("scatter_nd").with("reduction", reduction).with("out_of_range", out_of_range).finish();
}

}  // namespace kiln
