#include "runtime/model/onnx/file/reader.h"

#include <algorithm>
#include <set>

#include "generator/base/fail.h"
#include "runtime/model/onnx/file/mapped_file.h"
#include "runtime/model/onnx/file/tensor_data.h"

namespace kiln::importer {
namespace {

using proto::Message;
using Opsets = std::map<std::string_view, std::int64_t>;

/// `opsets` has those that the imports may leave out.
Opsets read_opsets(const std::vector<std::string_view>& imports, Opsets opsets = {}) {
  for (const std::string_view bytes : imports) {
    const Message opset(bytes);
    opsets[plain_domain(opset.text(proto::opset::domain))] = opset.integer(proto::opset::version);
  }
  return opsets;
}

Declaration read_declaration(std::string_view bytes) {
  const Message info(bytes);
  const Message type = info.message(proto::value_info::type).message(proto::type::tensor_type);
  Declaration result{
      std::string(info.text(proto::value_info::name)), type.integer(proto::tensor_type::elem_type), {}};
  if (!type.has(proto::tensor_type::shape)) return result;
  result.dims.emplace();
  for (const std::string_view member : type.message(proto::tensor_type::shape).all(proto::shape::dim)) {
    const Message dim(member);
    const std::int64_t extent = dim.integer(proto::dimension::dim_value);
    // Some exporters write -1 for an open extent.
    const bool is_fixed = dim.has(proto::dimension::dim_value) && extent >= 0;
    result.dims->push_back({is_fixed ? std::optional(extent) : std::nullopt,
                            std::string(dim.text(proto::dimension::dim_param))});
  }
  return result;
}

std::vector<Declaration> read_declarations(const Message& graph, unsigned field) {
  std::vector<Declaration> declarations;
  std::ranges::transform(graph.all(field), std::back_inserter(declarations), read_declaration);
  return declarations;
}

class ModelReader {
 public:
  ModelReader(std::shared_ptr<const Origin> origin, Opsets opsets)
      : origin_(std::move(origin)), opsets_(std::move(opsets)) {}

  /// It recurses into the graphs of If and Loop.
  ModelGraph graph(const Message& message, int depth = 0) const {
    constexpr int deepest = 32;
    if (depth > deepest) refuse("its graphs are nested more than {} deep", deepest);
    ModelGraph result{read_declarations(message, proto::graph::input),
                      read_declarations(message, proto::graph::output),
                      read_declarations(message, proto::graph::value_info),
                      {},
                      {}};
    for (const std::string_view bytes : message.all(proto::graph::initializer))
      result.initializers.push_back(tensor(Message(bytes)));
    for (const std::string_view bytes : message.all(proto::graph::sparse_initializer))
      result.initializers.push_back(sparse_tensor(Message(bytes)));
    std::set<std::string_view> initialized;
    for (const StoredTensor& initializer : result.initializers) initialized.insert(initializer.name);
    std::erase_if(result.inputs, [&](const Declaration& input) { return initialized.contains(input.name); });
    add_nodes(message.all(proto::graph::node), depth, result);
    return result;
  }

  Function function(const Message& message) const {
    Function result{{}, attributes(message.all(proto::function::attribute_proto), "function", 0)};
    for (const std::string_view name : message.all(proto::function::input))
      result.body.inputs.push_back({std::string(name), 0, {}});
    for (const std::string_view name : message.all(proto::function::output))
      result.body.outputs.push_back({std::string(name), 0, {}});
    add_nodes(message.all(proto::function::node), 0, result.body);
    return result;
  }

 private:
  static Shape shape_of(const Message& tensor, const Dims& dims) {
    if (std::ranges::any_of(dims, [](std::int64_t extent) { return extent < 0; }))
      refuse("tensor \"{}\" has a negative extent", tensor.text(proto::tensor::name));
    return {tensor.integer(proto::tensor::data_type), extents_of(dims)};
  }

  StoredTensor tensor(const Message& message) const {
    const Loader load = [message, origin = origin_] { return read_elements(message, *origin); };
    return {std::string(message.text(proto::tensor::name)),
            shape_of(message, message.integers(proto::tensor::dims)),
            std::make_shared<TensorData>(TensorData{load})};
  }

  static StoredTensor sparse_tensor(const Message& message) {
    const Message values = message.message(proto::sparse_tensor::values);
    const std::string name(values.text(proto::tensor::name));
    const Loader load = [name]() -> Bytes {
      fail(ErrorCode::unsupported, "the sparse initializer \"{}\" is not supported", name);
    };
    return {name, shape_of(values, message.integers(proto::sparse_tensor::dims)),
            std::make_shared<TensorData>(TensorData{load})};
  }

  Attribute attribute(const Message& message, int depth) const {
    namespace field = proto::attribute;
    namespace kind = proto::attribute_type;
    if (const std::string_view name = message.text(field::ref_attr_name); !name.empty())
      return AttributeReference{std::string(name)};
    switch (message.integer(field::type)) {
      case kind::integer: return message.integer(field::i);
      case kind::real: return double{message.real(field::f)};
      case kind::text: return std::string(message.text(field::s));
      case kind::integers: return message.integers(field::ints);
      case kind::reals: {
        const std::vector<float> numbers = message.floats(field::floats);
        return std::vector<double>(numbers.begin(), numbers.end());
      }
      case kind::texts: {
        const std::vector<std::string_view> texts = message.all(field::strings);
        return std::vector<std::string>(texts.begin(), texts.end());
      }
      case kind::tensor: return tensor(message.message(field::t));
      case kind::graph:
        return std::make_shared<const ModelGraph>(graph(message.message(field::g), depth + 1));
      default: return {};
    }
  }

  Attributes attributes(const std::vector<std::string_view>& members, std::string_view owner,
                        int depth) const {
    Attributes result;
    for (const std::string_view bytes : members) {
      const std::string_view name = Message(bytes).text(proto::attribute::name);
      if (!result.emplace(name, attribute(Message(bytes), depth)).second)
        refuse("a {} has the attribute \"{}\" twice", owner, name);
    }
    return result;
  }

  void add_nodes(const std::vector<std::string_view>& members, int depth, ModelGraph& graph) const {
    for (const std::string_view bytes : members) {
      const Message message(bytes);
      const std::string_view domain = plain_domain(message.text(proto::node::domain));
      Node node{std::string(message.text(proto::node::name)),
                qualified_op(domain, message.text(proto::node::op_type))};
      const auto opset = opsets_.find(domain);
      if (opset == opsets_.end()) refuse("it imports no opset for its op {}", node.op);
      node.opset = opset->second;
      for (const std::string_view name : message.all(proto::node::input)) node.inputs.emplace_back(name);
      for (const std::string_view name : message.all(proto::node::output)) node.outputs.emplace_back(name);
      node.attributes = attributes(message.all(proto::node::attribute), node.op + " node", depth);
      node.overload = message.text(proto::node::overload);
      node.message = bytes;
      graph.nodes.push_back(std::move(node));
    }
    link_nodes(graph);
  }

  std::shared_ptr<const Origin> origin_;
  Opsets opsets_;
};

/// What a download often leaves in a model's place.
std::string_view likely_cause(std::string_view file) {
  if (file.starts_with("version https://git-lfs"))
    return " but a Git LFS pointer; `git lfs pull` fetches the model";
  if (file.starts_with("\x1f\x8b") || file.starts_with("PK\3\4"))
    return " but a gzip or zip archive; unpack it";
  if (file.starts_with("<!") || file.starts_with("<html")) return " but a web page";
  return ", or it is cut short";
}

OnnxModel read_from(const std::shared_ptr<const Origin>& origin) {
  const Message file(origin->file.view);
  try {
    if (file.has(proto::model::graph)) {
      const Opsets opsets = read_opsets(file.all(proto::model::opset_import));
      OnnxModel model{ModelReader(origin, opsets).graph(file.message(proto::model::graph)), {}, origin};
      for (const std::string_view bytes : file.all(proto::model::functions)) {
        const Message function(bytes);
        const std::string op =
            qualified_op(function.text(proto::function::domain), function.text(proto::function::name));
        const ModelReader reader(origin, read_opsets(function.all(proto::function::opset_import), opsets));
        model.functions[{op, std::string(function.text(proto::function::overload))}] =
            reader.function(function);
      }
      return model;
    }
  } catch (const protozero::exception&) {
    // It gets the same message as a file that has no graph.
  }
  refuse("it is not an ONNX model{}", likely_cause(origin->file.view));
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path real = std::filesystem::canonical(path, error);
  if (error) refuse("cannot read {}: {}", path.string(), error.message());
  return real;
}

}  // namespace

OnnxModel read_model(const std::filesystem::path& path, const std::filesystem::path& data_folder) {
  const auto origin = std::make_shared<Origin>(Origin{map_file(path), true});
  origin->folder =
      real_path(data_folder.empty() ? std::filesystem::absolute(path).parent_path() : data_folder);
  origin->target_folder = real_path(path).parent_path();
  return read_from(origin);
}

OnnxModel parse_model(std::string_view bytes, const std::filesystem::path& data_folder) {
  return read_from(std::make_shared<Origin>(
      Origin{{bytes}, false, data_folder.empty() ? data_folder : real_path(data_folder)}));
}

std::vector<Declaration> parse_value_info(std::string_view graph) {
  return read_declarations(Message(graph), proto::graph::value_info);
}

}  // namespace kiln::importer
