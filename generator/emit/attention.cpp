// Attention: query by query, in tiles, or on tensor cores.
#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/algorithm.h"
#include "generator/emit/features.h"
#include "generator/emit/syntax.h"
#include "generator/schedule/attention_rules.h"
#include "generator/schedule/geometry.h"

namespace kiln::emit {
namespace {

using ir::Attention;

/// Keys or values, as the templates name their parts.
struct Lines {
  int operand;
  const char* name;
  const char* tile;
  const char* along;
  const char* size;
  const char* width;
};
constexpr Lines query_lines{Attention::q, "q", "queries", "depth", "DEPTH", "TILE_DEPTH"};
constexpr Lines key_lines{Attention::k, "k", "keys", "depth", "DEPTH", "TILE_DEPTH"};
constexpr Lines value_lines{Attention::v, "v", "values", "column", "COLUMNS", "TILE_COLUMNS"};

class AttentionEmitter : AlgorithmParts {
 public:
  AttentionEmitter(Kernel& owner, const ir::Family& family)
      : AlgorithmParts(owner, family,
                       {{"batch", "BATCH"},
                        {"head", "HEADS"},
                        {"share", "SHARES"},
                        {"query", "QUERIES"},
                        {"key", "KEYS"},
                        {"past", "PAST"},
                        {"fresh", "FRESH"},
                        {"depth", "DEPTH"},
                        {"column", "COLUMNS"}},
                       {"q", "k", "v", "past_k", "past_v", "mask", "scale", "cap"}) {}

  std::string code() {
    for (const std::string name : {"k", "v"})
      values[name] = from_either(values["past_" + name], values[name]);
    for (const char* name : {"q", "k", "v"}) values[name] = widened(type(), values[name]);
    const ir::Node& mask = region.operand(Attention::mask);
    const bool is_flag = mask.type == DType::boolean;
    values["mask"] = widened(mask.type, values["mask"]);
    values["causal"] = when(region.operand(Attention::causal).bits != 0);
    values["counts"] = region.operand(Attention::nan_to_zero).bits != 0 ? "> 0" : "!= 0";
    values["tanh"] = region.operand(Attention::cap).bits != 0 ? scalars.helper("bounded_tanh") : "";
    values["hides"] = when(is_flag && (mask.op == ir::Op::load || mask.bits == 0));
    values["adds"] = when(!is_flag);
    values["decay"] = scalars.helper("decay");
    values["multiply_add"] = scalars.helper("multiply_add");
    values["answer"] = is_half(type()) ? scalars.cast(type(), DType::f32, "answer") : "as_uint(answer)";
    values["finish_score"] = fill("attention_score", values);
    kernel.constant("ROWS", rows_);
    if (schedule.rows == 0) return query_by_query();

    const AttentionTiles tiles(region, schedule);
    for (const auto& [name, size] :
         std::initializer_list<std::pair<const char*, std::int64_t>>{{"TILE_ROWS", schedule.rows},
                                                                     {"TILE_KEYS", schedule.columns},
                                                                     {"BLOCK_ROWS", schedule.block_rows},
                                                                     {"BLOCK_KEYS", schedule.block_columns},
                                                                     {"KEY_WORKERS", tiles.key_workers},
                                                                     {"TILE_DEPTH", tiles.depth},
                                                                     {"TILE_COLUMNS", tiles.columns}})
      kernel.size(name, size);
    kernel.constant("ROW_TILES", ceil_div(rows_, schedule.rows));
    kernel.set_groups(heads_ * ceil_div(rows_, schedule.rows) * any_of(extent(Attention::column)));
    return schedule.product == BlockProduct::tensor_cores ? on_tensor_cores() : in_tiles(tiles);
  }

 private:
  bool has_past() const { return extent(Attention::past) != 0; }
  std::string from_either(const std::string& past, const std::string& fresh) const {
    return has_past() ? fmt::format("(key < PAST ? {} : {})", past, fresh) : fresh;
  }
  std::string widened(DType dtype, const std::string& value) const {
    return is_half(dtype) ? scalars.cast(DType::f32, dtype, value) : value;
  }

  /// A pointer to the operand's element, for words of these lanes.
  std::string place_of(const Lines& lines, std::int64_t lanes) const {
    const auto place = [&](int operand) {
      kernel.require_alignment(region.operand(operand).access.buffer, lanes * bytes_of(type()));
      return "&" + element(region.node().operands[operand]);
    };
    const std::string fresh = place(lines.operand);
    const bool is_joined = has_past() && lines.operand != Attention::q;
    return is_joined ? from_either(place(lines.operand + Attention::past_k - Attention::k), fresh) : fresh;
  }

  std::string query_by_query() {
    kernel.size("LANES", schedule.lanes);
    kernel.size("TURNS", schedule.depth);
    const Extent runs = ceil_div(extent(Attention::column), schedule.lanes * schedule.items);
    kernel.constant("RUNS", runs);
    kernel.set_groups(heads_ * rows_ * runs);
    values["unroll_depth"] = schedule.is_serial() ? "1" : "8";
    values["unroll_items"] = fmt::to_string(schedule.is_serial() ? 1 : schedule.items);
    return fill("attention_row", values);
  }

  /// A vector of floats from the index `along` on, with zeros past the head's size.
  std::string floats_of(const Lines& lines) const {
    const std::string vector = values.at("vector");
    if (schedule.vector != 4 || !lies_in_words(region, lines.operand, 4)) {
      return cl_vector(vector, schedule.vector, [&](std::int64_t lane) {
        const std::string index = fmt::format("({} + {})", lines.along, lane);
        return fmt::format("{} < {} ? {} : 0", index, lines.size,
                           renamed(values.at(lines.name), {{lines.along, index}}));
      });
    }
    std::vector<std::string> lanes;
    for (const char* bits :
         {"(ushort)word.x", "(ushort)(word.x >> 16)", "(ushort)word.y", "(ushort)(word.y >> 16)"})
      lanes.push_back(widened(type(), bits));
    const std::string load =
        kernel.helpers().define(fmt::format("load_{}_as_floats", name_of(type())), "load_floats",
                                {{"stored", cl_type(type())},
                                 {"narrow", when(is_half(type()))},
                                 {"lanes", fmt::to_string(fmt::join(lanes, ", "))}});
    return fmt::format("{} < {} ? {}({}, aligned) : (float4)(0)", lines.along, lines.size, load,
                       place_of(lines, 4));
  }

  std::string in_tiles(const AttentionTiles& tiles) {
    const bool is_serial = schedule.vector > 4;
    values["vector"] = fmt::format("float{}", schedule.vector);
    values["store_vector"] = fmt::format("vstore{}", schedule.vector);
    values["serial"] = when(is_serial);
    values["q_vector"] = floats_of(query_lines);
    const auto turns = [&](std::int64_t width) {
      return ceil_div(schedule.columns * width / schedule.vector, schedule.group);
    };
    const auto fetch = [&](const Lines& lines, const char* first) {
      const bool is_keys = lines.operand == Attention::k;
      const std::string target =
          is_serial ? fmt::format("lines[slot / ({0} / VECTOR)][slot % ({0} / VECTOR)]", lines.width)
                    : fmt::format("next_{}[turn]", lines.tile);
      const std::int64_t count = turns(is_keys ? tiles.depth : tiles.columns);
      return fill("attention_fetch", {{"index", kernel.index_type()},
                                      {"turns", kernel.size(is_keys ? "KEY_TURNS" : "VALUE_TURNS", count)},
                                      {"unroll", fmt::to_string(is_serial ? 1 : count)},
                                      {"first", first},
                                      {"width", lines.width},
                                      {"along", lines.along},
                                      {"target", target},
                                      {"vector", floats_of(lines)}});
    };
    kernel.size("LINE", std::max(tiles.depth, tiles.columns));
    values["barrier"] = is_serial ? "" : "barrier(CLK_LOCAL_MEM_FENCE);";
    values["fetch_first_keys"] = fetch(key_lines, "0");
    values["fetch_keys"] = fetch(key_lines, "first_key");
    values["fetch_next_keys"] = fetch(key_lines, "first_key + TILE_KEYS");
    values["fetch_values"] = fetch(value_lines, "first_key");
    return fill("attention_tiles", values);
  }

  std::string on_tensor_cores() {
    Helpers& helpers = kernel.helpers();
    const std::string name(name_of(type()));
    const auto copy = [&](const Lines& lines, const char* first) {
      return fill("attention_copy", {{"index", kernel.index_type()},
                                     {"first", first},
                                     {"tile", lines.tile},
                                     {"along", lines.along},
                                     {"size", lines.size},
                                     {"width", lines.width},
                                     {"source", place_of(lines, 8)},
                                     {"copy", copy_async_function(helpers, word_bytes)}});
    };
    const auto join = [&](const char* numbers, const char* combined) {
      const std::string swap = swap_function(helpers, "float");
      return fill("attention_join", {{"numbers", numbers}, {"combined", combined}, {"swap", swap}});
    };
    kernel.require_alignment(region.store().access.buffer, 4);
    values["q_place"] = place_of(query_lines, 2);
    values["copy_first_keys"] = copy(key_lines, "0");
    values["copy_values"] = copy(value_lines, "first_key");
    values["copy_next_keys"] = copy(key_lines, "first_key + TILE_KEYS");
    values["wait"] = wait_for_copies_function(helpers, 0);
    values["read"] = read_fragments_function(helpers, false);
    values["read_turned"] = read_fragments_function(helpers, true);
    values["mma"] = multiply_fragments_function(helpers, type(), type());
    values["pack"] = helpers.define("pack_" + name + "_pair", "pack_halves",
                                    {{"type", name},
                                     {"low", scalars.cast(type(), DType::f32, "pair[0]")},
                                     {"high", scalars.cast(type(), DType::f32, "pair[1]")}});
    values["staged_key"] = widened(type(), "keys[key][depth]");
    values["staged_value"] = widened(type(), "values[key][column]");
    values["join_peaks"] = join("highers", "fmax(own, other)");
    values["join_totals"] = join("totals", "own + other");
    values["is_plain"] = (values["tanh"] + values["hides"] + values["adds"]).empty() ? "true" : "false";
    return fill("attention_fragments", values);
  }

  const Extent heads_ = extent(Attention::batch) * extent(Attention::head);
  const Extent rows_ = extent(Attention::query) * extent(Attention::share);
};

}  // namespace

std::string attention(Kernel& kernel, const ir::Family& family) {
  return AttentionEmitter(kernel, family).code();
}

}  // namespace kiln::emit
