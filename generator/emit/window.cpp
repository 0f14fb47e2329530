// The skeleton for small windows. A work-item keeps ITEMS rows of VECTOR outputs, from `top` and `left` on,
// and walks down the patch of the image that their windows cover.
#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/block.h"
#include "generator/emit/running.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/staging.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/stencil.h"

namespace kiln::emit {
namespace {

using ir::NodeId;

/// The nodes that `roots` need, given the values that `work` restores.
Block::Work work_for(ir::Region region, const std::vector<NodeId>& roots, Block::Work work = {}) {
  for (const auto& [id, place] : work.restored) region.body[id] = {};
  work.nodes = ir::nodes_behind(region, roots);
  return work;
}

class WindowBlock {
 public:
  WindowBlock(Kernel& kernel, const ir::Family& family)
      : kernel_(kernel),
        schedule_(kernel.schedule()),
        nest_(kernel, family),
        scalars_(nest_),
        region_(nest_.region()),
        planes_(schedule_.stage == 2 ? planes_of(region_, as_stencil(region_).value()) : std::nullopt),
        stencil_(planes_ ? planes_->stencil : as_stencil(region_).value()),
        patch_(patch_of(region_, stencil_, schedule_.vector,
                        schedule_.is_serial() || planes_ ? 1 : word_bytes)) {
    if (planes_ && planes_->output) stage(nest_, *planes_->output);
    for (const NodeId id : stencil_.reductions) runnings_.emplace(id, Running(scalars_, id, true));
    find_held_values();
  }

  std::string code() {
    const StencilAxis& across = stencil_.across;
    const StencilAxis& down = stencil_.down;
    std::vector<Digit> digits = nest_.digits(0, across.loop);
    const Extent vectors = ceil_div(region_.loops[across.loop].extent, schedule_.vector);
    const Extent runs = down.loop < 0 ? 1 : ceil_div(region_.loops[down.loop].extent, schedule_.items);
    const Extent slots = nest_.trips_with(0, across.loop, down.loop, runs) * vectors;
    if (down.loop >= 0) digits[down.loop] = {"run", kernel_.constant("RUNS", runs)};
    digits.push_back({"vector", kernel_.constant("VECTORS", vectors)});
    for (const auto& [name, axis] : {std::pair<std::string, StencilAxis>("DOWN", down), {"ACROSS", across}}) {
      kernel_.size("TAPS_" + name, axis.size);
      kernel_.size("STEP_" + name, axis.step);
      kernel_.size("DILATION_" + name, axis.dilation);
    }
    kernel_.size("PATCH_ROWS", down.reach(schedule_.items).number());
    kernel_.size("LEAD", patch_.lead);
    kernel_.size("WORD", patch_.word);
    kernel_.size("WORDS", words());

    const Block outputs(scalars_, {across.loop, across.loop}, stores_words() ? schedule_.vector : 1);
    const bool needs_alignment = patch_.word > 1 || outputs.needs_alignment(epilogue(outputs));
    const std::string body =
        nest_.declare("top", "run * ITEMS") + nest_.declare("left", "vector * VECTOR") +
        (needs_alignment ? fill("by_alignment", {{"aligned", block(true)}, {"unaligned", block(false)}})
                         : block(true));
    if (planes_) return in_planes(*planes_, digits, body);
    kernel_.set_groups(ceil_div(slots, schedule_.group));
    return nest_.declare("slot", "group * GROUP + worker") + nest_.split("slot", digits) +
           guarded(slots.is_multiple_of(schedule_.group) ? "" : "slot < " + kernel_.constant("SLOTS", slots),
                   body);
  }

 private:
  const ir::Node& node(NodeId id) const { return region_.body[id]; }
  void stage(Nest& nest, const TileBlock& block) const {
    nest.stage(node(block.node).access.buffer, planes_.value().loop, block.offset);
  }

  /// `digits` are those of a slot. A work-item takes one slot of its group's planes.
  std::string in_planes(const Planes& planes, std::vector<Digit> digits, const std::string& body) const {
    const Nest whole(kernel_, nest_.family());
    Staging staging(whole, planes.loop, schedule_.lanes);
    staging.add(planes.image);
    if (planes.output) staging.add(*planes.output);
    digits.erase(digits.begin(), digits.begin() + planes.loop);
    digits.front().name = "plane";
    return staging.around(whole.split("worker", digits) +
                          whole.declare(Nest::index(planes.loop), "first_row + plane") +
                          guarded("plane < rows", body));
  }

  bool is_product(NodeId id) const {
    return node(id).bits == ir::product_sum && node(id).type == DType::f32 &&
           node(node(id).operands[0]).op == ir::Op::mul;
  }

  /// What each reduction takes in: its operand, or the two factors of a multiply-add.
  std::vector<NodeId> terms() const {
    std::vector<NodeId> nodes;
    for (const auto& [id, running] : runnings_) {
      const std::vector<NodeId> own =
          is_product(id) ? node(running.operand()).operands : std::vector{running.operand()};
      nodes.insert(nodes.end(), own.begin(), own.end());
    }
    return nodes;
  }

  /// A row of the patch holds the last shared values on the way to the reductions.
  void find_held_values() {
    const auto moving_along = [&](int loop) { return ir::varying_nodes(nest_.family(), loop, loop + 1); };
    const std::vector<bool> moves_across = moving_along(stencil_.across.loop);
    const std::vector<bool> moves_down =
        stencil_.down.loop < 0 ? moves_across : moving_along(stencil_.down.loop);
    std::vector<bool> is_read(region_.body.size());
    for (const NodeId id : terms()) is_read[id] = true;
    for (NodeId id = ir::last_node(region_); id >= 0; --id) {
      if (!is_read[id]) continue;
      if (stencil_.is_shared[id] && (moves_across[id] || moves_down[id])) {
        held_.push_back(id);
        continue;
      }
      for (const NodeId input : ir::inputs_of(node(id))) is_read[input] = true;
    }
  }

  std::int64_t words() const {
    const std::int64_t columns = patch_.lead + stencil_.across.reach(schedule_.vector).number();
    return schedule_.is_serial() ? round_up(columns, serial_lanes) : ceil_div(columns, patch_.word);
  }

  bool stores_words() const {
    return !schedule_.is_serial() && schedule_.vector == floor_pow2(schedule_.vector) &&
           !overshoots(stencil_.across);
  }

  /// Whether the last block along the axis has windows that do not exist.
  bool overshoots(const StencilAxis& axis) const {
    const std::int64_t each = axis.loop == stencil_.across.loop ? schedule_.vector : schedule_.items;
    return axis.loop >= 0 && !region_.loops[axis.loop].extent.is_multiple_of(each);
  }

  std::string exists(const StencilAxis& axis) const {
    return overshoots(axis) ? Nest::index(axis.loop) + " < " + nest_.extent(axis.loop) : "";
  }

  std::string declare_index(const StencilAxis& axis, const std::string& value) const {
    return axis.loop < 0 ? "" : nest_.declare(Nest::index(axis.loop), value);
  }

  /// The head of a loop that a GPU unrolls and a CPU turns into vectors.
  std::string side_by_side(const std::string& index, const std::string& count) const {
    const std::string as_vectors =
        fmt::format("clang loop vectorize_width({}) unroll(disable)", serial_lanes);
    return fmt::format("#pragma {0}\nfor ({1} {2} = 0; {2} < {3}; ++{2})",
                       schedule_.is_serial() ? as_vectors : "unroll", kernel_.index_type(), index, count);
  }

  std::string over_lanes(const std::string& body) const {
    return fmt::format("{} {{\n{}}}\n", side_by_side("v", "VECTOR"), body);
  }

  /// What must hold for a word of the patch to be loaded, where the region's own guards do not see to it.
  std::string word_exists() const {
    const auto is_reached = [&](const StencilAxis& axis, const std::string& place, const char* name,
                                std::int64_t lead) {
      const Extent end = lead + axis.reach(region_.loops[axis.loop].extent);
      return may_overrun(region_, stencil_, axis, true) ? place + " < " + kernel_.constant(name, end) : "";
    };
    const std::string row = "top * STEP_DOWN + " + Nest::index(patch_.row_loop());
    const std::string column =
        fmt::format("left * STEP_ACROSS + {} * WORD", Nest::index(patch_.row_loop() + 1));
    return all_hold({overshoots(stencil_.down) ? is_reached(stencil_.down, row, "IMAGE_ROWS", 0) : "",
                     overshoots(stencil_.across) || schedule_.is_serial()
                         ? is_reached(stencil_.across, column, "IMAGE_COLUMNS", patch_.lead)
                         : ""});
  }

  std::string load_word(bool is_aligned) const {
    Nest nest(kernel_, patch_.family);
    nest.separate_taps();
    if (planes_) stage(nest, planes_->image);
    const Scalars scalars(nest);
    const Block block(scalars, innermost_line(patch_.family), patch_.word);
    const std::string word = Nest::index(patch_.row_loop() + 1);
    Block::Work work = work_for(region_, held_);
    for (const NodeId id : held_) {
      work.for_each_lane +=
          fmt::format("{0}_row[{1}{2}] = {0};\n", nest.name(id), word, patch_.word > 1 ? " * WORD + v" : "");
    }
    const std::string code = is_aligned ? block.with_vectors(work) : block.lane_by_lane(work);
    return declare_index(stencil_.down, "top") + declare_index(stencil_.across, "vector") +
           nest.declare(patch_.word > 1 ? "start" : Nest::index(patch_.row_loop() + 2), "0") +
           guarded(word_exists(), renamed(code, {{"VECTOR", "WORD"}}));
  }

  std::string take_tap() const {
    Block::Work work;
    for (const NodeId id : held_) work.restored[id] = nest_.name(id) + "_row[column]";
    std::string code = Block(scalars_).lane_by_lane(work_for(region_, terms(), work));
    for (const auto& [id, running] : runnings_) {
      if (!is_product(id)) {
        code += running.take("");
        continue;
      }
      const std::vector<NodeId>& factors = node(running.operand()).operands;
      code += fmt::format("{0} = {1}({2}, {3}, {0});\n", running.own(running.parts()[0]),
                          scalars_.helper("multiply_add"), nest_.name(factors[0]), nest_.name(factors[1]));
    }
    const auto is_needed = [&](const StencilAxis& axis) {
      return overshoots(axis) && may_overrun(region_, stencil_, axis, false) ? exists(axis) : "";
    };
    return guarded(all_hold({is_needed(stencil_.down), is_needed(stencil_.across)}), code);
  }

  Block::Work epilogue(const Block& block) const {
    Block::Work work;
    for (const auto& [id, running] : runnings_) {
      const char* const lane = block.differs_by_lane(id) ? "" : stores_words() ? "[0]" : "[v]";
      work.restored[id] = nest_.name(id) + "_results" + lane;
    }
    return work_for(region_, ir::store_nodes(region_), work);
  }

  std::string finish_row(bool is_aligned) const {
    const StencilAxis& across = stencil_.across;
    std::string code;
    std::string results;
    for (const auto& [id, running] : runnings_) {
      const Running::Part& part = running.parts()[0];
      code += fmt::format("const {0}* const {1} = {2}_totals[item];\n{3} {2}_results[VECTOR];\n", part.type,
                          part.name, nest_.name(id), Scalars::type(node(id).type));
      results += fmt::format("{}_results[v] = {};\n", nest_.name(id), running.result("v"));
    }
    code += over_lanes(results);
    const Block block(scalars_, {across.loop, across.loop}, stores_words() ? schedule_.vector : 1);
    const Block::Work work = epilogue(block);
    if (stores_words()) {
      code += nest_.declare(schedule_.vector > 1 ? "start" : Nest::index(across.loop), "left") +
              (is_aligned ? block.with_vectors(work) : block.lane_by_lane(work));
    } else {
      code +=
          over_lanes(declare_index(across, "left + v") + guarded(exists(across), block.lane_by_lane(work)));
    }
    return declare_index(stencil_.down, "top + item") + guarded(exists(stencil_.down), code);
  }

  void add_totals(Values& values, NodeId id, const Running& running) const {
    const Running::Part& part = running.parts()[0];
    const std::string totals = nest_.name(id) + "_totals";
    values["totals"] += fmt::format("{} {}[ITEMS][VECTOR];\n", part.type, totals);
    values["reset"] += over_lanes(fmt::format("{}[item][v] = {};\n", totals, part.identity));
    if (node(id).bits == ir::product_sum || schedule_.is_serial()) {
      values["start_row"] += fmt::format("{}* const {} = {}[item];\n", part.type, part.name, totals);
      return;
    }
    // Without weights, a row's share is the same in every window that covers it, and compilers see that.
    values["start_row"] += fmt::format("{} {}[VECTOR];\n", part.type, part.name) +
                           over_lanes(fmt::format("{} = {};\n", running.own(part), part.identity));
    values["end_row"] += over_lanes(running.join([&](const Running::Part&) { return totals + "[item][v]"; }) +
                                    fmt::format("{}[item][v] = {};\n", totals, running.own(part)));
  }

  std::string block(bool is_aligned) const {
    const auto tap_of = [](const StencilAxis& axis, const char* otherwise) {
      return axis.tap < 0 ? otherwise : Nest::index(axis.tap);
    };
    std::vector<Digit> outer_taps;
    outer_taps.reserve(stencil_.outer_taps.size());
    for (const int loop : stencil_.outer_taps) outer_taps.push_back({Nest::index(loop), nest_.extent(loop)});
    Values values{
        {"index", kernel_.index_type()},
        {"unroll", schedule_.is_serial() ? "#pragma unroll 1" : "#pragma unroll"},
        {"each_lane", side_by_side("v", "VECTOR")},
        {"end_row", ""},
        {"each_word", side_by_side(Nest::index(patch_.row_loop() + 1), "WORDS")},
        {"turns",
         outer_taps.empty() ? "" : kernel_.constant("TURNS", ir::trip_count(region_, stencil_.outer_taps))},
        {"outer_taps", nest_.split("turn", outer_taps)},
        {"row", Nest::index(patch_.row_loop())},
        {"tap_down", tap_of(stencil_.down, "tap_down")},
        {"tap_across", tap_of(stencil_.across, "tap_across")},
        {"locate", declare_index(stencil_.down, "top + item") + declare_index(stencil_.across, "left + v")},
        {"load", load_word(is_aligned)},
        {"take", take_tap()},
        {"finish", finish_row(is_aligned)}};
    for (const NodeId id : held_) {
      values["rows"] += fmt::format("{} {}_row[WORDS * WORD]{};\n", Scalars::type(node(id).type),
                                    nest_.name(id), word_exists().empty() ? "" : " = {0}");
    }
    for (const auto& [id, running] : runnings_) add_totals(values, id, running);
    return fill("window", values);
  }

  Kernel& kernel_;
  const Schedule& schedule_;
  Nest nest_;
  Scalars scalars_;
  const ir::Region& region_;
  std::optional<Planes> planes_;
  Stencil stencil_;
  Patch patch_;
  std::map<NodeId, Running> runnings_;
  std::vector<NodeId> held_;
};

}  // namespace

std::string window(Kernel& kernel, const ir::Family& family) {
  return WindowBlock(kernel, family).code();
}

}  // namespace kiln::emit
