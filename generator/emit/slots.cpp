#include "generator/emit/slots.h"

#include "generator/emit/text.h"
#include "generator/ir/analysis.h"

namespace kiln::emit {

Slots::Slots(const Nest& nest, Line line, std::int64_t lanes, bool ragged)
    : nest_(nest),
      line_(line),
      lanes_(lanes),
      ragged_(ragged),
      prefix_(ragged                                    ? "RAGGED_"
              : lanes < nest.kernel().schedule().vector ? "SCALAR_"
                                                        : "") {}

Extent Slots::length(const ir::Region& piece) const {
  return ir::trip_count(piece, line_.first, nest_.loop_count());
}

Extent Slots::per_line(const ir::Region& piece) const {
  const Extent extent = length(piece);
  if (!ragged_) return floor_div(extent, lanes_);
  // An empty line has no vector to move inside.
  if (extent.is_multiple_of(lanes_)) return floor_div(extent, lanes_) + any_of(extent);
  return ceil_div(extent + lanes_ - 1, lanes_) * any_of(extent);
}

Extent Slots::per_row(const ir::Region& piece) const {
  const int shared = nest_.family().shared_loops;
  if (lanes_ == 1) return ir::trip_count(piece, shared, nest_.loop_count());
  return ir::trip_count(piece, shared, line_.first) * per_line(piece);
}

Extent Slots::per_row() const {
  Extent total = 0;
  for (const ir::Region& piece : nest_.family().pieces) total += per_row(piece);
  return total;
}

Extent Slots::count() const {
  return ir::trip_count(nest_.region(), 0, nest_.family().shared_loops) * per_row();
}

std::string Slots::count_name() const {
  return nest_.kernel().constant(prefix_ + "SLOTS", count());
}

std::string Slots::locate() const {
  const int shared = nest_.family().shared_loops;
  std::vector<Digit> inner = nest_.digits(shared, lanes_ > 1 ? line_.first : nest_.loop_count());
  if (lanes_ > 1) {
    inner.push_back({"vector", nest_.by_piece(prefix_ + "VECTORS",
                                              [&](const ir::Region& piece) { return per_line(piece); })});
  }

  std::string code;
  if (nest_.family().pieces.size() == 1) {
    code = nest_.split("slot", inner);
  } else {
    std::vector<Digit> outer = nest_.digits(0, shared);
    outer.push_back({"column", nest_.kernel().constant(prefix_ + "COLUMNS", per_row())});
    const Nest pieces(nest_.kernel(), nest_.family(), prefix_);
    code = nest_.split("slot", outer) + pieces.find_piece("column", [this](const ir::Region& piece) {
      return per_row(piece);
    }) + nest_.split("place", inner);
  }
  if (!ragged_) return lanes_ == 1 ? code : code + nest_.declare("start", "vector * VECTOR");

  const ir::NodeId store = main_store(nest_.region());
  return nest_.with_pointers(
      code,
      fill("ragged_vector",
           {{"index", nest_.kernel().index_type()},
            {"own_target", ir::has_common_buffer(nest_.family(), store) ? "" : nest_.pointer(store)},
            {"line", nest_.line_start(store, line_)},
            {"length", nest_.by_piece("LENGTH", [&](const ir::Region& piece) { return length(piece); })}}));
}

}  // namespace kiln::emit
