// One maker for each family of ops. Every node that they make is valid, so a refusal is a fault.
#include "tests/support/random_graph.h"

#include <set>

#include "generator/base/dtype.h"
#include "runtime/reference/network.h"
#include "tests/support/random_algorithms.h"
#include "tests/support/random_layers.h"

namespace kiln::test {
namespace {

using nlohmann::json;
using reference::Dims;
using Operand = GraphDraft::Operand;

std::int64_t& extent_at(Dims& dims, int axis) {
  return dims[(axis + dims.size()) % dims.size()];
}

Dims shuffled_axes(Dice& dice, std::size_t rank) {
  Dims axes;
  for (std::int64_t axis = 0; std::cmp_less(axis, rank); ++axis)
    axes.insert(axes.begin() + dice.between(0, axis), axis);
  return axes;
}

void make_slice(GraphDraft& g) {
  const Operand x = g.operand(any_type, 1);
  json node{{"type", "slice"}};
  for (const std::int64_t axis : shuffled_axes(g.dice, x.type.dims.size())) {
    const std::int64_t extent = x.type.dims[axis];
    const std::int64_t step = g.dice.pick({1, 1, 1, 2, 3, -1, -1, -2});
    std::int64_t low = g.dice.between(0, extent / 2);
    std::int64_t high =
        g.dice.pick({g.dice.between(low + 1, extent + 2), std::numeric_limits<std::int64_t>::max()});
    if (step < 0) low = low == 0 ? std::numeric_limits<std::int64_t>::min() : low - 1;
    if (low >= 0 && g.dice.between(0, 3) == 0) low -= extent;
    node["starts"].push_back(step > 0 ? low : high);
    node["ends"].push_back(step > 0 ? high : low);
    node["axes"].push_back(axis - g.dice.between(0, 1) * std::ssize(x.type.dims));
    node["steps"].push_back(step);
    if (g.dice.between(0, 1) == 0) break;
  }
  g.add(node, {x});
}

void make_transpose(GraphDraft& g) {
  const Operand x = g.operand(any_type, 2);
  g.add({{"type", "transpose"}, {"perm", shuffled_axes(g.dice, x.type.dims.size())}}, {x});
}

/// Deals the prime factors out again, so the new axes seldom line up with the old.
void make_reshape(GraphDraft& g) {
  const Operand x = g.operand(any_type);
  std::int64_t rest = x.type.element_count();
  Dims shape(g.dice.between(rest == 1 ? 0 : 1, 4), 1);
  for (std::int64_t prime = 2; rest > 1; ++prime) {
    for (; rest % prime == 0; rest /= prime) extent_at(shape, g.dice.axis(shape.size())) *= prime;
  }
  if (rest == 0 || (!shape.empty() && g.dice.between(0, 2) == 0))
    extent_at(shape, g.dice.axis(shape.size())) = -rest;
  g.add({{"type", "reshape"}, {"shape", shape}, {"allow_zero", rest == 0}}, {x});
}

void make_repeat(GraphDraft& g) {
  const Operand x = g.operand(any_type, 0, 7);
  Dims shape{g.dice.pick({1, 2, 5})};
  Dims repeats;
  for (const std::int64_t extent : x.type.dims) {
    shape.push_back(extent == 1 ? g.dice.pick({1, 4, 19}) : g.dice.pick<std::int64_t>({1, extent}));
    repeats.push_back(g.dice.between(0, 40) == 0 ? 0 : g.dice.pick({1, 1, 2, 3}));
  }
  g.add(g.dice.pick<json>({{{"type", "broadcast"}, {"shape", shape}},
                           {{"type", "tile"}, {"repeats", repeats}},
                           {{"type", "identity"}}}),
        {x});
}

void make_pad(GraphDraft& g) {
  const Operand x = g.operand(any_type, 1);
  const std::string mode = x.type.element_count() == 0
                               ? "constant"
                               : g.dice.pick({"constant", "constant", "edge", "reflect", "wrap"});
  json node{{"type", "pad"}, {"mode", mode}};
  if (mode == "constant" && g.dice.between(0, 1) == 0) node["value"] = 1;
  for (const std::int64_t extent : x.type.dims) {
    const bool is_padded = g.dice.between(0, std::ssize(x.type.dims) - 1) < 2;
    for (const char* side : {"before", "after"})
      node[side].push_back(is_padded ? g.dice.pick({0, 1, 1, 2, 5, extent > 2 ? -1 : 0}) : 0);
  }
  g.add(node, {x});
}

void make_blocks(GraphDraft& g) {
  const std::int64_t block = g.dice.pick({1, 2, 2, 3});
  const bool to_space = g.dice.between(0, 1) == 0;
  const std::optional<Operand> old = g.existing([&](const TensorType& type) {
    const Dims& d = type.dims;
    return d.size() == 4 && (to_space ? d[1] % (block * block) == 0 : d[2] % block == 0 && d[3] % block == 0);
  });
  Dims dims = g.dice.dims(600, 4, 4);
  dims[to_space ? 1 : 2] *= block;
  dims[to_space ? 1 : 3] *= block;
  json node{{"type", to_space ? "depth_to_space" : "space_to_depth"}, {"block_size", block}};
  if (to_space) node["mode"] = g.dice.pick({"dcr", "crd"});
  g.add(node, {old ? *old : g.data({g.dtype(any_type), dims})});
}

void make_concat(GraphDraft& g) {
  std::vector<Operand> pieces{g.operand(any_type, 1)};
  const TensorType first = pieces[0].type;
  const int axis = g.dice.axis(first.dims.size());
  for (std::int64_t more = g.dice.pick({0, 1, 1, 1, 2, 5}); more > 0; --more) {
    const std::optional<Operand> old = g.existing([&](TensorType type) {
      if (type.dims.size() != first.dims.size()) return false;
      Dims dims = first.dims;
      extent_at(dims, axis) = extent_at(type.dims, axis);
      return type.dtype == first.dtype && type.dims == dims &&
             type.quantization.has_value() == first.quantization.has_value();
    });
    TensorType type = first;
    extent_at(type.dims, axis) =
        std::min<std::int64_t>(g.dice.pick({0, 1, 2, 3, 16}), 2 * extent_at(type.dims, axis) + 1);
    if (type.quantization && g.dice.between(0, 1) == 0) type.quantization = g.dice.quantization(type.dtype);
    pieces.insert(pieces.begin() + g.dice.between(0, std::ssize(pieces)),
                  old && g.dice.between(0, 2) != 0 ? *old : g.data(type));
  }
  g.add({{"type", "concat"}, {"axis", axis}}, pieces);
}

void make_split(GraphDraft& g) {
  Operand x = g.operand(any_type, 1);
  const int axis = g.dice.axis(x.type.dims.size());
  const std::int64_t extent = extent_at(x.type.dims, axis);
  Dims sizes{g.dice.pick({extent / 2, g.dice.between(0, extent / 2)}), -1};
  if (g.dice.between(0, 2) == 0) sizes.push_back(extent / 3);
  g.add({{"type", "split"}, {"axis", axis}, {"sizes", sizes}}, {x});
}

void make_gather(GraphDraft& g) {
  Operand x = g.operand(any_type, 1, 6);
  const Dims dims = x.type.dims;
  const std::string kind = g.dice.pick({"gather", "gather", "gather", "gather_elements", "gather_nd"});
  const int axis = g.dice.axis(dims.size());
  json node{{"type", kind}, {"axis", axis}};
  Dims bounds{extent_at(x.type.dims, axis)};
  Dims shape = g.dice.dims(20, 0, 2);
  if (kind == "gather_elements") {
    shape = dims;
    for (std::int64_t& extent : shape) extent = g.dice.pick({extent, extent, (extent + 1) / 2});
    extent_at(shape, axis) = g.dice.pick<std::int64_t>({1, 3, bounds[0]});
  } else if (kind == "gather_nd") {
    const std::int64_t batch = g.dice.between(0, 1) * g.dice.between(0, std::ssize(dims) - 1);
    node = {{"type", kind}, {"batch_dims", batch}};
    bounds.assign(dims.begin() + batch, dims.begin() + g.dice.between(batch + 1, std::ssize(dims)));
    shape.insert(shape.begin(), dims.begin(), dims.begin() + batch);
    shape.push_back(std::ssize(bounds));
  }
  std::optional<Operand> computed = g.existing([&](const TensorType& type) {
    return whole_type(type) && (kind == "gather" ? type.dims.size() <= 3 : type.dims == shape);
  });
  if (g.dice.between(0, 2) == 0) computed.reset();
  const std::string policy = std::ranges::count(bounds, 0) > 0
                                 ? "zero"
                                 : g.dice.pick({"zero", "clamp", computed ? "clamp" : "error"});
  node["out_of_range"] = policy;
  g.add(node, {x, computed ? *computed : g.indices(shape, bounds, policy != "error")});
}

void make_one_hot(GraphDraft& g) {
  const Operand x = g.operand(whole_type, 0, 7);
  json node{{"type", "one_hot"},
            {"depth", g.dice.pick({1, 3, 4, 21})},
            {"axis", g.dice.axis(x.type.dims.size() + 1)},
            {"negative", g.dice.pick({"wrap", "off"})}};
  const TensorType value{g.dtype(any_type)};
  std::vector<Operand> inputs{x};
  for (std::int64_t more = g.dice.pick({0, 0, 1, 2}); more > 0; --more) inputs.push_back(g.exactly(value));
  if (inputs.size() == 1) node["output"] = {{"dtype", name_of(value.dtype)}};
  g.add(node, inputs);
}

void make_reduction(GraphDraft& g) {
  const std::string kind = g.dice.pick({"max", "min", "sum", "sum", "mean", "prod"});
  const Operand x = g.operand(kind == "max" ? any_type : kind == "min" ? ordered_type : number_type);
  json node{{"type", "reduce_" + kind}, {"keep_dims", g.dice.between(0, 1) == 0}};
  Dims axes = shuffled_axes(g.dice, x.type.dims.size());
  axes.resize(std::min<std::size_t>(axes.size(), g.dice.pick({1, 1, 1, 1, 1, 2, 2, 3, 0})));
  if (g.dice.between(0, 9) != 0) node["axes"] = axes;
  g.add(node, {x});
}

void make_arg(GraphDraft& g) {
  Operand x = g.operand(number_type, 1);
  const int axis = g.dice.axis(x.type.dims.size());
  if (extent_at(x.type.dims, axis) == 0) return;
  g.add({{"type", g.dice.pick({"arg_max", "arg_min"})},
         {"axis", axis},
         {"keep_dims", g.dice.between(0, 1) == 0},
         {"select_last_index", g.dice.between(0, 2) == 0}},
        {x});
}

void make_normalization(GraphDraft& g) {
  std::vector<Operand> inputs{g.operand(real_type, 1)};
  const TensorType type = inputs[0].type;
  const std::string kind =
      g.dice.pick({"softmax", "softmax", "log_softmax", "layer_norm", "layer_norm", "rms_norm"});
  json node{{"type", kind}, {"axis", g.dice.pick({-1, g.dice.axis(type.dims.size())})}};
  if (kind.ends_with("norm")) {
    node["epsilon"] = g.dice.pick({1e-5, 0.125});
    for (std::int64_t more = kind == "rms_norm" ? 1 : g.dice.pick({1, 2, 2}); more > 0; --more)
      inputs.push_back(
          g.partner({g.dice.pick({type.dtype, type.dtype, g.dtype(real_type)})}, type.dims, false));
  }
  g.add(node, inputs);
}

void make_function(GraphDraft& g) {
  json node{{"type", g.dice.pick({"exp", "log", "sqrt", "rsqrt", "erf", "tanh", "sigmoid", "floor", "ceil",
                                  "round", "gelu"})}};
  if (node["type"] == "gelu") node["approximate"] = g.dice.pick({"none", "tanh"});
  g.add(node, {g.operand(real_type)});
}

void make_unary(GraphDraft& g) {
  json node{{"type", g.dice.pick({"neg", "abs", "relu", "clip"})}};
  if (node["type"] == "clip" && g.dice.between(0, 3) != 0) node["min"] = g.dice.pick({0, 1, 3});
  if (node["type"] == "clip" && g.dice.between(0, 3) != 0) node["max"] = g.dice.pick({2, 6});
  g.add(node, {g.operand(number_type)});
}

void make_binary(GraphDraft& g) {
  const std::string kind = g.dice.pick(
      {"add", "add", "sub", "mul", "mul", "div", "min", "max", "pow", "equal", "less", "greater"});
  const Operand x = g.operand(number_type);
  const DType other = kind == "pow" && g.dice.between(0, 1) == 0 ? g.dtype(number_type) : x.type.dtype;
  const Operand y = g.partner({other}, x.type.dims, true);
  g.add({{"type", kind}}, g.dice.between(0, 1) == 0 ? std::vector{x, y} : std::vector{y, x});
}

void make_logic(GraphDraft& g) {
  const std::string kind = g.dice.pick({"not", "and", "or"});
  std::vector<Operand> inputs{g.operand(truth_type)};
  if (kind != "not") inputs.push_back(g.partner({DType::boolean}, inputs[0].type.dims, true));
  g.add({{"type", kind}}, inputs);
}

void make_where(GraphDraft& g) {
  const Operand x = g.operand(any_type);
  const Operand y = g.partner(x.type, x.type.dims, false);
  const Operand condition = g.partner({DType::boolean}, x.type.dims, true);
  g.add({{"type", "where"}},
        g.dice.between(0, 1) == 0 ? std::vector{condition, x, y} : std::vector{condition, y, x});
}

void make_cast(GraphDraft& g) {
  const Operand x = g.operand(plain_type);
  g.add({{"type", "cast"}, {"output", {{"dtype", name_of(g.dtype(plain_type))}}}}, {x});
}

void make_quantization(GraphDraft& g) {
  const bool quantizes = g.dice.between(0, 1) == 0;
  const DType stored = g.dice.pick({DType::u8, DType::i8, DType::u16, DType::i16});
  const Quantization scheme = g.dice.quantization(stored);
  const bool is_baked = g.dice.between(0, 1) == 0;
  if (is_baked && quantizes) {
    const json output{{"dtype", name_of(stored)}, {"scale", scheme.scale}, {"zero_point", scheme.zero_point}};
    g.add({{"type", "quantize"}, {"output", output}}, {g.operand(real_type)});
    return;
  }
  if (is_baked) {
    const std::optional<Operand> old =
        g.existing([](const TensorType& type) { return type.quantization.has_value(); });
    const Operand x = old ? *old : g.data({stored, g.dice.dims(5000, 0, 8), {}, scheme});
    g.add({{"type", "dequantize"}, {"output", {{"dtype", name_of(g.dtype(real_type))}}}}, {x});
    return;
  }
  const auto narrow = [](const TensorType& type) { return whole_type(type) && bytes_of(type.dtype) <= 2; };
  std::vector<Operand> inputs{g.operand(quantizes ? real_type : +narrow, 1)};
  TensorType x = inputs[0].type;
  const int axis = g.dice.axis(x.dims.size());
  const Dims dims = g.dice.between(0, 2) == 0 ? Dims{} : Dims{extent_at(x.dims, axis)};
  inputs.push_back(g.scales({quantizes ? x.dtype : g.dtype(real_type), dims}));
  if (g.dice.between(0, 2) != 0) inputs.push_back(g.data({quantizes ? stored : x.dtype, dims}));
  g.add({{"type", quantizes ? "quantize" : "dequantize"}, {"axis", axis}}, inputs);
}

void grow(GraphDraft& g, std::size_t node_count) {
  while (g.node_count() < node_count) {
    if (g.with_floats && g.dice.between(0, 4) == 0) {
      g.dice.pick({make_normalization, make_normalization, make_function, make_function, make_quantization})(
          g);
    } else {
      g.dice.pick({make_slice,     make_slice,          make_transpose, make_transpose, make_reshape,
                   make_reshape,   make_repeat,         make_pad,       make_blocks,    make_concat,
                   make_concat,    make_split,          make_gather,    make_gather,    make_one_hot,
                   make_reduction, make_reduction,      make_reduction, make_arg,       make_unary,
                   make_binary,    make_binary,         make_binary,    make_binary,    make_logic,
                   make_where,     make_cast,           make_cast,      make_pool,      make_matmul,
                   make_conv,      make_conv_transpose, make_resize})(g);
    }
  }
}

}  // namespace

RandomCase random_core_op(Dice& dice) {
  const Descriptor descriptor = dice.descriptor();
  return {descriptor.json(), dice.inputs(descriptor)};
}

RandomCase random_op(Dice& dice) {
  GraphDraft draft(dice, false, true);
  grow(draft, 1);
  return draft.as_op();
}

RandomCase random_graph(Dice& dice, bool with_floats) {
  GraphDraft draft(dice, true, with_floats);
  grow(draft, dice.pick({2, 3, 3, 4, 5, 6, 8, 12}));
  return draft.as_graph();
}

RandomCase random_layer(Dice& dice) {
  const auto make =
      dice.pick({make_matmul, make_matmul, make_matmul, make_conv, make_conv, make_conv, make_conv_transpose,
                 make_conv_transpose, make_pool, make_resize, make_resize});
  const bool is_graph = dice.between(0, 1) == 0;
  GraphDraft draft(dice, is_graph, true);
  while (draft.node_count() == 0) make(draft);
  if (!is_graph) return draft.as_op();
  for (std::int64_t more = dice.between(1, 3); more > 0; --more) {
    dice.pick({make_unary, make_unary, make_binary, make_binary, make_function, make_transpose, make_cast,
               make_quantization, make})(draft);
  }
  return draft.as_graph();
}

RandomCase random_product_of_views(Dice& dice) {
  GraphDraft draft(dice, true, true);
  make_product_of_views(draft);
  for (std::int64_t more = dice.pick({0, 0, 1, 2}); more > 0; --more)
    dice.pick({make_binary, make_slice, make_concat, make_split, make_reshape, make_pad, make_matmul})(draft);
  return draft.as_graph();
}

RandomCase random_decoding_layer(Dice& dice) {
  GraphDraft draft(dice, true, true);
  make_decoding_layer(draft);
  return draft.as_graph();
}

RandomCase random_algorithm(Dice& dice) {
  const auto make =
      dice.pick({make_attention, make_attention, make_attention, make_sort, make_scan, make_scatter,
                 make_suppression, make_trigonometry, make_bitwise, make_blocked_dequantize});
  const bool is_graph = dice.between(0, 1) == 0;
  GraphDraft draft(dice, is_graph, true);
  if (is_graph) grow(draft, dice.pick({0, 1, 2}));
  for (const std::size_t before = draft.node_count(); draft.node_count() == before;) make(draft);
  if (!is_graph) return draft.as_op();
  for (std::int64_t more = dice.between(0, 2); more > 0; --more)
    dice.pick({make_binary, make_transpose, make_reshape, make_slice, make_matmul, make})(draft);
  return draft.as_graph();
}

std::vector<RandomCase> beginnings(const RandomCase& graph) {
  const json whole_graph = json::parse(graph.json);
  if (whole_graph["type"] != "graph") return {};
  const reference::Network network(graph.json, graph.inputs.size(), whole_graph["outputs"].size());
  std::vector<RandomCase> parts;
  for (std::size_t last = 0; last < network.nodes.size(); ++last) {
    json part{{"type", "graph"}, {"inputs", json::array()}, {"nodes", json::array()}};
    part["outputs"] = network.nodes[last].attributes["out"];
    std::set<std::size_t> needed{network.nodes[last].out[0]};
    for (std::size_t i = last + 1; i-- > 0;) {
      const reference::Node& node = network.nodes[i];
      if (std::ranges::none_of(node.out, [&](std::size_t value) { return needed.contains(value); })) continue;
      needed.insert(node.in.begin(), node.in.end());
      part["nodes"].insert(part["nodes"].begin(), node.attributes);
    }
    std::vector<reference::Bytes> inputs;
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      if (!needed.contains(i)) continue;
      part["inputs"].push_back(whole_graph["inputs"][i]);
      inputs.push_back(graph.inputs[i]);
    }
    parts.push_back({part.dump(), inputs});
  }
  return parts;
}

}  // namespace kiln::test
