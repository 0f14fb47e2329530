#include <fmt/format.h>

#include "generator/arithmetic.h"
#include "generator/emit/body.h"
#include "generator/emit/skeletons.h"
#include "generator/ir/analysis.h"
#include "generator/schedule/geometry.h"

namespace kiln::emit {
namespace {

/// Numbers a family's vectors in the order of their addresses: row by row, and piece by piece in a row.
class Slots {
 public:
  /// A `ragged` line may start anywhere within a vector, which can take one more.
  Slots(const Nest& nest, bool ragged) : nest_(nest), ragged_(ragged), lanes_(nest.kernel().schedule().vector) {}

  std::int64_t count() const { return ir::trip_count(nest_.region(), 0, nest_.family().shared_loops) * per_row(); }

  /// Declares the piece and the loop indices of `slot`. With vectors, the innermost is left as `vector`.
  std::string locate() const {
    const std::string prefix = ragged_ ? "RAGGED_" : "";
    const int shared = nest_.family().shared_loops;
    std::vector<Digit> inner = nest_.digits(shared, nest_.loop_count());
    if (lanes_ > 1) {
      inner.back() = {"vector", nest_.by_piece(prefix + "VECTORS", [&](const ir::Region& piece) { return per_line(piece); })};
    }
    if (nest_.family().pieces.size() == 1) return nest_.split("slot", inner);
    std::vector<Digit> outer = nest_.digits(0, shared);
    outer.push_back({"column", nest_.kernel().constant(prefix + "COLUMNS", per_row())});
    const Nest pieces(nest_.kernel(), nest_.family(), prefix);
    return nest_.split("slot", outer) +
           pieces.find_piece("column", [&](const ir::Region& piece) { return per_row(piece); }) + nest_.split("place", inner);
  }

 private:
  std::int64_t per_line(const ir::Region& piece) const {
    return ceil_div(piece.loops.back().extent + (ragged_ ? lanes_ - 1 : 0), lanes_);
  }

  std::int64_t per_row(const ir::Region& piece) const {
    const int shared = nest_.family().shared_loops;
    if (lanes_ == 1) return ir::trip_count(piece, shared, nest_.loop_count());
    return ir::trip_count(piece, shared, nest_.loop_count() - 1) * per_line(piece);
  }

  std::int64_t per_row() const {
    std::int64_t total = 0;
    for (const ir::Region& piece : nest_.family().pieces) total += per_row(piece);
    return total;
  }

  const Nest& nest_;
  bool ragged_;
  std::int64_t lanes_;
};

std::string aligned_path(const Nest& nest) {
  Kernel& kernel = nest.kernel();
  const Schedule& schedule = kernel.schedule();
  const int inner = nest.loop_count() - 1;
  const Slots slots(nest, false);
  const Body body(nest, inner, schedule.vector);
  std::string locate = slots.locate();
  if (schedule.vector > 1) {
    body.require_alignment(false);
    locate += fmt::format("const {} {} = vector * VECTOR;\n", kernel.index_type(), Nest::index(inner));
  }
  kernel.constant("SLOTS", slots.count());
  kernel.set_groups(ceil_div(slots.count(), schedule.group * schedule.items));
  const bool batched = schedule.items > 1;
  return fill("map", {{"index", kernel.index_type()},
                      {"batched", when(batched)},
                      {"overshoots", when(slots.count() % (schedule.group * schedule.items) != 0)},
                      {"locate", locate},
                      {"evaluate", nest.select_sources() + body.evaluate()},
                      {"type", body.result_type()},
                      {"result", body.result()},
                      {"store", nest.select_pointer(ir::last_node(nest.region())) + body.store(batched ? "results[item]" : body.result())}});
}

std::string ragged_path(const Nest& nest) {
  Kernel& kernel = nest.kernel();
  const int inner = nest.loop_count() - 1;
  const ir::NodeId store = ir::last_node(nest.region());
  const Slots slots(nest, true);
  const Body body(nest, inner, kernel.schedule().vector, Placement::anywhere);
  kernel.constant("RAGGED_SLOTS", slots.count());
  return fill("ragged_map", {{"index", kernel.index_type()},
                             {"locate", slots.locate() + nest.select_pointer(store)},
                             {"target", nest.pointer(store)},
                             {"line", body.address(store, inner)},
                             {"extent", nest.extent(inner)},
                             {"inner", Nest::index(inner)},
                             {"evaluate", nest.select_sources() + body.evaluate()},
                             {"store", body.store_lanes(body.result(), "from", "to")}});
}

}  // namespace

std::string map(Kernel& kernel, const ir::Family& family) {
  const Schedule& schedule = kernel.schedule();
  const Nest nest(kernel, family);
  if (schedule.vector == 1) return aligned_path(nest);
  if (is_aligned(family, nest.loop_count() - 1, schedule.vector)) {
    const std::string aligned = aligned_path(nest);
    return fill("by_alignment", {{"aligned", aligned}, {"unaligned", ragged_path(nest)}});
  }
  kernel.set_groups(ceil_div(Slots(nest, true).count(), schedule.group * schedule.items));
  return ragged_path(nest);
}

std::string check(Kernel& kernel, const ir::Family& family, bool alone) {
  constexpr std::int64_t steps_when_alone = 16;
  const Nest nest(kernel, family, "CHECK_");
  const Body body(nest);
  const std::int64_t count = ir::trip_count(family, 0, nest.loop_count());
  if (alone) kernel.set_groups(ceil_div(count, kernel.schedule().group * steps_when_alone));
  const std::int64_t steps = ceil_div(count, kernel.groups() * kernel.schedule().group);
  kernel.constant("CHECK_COUNT", count);
  kernel.constant("CHECK_STEPS", steps);
  return fill("check", {{"index", kernel.index_type()},
                        {"loops", when(steps > 1)},
                        {"body", nest.split("checked", nest.digits(0, nest.loop_count())) + body.evaluate() + body.report()}});
}

}  // namespace kiln::emit
