#include <cmath>
#include <set>

#include "generator/base/arithmetic.h"
#include "runtime/model/constants.h"
#include "runtime/model/rewrites/rewrites.h"

namespace kiln::model {
namespace {

/// The steps that multiply or divide by a small constant of a moderate size.
std::set<const Node*> moderate_scalings(const Graph& graph, Precision precision) {
  const float least = precision == Precision::f16 ? 0x1p-7F : 0x1p-40F;
  const float most = precision == Precision::f16 ? 0x1p10F : 0x1p40F;
  std::map<ValueId, std::vector<const Node*>> steps;
  for (const NodeId id : graph.order) {
    const Node& node = graph.nodes[id];
    if (!node.is_one_of({"mul", "div"}) || graph.dtype(node.outputs[0]) != DType::f32) continue;
    const bool is_second = graph.is_constant(node.inputs[1]);
    const ValueId constant = node.inputs[is_second ? 1 : 0];
    if (is_second != graph.is_constant(node.inputs[0]) && graph.bytes(constant) <= small_constant_bytes)
      steps[constant].push_back(&node);
  }
  Values constants;
  constants.reserve(steps.size());
  for (const auto& [constant, readers] : steps) constants.push_back(constant);
  std::set<const Node*> moderate;
  evaluate_constants(graph, constants, [&](std::size_t i, std::string_view elements) {
    const std::vector<float> numbers = floats_in(elements);
    for (const Node* step : steps[constants[i]]) {
      const auto size_of_factor = [&](float number) {
        return std::fabs(step->is("div") ? 1 / number : number);
      };
      // A few channels that are all but switched off lose nothing that counts.
      if (std::ranges::all_of(
              numbers, [&](float size) { return size <= most; }, size_of_factor) &&
          std::ranges::any_of(
              numbers, [&](float size) { return size >= least; }, size_of_factor))
        moderate.insert(step);
    }
  });
  return moderate;
}

/// The steps after a product of f32 that each add a constant to its channels, or multiply them by one.
class ChannelSteps {
 public:
  ChannelSteps(Graph& graph, const Node& product, const std::set<const Node*>& scalings)
      : graph_(graph),
        scalings_(scalings),
        product_(product),
        weights_(product.inputs[1]),
        is_conv_(product.is("conv")),
        channels_(is_conv_ ? graph.dims(weights_).front() : graph.dims(weights_).back()),
        end_(product.outputs[0]) {
    if (product.inputs.size() > 2) shift_ = product.inputs[2];
  }

  void fold() {
    graph_.start_replacing(product_);
    int steps = 0;
    for (const Node* step = nullptr; (step = step_after(end_)) != nullptr && take(*step, end_); ++steps)
      end_ = step->outputs[0];
    take_factor_after_views();
    // One addition is already a matrix product's bias.
    if (!scale_ && steps < (is_conv_ ? 1 : 2)) return;

    Values operands{product_.inputs[0], weights_};
    if (scale_) {
      Extents along(is_conv_ ? graph_.dims(weights_).size() : 1, 1);
      along.front() = channels_;
      operands[1] = graph_.apply("mul", {weights_, graph_.reshape(*scale_, along)});
    }
    if (shift_ && is_conv_) operands.push_back(*shift_);
    const ValueId result = graph_.apply(product_.op, operands);
    graph_.replace(end_, shift_ && !is_conv_ ? graph_.apply("add", {result, *shift_}) : result);
  }

 private:
  const Node* step_after(ValueId id) const {
    const Node* step = graph_.only_reader(id);
    if (step == nullptr || !step->is_one_of({"add", "sub", "mul", "div"})) return nullptr;
    const bool is_first = step->inputs[0] == id;
    const bool suits = graph_.is_constant(step->inputs[is_first ? 1 : 0]) &&
                       graph_.dims(step->outputs[0]) == graph_.dims(id) &&
                       (is_first || step->is_one_of({"add", "mul"}));
    return suits ? step : nullptr;
  }

  static ValueId other_operand(const Node& step, ValueId id) {
    return step.inputs[step.inputs[0] == id ? 1 : 0];
  }

  /// Returns false if the step cannot be folded.
  bool take(const Node& step, ValueId id) {
    const ValueId constant = other_operand(step, id);
    const Extents& dims = graph_.dims(constant);
    const Extent count = product_of(dims);
    const int axis = count_of(dims) - (is_conv_ ? count_of(graph_.dims(weights_)) - 1 : 1);
    const bool scales = step.is_one_of({"mul", "div"});
    if ((count != 1 && (axis < 0 || count != channels_ || dims[axis] != channels_)) ||
        (scales && (!scalings_.contains(&step) || !graph_.is_private_weight(weights_))))
      return false;
    graph_.join_origins(step);
    const ValueId list = graph_.reshape(constant, {count});
    const auto start = [&](double number) { return graph_.filled({DType::f32, {channels_}}, number); };
    if (scales) scale_ = graph_.apply(step.op, {scale_ ? *scale_ : start(1), list});
    if (shift_ || !scales) shift_ = graph_.apply(step.op, {shift_ ? *shift_ : start(0), list});
    return true;
  }

  /// Attention scales its queries after it has split them into heads.
  void take_factor_after_views() {
    ValueId id = end_;
    while (graph_.only_reader(id) != nullptr && graph_.only_reader(id)->is_one_of({"reshape", "transpose"}))
      id = graph_.only_reader(id)->outputs[0];
    const Node* step = id != end_ ? step_after(id) : nullptr;
    if (step != nullptr && step->is_one_of({"mul", "div"}) &&
        product_of(graph_.dims(other_operand(*step, id))) == 1 && take(*step, id))
      graph_.replace(step->outputs[0], id);
  }

  Graph& graph_;
  const std::set<const Node*>& scalings_;
  const Node& product_;
  ValueId weights_;
  bool is_conv_;
  Extent channels_;
  ValueId end_;
  std::optional<ValueId> scale_;
  std::optional<ValueId> shift_;
};

}  // namespace

void fold_channel_steps(Graph& graph, Precision precision) {
  const std::set<const Node*> scalings = moderate_scalings(graph, precision);
  for (const NodeId id : graph.order) {
    const Node& node = graph.nodes[id];
    const bool has_channels =
        node.is("conv") || (node.is("matmul") && graph.dims(node.inputs[1]).size() == 2);
    if (has_channels && graph.dtype(node.outputs[0]) == DType::f32 && graph.is_constant(node.inputs[1]) &&
        (node.inputs.size() == 2 || graph.is_constant(node.inputs[2])))
      ChannelSteps(graph, node, scalings).fold();
  }
  graph.tidy();
}

}  // namespace kiln::model
