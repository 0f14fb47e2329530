#include "generator/emit/staging.h"

#include <fmt/format.h>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/emit/syntax.h"
#include "generator/emit/words.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

std::string words_of(const Nest& nest, ir::NodeId id) {
  return nest.kernel().pointer(nest.node(id).access.buffer) + "_word_count";
}

Staging::Staging(const Nest& nest, int row_loop, std::int64_t tile_rows)
    : nest_(nest),
      row_loop_(row_loop),
      tile_rows_(tile_rows),
      tiles_(ceil_div(nest.region().loops[row_loop].extent, tile_rows)) {
  nest.kernel().set_groups(tiles_ * ir::trip_count(nest.region(), 0, row_loop));
  nest.kernel().size("TILE_ROWS", tile_rows);
}

void Staging::add(const TileBlock& block) {
  Kernel& kernel = nest_.kernel();
  const Schedule& schedule = kernel.schedule();
  const ir::Node& node = nest_.node(block.node);
  const bool is_output = node.op == ir::Op::store;
  const std::int64_t bytes = tile_rows_ * block.row_length * bytes_of(node.type);
  const std::string outer = nest_.outer_address(block.node, row_loop_);
  const std::string start =
      fmt::format("{}first_row * {}{}", outer.empty() ? "" : outer + " + ", block.row_length,
                  block.offset == 0 ? "" : fmt::format(" + {}", block.offset));
  kernel.add_prologue(fmt::format("__local uint4 {}_words[{}];\n", nest_.pointer(block.node),
                                  kernel.size(words_of(nest_, block.node), ceil_div(bytes, word_bytes) + 1)));
  const Values values{
      {"name", nest_.pointer(block.node)},
      {"element", cl_type(node.type)},
      {"output", when(is_output)},
      {"stream", is_output && schedule.streams() ? stream_function(kernel.helpers()) : ""},
      {"const", is_output ? "" : "const "},
      {"per_word", fmt::to_string(word_bytes / bytes_of(node.type))},
      {"turns", fmt::to_string(ceil_div(bytes, word_bytes * schedule.group))},
      // A group of one takes hundreds of turns, and unrolling them all would take seconds to compile.
      {"unroll", bytes > 16 * word_bytes * schedule.group ? "4" : ""},
      {"row_length", fmt::to_string(block.row_length)},
      {"start", nest_.as_subscript(block.node, start)}};
  declarations_ += fill("tile_block", values);
  (is_output ? copy_out_ : copy_in_) += fill("tile_copy", values);
}

std::string Staging::around(const std::string& body) const {
  std::vector<Digit> outer = nest_.digits(0, row_loop_);
  outer.push_back({"tile", nest_.kernel().constant("TILES", tiles_)});
  return fill("tile", {{"index", nest_.kernel().index_type()},
                       {"locate_tile", nest_.split("group", outer)},
                       {"row_extent", nest_.extent(row_loop_)},
                       {"has_short_tile", when(has_short_tile())},
                       {"blocks", declarations_},
                       {"copy_in", copy_in_},
                       {"copy_out", copy_out_},
                       {"body", body}});
}

}  // namespace kiln::emit
