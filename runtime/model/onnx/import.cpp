#include "runtime/model/onnx/import.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "generator/base/arithmetic.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

class Importer {
 public:
  Importer(const ModelGraph& graph, const NamedDims& dims, const ImportOptions& options)
      : graph_(graph), dims_(dims), options_(options) {
    network_.narrows_f64 = options.narrows_f64;
    network_.names_data_sizes = options.names_data_sizes;
    network_.keeps_state = options.keeps_state;
    for (const Declaration& output : graph.outputs) output_names_.insert(output.name);
    // A branch may use a name that a later node has too, and that node should keep it.
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) outer_names_.emplace(name, network_.unique_name(name));
    }
  }

  Network run(const std::vector<GivenInput>& inputs) && {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::string& name = graph_.inputs[i].name;
      Value input{.source = Source::input,
                  .shape = inputs[i].shape,
                  .shapeless_because = fmt::format("\"{}\" is not a tensor", name),
                  .load = inputs[i].load,
                  .reads_input = true,
                  .is_stored = true};
      if (input.load) note_names(input.shape->dims, input.awaits);
      input.is_knowable = input.load && input.awaits.empty();
      network_.inputs.push_back(network_.add(std::move(input)));
      define(name, network_.inputs.back());
    }
    if (graph_.takes_seed) network_.seeds = network_.inputs.back();
    network_.outputs = add_graph(graph_);
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i)
      check_output(graph_.outputs[i], network_.values[network_.outputs[i]]);
    // Last, so that the model's own names stay as they are.
    for (Value& value : network_.values) {
      if (value.name.empty()) value.name = network_.unique_name(network_.nodes[value.node].op);
    }
    return std::move(network_);
  }

 private:
  void check_output(const Declaration& declared, const Value& result) {
    if (declared.element == 0 || !result.shape) return;
    if (result.node >= 0 && network_.nodes[result.node].fate == Fate::left_out) return;
    const Shape& shape = *result.shape;
    if (result.stands_for_f64)
      leave_out("the output \"{}\" needs arithmetic on f64, which is not supported", declared.name);
    if (shape.element != declared.element) {
      refuse("the output \"{}\" is declared as {}, but the model gives {}", declared.name,
             describe_element(declared.element), describe_element(shape.element));
    }
    const auto may_suit = [](const DeclaredDim& dim, const Extent& extent) {
      return !dim.extent || may_equal(*dim.extent, extent);
    };
    if (!declared.dims || std::ranges::equal(*declared.dims, shape.dims, may_suit)) return;
    // Not an error: exporters leave the dims of their example there, and runtimes run such models.
    network_.warnings.push_back(fmt::format("the output \"{}\" is declared as {}, but has the dims [{}]",
                                            declared.name, describe_declared(declared),
                                            fmt::join(shape.dims, ", ")));
  }

  void define(const std::string& name, ValueId id) {
    if (name.empty()) refuse("an input or an initializer has no name");
    if (!scope_.emplace(name, id).second) refuse("\"{}\" is defined twice", name);
    Value& value = network_.values[id];
    if (!value.name.empty()) return;
    const auto outer = outer_names_.find(name);
    value.name = depth_ == 0 && outer != outer_names_.end() ? outer->second : network_.unique_name(name);
  }

  ValueId find(const std::string& name) const {
    const auto found = scope_.find(name);
    if (found == scope_.end()) refuse("\"{}\" is read before anything defines it", name);
    return found->second;
  }

  /// Returns its outputs. It recurses only into the branch of an If.
  Values add_graph(const ModelGraph& graph) {
    for (const auto* tensors : {&graph.outputs, &graph.intermediates}) {
      for (const Declaration& tensor : *tensors) declared_[tensor.name].push_back(&tensor);
    }
    for (const StoredTensor& tensor : graph.initializers) {
      define(tensor.name, network_.add({.source = depth_ == 0 ? Source::initializer : Source::constant,
                                        .shape = tensor.shape,
                                        .load = loader_of(tensor.data),
                                        .data = tensor.data,
                                        .is_knowable = true,
                                        .is_stored = true}));
    }
    for (const Node& node : graph.nodes) {
      with_context(node.label(), [&] {
        if (node.outputs.empty()) refuse("it has no outputs");
        Values inputs;
        for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? -1 : find(name));
        if (!inline_branch(node, inputs)) add_node(node, inputs);
      });
    }
    Values outputs;
    for (const Declaration& output : graph.outputs) outputs.push_back(find(output.name));

    for (const Declaration& tensor : graph.intermediates) declared_.erase(tensor.name);
    for (const StoredTensor& tensor : graph.initializers) scope_.erase(tensor.name);
    for (const Node& node : graph.nodes) {
      for (const std::string& name : node.outputs) scope_.erase(name);
    }
    return outputs;
  }

  /// Exporters turn a test of a shape into an If, whose condition folds.
  bool inline_branch(const Node& node, const Values& inputs) {
    Translation t(network_, node, inputs);
    if (node.op != "If" || node.opset > newest_opset || !network_.values[t.input(0)].is_knowable)
      return false;
    const char* name = to_integer(t.baked_scalar(0)) != 0 ? "then_branch" : "else_branch";
    const auto branch = t.attribute<Subgraph>(name);
    if (!branch || (*branch)->outputs.size() != node.outputs.size())
      refuse("it needs a {} with {} outputs", name, node.outputs.size());
    ++depth_;
    const Values results = add_graph(**branch);
    --depth_;
    for (std::size_t i = 0; i < results.size(); ++i) {
      add_node({node.name, "Identity", node.opset, {network_.values[results[i]].name}, {node.outputs[i]}},
               {results[i]});
    }
    return true;
  }

  void add_node(const Node& node, const Values& inputs) {
    const ValueId first_value = count_of(network_.values);
    NetworkNode added{
        .name = node.name, .op = node.op, .label = node.label(), .first_step = count_of(network_.steps)};
    const std::size_t first_assumption = network_.assumptions.size();
    Translation t(network_, node, inputs);
    try {
      added.outputs = own_outputs(t, translate_node(t), first_value);
      settle(added, first_value);
    } catch (const Error& error) {
      // Kiln's limits, such as that on rank, are not ONNX's, so a node past them may be valid.
      if (error.code() != ErrorCode::unsupported && !is_at_limit(error) && !options_.leaves_out_faults) throw;
      network_.values.resize(first_value);
      network_.steps.erase(network_.steps.begin() + added.first_step, network_.steps.end());
      network_.assumptions.resize(first_assumption);
      std::erase_if(network_.data_sizes,
                    [&](const DataSize& size) { return size.node == count_of(network_.nodes); });
      added.fate = Fate::left_out;
      added.awaits = t.awaited();
      added.awaits_inputs = t.awaits_inputs();
      added.reason = error.what();
      pass_shapes(t, added);
    }
    added.end_step = added.fate == Fate::left_out ? added.first_step : count_of(network_.steps);
    for (ValueId id = first_value; id < count_of(network_.values); ++id)
      network_.values[id].node = count_of(network_.nodes);
    auto output = added.outputs.begin();
    for (const std::string& name : node.outputs) {
      if (!name.empty()) define(name, *output++);
    }
    network_.nodes.push_back(std::move(added));
  }

  /// A value for each named output that can bear its name. A constant may go on under the name that it has.
  Values own_outputs(Translation& t, const Values& results, ValueId first_value) const {
    Values outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (!t.wants_output(i)) continue;
      const bool may_alias =
          network_.values[results[i]].is_folded() && !output_names_.contains(t.node().outputs[i]);
      outputs.push_back(results[i] >= first_value || may_alias ? results[i]
                                                               : t.apply("identity", {results[i]}));
    }
    return outputs;
  }

  /// Notes what the node's steps read, and folds it if that is all folded and so can its outputs be.
  void settle(NetworkNode& node, ValueId first_value) {
    std::size_t read_bytes = 0;
    for (int step = node.first_step; step < count_of(network_.steps); ++step) {
      for (const ValueId id : network_.steps[step].inputs) {
        if (id >= first_value) continue;
        node.inputs.push_back(id);
        const Value& value = network_.values[id];
        if (value.is_constant() && !value.fill) read_bytes += network_.type(id).span_bytes();
      }
    }
    const auto is_folded = [&](ValueId id) { return network_.values[id].is_folded(); };
    const auto can_fold = [&](ValueId id) {
      const Value& value = network_.values[id];
      if (value.is_folded() || !value.formulas.empty()) return true;
      return value.is_knowable &&
             network_.type(id).span_bytes() <= std::max(read_bytes, largest_grown_constant);
    };
    if (!std::ranges::all_of(node.inputs, is_folded) || !std::ranges::all_of(node.outputs, can_fold)) return;
    node.fate = Fate::folded;
    for (ValueId id = first_value; id < count_of(network_.values); ++id) {
      Value& value = network_.values[id];
      value.source = value.formulas.empty() ? Source::constant : Source::formulas;
    }
  }

  /// A folded value may have gone on under an earlier name, but whoever runs a node that is left out knows it
  /// by the one that the node reads.
  ValueId under_name(ValueId id, const std::string& name) {
    const auto outer = outer_names_.find(name);
    if (!network_.values[id].is_folded() || network_.values[id].name == name) return id;
    Value alias = network_.values[id];
    alias.name = outer != outer_names_.end() && depth_ == 0 ? outer->second : name;
    if (alias.source == Source::initializer) alias.source = Source::constant;
    if (alias.is_constant() && !alias.load && !alias.bytes) {
      alias.step = count_of(network_.steps);
      network_.steps.push_back({"identity", {id}, {count_of(network_.values)}});
    }
    return network_.add(std::move(alias));
  }

  /// Gives a node that is left out its inputs and its outputs, with shapes where they can be told.
  void pass_shapes(Translation& t, NetworkNode& added) {
    const Node& node = t.node();
    NamedOperands operands;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (t.has_input(i)) operands.emplace_back(node.inputs[i], t.input(i));
    }
    for (const std::string& name : node.captures) operands.emplace_back(name, find(name));
    added.inputs.clear();
    added.outputs.clear();
    std::string cause;
    Names names;
    for (const auto& [name, id] : operands) {
      added.inputs.push_back(under_name(id, name));
      const Value& value = network_.values[id];
      if (!value.shape) cause = value.shapeless_because;
      if (value.shape) note_names(value.shape->dims, names);
      names.insert(value.awaits.begin(), value.awaits.end());
    }
    std::vector<PartialShape> inferred;
    if (cause.empty()) {
      cause = fmt::format("shapes are unknown after {}", added.label);
      try {
        if (options_.infer_foreign && node.opset <= newest_opset)
          inferred = options_.infer_foreign(t, network_, operands);
        if (!inferred.empty() && !names.empty())
          cause += fmt::format(" ({} may tell them)", dim_flags(names));
      } catch (const Error& error) {
        cause += fmt::format(" ({})", error.what());
      }
    }
    inferred.resize(node.outputs.size());
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      const auto shape =
          options_.infer_foreign ? completed(inferred[i], declared_[node.outputs[i]]) : std::nullopt;
      added.outputs.push_back(network_.add({.shape = shape, .shapeless_because = cause}));
    }
  }

  /// Each part that is missing comes from the first declaration that has it.
  std::optional<Shape> completed(PartialShape known, const std::vector<const Declaration*>& sources) const {
    for (const Declaration* source : sources) {
      if (known.element == 0) known.element = source->element;
      if (!source->dims) continue;
      if (!known.dims) known.dims.emplace(source->dims->size());
      if (source->dims->size() != known.dims->size()) continue;
      for (std::size_t axis = 0; axis < known.dims->size(); ++axis) {
        if (!(*known.dims)[axis]) (*known.dims)[axis] = dims_.meaning_of((*source->dims)[axis]);
      }
    }
    if (known.element == 0 || !known.dims) return std::nullopt;
    Shape shape{known.element, {}};
    for (const std::optional<Extent>& extent : *known.dims) {
      if (!extent) return std::nullopt;
      shape.dims.push_back(*extent);
    }
    return shape;
  }

  const ModelGraph& graph_;
  const NamedDims& dims_;
  const ImportOptions& options_;
  Network network_;
  int depth_ = 0;  ///< How many branches are open.
  /// What the outputs of the outermost graph's nodes are called in the network.
  std::unordered_map<std::string, std::string> outer_names_;
  std::unordered_map<std::string, ValueId> scope_;
  std::unordered_map<std::string, std::vector<const Declaration*>> declared_;
  std::unordered_set<std::string> output_names_;
};

}  // namespace

std::vector<GivenInput> shapes_of(const std::vector<Declaration>& inputs, const NamedDims& dims) {
  std::vector<GivenInput> shapes;
  shapes.reserve(inputs.size());
  for (const Declaration& input : inputs) shapes.push_back({dims.shape_of(input)});
  return shapes;
}

Network import_graph(const ModelGraph& graph, const std::vector<GivenInput>& inputs, const NamedDims& dims,
                     const ImportOptions& options) {
  return Importer(graph, dims, options).run(inputs);
}

}  // namespace kiln::importer
