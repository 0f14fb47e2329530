// The skeletons of ir/algorithms.h. A template declares the loops' indices under their names, and reads an
// operand at those as `${name}`.
#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/scalar.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/algorithm_rules.h"

namespace kiln::emit {
namespace {

class AlgorithmEmitter {
 public:
  AlgorithmEmitter(Kernel& kernel, const ir::Family& family)
      : kernel_(kernel),
        schedule_(kernel.schedule()),
        nest_(kernel, family),
        scalars_(nest_),
        region_{family.pieces.front()} {}

  std::string code() {
    switch (region_.algorithm()) {
      case ir::Algorithm::attention: return attention();
      case ir::Algorithm::scan: return scan();
      case ir::Algorithm::sort: return sort();
      case ir::Algorithm::scatter: return scatter();
      case ir::Algorithm::suppress: break;
    }
    return suppress();
  }

 private:
  /// A loop's index, and the constant that holds its extent.
  using LoopNames = std::pair<std::string, std::string>;

  void name_parts(const std::vector<LoopNames>& loops, const std::vector<std::string>& operands) {
    Renames indices;
    for (int loop = 0; loop < count_of(loops); ++loop) {
      indices[Nest::index(loop)] = loops[loop].first;
      kernel_.constant(loops[loop].second, region_.extent(loop));
    }
    for (int position = 0; position < count_of(operands); ++position) {
      const ir::NodeId id = region_.node().operands[position];
      const DType type = nest_.node(id).type;
      const std::string value = renamed(scalars_.expression(id), indices);
      const bool widens = is_half(type) && region_.algorithm() == ir::Algorithm::attention;
      values_[operands[position]] = widens ? scalars_.cast(DType::f32, type, value) : value;
    }
    values_["index"] = kernel_.index_type();
    values_["type"] = Scalars::type(type());
    values_["stored"] = cl_type(type());
    values_["result"] = renamed(nest_.element(ir::last_node(region_.region)), indices);
  }

  DType type() const { return region_.node().type; }
  const Extent& extent(int loop) const { return region_.extent(loop); }
  std::string combined(const std::string& older, const std::string& newer) const {
    const ir::Op op = region_.combines_by();
    return op == ir::Op::select ? newer : scalars_.binary(op, type(), older, newer);
  }

  std::string attention() {
    using ir::Attention;
    name_parts({{"batch", "BATCH"},
                {"head", "HEADS"},
                {"share", "SHARES"},
                {"query", "QUERIES"},
                {"key", "KEYS"},
                {"past", "PAST"},
                {"fresh", "FRESH"},
                {"depth", "DEPTH"},
                {"column", "COLUMNS"}},
               {"q", "k", "v", "past_k", "past_v", "mask", "scale", "cap"});
    const auto is_set = [&](int operand) { return region_.operand(operand).bits != 0; };
    const ir::Node& mask = region_.operand(Attention::mask);
    const bool is_flag = mask.type == DType::boolean;
    if (extent(Attention::past) != 0) {
      for (const std::string name : {"k", "v"})
        values_[name] = fmt::format("(key < PAST ? {} : {})", values_["past_" + name], values_[name]);
    }
    values_["causal"] = when(is_set(Attention::causal));
    values_["tanh"] = is_set(Attention::cap) ? scalars_.helper("bounded_tanh") : "";
    values_["hides"] = when(is_flag && (mask.op == ir::Op::load || mask.bits == 0));
    values_["adds"] = when(!is_flag);
    values_["decay"] = scalars_.helper("decay");
    values_["multiply_add"] = scalars_.helper("multiply_add");
    values_["answer"] = is_half(type()) ? scalars_.cast(type(), DType::f32, "answer") : "as_uint(answer)";
    values_["finish_score"] = fill("attention_score", values_);
    const Extent heads = extent(Attention::batch) * extent(Attention::head);
    const Extent rows = extent(Attention::query) * extent(Attention::share);
    kernel_.constant("ROWS", rows);
    if (schedule_.rows == 0) {
      kernel_.size("LANES", schedule_.lanes);
      const Extent runs = ceil_div(extent(Attention::column), schedule_.lanes * schedule_.items);
      kernel_.constant("RUNS", runs);
      kernel_.set_groups(heads * rows * runs);
      return fill("attention_row", values_);
    }
    const AttentionTiles tiles(region_, schedule_);
    for (const auto& [name, size] :
         std::initializer_list<std::pair<const char*, std::int64_t>>{{"TILE_ROWS", schedule_.rows},
                                                                     {"TILE_KEYS", schedule_.columns},
                                                                     {"BLOCK_ROWS", schedule_.block_rows},
                                                                     {"BLOCK_KEYS", schedule_.block_columns},
                                                                     {"KEY_WORKERS", tiles.key_workers},
                                                                     {"TILE_DEPTH", tiles.depth},
                                                                     {"TILE_COLUMNS", tiles.columns}})
      kernel_.size(name, size);
    kernel_.constant("ROW_TILES", ceil_div(rows, schedule_.rows));
    kernel_.set_groups(heads * ceil_div(rows, schedule_.rows) * any_of(extent(Attention::column)));
    values_["vector"] = fmt::format("float{}", schedule_.vector);
    values_["store_vector"] = fmt::format("vstore{}", schedule_.vector);
    values_["serial"] = when(schedule_.vector > 4);
    return fill("attention_tiles", values_);
  }

  std::string scan() {
    using ir::Scan;
    name_parts({{"outer", "OUTER"}, {"element", "LENGTH"}, {"inner", "INNER"}}, {"x"});
    const Extent lines = extent(Scan::outer) * extent(Scan::inner);
    kernel_.set_groups(ceil_div(lines, schedule_.group / schedule_.lanes) * any_of(extent(Scan::element)));
    values_["together"] = when(schedule_.lanes > 1);
    values_["identity"] = region_.combines_by() == ir::Op::mul ? "1" : type() == DType::f32 ? "-0.0f" : "0";
    values_["combined"] = combined("so_far", "next");
    return fill("scan", values_);
  }

  std::string sort() {
    using ir::Sort;
    name_parts({{"outer", "OUTER"}, {"element", "LENGTH"}, {"inner", "INNER"}, {"half_of_result", "HALVES"}},
               {"key", "wanted"});
    kernel_.set_groups(extent(Sort::outer) * extent(Sort::inner) * any_of(extent(Sort::element)));
    values_["key_type"] = cl_type(region_.operand(Sort::keys).type);
    return fill("sort", values_);
  }

  std::string scatter() {
    using ir::Scatter;
    name_parts({{"outer", "OUTER"}, {"row", "ROWS"}, {"inner", "INNER"}, {"update", "UPDATES"}},
               {"data", "place", "value"});
    const Extent lines = extent(Scatter::outer) * extent(Scatter::inner);
    const Extent owners =
        smaller(extent(Scatter::row), floor_div(schedule_.items - 1, lines + 1 - any_of(lines)) + 1);
    kernel_.constant("OWNERS", owners);
    kernel_.set_groups(ceil_div(lines * owners, schedule_.group));
    values_["combined"] = combined("older", "newer");
    return fill("scatter", values_);
  }

  std::string suppress() {
    name_parts({{"list", "LISTS"}, {"box", "BOXES"}},
               {"top", "left", "bottom", "right", "is_candidate", "limit", "threshold"});
    kernel_.set_groups(extent(ir::Suppress::list) * any_of(extent(ir::Suppress::box)));
    values_["quotient"] = scalars_.helper("real_quotient");
    return fill("suppress", values_);
  }

  Kernel& kernel_;
  const Schedule& schedule_;
  Nest nest_;
  Scalars scalars_;
  ir::AlgorithmRegion region_;
  Values values_;
};

}  // namespace

std::string algorithm(Kernel& kernel, const ir::Family& family) {
  return AlgorithmEmitter(kernel, family).code();
}

}  // namespace kiln::emit
