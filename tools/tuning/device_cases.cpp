#include "tools/tuning/device_cases.h"

#include <kiln/graph.h>

namespace kiln::tools {
namespace {

/// Each op takes the first `arity` inputs and gives an output.
Descriptor side_by_side(const TensorType& type, int arity, const std::vector<Op>& ops) {
  Graph graph;
  std::vector<Graph::Value> inputs;
  inputs.reserve(arity);
  for (int i = 0; i < arity; ++i) inputs.push_back(graph.input(type));
  for (const Op& op : ops) graph.output(graph.apply(op, inputs));
  return graph.descriptor();
}

Descriptor widened_comparison() {
  Graph graph;
  const Graph::Value wide = graph.apply(op::cast(DType::i64), {graph.input({DType::i32, {1001}})});
  graph.output(graph.apply(op::less(), {wide, graph.constant(DType::i64, std::int64_t{3})}));
  return graph.descriptor();
}

Descriptor pooled_embeddings() {
  Graph graph;
  const Graph::Value table = graph.input({DType::u8, {300, 48}, {}, Quantization{0.02F, 131}});
  const Graph::Value rows = graph.apply(op::gather(), {table, graph.input({DType::i64, {20, 7}})});
  graph.output(graph.apply(op::reduce_mean({.axis = 1}), {graph.apply(op::dequantize(), {rows})}));
  return graph.descriptor();
}

}  // namespace

std::vector<SkeletonCase> device_cases() {
  using enum DType;
  std::vector<SkeletonCase> cases;
  const auto add = [&](const std::string& name, const Descriptor& descriptor) {
    cases.push_back({name, "", "", "", descriptor});
  };
  add("functions", side_by_side({f32, {1001}}, 1,
                                {op::exp(), op::log(), op::sqrt(), op::rsqrt(), op::erf(), op::tanh(),
                                 op::sigmoid(), op::gelu(), op::round(), op::floor()}));
  add("float_pairs",
      side_by_side({f32, {1001}}, 2, {op::div(), op::pow(), op::min(), op::max(), op::less()}));
  add("integer_pairs", side_by_side({i64, {1001}}, 2, {op::mul(), op::div(), op::max(), op::greater()}));
  add("casts", side_by_side({f32, {1001}}, 1, {op::cast(f16), op::cast(bf16), op::cast(i8), op::cast(u64)}));
  add("widened_comparison", widened_comparison());
  add("softmax", Descriptor::of(op::softmax(), {{f16, {9, 515}}}));
  add("layer_norm", Descriptor::of(op::layer_norm(), {{bf16, {9, 768}}, {bf16, {768}}, {bf16, {768}}}));
  add("pooled_embeddings", pooled_embeddings());
  add("padding", Descriptor::of(op::pad({.before = {0, 2, 1}, .after = {0, 1, 3}}), {{f16, {3, 30, 41}}}));
  add("windows", side_by_side({f16, {2, 3, 30, 41}}, 1,
                              {op::max_pool({{3, 3}, {2, 2}, {}, {1, 1}, {1, 1}}),
                               op::average_pool({{3, 2}, {}, {}, {1, 0}, {1, 1}})}));
  add("flipped_rows", Descriptor::of(op::slice({{-1}, {-300}, {1}, {-1}}), {{f32, {40, 224}, {225, 1}}}));
  add("many_groups", Descriptor::one_hot({i32, {70'000}}, {.depth = 37, .dtype = u8}));
  add("wide_one_hot", Descriptor::one_hot({i16, {300}}, {.depth = 64, .dtype = i64}));
  add("long_rows",
      side_by_side({i32, {2, 1'100'000}}, 1, {op::reduce_sum({.axis = 1}), op::arg_max({.axis = 1})}));
  add("long_columns", Descriptor::reduce_max({i16, {100'000, 24}}, {.axis = 0}));
  add("many_pieces", Descriptor::concat(std::vector<TensorType>(300, {f32, {2, 3}}), {.axis = 1}));
  std::vector<TensorType> pieces;
  pieces.reserve(20);
  for (int i = 0; i < 20; ++i)
    pieces.push_back({u8, {3, 32}, {}, Quantization{0.01F * static_cast<float>(i + 1), 5 * i}});
  add("many_tables", Descriptor::concat(pieces, {.axis = 1}));
  const TensorType rows = TensorType::named(f32, {"batch", "seq", 24});
  add("named_gather",
      Descriptor::gather(TensorType::named(f16, {"rows", 40}), TensorType::named(i32, {"batch", "seq"})));
  add("named_concat", Descriptor::concat({rows, TensorType::named(f32, {"batch", 1, 24})}, {.axis = 1}));
  add("named_maximum", Descriptor::reduce_max(rows, {.axis = 1}));
  add("named_softmax", Descriptor::of(op::softmax(), {TensorType::named(f32, {"batch", "seq"})}));
  return cases;
}

}  // namespace kiln::tools
