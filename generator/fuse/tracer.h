// Turns a value into a region's body, by following its operands back to values that are in memory. It carries
// the element's place as a linear form in the loop indices. Where that fails, or names leave it in doubt, a
// value is stored.
//
//   it meets         it does                                                   or else stores
//   a reshape        splits a loop where the extents factor                    the reshape's input
//   a concat         cuts the loops at the pieces' borders                     the concat
//   one of phases    also cuts in two a loop whose last round is short         the concat
//   a bounded view   guards the loads beneath it, and selects the fill         a reduction beneath it
//   a product        gives it a region of its own, with its epilogue           the epilogue's end
//   a reduction      adds reducing loops, or reuses those of a broadcast       its result, or its row's end
//   a limit                                                                    the value in hand
#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <vector>

#include "generator/fuse/draft.h"
#include "generator/fuse/place.h"
#include "generator/fuse/storage.h"

namespace kiln::fuse {

/// Why a trace could not end in this domain. It may in `domains`, which together cover it; and it will get
/// further if `culprit` is stored.
struct Obstacle {
  std::vector<Domain> domains = {};
  flow::ValueId culprit = flow::none;
  /// The cut is under arithmetic, so that each part needs code of its own.
  bool multiplies_code = false;
  bool needs_division = false;
};

/// One attempt in one domain.
class Tracer {
 public:
  Tracer(const Survey& survey, const Storage& storage, const Domain& domain);

  /// Each gives nothing if it met obstacles.
  std::optional<Draft> trace_store(flow::ValueId root) &;
  /// The domain must have the loops of its layout.
  std::optional<Draft> trace_algorithm(flow::ValueId root) &;
  std::optional<Draft> trace_check(const flow::Check& check) &;

  /// What stopped the trace.
  const Obstacle& obstacle() const { return obstacle_; }
  /// Values that did not fit, which the draft loads although they are not stored yet.
  const std::vector<flow::ValueId>& spilled() const { return spilled_; }

 private:
  using Loops = std::bitset<128>;

  /// How the trace got to a value.
  struct Path {
    /// The dense copy under the nearest reshape, if the place has not been taken apart since.
    flow::ValueId reshaped = flow::none;
    bool only_moves = true;
    /// The place's index along each axis, where it is known and names may keep it from being told again.
    const std::vector<Place>* axes = nullptr;
  };

  ir::NodeId trace(flow::ValueId id, const Place& place, Path path);
  ir::NodeId compute(flow::ValueId id, const Place& place, Path path);
  ir::NodeId load(flow::ValueId id, const Place& place, Path path);
  bool is_surely_inside(flow::ValueId id, const Place& place) const;
  /// These two give conditions, where `none` always holds.
  ir::NodeId lies_within(const Place& index, const Extent& extent);
  ir::NodeId both(ir::NodeId left, ir::NodeId right);
  std::vector<ir::NodeId> trace_operands(const flow::Value& value, std::size_t first, const Place& place,
                                         Path path);
  flow::ValueId beneath_views(flow::ValueId operand) const;
  bool is_too_much(flow::ValueId id) const;
  ir::NodeId trace_reshape(const flow::Value& value, const Place& place, Path path);
  /// Goes on at the element with these indices.
  ir::NodeId trace_element(flow::ValueId id, const std::vector<Place>& axes, bool only_moves);
  ir::NodeId trace_view(const flow::Value& view, const Place& place, Path path);
  ir::NodeId trace_concat(flow::ValueId id, const Place& place, Path path);
  ir::NodeId trace_scalar(flow::ValueId id, const Place& place, Path path);
  ir::NodeId trace_reduce(flow::ValueId id, const Place& place, Path path);
  /// The domain with reducing loops of `steps` in all, for a result that changes along `used`.
  std::optional<Domain> with_sweep(const Loops& used, const Extent& steps) const;

  std::optional<std::vector<Place>> digits(const Place& place, const flow::Dims& dims, Path path);
  Path from_root(const flow::Dims& dims, bool only_moves) const;
  std::optional<ir::Access> access(flow::ValueId id, const Place& place, Path path);
  Loops loops_of(const Place& place) const;
  ir::NodeId append(ir::Node node);
  ir::NodeId stop(Obstacle obstacle);
  std::optional<Draft> finish();

  const Survey& survey_;
  const flow::Flow& flow_;
  const Storage& storage_;
  const Domain& domain_;
  flow::ValueId root_ = flow::none;
  bool may_reduce_ = true;
  int depth_ = 0;
  /// Under a bounded view, what must hold for the place in hand to exist.
  ir::NodeId guard_ = flow::none;
  /// For the operands that the values on the way here have yet to trace.
  InlineBudget pending_;
  Draft draft_;
  bool is_stopped_ = false;
  Obstacle obstacle_;
  std::vector<flow::ValueId> spilled_;
  std::vector<flow::ValueId> loaded_;
  std::map<Extents, ir::NodeId, ExtentOrder> known_;

  struct Facts {
    Loops loops;
    bool is_optional = false;
  };
  std::vector<Facts> facts_;
};

}  // namespace kiln::fuse
