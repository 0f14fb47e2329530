#include <algorithm>
#include <limits>
#include <set>

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <kiln/version.h>
#include "generator/base/fail.h"
#include "tools/onnx/proto/isolated.h"
#include "tools/onnx/proto/module.h"

namespace kiln::importer {
namespace {

void add_operand(::onnx::GraphProto& graph, const Operand& operand) {
  ::onnx::ValueInfoProto& input = *graph.add_input();
  input.set_name(operand.name);
  ::onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<std::int32_t>(operand.shape.element));
  ::onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Extent& extent : operand.shape.dims) {
    if (extent.is_fixed()) {
      shape.add_dim()->set_dim_value(extent.number());
    } else {
      shape.add_dim()->set_dim_param(to_string(extent));
    }
  }
  if (!operand.bytes) return;
  ::onnx::TensorProto& tensor = *graph.add_initializer();
  tensor.set_name(operand.name);
  tensor.set_data_type(type.elem_type());
  for (const Extent& extent : operand.shape.dims) tensor.add_dims(extent.number());
  tensor.set_raw_data(*operand.bytes);
}

const ::onnx::OpSchema* schema_of(const ::onnx::ModelProto& model) {
  const ::onnx::NodeProto& node = model.graph().node(0);
  return ::onnx::OpSchemaRegistry::Schema(node.op_type(), static_cast<int>(model.opset_import(0).version()),
                                          node.domain());
}

/// From a model of one node to a graph of its `value_info`, or with a `doc_string` that says what is wrong.
std::string inferred_graph(const std::string& serialized) {
  ::onnx::ModelProto model;
  model.ParseFromString(serialized);
  ::onnx::GraphProto result;
  try {
    // The library may be older than the model, and must not judge a node that has more than it knows of.
    schema_of(model)->Verify(model.graph().node(0));
    ::onnx::shape_inference::InferShapes(model, ::onnx::OpSchemaRegistry::Instance(), {false, 1, false});
    *result.mutable_value_info() = model.graph().value_info();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    result.set_doc_string(error.what());
  }
  return result.SerializeAsString();
}

std::string infer_node(const Node& node, const std::vector<Operand>& operands) {
  ::onnx::ModelProto model;
  model.set_ir_version(::onnx::IR_VERSION);
  ::onnx::GraphProto& graph = *model.mutable_graph();
  ::onnx::NodeProto& alone = *graph.add_node();
  if (!alone.ParseFromString(std::string(node.message))) refuse("ONNX cannot read it");
  if (alone.domain() == "ai.onnx") alone.clear_domain();
  const auto opset =
      static_cast<int>(std::clamp<std::int64_t>(node.opset, 0, std::numeric_limits<int>::max()));
  model.add_opset_import()->set_domain(alone.domain());
  model.mutable_opset_import(0)->set_version(opset);
  std::set<std::string_view> added;
  for (const Operand& operand : operands) {
    if (added.insert(operand.name).second) add_operand(graph, operand);
  }

  if (schema_of(model) == nullptr) refuse("there is no rule for the op's shapes");
  // ONNX's rules trust ranks and attributes. On a wrong node, many crash, and some take all memory.
  static Isolated inference(inferred_graph);
  const std::optional<std::string> answer = inference.call(model.SerializeAsString());
  ::onnx::GraphProto result;
  if (!answer || !result.ParseFromString(*answer)) refuse("ONNX's shape inference broke down on it");
  if (result.has_doc_string()) refuse("{}", result.doc_string().substr(0, result.doc_string().find('\n')));
  return *answer;
}

}  // namespace
}  // namespace kiln::importer

extern "C" [[gnu::visibility("default")]] const kiln::importer::ProtoModule kiln_onnx_module{
    KILN_VERSION, kiln::importer::infer_node};
