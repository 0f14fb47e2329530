#include "runtime/model/host_copies.h"

#include "generator/base/fail.h"
#include "runtime/model/graph.h"

namespace kiln::model {
namespace {

using importer::StoredTensor;

bool is_large(const StoredTensor& tensor) {
  double bytes = size_of(importer::find_dtype(tensor.shape.element).value_or(DType::u8));
  for (const Extent& extent : tensor.shape.dims) bytes *= static_cast<double>(extent.number());
  return bytes > small_constant_bytes;
}

Bytes refuse_dropped() {
  fail(
      ErrorCode::unsupported,
      "these inputs need a weight in another layout than the one that was loaded; load the model again, with "
      "their dims");
}

}  // namespace

HostCopies::HostCopies(const importer::ModelGraph& graph) {
  add_tensors(graph, true);
}

void HostCopies::add_tensors(const importer::ModelGraph& graph, bool is_outermost) {
  std::set<std::string_view> read;
  std::set<std::string_view> captured;
  for (const importer::Node& node : graph.nodes) {
    read.insert(node.inputs.begin(), node.inputs.end());
    captured.insert(node.captures.begin(), node.captures.end());
  }
  for (const importer::Declaration& output : graph.outputs) read.insert(output.name);
  const auto add = [&](const StoredTensor& tensor, const std::string& name) {
    if (!read.contains(name) && !captured.contains(name)) return void(tensor.data->load = refuse_dropped);
    in_file_.insert(tensor.data.get());
    if (is_outermost && !captured.contains(name) && is_large(tensor)) droppable_.insert(tensor.data.get());
  };
  for (const StoredTensor& tensor : graph.initializers) add(tensor, tensor.name);
  for (const importer::Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<importer::Subgraph>(&attribute)) add_tensors(**body, false);
      const auto* tensor = std::get_if<StoredTensor>(&attribute);
      if (tensor == nullptr) continue;
      // The calls of a function share its tensors, so one that is not read here may be elsewhere.
      in_file_.insert(tensor->data.get());
      if (!node.outputs.empty() && read.contains(node.outputs[0])) add(*tensor, node.outputs[0]);
    }
  }
}

void HostCopies::spare_what_was_read() {
  std::erase_if(droppable_, [](const TensorData* data) { return data->reads > 0; });
}

void HostCopies::drop_uploaded() {
  std::erase_if(droppable_, [&](TensorData* data) {
    if (data->reads == 0) return false;
    in_file_.erase(data);
    data->load = refuse_dropped;
    return true;
  });
}

void HostCopies::detach_from_file() {
  for (TensorData* data : std::exchange(in_file_, {})) {
    try {
      data->load = [copy = Bytes::of(std::string(data->load().view))] { return copy; };
    } catch (const Error& error) {
      // It matters only if a form needs the tensor.
      data->load = [error]() -> Bytes { throw Error(error); };
    }
  }
}

}  // namespace kiln::model
