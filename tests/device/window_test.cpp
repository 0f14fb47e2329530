// The window skeleton, on images whose rows are whole words and on odd ones, with work fused on both sides.
#include <nlohmann/json.hpp>

#include "runtime/core/runtime_state.h"
#include "runtime/reference/random_inputs.h"
#include "tests/device/graph_harness.h"

namespace kiln::test {
namespace {

/// A chain of nodes, each of which reads the one before.
class WindowChain {
 public:
  using Json = nlohmann::json;
  using Numbers = std::vector<std::int64_t>;

  explicit WindowChain(Dice& dice) : dice_(dice), axes_(dice.pick({1, 2, 2, 2, 3})) {
    const std::string type = dice.pick({"conv", "conv", "max_pool", "average_pool"});
    dtype_ = dice.pick({"f32", "f32", "f16", "bf16", type == "average_pool" ? "f16" : "u8"});
    add_image();
    add_prologue();
    add_windows(type);
    if (dtype_ != "u8" && validate(text()).code != ErrorCode::invalid_argument) add_epilogue();
  }

  std::string text() const {
    return Json{{"type", "graph"}, {"inputs", inputs_}, {"nodes", nodes_}, {"outputs", {last_}}}.dump();
  }

 private:
  std::string input(const Numbers& dims) {
    inputs_.push_back({{"name", "x" + std::to_string(inputs_.size())}, {"dtype", dtype_}, {"dims", dims}});
    if (dtype_ == "u8") inputs_.back().update({{"scale", 1}, {"zero_point", dice_.pick({0, 9})}});
    return inputs_.back()["name"];
  }

  void apply(Json node, std::vector<std::string> others = {}) {
    others.insert(others.begin(), last_);
    last_ = "v" + std::to_string(nodes_.size());
    node.update({{"in", others}, {"out", {last_}}});
    nodes_.push_back(std::move(node));
  }

  Numbers each_axis(std::initializer_list<std::int64_t> choices, Numbers first = {}) {
    for (int axis = 0; axis < axes_; ++axis) first.push_back(dice_.pick(choices));
    return first;
  }

  void add_image() {
    dims_ = each_axis({3, 6, 9, 11}, {dice_.between(1, 2), dice_.pick({1, 2, 4})});
    dims_.back() = dice_.pick({4, 7, 8, 12, 14, 16, 16, 24, 32, 35});
    const bool is_channels_last = axes_ == 2 && dice_.between(0, 5) == 0;
    last_ = input(is_channels_last ? Numbers{dims_[0], dims_[2], dims_[3], dims_[1]} : dims_);
    if (is_channels_last) apply({{"type", "transpose"}, {"perm", {0, 3, 1, 2}}});
  }

  void add_prologue() {
    const std::int64_t kind = dice_.between(0, 9);
    if (kind == 0 && dtype_ != "u8") apply({{"type", "add"}}, {input(dims_)});
    if (kind == 1 && dtype_ != "u8") apply({{"type", "mul"}}, {input({dims_.back()})});
    if (kind == 2) {
      apply({{"type", "pad"},
             {"mode", dice_.pick({"constant", "constant", "reflect"})},
             {"before", each_axis({0, 1, 2}, {0, 0})},
             {"after", each_axis({0, 1, 2}, {0, 0})}});
    }
    if (kind == 3) {
      apply({{"type", "slice"},
             {"axes", {axes_ + 1}},
             {"starts", {dice_.pick({0, 1, 4})}},
             {"ends", {dice_.pick({-1, -4, 100})}}});
    }
  }

  void add_windows(const std::string& type) {
    const Numbers window = each_axis({1, 2, 3, 3, 3, 5});
    Json node{{"type", type},
              {"steps", each_axis({1, 1, 1, 2, 2, 3})},
              {"dilations", each_axis({1, 1, 1, 1, 2, 5})}};
    const bool is_centred = dice_.between(0, 2) > 0;
    for (const char* side : {"before", "after"}) {
      for (int axis = 0; axis < axes_; ++axis) {
        const std::int64_t half = window[axis] / 2 * node["dilations"][axis].get<std::int64_t>();
        node[side].push_back(is_centred ? half : dice_.pick<std::int64_t>({0, half}));
      }
    }
    if (type != "conv") {
      node.update({{"window", window}, {"ceil_mode", dice_.between(0, 3) == 0}});
      if (type == "average_pool") node["count_padding"] = dice_.between(0, 1) == 0;
      return apply(node);
    }
    const std::int64_t groups = dice_.pick<std::int64_t>({dims_[1], dims_[1], 1});
    Numbers weights{groups * dice_.pick({1, 1, 2, 3}), dims_[1] / groups};
    weights.insert(weights.end(), window.begin(), window.end());
    node["groups"] = groups;
    apply(node, {input(weights)});
  }

  void add_epilogue() {
    const std::int64_t kind = dice_.between(0, 4);
    if (kind == 0) apply({{"type", "relu"}});
    if (kind == 1) apply({{"type", "add"}}, {input(Descriptor::parse(text()).outputs()[0].dims)});
    if (kind == 2 && axes_ == 2) apply({{"type", "transpose"}, {"perm", {0, 2, 3, 1}}});
  }

  Dice& dice_;
  int axes_;
  std::string dtype_;
  Numbers dims_;
  Json inputs_ = Json::array();
  Json nodes_ = Json::array();
  std::string last_;
};

RandomCase random_window_chain(Dice& dice) {
  while (true) {
    // Some windows do not fit their image.
    const std::string json = WindowChain(dice).text();
    if (validate(json).code != ErrorCode::invalid_argument)
      return {json, reference::random_inputs(Descriptor::parse(json), dice.between(0, 1000))};
  }
}

Plan compile_as_windows(const Descriptor& descriptor, Dice& dice) {
  Schedule hint{Skeleton::window, dice.pick({0, 0, 1, 2, 3, 4, 4, 8}), 0, dice.pick({0, 1, 2, 3, 4})};
  hint.stage = dice.pick({0, 1, 2, 2});
  hint.lanes = dice.pick({0, 1, 3});
  const Target& target = find_target(dice.pick({"nvidia", "nvidia", "mali", "cpu"}));
  return detail::compile_tuned(shared_runtime(), descriptor, {hint, target});
}

TEST(RandomWindows, MatchInAnyBlock) {
  for_each_seed(14, [](Dice& dice) {
    const auto compile = [&](const Descriptor& descriptor) { return compile_as_windows(descriptor, dice); };
    EXPECT_TRUE(case_matches(random_window_chain(dice), compile, dice));
  });
}

TEST(RandomWindows, MatchWithNamedExtents) {
  for_each_named_seed(15, random_window_chain, compile_as_windows);
}

}  // namespace
}  // namespace kiln::test
