// The layers beside attention that ONNX Runtime's optimizers and its model builder write.
#include "runtime/model/onnx/ops/nibbles.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

ValueId normalized(Translation& t, const char* type, const Values& operands, double epsilon) {
  const OpSpec op = OpSpec(type)
                        .with("axis", t.integer("axis", -1))
                        .with("epsilon", AttributeValue(t.real("epsilon", epsilon)));
  return t.apply(op, operands);
}

Values translate_simplified_norm(Translation& t) {
  t.skip("stash_type");
  return {t.cast(normalized(t, "rms_norm", t.all_inputs(), 1e-5), t.dtype(t.input(1)))};
}

OnnxOp skip_norm(std::string_view name, bool centres) {
  const std::size_t bias = centres ? 4 : 3;
  return {name, 1, bias + 1, [=](Translation& t) -> Values {
            if (t.wants_output(1) || t.wants_output(2))
              leave_out("its mean and its deviation are not supported");
            Expression sum = input_of(t, 0) + input_of(t, 1);
            if (t.has_input(bias)) sum = sum + input_of(t, bias);
            Values operands{sum.id, t.input(2)};
            if (centres && t.has_input(3)) operands.push_back(t.input(3));
            return {normalized(t, centres ? "layer_norm" : "rms_norm", operands, 1e-12), -1, -1, sum.id};
          }};
}

Values translate_embedding_norm(Translation& t) {
  t.skip("mask_index_type");
  const Expression ids = input_of(t, 0, 2);
  const Expression positions = t.has_input(8) ? input_of(t, 8) : count_to(t, ids.dims()[1]);
  Expression sum = input_of(t, 2).through("gather", ids) + input_of(t, 3).through("gather", positions);
  if (t.has_input(1)) sum = sum + input_of(t, 4).through("gather", input_of(t, 1));
  const ValueId lengths = t.has_input(7) ? t.reduce("reduce_sum", t.input(7), {1}, false)
                                         : t.filled(DType::i32, {ids.dims()[0]}, 0.0);
  return {normalized(t, "layer_norm", {sum.id, t.input(5), t.input(6)}, 1e-12), lengths, sum.id};
}

OnnxOp biased_gelu(std::string_view name, const char* approximate) {
  return {name, 1, 2, [=](Translation& t) -> Values {
            const Expression x = t.has_input(1) ? input_of(t, 0) + input_of(t, 1) : input_of(t, 0);
            return {x.through(OpSpec("gelu").with("approximate", approximate)).id};
          }};
}

Values translate_fused_matmul(Translation& t) {
  t.require("transBatchA", 0);
  t.require("transBatchB", 0);
  const auto factor = [&](std::size_t position, const char* attribute) {
    const Expression x = input_of(t, position);
    Dims perm = axes_between(0, x.dims().size());
    if (t.integer(attribute, 0) == 0 || perm.size() < 2) return x;
    std::swap(perm.back(), perm.end()[-2]);
    return x.transpose(perm);
  };
  const Expression a = factor(0, "transA");
  return {(a.times_matrix(factor(1, "transB")) * t.real("alpha", 1)).id};
}

/// Bytes in blocks along the last axis, with a scale for each block.
Expression dequantized_blocks(Translation& t, Expression bytes, Expression scales,
                              std::optional<Expression> zero_points) {
  const std::int64_t bits = t.integer("bits", 4);
  if (bits != 4 && bits != 8) leave_out("bits={} is not supported", bits);
  if (zero_points && zero_points->dtype() != DType::u8)
    leave_out("zero points that are not u8 are not supported");
  OpSpec op = OpSpec("dequantize")
                  .with("axis", std::int64_t{-1})
                  .with("block_size", count_attribute(t, "block_size", 128));
  if (bits == 4) op.with("bits", bits);
  Values operands{bytes.id, scales.id};
  if (zero_points || bits == 8)
    operands.push_back(zero_points ? zero_points->id : t.filled(DType::u8, scales.dims(), 128.0));
  return bytes.with(t.apply(op, operands));
}

Values translate_matmul_n_bits(Translation& t) {
  // It allows the activations to be rounded, and does not ask for that.
  t.skip("accuracy_level");
  t.require("weight_prepacked", 0);
  if (t.has_input(4)) leave_out("g_idx is not supported");
  const std::int64_t outputs = count_attribute(t, "N");
  const auto rows = [&](std::size_t position) {
    const Expression x = input_of(t, position);
    return x.reshape({outputs, floor_div(product_of(x.dims()), outputs)});
  };
  const Expression weights =
      dequantized_blocks(t, rows(1), rows(2), t.has_input(3) ? std::optional(rows(3)) : std::nullopt);
  // Where the last block is not full, zeros cost less than cutting the weights short does.
  Expression x = input_of(t, 0);
  const std::int64_t depth = count_attribute(t, "K");
  if (x.dims().empty()) refuse("its input must have an axis to sum over");
  t.assume_equal(x.dims().back(), depth);
  Extents after(x.dims().size());
  after.back() = t.number(weights.dims()[1] - depth, "the size of its weights");
  if (after.back().number() < 0) refuse("its weights have {} steps, and K is {}", weights.dims()[1], depth);
  if (after.back() != 0)
    x = x.through(OpSpec("pad").with("before", Extents(after.size())).with("after", after));
  const Expression product = x.times_matrix(weights.transpose({1, 0}));
  return {(t.has_input(5) ? product + input_of(t, 5) : product).id};
}

Values translate_block_gather(Translation& t) {
  const std::size_t rank = t.dims(t.input(0)).size();
  const std::int64_t axis = wrap_axis(t.integer("gather_axis", 0), rank);
  const std::int64_t blocks = wrap_axis(t.integer("quantize_axis", 1), rank);
  const bool has_levels = is_4_bit(t.shape(t.input(0)).element);
  if ((!has_levels && t.dtype(t.input(0)) != DType::u8) || blocks + 1 != std::ssize(t.dims(t.input(0))) ||
      axis == blocks)
    leave_out("it is supported for blocks along the last axis, gathered along another");
  const auto gathered = [&](std::size_t position) {
    const std::optional<Expression> table =
        has_levels && position != 2 ? level_pairs(t, position) : input_of(t, position);
    if (!table) leave_out("an odd count of 4-bit values in a row is not supported");
    return table->through(OpSpec("gather").with("axis", axis), input_of(t, 1));
  };
  const Expression bytes = gathered(0);
  const Expression scales = gathered(2);
  std::optional<Expression> zero_points = t.has_input(3) ? std::optional(gathered(3)) : std::nullopt;
  if (has_levels && !zero_points) zero_points = common_zero_points(t, scales);
  return {dequantized_blocks(t, bytes, scales, zero_points).id};
}

}  // namespace

std::vector<OnnxOp> transformer_ops() {
  return {{"SimplifiedLayerNormalization", 1, 2, translate_simplified_norm},
          skip_norm("com.microsoft.SkipLayerNormalization", true),
          skip_norm("com.microsoft.SkipSimplifiedLayerNormalization", false),
          {"com.microsoft.EmbedLayerNormalization", 1, 9, translate_embedding_norm},
          biased_gelu("com.microsoft.BiasGelu", "none"),
          biased_gelu("com.microsoft.FastGelu", "tanh"),
          biased_gelu("com.microsoft.Gelu", "none"),
          {"com.microsoft.QuickGelu", 1, 1,
           [](Translation& t) -> Values {
             return {t.apply(OpSpec("swish").with("alpha", AttributeValue(t.real("alpha", 1.702))),
                             {t.input(0)})};
           }},
          {"com.microsoft.FusedMatMul", 1, 2, translate_fused_matmul},
          {"com.microsoft.GatherBlockQuantized", 1, 4, translate_block_gather},
          {"com.microsoft.MatMulNBits", 1, 6, translate_matmul_n_bits}};
}

}  // namespace kiln::importer
