#include "runtime/model/onnx/file/writer.h"

#include <protozero/pbf_writer.hpp>

#include "runtime/model/onnx/file/fields.h"

namespace kiln::importer {
namespace {

using protozero::pbf_writer;

/// protozero drops a nested message that stays empty, and a shape of no dims must be there.
template <typename Fill>
std::string message_of(Fill fill) {
  std::string bytes;
  pbf_writer writer(bytes);
  fill(writer);
  return bytes;
}

std::string written_declaration(const Declaration& tensor) {
  return message_of([&](pbf_writer& info) {
    info.add_string(proto::value_info::name, tensor.name);
    pbf_writer any_type(info, proto::value_info::type);
    pbf_writer type(any_type, proto::type::tensor_type);
    type.add_int64(proto::tensor_type::elem_type, tensor.element);
    if (!tensor.dims) return;
    type.add_message(proto::tensor_type::shape, message_of([&](pbf_writer& shape) {
                       for (const DeclaredDim& declared : *tensor.dims) {
                         pbf_writer dim(shape, proto::shape::dim);
                         declared.extent ? dim.add_int64(proto::dimension::dim_value, *declared.extent)
                                         : dim.add_string(proto::dimension::dim_param, declared.name);
                       }
                     }));
  });
}

std::string written_tensor(const StoredTensor& stored) {
  return message_of([&](pbf_writer& tensor) {
    tensor.add_string(proto::tensor::name, stored.name);
    tensor.add_int64(proto::tensor::data_type, stored.shape.element);
    for (const Extent& extent : stored.shape.dims) tensor.add_int64(proto::tensor::dims, extent.number());
    const Bytes elements = stored.data->load();
    tensor.add_bytes(proto::tensor::raw_data, elements.view.data(), elements.view.size());
  });
}

class ModelWriter {
 public:
  std::string model(const ModelGraph& root) {
    constexpr std::int64_t ir_version = 10;
    return message_of([&](pbf_writer& file) {
      file.add_int64(proto::model::ir_version, ir_version);
      file.add_message(proto::model::graph, graph(root));
      for (const auto& [domain, version] : opsets_) {
        pbf_writer opset(file, proto::model::opset_import);
        opset.add_string(proto::opset::domain, domain);
        opset.add_int64(proto::opset::version, version);
      }
    });
  }

 private:
  std::string graph(const ModelGraph& given) {
    return message_of([&](pbf_writer& out) {
      for (const Node& each : given.nodes) out.add_message(proto::graph::node, node(each));
      for (const StoredTensor& each : given.initializers)
        out.add_message(proto::graph::initializer, written_tensor(each));
      for (const Declaration& each : given.inputs)
        out.add_message(proto::graph::input, written_declaration(each));
      for (const Declaration& each : given.outputs)
        out.add_message(proto::graph::output, written_declaration(each));
    });
  }

  std::string node(const Node& given) {
    const std::size_t dot = given.op.rfind('.');
    const std::string domain = dot == std::string::npos ? "" : given.op.substr(0, dot);
    opsets_[domain] = given.opset;
    return message_of([&](pbf_writer& out) {
      out.add_string(proto::node::name, given.name);
      out.add_string(proto::node::domain, domain);
      out.add_string(proto::node::op_type, given.op.substr(dot + 1));
      for (const std::string& name : given.inputs) out.add_string(proto::node::input, name);
      for (const std::string& name : given.outputs) out.add_string(proto::node::output, name);
      for (const auto& [name, value] : given.attributes) {
        pbf_writer attribute(out, proto::node::attribute);
        attribute.add_string(proto::attribute::name, name);
        attribute.add_enum(proto::attribute::type, add_value(attribute, value));
      }
    });
  }

  /// Returns the attribute's type.
  int add_value(pbf_writer& out, const Attribute& value) {
    namespace field = proto::attribute;
    namespace kind = proto::attribute_type;
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
      out.add_int64(field::i, *number);
      return kind::integer;
    }
    if (const auto* number = std::get_if<double>(&value)) {
      out.add_float(field::f, static_cast<float>(*number));
      return kind::real;
    }
    if (const auto* text = std::get_if<std::string>(&value)) {
      out.add_string(field::s, *text);
      return kind::text;
    }
    if (const auto* numbers = std::get_if<Dims>(&value)) {
      for (const std::int64_t number : *numbers) out.add_int64(field::ints, number);
      return kind::integers;
    }
    if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
      for (const double number : *numbers) out.add_float(field::floats, static_cast<float>(number));
      return kind::reals;
    }
    if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      for (const std::string& text : *texts) out.add_string(field::strings, text);
      return kind::texts;
    }
    if (const auto* tensor = std::get_if<StoredTensor>(&value)) {
      out.add_message(field::t, written_tensor(*tensor));
      return kind::tensor;
    }
    if (const auto* body = std::get_if<Subgraph>(&value)) {
      out.add_message(field::g, graph(**body));
      return kind::graph;
    }
    return 0;
  }

  std::map<std::string, std::int64_t> opsets_;
};

}  // namespace

std::string serialize_model(const ModelGraph& graph) {
  return ModelWriter().model(graph);
}

}  // namespace kiln::importer
