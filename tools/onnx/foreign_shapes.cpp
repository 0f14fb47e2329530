#include "tools/onnx/foreign_shapes.h"

#include <algorithm>

#include "tools/onnx/schema_shapes.h"

namespace kiln::importer {
namespace {

/// For ops that are newer than the ONNX library may be, or that have changed since, or where it would lose a
/// formula.
std::vector<Shape> infer_by_own_rules(Translation& t) {
  const std::string& op = t.node().op;
  if (!t.has_input(0)) return {};
  const Shape& first = t.shape(t.input(0));
  if (op == "DequantizeLinear") {
    const ElementType element = t.integer("output_dtype", 0);
    return {{element != 0 ? element : t.shape(t.input(1)).element, first.dims}};
  }
  if (op == "QuantizeLinear") {
    const ElementType element = t.has_input(2) ? t.shape(t.input(2)).element : t.integer("output_dtype", 0);
    return {{element != 0 ? element : element_of(DType::u8), first.dims}};
  }
  if (op == "com.microsoft.MatMulNBits" && !first.dims.empty()) {
    Shape product = first;
    product.dims.back() = t.integer("N");
    return {product};
  }
  if (is_one_of(op,
                {"BitwiseNot", "Gelu", "GroupNormalization", "Identity", "Mish", "RMSNormalization",
                 "RotaryEmbedding", "ScatterElements", "ScatterND", "SimplifiedLayerNormalization", "Swish",
                 "TensorScatter", "com.microsoft.BiasGelu", "com.microsoft.FastGelu", "com.microsoft.Gelu",
                 "com.microsoft.QuickGelu", "com.microsoft.RotaryEmbedding",
                 "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"})) {
    return {first};
  }
  return {};
}

/// ONNX's inference hands the operands' formulas on as names, and makes up others for what it cannot tell.
PartialShape read_inferred(const Declaration& inferred, const std::vector<Operand>& operands) {
  PartialShape shape{inferred.element};
  if (!inferred.dims) return shape;
  shape.dims.emplace();
  for (const DeclaredDim& dim : *inferred.dims) {
    std::optional<Extent>& meant = shape.dims->emplace_back(dim.extent);
    for (const Operand& operand : operands) {
      for (const Extent& extent : operand.shape.dims) {
        if (!meant && !extent.is_fixed() && to_string(extent) == dim.name) meant = extent;
      }
    }
  }
  return shape;
}

}  // namespace

std::vector<PartialShape> infer_foreign(Translation& t, Network& network, const NamedOperands& operands) {
  const Node& node = t.node();
  std::vector<PartialShape> outputs;
  for (const Shape& shape : infer_by_own_rules(t)) {
    auto& dims = outputs.emplace_back(PartialShape{shape.element}).dims.emplace();
    for (const Extent& extent : shape.dims)
      dims.push_back(surely_at_most(0, extent) ? std::optional(extent) : std::nullopt);
  }
  if (!outputs.empty()) return outputs;
  // ONNX 1.12 forgets that its transform is one-sided by default.
  if (node.op == "STFT") refuse("there is no rule for the op's shapes");
  constexpr std::int64_t longest_shape_operand = 64;
  std::vector<Operand> described;
  for (const auto& [name, id] : operands) {
    Operand& operand = described.emplace_back(Operand{name, t.shape(id), {}});
    const Extents& dims = operand.shape.dims;
    const bool is_short =
        dims.empty() || (dims.size() == 1 && surely_at_most(dims[0], longest_shape_operand));
    if (is_short && network.values[id].is_knowable && find_dtype(operand.shape.element))
      operand.bytes = network.bytes(id);
  }
  outputs.resize(node.outputs.size());
  for (const Declaration& inferred : infer_by_schema(node, described)) {
    const auto name = std::ranges::find(node.outputs, inferred.name);
    if (name != node.outputs.end()) outputs[name - node.outputs.begin()] = read_inferred(inferred, described);
  }
  return outputs;
}

}  // namespace kiln::importer
