// Products, convolutions, pools and resizes as far as no device is needed: their errors and how they fuse.
#include <kiln/graph.h>

#include "generator/descriptor/state.h"
#include "generator/ir/analysis.h"
#include "generator/ir/contraction.h"
#include "tests/support/errors.h"

namespace kiln::test {
namespace {

using enum DType;
using Step = std::function<Graph::Value(Graph&, const Graph::Value&)>;

TensorType shaped(DType dtype, const DimList& dims, std::optional<Quantization> quantization = {}) {
  TensorType type = TensorType::named(dtype, dims);
  type.quantization = quantization;
  return type;
}

Step then(const Op& op) {
  return [op](Graph& graph, const Graph::Value& value) { return graph.apply(op, {value}); };
}

Graph::Value add_residual(Graph& graph, const Graph::Value& value) {
  return graph.apply(op::add(), {value, graph.input(value.type())});
}

/// Runs the first input through `before`, and the op's result through `after`.
Descriptor layer(const Op& op, const std::vector<TensorType>& types, const std::vector<Step>& after = {},
                 const Step& before = {}) {
  Graph graph;
  std::vector<Graph::Value> inputs;
  inputs.reserve(types.size());
  for (const TensorType& type : types) inputs.push_back(graph.input(type));
  if (before) inputs[0] = before(graph, inputs[0]);
  Graph::Value value = graph.apply(op, inputs);
  for (const Step& step : after) value = step(graph, value);
  graph.output(value);
  return graph.descriptor();
}

void expect_products(const Descriptor& descriptor, std::size_t count = 1, bool has_narrow_factors = false) {
  SCOPED_TRACE(descriptor.json());
  const ir::Program& program = state_of(descriptor).program();
  EXPECT_EQ(program.workspace_bytes, 0);
  EXPECT_EQ(program.regions.size(), count);
  for (const ir::Region& region : program.regions) {
    const std::optional<ir::Contraction> product = ir::as_contraction(ir::normalized(region));
    EXPECT_TRUE(product && (!has_narrow_factors || (product->rows.narrow && product->columns.narrow)));
  }
}

std::vector<std::vector<Step>> epilogues() {
  const Step quantize = then(op::quantize({i8, Quantization{0.1F, 3}}));
  const Step transpose = then(op::transpose({0, 2, 3, 1}));
  return {{},
          {then(op::gelu())},
          {add_residual, then(op::relu())},
          {then(op::relu()), quantize},
          {transpose},
          {then(op::relu()), transpose, quantize}};
}

const std::vector<DimList> images{{2, 96, 28, 28}, {"batch", 96, 28, 28}, {"batch", 96, "height", "width"}};

TEST(Layers, AConvolutionIsOneRegionWithWhatFollowsIt) {
  for (const DimList& image : images) {
    for (const auto& [groups, outputs] : {std::pair(1, 64), {4, 64}, {96, 96}, {96, 192}}) {
      for (const std::int64_t step : {1, 2}) {
        const Op conv = op::conv({{step, step}, {}, {1, 1}, {1, 1}, groups});
        for (const std::vector<Step>& after : epilogues())
          expect_products(
              layer(conv, {shaped(f16, image), {f16, {outputs, 96 / groups, 3, 3}}, {f16, {outputs}}}, after),
              1, true);
      }
    }
  }
}

TEST(Layers, AConvolutionIsOneRegionWithWhatComesBeforeIt) {
  for (const DimList& image : images) {
    for (const std::int64_t groups : {1, 4, 96}) {
      const Op conv = op::conv({.before = {1, 0}, .groups = groups});
      const TensorType w{f32, {192, 96 / groups, 3, 3}};
      expect_products(layer(conv, {shaped(f32, {image[0], image[2], image[3], image[1]}), w}, {},
                            then(op::transpose({0, 3, 1, 2}))));
      expect_products(layer(conv, {shaped(f32, image), w}, {}, then(op::pad({{0, 0, 1, 1}, {0, 0, 2, 2}}))));
      expect_products(layer(conv, {shaped(u8, image, Quantization{0.5F, 9}), w}, {}, then(op::dequantize())));
    }
  }
}

TEST(Layers, WhatIsCostlyIsStoredBeforeAProductRepeatsIt) {
  const std::vector<TensorType> types{{f32, {4, 64, 56, 56}}, {f32, {256, 64, 3, 3}}};
  for (const Op& costly : {op::gelu(), op::resize({.scales = {1, 1, 2, 2}, .mode = Interpolation::linear})})
    EXPECT_EQ(state_of(layer(op::conv(), types, {}, then(costly))).program().stages, 2) << costly.json();
  expect_products(layer(op::conv(), types, {}, then(op::relu())));
}

TEST(Layers, AMatrixProductIsOneRegionWithItsNeighbours) {
  for (const DimList& a :
       std::vector<DimList>{{2, 12, 128, 64}, {"batch", 12, "length", 64}, {"batch", 1, "length", 64}}) {
    for (const DimList& b : std::vector<DimList>{{64, 256}, {12, 64, 256}, {a[0], 12, 64, a[2]}}) {
      for (const std::vector<Step>& after : epilogues())
        expect_products(layer(op::matmul(), {shaped(bf16, a), shaped(bf16, b)}, after), 1, true);
      expect_products(layer(op::matmul(), {shaped(f16, {a[0], a[3], a[2], a[1]}), shaped(f16, b)}, {},
                            then(op::transpose({0, 3, 2, 1}))),
                      1, true);
      expect_products(layer(op::matmul(), {shaped(i8, a, Quantization{0.5F, 9}), shaped(f32, b)}, {},
                            then(op::dequantize())));
    }
  }
}

TEST(Layers, AResidualSumInAWiderTypeJoinsItsProduct) {
  const Descriptor descriptor = layer(op::matmul(), {{f16, {64, 96}}, {f16, {96, 96}}},
                                      {then(op::cast(f32)), add_residual, then(op::softmax())});
  const ir::Program& program = state_of(descriptor).program();
  ASSERT_EQ(program.regions.size(), 2);
  EXPECT_EQ(ir::buffers_of(program.regions[0]).size(), 4);
}

TEST(Layers, AMeanBeforeAProductIsOneRegion) {
  const Step mean = then(op::reduce_mean({.axes = {2, 3}, .keep_dims = false}));
  const Descriptor head = layer(op::matmul(), {{f16, {32, 512, 7, 7}}, {f16, {512, 100}}}, {}, mean);
  EXPECT_EQ(state_of(head).program().regions.size(), 2);
}

TEST(Layers, AQuantizedLayerIsOneRegionOnBytes) {
  const auto with_input = [](const Op& op, const TensorType& type) -> Step {
    return [=](Graph& graph, const Graph::Value& value) {
      return graph.apply(op, {value, graph.input(type)});
    };
  };
  const std::vector<Step> requantize{with_input(op::add(), {i32, {192, 1, 1}}),
                                     with_input(op::dequantize(), {f32, {192}}),
                                     with_input(op::quantize(), {f32, {}})};
  for (const DimList& image : images) {
    for (const std::int64_t groups : {1, 96}) {
      const ConvOptions options{.before = {1, 1}, .after = {1, 1}, .groups = groups};
      const TensorType w{i8, {192, 96 / groups, 3, 3}};
      expect_products(layer(op::conv(options), {shaped(u8, image, Quantization{0.5F, 9}), w}, requantize), 1,
                      true);
      expect_products(
          layer(op::conv_integer(options), {shaped(u8, image), w, {u8, {}}, {i8, {192}}}, requantize), 1,
          true);
    }
  }
  expect_products(layer(op::matmul_integer(),
                        {shaped(u8, {"rows", 768}), {i8, {768, 192}}, shaped(u8, {"rows"}), {i8, {192}}},
                        {with_input(op::dequantize(), {f32, {192}})}),
                  1, true);
}

TEST(Layers, ATransposedConvolutionIsARegionForEachKindOfPhase) {
  struct Case {
    std::int64_t window, step, padding, output_padding;
    std::size_t regions;
  };
  for (const DimList& image : images) {
    for (const auto [window, step, padding, more, regions] : {Case{2, 2, 0, 0, 1},
                                                              {4, 4, 0, 0, 1},
                                                              {3, 1, 1, 0, 1},
                                                              {4, 2, 1, 0, 1},
                                                              {3, 2, 1, 1, 4},
                                                              {3, 2, 1, 0, 4},
                                                              {3, 2, 0, 0, 4},
                                                              {8, 4, 2, 0, 4},
                                                              {5, 3, 0, 2, 9}}) {
      const Op transposed =
          op::conv_transpose({{step, step}, {}, {padding, padding}, {padding, padding}, 2, {more, more}});
      for (const std::vector<Step>& after : epilogues())
        expect_products(
            layer(transposed, {shaped(f16, image), {f16, {96, 32, window, window}}, {f16, {64}}}, after),
            regions, true);
    }
  }
}

TEST(Layers, AResizeLoadsFewElementsAndNeverStoresAPartOfItsWork) {
  for (const DimList& image : images) {
    for (const auto& [mode, loads] :
         {std::pair(Interpolation::nearest, 1), {Interpolation::linear, 4}, {Interpolation::cubic, 16}}) {
      for (const double scale : {2.0, 0.5, 1.3}) {
        const Descriptor resize =
            layer(op::resize({.scales = {1, 1, scale, scale}, .mode = mode}), {shaped(f32, image)});
        const ir::Program& program = state_of(resize).program();
        const auto reads_input = [](const ir::Node& node) {
          return node.op == ir::Op::load && node.access.buffer == 0;
        };
        EXPECT_EQ(std::ranges::count_if(program.regions.back().body, reads_input), loads) << resize.json();
        // Tables of the cubic weights may pay for their launch.
        EXPECT_TRUE(mode == Interpolation::cubic || program.regions.size() == 1) << resize.json();
        EXPECT_LE(program.workspace_bytes.typical(), 1 << 18) << resize.json();
      }
    }
  }
}

TEST(Layers, LargeWindowsAreReadWhereTheyLie) {
  const auto shrink = [](const DimList& shape) {
    return op::resize({.shape = shape, .mode = Interpolation::linear, .antialias = true});
  };
  const std::vector<std::pair<Op, TensorType>> cases{
      {shrink({9, 8, 3}), {u8, {3001, 4001, 3}}},
      {shrink({1, 1}), {f32, {3001, 4001}}},
      {shrink({1}), {f32, {10'000'000}}},
      {shrink({3'333'333}), {f32, {10'000'000}}},
      {op::average_pool({{3001, 4001}}), {f32, {1, 3, 3001, 4001}}},
      {op::max_pool({{3001, 4001}}), {f16, {1, 3, 3002, 4001}}}};
  for (const auto& [op, type] : cases) {
    const Descriptor descriptor = Descriptor::of(op, {type});
    EXPECT_LE(state_of(descriptor).program().workspace_bytes.number(), 16 << 20) << descriptor.json();
  }
}

TEST(Layers, APoolSkipsTapsThatNeverMeetItsInput) {
  constexpr std::int64_t reach = 1 << 20;
  const PoolOptions options{
      .window = {2 * reach + 1, 2 * reach + 1}, .before = {reach, reach}, .after = {reach, reach}};
  for (const Op& pool : {op::max_pool(options), op::average_pool(options)}) {
    const Descriptor descriptor = Descriptor::of(pool, {{f32, {1, 3, 8, 8}}});
    for (const ir::Region& region : state_of(descriptor).program().regions)
      EXPECT_LE(ir::reducing_trips(region).number(), 15 * 15);
  }
}

TEST(Layers, AWindowThatKeepsANamedLengthKeepsItsName) {
  const TensorType x = shaped(f32, {"batch", 4, "length"});
  EXPECT_EQ(Descriptor::of(op::conv({.before = {2}}), {x, {f32, {4, 4, 3}}}).outputs()[0], x);
  EXPECT_EQ(Descriptor::of(op::max_pool({.window = {3}, .before = {1}, .after = {1}}), {x}).outputs()[0], x);
  EXPECT_ERROR(Descriptor::of(op::conv(), {x, {f32, {4, 4, 3}}}).bind({{"batch", 1}, {"length", 2}}),
               "axis 2 of x");
}

TEST(Layers, StridesInPlaceOfStepsAreToldApart) {
  const std::string pool =
      R"({"type": "max_pool", "window": [2], "dtype": "f32", "dims": [1, 2, 4], "strides": )";
  EXPECT_ERROR(Descriptor::parse(pool + "[2]}"), R"(windows move by "steps")");
  EXPECT_EQ(Descriptor::parse(pool + "[8, 1, 2]}").inputs()[0].strides.back(), 2);
  EXPECT_ERROR(Descriptor::parse(R"({"type": "conv", "strides": [2], "inputs": []})"),
               R"(windows move by "steps")");
}

TEST(Layers, RefusalsNameTheOperandAndTheAxis) {
  const TensorType matrix{f32, {4, 6}};
  const TensorType bytes{u8, {6, 6}};
  const TensorType image{f32, {1, 6, 5, 5}};
  const TensorType weights{f32, {4, 6, 3, 3}};
  const TensorType pixels{u8, image.dims};
  const std::vector<std::tuple<Op, std::vector<TensorType>, std::string>> refusals{
      {op::matmul(), {matrix, matrix}, "axis 1 of a, f32[4, 6], and axis 0 of b, f32[4, 6], must be equal"},
      {op::matmul(), {{f32, {2, 4, 6}}, {f32, {5, 3, 6, 4}}}, "axis 0 of a, f32[2, 4, 6], and axis 1 of b"},
      {op::matmul(), {matrix, {f32, {}}}, "b has rank 0"},
      {op::matmul(), {matrix, {f16, {6}}}, "a is f32 and b is f16"},
      {op::matmul(), {matrix, bytes}, "dequantize one first"},
      {op::matmul(), {bytes, {i32, {6}}}, "b must be f32, f16, bf16, u8 or i8, not i32"},
      {op::matmul_integer(), {matrix, bytes}, "a must be u8 or i8"},
      {op::matmul_integer(), {bytes, bytes, {i8, {}}}, "a_zero_point is i8[]; it must be u8"},
      {op::matmul_integer(), {bytes, bytes, {u8, {}}, {u8, {5}}}, "dims [6] to go along axis 1 of b"},
      {op::matmul_integer(), {bytes, bytes, {u8, {1, 6}}}, "broadcast to [6, 1]"},
      {op::matmul_integer(),
       {shaped(u8, {6}, Quantization{1, 3}), bytes, {u8, {}}},
       "a zero point of its own"},
      {op::conv(), {matrix, matrix}, "x must have a batch, channels and 1 to 3 spatial axes"},
      {op::conv(), {image, {f32, {4, 6, 3}}}, "w, f32[4, 6, 3], must have 4 axes"},
      {op::conv(), {image, {f32, {4, 5, 3, 3}}}, "axis 1 of w, f32[4, 5, 3, 3], must be 6"},
      {op::conv(), {image, {f32, {4, 6, 3, 0}}}, "axis 3 of w"},
      {op::conv({.groups = 4}), {image, weights}, "axis 1 of x"},
      {op::conv({.groups = 3}), {image, {f32, {4, 2, 3, 3}}}, "axis 0 of w"},
      {op::conv({.dilations = {1, 3}}), {image, weights}, "spans 7 does not fit axis 3 of x"},
      {op::conv({.steps = {2}}), {image, weights}, "steps has 1 entries"},
      {op::conv({.before = {0, -1}}), {image, weights}, "before must hold numbers from 0"},
      {op::conv(), {image, weights, {f32, {6}}}, "the bias is f32[6]; it must be f32[4]"},
      {op::conv(), {pixels, {i8, weights.dims}, {f32, {4}}}, "it must be i32[4]"},
      {op::conv_integer(),
       {pixels, {i8, weights.dims}, {u8, {6}}},
       "x_zero_point is u8[6]; it must be u8 with one element"},
      {op::conv_transpose(), {image, weights}, "axis 0 of w, f32[4, 6, 3, 3], must be 6"},
      {op::conv_transpose({.after = {0, 8}}), {image, {f32, {6, 4, 3, 3}}}, "along axis 3"},
      {op::conv_transpose({.steps = {1, 1 << 20}}), {image, {f32, {6, 4, 3, 3}}}, "over the limit"},
      {op::conv_transpose(), {image, shaped(f32, {6, 4, "k", 3})}, "axis 2 of w"},
      {op::average_pool({{2, 2}}), {{i32, image.dims}}, "x must be f32, f16, bf16, u8 or i8, not i32"},
      {op::resize({}), {image}, R"(either "shape" or "scales")"},
      {op::resize({{9, 9}}), {image}, R"(list them in "axes")"},
      {op::resize({.shape = {9, 9}, .axes = {3, -1}}), {image}, "axis 3 twice"},
      {op::resize({{4, -1}}), {matrix}, "axis 1 cannot become -1"},
      {op::resize({{4, 2}}), {{f32, {4, 0}}}, "axis 1 of x, f32[4, 0], is empty"},
      {op::resize({.scales = {1, 0}}), {matrix}, "scales must hold numbers from"},
      {op::resize({.shape = {4, 2}, .roi = {0, 0, 1, 1}}), {matrix}, "tf_crop_and_resize"},
      {op::resize({.shape = {2}, .mode = Interpolation::linear}), {{i64, {4}}}, "not i64"},
      {op::resize({.shape = {2}, .aspect_ratio = AspectRatio::not_larger}), {shaped(f32, {"n"})}, "axis 0"},
  };
  for (const auto& refusal : refusals)
    EXPECT_ERROR(Descriptor::of(std::get<0>(refusal), std::get<1>(refusal)), std::get<2>(refusal));
}

}  // namespace
}  // namespace kiln::test
