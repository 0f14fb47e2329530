#include "runtime/bindings/onnxruntime/graph_reader.h"

#include <unordered_set>

namespace kiln::provider {
namespace {

using importer::Attribute;
using importer::Declaration;
using importer::ModelGraph;
using importer::StoredTensor;

Declaration read_declaration(const Ort::ConstValueInfo& info) {
  Declaration result{info.GetName(), 0, {}};
  const OrtTypeInfo* any_type = nullptr;
  const Ort::Status status(Ort::GetApi().GetValueInfoTypeInfo(info, &any_type));
  if (!status.IsOK() || any_type == nullptr || Ort::ConstTypeInfo(any_type).GetONNXType() != ONNX_TYPE_TENSOR)
    return result;
  const Ort::ConstTensorTypeAndShapeInfo type = Ort::ConstTypeInfo(any_type).GetTensorTypeAndShapeInfo();
  result.element = type.GetElementType();
  if (!type.HasShape()) return result;
  const std::vector<std::int64_t> extents = type.GetShape();
  const std::vector<const char*> names = type.GetSymbolicDimensions();
  result.dims.emplace();
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    result.dims->push_back({extents[axis] >= 0 ? std::optional(extents[axis]) : std::nullopt, names[axis]});
  return result;
}

StoredTensor stored_tensor(std::string name, const Ort::ConstValue& value,
                           const std::shared_ptr<const void>& owner) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const Loader load = [value, owner] { return Bytes{bytes_in(value), owner}; };
  return {std::move(name),
          {type.GetElementType(), extents_of(type.GetShape())},
          std::make_shared<TensorData>(TensorData{load})};
}

template <typename Value>
Value single_value(const Ort::ConstOpAttr& attribute) {
  Value value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename Value>
std::vector<Value> listed_values(const Ort::ConstOpAttr& attribute) {
  std::vector<Value> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Attribute read_attribute(const Ort::ConstOpAttr& attribute) {
  // It has no type for some kinds, such as a sparse tensor.
  OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
  const Ort::Status ignored(Ort::GetApi().OpAttr_GetType(attribute, &type));
  switch (type) {
    case ORT_OP_ATTR_INT: return single_value<std::int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return double{single_value<float>(attribute)};
    case ORT_OP_ATTR_STRING: return single_value<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return listed_values<std::int64_t>(attribute);
    case ORT_OP_ATTR_STRINGS: return listed_values<std::string>(attribute);
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> numbers = listed_values<float>(attribute);
      return std::vector<double>(numbers.begin(), numbers.end());
    }
    case ORT_OP_ATTR_TENSOR: {
      const auto value = std::make_shared<Ort::Value>(nullptr);
      if (!attribute.GetTensorAttributeAsOrtValue(*value).IsOK()) return {};
      return stored_tensor("", value->GetConst(), value);
    }
    default: return {};
  }
}

class GraphReader {
 public:
  explicit GraphReader(const Ort::ConstGraph& graph) {
    for (const Ort::OperatorSet& opset : graph.GetOperatorSets())
      opsets_[std::string(importer::plain_domain(opset.domain))] = opset.version;
  }

  /// A graph that is nested in the result captures what an outer one defines.
  ModelGraph read(const Ort::ConstGraph& graph, bool is_nested) {
    ModelGraph result;
    std::unordered_set<std::string> defined;
    const auto note_read = [&](const Ort::ConstValueInfo& info) {
      if (info == nullptr || (is_nested && info.IsFromOuterScope()) || !defined.insert(info.GetName()).second)
        return;
      if (info.IsConstantInitializer()) return result.initializers.push_back(read_initializer(info));
      result.inputs.push_back(read_declaration(info));
    };
    const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
    for (const Ort::ConstNode& node : nodes) {
      std::ranges::for_each(node.GetInputs(), note_read);
      std::ranges::for_each(node.GetImplicitInputs(), note_read);
      for (const Ort::ConstValueInfo& info : node.GetOutputs()) {
        if (info != nullptr && defined.insert(info.GetName()).second)
          result.intermediates.push_back(read_declaration(info));
      }
      result.nodes.push_back(read_node(node));
    }
    for (const Ort::ConstValueInfo& info : graph.GetOutputs()) {
      note_read(info);
      result.outputs.push_back(read_declaration(info));
    }
    return result;
  }

 private:
  importer::Node read_node(const Ort::ConstNode& node) {
    const std::string domain(importer::plain_domain(node.GetDomain()));
    importer::Node result{node.GetName(),
                          importer::qualified_op(domain, node.GetOperatorType()),
                          opsets_[domain],
                          names_of(node.GetInputs()),
                          names_of(node.GetOutputs()),
                          names_of(node.GetImplicitInputs()),
                          read_attributes(node)};
    for (const auto& [name, body] : node.GetSubgraphs())
      result.attributes[name] = std::make_shared<const ModelGraph>(read(body, true));
    return result;
  }

  std::map<std::string, std::int64_t> opsets_;
};

}  // namespace

ModelGraph read_graph(const Ort::ConstGraph& graph) {
  return GraphReader(graph).read(graph, false);
}

StoredTensor read_initializer(const Ort::ConstValueInfo& info) {
  Ort::ConstValue value{nullptr};
  Ort::ThrowOnError(info.GetInitializer(value));
  return stored_tensor(info.GetName(), value, nullptr);
}

importer::Attributes read_attributes(const Ort::ConstNode& node) {
  importer::Attributes attributes;
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes())
    attributes[attribute.GetName()] = read_attribute(attribute);
  return attributes;
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Ort::ConstValueInfo& info : values) names.push_back(info == nullptr ? "" : info.GetName());
  return names;
}

}  // namespace kiln::provider
