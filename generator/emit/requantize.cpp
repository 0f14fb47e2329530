#include "generator/emit/requantize.h"

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/ir/requantize.h"

namespace kiln::emit {
namespace {

std::string table_rows(const std::vector<ir::ByteTable>& tables) {
  constexpr int per_line = 16;
  std::string text;
  for (const ir::ByteTable& table : tables) {
    text += "{\n";
    for (const auto* line = table.begin(); line != table.end(); line += per_line) {
      text += fmt::format("{},\n", fmt::join(line, line + per_line, ", "));
    }
    text += "},\n";
  }
  return text;
}

std::string by_table(const Nest& nest, ir::NodeId id, const std::string& value) {
  const DType type = nest.region().body[id].type;
  std::vector<ir::ByteTable> tables;
  const auto table_number = [&](const ir::Region& piece) -> std::int64_t {
    const ir::ByteTable table = ir::requantization_table(type, piece.body[id].requantization);
    if (std::ranges::count(tables, table) == 0) tables.push_back(table);
    return std::ranges::find(tables, table) - tables.begin();
  };
  const std::string number = nest.by_piece("TABLE", table_number);

  // A GPU serves work-items that read different constants one at a time.
  Kernel& kernel = nest.kernel();
  const bool is_local = !kernel.schedule().is_serial();
  kernel.size("TABLE_COUNT", count_of(tables));
  kernel.add_prologue(fill("tables", {{"rows", table_rows(tables)}, {"local", when(is_local)}}));
  return fmt::format("{}[{}][(uchar){}]", is_local ? "tables" : "TABLES", number, value);
}

std::string by_formula(const Scalars& scalars, ir::NodeId id, const std::string& value) {
  const Nest& nest = scalars.nest();
  const ir::Node& node = nest.region().body[id];
  const auto& [from, to, rounding] = node.requantization;
  const auto bits = [&](const std::string& name, auto Quantization::*member) {
    return nest.by_piece(name, [&](const ir::Region& piece) {
      return std::bit_cast<std::uint32_t>(piece.body[id].requantization.from.*member);
    });
  };
  const std::string function =
      nest.kernel().helpers().define("rescale", "rescale",
                                     {{"round", rounding == Rounding::half_even ? "rint" : "round"},
                                      {"real_quotient", scalars.helper("real_quotient")},
                                      {"to_scale", fmt::format("{:a}f", to.scale)}});
  return fmt::format("convert_{}_sat({}((long){} - (int)({}), as_float((uint)({}))) + {})",
                     cl_type(node.type), function, value, bits("FROM_ZERO_POINT", &Quantization::zero_point),
                     bits("FROM_SCALE_BITS", &Quantization::scale), to.zero_point);
}

}  // namespace

std::string requantize(const Scalars& scalars, ir::NodeId id) {
  const Nest& nest = scalars.nest();
  const std::string value = nest.name(nest.node(id).operands[0]);
  return bytes_of(nest.node(id).type) == 1 ? by_table(nest, id, value) : by_formula(scalars, id, value);
}

}  // namespace kiln::emit
