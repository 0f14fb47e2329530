// From an ONNX file to plain data. Only the sources in this folder know protobuf's encoding.
#pragma once

#include <filesystem>

#include "runtime/model/onnx/model_graph.h"

namespace kiln::importer {

/// External data is looked for in `data_folder`, or by default beside the model.
OnnxModel read_model(const std::filesystem::path& path, const std::filesystem::path& data_folder = {});
/// The model's tensors borrow the bytes.
OnnxModel parse_model(std::string_view bytes, const std::filesystem::path& data_folder = {});

/// The `value_info` of a serialized GraphProto.
std::vector<Declaration> parse_value_info(std::string_view graph);

}  // namespace kiln::importer
