#include "tests/support/random_algorithms.h"

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "tests/support/random_factors.h"

namespace kiln::test {
namespace {

using nlohmann::json;
using reference::Dims;
using Operand = GraphDraft::Operand;

std::int64_t some_axis(GraphDraft& g, const Operand& x) {
  return g.dice.between(0, std::ssize(x.type.dims) - 1);
}

}  // namespace

void make_attention(GraphDraft& g) {
  Dice& dice = g.dice;
  const DType dtype = dice.pick({DType::f32, DType::f32, DType::f16, DType::bf16});
  const std::int64_t batch = dice.pick({1, 1, 2});
  const std::int64_t heads = dice.pick({1, 2, 3});
  const std::int64_t depth = dice.pick({1, 5, 16, 24, 32, 64, 70, 128});
  const Dims scores{batch, heads * dice.pick({1, 1, 3}), dice.pick({1, 1, 2, 3, 17, 40, 70}),
                    dice.pick({0, 1, 7, 33, 64, 150, 300})};
  const std::int64_t past = g.is_graph() ? dice.pick({0, 1}) * dice.between(0, scores[3]) : 0;
  const auto tensor = [&](const Dims& dims) {
    return random_factor(g, {dtype, dims}, g.is_graph() ? dice.pick({0, 0, 1}) : 0);
  };
  const auto keys = [&](std::int64_t size) {
    const Operand fresh = tensor({batch, heads, scores[3] - past, size});
    if (past == 0) return std::optional(fresh);
    return g.add({{"type", "concat"}, {"axis", 2}}, {tensor({batch, heads, past, size}), fresh});
  };
  const Operand q = tensor({batch, scores[1], scores[2], depth});
  const std::optional<Operand> k = keys(depth);
  const std::optional<Operand> v = keys(dice.pick<std::int64_t>({depth, depth, 3, 40}));
  if (!k || !v) return;
  std::vector inputs{q, *k, *v};
  if (dice.between(0, 1) == 0)
    inputs.push_back(g.partner({dice.pick({DType::boolean, DType::f32, dtype})}, scores, false));
  json node{
      {"type", "attention"}, {"causal", dice.between(0, 1) == 0}, {"soft_cap", dice.pick({0, 0, 0, 3})}};
  if (dice.between(0, 1) == 0) node["score_scale"] = dice.pick({0.05, -0.25});
  g.add(node, inputs);
}

void make_sort(GraphDraft& g) {
  const Operand x = g.operand(any_type, 1);
  const std::int64_t axis = some_axis(g, x);
  json node{{"type", g.dice.pick({"sort", "top_k", "top_k"})},
            {"axis", axis},
            {"largest", g.dice.between(0, 1) == 0}};
  if (node["type"] == "top_k")
    node["k"] = {std::min<std::int64_t>(x.type.dims[axis], g.dice.pick({0, 1, 2, 5, 40, 300}))};
  g.add(node, {x});
}

void make_scan(GraphDraft& g) {
  const Operand x = g.operand(number_type, 1);
  g.add({{"type", g.dice.pick({"cumsum", "cumsum", "cumprod"})},
         {"axis", some_axis(g, x)},
         {"exclusive", g.dice.between(0, 2) == 0},
         {"reverse", g.dice.between(0, 2) == 0}},
        {x});
}

void make_scatter(GraphDraft& g) {
  Dice& dice = g.dice;
  const std::string reduction = dice.pick({"none", "none", "add", "add", "mul", "min", "max"});
  const std::string policy = dice.pick({"error", "zero", "clamp"});
  const Operand x = g.operand(reduction == "none" ? any_type : number_type, 1, 5);
  const Dims& data = x.type.dims;
  if (x.type.element_count() == 0) return;
  json node{{"type", "scatter_elements"}, {"reduction", reduction}, {"out_of_range", policy}};
  Dims indices = data;
  Dims bounds;
  Dims updates;
  if (dice.between(0, 1) == 0) {
    const std::int64_t axis = node["axis"] = some_axis(g, x);
    for (std::int64_t& extent : indices) extent -= dice.pick({0, 0, 0, 1});
    indices[axis] = dice.pick({0, 1, 3, 9});
    bounds = {data[axis]};
    updates = indices;
  } else {
    node["type"] = "scatter_nd";
    bounds.assign(data.begin(), data.begin() + some_axis(g, x) + 1);
    updates = indices = dice.pick({Dims{}, Dims{4}, Dims{2, 3}});
    indices.push_back(std::ssize(bounds));
    updates.insert(updates.end(), data.begin() + std::ssize(bounds), data.end());
  }
  g.add(node, {x, g.indices(indices, bounds, policy != "error"),
               g.data({x.type.dtype, updates, {}, x.type.quantization})});
}

void make_suppression(GraphDraft& g) {
  const Dims scores{g.dice.pick({1, 2}), g.dice.pick({1, 3}), g.dice.pick({0, 1, 20, 300})};
  // These corners are few, so boxes often touch or coincide.
  const Operand boxes = g.scales({DType::f32, {scores[0], scores[2], 4}});
  std::vector inputs{boxes, g.data({DType::f32, scores}), g.indices({}, {50}, false),
                     g.scales({DType::f32, {}})};
  if (g.dice.between(0, 1) == 0) inputs.push_back(g.scales({DType::f32, {1}}));
  g.add({{"type", "non_max_suppression"}}, inputs);
}

void make_trigonometry(GraphDraft& g) {
  const Operand x = g.operand(real_type);
  const std::string type = g.dice.pick(
      {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "fmod"});
  g.add({{"type", type}},
        type == "fmod" ? std::vector{x, g.partner(x.type, x.type.dims, true)} : std::vector{x});
}

void make_bitwise(GraphDraft& g) {
  const Operand x = g.operand(whole_type);
  const std::string type =
      g.dice.pick({"bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "bitwise_not"});
  g.add({{"type", type}},
        type == "bitwise_not" ? std::vector{x} : std::vector{x, g.partner(x.type, x.type.dims, true)});
}

void make_blocked_dequantize(GraphDraft& g) {
  Dice& dice = g.dice;
  const bool is_packed = dice.between(0, 2) != 0;
  const Dims bytes{dice.pick({1, 7, 32}), dice.pick({1, 5, 16, 48})};
  const std::int64_t axis = dice.pick({0, 1, 1, 1});
  const std::int64_t block = dice.pick({1, 3, 16, 32});
  Dims blocks{bytes[0], bytes[1] * (is_packed ? 2 : 1)};
  blocks[axis] = ceil_div(blocks[axis], block);
  std::vector inputs{g.data({DType::u8, bytes}), g.scales({dice.pick({DType::f32, DType::f16}), blocks})};
  if (is_packed) blocks[1] = ceil_div(blocks[1], 2);
  if (dice.between(0, 1) == 0) inputs.push_back(g.data({DType::u8, blocks}));
  json node{{"type", "dequantize"}, {"axis", axis}, {"block_size", block}};
  if (is_packed) node["bits"] = 4;
  g.add(node, inputs);
}

}  // namespace kiln::test
