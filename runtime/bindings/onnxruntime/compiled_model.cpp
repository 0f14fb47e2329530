#include "runtime/bindings/onnxruntime/compiled_model.h"

#include <limits>

#include <xxhash.h>
#include <protozero/pbf_writer.hpp>

#include "runtime/bindings/onnxruntime/graph_reader.h"
#include "runtime/model/onnx/file/fields.h"
#include "runtime/model/onnx/file/reader.h"
#include "runtime/model/onnx/file/writer.h"

namespace kiln::provider {
namespace {

// A node's content is its digest, and then a protobuf message with these fields.
enum ContentField : unsigned { format_field = 1, subgraph_field, is_half_field, bundle_field };
constexpr std::int64_t content_format = 1;
constexpr std::size_t digest_bytes = 16;

std::string text_attribute(const Ort::ConstNode& node, const char* name) {
  Ort::ConstOpAttr attribute{nullptr};
  std::string text;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    Ort::ThrowOnError(attribute.GetValue(text));
  return text;
}

/// The inputs, and then the initializers.
std::vector<importer::Declaration> operands_of(const importer::ModelGraph& graph) {
  std::vector<importer::Declaration> operands = graph.inputs;
  for (const importer::StoredTensor& tensor : graph.initializers)
    operands.push_back({tensor.name, tensor.shape.element, {}});
  return operands;
}

std::vector<std::string> declared_names(const std::vector<importer::Declaration>& tensors) {
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &importer::Declaration::name);
  return names;
}

/// Operands go by position, since ONNX Runtime may rename and merge initializers.
BoundGraph bound_to(const Ort::ConstNode& node, importer::ModelGraph graph) {
  const std::vector<Ort::ConstValueInfo> inputs = node.GetInputs();
  const std::vector<std::string> outputs = names_of(node.GetOutputs());
  const std::vector<importer::Declaration> operands = std::exchange(graph.inputs, {});
  if (inputs.size() != operands.size() || outputs.size() != graph.outputs.size() ||
      std::ranges::count(names_of(inputs), "") > 0)
    refuse("its inputs or outputs are not those that it was compiled with");
  BoundGraph bound{std::move(graph)};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].IsConstantInitializer()) {
      bound.graph.initializers.emplace_back(read_initializer(inputs[i])).name = operands[i].name;
    } else {
      bound.graph.inputs.push_back(operands[i]);
      bound.outer_names[operands[i].name] = inputs[i].GetName();
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i)
    bound.outer_names[bound.graph.outputs[i].name] = outputs[i];
  return bound;
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

bool is_compiled_node(const Ort::ConstNode& node) {
  return node.GetOperatorType() == "EPContext" && text_attribute(node, "source") == provider_name;
}

CompiledNode read_compiled_node(const Ort::ConstNode& node) {
  return with_context(fmt::format("the compiled node \"{}\"", node.GetName()), [&] {
    const auto content = std::make_shared<const std::string>(text_attribute(node, "ep_cache_context"));
    const std::string_view body = std::string_view(*content).substr(std::min(digest_bytes, content->size()));
    if (!content->starts_with(digest_of(body))) refuse("it is damaged; compile the model again");
    const importer::proto::Message message(body);
    if (message.integer(format_field) != content_format)
      fail(ErrorCode::unsupported, "it was made by a later version of Kiln; compile the model again");
    return CompiledNode{bound_to(node, importer::parse_model(message.text(subgraph_field)).graph),
                        message.integer(is_half_field) != 0 ? Precision::f16 : Precision::f32,
                        message.text(bundle_field), content};
  });
}

std::string subgraph_for_node(importer::ModelGraph graph) {
  graph.inputs = operands_of(graph);
  graph.initializers.clear();
  return serialize_model(graph);
}

Ort::Node make_compiled_node(const std::string& name, const importer::ModelGraph& graph,
                             std::string_view subgraph, Precision precision, std::string_view bundle) {
  std::string body;
  protozero::pbf_writer writer(body);
  writer.add_int64(format_field, content_format);
  writer.add_bytes(subgraph_field, subgraph.data(), subgraph.size());
  writer.add_bool(is_half_field, precision == Precision::f16);
  writer.add_bytes(bundle_field, bundle.data(), bundle.size());
  if (body.size() > std::numeric_limits<int>::max() - digest_bytes)
    fail(ErrorCode::unsupported,
         "the branches of a subgraph hold more than the 2 GiB that a compiled node can");

  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* key, std::string_view text) {
    attributes.emplace_back(key, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const std::int64_t yes = 1;
  attributes.emplace_back("embed_mode", &yes, 1, ORT_OP_ATTR_INT);
  add_text("ep_cache_context", digest_of(body) + body);
  add_text("source", provider_name);
  add_text("partition_name", name);
  return {
      "EPContext", "com.microsoft", name, declared_names(operands_of(graph)), declared_names(graph.outputs),
      attributes};
}

}  // namespace kiln::provider
