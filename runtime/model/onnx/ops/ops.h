// The ONNX ops that Kiln takes.
#pragma once

#include "runtime/model/onnx/translation.h"

namespace kiln::importer {

struct OnnxOp {
  std::string_view name;
  /// Earlier versions meant something else. Those that only had other attributes are left out by name.
  std::int64_t since;
  std::size_t max_inputs;
  /// Returns the node's outputs.
  std::function<Values(Translation&)> translate;
};

inline constexpr std::size_t variadic = 4096;
/// A later one may change what an op means, with no new attribute to show it.
inline constexpr std::int64_t newest_opset = 29;

std::vector<OnnxOp> constant_ops();
std::vector<OnnxOp> conversion_ops();
std::vector<OnnxOp> elementwise_ops();
std::vector<OnnxOp> activation_ops();
std::vector<OnnxOp> movement_ops();
std::vector<OnnxOp> indexing_ops();
std::vector<OnnxOp> reduction_ops();
std::vector<OnnxOp> normalization_ops();
std::vector<OnnxOp> product_ops();
std::vector<OnnxOp> window_ops();
std::vector<OnnxOp> quantized_ops();
std::vector<OnnxOp> resize_ops();
std::vector<OnnxOp> attention_ops();
std::vector<OnnxOp> transformer_ops();
std::vector<OnnxOp> ordering_ops();
std::vector<OnnxOp> recurrent_ops();
std::vector<OnnxOp> sampling_ops();
std::vector<OnnxOp> fourier_ops();
std::vector<OnnxOp> einsum_ops();
std::vector<OnnxOp> composed_ops();
std::vector<OnnxOp> random_ops();

// The steps that several families share.
/// Input 0 as u8, with its scale and its zero point.
Values quantize_dynamically(Translation& t);
/// Applies Gemm's `transA` or `transB`.
ValueId gemm_factor(Translation& t, std::size_t position, std::string_view attribute);
/// `conv` or `conv_integer`, as the node's attributes have it. The first two operands are x and w.
ValueId convolve(Translation& t, const char* type, const Values& operands);
/// A pool with the node's windows.
OpSpec pool_op(Translation& t, const char* type, ValueId x);
ValueId average_pool(Translation& t, ValueId x);

/// Converts input 0, where it or `dtype` is f64, which kernels only move.
ValueId cast_with_f64(Translation& t, DType dtype);
/// The exact result of simple arithmetic on f64 constants. Nothing for any other node.
std::optional<ValueId> fold_f64(Translation& t);
/// If an input stands for an f64, rounds the f64 constants beside it to f32.
void narrow_f64_inputs(Translation& t);

/// Whether Kiln takes some nodes of this op.
bool is_known_op(std::string_view op);
/// Leaves out a node of any other op, or with more than the translation took account of.
Values translate_node(Translation& t);

}  // namespace kiln::importer
