// ONNX's attention and rotary embedding, and those that ONNX Runtime contributes.
#include <cmath>
#include <limits>

#include "generator/base/dtype.h"
#include "runtime/model/onnx/ops/heads.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

constexpr double hidden_score = -std::numeric_limits<double>::infinity();

/// The operands of Kiln's op, as a node's inputs and attributes add to them.
struct AttentionCall {
  const Extent& queries() const { return q.dims()[2]; }
  const Extent& keys() const { return k.dims()[2]; }

  void prepend(Expression past_k, Expression past_v) {
    k = joined({past_k, k}, 2);
    v = joined({past_v, v}, 2);
  }
  void show_only(Expression condition) { is_visible = is_visible ? *is_visible & condition : condition; }
  void add_bias(Expression more) { bias = bias ? *bias + more.cast(bias->dtype()) : more; }
  /// For a node in which the first query stands at `offset` among the keys.
  void show_up_to(Expression offset, std::int64_t ahead) {
    show_only(!(count_to(*q.t, queries(), 1) + offset + static_cast<double>(ahead) < count_to(*q.t, keys())));
  }
  void make_causal(const Extent& offset) {
    is_causal = offset + queries() == keys();
    if (!is_causal) show_up_to(amount(*q.t, offset), 0);
  }

  std::optional<Expression> mask() const {
    return is_visible && bias ? is_visible->choose(*bias, bias->number(hidden_score))
           : bias             ? bias
                              : is_visible;
  }
  Expression result() const {
    OpSpec op("attention");
    op.with("causal", is_causal).with("soft_cap", AttributeValue(soft_cap)).with("score_scale", scale);
    Values operands{q.id, k.id, v.id};
    if (const std::optional<Expression> both = mask()) operands.push_back(both->id);
    return q.with(q.t->apply(op, operands));
  }

  Expression q;
  Expression k;
  Expression v;
  std::optional<double> scale = {};
  double soft_cap = 0;
  bool is_causal = false;
  std::optional<Expression> is_visible = {};
  std::optional<Expression> bias = {};
};

/// ONNX Runtime writes 0 for the default.
std::optional<double> nonzero_scale(Translation& t) {
  const double scale = t.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

/// The scores after as many steps as the mode says: the product, the cap, the mask and the softmax.
Expression scores_after(AttentionCall call, std::int64_t mode) {
  Translation& t = *call.q.t;
  const Expression k = repeat_heads(call.k, floor_div(call.q.dims()[1], call.k.dims()[1]));
  const auto size = static_cast<double>(t.number(k.dims()[3], "the size of a head"));
  Expression scores = call.q.cast(DType::f32).times_matrix(k.cast(DType::f32).transpose({0, 1, 3, 2})) *
                      call.scale.value_or(1 / std::sqrt(size));
  if (mode >= 1 && call.soft_cap > 0) scores = (scores * (1 / call.soft_cap)).through("tanh") * call.soft_cap;
  if (mode < 2) return scores;
  if (call.is_causal) call.show_up_to(amount(t, call.keys() - call.queries()), 0);
  if (call.bias) scores = scores + call.bias->cast(DType::f32);
  if (call.is_visible) scores = call.is_visible->choose(scores, scores.number(hidden_score));
  if (mode == 2) return scores;
  const Expression sees_nothing =
      scores.reduce("reduce_max", {3}).through("equal", scores.number(hidden_score));
  return sees_nothing.choose(scores.number(0), scores.through("softmax"));
}

void add_padded_mask(AttentionCall& call, Expression mask) {
  const bool is_flag = mask.dtype() == DType::boolean;
  if (!is_flag && !is_float(mask.dtype())) mask = mask.cast(DType::f32);
  if (const Extents dims = mask.dims(); !dims.empty() && surely_below(dims.back(), call.keys())) {
    Extents missing = dims;
    missing.back() = call.keys() - dims.back();
    mask = joined({mask, mask.with(mask.t->filled(mask.dtype(), missing, is_flag ? 0 : hidden_score))}, -1);
  }
  is_flag ? call.show_only(mask) : call.add_bias(mask);
}

Values translate_attention(Translation& t) {
  const bool is_packed = t.dims(t.input(0)).size() == 3;
  const auto heads = [&](std::size_t position, const char* count) {
    t.skip(count);
    return is_packed ? split_heads(input_of(t, position, 3), count_attribute(t, count))
                     : input_of(t, position, 4);
  };
  AttentionCall call{heads(0, "q_num_heads"), heads(1, "kv_num_heads"), heads(2, "kv_num_heads"),
                     t.attribute<double>("scale"), t.real("softcap", 0)};
  call.v = call.v.cast(call.q.dtype());
  t.skip("softmax_precision");
  const Extent past = t.has_input(4) ? input_of(t, 4, 4).dims()[2] : 0;
  if (t.has_input(4)) call.prepend(input_of(t, 4), input_of(t, 5).cast(call.q.dtype()));
  if (t.has_input(3)) add_padded_mask(call, input_of(t, 3));

  Expression offset = amount(t, past);
  if (t.has_input(6)) {
    const Expression lengths =
        checked_lengths(input_of(t, 6, 1), call.keys()).reshape({call.q.dims()[0], 1, 1, 1});
    call.show_only(count_to(t, call.keys()) < lengths);
    offset = lengths - amount(t, call.queries());
  }
  if (t.integer("is_causal", 0) != 0) t.has_input(6) ? call.show_up_to(offset, 0) : call.make_causal(past);
  if (const std::int64_t ahead = t.integer("right_window_size", -1); ahead >= 0)
    call.show_up_to(offset, ahead);
  if (const std::int64_t back = t.integer("left_window_size", -1); back >= 0)
    call.show_only(
        !(count_to(t, call.keys()) + static_cast<double>(back) < count_to(t, call.queries(), 1) + offset));

  const std::int64_t mode = t.integer("qk_matmul_output_mode", 0);
  Values outputs{(is_packed ? merge_heads(call.result()) : call.result()).id, call.k.id,
                 call.v.cast(t.dtype(t.input(2))).id};
  if (t.wants_output(3)) outputs.push_back(scores_after(call, mode).cast(call.q.dtype()).id);
  return outputs;
}

/// Row b's past ends at `past[b]`, which may be before the tensor does, and the present has no such gap.
Expression without_gaps(Expression whole, Expression past, const Extent& room, const Extent& length) {
  Translation& t = *whole.t;
  const Extents& dims = whole.dims();
  const Expression places = count_to(t, length, 1);
  const Expression sources = (places < past).choose(places, places - past + amount(t, room));
  return whole.through(OpSpec("gather_nd").with("batch_dims", 2).with("out_of_range", "zero"),
                       sources.broadcast({dims[0], dims[1], length, 1}));
}

/// A state can only be appended to, so it takes no padding. The count of padded tokens is reported as a bad
/// index.
Expression whole_lengths(Expression lengths, const Extent& total) {
  const Expression all = amount(*lengths.t, total);
  return all + checked_lengths((all - lengths.cast(DType::i64)).through("abs"), 0);
}

Values translate_grouped_attention(Translation& t) {
  const std::int64_t heads = count_attribute(t, "num_heads");
  const std::int64_t shared = count_attribute(t, "kv_num_heads");
  if (t.integer("smooth_softmax", 0) > 0) leave_out("smooth_softmax is not supported");
  t.require("qk_output", 0);
  t.require("causal", 1);
  t.require("sliding_window_cache", 0);
  // It matters only with inputs that are not taken.
  t.skip("qk_norm_epsilon");
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (t.attribute<std::string>(name).value_or("NONE") != "NONE")
      leave_out("a quantized cache is not supported");
  }
  if (t.has_input(11)) leave_out("head_sink is not supported");
  const bool is_packed = !t.has_input(1);
  const Expression first = split_heads(input_of(t, 0, 3), is_packed ? heads + 2 * shared : heads);
  const Extent batch = first.dims()[0];
  const Extent fresh = first.dims()[2];
  const Extents total = t.baked_extents(6);
  if (total.size() != 1) refuse("its total length must be one number");

  // A first prompt may have padding at its end, and a later step has it in its past.
  const Expression ends = (t.keeps_state() ? whole_lengths : checked_lengths)(input_of(t, 5) + 1, total[0])
                              .reshape({batch, 1, 1, 1});
  const Expression past =
      amount(t, total[0]).through("equal", amount(t, fresh)).choose(ends.number(0), ends - amount(t, fresh));
  const bool is_interleaved = t.integer("rotary_interleaved", 0) != 0;
  const auto rotated = [&](Expression x) {
    if (t.integer("do_rotary", 0) == 0) return x;
    const Expression positions =
        t.has_input(9) ? input_of(t, 9, 2) : past.reshape({batch, 1}) + count_to(t, fresh);
    return rotate_heads(x, input_of(t, 7, 2), input_of(t, 8, 2), positions, is_interleaved);
  };
  const auto own = [&](std::size_t position) {
    const std::int64_t start = heads + static_cast<std::int64_t>(position - 1) * shared;
    return is_packed ? first.slice(1, start, start + shared) : split_heads(input_of(t, position, 3), shared);
  };
  AttentionCall call{rotated(first.slice(1, 0, heads)),
                     rotated(own(1)),
                     own(2),
                     nonzero_scale(t),
                     t.real("softcap", 0),
                     true};
  const Extent room = t.has_input(3) ? input_of(t, 3, 4).dims()[2] : 0;
  const Expression fresh_v = call.v;
  if (t.has_input(3)) call.prepend(input_of(t, 3), input_of(t, 4));

  const Expression keys = count_to(t, call.keys());
  const Expression is_past = keys < amount(t, room);
  const Expression positions = is_past.choose(keys, keys - amount(t, room) + past);
  call.show_only(positions < is_past.choose(past, ends));
  if (const std::int64_t window = t.integer("local_window_size", -1); window > 0)
    call.show_only(count_to(t, fresh, 1) + past < positions + static_cast<double>(window));
  if (t.has_input(10)) {
    const Expression bias = input_of(t, 10, 4);
    const Extents& dims = bias.dims();
    call.add_bias(bias.broadcast({batch, dims[1], dims[2], dims[3]})
                      .through(OpSpec("gather_elements").with("axis", 3).with("out_of_range", "zero"),
                               positions.broadcast({batch, dims[1], dims[2], call.keys()})));
  }
  if (t.keeps_state()) {
    t.assume_equal(total[0], call.keys());
    return {merge_heads(call.result()).id, call.k.id, call.v.id};
  }
  const Extent length = larger(total[0], room);
  const Expression present_v = without_gaps(call.v, past, room, length);
  // The unused part of a cache may hold NaNs, which a weight of 0 would not hide. The present has none.
  if (t.has_input(3)) call.v = joined({present_v.slice(2, 0, room), fresh_v}, 2);
  return {merge_heads(call.result()).id, without_gaps(call.k, past, room, length).id, present_v.id};
}

/// Lengths as [batch], or flags as [batch, keys] or [batch, queries, keys].
void add_key_padding(AttentionCall& call, std::size_t position) {
  Translation& t = *call.q.t;
  const double filter = t.real("mask_filter_value", -10000);
  if (!t.has_input(position)) return;
  const Expression mask = input_of(t, position).cast(DType::i64);
  const Extents& dims = mask.dims();
  if (dims.empty() || dims.size() > 3 || !may_equal(dims[0], call.q.dims()[0]))
    leave_out("a mask with the dims [{}] is not supported", fmt::join(dims, ", "));
  const Expression is_kept =
      dims.size() == 1
          ? count_to(t, call.keys()) < mask.reshape({dims[0], 1, 1, 1})
          : mask.number(0) < mask.reshape({dims[0], 1, dims.size() == 3 ? dims[1] : 1, dims.back()});
  const Expression zero = mask.with(t.filled(DType::f32, {}, 0.0));
  call.add_bias(is_kept.choose(zero, zero.number(filter)));
}

Values translate_multi_head_attention(Translation& t) {
  const std::int64_t heads = count_attribute(t, "num_heads");
  if (t.dims(t.input(0)).size() != 3 || !t.has_input(2))
    leave_out("packed queries, keys or values are not supported");
  Extent start = 0;
  const auto biased = [&](std::size_t position) {
    const Expression x = input_of(t, position);
    if (x.dims().size() != 3 || !t.has_input(3)) return split_heads(x, heads);
    const Extent first = std::exchange(start, start + x.dims()[2]);
    return split_heads(x + input_of(t, 3, 1).slice(0, first, start), heads);
  };
  AttentionCall call{biased(0), biased(1), biased(2), nonzero_scale(t)};
  const Extent past = t.has_input(6) ? input_of(t, 6, 4).dims()[2] : 0;
  if (t.has_input(6)) call.prepend(input_of(t, 6), input_of(t, 7));
  add_key_padding(call, 4);
  if (t.has_input(5)) call.add_bias(input_of(t, 5));
  if (t.integer("unidirectional", 0) != 0) call.make_causal(past);
  return {merge_heads(call.result()).id, call.k.id, call.v.id};
}

Values translate_projected_attention(Translation& t) {
  const std::int64_t heads = count_attribute(t, "num_heads");
  t.require("do_rotary", 0);
  t.require("past_present_share_buffer", 0);
  Expression all = input_of(t, 0, 3).times_matrix(input_of(t, 1, 2));
  if (t.has_input(2)) all = all + input_of(t, 2, 1);
  OpSpec split = OpSpec("split").with("axis", 2);
  const std::optional<Dims> sizes = t.attribute<Dims>("qkv_hidden_sizes");
  const Values parts = t.apply_many(sizes ? split.with("sizes", *sizes) : split.with("count", 3), {all.id});
  if (parts.size() != 3) refuse("qkv_hidden_sizes must have 3 entries");
  const auto part = [&](int position) { return split_heads(all.with(parts[position]), heads); };
  AttentionCall call{part(0), part(1), part(2), nonzero_scale(t)};
  const Extent past = t.has_input(4) ? input_of(t, 4, 5).dims()[3] : 0;
  if (t.has_input(4)) call.prepend(input_of(t, 4).at(0, 0), input_of(t, 4).at(0, 1));
  add_key_padding(call, 3);
  if (t.has_input(5)) call.add_bias(input_of(t, 5));
  if (t.integer("unidirectional", 0) != 0) call.make_causal(past);
  Values outputs{merge_heads(call.result()).id};
  Extents stacked = call.k.dims();
  stacked.insert(stacked.begin(), 1);
  if (t.wants_output(1)) outputs.push_back(joined({call.k.reshape(stacked), call.v.reshape(stacked)}, 0).id);
  return outputs;
}

/// The inputs of the two forms differ in their order.
Values translate_rotary(Translation& t, std::size_t first_table, std::size_t positions_at) {
  const Expression given = input_of(t, 0);
  const Expression cosines = input_of(t, first_table);
  if (cosines.dims().empty() || given.dims().empty()) refuse("its input and its tables must have axes");
  if (t.real("scale", 1) != 1) leave_out("a scale other than 1 is not supported");
  std::int64_t heads = t.integer("num_heads", 0);
  if (heads < 1 && given.dims().size() == 3)
    heads = std::max<std::int64_t>(
        t.number(floor_div(given.dims()[2], 2 * cosines.dims().back()), "the count of heads"), 1);
  const Expression x = split_heads(given, heads);
  const std::int64_t rotated = t.integer("rotary_embedding_dim", 0);
  const auto table = [&](std::size_t position) {
    return rotated > 0 ? input_of(t, position).slice(-1, 0, rotated / 2) : input_of(t, position);
  };
  const bool is_interleaved = t.integer("interleaved", 0) != 0;
  const auto finished = [&](Expression turned) {
    return Values{(given.dims().size() == 3 ? merge_heads(turned) : turned).id};
  };
  if (!t.has_input(positions_at))
    return finished(rotate_heads(x, table(first_table), table(first_table + 1), is_interleaved));
  Expression positions = input_of(t, positions_at);
  // One number is the position of the first token.
  if (positions.dims().size() < 2)
    positions = positions.cast(DType::i64).reshape({1, 1}) + count_to(t, x.dims()[2]);
  return finished(rotate_heads(x, table(first_table), table(first_table + 1), positions, is_interleaved));
}

}  // namespace

std::vector<OnnxOp> attention_ops() {
  return {{"Attention", 23, 7, translate_attention},
          {"RotaryEmbedding", 23, 4, [](Translation& t) { return translate_rotary(t, 1, 3); }},
          {"com.microsoft.Attention", 1, 6, translate_projected_attention},
          {"com.microsoft.GroupQueryAttention", 1, 12, translate_grouped_attention},
          {"com.microsoft.MultiHeadAttention", 1, 8, translate_multi_head_attention},
          {"com.microsoft.RotaryEmbedding", 1, 4, [](Translation& t) {
             t.require("is_packed_batching", 0);
             return translate_rotary(t, 2, 1);
           }}};
}

}  // namespace kiln::importer
