#include "generator/emit/features.h"

#include <fmt/format.h>

#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/schedule/geometry.h"

namespace kiln::emit {

std::string swap_function(Helpers& helpers, const std::string& type) {
  Values values{{"has_sub_groups", helpers.macro_of(Feature::sub_groups)}};
  values.insert({{"swap_bits", helpers.define("swap_bits", "swap_bits", values)},
                 {"type", type},
                 {"long", when(type.ends_with("long"))}});
  return helpers.define("swap_" + type, "swap", values);
}

std::string broadcast_function(Kernel& kernel) {
  return kernel.helpers().define("broadcast_bits", "broadcast",
                                 {{"has_sub_groups", kernel.use_sub_groups(true)},
                                  {"width", fmt::to_string(kernel.target().sub_group)}});
}

std::string dot_function(Helpers& helpers, DType left, DType right) {
  const auto sign = [](DType type) { return type == DType::i8 ? "s" : "u"; };
  return helpers.define(fmt::format("add_dot_{}{}", sign(left), sign(right)), "add_dot",
                        {{"has_dot_products", helpers.macro_of(Feature::dot_products)},
                         {"left", sign(left)},
                         {"right", sign(right)},
                         {"left_type", cl_type(left)},
                         {"right_type", cl_type(right)},
                         {"result", left == DType::u8 && right == DType::u8 ? "uint" : "int"}});
}

std::string copy_async_function(Helpers& helpers, std::int64_t bytes) {
  return helpers.define(fmt::format("copy_async_{}", bytes), "copy_async",
                        {{"bytes", fmt::to_string(bytes)},
                         {"word", cl_word(bytes)},
                         {"cache", bytes == word_bytes ? "cg" : "ca"}});
}

std::string wait_for_copies_function(Helpers& helpers, std::int64_t pending) {
  return helpers.define("wait_for_copies", "wait_for_copies", {{"pending", fmt::to_string(pending)}});
}

std::string read_fragments_function(Helpers& helpers, bool turns) {
  return helpers.define(turns ? "read_turned_fragments" : "read_fragments", "read_fragments",
                        {{"turn", turns ? ".trans" : ""}});
}

std::string multiply_fragments_function(Helpers& helpers, DType rows, DType columns) {
  const auto spelled = [](DType type) { return type == DType::i8 ? "s8" : name_of(type); };
  const bool is_real = is_float(rows);
  const std::string shape = fmt::format("m16n8k{0}.row.col.{1}.{2}.{3}.{1}", 32 / bytes_of(rows),
                                        is_real ? "f32" : "s32", spelled(rows), spelled(columns));
  return helpers.define(
      "multiply_fragments", "multiply_fragments",
      {{"sum", is_real ? "float" : "int"}, {"register", is_real ? "f" : "r"}, {"shape", shape}});
}

}  // namespace kiln::emit
