#include <algorithm>
#include <set>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "generator/layout/value_type.h"
#include "tools/onnx/import.h"
#include "tools/onnx/partition.h"
#include "tools/onnx/subgraph.h"

namespace kiln::importer {
namespace {

void check_input_count(const ModelGraph& graph, std::size_t given) {
  if (given == graph.inputs.size()) return;
  std::vector<std::string_view> names;
  names.reserve(graph.inputs.size());
  for (const Declaration& input : graph.inputs) names.push_back(input.name);
  refuse("this model needs {} --input {} [{}], not {}", names.size(), names.size() == 1 ? "file" : "files",
         fmt::join(names, ", "), given);
}

/// Names the first node of each kind that Kiln cannot run.
void check_all_supported(const Network& network, const std::vector<int>& nodes) {
  std::set<std::string> kinds;
  std::set<std::string_view> consequences;
  std::vector<std::string> faults;
  for (const int index : nodes) {
    const NetworkNode& node = network.nodes[index];
    if (node.fate != Fate::left_out) continue;
    if (!consequences.contains(node.reason) && kinds.insert(node.op + node.reason).second)
      faults.push_back(fmt::format("{}: {}", node.label, node.reason));
    for (const ValueId id : node.outputs) consequences.insert(network.values[id].shapeless_because);
  }
  if (faults.empty()) return;
  fail(ErrorCode::unsupported, "Kiln cannot run all of it; `kiln extract` gives the parts that it can:\n  {}",
       fmt::join(faults, "\n  "));
}

/// A model with the arrays of its inputs.
class ModelBinder {
 public:
  ModelBinder(const ModelGraph& graph, const std::vector<std::string>& files, const DimValues& fixed)
      : graph_(graph), given_(fixed), baked_(fixed) {
    check_input_count(graph, files.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      arrays_.push_back(tools::read_npy(
          files[i], [&](const TensorType& type) { bind_input(graph.inputs[i], type, given_); }));
    }
  }

  /// Bakes dims until a form serves. Only the form that has no names can tell that a model is at fault.
  BoundModel bind() && {
    while (true) {
      const NamedDims dims(graph_, baked_);
      try {
        if (std::optional<BoundModel> bound = try_form(dims)) return std::move(*bound);
      } catch (const Error& error) {
        if (dims.names().empty()) throw;
        bake(dims, all_names(dims), error.what());
      }
    }
  }

 private:
  static Names all_names(const NamedDims& dims) {
    Names names;
    for (const auto& [name, own] : dims.names()) names.insert(name);
    return names;
  }

  void bake(const NamedDims& dims, const Names& names, std::string_view reason) {
    std::vector<std::string> settings;
    for (const std::string& name : names) {
      const std::string& own = dims.names().at(name);
      settings.push_back(fmt::format("{}={}", name, baked_[own] = given_.at(own)));
    }
    notes_.push_back(fmt::format("baked {}: {}", fmt::join(settings, ", "), reason));
  }

  Network import_with(const NamedDims& dims) const {
    std::vector<GivenInput> inputs;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Declaration& input = graph_.inputs[i];
      inputs.push_back(
          {input.dims ? dims.shape_of(input) : Shape{input.element, extents_of(arrays_[i].type.dims)},
           [this, i] { return arrays_[i].bytes; }});
    }
    return import_graph(graph_, inputs, dims);
  }

  /// Nothing if a node needs a number for some of the names, which are then baked.
  std::optional<BoundModel> try_form(const NamedDims& dims) {
    Network network = import_with(dims);
    const std::vector<int> live = live_nodes(network);
    // A node that is not live may still be the one that keeps a shape unknown.
    const auto is_left_out = [&](int node) { return network.nodes[node].fate == Fate::left_out; };
    for (const NetworkNode& node : network.nodes) {
      if (node.awaits.empty() || std::ranges::none_of(live, is_left_out)) continue;
      bake(dims, node.awaits, fmt::format("{} needs numbers", node.label));
      return std::nullopt;
    }
    if (const auto node = std::ranges::find_if(live, is_left_out);
        node != live.end() && !dims.names().empty())
      refuse("with names, {} is left out: {}", network.nodes[*node].label, network.nodes[*node].reason);
    check_all_supported(network, live);

    std::vector<std::string> names;
    Dims values;
    for (const auto& [name, own] : dims.names()) {
      names.push_back(name);
      values.push_back(given_.at(own));
    }
    const Bindings sizes{names, values};
    if (const std::vector<Condition> unmet = network.conditions(sizes); !unmet.empty())
      refuse("with names, {} needs {}", unmet[0].node, unmet[0].text);

    BuiltGraph graph = build_graph(network, live, network.outputs);
    BoundModel bound{describe(std::move(graph.spec)), {}, {}, notes_};
    bound.notes.insert(bound.notes.end(), network.notes.begin(), network.notes.end());
    for (const ValueId id : graph.inputs) {
      const Value& value = network.values[id];
      bound.types.push_back(bound_type({network.type(id).dtype, value.shape->dims}, sizes));
      if (value.source != Source::input) network.bytes(id);
    }
    bound.descriptor.sizes_of(bound.types);
    for (const ValueId id : graph.inputs) {
      const auto input = std::ranges::find(network.inputs, id);
      bound.inputs.push_back(std::move(input != network.inputs.end()
                                           ? arrays_[input - network.inputs.begin()].bytes
                                           : *network.values[id].bytes));
    }
    return bound;
  }

  const ModelGraph& graph_;
  std::vector<NpyArray> arrays_;
  DimValues given_;
  DimValues baked_;
  std::vector<std::string> notes_;
};

}  // namespace

BoundModel bind_model(const std::string& path, const std::vector<std::string>& files, const DimValues& dims) {
  const ModelGraph graph = with_context(path, [&] { return read_model(path); });
  ModelBinder binder(graph, files, with_context(path, [&] { return NamedDims::fixed_by(graph, dims); }));
  return with_context(path, [&] { return std::move(binder).bind(); });
}

}  // namespace kiln::importer
