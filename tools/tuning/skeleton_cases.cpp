#include "tools/tuning/skeleton_cases.h"

#include <kiln/graph.h>

namespace kiln::tools {
namespace {

using enum DType;

Descriptor concat(DType dtype, std::int64_t rows, const std::vector<std::int64_t>& widths,
                  bool quantized = false) {
  std::vector<TensorType> pieces;
  for (const std::int64_t width : widths) {
    TensorType& piece = pieces.emplace_back(TensorType{dtype, {rows, width}});
    if (quantized)
      piece.quantization = {0.03F * static_cast<float>(pieces.size()), static_cast<int>(width % 7)};
  }
  return Descriptor::concat(pieces, {.axis = 1});
}

Descriptor split(DType dtype, std::int64_t rows, const std::vector<std::int64_t>& sizes) {
  std::int64_t width = 0;
  for (const std::int64_t size : sizes) width += size;
  return Descriptor::split({dtype, {rows, width}}, {.axis = 1, .sizes = sizes});
}

Descriptor maximum(const TensorType& data, const std::vector<int>& axes) {
  return Descriptor::reduce_max(data, {.axes = axes});
}

Descriptor gather(const TensorType& data, const TensorType& indices, int axis) {
  return Descriptor::gather(data, indices, {.axis = axis});
}

Descriptor one_hot(const TensorType& indices, std::int64_t depth, int axis, DType dtype) {
  return Descriptor::one_hot(indices, {.depth = depth, .axis = axis, .dtype = dtype});
}

/// Two levels of reductions, with a store for each element and one for each row. Integers keep it exact.
Descriptor centred_peak(const TensorType& data, int axis) {
  Graph graph;
  const Graph::Value x = graph.input(data);
  const Graph::Value centred =
      graph.apply(op::sub(), {x, graph.apply(op::reduce_sum({.axis = axis, .keep_dims = true}), {x})});
  graph.output(centred);
  graph.output(graph.apply(op::arg_max({.axis = axis}), {centred}));
  return graph.descriptor();
}

Descriptor transposed(const TensorType& data, const std::vector<int>& order) {
  return Descriptor::of(op::transpose(order), {data});
}

Descriptor reversed_rows(const TensorType& data) {
  return Descriptor::of(op::slice({{-1}, {-data.dims[1] - 1}, {1}, {-1}}), {data});
}

Descriptor padded(const TensorType& data, const std::vector<std::int64_t>& margins,
                  Padding mode = Padding::constant) {
  return Descriptor::of(op::pad({margins, margins, mode}), {data});
}

Descriptor rectified_concat(const std::vector<std::int64_t>& widths) {
  Graph graph;
  std::vector<Graph::Value> pieces;
  pieces.reserve(widths.size());
  for (const std::int64_t width : widths) pieces.push_back(graph.input({i16, {100, width}}));
  graph.output(graph.apply(op::relu(), {graph.apply(op::concat({.axis = 1}), pieces)}));
  return graph.descriptor();
}

Descriptor swapped_halves() {
  Graph graph;
  const Graph::Value x = graph.input({u16, {9, 2, 40}});
  const Graph::Value y = graph.input({u16, {9, 2, 40}});
  graph.output(graph.apply(op::slice({{1}, {2}, {1}}), {x}));
  graph.output(graph.apply(op::slice({{0}, {1}, {1}}), {y}));
  return graph.descriptor();
}

/// A depthwise convolution with a bias and a ReLU.
Descriptor depthwise(const TensorType& data, const std::vector<std::int64_t>& window, ConvOptions options) {
  std::vector<std::int64_t> weights{2 * data.dims[1], 1};
  weights.insert(weights.end(), window.begin(), window.end());
  options.groups = data.dims[1];
  Graph graph;
  const std::vector inputs{graph.input(data), graph.input({data.dtype, weights}),
                           graph.input({data.dtype, {weights[0]}})};
  graph.output(graph.apply(op::relu(), {graph.apply(op::conv(options), inputs)}));
  return graph.descriptor();
}

}  // namespace

std::vector<SkeletonCase> skeleton_cases() {
  std::vector<SkeletonCase> cases{
      {"map", "generic", "", "skeleton=map,vector=4", gather({f32, {40, 24}}, {i32, {30}}, 0)},
      {"map_batched", "nvidia", "items=3,stream=2", "stream_word",
       gather({f16, {3, 40, 64}}, {i64, {30}}, 1)},
      {"map_scalar", "mali", "", "skeleton=map,vector=1",
       gather({u8, {500}}, {i16, {300}, {3}}, 0).with_outputs({{u8, {300}, {2}}})},
      {"map_lanes", "generic", "", "_lanes[v]", gather({f32, {500}}, {i32, {400}}, 0)},
      {"map_equal_pieces", "generic", "items=2", "PIECE_WIDTH", split(f32, 9, {8, 8, 8})},
      {"map_last_piece_differs", "generic", "items=2", "START_STEP", concat(f16, 9, {16, 16, 8})},
      {"map_many_pieces", "generic", "items=2", "jump", concat(u64, 5, {2, 4, 2, 8, 6, 2, 4, 2, 2})},
      {"map_computing_pieces", "generic", "items=2", "switch (piece)", rectified_concat({8, 24, 16})},
      {"map_ragged", "generic", "items=2", "load_shifted_uchar", concat(u8, 3, {601, 523})},
      {"map_ragged_words", "generic", "skeleton=map,vector=4", "RAGGED_SLOTS", split(f32, 7, {5, 34, 9})},
      {"map_tables", "generic", "items=2", "__local uchar tables", concat(i8, 9, {32, 16, 48}, true)},
      {"map_rescale", "generic", "skeleton=map", "rescale", concat(i16, 9, {32, 5}, true)},
      {"map_chunks", "mali", "skeleton=map", "concat_1", concat(f32, 2, std::vector<std::int64_t>(130, 4))},
      {"map_tail", "generic", "items=2", "aligned ? SLOTS : 0",
       Descriptor::of(op::add(), {{i16, {1003}}, {i16, {1003}}})},
      {"map_across_lines", "generic", "items=2", "wraps_i2",
       Descriptor::of(op::add(), {{i16, {5, 3, 7}}, {i16, {3, 1}}})},
      {"map_backwards", "generic", "", "VECTOR - 1 - v", reversed_rows({f16, {9, 40}})},
      {"map_guarded_words", "generic", "items=2", ": (uint4)(0)", padded({f16, {5, 6, 16}}, {1, 1, 0})},
      {"map_guarded_lanes", "generic", "skeleton=map", "inside", padded({f32, {3, 9, 11}}, {0, 1, 2})},
      {"map_reflects", "generic", "skeleton=map", "place", padded({f32, {7, 33}}, {0, 3}, Padding::reflect)},
      {"map_broadcasts", "generic", "stage=2,items=4", "run * ITEMS", one_hot({i32, {2, 48}}, 7, 1, u8)},
      {"map_repeats", "generic", "stage=2,items=2", "run * ITEMS",
       Descriptor::of(op::mul(), {{u32, {7, 24}}, {u32, {24}}})},
      {"map_blocks", "generic", "", "_across", transposed({f32, {44, 72}}, {1, 0})},
      {"map_odd_rectangles", "generic", "skeleton=map,items=2", "down * ITEMS",
       transposed({f32, {301, 37}}, {1, 0})},
      {"map_lockstep", "generic", "", "loaded_2", swapped_halves()},
      {"check_alone", "generic", "", "report_bad_index", gather({f32, {5, 0}}, {i32, {5000}}, 0)},
      {"tile_both_staged", "generic", "items=4", "out0_tile", gather({u8, {700, 3}}, {i32, {3}}, 1)},
      {"tile_wide_rows", "generic", "", "strand += GROUP", gather({f32, {3, 300}}, {u32, {700}}, 1)},
      {"tile_scatter", "nvidia", "items=2,stream=2", "is_marked", one_hot({i64, {600}}, 21, -1, u8)},
      {"tile_concat", "generic", "items=3", "out0_tile", concat(f32, 100, {13, 1, 16, 2})},
      {"tile_computing_pieces", "generic", "", "out0_tile", rectified_concat({3, 1, 5})},
      {"tile_split", "generic", "items=2", "in0_tile", split(f16, 100, {4, 1, 21})},
      {"tile_idle_workers", "generic", "", "in0_tile", split(i32, 257, {1, 1})},
      {"tile_direct", "generic", "stage=1,items=2", "skeleton=tile", concat(u8, 70, {3, 1, 5}, true)},
      {"tile_outer_loop", "generic", "items=2", "% TILES",
       gather({u8, {2, 1500, 3}, {4507, 3, 1}}, {i32, {3}}, 2)},
      {"tile_guarded", "generic", "skeleton=tile", "inside", padded({u8, {300, 5, 3}}, {0, 1, 2})},
      {"tile_to_pixels", "generic", "", "out0_tile", transposed({u8, {2, 3, 1000}}, {0, 2, 1})},
      {"tile_to_planes", "generic", "", "in0_tile", transposed({f16, {2, 200, 7}}, {0, 2, 1})},
      {"tile_reduce", "generic", "", "skeleton=tile", maximum({f32, {300, 21}}, {1})},
      {"tile_reduce_vectors", "generic", "", "_kept", maximum({u8, {1000, 3}}, {1})},
      {"tile_sweeps", "generic", "", "out0_tile", centred_peak({i32, {300, 5}}, 1)},
      {"rows", "generic", "", "skeleton=reduce,vector=4", maximum({f32, {37, 80}}, {1})},
      {"rows_peeled", "generic", "", "EDGES", maximum({f16, {3, 2051}}, {1})},
      {"rows_peeled_sweeps", "generic", "stage=1", "EDGES", centred_peak({i16, {3, 1003}}, 1)},
      {"rows_of_lines", "generic", "", "EDGES", maximum({i8, {5, 3, 301}}, {0, 2})},
      {"rows_of_f64", "generic", "lanes=32", "f64_to_key", maximum({f64, {3001}}, {0})},
      {"rows_strided", "generic", "", "skeleton=reduce,vector=1", maximum({bf16, {5, 90}, {200, 2}}, {1})},
      {"rows_shuffled", "nvidia", "lanes=96", "swap_uint", centred_peak({i32, {3, 1000}}, 1)},
      {"rows_not_held", "mali", "skeleton=reduce,lanes=4,stage=1", "LEADERS = 4",
       centred_peak({u32, {50, 21}}, 1)},
      {"columns", "generic", "", "skeleton=reduce,vector=8", maximum({f16, {2, 70, 40}}, {1})},
      {"columns_one_round", "generic", "", "LEADERS = 8", maximum({u64, {32, 32}}, {0})},
      {"columns_odd", "generic", "", "load_shifted", maximum({u8, {50, 77}}, {0})},
      {"columns_held", "generic", "lanes=16", "_held", centred_peak({i32, {2, 37, 20}}, 1)},
      {"window_words", "nvidia", "vector=8,items=2", "WORD = 8",
       depthwise({f16, {2, 3, 5, 16}}, {3, 3}, {.before = {1, 1}, .after = {1, 1}})},
      {"window_overshoots", "generic", "vector=3,items=2", "IMAGE_COLUMNS",
       depthwise({f32, {1, 2, 4, 9, 11}}, {2, 3, 2}, {.steps = {1, 1, 2}, .dilations = {1, 2, 1}})},
      {"window_planes", "generic", "stage=2,lanes=2,vector=3,items=2", "out0_tile",
       Descriptor::of(op::average_pool({{3, 3}, {}, {}, {1, 1}, {1, 1}}), {{f16, {1, 5, 5, 7}}})},
      {"window_maximum", "generic", "vector=4,items=2", "STEP_ACROSS = 2",
       Descriptor::of(op::max_pool({{3, 3}, {2, 2}, {}, {1, 1}, {1, 1}}), {{bf16, {1, 3, 9, 16}}})},
      {"serial_map", "cpu", "items=100", "unaligned_uint16", gather({f32, {40, 23}}, {i32, {30}}, 0)},
      {"serial_map_segments", "cpu", "items=64", "SEGMENT", concat(f16, 2, {300, 1, 37})},
      {"serial_map_streams", "cpu", "stream=2", "stream_uint16", concat(f32, 5, {64, 37})},
      {"serial_map_streams_lines", "cpu", "stream=3", "% 64 == 0", concat(f16, 5, {64, 32})},
      {"serial_map_tables", "cpu", "skeleton=map,vector=16", "TABLES[", concat(u8, 3, {50, 17}, true)},
      {"serial_map_inside", "cpu", "items=16", "margin",
       Descriptor::of(op::pad({{1, 3}, {2, 5}, Padding::reflect}), {{f16, {5, 37}}})},
      {"serial_rectangles", "cpu", "", "down * ITEMS", transposed({f32, {301, 37}}, {1, 0})},
      {"serial_tile", "cpu", "", "is_marked", one_hot({i32, {900}}, 21, -1, u8)},
      {"serial_rows", "cpu", "", "vectorize", centred_peak({i32, {50, 21}}, 1)},
      {"serial_rows_of_lines", "cpu", "", "count", maximum({f16, {4, 3, 333}}, {0, 2})},
      {"serial_window", "cpu", "items=3", "skeleton=window,vector=16,group=1",
       Descriptor::of(op::average_pool({{3, 3}, {}, {}, {1, 1}, {1, 1}}), {{f32, {1, 2, 7, 13}}})},
      {"serial_columns_together", "cpu", "vector=8", "turn * 4 + row", maximum({f32, {12, 21}}, {0})},
      {"serial_columns", "cpu", "vector=8", "_kept", centred_peak({i32, {2, 37, 20}}, 1)},
  };
  for (const auto more : {product_cases, algorithm_cases})
    std::ranges::move(more(), std::back_inserter(cases));
  return cases;
}

}  // namespace kiln::tools
