#include "tools/tuning/skeleton_cases.h"

namespace kiln::tools {

std::vector<SkeletonCase> algorithm_cases() {
  using enum DType;
  const auto attention = [](DType dtype, std::int64_t queries, const TensorType& mask) {
    const TensorType keys{dtype, {1, 1, 70, 6}};
    return Descriptor::of(op::attention({.causal = true}), {{dtype, {1, 2, queries, 6}}, keys, keys, mask});
  };
  const auto on_tensor_cores = [](DType dtype, bool is_causal) {
    const TensorType keys{dtype, {1, 1, 70, 24}};
    return Descriptor::of(op::attention({.causal = is_causal}), {{dtype, {1, 2, 19, 24}}, keys, keys});
  };
  return {
      {"attention_fragments", "nvidia", "", "seen_by_all", on_tensor_cores(f16, true)},
      {"attention_in_words", "generic", "", "as_floats", on_tensor_cores(bf16, false)},
      {"attention_row", "generic", "", "partial_sums", attention(f32, 1, {boolean, {70}})},
      {"attention_tiles", "generic", "", "four[each", attention(f16, 9, {f32, {9, 70}})},
      {"serial_attention", "cpu", "", "float8 terms", attention(f32, 9, {boolean, {70}})},
      {"scan_together", "generic", "", "carried", Descriptor::of(op::cumsum({1}), {{i32, {2, 300}}})},
      {"scan_side_by_side", "generic", "", "line / INNER",
       Descriptor::of(op::cumsum({0, true, true}), {{i16, {5, 70}}})},
      {"sort", "generic", "", "is_before", Descriptor::of(op::top_k(5), {{i8, {2, 75}}})},
      {"scatter", "generic", "", "OWNERS",
       Descriptor::of(op::scatter_elements({0, ScatterReduction::add, OutOfRange::clamp}),
                      {{i32, {9, 5}}, {i8, {20, 5}}, {i32, {20, 5}}})},
      {"suppress", "generic", "", "left_to_keep",
       Descriptor::of(op::non_max_suppression(),
                      {{f16, {1, 40, 4}}, {f32, {1, 2, 40}}, {u8, {}}, {f32, {}}})},
  };
}

}  // namespace kiln::tools
