// From ONNX Runtime's view of a graph to the importer's plain data.
#pragma once

#include "runtime/bindings/onnxruntime/boundary.h"
#include "runtime/model/onnx/model_graph.h"

namespace kiln::provider {

/// The nodes keep their order. Each value that they write is among the `intermediates`, and each that comes
/// from outside is an initializer or else an input. Its tensors borrow from the graph.
importer::ModelGraph read_graph(const Ort::ConstGraph& graph);

/// For a constant initializer. It borrows from its graph.
importer::StoredTensor read_initializer(const Ort::ConstValueInfo& info);
importer::Attributes read_attributes(const Ort::ConstNode& node);
/// An omitted one is empty.
std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values);

}  // namespace kiln::provider
