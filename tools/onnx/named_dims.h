// The extents that a model leaves open.
#pragma once

#include "tools/onnx/model.h"
#include "tools/onnx/onnx.h"

namespace kiln::importer {

/// A name may also be a sum of products of names and numbers, such as `past + 1`.
std::optional<std::int64_t> extent_under(const DeclaredDim& dim, const DimValues& dims);

/// The shape of each input, or nothing for one that is not a tensor. Refuses an extent that stays open, and
/// a name that the model lacks.
std::vector<std::optional<Shape>> input_shapes(const ModelGraph& graph, const DimValues& dims);

/// Refuses a tensor that is not as declared, and adds the named extents that it fixes.
void bind_input(const Declaration& input, const TensorType& given, DimValues& dims);

}  // namespace kiln::importer
