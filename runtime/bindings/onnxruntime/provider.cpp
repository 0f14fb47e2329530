#include "runtime/bindings/onnxruntime/provider.h"

#include "generator/schedule/launch.h"
#include "runtime/bindings/onnxruntime/capability.h"
#include "runtime/bindings/onnxruntime/fused_node.h"
#include "runtime/bindings/onnxruntime/graph_reader.h"
#include "runtime/bindings/onnxruntime/transfers.h"
#include "runtime/core/runtime_state.h"

namespace kiln::provider {
namespace {

void claim(OrtEpGraphSupportInfo* claims, const std::vector<Ort::ConstNode>& nodes,
           const std::vector<int>& positions, const Settings& settings) {
  std::vector<const OrtNode*> chosen;
  chosen.reserve(positions.size());
  for (const int position : positions) chosen.push_back(nodes[position]);
  // A compiled model gets only the initializers that the session still has.
  const OrtNodeFusionOptions options{.ort_version_supported = api_version,
                                     .drop_constant_initializers = !settings.writes_compiled_model};
  Ort::ThrowOnError(
      ep_api().EpGraphSupportInfo_AddNodesToFuse(claims, chosen.data(), chosen.size(), &options));
}

bool is_captured(const Ort::ConstNode& node) {
  const auto is_implicit = [](const Ort::ValueInfoConsumerProducerInfo& reader) { return reader.index < 0; };
  return std::ranges::any_of(node.GetOutputs(), [&](const Ort::ConstValueInfo& output) {
    return output != nullptr && std::ranges::any_of(output.GetConsumers(), is_implicit);
  });
}

/// Without their elements.
std::vector<importer::StoredTensor> captured_initializers(const importer::ModelGraph& graph) {
  std::set<std::string> names;
  for (const importer::Node& node : graph.nodes) names.insert(node.captures.begin(), node.captures.end());
  std::vector<importer::StoredTensor> captured;
  for (const importer::StoredTensor& tensor : graph.initializers) {
    if (names.contains(tensor.name)) captured.push_back({tensor.name, tensor.shape, nullptr});
  }
  return captured;
}

/// A line for each reason and op.
std::vector<std::string> describe_left(
    const std::map<std::pair<std::string, std::string>, std::vector<std::string>>& left) {
  std::vector<std::string> lines;
  lines.reserve(left.size());
  for (const auto& [kind, labels] : left) {
    const std::string more = labels.size() > 1 ? fmt::format(" and {} more", labels.size() - 1) : "";
    lines.push_back(fmt::format("\n  {}{}: {}", labels[0], more, kind.first));
  }
  return lines;
}

}  // namespace

std::string compatibility_of(const DeviceInfo& device) {
  if (device.id == "cpu") return "cpu";
  return fmt::format("{}; {}; {}; {}; {}; {} bits; kernel ABI {}", device.name, device.chip, device.platform,
                     device.version, device.driver, device.process_bits, kernel_abi_version);
}

Provider::Provider(Device& device, Settings settings, const OrtLogger* logger)
    : OrtEp{},
      device_(device),
      settings_(std::move(settings)),
      logger_(logger),
      shared_(device.runtime_for(settings_)),
      compatibility_(compatibility_of(device.info)) {
  ort_version_supported = api_version;
  GetName = [](const OrtEp* /*self*/) noexcept { return provider_name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim_nodes(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
               OrtNodeComputeInfo** nodes, OrtNode** compiled) noexcept {
    return guarded([&] {
      for (std::size_t i = 0; i < count; ++i)
        nodes[i] = static_cast<Provider*>(self)->compile(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]),
                                                         compiled[i]);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** nodes, std::size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(nodes, count)) delete static_cast<FusedNode*>(node);
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions* /*options*/) noexcept -> OrtStatus* {
    uploads_in_background = static_cast<Provider*>(self)->has_every_node_;
    return nullptr;
  };
  OnRunEnd = [](OrtEp* self, const OrtRunOptions* /*options*/, bool waits) noexcept {
    return guarded([&] {
      if (std::exchange(uploads_in_background, false) || waits)
        state_of(static_cast<Provider*>(self)->shared_->runtime).backend->wait_for_queue();
    });
  };
  GetCompiledModelCompatibilityInfo = [](OrtEp* self, const OrtGraph* /*graph*/) noexcept {
    return static_cast<Provider*>(self)->compatibility_.c_str();
  };
}

std::vector<std::string> Provider::settle_plain_cases(const std::vector<Ort::ConstNode>& nodes,
                                                      OrtEpGraphSupportInfo* claims) {
  std::vector<std::string> reasons(nodes.size());
  for (int node = 0; node < std::ssize(nodes); ++node) {
    if (const std::string owner = nodes[node].GetEpName(); !owner.empty()) {
      reasons[node] = "it has a provider";
      has_every_node_ &= owner == provider_name;
    } else if (is_compiled_node(nodes[node])) {
      reasons[node] = "it is a subgraph by itself";
      claim(claims, nodes, {node}, settings_);
    } else if (settings_.writes_compiled_model && settings_.has_fallback && is_captured(nodes[node])) {
      reasons[node] =
          "ONNX Runtime 1.24 loses the type of a compiled node's output that a nested graph reads";
      has_every_node_ = false;
    }
  }
  return reasons;
}

void Provider::claim_nodes(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* claims) {
  const Terms terms{settings_.has_fallback, device_.has_memory(), graph.GetParentNode() != nullptr};
  // Without a fall-back, an If is taken whole. ONNX Runtime writes no compiled node inside a nested graph.
  if (terms.is_nested && (!terms.has_fallback || settings_.writes_compiled_model)) return;
  // The outermost graph comes last.
  has_every_node_ = !terms.is_nested;
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  const std::vector<std::string> settled = settle_plain_cases(nodes, claims);
  if (std::ranges::count(settled, "") == 0) return;

  const importer::ModelGraph read = read_graph(graph);
  const Capability capability = find_capability(read, settled, terms);
  if (settings_.writes_compiled_model) captured_ = captured_initializers(read);
  for (const std::vector<int>& subgraph : capability.subgraphs) claim(claims, nodes, subgraph, settings_);

  std::map<std::pair<std::string, std::string>, std::vector<std::string>> left;
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (capability.reasons[node] != settled[node])
      left[{capability.reasons[node], read.nodes[node].op}].push_back(read.nodes[node].label());
  }
  has_every_node_ &= left.empty();
  log(logger_, left.empty() || terms.is_nested ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
      fmt::format("Kiln takes {} of {} nodes on {}; subgraphs: {}{}{}",
                  std::ranges::count(capability.reasons, ""), nodes.size(), device_.info.name,
                  capability.subgraphs.size(),
                  left.empty() ? "" : ". It leaves:", fmt::join(describe_left(left), "")));
}

OrtNodeComputeInfo* Provider::compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused,
                                      OrtNode*& compiled) {
  Runtime& runtime = shared_->runtime;
  const Ort::ConstNode first = graph.GetNodes().front();
  const CompiledNode source = is_compiled_node(first)
                                  ? read_compiled_node(first)
                                  : CompiledNode{{read_graph(graph)}, settings_.model.precision};
  if (!source.bundle.empty()) shared_->add_bundle(source.bundle);
  importer::ModelGraph written = source.bound.graph;
  for (const importer::StoredTensor& tensor : std::exchange(captured_, {})) {
    if (std::ranges::count(written.initializers, tensor.name, &importer::StoredTensor::name) == 0)
      written.initializers.push_back(tensor);
  }
  // Loading takes over the graph's tensors, so they are written first.
  const std::string subgraph = settings_.writes_compiled_model ? subgraph_for_node(written) : "";
  ModelOptions options = settings_.model;
  options.precision = source.precision;
  auto node = std::make_unique<FusedNode>(device_, runtime, source.bound, options, fused);
  if (!settings_.writes_compiled_model) return node.release();

  if (node->descriptors().empty() && device_.has_memory())
    log(logger_, ORT_LOGGING_LEVEL_WARNING,
        "a subgraph's kernels depend on its inputs, so the compiled model does not hold them");
  const std::string bundle = state_of(runtime).backend->export_bundle(node->descriptors(), settings_.runtime);
  compiled =
      make_compiled_node(settings_.node_prefix + fused.GetName(), written, subgraph, source.precision, bundle)
          .release();
  return node.release();
}

}  // namespace kiln::provider
