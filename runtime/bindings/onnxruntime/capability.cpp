// Each subgraph is imported with its own inputs, as it will be when it is compiled. The nodes that the
// importer leaves out are taken away, and the rest is grouped again, until every subgraph passes.
#include "runtime/bindings/onnxruntime/capability.h"

#include <numeric>
#include <unordered_map>

#include "generator/base/arithmetic.h"
#include "generator/descriptor/binder.h"
#include "runtime/bindings/onnxruntime/worth.h"
#include "runtime/model/onnx/import.h"
#include "runtime/model/onnx/ops/ops.h"
#include "runtime/model/onnx/partition.h"

namespace kiln::provider {
namespace {

using importer::Declaration;
using importer::ModelGraph;
using Group = std::vector<int>;

class CapabilitySearch {
 public:
  CapabilitySearch(const ModelGraph& graph, std::vector<std::string> reasons, const Terms& terms)
      : graph_(graph), terms_(terms), reasons_(std::move(reasons)) {
    for (const auto* tensors : {&graph.inputs, &graph.intermediates}) {
      for (const Declaration& tensor : *tensors) values_[tensor.name].declared = &tensor;
    }
    for (const importer::StoredTensor& tensor : graph.initializers) values_[tensor.name].stored = &tensor;
    for (const Declaration& output : graph.outputs) values_[output.name].readers.push_back(outside);
    for (int node = 0; node < count_of(graph.nodes); ++node) {
      for (const std::string& name : graph.nodes[node].operands()) values_[name].readers.push_back(node);
      for (const std::string& name : graph.nodes[node].outputs) values_[name].producer = node;
      if (reasons_[node].empty()) reasons_[node] = plain_objection(graph.nodes[node]);
    }
  }

  Capability run() && {
    std::set<Group> passed;
    while (true) {
      std::vector<Group> groups = candidates();
      const auto fails = [&](const Group& group) {
        if (terms_.has_fallback && !passed.contains(group) && !passes(group)) return true;
        passed.insert(group);
        return false;
      };
      if (std::ranges::count_if(groups, fails) == 0) return {std::move(groups), std::move(reasons_)};
    }
  }

 private:
  static constexpr int outside = -1;

  struct Value {
    const Declaration* declared = nullptr;
    const importer::StoredTensor* stored = nullptr;
    int producer = outside;
    std::vector<int> readers;
  };

  /// What can be said without shapes.
  std::string plain_objection(const importer::Node& node) {
    if (!importer::is_known_op(node.op)) return "the op is not supported";
    if (!terms_.has_fallback) return "";
    if (node.op == "If") return "ONNX Runtime takes the branch, and Kiln may run what is in it";
    for (const std::string& name : node.operands()) {
      const Declaration* operand = values_[name].declared;
      if (operand != nullptr && !importer::find_dtype(operand->element))
        return fmt::format("the element type {} is not supported",
                           importer::describe_element(operand->element));
    }
    return "";
  }

  std::vector<importer::PartitionNode> links() {
    std::vector<importer::PartitionNode> all(graph_.nodes.size());
    for (std::size_t node = 0; node < all.size(); ++node) {
      all[node].is_left_out = !reasons_[node].empty();
      for (const std::string& name : graph_.nodes[node].operands()) {
        if (values_[name].producer != outside) all[node].producers.push_back(values_[name].producer);
      }
    }
    return all;
  }

  std::vector<Group> candidates() {
    std::vector<Group> groups(1, Group(graph_.nodes.size()));
    std::iota(groups[0].begin(), groups[0].end(), 0);
    if (std::ranges::count(reasons_, "") < std::ssize(reasons_)) groups = importer::partition(links());
    std::erase_if(groups, [&](const Group& group) { return !reasons_[group[0]].empty(); });
    return groups;
  }

  ModelGraph cut_out(const Group& group) {
    const auto is_inside = [&](int node) { return std::ranges::binary_search(group, node); };
    ModelGraph part;
    std::set<std::string> seen;
    for (const int node : group) {
      for (const std::string& name : part.nodes.emplace_back(graph_.nodes[node]).operands()) {
        const Value& value = values_[name];
        if (is_inside(value.producer) || !seen.insert(name).second) continue;
        value.stored != nullptr ? part.initializers.push_back(*value.stored)
                                : part.inputs.push_back(*value.declared);
      }
      for (const std::string& name : graph_.nodes[node].outputs) {
        if (name.empty()) continue;
        // A node that is left out must have shapes, so that one import finds the later ones too.
        Declaration& written = part.intermediates.emplace_back(*values_[name].declared);
        if (written.dims) written.dims = all_named(written);
        if (!std::ranges::all_of(values_[name].readers, is_inside)) part.outputs.push_back({name, 0, {}});
      }
    }
    return importer::with_seed_input(std::move(part));
  }

  static importer::Network imported(const ModelGraph& part) {
    std::vector<Declaration> declared = part.inputs;
    declared.insert(declared.end(), part.intermediates.begin(), part.intermediates.end());
    const importer::NamedDims dims(declared, {});
    std::vector<importer::GivenInput> inputs;
    inputs.reserve(part.inputs.size());
    for (const Declaration& input : part.inputs)
      inputs.push_back({input.dims ? dims.shape_of(input) : std::nullopt});
    const auto only_declared = [](const auto&...) { return std::vector<importer::PartialShape>(); };
    return import_graph(
        part, inputs, dims,
        {.infer_foreign = only_declared, .names_data_sizes = true, .leaves_out_faults = true});
  }

  static std::string objection(const importer::Network& network, const importer::NetworkNode& node) {
    if (node.fate != importer::Fate::left_out) return "";
    if (node.awaits_inputs) return "it would be compiled again for each value of an operand";
    if (!node.awaits.empty())
      return fmt::format("it would be compiled again for each {}", fmt::join(node.awaits, " and "));
    const bool has_shapes =
        std::ranges::all_of(node.inputs, [&](int id) { return network.values[id].shape.has_value(); });
    return has_shapes ? node.reason : "the rank of an operand is not known";
  }

  /// Else it gives some of the nodes a reason.
  bool passes(const Group& group) {
    const ModelGraph part = cut_out(group);
    const importer::Network network = imported(part);
    const auto has_reason = [&](int node) { return !reasons_[node].empty(); };
    for (std::size_t i = 0; i < group.size(); ++i) reasons_[group[i]] = objection(network, network.nodes[i]);
    if (std::ranges::any_of(group, has_reason)) return false;

    const bool is_whole_model = group.size() == graph_.nodes.size() && !terms_.is_nested;
    std::string reason;
    if (importer::NamedDims(part.inputs, {}).names().size() > max_names)
      reason = fmt::format(
          "its subgraph has more than {} open dims, and would be compiled again for each size", max_names);
    if (terms_.has_transfers && !is_whole_model && !is_worth_transfers(network))
      reason = "the transfers for its subgraph would cost more than it saves";
    if (part.outputs.empty()) reason = "no output needs it";
    for (const int node : group) reasons_[node] = reason;
    return reason.empty();
  }

  const ModelGraph& graph_;
  Terms terms_;
  std::vector<std::string> reasons_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace

Capability find_capability(const ModelGraph& graph, std::vector<std::string> reasons, const Terms& terms) {
  return CapabilitySearch(graph, std::move(reasons), terms).run();
}

}  // namespace kiln::provider
