// The skeleton for one row times matrices. LANES work-items share ITEMS outputs, and take vectors of the
// depth in turns.
#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/emit/block.h"
#include "generator/emit/running.h"
#include "generator/emit/skeletons.h"
#include "generator/ir/analysis.h"
#include "generator/ir/row_product.h"

namespace kiln::emit {
namespace {

using ir::NodeId;

class RowProductEmitter {
 public:
  RowProductEmitter(Kernel& kernel, const ir::Family& family)
      : kernel_(kernel),
        schedule_(kernel.schedule()),
        nest_(kernel, family),
        product_(ir::as_row_product(nest_.region()).value()),
        is_varying_(ir::varying_nodes(family, 0, ir::parallel_loop_count(nest_.region()))) {
    const std::vector<bool> in_sweep = ir::varying_nodes(family, parallel_, nest_.loop_count());
    for (std::size_t id = 0; id < in_sweep.size(); ++id) is_varying_[id] = is_varying_[id] || in_sweep[id];
  }

  std::string code() {
    const Extent outputs = ir::parallel_trips(nest_.region());
    const Extent steps = floor_div(ir::reducing_trips(nest_.region()), schedule_.vector);
    const std::int64_t per_group = schedule_.group / schedule_.lanes;
    kernel_.size("LANES", schedule_.lanes);
    kernel_.size("PER_GROUP", per_group);
    kernel_.size("SPACING", 1);
    kernel_.constant("OUTPUTS", outputs);
    kernel_.constant("STEPS", steps);
    kernel_.constant("TURNS", ceil_div(steps, schedule_.lanes));
    kernel_.set_groups(ceil_div(outputs, per_group * schedule_.items));

    Values values{{"index", kernel_.index_type()}, {"locate", locate_output()}, {"preludes", preludes()}};
    std::vector<Running> runnings;
    for (const ir::RowProduct::Sum& sum : product_.sums) {
      if (const auto weights = ir::main_load(nest_.region(), ir::nodes_behind(nest_.region(), {sum.weight})))
        kernel_.offer_image(nest_.node(*weights).access.buffer);
      const std::string& totals = runnings.emplace_back(scalars_, sum.sum, true).parts()[0].name;
      values["sums"] += fmt::format("float {}[ITEMS] = {{0}};\n", totals);
      values["results"] += fill("row_product_result", {{"name", nest_.name(sum.sum)}, {"totals", totals}});
    }
    values["sweep"] = sweep([&](bool is_aligned) { return turn(runnings, is_aligned); }, schedule_.depth);
    values["join"] = joined(runnings, true);
    values["epilogue"] = Block(scalars_).lane_by_lane({varying_behind(ir::store_nodes(nest_.region()))});
    return fill("row_product", values);
  }

 private:
  std::string locate_output() const { return nest_.split("output", nest_.digits(0, parallel_)); }

  /// In rising order. It stops at the reductions, and at what is declared once for the kernel.
  std::vector<NodeId> varying_behind(const std::vector<NodeId>& roots) const {
    std::vector<bool> is_needed(is_varying_.size());
    for (const NodeId root : roots) is_needed[root] = true;
    std::vector<NodeId> nodes;
    for (NodeId id = ir::last_node(nest_.region()); id >= 0; --id) {
      if (!is_needed[id] || !is_varying_[id] || ir::is_reduction(nest_.node(id).op)) continue;
      nodes.insert(nodes.begin(), id);
      for (const NodeId input : ir::inputs_of(nest_.node(id))) is_needed[input] = true;
    }
    return nodes;
  }

  std::string vector_of(const Block::Work& work, bool is_aligned) const {
    return "{\n" + (is_aligned ? block_.with_vectors(work) : block_.lane_by_lane(work)) + "}\n";
  }

  template <typename Turn>
  std::string sweep(Turn body, std::int64_t unrolled) const {
    // The flag must exist, whether or not some word needs it.
    kernel_.require_alignment(nest_.region().body.back().access.buffer, 1);
    const auto path = [&](bool is_aligned) {
      return fill("row_product_sweep", {{"index", kernel_.index_type()},
                                        {"unroll", fmt::to_string(is_aligned ? unrolled : 1)},
                                        {"body", body(is_aligned)}});
    };
    return fill("by_alignment", {{"aligned", path(true)}, {"unaligned", path(false)}});
  }

  std::string joined(const std::vector<Running>& runnings, bool has_items) const {
    const auto each_output = [&](const std::string& code) {
      return has_items ? "#pragma unroll\nfor (uint v = 0; v < ITEMS; ++v) {\n" + code + "}\n" : code;
    };
    return schedule_.lanes > 1 ? join_lanes(kernel_, runnings, true, each_output, "ITEMS") : "";
  }

  std::string preludes() const {
    constexpr std::int64_t loads_in_flight = 8;
    std::string code;
    for (NodeId id = 0; id < count_of(is_varying_); ++id) {
      if (is_varying_[id]) continue;
      if (!ir::is_reduction(nest_.node(id).op)) {
        code += Block(scalars_).lane_by_lane({{id}});
        continue;
      }
      const Running running(scalars_, id, false);
      const Block::Work work{.nodes = varying_behind({running.operand()}),
                             .for_each_lane = "if (counts) " + running.take("")};
      code += fmt::format("float {} = 0;\n", running.parts()[0].name) +
              sweep([&](bool is_aligned) { return vector_of(work, is_aligned); }, loads_in_flight) +
              joined({running}, false) + scalars_.declare(id, running.result("0"));
    }
    return code;
  }

  std::string turn(const std::vector<Running>& runnings, bool is_aligned) const {
    Block::Work rows;
    std::vector<NodeId> roots;
    std::string code;
    std::string terms;
    for (const ir::RowProduct::Sum& sum : product_.sums) {
      const std::string place = nest_.name(sum.row) + "_row";
      if (rows.saved.emplace(roots.emplace_back(sum.row), place).second)
        code += block_.declare_place(sum.row, place);
      Values values{{"row", place},
                    {"total", runnings[roots.size() - 1].parts()[0].name + "[item]"},
                    {"multiply_add", scalars_.helper("multiply_add")}};
      if (sum.levels) {
        add_levels(values, *sum.levels, is_aligned);
      } else {
        const std::string term = fmt::format("part = {}({}[v], {}, part);\n", values["multiply_add"], place,
                                             nest_.name(sum.weight));
        values["weights"] =
            vector_of({.nodes = varying_behind({sum.weight}), .for_each_lane = term}, is_aligned);
      }
      terms += fill(sum.levels ? "row_product_levels" : "row_product_terms", values);
    }
    rows.nodes = varying_behind(roots);
    return code + vector_of(rows, is_aligned) +
           fill("row_product_items",
                {{"index", kernel_.index_type()}, {"locate", locate_output()}, {"terms", terms}});
  }

  void add_levels(Values& values, const ir::Levels& levels, bool is_aligned) const {
    const ir::Node& load = nest_.node(levels.bytes);
    const std::int64_t bytes = levels.bytes_for(schedule_.vector);
    kernel_.require_alignment(load.access.buffer, bytes);
    const Word word(kernel_.helpers(), load.type, bytes, Placement::aligned);
    const std::string first = nest_.element(levels.bytes);
    values["block"] = nest_.split("start", nest_.digits(parallel_, nest_.loop_count())) +
                      Block(scalars_).lane_by_lane({varying_behind({levels.scale, levels.zero_point})});
    values["masked_into"] = scalars_.helper("masked_into");
    values["word_type"] = word.type();
    values["word"] =
        is_aligned
            ? kernel_.image_load(load.access.buffer, first, word.type(), bytes).value_or(word.load(first))
            : word.load_elements(first);
    values["signed"] = when(load.type == DType::i8);
    values["bits"] = fmt::to_string(levels.bits);
    values["scale"] = nest_.name(levels.scale);
    values["zero_point"] = nest_.name(levels.zero_point);
  }

  Kernel& kernel_;
  const Schedule& schedule_;
  Nest nest_;
  Scalars scalars_{nest_};
  ir::RowProduct product_;
  std::vector<bool> is_varying_;
  int parallel_ = ir::parallel_loop_count(nest_.region());
  Block block_{scalars_, {parallel_, nest_.loop_count() - 1}, schedule_.vector};
};

}  // namespace

std::string row_product(Kernel& kernel, const ir::Family& family) {
  return RowProductEmitter(kernel, family).code();
}

}  // namespace kiln::emit
