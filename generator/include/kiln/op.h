#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <kiln/internal.h>
#include <kiln/options.h>
#include <kiln/types.h>

namespace kiln {

/// An op's type and attributes, without its tensors, as a plain value. Whatever makes one throws Error on an
/// attribute that is wrong in itself. The rest is checked when it meets tensors: in Descriptor::of,
/// Runtime::apply or Graph::apply.
class KILN_API Op {
 public:
  /// A flag, a number, the name of a choice or a dtype, or a list.
  using Value =
      std::variant<bool, std::int64_t, std::uint64_t, double, std::string, DimList, std::vector<double>>;
  using Attributes = std::vector<std::pair<std::string_view, Value>>;

  /// Any op by its JSON type and keys, such as `named("softmax", {{"axis", 1}})`. The last two describe its
  /// output, where that cannot be inferred.
  static Op named(std::string_view type, const Attributes& attributes = {}, std::optional<DType> dtype = {},
                  const std::optional<Quantization>& quantization = {});
  /// A descriptor's JSON less its inputs, such as `{"type": "softmax", "axis": 1}`.
  static Op parse(std::string_view json);

  Op(const Op&) = default;
  Op& operator=(const Op&) = default;

  /// What parse takes.
  std::string json() const;

 private:
  friend detail::Access;
  explicit Op(std::shared_ptr<const detail::OpSpec> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<const detail::OpSpec> state_;
};

/// One function for each op, named as its JSON type is, except where C++ reserves the word.
namespace op {
// clang-format off

inline Op identity() { return Op::named("identity"); }
KILN_API Op slice(const SliceOptions& options);
/// Without `perm`, it reverses the axes.
KILN_API Op transpose(const std::vector<int>& perm = {});
/// With names, it costs a copy unless the element count is visibly the same, as with a -1.
inline Op reshape(const DimList& shape, bool allow_zero = false) {
  return Op::named("reshape", {{"shape", shape}, {"allow_zero", allow_zero}});
}
inline Op broadcast(const DimList& shape) { return Op::named("broadcast", {{"shape", shape}}); }
inline Op tile(const DimList& repeats) { return Op::named("tile", {{"repeats", repeats}}); }
KILN_API Op pad(const PadOptions& options);
KILN_API Op depth_to_space(std::int64_t block_size, BlockOrder mode = BlockOrder::dcr);
inline Op space_to_depth(std::int64_t block_size) {
  return Op::named("space_to_depth", {{"block_size", block_size}});
}
KILN_API Op concat(const ConcatOptions& options = {});
KILN_API Op split(const SplitOptions& options);

KILN_API Op gather(const GatherOptions& options = {});
KILN_API Op gather_elements(const GatherOptions& options = {});
/// The last extent of the indices must be a number.
KILN_API Op gather_nd(const GatherNdOptions& options = {});
KILN_API Op scatter_elements(const ScatterOptions& options = {});
KILN_API Op scatter_nd(ScatterReduction reduction = ScatterReduction::none,
                       OutOfRange out_of_range = OutOfRange::error);
KILN_API Op one_hot(const OneHotOptions& options);

KILN_API Op reduce_max(const ReduceOptions& options = {});
KILN_API Op reduce_min(const ReduceOptions& options = {});
KILN_API Op reduce_sum(const ReduceOptions& options = {});
KILN_API Op reduce_mean(const ReduceOptions& options = {});
KILN_API Op reduce_prod(const ReduceOptions& options = {});
KILN_API Op arg_max(const ArgOptions& options = {});
KILN_API Op arg_min(const ArgOptions& options = {});
KILN_API Op max_pool(const PoolOptions& options);
KILN_API Op average_pool(const PoolOptions& options, bool count_padding = false);
inline Op cumsum(const ScanOptions& options = {}) {
  return Op::named("cumsum", {{"axis", options.axis}, {"exclusive", options.exclusive}, {"reverse", options.reverse}});
}
inline Op cumprod(const ScanOptions& options = {}) {
  return Op::named("cumprod", {{"axis", options.axis}, {"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

inline Op top_k(const Dim& k, int axis = -1, bool largest = true) {
  return Op::named("top_k", {{"k", DimList{k}}, {"axis", axis}, {"largest", largest}});
}
inline Op sort(int axis = -1, bool largest = false) { return Op::named("sort", {{"axis", axis}, {"largest", largest}}); }
inline Op non_max_suppression() { return Op::named("non_max_suppression"); }

KILN_API Op matmul(const MatmulOptions& options = {});
inline Op matmul_integer() { return Op::named("matmul_integer"); }
KILN_API Op conv(const ConvOptions& options = {});
KILN_API Op conv_integer(const ConvOptions& options = {});
KILN_API Op conv_transpose(const ConvTransposeOptions& options = {});
KILN_API Op attention(const AttentionOptions& options = {});
KILN_API Op resize(const ResizeOptions& options);

inline Op softmax(int axis = -1) { return Op::named("softmax", {{"axis", axis}}); }
inline Op log_softmax(int axis = -1) { return Op::named("log_softmax", {{"axis", axis}}); }
inline Op layer_norm(const NormOptions& options = {}) {
  return Op::named("layer_norm", {{"axis", options.axis}, {"epsilon", options.epsilon}});
}
inline Op rms_norm(const NormOptions& options = {}) {
  return Op::named("rms_norm", {{"axis", options.axis}, {"epsilon", options.epsilon}});
}

inline Op neg() { return Op::named("neg"); }
inline Op abs() { return Op::named("abs"); }
inline Op relu() { return Op::named("relu"); }
inline Op exp() { return Op::named("exp"); }
inline Op log() { return Op::named("log"); }
inline Op sqrt() { return Op::named("sqrt"); }
inline Op rsqrt() { return Op::named("rsqrt"); }
inline Op erf() { return Op::named("erf"); }
inline Op tanh() { return Op::named("tanh"); }
inline Op sigmoid() { return Op::named("sigmoid"); }
inline Op floor() { return Op::named("floor"); }
inline Op ceil() { return Op::named("ceil"); }
inline Op round() { return Op::named("round"); }
KILN_API Op gelu(Approximation approximate = Approximation::none);
KILN_API Op clip(const ClipOptions& options);
inline Op logical_not() { return Op::named("not"); }

inline Op sin() { return Op::named("sin"); }
inline Op cos() { return Op::named("cos"); }
inline Op tan() { return Op::named("tan"); }
inline Op asin() { return Op::named("asin"); }
inline Op acos() { return Op::named("acos"); }
inline Op atan() { return Op::named("atan"); }
inline Op sinh() { return Op::named("sinh"); }
inline Op cosh() { return Op::named("cosh"); }
inline Op asinh() { return Op::named("asinh"); }
inline Op acosh() { return Op::named("acosh"); }
inline Op atanh() { return Op::named("atanh"); }

inline Op prelu() { return Op::named("prelu"); }
inline Op celu(double alpha = 1) { return Op::named("celu", {{"alpha", alpha}}); }
inline Op elu(double alpha = 1) { return Op::named("elu", {{"alpha", alpha}}); }
inline Op selu(double alpha = 1.6732632, double gamma = 1.050701) {
  return Op::named("selu", {{"alpha", alpha}, {"gamma", gamma}});
}
inline Op hard_sigmoid(double alpha = 0.2, double beta = 0.5) {
  return Op::named("hard_sigmoid", {{"alpha", alpha}, {"beta", beta}});
}
inline Op hard_swish() { return Op::named("hard_swish"); }
inline Op leaky_relu(double alpha = 0.01) { return Op::named("leaky_relu", {{"alpha", alpha}}); }
inline Op mish() { return Op::named("mish"); }
inline Op softplus() { return Op::named("softplus"); }
inline Op softsign() { return Op::named("softsign"); }
inline Op swish(double alpha = 1) { return Op::named("swish", {{"alpha", alpha}}); }
inline Op thresholded_relu(double alpha = 1) { return Op::named("thresholded_relu", {{"alpha", alpha}}); }

inline Op add() { return Op::named("add"); }
inline Op sub() { return Op::named("sub"); }
inline Op mul() { return Op::named("mul"); }
inline Op div() { return Op::named("div"); }
inline Op pow() { return Op::named("pow"); }
inline Op fmod() { return Op::named("fmod"); }
inline Op bitwise_and() { return Op::named("bitwise_and"); }
inline Op bitwise_or() { return Op::named("bitwise_or"); }
inline Op bitwise_xor() { return Op::named("bitwise_xor"); }
inline Op bitwise_not() { return Op::named("bitwise_not"); }
inline Op left_shift() { return Op::named("left_shift"); }
inline Op right_shift() { return Op::named("right_shift"); }
inline Op min() { return Op::named("min"); }
inline Op max() { return Op::named("max"); }
inline Op equal() { return Op::named("equal"); }
inline Op less() { return Op::named("less"); }
inline Op greater() { return Op::named("greater"); }
inline Op logical_and() { return Op::named("and"); }
inline Op logical_or() { return Op::named("or"); }
inline Op where() { return Op::named("where"); }

inline Op cast(DType dtype) { return Op::named("cast", {}, dtype); }
KILN_API Op bit_cast(DType dtype);
KILN_API Op quantize(const QuantizeOptions& options = {});
KILN_API Op dequantize(const DequantizeOptions& options = {});

// clang-format on
}  // namespace op
}  // namespace kiln
