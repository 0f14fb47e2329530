#include "generator/emit/block_product.h"

#include <fmt/format.h>

#include "generator/base/dtype.h"
#include "generator/emit/features.h"
#include "generator/emit/syntax.h"

namespace kiln::emit {
namespace {

class BlockProductEmitter {
 public:
  BlockProductEmitter(const Scalars& scalars, const ProductShape& shape, const Tiling& tiling)
      : scalars_(scalars), shape_(shape), tiling_(tiling) {}

  std::string code(Values& values) const {
    values["tensor_cores"] = when(schedule_.product == BlockProduct::tensor_cores);
    if (schedule_.product == BlockProduct::tensor_cores) return on_tensor_cores(values);
    const bool broadcasts = schedule_.shuffle == 2;
    std::int64_t width = broadcasts ? kernel_.target().sub_group : 8;
    while (tiling_.block_columns.workers % width != 0) --width;
    kernel_.size("WAVE_WIDTH", width);
    kernel_.size("PAIR", tiling_.block_rows.workers % 2 == 0 && !broadcasts ? 2 : 1);
    kernel_.size("TERMS", schedule_.product == BlockProduct::dot ? dot_terms : 1);
    std::string code = schedule_.product == BlockProduct::half ? in_halves(values, broadcasts)
                                                               : term_by_term(values, broadcasts);
    if (!broadcasts) return code;
    return fmt::format("#if {}\nuint for_sub_group = 0;\n#endif\n{}", kernel_.use_sub_groups(true), code);
  }

 private:
  DType narrow_type(const ir::Factor& factor) const { return nest_.node(factor.narrow.value_or(0)).type; }

  std::string read_factors(Values values, bool broadcasts) const {
    const bool is_half = schedule_.product == BlockProduct::half;
    const std::string factor = is_half                                  ? "ushort"
                               : schedule_.product == BlockProduct::dot ? "uint"
                                                                        : values.at("sum");
    const auto read_runs = [&](const std::string& name, const std::string& size, const BlockSide& side) {
      const std::string run =
          fmt::format("*(const {0}{1}{2}*){4}({3}_reading, run * {5}_WORKERS * {5}_RUN, deep)",
                      schedule_.is_direct() ? "" : "__local ", factor,
                      side.run > 1 ? fmt::to_string(side.run) : "", name, values.at(name + "_place"), size);
      return side.run == 1 ? fmt::format("{}_factors[run] = {};", name, run)
                           : fmt::format("vstore{}({}, run, {}_factors);", side.run, run, name);
    };
    values.insert({{"factor", factor},
                   {"bits", is_half ? "ushort" : "uint"},
                   {"broadcast", broadcasts ? broadcast_function(kernel_) : ""},
                   {"has_sub_groups", broadcasts ? kernel_.use_sub_groups(true) : ""},
                   {"read_rows", read_runs("row", "ROW", tiling_.block_rows)},
                   {"read_columns", read_runs("column", "COLUMN", tiling_.block_columns)}});
    return fill("read_factors", values);
  }

  std::string term_by_term(const Values& values, bool broadcasts) const {
    const bool is_half = schedule_.product == BlockProduct::half;
    const auto factor = [&](const char* value) {
      return is_half ? scalars_.cast(DType::f32, DType::f16, value) : value;
    };
    const std::string multiply_add =
        schedule_.product == BlockProduct::dot
            ? dot_function(kernel_.helpers(), narrow_type(product_.rows), narrow_type(product_.columns))
        : is_real_ ? scalars_.helper("multiply_add")
                   : "";
    // Beside half arithmetic it seldom runs, and stays short.
    return fill("block_product", {{"unroll", is_half && !schedule_.is_direct() ? " 1" : ""},
                                  {"read_factors", read_factors(values, broadcasts)},
                                  {"multiply_add", multiply_add},
                                  {"row_factor", factor("row_factors[row]")},
                                  {"column_factor", factor("column_factors[column]")}});
  }

  std::string in_halves(const Values& values, bool broadcasts) const {
    return fill("half_product",
                {{"has_half", kernel_.helpers().macro_of(Feature::half)},
                 {"read_factors", read_factors(values, broadcasts)},
                 // Partial sums below this mean would lose more than a few thousandths.
                 {"least", kernel_.target().flushes_halves ? "0x1p-8f" : "0x1p-13f"},
                 {"or_is_outside",
                  schedule_.is_direct() ? "" : " || y * ROW_RUN >= rows || x * COLUMN_RUN >= columns"},
                 // Only some work-items of a sub-group may come here.
                 {"in_f32", term_by_term(values, false)}});
  }

  std::string on_tensor_cores(Values& values) const {
    const DType rows = narrow_type(product_.rows);
    const DType columns = narrow_type(product_.columns);
    kernel_.size("FRAGMENT_DEPTH", 32 / shape_.narrow_bytes);
    values["mma"] = multiply_fragments_function(kernel_.helpers(), rows, columns);
    for (const auto& [name, tile, type] :
         {std::tuple("row", &tiling_.rows, rows), std::tuple("column", &tiling_.columns, columns)}) {
      const std::string side = name;
      const bool turns = !tile->lines_run_in_depth;
      values["read_" + side + "s"] = read_fragments_function(kernel_.helpers(), turns);
      values[side + "_is_turned"] = when(turns);
      values[side + "_factor"] =
          scalars_.cast(nest_.node(product_.sum).type, type,
                        fmt::format("*{1}({0}_tiles + buffer, {0}, deep)", side, values.at(side + "_place")));
    }
    return fill("tensor_core_product", values);
  }

  const Scalars& scalars_;
  const ProductShape& shape_;
  const Tiling& tiling_;
  const Nest& nest_ = scalars_.nest();
  Kernel& kernel_ = nest_.kernel();
  const Schedule& schedule_ = kernel_.schedule();
  const ir::Contraction& product_ = shape_.contraction;
  const bool is_real_ = nest_.node(product_.sum).type == DType::f32;
};

}  // namespace

std::string block_product(const Scalars& scalars, const ProductShape& shape, const Tiling& tiling,
                          Values& values) {
  return BlockProductEmitter(scalars, shape, tiling).code(values);
}

}  // namespace kiln::emit
