// Cuts a graph into segments. Each but the last computes just what the next sizes need.
#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/descriptor/state.h"
#include "runtime/model/constants.h"
#include "runtime/model/form.h"

namespace kiln::model {
namespace {

using NameList = std::vector<std::string>;

void add_names_of(const Graph& graph, const Node& node, NameList& names) {
  const auto add = [&](const Extents& extents) {
    for (const Extent& extent : extents) add_names(extent, names);
  };
  for_each_extents(node.op, add);
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *values) add(graph.dims(id));
  }
}

/// The names of a step's own tensors stay as they are from step to step, unlike the past's and the mask's.
void add_step(const Graph& graph, Segment& segment) {
  segment.hot_names.clear();
  for (auto fresh = graph.outputs.end() - count_of(graph.pasts); fresh != graph.outputs.end(); ++fresh) {
    for (const Extent& extent : graph.dims(*fresh)) add_names(extent, segment.hot_names);
  }
  Sizes ones;
  for (const std::string& name : segment.hot_names) ones[name] = 1;
  try {
    if (!ones.empty()) segment.step = segment.descriptor.bind(ones);
  } catch (const Error&) {
    // The model takes several tokens at a time.
  }
}

class Cutter {
 public:
  explicit Cutter(Graph graph) : form_{std::move(graph), {}} {
    const std::size_t own_outputs = graph_.outputs.size() - graph_.data_sizes.size();
    for (const std::string& name : graph_.data_sizes) {
      form_.carriers.push_back(
          {name, graph_.outputs[own_outputs + form_.carriers.size()], count_of(graph_.values)});
      graph_.values.push_back({name + ":size", {DType::u8, {Extent::named(name), 0}}});
    }
    graph_.outputs.resize(own_outputs);
  }

  Form cut() && {
    std::vector<Values> results = results_by_level();
    for (int level = 0; level < count_of(results); ++level) claim_nodes(results[level], level);
    for (int level = count_of(results) - 1; level >= 0; --level)
      form_.segments.insert(form_.segments.begin(), segment_of(level, results));
    if (!graph_.pasts.empty()) add_step(graph_, form_.segments.front());
    return std::move(form_);
  }

 private:
  /// The first segment that knows all these names.
  int level_of(const NameList& names) const {
    int level = 0;
    for (const std::string& name : names) {
      if (const auto found = name_levels_.find(name); found != name_levels_.end())
        level = std::max(level, found->second);
    }
    return level;
  }

  /// The sizes that each segment computes, and for the last the outputs. A size's nodes know only earlier
  /// ones.
  std::vector<Values> results_by_level() {
    std::vector<Values> results;
    for (const Form::Carrier& carrier : form_.carriers) {
      NameList names;
      for (const NodeId node :
           cone_of(graph_, {carrier.size}, {}, [&](ValueId id) { return is_weight(id); }).nodes)
        add_names_of(graph_, graph_.nodes[node], names);
      const int level = level_of(names);
      name_levels_[carrier.name] = level + 1;
      results.resize(std::max(count_of(results), level + 1));
      if (std::ranges::count(results[level], carrier.size) == 0) results[level].push_back(carrier.size);
    }
    results.push_back(graph_.outputs);
    return results;
  }

  /// A view of a weight stays in the kernels, where it is free and needs no copy of the weight.
  bool is_weight(ValueId id) const {
    const Node* node = graph_.producer(id);
    return graph_.is_constant(id) && (node == nullptr || (!node->is_view() && !node->inputs.empty()));
  }

  /// Views and numbers are made again wherever they are needed.
  bool is_handed_over(ValueId id, int level) const {
    const auto owner = owners_.find(graph_.values[id].node);
    return owner != owners_.end() && owner->second < level && !graph_.producer(id)->is_view() &&
           !graph_.producer(id)->inputs.empty();
  }

  Cone cone_at(int level, const Values& outputs, const Values& first_inputs) const {
    return cone_of(graph_, outputs, first_inputs,
                   [&](ValueId id) { return is_weight(id) || is_handed_over(id, level); });
  }

  void claim_nodes(const Values& results, int level) {
    if (form_.carriers.empty()) return;
    for (const NodeId node : cone_at(level, results, {}).nodes) owners_.emplace(node, level);
  }

  std::vector<Requirement> conditions_at(int level, NameList& names) const {
    std::vector<Requirement> conditions;
    for (const Requirement& condition : graph_.conditions) {
      NameList own;
      add_names(condition.slack, own);
      if (level_of(own) != level) continue;
      conditions.push_back(condition);
      add_names(condition.slack, names);
    }
    return conditions;
  }

  /// It adds what it reads of earlier segments to their results.
  Segment segment_of(int level, std::vector<Values>& results) const {
    NameList names;
    std::vector<Requirement> conditions = conditions_at(level, names);
    Values inputs = graph_.inputs;
    if (level > 0) {
      const Cone reach = cone_at(level, results[level], {});
      for (const NodeId node : reach.nodes) add_names_of(graph_, graph_.nodes[node], names);
      for (const ValueId id : reach.inputs) {
        if (!is_handed_over(id, level)) continue;
        for (const Extent& extent : graph_.dims(inputs.emplace_back(id))) add_names(extent, names);
        Values& earlier = results[owners_.at(graph_.values[id].node)];
        if (std::ranges::count(earlier, id) == 0) earlier.push_back(id);
      }
      for (const Form::Carrier& carrier : form_.carriers) {
        if (std::ranges::count(names, carrier.name) > 0) inputs.push_back(carrier.tensor);
      }
    }
    Cone cone = cone_at(level, results[level], inputs);
    std::vector<std::vector<std::string>> origins;
    for (const NodeId node : cone.nodes) {
      std::vector<std::string>& own = origins.emplace_back();
      for (const int origin : graph_.nodes[node].origins) own.push_back(graph_.origin_names[origin]);
    }
    Values weights(cone.inputs.begin() + std::ssize(inputs), cone.inputs.end());
    return {describe(std::move(cone.spec)),
            std::move(inputs),
            std::move(weights),
            results[level],
            std::move(origins),
            std::move(conditions)};
  }

  Form form_;
  Graph& graph_ = form_.graph;
  std::map<std::string, int> name_levels_;
  /// The first segment that needs each node.
  std::map<NodeId, int> owners_;
};

}  // namespace

Form form_of(Graph graph) {
  return Cutter(std::move(graph)).cut();
}

}  // namespace kiln::model
