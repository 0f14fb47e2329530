#include "runtime/model/onnx/to_graph.h"

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/json/spelling.h"

namespace kiln::importer {
namespace {

bool takes_quantization(const Step& step) {
  return is_one_of(step.op.type(), {"quantize", "dequantize", "matmul_integer", "conv_integer"});
}

class GraphMaker {
 public:
  GraphMaker(Network& network, const Names* foldable)
      : network_(network),
        foldable_(foldable),
        made_(network.values.size(), -1),
        is_quantized_(std::ranges::any_of(network.steps, takes_quantization)) {}

  model::Graph make() && {
    for (const NetworkNode& node : network_.nodes) {
      const bool has_name = !node.name.empty() || node.outputs.empty();
      graph_.origin_names.push_back(has_name ? node.name
                                             : node.op + ":" + network_.values[node.outputs[0]].name);
    }
    for (const ValueId id : network_.inputs)
      made_[id] = graph_.add_input(network_.values[id].name, type_of(id));
    for (const int step : needed_steps()) add_step(step);
    for (const ValueId id : network_.outputs) graph_.outputs.push_back(provide(id));
    for (const DataSize& size : network_.data_sizes) {
      graph_.data_sizes.push_back(size.name);
      graph_.outputs.push_back(provide(size.value));
    }
    graph_.conditions = network_.requirements();
    graph_.tidy();
    return std::move(graph_);
  }

 private:
  ValueType type_of(ValueId id) const {
    const Value& value = network_.values[id];
    return with_context(json_string(value.name), [&] { return read_type(network_.type(id)); });
  }

  bool is_number(ValueId id) const {
    return network_.values[id].is_constant() && network_.element_count(id) == 1;
  }

  /// Whether its step is of no interest: it has formulas, or is a short list such as shapes are made of.
  bool is_leaf(ValueId id) const {
    const Value& value = network_.values[id];
    constexpr std::size_t short_list_bytes = 2048;
    return value.step < 0 || !value.formulas.empty() || is_number(id) ||
           (value.is_constant() && value.bytes && value.bytes->size() <= short_list_bytes);
  }

  std::vector<int> needed_steps() const {
    std::vector<bool> is_needed(network_.steps.size());
    const auto need = [&](ValueId id) {
      if (!is_leaf(id)) is_needed[network_.values[id].step] = true;
    };
    std::ranges::for_each(network_.outputs, need);
    for (const DataSize& size : network_.data_sizes) need(size.value);
    std::vector<int> steps;
    for (int step = count_of(network_.steps) - 1; step >= 0; --step) {
      if (is_needed[step]) std::ranges::for_each(network_.steps[steps.emplace_back(step)].inputs, need);
    }
    std::ranges::reverse(steps);
    return steps;
  }

  void add_step(int position) {
    const Step& step = network_.steps[position];
    model::Node node{step.op, {}, {}, {network_.values[step.outputs[0]].node}, position};
    graph_.start_replacing(node);
    for (const ValueId id : step.inputs) node.inputs.push_back(operand(step, node.inputs.size(), id));
    std::vector<ValueType> types;
    for (const ValueId id : step.outputs) types.push_back(type_of(id));
    const model::Values outputs = node.is("identity") ? node.inputs : graph_.add_node(node, types);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      std::string& name = graph_.values[note_made(step.outputs[i], outputs[i])].name;
      if (name.empty()) name = network_.values[step.outputs[i]].name;
    }
  }

  model::ValueId note_made(ValueId id, model::ValueId made) {
    const std::string& name = network_.values[id].name;
    if (foldable_ != nullptr && !name.empty() && !foldable_->contains(name))
      graph_.values[made].is_constant = false;
    return made_[id] = made;
  }

  /// Scales and zero points differ from layer to layer, so baking them in would give each its own kernel.
  model::ValueId operand(const Step& step, std::size_t position, ValueId id) {
    const bool is_zero_point = takes_quantization(step) && position >= 2;
    if (is_zero_point && network_.values[id].is_constant() &&
        network_.bytes(id).find_first_not_of('\0') == std::string::npos)
      return graph_.filled(type_of(id), std::int64_t{0});
    const bool may_be_scale = takes_quantization(step) ||
                              (is_quantized_ && step.op.type() == "mul" && is_float(network_.type(id).dtype));
    if (!may_be_scale || !is_number(id) || network_.values[id].fill) return provide(id);
    const auto [entry, is_new] = unbaked_.emplace(id, -1);
    if (is_new) entry->second = add_leaf(id);
    return entry->second;
  }

  model::ValueId provide(ValueId id) {
    if (made_[id] >= 0) return made_[id];
    const Value& value = network_.values[id];
    if (!value.formulas.empty()) {
      model::Values last;
      for (const OpSpec& op : network_.formula_ops(id)) last = {graph_.apply(op, last)};
      return note_made(id, last[0]);
    }
    const bool is_baked = value.fill || is_number(id);
    return note_made(id, is_baked ? graph_.filled(type_of(id), *network_.repeated_number(id)) : add_leaf(id));
  }

  model::ValueId add_leaf(ValueId id) {
    const Value& value = network_.values[id];
    const Loader load = value.load ? value.load : [bytes = Bytes::of(network_.bytes(id))] { return bytes; };
    return graph_.add_leaf(value.name, type_of(id), load, value.data);
  }

  Network& network_;
  const Names* foldable_;
  model::Graph graph_;
  model::Values made_;
  std::unordered_map<ValueId, model::ValueId> unbaked_;
  bool is_quantized_;
};

}  // namespace

model::Graph to_graph(Network& network, const Names* foldable) {
  return GraphMaker(network, foldable).make();
}

}  // namespace kiln::importer
