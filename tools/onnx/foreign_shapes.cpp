#include "tools/onnx/foreign_shapes.h"

#include <algorithm>

#include "generator/arithmetic.h"
#include "tools/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

constexpr std::int64_t largest_window_number = 1 << 30;

/// ONNX's inference trusts these, and would divide by a stride of 0 or read past a short list.
void check_window(Translation& t) {
  const std::size_t rank = t.dims(t.input(0)).size();
  if (rank < 3) refuse("its input needs a rank of 3 or more, not {}", rank);
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
    const auto numbers = t.attribute<Dims>(name);
    if (!numbers) continue;
    const bool is_pads = name == "pads";
    const auto fits = [&](std::int64_t n) { return n >= (is_pads ? 0 : 1) && n <= largest_window_number; };
    if (numbers->size() != (rank - 2) * (is_pads ? 2 : 1) || !std::ranges::all_of(*numbers, fits))
      refuse("{}=[{}] does not suit an input of rank {}", name, fmt::join(*numbers, ", "), rank);
  }
}

Dims pooled_dims(Translation& t) {
  check_window(t);
  Dims dims = t.dims(t.input(0));
  const std::size_t count = dims.size() - 2;
  const auto kernel = t.attribute<Dims>("kernel_shape");
  if (!kernel) refuse("the attribute \"kernel_shape\" is missing");
  const Dims strides = t.attribute<Dims>("strides").value_or(Dims(count, 1));
  const Dims dilations = t.attribute<Dims>("dilations").value_or(Dims(count, 1));
  const Dims pads = t.attribute<Dims>("pads").value_or(Dims(2 * count, 0));
  const bool keeps_size =
      t.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}).starts_with("SAME");
  for (std::size_t i = 0; i < count; ++i) {
    std::int64_t& extent = dims[i + 2];
    const std::int64_t room = extent + pads[i] + pads[count + i] - ((*kernel)[i] - 1) * dilations[i] - 1;
    if (keeps_size) {
      extent = ceil_div(extent, strides[i]);
    } else if (t.integer("ceil_mode", 0) != 0) {
      // No window starts in the padding at the end.
      extent = std::min(ceil_div(room, strides[i]) + 1, ceil_div(extent + pads[i], strides[i]));
    } else {
      extent = room / strides[i] + 1;
    }
  }
  return dims;
}

/// The dims of the label `.`, which stands for an ellipsis, and the one extent of each other label.
using EinsumLabels = std::map<char, Dims>;

void add_einsum_term(const std::string& term, const Dims& dims, EinsumLabels& labels) {
  const std::int64_t ellipses = std::ranges::count(term, '.');
  const std::int64_t spare = std::ssize(dims) - std::ssize(term) + ellipses;
  if (ellipses > 1 || spare < 0 || (spare > 0 && ellipses == 0))
    refuse("its equation does not suit its inputs");
  auto next = dims.begin();
  for (const char label : term) {
    const std::int64_t count = label == '.' ? spare : 1;
    Dims& known = labels[label];
    if (std::ssize(known) < count) known.insert(known.begin(), count - std::ssize(known), 1);
    for (auto extent = known.end() - count; extent != known.end(); ++extent, ++next) {
      if (*next != 1) *extent = *next;
    }
  }
}

Dims einsum_dims(Translation& t) {
  std::string equation = t.attribute<std::string>("equation").value_or("");
  std::erase(equation, ' ');
  for (std::size_t at = 0; (at = equation.find("...")) != std::string::npos;) equation.erase(at, 2);
  const std::size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  EinsumLabels labels;
  for (std::size_t start = 0, position = 0; start <= operands.size(); ++position) {
    const std::string term = operands.substr(start, operands.find(',', start) - start);
    add_einsum_term(term, t.dims(t.input(position)), labels);
    start += term.size() + 1;
  }
  std::string result = arrow == std::string::npos ? "" : equation.substr(arrow + 2);
  for (const auto& [label, extents] : labels) {
    if (arrow == std::string::npos && (label == '.' || std::ranges::count(operands, label) == 1))
      result += label;
  }
  Dims dims;
  for (const char label : result) dims.insert(dims.end(), labels[label].begin(), labels[label].end());
  return dims;
}

Dims attended_dims(Translation& t) {
  Dims dims = t.dims(t.input(0));
  const Dims& values = t.dims(t.input(2));
  if (dims.size() < 3 || values.size() != dims.size()) refuse("its inputs need one rank, of 3 or 4");
  dims.back() = values.back();
  if (dims.size() > 3) return dims;
  // The last axis holds all the heads.
  const std::int64_t head_size = values.back() / std::max<std::int64_t>(t.integer("kv_num_heads"), 1);
  dims.back() = extent_of({t.integer("q_num_heads"), head_size}, 0, 2);
  return dims;
}

Dims batched_gemm_dims(Translation& t) {
  Dims dims = t.dims(t.input(0));
  const Dims& matrix = t.dims(t.input(1));
  if (dims.empty() || matrix.size() != 2) refuse("its inputs need ranks of 1 or more, and 2");
  if (t.integer("transA", 0) != 0 && dims.size() > 1) dims[dims.size() - 2] = dims.back();
  dims.back() = matrix[t.integer("transB", 0) != 0 ? 0 : 1];
  return dims;
}

bool is_one_of(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

/// For ops that are newer than the ONNX library may be, or that have changed since.
std::vector<Shape> infer_by_own_rules(Translation& t) {
  const std::string& op = t.node().op;
  if (!t.has_input(0)) return {};
  const Shape& first = t.shape(t.input(0));
  if (is_one_of(op, {"AveragePool", "LpPool", "MaxPool"})) {
    const Dims dims = pooled_dims(t);
    return {{first.element, dims}, {element_of(DType::i64), dims}};
  }
  if (op == "Einsum") return {{first.element, einsum_dims(t)}};
  if (op == "Resize" && t.opset() >= 11) return {{first.element, resized_dims(t)}};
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
  if (op == "Attention" && t.opset() >= 23) return {{first.element, attended_dims(t)}};
  if (op == "Gemm" && first.dims.size() != 2) return {{first.element, batched_gemm_dims(t)}};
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

}  // namespace

std::vector<Declaration> infer_foreign(Translation& t, Network& network,
                                       const std::vector<std::pair<std::string, ValueId>>& operands) {
  const Node& node = t.node();
  if (const std::vector<Shape> shapes = infer_by_own_rules(t); !shapes.empty()) {
    std::vector<Declaration> outputs;
    for (std::size_t i = 0; i < std::min(shapes.size(), node.outputs.size()); ++i) {
      std::vector<DeclaredDim> dims;
      for (const std::int64_t extent : shapes[i].dims)
        dims.push_back({extent >= 0 ? std::optional(extent) : std::nullopt, {}});
      outputs.push_back({node.outputs[i], shapes[i].element, dims});
    }
    return outputs;
  }
  if (is_one_of(node.op, {"Conv", "ConvInteger", "ConvTranspose", "MaxUnpool", "QLinearConv"})) {
    check_window(t);
    if (t.dims(t.input(node.op == "QLinearConv" ? 3 : 1)).size() != t.dims(t.input(0)).size())
      refuse("its inputs differ in rank");
  }
  // ONNX 1.12 forgets that its transform is one-sided by default.
  if (node.op == "STFT") refuse("there is no rule for the op's shapes");
  constexpr std::int64_t longest_shape_operand = 64;
  std::vector<Operand> described;
  for (const auto& [name, id] : operands) {
    Operand& operand = described.emplace_back(Operand{name, t.shape(id), {}});
    const Dims& dims = operand.shape.dims;
    const bool is_short = dims.empty() || (dims.size() == 1 && dims[0] <= longest_shape_operand);
    // A bias is short too, and weights are not worth reading.
    const bool may_fix_shape = !is_one_of(node.op, {"Conv", "ConvTranspose", "Gemm", "MatMul"});
    if (is_short && may_fix_shape && network.values[id].is_knowable && find_dtype(operand.shape.element))
      operand.bytes = network.bytes(id);
  }
  return infer_by_schema(node, described);
}

}  // namespace kiln::importer
