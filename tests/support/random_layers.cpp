#include "tests/support/random_layers.h"

#include <array>
#include <cmath>
#include <numeric>

#include "generator/base/dtype.h"
#include "tests/support/random_factors.h"

namespace kiln::test {
namespace {

using nlohmann::json;
using reference::Dims;
using Operand = GraphDraft::Operand;

/// Often just beside a power of two, and seldom 0.
std::int64_t tile_extent(Dice& dice, std::int64_t most) {
  if (dice.between(0, 50) == 0) return 0;
  while (true) {
    const std::int64_t extent =
        dice.pick({1, 1, 2, 3, 4, 7, 8, 12, 16, 17, 24, 32, 33, 48, 63, 64, 96, 128, 130, 257});
    if (extent <= std::max<std::int64_t>(most, 1)) return extent;
  }
}

/// What is left of a budget for the other extents.
std::int64_t share(std::int64_t budget, const Dims& taken) {
  for (const std::int64_t extent : taken) budget /= std::max<std::int64_t>(extent, 1);
  return budget;
}

Dims joined(Dims first, const Dims& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool is_factor_type(const TensorType& type) {
  return arithmetic_type(type.dtype) == DType::f32 || type.dtype == DType::u8 || type.dtype == DType::i8;
}

TensorType byte_type(Dice& dice, Dims dims) {
  TensorType type{dice.pick({DType::u8, DType::i8}), std::move(dims)};
  if (dice.between(0, 1) == 0) type.quantization = dice.quantization(type.dtype);
  return type;
}

TensorType factor_type(GraphDraft& g, Dims dims) {
  if (!g.with_floats || g.dice.between(0, 3) == 0) return byte_type(g.dice, std::move(dims));
  return {g.dice.pick({DType::f32, DType::f32, DType::f32, DType::f16, DType::f16, DType::bf16}),
          std::move(dims)};
}

Operand factor(GraphDraft& g, const TensorType& type) {
  return random_factor(g, type, g.is_graph() ? g.dice.pick({0, 0, 1}) : 0);
}

Operand second_factor(GraphDraft& g, const TensorType& first, const Dims& dims) {
  return factor(g, is_float(first.dtype) ? TensorType{first.dtype, dims} : byte_type(g.dice, dims));
}

/// Appends some zero points, each with one of the given dims, if the factors can take them.
bool add_zero_points(GraphDraft& g, std::vector<Operand>& inputs,
                     const std::array<std::vector<Dims>, 2>& dims) {
  for (std::size_t i = 0; i < 2; ++i) {
    const TensorType type = inputs[i].type;
    if (is_float(type.dtype) || type.quantization || g.dice.between(0, 3) == 0) break;
    inputs.push_back(g.data({type.dtype, dims[i][g.dice.between(0, std::ssize(dims[i]) - 1)]}));
  }
  return inputs.size() > 2;
}

/// What the zero point of a matrix product's operand may be. `kept` counts its rows or columns from the end.
std::vector<Dims> zero_point_dims(Dims dims, int kept) {
  if (dims.size() < 2) return {{}, {1}};
  dims.end()[kept - 3] = 1;
  return {{}, {dims.end()[-kept]}, dims};
}

/// Sometimes the latest value that has a batch, channels and spatial axes.
std::optional<Operand> existing_image(GraphDraft& g, GraphDraft::Accepts accepts) {
  return g.existing([&](const TensorType& type) {
    return type.dims.size() >= 3 && type.dims.size() <= 5 && type.element_count() > 0 && accepts(type);
  });
}

Dims image_extents(Dice& dice, std::int64_t pixels) {
  Dims extents(dice.pick({1, 2, 2, 2, 2, 3}));
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    do {
      extents[axis] = dice.pick({1, 2, 3, 4, 5, 7, 7, 8, 9, 14, 16, 17, 28, 33, 64, 130});
    } while (extents[axis] > std::max<std::int64_t>(axis == 0 ? pixels : pixels / 3, 1));
    pixels /= extents[axis];
  }
  return extents;
}

/// Sets the lists that place the windows, and returns their sizes. `any_padding` may hold a whole window.
Dims draw_windows(Dice& dice, json& node, const Dims& image, bool any_padding) {
  // Real layers treat their axes alike, and schedules have paths for that.
  const bool is_regular = dice.between(0, 1) == 0;
  Dims sizes;
  std::int64_t step = 1;
  for (const std::int64_t extent : image) {
    const bool repeats = is_regular && !sizes.empty();
    sizes.push_back(
        repeats ? sizes[0]
                : dice.pick({1, 1, 2, 3, 3, 3, 4, image.size() < 3 ? 5 : 2, image.size() < 3 ? 7 : 1}));
    step = repeats ? step : dice.pick({1, 1, 1, 2, 2, 2, 3, 4});
    const std::int64_t dilation = is_regular ? 1 : dice.pick({1, 1, 2, 3});
    const std::int64_t reach = (sizes.back() - 1) * dilation;
    const auto padding = [&] {
      return is_regular ? reach / 2
                        : std::min<std::int64_t>(dice.pick({0, 0, 1, 2}), any_padding ? 2 : reach);
    };
    const std::int64_t before = padding();
    node["steps"].push_back(step);
    node["dilations"].push_back(dilation);
    node["before"].push_back(before);
    node["after"].push_back(std::max(padding(), reach + 1 - before - extent));
  }
  return sizes;
}

/// An input, its groups, and the output channels of each.
struct ConvShape {
  Operand x;
  std::int64_t groups;
  std::int64_t outputs;

  std::int64_t inputs() const { return x.type.dims[1] / groups; }
  Dims image() const { return {x.type.dims.begin() + 2, x.type.dims.end()}; }
};

ConvShape draw_conv_shape(GraphDraft& g, std::int64_t most_outputs) {
  Dice& dice = g.dice;
  if (const std::optional<Operand> old = existing_image(g, is_factor_type)) {
    const std::int64_t channels = old->type.dims[1];
    return {*old, dice.pick<std::int64_t>({1, channels, std::gcd(channels, 6)}), dice.pick({1, 2, 5})};
  }
  const bool is_depthwise = dice.between(0, 3) == 0;
  const std::int64_t groups =
      is_depthwise ? std::max<std::int64_t>(tile_extent(dice, 33), 2) : dice.pick({1, 1, 1, 1, 2, 3});
  const std::int64_t inputs = is_depthwise ? 1 : tile_extent(dice, 130 / groups);
  const std::int64_t outputs = is_depthwise ? dice.pick({1, 1, 1, 2, 3}) : tile_extent(dice, 130 / groups);
  const std::int64_t batch = dice.between(0, 50) == 0 ? 0 : dice.pick({1, 1, 2, 3});
  const std::int64_t pixels = std::min(share(most_outputs, {batch, groups, std::max(inputs, outputs)}),
                                       share(10 * most_outputs, {batch, groups, inputs, outputs}));
  const Dims dims = joined({batch, groups * inputs}, image_extents(dice, pixels));
  return {factor(g, factor_type(g, dims)), groups, outputs};
}

void maybe_add_bias(GraphDraft& g, std::vector<Operand>& inputs, std::int64_t channels) {
  const DType dtype = inputs[0].type.dtype;
  if (g.dice.between(0, 2) != 0) inputs.push_back(g.data({is_float(dtype) ? dtype : DType::i32, {channels}}));
}

json product_node(const std::string& type, bool has_zero_points, std::int64_t depth,
                  json node = json::object()) {
  node["type"] = has_zero_points ? type + "_integer" : type;
  // Its bounds are loose, so it comes only with short sums, and not with all of those.
  if (!has_zero_points && depth < 100 && depth % 3 != 0) node["half_arithmetic"] = true;
  return node;
}

}  // namespace

void make_matmul(GraphDraft& g) {
  Dice& dice = g.dice;
  std::optional<Operand> a = g.existing([](const TensorType& type) {
    return is_factor_type(type) && !type.dims.empty() && type.dims.size() < 7;
  });
  Dims batch(dice.pick({0, 0, 0, 1, 1, 2}));
  for (std::int64_t& extent : batch) extent = dice.pick({1, 2, 3});
  const bool is_deep = dice.between(0, 4) == 0;
  if (!a) {
    const std::int64_t depth = is_deep ? dice.pick({512, 1000, 2048, 4099}) : tile_extent(dice, 257);
    Dims dims = joined(batch, {tile_extent(dice, is_deep ? 8 : share(300, batch)), depth});
    for (std::size_t axis = 0; axis < batch.size(); ++axis)
      dims[axis] = dice.pick<std::int64_t>({1, batch[axis], batch[axis]});
    a = factor(g, factor_type(g, dice.between(0, 9) == 0 ? Dims{depth} : dims));
  } else {
    batch.assign(a->type.dims.begin(),
                 a->type.dims.end() - std::min<std::int64_t>(std::ssize(a->type.dims), 2));
  }
  batch.erase(batch.begin(), batch.begin() + dice.between(0, 1) * dice.between(0, std::ssize(batch)));
  for (std::int64_t& extent : batch) extent = dice.pick<std::int64_t>({1, extent, extent});
  const std::int64_t depth = a->type.dims.back();
  const Dims dims = joined(batch, {depth, tile_extent(dice, share(150'000, joined(batch, {depth})))});
  std::vector inputs{*a, second_factor(g, a->type, dice.between(0, 9) == 0 ? Dims{depth} : dims)};
  const bool has_zero_points = add_zero_points(
      g, inputs, {zero_point_dims(inputs[0].type.dims, 2), zero_point_dims(inputs[1].type.dims, 1)});
  g.add(product_node("matmul", has_zero_points, depth), inputs);
}

void make_product_of_views(GraphDraft& g) {
  Dice& dice = g.dice;
  const auto extent = [&]() -> std::int64_t { return dice.pick({1, 6, 16, 16, 17, 32, 32, 40, 48, 80}); };
  const std::int64_t depth = extent();
  const std::int64_t batch = dice.pick({1, 1, 2});
  const bool convolves = dice.between(0, 2) == 0;
  const std::int64_t window = dice.pick({1, 2, 3});
  const std::array dims = convolves ? std::array{Dims{batch, depth, 3, dice.pick({3, 8, 16})},
                                                 Dims{extent(), depth, window, window}}
                                    : std::array{Dims{batch, extent(), depth}, Dims{depth, extent()}};
  const DType dtype = dice.pick({DType::f32, DType::f16, DType::bf16, DType::u8, DType::u8});
  std::vector<Operand> inputs;
  for (const Dims& own : dims) {
    const TensorType type = is_float(dtype) ? TensorType{dtype, own} : byte_type(dice, own);
    inputs.push_back(random_factor(g, type, dice.pick({0, 1, 1, 2, 2, 3})));
  }
  if (!convolves) {
    const bool has_zero_points =
        add_zero_points(g, inputs, {zero_point_dims(dims[0], 2), zero_point_dims(dims[1], 1)});
    g.add(product_node("matmul", has_zero_points, depth), inputs);
    return;
  }
  const bool has_zero_points = add_zero_points(g, inputs, {{{{}, {1}}, {{}, {dims[1][0]}}}});
  const Dims padding{dice.between(0, 1), dice.between(0, window / 2)};
  g.add(product_node("conv", has_zero_points, depth, {{"before", padding}, {"after", padding}}), inputs);
}

void make_decoding_layer(GraphDraft& g) {
  using Operand = GraphDraft::Operand;
  Dice& dice = g.dice;
  const DType dtype = dice.pick({DType::f32, DType::f32, DType::f16, DType::bf16});
  const std::int64_t block = dice.pick({2, 8, 16, 32, 32, 32, 64, 128});
  const std::int64_t blocks = dice.pick({1, 2, 3, 6, 10});
  const std::int64_t outputs =
      std::min<std::int64_t>(dice.pick({2, 5, 16, 37, 70}), 20'000 / (blocks * block));
  const std::int64_t bits = dice.pick({4, 4, 4, 8, 0});
  std::optional<Operand> x = g.data({dtype, {dice.pick({1, 1, 1, 1, 2, 3, 7, 9, 50}), blocks * block}});
  if (dice.between(0, 1) == 0)
    x = g.add({{"type", dice.pick({"rms_norm", "layer_norm"})}}, {*x, g.data({dtype, {blocks * block}})});
  const auto weights = [&]() -> std::optional<Operand> {
    if (bits == 0) return g.data({dtype, {outputs, blocks * block}});
    const DType stored = bits == 8 ? dice.pick({DType::u8, DType::i8}) : DType::u8;
    std::vector inputs{g.data({stored, {outputs, blocks * block * bits / 8}}),
                       g.scales({dtype, {outputs, blocks}})};
    if (dice.between(0, 1) == 0) inputs.push_back(g.data({stored, {outputs, (blocks * bits + 7) / 8}}));
    json node{{"type", "dequantize"}, {"axis", 1}, {"block_size", block}};
    if (bits == 4) node["bits"] = bits;
    return g.add(node, inputs);
  };
  const auto product = [&]() -> std::optional<Operand> {
    std::optional<Operand> matrix = weights();
    if (matrix) matrix = g.add({{"type", "transpose"}, {"perm", {1, 0}}}, {*matrix});
    return x && matrix ? g.add({{"type", "matmul"}}, {*x, *matrix}) : std::nullopt;
  };
  std::optional<Operand> gate = product();
  if (!gate || dice.between(0, 1) == 0) return;
  gate = g.add({{"type", "relu"}}, {*gate});
  if (const std::optional<Operand> up = product(); up && gate) g.add({{"type", "add"}}, {*gate, *up});
}

void make_conv(GraphDraft& g) {
  const ConvShape shape = draw_conv_shape(g, 40'000);
  const std::int64_t channels = shape.groups * shape.outputs;
  json node{{"groups", shape.groups}};
  const Dims window = draw_windows(g.dice, node, shape.image(), true);
  if (share(200'000, joined({channels, shape.inputs()}, window)) == 0) return;
  std::vector inputs{shape.x, second_factor(g, shape.x.type, joined({channels, shape.inputs()}, window))};
  const bool has_zero_points = add_zero_points(g, inputs, {{{{}, {1}}, {{}, {channels}}}});
  node["type"] = has_zero_points ? "conv_integer" : "conv";
  if (!has_zero_points) maybe_add_bias(g, inputs, channels);
  g.add(node, inputs);
}

void make_conv_transpose(GraphDraft& g) {
  const ConvShape shape = draw_conv_shape(g, 8000);
  const Dims image = shape.image();
  json node{{"type", "conv_transpose"}, {"groups", shape.groups}};
  // Any window fits so large an image.
  Dims window = draw_windows(g.dice, node, Dims(image.size(), 100), true);
  const bool tiles = g.dice.between(0, 4) == 0;
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const auto at_most = [&](const char* key, std::int64_t most) {
      const std::int64_t number = std::min(node[key][axis].get<std::int64_t>(), most);
      node[key][axis] = number;
      return number;
    };
    const std::int64_t step = at_most("steps", image.size() == 3 ? 2 : 4);
    if (tiles) window[axis] = step;
    const std::int64_t length =
        (image[axis] - 1) * step + (window[axis] - 1) * at_most("dilations", tiles ? 1 : 3) + 1;
    const std::int64_t before = at_most("before", tiles ? 0 : length - 1);
    at_most("after", tiles ? 0 : length - before);
    node["output_padding"].push_back(g.dice.between(0, 1) * g.dice.between(0, step - 1));
  }
  const Dims dims = joined({shape.x.type.dims[1], shape.outputs}, window);
  if (share(200'000, dims) == 0) return;
  std::vector inputs{shape.x, second_factor(g, shape.x.type, dims)};
  maybe_add_bias(g, inputs, shape.groups * shape.outputs);
  g.add(node, inputs);
}

void make_pool(GraphDraft& g) {
  const bool averages = g.dice.between(0, 1) == 0;
  const GraphDraft::Accepts accepts = averages ? is_factor_type : ordered_type;
  std::optional<Operand> x = existing_image(g, accepts);
  if (!x) {
    const Dims planes{g.dice.pick({1, 1, 2}), tile_extent(g.dice, 33)};
    const Dims dims = joined(planes, image_extents(g.dice, share(10'000, planes)));
    x = g.data(averages || g.dice.between(0, 1) == 0 ? factor_type(g, dims)
                                                     : TensorType{g.dtype(accepts), dims});
  }
  json node{{"type", averages ? "average_pool" : "max_pool"}, {"ceil_mode", g.dice.between(0, 2) == 0}};
  if (averages) node["count_padding"] = g.dice.between(0, 1) == 0;
  const Dims window = draw_windows(g.dice, node, {x->type.dims.begin() + 2, x->type.dims.end()}, false);
  node["window"] = window;
  g.add(node, {*x});
}

void make_resize(GraphDraft& g) {
  Dice& dice = g.dice;
  // Without floats, results must be exact.
  const std::string mode = g.with_floats ? dice.pick({"nearest", "linear", "cubic"}) : "nearest";
  const GraphDraft::Accepts accepts = mode == "nearest" ? any_type : is_factor_type;
  std::optional<Operand> x = existing_image(g, accepts);
  if (!x) {
    const Dims planes{dice.pick({1, 1, 2}), tile_extent(dice, 8)};
    const Dims dims = joined(planes, image_extents(dice, share(3000, planes)));
    x = g.data(mode == "nearest" ? TensorType{g.dtype(accepts), dims} : factor_type(g, dims));
  }
  const Dims dims = x->type.dims;
  json node{
      {"type", "resize"},
      {"mode", mode},
      {"coordinates", dice.pick({"half_pixel", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                 "align_corners", "asymmetric", "tf_crop_and_resize"})},
      {"antialias", dice.between(0, 2) == 0},
      {"nearest", dice.pick({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})},
      {"cubic_coefficient", dice.pick({-0.75, -0.5})},
      {"exclude_outside", dice.between(0, 2) == 0}};
  const bool crops = node["coordinates"] == "tf_crop_and_resize";
  const bool has_shape = dice.between(0, 2) != 0;
  const std::int64_t first = dice.pick({0, 0, 1, 2});
  const std::int64_t end = std::ssize(dims) - (first == 1 ? 1 : 0);
  std::vector<double> ends;
  for (std::int64_t axis = first; axis < end; ++axis) {
    const bool stays = first == 0 && axis < 2;
    const double scale =
        stays ? 1 : dice.pick({2.0, 2.0, 2.0, 0.5, 0.5, 1.0, 3.0, 1.5, 0.7, 1 / 3.0, 1.2345});
    const auto scaled = static_cast<std::int64_t>(std::ceil(static_cast<double>(dims[axis]) * scale));
    if (first > 0) node["axes"].push_back(axis - dice.between(0, 1) * std::ssize(dims));
    if (has_shape)
      node["shape"].push_back(stays || dims[axis] == 0 || dice.between(0, 5) != 0 ? scaled
                                                                                  : dice.pick({1, 1, 2, 13}));
    if (!has_shape) node["scales"].push_back(scale);
    if (crops) node["roi"].push_back(stays ? 0 : dice.pick({0.0, 0.25, 0.4, -0.3}));
    if (crops) ends.push_back(stays ? 1 : dice.pick({1.0, 0.6, 1.7, has_shape ? 0.1 : 0.5}));
  }
  for (const double crop_end : ends) node["roi"].push_back(crop_end);
  if (crops && dice.between(0, 1) == 0) node["extrapolation_value"] = 1;
  if (has_shape && first == 2) node["aspect_ratio"] = dice.pick({"stretch", "not_larger", "not_smaller"});
  g.add(node, {*x});
}

}  // namespace kiln::test
