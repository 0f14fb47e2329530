// The skeleton for matrix products and convolutions: two loaders, a block product and an epilogue.
#include <fmt/format.h>

#include <algorithm>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/emit/block_product.h"
#include "generator/emit/features.h"
#include "generator/emit/skeletons.h"
#include "generator/emit/syntax.h"
#include "generator/emit/text.h"
#include "generator/emit/tile_loader.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

ir::Contraction contraction_of(const ir::Family& family) {
  std::optional<ir::Contraction> contraction = ir::as_sum_of_products(family.pieces.front());
  if (!contraction) fail(ErrorCode::internal, "the contraction skeleton got another kind of region");
  return std::move(*contraction);
}

class ContractionEmitter {
 public:
  ContractionEmitter(Kernel& kernel, const ir::Family& family)
      : kernel_(kernel),
        schedule_(kernel.schedule()),
        nest_(kernel, family),
        scalars_(nest_),
        shape_(family, contraction_of(family)),
        product_(shape_.contraction),
        tiling_(shape_, schedule_),
        rows_(nest_, shape_, product_.rows, tiling_.rows, "row"),
        columns_(nest_, shape_, product_.columns, tiling_.columns, "column") {}

  std::string code() {
    define_sizes();
    offer_weights_as_image();
    if (schedule_.is_direct()) kernel_.helpers().features.insert(Feature::direct_loads);
    const TileLoader::Code rows = rows_.code();
    const TileLoader::Code columns = columns_.code();
    const bool is_async = tiling_.rows.is_async || tiling_.columns.is_async;
    Values values{
        {"index", kernel_.index_type()},
        {"sum", Scalars::type(nest_.node(product_.sum).type)},
        {"row_type", rows_.type()},
        {"column_type", columns_.type()},
        {"row_place", rows_.place_function()},
        {"column_place", columns_.place_function()},
        {"locate", locate_tile()},
        // With parts, the outermost loop counts them.
        {"first_step", schedule_.parts > 1 ? Nest::index(0) + " * STEPS" : "0"},
        {"setup", rows.setup + columns.setup},
        {"unaligned", schedule_.is_serial() || rows.needs_alignment || columns.needs_alignment
                          ? rows.unaligned + columns.unaligned
                          : ""},
        {"fetch", rows.fetch + columns.fetch},
        {"deposit", rows.deposit + columns.deposit},
        {"one_buffer", when(schedule_.buffers == 1)},
        {"wait", is_async ? wait_for_copies_function(kernel_.helpers(), schedule_.buffers - 2) : ""},
        {"column_run", run_type(tiling_.block_columns.run)}};
    add_zero_points(values);
    add_epilogue(values);
    if (schedule_.is_serial()) return fill("serial_contraction", values);
    values["multiply"] = block_product(scalars_, shape_, tiling_, values);
    if (schedule_.is_direct()) return fill("direct_contraction", values);
    // An asynchronous copy that straddles two lines of the banks takes twice as long.
    kernel_.add_prologue("__local uint4 shared[SHARED_WORDS] __attribute__((aligned(128)));\n");
    return fill("contraction", values);
  }

 private:
  std::string run_type(std::int64_t run) const {
    return Scalars::type(nest_.node(product_.sum).type) + (run > 1 ? fmt::to_string(run) : "");
  }

  /// Only one factor takes an image, so that the other goes through another cache. Weights are the later
  /// input.
  void offer_weights_as_image() const {
    int weights = -1;
    for (const ir::Factor* factor : {&product_.rows, &product_.columns}) {
      const std::optional<ir::NodeId> load = ir::main_load(nest_.region(), factor->nodes);
      if (load && kernel_.is_input(nest_.node(*load).access.buffer))
        weights = std::max(weights, nest_.node(*load).access.buffer);
    }
    if (weights >= 0) kernel_.offer_image(weights);
  }

  void define_sizes() {
    kernel_.constant("ROWS", shape_.rows);
    kernel_.constant("COLUMNS", shape_.columns);
    kernel_.constant("STEPS", ceil_div(shape_.depth, schedule_.depth * schedule_.parts));
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::int64_t>>{
             {"TILE_ROWS", tiling_.rows.side},
             {"TILE_COLUMNS", tiling_.columns.side},
             {"GROUP_ROWS", schedule_.rows / tiling_.rows.side},
             {"GROUP_COLUMNS", schedule_.columns / tiling_.columns.side},
             {"TILE_DEPTH", schedule_.depth},
             {"BLOCK_ROWS", schedule_.block_rows},
             {"BLOCK_COLUMNS", schedule_.block_columns},
             {"ROW_WORKERS", tiling_.block_rows.workers},
             {"COLUMN_WORKERS", tiling_.block_columns.workers},
             {"ROW_RUN", tiling_.block_rows.run},
             {"COLUMN_RUN", tiling_.block_columns.run},
             {"SLICES", schedule_.slices},
             {"SLICE_DEPTH", schedule_.depth / schedule_.slices},
             {"BUFFERS", schedule_.buffers},
             {"LAG", std::max<std::int64_t>(schedule_.buffers - 1, 1)},
             {"ROW_TILE_SIZE", tiling_.rows.bytes / tiling_.rows.element_bytes},
             {"COLUMN_TILE_SIZE", tiling_.columns.bytes / tiling_.columns.element_bytes},
             {"SHARED_WORDS", ceil_div(tiling_.shared_bytes, word_bytes)},
             {"ROUNDS", tiling_.rounds},
             {"ROUND_ROWS", schedule_.block_rows / tiling_.rounds},
             {"PITCH", tiling_.pitch},
             {"STORE_VECTOR", tiling_.stored_lanes}})
      kernel_.size(name, value);
  }

  std::string locate_tile() const {
    const Extent row_tiles = ceil_div(shape_.rows, schedule_.rows);
    const Extent column_tiles = ceil_div(shape_.columns, schedule_.columns);
    kernel_.set_groups(shape_.batch * row_tiles * column_tiles);
    std::vector<Digit> digits = digits_of(nest_, product_.batch);
    digits.push_back({"row_tile", kernel_.constant("ROW_TILES", row_tiles)});
    digits.push_back({"column_tile", kernel_.constant("COLUMN_TILES", column_tiles)});
    // Neighbouring groups share a tile of the larger factor, so that only the smaller has to stay in the
    // cache.
    if (shape_.rows.typical() < shape_.columns.typical()) std::swap(digits.back(), digits.end()[-2]);
    return nest_.split("group", digits);
  }

  /// Tensor cores and dot products multiply the stored bytes, so a factor's zero point is taken out with the
  /// other's totals.
  void add_zero_points(Values& values) const {
    values["totals"] = values["add_totals"] = values["correct"] = "";
    const std::optional<ir::NodeId> row_zero = product_.rows.zero_point;
    const std::optional<ir::NodeId> column_zero = product_.columns.zero_point;
    if (!has_narrow_tiles(schedule_) || (!row_zero && !column_zero)) return;
    std::vector<ir::NodeId> zero_points;
    std::string correction;
    const auto add = [&](const std::string& name, const std::string& size, ir::NodeId zero_point,
                         const ir::Factor& factor, const std::string& place) {
      const bool is_vector = schedule_.product == BlockProduct::tensor_cores;
      const Values side{
          {"name", name},
          {"size", size},
          {"place", values.at(name + "_place")},
          {"direct", when(schedule_.is_direct())},
          {"space", schedule_.is_direct() ? "" : "__local "},
          {"is_vector", when(is_vector)},
          {"word", is_vector ? "uint4" : "uint"},
          {"dot", dot_function(kernel_.helpers(), nest_.node(factor.narrow.value_or(0)).type, DType::u8)}};
      if (!schedule_.is_direct())
        kernel_.add_prologue(fmt::format("__local uint {}_totals[{}];\n", name, size));
      values["totals"] += fill("line_totals", side);
      values["add_totals"] += fill("add_line_totals", side);
      zero_points.push_back(zero_point);
      correction += fmt::format(" - (uint){} * {}_totals[{}]", nest_.name(zero_point), name, place);
    };
    const std::string lane = tiling_.stored_lanes > 1 ? "v" : "0";
    if (column_zero) add("row", "TILE_ROWS", *column_zero, product_.rows, "down");
    if (row_zero) add("column", "TILE_COLUMNS", *row_zero, product_.columns, "across + " + lane);
    if (row_zero && column_zero) {
      correction +=
          fmt::format(" + (uint){} * {} * {}{}", nest_.name(*row_zero), nest_.name(*column_zero),
                      kernel_.constant("DEPTH", shape_.depth), schedule_.parts > 1 ? " * (i0 == 0)" : "");
    }
    const Block block(scalars_, shape_.stored.line, tiling_.stored_lanes);
    values["correct"] = "{\n" +
                        block.lane_by_lane({.nodes = ir::nodes_behind(nest_.region(), zero_points),
                                            .for_each_lane = fmt::format("results[{0}] = results[{0}]{1};\n",
                                                                         lane, correction)}) +
                        "}\n";
  }

  void add_epilogue(Values& values) const {
    const bool is_serial = schedule_.is_serial();
    const bool is_private = has_private_tiles(schedule_);
    const Vectors vectors{shape_.stored.line, tiling_.stored_lanes};
    const Block block(scalars_, vectors.line, vectors.lanes,
                      is_serial ? Placement::tolerated : Placement::aligned);
    const bool rows_overshoot = !shape_.rows.is_multiple_of(tiling_.rows.side);
    const bool columns_overshoot = !shape_.columns.is_multiple_of(tiling_.columns.side);
    Block::Work work{
        .nodes = product_.epilogue,
        .restored = {{product_.sum, block.differs_by_lane(product_.sum) ? "results" : "results[0]"}},
        .store_condition = all_hold({rows_overshoot ? "first_row + down < ROWS" : "",
                                     columns_overshoot ? "first_column + across < COLUMNS" : ""}),
        .checks_alignment = true};
    work.nodes.insert(std::ranges::lower_bound(work.nodes, product_.sum), product_.sum);
    const std::string locate = fill("locate_result", {{"index", kernel_.index_type()},
                                                      {"private", when(is_private)},
                                                      {"rows_overshoot", when(rows_overshoot)},
                                                      {"columns_overshoot", when(columns_overshoot)}}) +
                               nest_.split("row", digits_of(nest_, product_.rows.loops)) +
                               nest_.split("column", digits_of(nest_, product_.columns.loops, vectors));
    const std::int64_t workers = tile_workers(schedule_);
    const SlotLoop loop{
        workers,
        Spread(workers, tiling_.columns.side / vectors.lanes, tiling_.rows.side / tiling_.rounds),
        {"across", vectors.lanes},
        {"line"},
        false,
        schedule_.is_direct()};
    const std::int64_t run = std::min<std::int64_t>(vectors.lanes, 4);
    const std::string results = fill("read_results", {{"sum", values.at("sum")},
                                                      {"private", when(is_private)},
                                                      {"run", fmt::to_string(run)},
                                                      {"vector", run > 1 ? run_type(run) : ""},
                                                      {"correct", values.at("correct")}});
    const Block::Phases phases =
        is_private ? Block::Phases{"", {}, work} : block.phases(work, fmt::to_string(loop.spread.items()));
    const Renames own{{"VECTOR", "STORE_VECTOR"}};
    values["prefetch"] =
        phases.places.empty()
            ? ""
            : renamed(phases.places + loop.around(locate + block.with_vectors(phases.fetch), true), own);
    values["epilogue"] =
        renamed(loop.around(locate + results + block.with_vectors(phases.finish), !is_serial), own);
    const std::int64_t held = tiling_.block_columns.run;
    values["held_run"] = held > 1 ? fmt::format("vload{}(run, sums[held])", held) : "sums[held][run]";
  }

  Kernel& kernel_;
  const Schedule& schedule_;
  Nest nest_;
  Scalars scalars_;
  ProductShape shape_;
  const ir::Contraction& product_;
  Tiling tiling_;
  TileLoader rows_;
  TileLoader columns_;
};

}  // namespace

std::string contraction(Kernel& kernel, const ir::Family& family) {
  return ContractionEmitter(kernel, family).code();
}

}  // namespace kiln::emit
