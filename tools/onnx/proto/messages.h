// From protobuf's messages to the plain data of model.h.
#pragma once

#include <filesystem>

#include <onnx/onnx_pb.h>

#include "tools/onnx/model.h"

namespace kiln::importer {

/// What read_model and infer_by_schema call.
ModelGraph parse_model(const std::string& path);
std::vector<Declaration> infer_node(const Node& node, const std::vector<Operand>& operands);

Declaration read_declaration(const ::onnx::ValueInfoProto& info);

/// The tensor's dense elements, from its own fields or from a file beside the model.
std::string read_elements(const ::onnx::TensorProto& tensor, const std::filesystem::path& model_path);

}  // namespace kiln::importer
