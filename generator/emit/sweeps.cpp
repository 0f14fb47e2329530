#include "generator/emit/sweeps.h"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

using ir::NodeId;

Sweeps::Sweeps(const Scalars& scalars, Plan plan)
    : scalars_(scalars),
      nest_(scalars.nest()),
      kernel_(nest_.kernel()),
      plan_(std::move(plan)),
      parallel_(ir::parallel_loop_count(nest_.region())),
      along_rows_(plan_.loop >= parallel_),
      has_arrays_(!along_rows_ && plan_.vector > 1),
      peeled_(along_rows_ && !plan_.holds && !scalars.is_serial() ? load_to_peel(nest_.family(), plan_.vector)
                                                                  : std::nullopt),
      block_(scalars, {plan_.loop, plan_.loop}, plan_.vector,
             peeled_ || plan_.from != "0" ? Placement::anywhere : Placement::aligned) {
  const Extent& extent = nest_.region().loops[plan_.loop].extent;
  // A row needs two vectors' length to hold an aligned one wherever it starts.
  vectors_ = peeled_ ? floor_div(extent, plan_.vector) * any_of(excess(extent + 1 - 2 * plan_.vector))
                     : ceil_div(extent, plan_.vector);
  steps_ = nest_.trips_with(parallel_, nest_.loop_count(), plan_.loop, vectors_);
  turns_ = plan_.holds && !steps_.is_fixed() ? plan_.unroll : ceil_div(steps_, plan_.lanes);
  if (peeled_) block_.assume_aligned(*peeled_);
}

std::string Sweeps::code() {
  const std::vector<ir::Sweep> sweeps = ir::plan_sweeps(nest_.region(), plan_.holds);
  // A CPU reads several distant rows at once faster than one after the other.
  constexpr int longest_body = 32;
  if (scalars_.is_serial() && has_arrays_ && sweeps.size() == 2 && sweeps[0].held.empty() &&
      turns_.is_fixed() && count_of(nest_.region().body) <= longest_body) {
    rows_together_ = std::gcd(turns_.number(), 8);
    turns_ = turns_.number() / rows_together_;
  }
  kernel_.constant("STEPS", steps_);
  if (plan_.holds) kernel_.size("TURNS", turns_.number());
  std::string code;
  for (const ir::Sweep& sweep : sweeps) {
    code += before(sweep);
    code += run(sweep, &sweep + 1 != &sweeps.back() || !sweeps.back().inside.empty());
  }
  return code;
}

template <typename Wrap>
std::string Sweeps::for_any_alignment(const Block::Work& work, Wrap wrap) const {
  if (scalars_.is_serial()) {
    const bool is_whole = nest_.region().loops[plan_.loop].extent.is_multiple_of(plan_.vector);
    return wrap(block_.lane_by_lane(work, is_whole ? "VECTOR" : "count"));
  }
  std::string quick = wrap(block_.with_vectors(work));
  if (!block_.needs_alignment(work)) return quick;
  return fill("by_alignment", {{"aligned", quick}, {"unaligned", wrap(block_.lane_by_lane(work))}});
}

void Sweeps::restore_arrays(Block::Work& work, const std::vector<NodeId>& also) const {
  std::set<NodeId> nodes(work.nodes.begin(), work.nodes.end());
  std::vector<NodeId> read = also;
  for (const NodeId id : work.nodes) {
    if (!work.restored.contains(id))
      std::ranges::copy(ir::inputs_of(nest_.node(id)), std::back_inserter(read));
  }
  for (const NodeId id : read) {
    if (arrays_.contains(id) && nodes.insert(id).second) work.restored[id] = arrays_.at(id);
  }
  work.nodes.assign(nodes.begin(), nodes.end());
}

std::string Sweeps::each_output(const std::string& code) const {
  return has_arrays_ ? block_.lane_by_lane({.for_each_lane = code}) : code;
}

std::string Sweeps::before(const ir::Sweep& sweep) {
  std::string code;
  Block::Work work{.store_condition = all_hold({plan_.lanes > 1 ? "lane == 0" : "", plan_.is_own}),
                   .from = plan_.from};
  for (const NodeId id : sweep.before) {
    const ir::Op op = nest_.node(id).op;
    const bool in_lanes = has_arrays_ && block_.differs_by_lane(id);
    if (in_lanes && op != ir::Op::store) {
      arrays_[id] = nest_.name(id) + "_kept";
      code += block_.declare_place(id, arrays_[id]);
    }
    if (ir::is_reduction(op)) {
      const Running running(scalars_, id, has_arrays_);
      code += in_lanes ? each_output(fmt::format("{}[v] = {};\n", arrays_[id], running.result("v")))
                       : scalars_.declare(id, running.result("0"));
    } else if (in_lanes) {
      work.nodes.push_back(id);
      if (op != ir::Op::store) work.saved[id] = arrays_[id];
    } else {
      code += block_.lane_by_lane({.nodes = {id}, .store_condition = work.store_condition});
    }
  }
  restore_arrays(work, {});
  if (work.nodes.empty()) return code;
  return code + for_any_alignment(work, [](const std::string& lanes) { return "{\n" + lanes + "}\n"; });
}

Sweeps::Blocks Sweeps::in_blocks(const std::vector<Running>& runnings) const {
  const std::int64_t block_turns = 2048 / rows_together_;
  Blocks blocks;
  if (surely_at_most(turns_, 4 * block_turns)) return blocks;
  kernel_.constant("BLOCK_TURNS", block_turns);
  for (const Running& running : runnings) {
    if (!running.rounds()) continue;
    const std::string sum = running.own(running.parts()[0]);
    const std::string earlier = running.parts()[0].name + "_earlier";
    const std::string own = earlier + (has_arrays_ ? "[v]" : "");
    blocks.put_aside += fmt::format("float {}{};\n", earlier, has_arrays_ ? "[VECTOR]" : "") +
                        each_output(fmt::format("{0} = {1};\n{1} = 0;\n", own, sum));
    blocks.take_back += each_output(fmt::format("{} += {};\n", sum, own));
  }
  return blocks;
}

std::string Sweeps::locate_step() const {
  std::vector<Digit> digits = nest_.digits(parallel_, nest_.loop_count());
  if (!along_rows_ || plan_.vector == 1) return nest_.split("step", digits);
  digits.back() = {"vector", kernel_.constant("VECTORS", vectors_)};
  const Values values{{"index", kernel_.index_type()},
                      {"extent", nest_.extent(plan_.loop)},
                      {"line", peeled_ ? nest_.line_start(*peeled_, {plan_.loop, plan_.loop}) : ""}};
  return nest_.split("step", digits) + fill("row_vector", values);
}

std::string Sweeps::run_edges(const ir::Sweep& sweep, const std::vector<Running>& runnings) const {
  const Extent& extent = nest_.region().loops[plan_.loop].extent;
  std::vector<Digit> digits = nest_.digits(parallel_, plan_.loop);
  digits.push_back({"nearness", "(2 * VECTOR)"});
  const std::string index = Nest::index(plan_.loop);
  Block::Work work{.nodes = sweep.inside, .store_condition = plan_.is_own};
  std::string takes;
  for (const Running& running : runnings)
    takes += running.take_out_of_order(
        fmt::format("edge / (2 * VECTOR) * {} + {}", nest_.extent(plan_.loop), index));
  return fill(
      "row_edges",
      {{"index", kernel_.index_type()},
       {"shared", when(plan_.lanes > 1)},
       {"edges", kernel_.constant("EDGES", edge_steps(nest_.region(), plan_.vector) * any_of(extent))},
       {"locate", nest_.split("edge", digits)},
       {"line", nest_.line_start(peeled_.value(), {plan_.loop, plan_.loop})},
       {"extent", nest_.extent(plan_.loop)},
       {"inner", index},
       {"body", Block(scalars_).lane_by_lane(work) + takes}});
}

Block::Work Sweeps::over_several_rows(Block::Work work) const {
  for (auto& [id, place] : work.restored) place += "[v]";
  return {.for_each_lane = fill("rows_together", {{"index", kernel_.index_type()},
                                                  {"rows", fmt::to_string(rows_together_)},
                                                  {"locate", locate_step()},
                                                  {"body", Block(scalars_).lane_by_lane(work)}})};
}

std::string Sweeps::run(const ir::Sweep& sweep, bool is_needed_by_all) const {
  if (sweep.inside.empty() && sweep.reductions.empty()) return "";
  const bool is_bounded = plan_.holds && !steps_.is_fixed();
  const bool overshoots = is_bounded || !steps_.is_multiple_of(plan_.lanes);
  const std::string counts = all_hold({overshoots ? "counts" : "", peeled_ ? "vector < whole" : ""});
  Block::Work work{
      .nodes = sweep.inside, .store_condition = all_hold({counts, plan_.is_own}), .from = plan_.from};

  std::string code = "\n";
  for (const NodeId id : sweep.restored) work.restored[id] = nest_.name(id) + "_held[turn]";
  for (const NodeId id : sweep.held) {
    work.saved[id] = nest_.name(id) + "_held[turn]";
    code += block_.declare_place(id, nest_.name(id) + "_held[TURNS]");
  }
  const std::string step = !along_rows_ || plan_.vector == 1 ? "step"
                           : plan_.loop == parallel_
                               ? "start + v"
                               : fmt::format("step / VECTORS * {} + start + v", nest_.extent(plan_.loop));
  std::vector<Running> runnings;
  std::vector<NodeId> operands;
  for (const NodeId id : sweep.reductions) {
    const Running& running = runnings.emplace_back(scalars_, id, has_arrays_);
    operands.push_back(running.operand());
    for (const Running::Part& part : running.parts()) {
      code += has_arrays_ ? fmt::format("{} {}[VECTOR];\n", part.type, part.name) +
                                each_output(fmt::format("{} = {};\n", running.own(part), part.identity))
                          : fmt::format("{} {} = {};\n", part.type, part.name, part.identity);
    }
    // A step that does not count repeats another, which cannot change a maximum.
    work.for_each_lane += guarded(running.ignores_repeats() ? "" : counts, running.take(step));
  }
  restore_arrays(work, operands);

  const bool is_written_out = plan_.holds || surely_at_most(turns_, 2 * plan_.unroll);
  const Blocks blocks = in_blocks(runnings);
  const std::string turns = kernel_.constant("ALL_TURNS", turns_);
  const std::string has_step =
      fmt::format("{}turn * LANES + lane < STEPS", is_bounded ? "" : "turn + 1 < " + turns + " || ");
  const auto in_turns = [&](const std::string& body) {
    return fill("sweep",
                {{"index", kernel_.index_type()},
                 {"put_aside", blocks.put_aside},
                 {"take_back", blocks.take_back},
                 {"first", blocks.put_aside.empty() ? "0" : "first_turn"},
                 {"end", blocks.put_aside.empty() ? turns : "end_turn"},
                 {"vectorize", when(scalars_.is_serial() && along_rows_ && plan_.vector == 1)},
                 {"unroll", scalars_.is_serial() ? "" : to_string(is_written_out ? turns_ : plan_.unroll)},
                 {"turns", turns},
                 {"shared", when(plan_.lanes > 1)},
                 {"counts", overshoots ? has_step : ""},
                 {"locate", rows_together_ > 1 ? "" : locate_step()},
                 {"body", body}});
  };
  if (turns_ != 0) code += for_any_alignment(rows_together_ > 1 ? over_several_rows(work) : work, in_turns);
  if (peeled_) code += run_edges(sweep, runnings);
  if (plan_.lanes == 1 || runnings.empty()) return code;
  return code + join_lanes(kernel_, runnings, is_needed_by_all,
                           [this](const std::string& each) { return each_output(each); });
}

}  // namespace kiln::emit
