#include "generator/fuse/tracer.h"

#include <algorithm>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/flow/reductions.h"

namespace kiln::fuse {
namespace {

using flow::Kind;
using flow::ValueId;
using ir::NodeId;

Extents key_of(ValueId id, const Place& place, NodeId guard) {
  Extents key = place.strides;
  key.insert(key.end(), {id, guard, place.offset});
  for (const ir::Indirect& term : place.indirect) key.insert(key.end(), {term.index, term.stride});
  return key;
}

/// A view's dims, with each run of axes that it ignores joined into that run's last.
flow::Dims dims_that_matter(const flow::Value& view) {
  flow::Dims dims = view.dims;
  const auto matters = [&](int axis) {
    return std::ranges::any_of(view.sources, [axis](const flow::Source& source) {
      return source.axis == axis || source.window == axis;
    });
  };
  for (int axis = 1; axis < count_of(dims); ++axis) {
    if (!matters(axis) && !matters(axis - 1)) dims[axis] *= std::exchange(dims[axis - 1], 1);
  }
  return dims;
}

/// The indices under other dims, if those only have axes of 1 more or fewer.
std::optional<std::vector<Place>> across_unit_axes(const Domain& domain, const std::vector<Place>& axes,
                                                   const flow::Dims& from, const flow::Dims& to) {
  std::vector<Place> result(to.size(), domain.zero());
  std::size_t own = 0;
  for (std::size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (own < from.size() && from[own] == 1) ++own;
    if (own == from.size() || from[own] != to[axis]) return std::nullopt;
    result[axis] = axes[own++];
  }
  return result;
}

}  // namespace

Tracer::Tracer(const Survey& survey, const Storage& storage, const Domain& domain)
    : survey_(survey), flow_(survey.flow), storage_(storage), domain_(domain), draft_{{domain.loops, {}}} {}

std::optional<Draft> Tracer::trace_store(ValueId root) & {
  root_ = root;
  const flow::Value& value = flow_.values[root];
  const Path path = from_root(value.dims, true);
  const NodeId result = trace(root, domain_.result, path);
  if (std::optional<ir::Access> target = is_stopped_ ? std::nullopt : access(root, domain_.result, path))
    append({ir::Op::store, value.type, "store", {result}, std::move(*target)});
  return finish();
}

std::optional<Draft> Tracer::trace_algorithm(ValueId root) & {
  root_ = root;
  may_reduce_ = false;
  const flow::Value& value = flow_.values[root];
  ir::Node algorithm{value.op, value.type, std::string(value.name), {}, {}, value.bits};
  for (std::size_t position = 0; position < value.operands.size(); ++position) {
    std::vector<Place> axes;
    for (const auto& [loop, outer] : value.layout->operand_axes[position]) {
      Place& index = axes.emplace_back(domain_.zero());
      if (domain_.loops[loop].extent != 1) index.strides[loop] = 1;
      if (outer != flow::none && domain_.loops[outer].extent != 1)
        index.strides[outer] = domain_.loops[loop].extent;
    }
    const NodeId id = trace_element(value.operands[position], axes, true);
    const auto is_plain = [](const ir::Node& node) {
      return node.op == ir::Op::constant || node.op == ir::Op::extent ||
             (node.op == ir::Op::load && ir::inputs_of(node).empty());
    };
    if (is_stopped_ || !is_plain(draft_.region.body[id])) {
      stop({.culprit = beneath_views(value.operands[position])});
      return std::nullopt;
    }
    algorithm.operands.push_back(id);
  }
  const NodeId result = append(std::move(algorithm));
  draft_.evaluations.emplace_back(root, result);
  append({ir::Op::store, value.type, "store", {result}, {root, 0, value.layout->result_strides}});
  return finish();
}

/// What to store so that an operand is a plain load: the value beneath its views, or if that is not enough,
/// the lowest of them. An output is stored anyway.
ValueId Tracer::beneath_views(ValueId operand) const {
  ValueId id = operand;
  while (survey_.outputs[id] == flow::none) {
    const flow::Value& value = flow_.values[id];
    const bool is_plain =
        value.kind == Kind::reshape || (value.kind == Kind::view && value.operands.size() == 1 &&
                                        std::ranges::none_of(value.sources, &flow::Source::is_bounded));
    if (!is_plain || storage_.is_stored(value.operands[0])) break;
    id = value.operands[0];
  }
  return id;
}

std::optional<Draft> Tracer::trace_check(const flow::Check& check) & {
  may_reduce_ = false;
  const Path path = from_root(flow_.values[check.in_range].dims, false);
  std::vector<NodeId> operands;
  for (const ValueId id : {check.in_range, check.index}) operands.push_back(trace(id, domain_.result, path));
  operands.push_back(trace(check.bound, domain_.zero(), {}));
  if (!is_stopped_) append({ir::Op::report, flow_.values[check.index].type, "report", operands});
  return finish();
}

Tracer::Path Tracer::from_root(const flow::Dims& dims, bool only_moves) const {
  return {.only_moves = only_moves, .axes = domain_.axes.size() == dims.size() ? &domain_.axes : nullptr};
}

std::optional<Draft> Tracer::finish() {
  if (is_stopped_) return std::nullopt;
  drop_unused_nodes(draft_);
  return std::move(draft_);
}

NodeId Tracer::stop(Obstacle obstacle) {
  is_stopped_ = true;
  obstacle_ = std::move(obstacle);
  return flow::none;
}

Tracer::Loops Tracer::loops_of(const Place& place) const {
  Loops loops;
  for (std::size_t loop = 0; loop < place.strides.size(); ++loop) loops[loop] = place.strides[loop] != 0;
  for (const ir::Indirect& term : place.indirect) loops |= facts_[term.index].loops;
  return loops;
}

NodeId Tracer::append(ir::Node node) {
  Loops loops = loops_of(node.access);
  for (const NodeId operand : node.operands) loops |= facts_[operand].loops;
  facts_.push_back({loops});
  draft_.region.body.push_back(std::move(node));
  return count_of(facts_) - 1;
}

std::optional<std::vector<Place>> Tracer::digits(const Place& place, const flow::Dims& dims, Path path) {
  if (path.axes != nullptr) return *path.axes;
  Digits digits = digits_of(domain_, place, dims);
  if (digits.finer) {
    stop({{std::move(*digits.finer)}});
  } else if (!digits.axes) {
    stop({.culprit = path.reshaped, .needs_division = true});
  }
  return std::move(digits.axes);
}

std::optional<ir::Access> Tracer::access(ValueId id, const Place& place, Path path) {
  ir::Access access = place;
  if (const std::vector<std::int64_t>& strides = survey_.strides(id); !strides.empty()) {
    const auto axes = digits(place, flow_.values[id].dims, path);
    if (!axes) return std::nullopt;
    access = combine(domain_, *axes, extents_of(strides));
  }
  access.buffer = id;
  return access;
}

bool Tracer::is_surely_inside(ValueId id, const Place& place) const {
  // An index is in its range only where the guard holds, and strides may leave gaps.
  const auto [lowest, highest] = domain_.range(place);
  return place.indirect.empty() && survey_.strides(id).empty() && surely_at_most(0, lowest) &&
         surely_below(highest, product_of(flow_.values[id].dims));
}

NodeId Tracer::both(NodeId left, NodeId right) {
  if (left == flow::none || right == flow::none) return std::max(left, right);
  return append({ir::Op::min, DType::boolean, "inside", {left, right}});
}

NodeId Tracer::lies_within(const Place& index, const Extent& extent) {
  const auto [lowest, highest] = domain_.range(index);
  if (index.indirect.empty() && surely_at_most(0, lowest) && surely_below(highest, extent)) return flow::none;
  // An index below 0 wraps around, so one comparison serves both ends.
  constexpr std::int64_t far = 1 << 30;
  const DType type =
      surely_at_most(-far, lowest) && surely_at_most(highest, far) && surely_at_most(extent, far)
          ? DType::u32
          : DType::u64;
  const NodeId position = append({ir::Op::position, type, "position", {}, index});
  const NodeId bound =
      extent.is_fixed()
          ? append({ir::Op::constant, type, "bound", {}, {}, static_cast<std::uint64_t>(extent.number())})
          : append({.op = ir::Op::extent, .type = type, .name = "bound", .amount = extent});
  return append({ir::Op::less, DType::boolean, "inside", {position, bound}});
}

NodeId Tracer::load(ValueId id, const Place& place, Path path) {
  std::optional<ir::Access> source = access(id, place, path);
  if (!source) return flow::none;
  if (std::ranges::count(loaded_, id) == 0) loaded_.push_back(id);
  std::vector<NodeId> guard;
  if (guard_ != flow::none && !is_surely_inside(id, place)) guard.push_back(guard_);
  return append({ir::Op::load, flow_.values[id].type, "loaded", guard, std::move(*source)});
}

bool Tracer::is_too_much(ValueId id) const {
  constexpr int deepest = 160;
  const flow::Value& value = flow_.values[id];
  if (survey_.inline_budgets[id]) return false;
  const int nodes = count_of(facts_) + pending_.nodes + depth_;
  const int buffers = count_of(loaded_) + pending_.buffers;
  // A cut inside a softmax or a norm would cost it a pass, so it does not start without room to finish.
  if (survey_.row_ends[id] == id &&
      (2 * depth_ > deepest || 2 * nodes > most_nodes || 3 * buffers > most_buffers))
    return true;
  // Arithmetic is a better place to cut than a view, which may be a broadcast.
  if (depth_ > (value.kind == Kind::scalar ? deepest : deepest + 32)) return true;
  const auto is_variable = [&](ValueId operand) { return flow_.values[operand].kind != Kind::constant; };
  if (value.kind == Kind::concat || std::ranges::count_if(value.operands, is_variable) < 2) return false;
  return buffers + 2 * largest_inline_budget.buffers > most_buffers || nodes > most_nodes;
}

std::vector<NodeId> Tracer::trace_operands(const flow::Value& value, std::size_t first, const Place& place,
                                           Path path) {
  path.only_moves = false;
  const auto reserve = [&](ValueId operand, int times) {
    const InlineBudget room = survey_.inline_budgets[operand].value_or(InlineBudget{1, 1});
    pending_.buffers += times * room.buffers;
    pending_.nodes += times * room.nodes;
  };
  for (const ValueId operand : value.operands) reserve(operand, 1);
  std::vector<NodeId> nodes;
  for (std::size_t which = first; which < value.operands.size(); ++which) {
    reserve(value.operands[which], -1);
    nodes.push_back(trace(value.operands[which], place, path));
  }
  if (first > 0) reserve(value.operands[0], -1);
  return nodes;
}

NodeId Tracer::trace(ValueId id, const Place& place, Path path) {
  if (is_stopped_) return flow::none;
  const flow::Value& value = flow_.values[id];
  const bool is_uniform = value.kind == Kind::constant || value.kind == Kind::extent;
  Extents key = is_uniform ? key_of(id, {}, flow::none) : key_of(id, place, guard_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  NodeId node = flow::none;
  if (id != root_ && storage_.is_stored(id)) {
    node = load(id, place, path);
  } else if (id != root_ && is_too_much(id)) {
    spilled_.push_back(id);
    node = load(id, place, path);
  } else {
    ++depth_;
    node = compute(id, place, path);
    --depth_;
    if (is_stopped_) return flow::none;
    const ir::Node& made = draft_.region.body[node];
    draft_.evaluations.emplace_back(id, facts_[node].is_optional ? made.operands[0] : node);
  }
  known_.emplace(std::move(key), node);
  return node;
}

NodeId Tracer::compute(ValueId id, const Place& place, Path path) {
  const flow::Value& value = flow_.values[id];
  switch (value.kind) {
    case Kind::input:
    case Kind::algorithm: break;
    case Kind::constant:
      return append({ir::Op::constant, value.type, std::string(value.name), {}, {}, value.bits});
    case Kind::extent:
      return append({.op = ir::Op::extent,
                     .type = value.type,
                     .name = std::string(value.name),
                     .amount = value.amount});
    case Kind::position: {
      const auto axes = digits(place, value.dims, path);
      if (!axes) return flow::none;
      return append({ir::Op::position, value.type, std::string(value.name), {}, (*axes)[value.axis]});
    }
    case Kind::reshape: return trace_reshape(value, place, path);
    case Kind::view: return trace_view(value, place, path);
    case Kind::concat: return trace_concat(id, place, path);
    case Kind::scalar: return trace_scalar(id, place, path);
    case Kind::reduce: return trace_reduce(id, place, path);
  }
  return load(id, place, path);
}

NodeId Tracer::trace_reshape(const flow::Value& value, const Place& place, Path path) {
  const ValueId operand = value.operands[0];
  const flow::Dims& dims = flow_.values[operand].dims;
  if (value.dims == dims) return trace(operand, place, path);
  const auto axes =
      path.axes != nullptr ? across_unit_axes(domain_, *path.axes, value.dims, dims) : std::nullopt;
  return trace(operand, place, {operand, path.only_moves, axes ? &*axes : nullptr});
}

NodeId Tracer::trace_element(ValueId id, const std::vector<Place>& axes, bool only_moves) {
  return trace(
      id, combine(domain_, axes, dense_strides(flow_.values[id].dims)),
      {.only_moves = only_moves, .axes = flow_.names.empty() && guard_ == flow::none ? nullptr : &axes});
}

NodeId Tracer::trace_view(const flow::Value& view, const Place& place, Path path) {
  const auto own = digits(place, dims_that_matter(view), path);
  if (!own) return flow::none;
  const flow::Dims& dims = flow_.values[view.operands[0]].dims;
  const std::vector<NodeId> indices = trace_operands(view, 1, place, path);
  path.only_moves &= indices.empty();
  if (is_stopped_) return flow::none;

  std::vector<Place> axes;
  NodeId inside = flow::none;
  for (const flow::Source& source : view.sources) {
    Place index = domain_.zero();
    index.offset = source.offset;
    if (source.axis != flow::none) add_scaled(index, (*own)[source.axis], source.step);
    if (source.window != flow::none) add_scaled(index, (*own)[source.window], source.dilation);
    if (source.is_bounded) inside = both(inside, lies_within(index, dims[axes.size()]));
    if (source.index != flow::none)
      index.indirect.push_back({indices[source.index - 1], 1, dims[axes.size()]});
    axes.push_back(std::move(index));
  }
  if (inside == flow::none) return trace_element(view.operands[0], axes, path.only_moves);

  const NodeId outer = std::exchange(guard_, both(guard_, inside));
  const NodeId value = trace_element(view.operands[0], axes, false);
  const NodeId guard = std::exchange(guard_, outer);
  if (is_stopped_) return flow::none;
  const ir::Node& made = draft_.region.body[value];
  if (view.bits == 0 && made.op == ir::Op::load && made.operands == std::vector{guard}) return value;
  const NodeId fill = append({ir::Op::constant, view.type, "fill", {}, {}, view.bits});
  return append({ir::Op::select, view.type, "padded", {inside, value, fill}});
}

NodeId Tracer::trace_concat(ValueId id, const Place& place, Path path) {
  const flow::Value& value = flow_.values[id];
  if (value.is_interleaved && path.axes == nullptr) {
    if (Digits found = digits_of(domain_, place, value.dims); !found.finer && !found.uneven.empty())
      return stop({std::move(found.uneven), id});
  }
  auto axes = digits(place, value.dims, path);
  if (!axes) return flow::none;
  Place& index = (*axes)[value.axis];
  const ir::AddressRange range = domain_.range(index);
  const auto first =
      std::partition_point(value.starts.begin() + 1, value.starts.end(),
                           [&](const Extent& start) { return surely_at_most(start, range.lowest); });
  const auto last = std::partition_point(
      first, value.starts.end(), [&](const Extent& start) { return !surely_below(range.highest, start); });
  // Each product has code of its own anyway.
  if (first != last)
    return stop({cut_at(domain_, index, {first, last}), id, !path.only_moves && !value.is_interleaved});
  const ValueId piece = value.operands[first - value.starts.begin() - 1];
  index.offset -= first[-1];
  return trace_element(piece, *axes, path.only_moves);
}

NodeId Tracer::trace_scalar(ValueId id, const Place& place, Path path) {
  const flow::Value& value = flow_.values[id];
  ir::Node node{value.op, value.type, std::string(value.name), trace_operands(value, 0, place, path),
                {},       value.bits, value.requantization};
  if (is_stopped_) return flow::none;
  if (value.op == ir::Op::cast && value.type == DType::f32 && facts_[node.operands[0]].is_optional)
    return draft_.region.body[node.operands[0]].operands[0];
  const NodeId result = append(std::move(node));
  facts_[result].is_optional = value.is_optional() && !survey_.decides[id];
  return result;
}

std::optional<Domain> Tracer::with_sweep(const Loops& used, const Extent& steps) const {
  // Where the result is broadcast back over as many elements as it came from, one sweep serves both.
  Domain swept = domain_;
  for (std::size_t loop = 0; loop < swept.loops.size(); ++loop)
    swept.loops[loop].reduces = !used[loop] && swept.loops[loop].extent != 1;
  if (swept.steps() == 1) swept.add_sweep(steps);
  return swept.steps() == steps ? std::optional(swept) : std::nullopt;
}

NodeId Tracer::trace_reduce(ValueId id, const Place& place, Path path) {
  const flow::Value& value = flow_.values[id];
  const flow::Dims& dims = flow_.values[value.operands[0]].dims;
  const Extent steps = flow::reduced_count(dims, value.axes);
  // A guard may change along the loops that the reduction would sweep.
  if (guard_ != flow::none) return stop({.culprit = id});
  auto axes = digits(place, value.dims, path);
  if (!axes) return flow::none;
  const Loops used = loops_of(place);
  if (may_reduce_ && domain_.steps() == 1) {
    if (std::optional<Domain> swept = with_sweep(used, steps)) {
      swept->swept_for = id;
      return stop({{std::move(*swept)}});
    }
  }
  const ValueId first = domain_.swept_for;
  if (first != flow::none && first != id && (value.is_product || flow_.values[first].is_product))
    return stop({.culprit = survey_.epilogue_ends[id] == root_ ? first : id});
  bool fits = domain_.steps() == steps;
  for (std::size_t loop = 0; loop < domain_.loops.size(); ++loop)
    fits &= domain_.loops[loop].extent == 1 || used[loop] != domain_.loops[loop].reduces;
  // The root's own reductions have the first claim to its loops.
  const bool has_rival = domain_.swept_for != flow::none && domain_.swept_for < id &&
                         survey_.row_ends[id] == root_ && survey_.row_ends[domain_.swept_for] != root_;
  if (!fits) return stop({.culprit = has_rival ? domain_.swept_for : id});

  flow::Dims reduced_dims;
  for (const int axis : value.axes) reduced_dims.push_back(dims[axis]);
  const auto reduced = digits(domain_.step(), reduced_dims, {id});
  if (!reduced) return flow::none;
  for (std::size_t i = 0; i < value.axes.size(); ++i)
    axes->insert(axes->begin() + value.axes[i], (*reduced)[i]);
  const NodeId operand = trace_element(value.operands[0], *axes, false);
  if (is_stopped_) return flow::none;
  const NodeId result = append(
      {value.op, value.type, std::string(value.name), {operand}, {}, value.is_product ? ir::product_sum : 0});
  facts_[result].loops = used;
  return result;
}

}  // namespace kiln::fuse
