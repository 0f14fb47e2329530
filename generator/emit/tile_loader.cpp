#include "generator/emit/tile_loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/features.h"
#include "generator/emit/syntax.h"
#include "generator/emit/text.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {
namespace {

SlotLoop slots_of(const FactorTile& tile, const Schedule& schedule) {
  const std::int64_t lanes = tile.vectors.lanes;
  const SlotLoop::Side deep{"deep", tile.vectors_run_in_depth ? lanes : 1};
  const SlotLoop::Side across{"across", tile.vectors_run_in_depth ? 1 : lanes};
  const std::int64_t workers = tile_workers(schedule);
  if (tile.workers_lead_in_depth)
    return {workers, tile.spread(schedule), deep, across, false, schedule.is_direct()};
  return {workers, tile.spread(schedule), across, deep, lanes == 1, schedule.is_direct()};
}

/// The stride of an access along `loops` as if they were one, if it steps evenly through them.
std::optional<Extent> even_stride(const ir::Region& region, ir::NodeId id, const std::vector<int>& loops) {
  const Extents& strides = region.body[id].access.strides;
  for (int i = 1; i < count_of(loops); ++i) {
    if (strides[loops[i - 1]] != strides[loops[i]] * region.loops[loops[i]].extent) return std::nullopt;
  }
  return loops.empty() ? 0 : strides[loops.back()];
}

}  // namespace

TileLoader::TileLoader(const Nest& nest, const ProductShape& shape, const ir::Factor& factor,
                       const FactorTile& tile, std::string name)
    : nest_(nest),
      kernel_(nest.kernel()),
      shape_(shape),
      factor_(factor),
      tile_(tile),
      name_(std::move(name)),
      staged_(has_narrow_tiles(kernel_.schedule()) ? factor.narrow.value_or(0) : factor.value),
      slots_(slots_of(tile, kernel_.schedule())),
      across_windows_(shape.depth_loops) {
  const bool has_single_terms = !tile.vectors_run_in_depth || tile.vectors.lanes == 1;
  while (has_single_terms && kernel_.schedule().depth % shape.window == 0 && window_ < shape.window) {
    window_ *= nest.region().loops[across_windows_.back()].extent.number();
    in_window_.insert(in_window_.begin(), across_windows_.back());
    across_windows_.pop_back();
  }
  runs_over_windows_ = window_ > 1 && slots_.takes_runs && slots_.spread.trailing_items % window_ == 0;
}

std::string TileLoader::type() const {
  return Scalars::type(nest_.node(staged_).type);
}

std::string TileLoader::pointer_type() const {
  return (has_private_tiles(kernel_.schedule()) ? "" : "__local ") + type() + "*";
}

std::string TileLoader::place_function() const {
  const Schedule& schedule = kernel_.schedule();
  if (schedule.product == BlockProduct::dot) {
    return kernel_.helpers().define(name_ + "_place", "packed_place",
                                    {{"pointer", pointer_type()}, {"side", fmt::to_string(tile_.side)}});
  }
  if (schedule.product != BlockProduct::tensor_cores) {
    return kernel_.helpers().define(name_ + "_place", "skewed_place",
                                    {{"pointer", pointer_type()},
                                     {"side", fmt::to_string(tile_.side)},
                                     {"run", fmt::to_string(tile_.run)},
                                     {"skew", tile_.skew > 0 ? fmt::to_string(tile_.skew) : ""}});
  }
  const std::int64_t width = tile_.lines_run_in_depth ? schedule.depth : tile_.side;
  const std::int64_t words = std::min<std::int64_t>(width * tile_.element_bytes / word_bytes, 8);
  return kernel_.helpers().define(name_ + "_place", "swizzled_place",
                                  {{"pointer", pointer_type()},
                                   {"line", tile_.lines_run_in_depth ? "across" : "deep"},
                                   {"along", tile_.lines_run_in_depth ? "deep" : "across"},
                                   {"width", fmt::to_string(width)},
                                   {"lines", fmt::to_string(8 / words)},
                                   {"words", fmt::to_string(words)},
                                   {"lanes", fmt::to_string(word_bytes / tile_.element_bytes)}});
}

std::optional<TileLoader::Cursor> TileLoader::cursor_for(ir::NodeId load) const {
  const ir::Region& region = nest_.region();
  const ir::Access& access = region.body[load].access;
  const auto may_be_empty = [&](int loop) { return !surely_below(0, region.loops[loop].extent); };
  if (!access.indirect.empty() ||
      std::any_of(shape_.depth_loops.begin() + 1, shape_.depth_loops.end(), may_be_empty))
    return std::nullopt;
  const Spread& spread = slots_.spread;
  const bool is_one_across =
      (tile_.workers_lead_in_depth ? spread.trailing_items : spread.leading_items) == 1;
  const std::optional<Extent> across = is_one_across ? Extent(0) : even_stride(region, load, factor_.loops);
  const std::optional<Extent> deep = even_stride(region, load, shape_.depth_loops);
  const std::optional<Extent> windows = even_stride(region, load, across_windows_);
  if (!across || !(deep || (runs_over_windows_ && windows))) return std::nullopt;

  std::vector<std::string> terms;
  const auto add = [&](const std::string& count, const Extent& stride) {
    if (stride == 0) return;
    const std::string type = kernel_.index_type().substr(1);
    terms.push_back(stride == 1 ? fmt::format("({})({})", type, count)
                    : stride.is_fixed()
                        ? fmt::format("({})({}) * {}", type, count, stride)
                        : fmt::format("({0})({1}) * ({0})({2})", type, count, kernel_.formula(stride)));
  };
  add("more_across", *across);
  const Extent stride = deep.value_or(windows.value_or(0));
  add(deep ? "more_deep" : fmt::format("more_deep / {}", window_), stride);
  for (const int loop : in_window_) add(Nest::index(loop), deep ? 0 : access.strides[loop]);
  return Cursor{terms.empty() ? "0" : fmt::to_string(fmt::join(terms, " + ")),
                stride * (kernel_.schedule().depth / (deep ? 1 : window_))};
}

std::string TileLoader::row_indices() const {
  return nest_.declare(name_, fmt::format("first_{} + across", name_)) +
         nest_.split(name_, digits_of(nest_, factor_.loops, tile_.vectors));
}

std::string TileLoader::term() const {
  const std::string deep = window_ == 1 ? "deep" : fmt::format("deep / {}", window_);
  return nest_.declare("term", fmt::format("step * {} + {}", kernel_.schedule().depth / window_, deep));
}

std::string TileLoader::depth_indices() const {
  return nest_.split("term", digits_of(nest_, across_windows_, tile_.vectors)) +
         nest_.split(fmt::format("{} % {}", runs_over_windows_ ? "more_deep" : "deep", window_),
                     digits_of(nest_, in_window_));
}

std::string TileLoader::is_in_side() const {
  const bool is_whole = ir::trip_count(nest_.region(), factor_.loops).is_multiple_of(tile_.side);
  return is_whole || !ir::depends_on_memory(nest_.region(), staged_)
             ? ""
             : fmt::format("(int)more_across < {}s_left", name_);
}

std::string TileLoader::is_in_sum() const {
  if (shape_.depth.is_multiple_of(kernel_.schedule().depth * kernel_.schedule().parts)) return "";
  return "term < " + kernel_.constant(window_ == 1 ? "DEPTH" : "WINDOWS",
                                      ir::trip_count(nest_.region(), across_windows_));
}

std::string TileLoader::target(const std::string& lane) const {
  const std::string further = lane.empty() ? "" : " + " + lane;
  return fmt::format("{1}({0}_writing, more_across{2}, more_deep{3})", name_, place_function(),
                     tile_.vectors_run_in_depth ? "" : further, tile_.vectors_run_in_depth ? further : "");
}

std::string TileLoader::storing(const std::string& condition, const std::string& body) const {
  const std::int64_t lanes = tile_.vectors.lanes;
  const Schedule& schedule = kernel_.schedule();
  std::string store;
  if (lanes == 1) {
    store = "*" + target() + " = values[0];\n";
  } else if (schedule.product == BlockProduct::dot) {
    const Word word(kernel_.helpers(), nest_.node(staged_).type, dot_terms, Placement::aligned);
    store = fmt::format("#pragma unroll\nfor (uint v = 0; v < VECTOR; v += 4) *({}uint*){} = {};\n",
                        schedule.is_direct() ? "" : "__local ", target("v"), word.pack("values + v"));
  } else if (tile_.vectors_run_in_depth != tile_.lines_run_in_depth || schedule.is_direct()) {
    store = fmt::format("#pragma unroll\nfor (uint v = 0; v < VECTOR; ++v) *{} = values[v];\n", target("v"));
  } else if (schedule.is_serial()) {
    store = fmt::format("vstore{0}(vload{0}(0, values), 0, {1});\n", lanes, target());
  } else {
    const std::int64_t each = std::min(lanes, word_bytes / tile_.element_bytes);
    const Word word(kernel_.helpers(), nest_.node(staged_).type, each, Placement::aligned);
    const std::string word_type = tile_.element_bytes == 4 ? type() + fmt::to_string(each) : word.type();
    for (std::int64_t first = 0; first < lanes; first += each) {
      store += fmt::format("((__local {}*){})[{}] = {};\n", word_type, target(), first / each,
                           word.pack(first == 0 ? "values" : fmt::format("values + {}", first)));
    }
  }
  return row_indices() + term() + depth_indices() + fmt::format("{} values[VECTOR] = {{0}};\n", type()) +
         guarded(condition, body) + store;
}

std::string TileLoader::copy_async(const Scalars& scalars) const {
  const std::int64_t lanes = tile_.vectors.lanes;
  const std::int64_t bytes = lanes * tile_.element_bytes;
  if (lanes > 1) kernel_.require_alignment(nest_.node(staged_).access.buffer, bytes);
  Block::Work guard{ir::nodes_behind(nest_.region(), {staged_})};
  guard.nodes.pop_back();
  const std::optional<Nest::Step> step =
      lanes > 1 ? std::optional(Nest::Step{tile_.vectors.line, "start"}) : std::nullopt;
  const std::string exists = all_hold({is_in_side(), is_in_sum(), scalars.condition(staged_)});
  const std::string function = copy_async_function(kernel_.helpers(), bytes);
  return row_indices() + term() + depth_indices() + Block(scalars).lane_by_lane(guard) +
         fmt::format("{}({}, &{}, {});\n", function, target(), scalars.nest().element(staged_, step),
                     exists.empty() ? "true" : exists);
}

TileLoader::Code TileLoader::code() const {
  const bool is_serial = kernel_.schedule().is_serial();
  const Scalars plain_scalars(nest_);
  const Vectors& vectors = tile_.vectors;
  const Block plain(plain_scalars, vectors.line, vectors.lanes,
                    is_serial ? Placement::tolerated : Placement::aligned);
  const bool repeats = !plain.differs_by_lane(staged_);
  const Block::Work work{.nodes = ir::nodes_behind(nest_.region(), {staged_}),
                         .saved = {{staged_, repeats ? "values[0]" : "values"}},
                         .for_each_lane = repeats && vectors.lanes > 1 ? "values[v] = values[0];\n" : ""};
  const std::string exists = all_hold({is_in_side(), is_in_sum()});

  Code code{.setup = fmt::format("{} {}_writing;\n", pointer_type(), name_),
            .needs_alignment = plain.needs_alignment(work)};
  std::string start = slots_.first_slot() + "const uint more_deep = 0;\n" + row_indices() + term() +
                      depth_indices() +
                      fmt::format("{0}_writing = {1}({0}_tiles, across, deep);\n", name_, place_function());
  if (!is_in_side().empty()) {
    // The rest of the tile keeps zeros, and their sums are never stored.
    code.setup += fmt::format("int {}s_left;\n", name_);
    start += fmt::format("{0}s_left = {1}({0}s - across);\n", name_, plain_scalars.helper("in_register"));
  }
  Nest followed = nest_;
  std::string advance;
  for (const ir::NodeId id : work.nodes) {
    if (nest_.node(id).op != ir::Op::load || is_serial ||
        (vectors.lanes > 1 && !is_linear_along(nest_.family(), id, vectors.line)))
      continue;
    const std::optional<Cursor> cursor = cursor_for(id);
    if (!cursor) continue;
    const std::string pointer = fmt::format("{}_{}_cursor", nest_.name(id), name_);
    code.setup += fmt::format("const __global {}* {};\n", cl_type(nest_.node(id).type), pointer);
    start +=
        fmt::format("{} = &{};\n", pointer,
                    vectors.lanes > 1 ? nest_.element(id, {{vectors.line, "start"}}) : nest_.element(id));
    if (cursor->step != 0) advance += fmt::format("{} += {};\n", pointer, kernel_.formula(cursor->step));
    followed.redirect(id, fmt::format("{}[{}]", pointer, cursor->slot));
  }
  code.setup += fmt::format("{{\nconst {} step = first_step;\n{}}}\n", kernel_.index_type(), start);

  const Scalars scalars(followed);
  const Block block(scalars, vectors.line, vectors.lanes);
  code.unaligned =
      slots_.around(storing(exists, is_serial ? plain.with_vectors(work) : plain.lane_by_lane(work)),
                    slots_.is_in_registers || (is_serial && window_ > 1));
  if (tile_.is_async) {
    code.fetch = slots_.around(copy_async(scalars), true) + advance;
  } else if (!is_serial) {
    const Block::Phases phases = block.phases(work, fmt::to_string(slots_.spread.items()), "_" + name_ + "s");
    for (std::string_view places = phases.places; !places.empty();
         places.remove_prefix(places.find('\n') + 1))
      code.setup += fmt::format("{} = {{0}};\n", places.substr(0, places.find(';')));
    code.fetch = slots_.around(row_indices() + term() + depth_indices() +
                                   guarded(exists, block.with_vectors(phases.fetch)),
                               true) +
                 advance;
    code.deposit = slots_.around(storing(is_in_sum(), block.with_vectors(phases.finish)), true);
  }
  const Renames own{{"VECTOR", kernel_.size(name_ == "row" ? "ROW_VECTOR" : "COLUMN_VECTOR", vectors.lanes)}};
  for (std::string* text : {&code.setup, &code.fetch, &code.deposit, &code.unaligned})
    *text = renamed(*text, own);
  return code;
}

}  // namespace kiln::emit
