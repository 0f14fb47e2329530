#include "generator/flow/builder.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/flow/reductions.h"

namespace kiln::flow {
namespace {

int intricacy(const Extent& extent) {
  int sum = 0;
  for (const Extent::Term& term : extent.terms()) {
    for (const auto& atom : term.atoms)
      sum += atom->kind == Extent::Atom::Kind::name ? 1 : 1 + intricacy(atom->left) + intricacy(atom->right);
  }
  return sum;
}

/// Whether it is 1, or is a slice of a named extent that has one element whenever that is long enough.
bool broadcasts(const Extent& extent) {
  if (extent.is_fixed() || extent.constant_term() != 0 || extent.terms().size() != 1) return extent == 1;
  std::vector<std::string> names;
  add_names(extent, names);
  const auto is_one_at = [&](std::int64_t size) { return extent.at({names, {&size, 1}}) == 1; };
  return names.size() == 1 && extent.terms()[0].atoms.size() == 1 && is_one_at(1 << 12) && is_one_at(1 << 14);
}

}  // namespace

const Extent& plainer(const Extent& left, const Extent& right) {
  return intricacy(right) < intricacy(left) ? right : left;
}

std::optional<Dims> broadcast_dims(const Dims& left, const Dims& right) {
  Dims dims = left.size() > right.size() ? left : right;
  const Dims& shorter = left.size() > right.size() ? right : left;
  auto extent = dims.end() - std::ssize(shorter);
  for (const Extent& other : shorter) {
    if (*extent == 1 || (broadcasts(*extent) && !broadcasts(other))) *extent = other;
    if (!broadcasts(other) && other != *extent) {
      if (!may_equal(other, *extent)) return std::nullopt;
      *extent = plainer(*extent, other);
    }
    ++extent;
  }
  return dims;
}

bool may_broadcast_to(const Dims& given, const Dims& dims) {
  const auto suits = [](const Extent& own, const Extent& wanted) {
    return own == 1 || may_equal(own, wanted);
  };
  return given.size() <= dims.size() && std::equal(given.rbegin(), given.rend(), dims.rbegin(), suits);
}

std::vector<Source> same_axes(std::size_t rank) {
  std::vector<Source> sources(rank);
  for (int axis = 0; axis < count_of(sources); ++axis) sources[axis].axis = axis;
  return sources;
}

std::vector<int> axes_from(int first, int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

void Builder::begin_node(int origin) {
  origin_ = origin;
  values_before_ = flow_.values.size();
  checks_before_ = flow_.checks.size();
}

void Builder::discard_node() {
  flow_.values.resize(values_before_);
  flow_.checks.resize(checks_before_);
}

ValueId Builder::append(Value value) {
  value.origin = origin_;
  flow_.values.push_back(std::move(value));
  return count_of(flow_.values) - 1;
}

ValueId Builder::copy(ValueId value) {
  return append({Kind::reshape, type(value), dims(value), {value}});
}

void Builder::note_names(const Extents& extents) {
  constexpr std::size_t past_any_limit = 256;
  for (const Extent& extent : extents) {
    if (flow_.names.size() < past_any_limit) add_names(extent, flow_.names);
  }
}

void Builder::require_at_most(const Extent& small, const Extent& large, const std::string& complaint) {
  if (surely_below(large, small)) refuse("{}", complaint);
  if (surely_at_most(small, large) || !required_.insert(large - small).second) return;
  note_names({small, large});
  flow_.requirements.push_back({large - small, complaint, origin_});
}

void Builder::require_equal(const Dims& left, const Dims& right, const std::string& complaint) {
  if (left.size() != right.size()) refuse("{}", complaint);
  for (std::size_t axis = 0; axis < left.size(); ++axis) {
    require_at_most(left[axis], right[axis], complaint);
    require_at_most(right[axis], left[axis], complaint);
  }
}

void Builder::require_same(const Extent& left, const Extent& right) {
  if (left != right)
    require_equal({left}, {right},
                  fmt::format("named extents do not broadcast, so {} and {} must be equal", left, right));
}

ValueId Builder::input(const ValueType& type) {
  note_names(type.dims);
  flow_.inputs.push_back(type);
  return append(
      {.kind = Kind::input, .type = type.dtype, .dims = type.dims, .axis = count_of(flow_.inputs) - 1});
}

ValueId Builder::constant(std::string_view name, DType type, std::uint64_t bits, Dims dims) {
  return append({.kind = Kind::constant, .type = type, .dims = std::move(dims), .name = name, .bits = bits});
}

ValueId Builder::number(DType type, const Scalar& value) {
  return constant("number", type, to_bits(type, value));
}

ValueId Builder::amount(std::string_view name, DType type, const Extent& count) {
  if (count.is_fixed())
    return constant(name, type, is_float(type) ? to_bits(type, count.number()) : count.number());
  return append({.kind = Kind::extent, .type = type, .name = name, .amount = count});
}

ValueId Builder::position(std::string_view name, DType type, Dims dims, int axis) {
  return append({.kind = Kind::position, .type = type, .dims = std::move(dims), .name = name, .axis = axis});
}

ValueId Builder::reshape(ValueId value, Dims dims) {
  if (dims == this->dims(value)) return value;
  if (const Value& given = (*this)[value]; given.kind == Kind::constant)
    return constant(given.name, given.type, given.bits, std::move(dims));
  // A reshape that loops cannot follow reads a dense copy of its operand, and this is that copy.
  const ValueId dense = copy(value);
  // If the counts are equal only at launch, so might two empty ones be, and the loops would mean nothing.
  if (product_of(dims) != product_of(this->dims(value))) pin(dense);
  return append({Kind::reshape, type(value), std::move(dims), {dense}});
}

ValueId Builder::view(ValueId value, Dims dims, std::vector<Source> sources,
                      const std::vector<ValueId>& indices) {
  if (const Value& given = (*this)[value]; given.kind == Kind::constant)
    return constant(given.name, given.type, given.bits, std::move(dims));
  std::vector<ValueId> operands{value};
  for (const ValueId index : indices) operands.push_back(broadcast(index, dims));
  return append({.kind = Kind::view,
                 .type = type(value),
                 .dims = std::move(dims),
                 .operands = std::move(operands),
                 .sources = std::move(sources)});
}

ValueId Builder::broadcast(ValueId value, const Dims& dims) {
  const Dims given = this->dims(value);
  return given == dims ? value : view(value, dims, broadcast_sources(given, dims));
}

std::vector<Source> Builder::broadcast_sources(const Dims& given, const Dims& dims) {
  std::vector<Source> sources(given.size());
  for (int axis = 0; axis < count_of(given); ++axis) {
    const int own = axis + count_of(dims) - count_of(given);
    if (given[axis] == 1) continue;
    const bool repeats = given[axis] != dims[own] && broadcasts(given[axis]);
    require_same(given[axis], repeats ? 1 : dims[own]);
    if (!repeats) sources[axis].axis = own;
  }
  return sources;
}

ValueId Builder::conform(ValueId value, const Dims& dims) {
  const Dims given = this->dims(value);
  if (given == dims) return value;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) require_same(given[axis], dims[axis]);
  return view(value, dims, same_axes(dims.size()));
}

ValueId Builder::transpose(ValueId value, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return value;
  Dims result;
  std::vector<Source> sources(order.size());
  for (const int axis : order) {
    sources[axis].axis = count_of(result);
    result.push_back((*this)[value].dims[axis]);
  }
  return view(value, std::move(result), std::move(sources));
}

ValueId Builder::slice(ValueId value, int axis, const Extent& first, const Extent& count, std::int64_t step) {
  Dims result = dims(value);
  if (count == result[axis] && step == 1 && first == 0) return value;
  result[axis] = count;
  std::vector<Source> sources = same_axes(result.size());
  sources[axis] = {axis, first, surely_at_most(count, 1) ? 1 : step};
  return view(value, std::move(result), std::move(sources));
}

ValueId Builder::bounded_view(ValueId value, Dims dims, std::vector<Source> sources, std::uint64_t fill) {
  if (product_of(this->dims(value)) == 0) return constant("fill", type(value), fill, std::move(dims));
  return append({.kind = Kind::view,
                 .type = type(value),
                 .dims = std::move(dims),
                 .operands = {value},
                 .bits = fill,
                 .sources = std::move(sources)});
}

ValueId Builder::tile(ValueId value, const Dims& repeats) {
  Dims result = dims(value);
  Dims apart;
  std::vector<Source> sources;
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    if (repeats[axis] != 1) apart.push_back(repeats[axis]);
    sources.push_back({count_of(apart)});
    apart.push_back(std::exchange(result[axis], result[axis] * repeats[axis]));
  }
  return apart.size() == result.size() ? value : reshape(view(value, apart, std::move(sources)), result);
}

ValueId Builder::concat(const std::vector<ValueId>& pieces, int axis) {
  Value whole{.kind = Kind::concat, .type = type(pieces[0]), .dims = dims(pieces[0]), .axis = axis};
  whole.dims[axis] = 0;
  for (const ValueId piece : pieces) {
    const Extent& extent = (*this)[piece].dims[axis];
    if (extent == 0) continue;
    whole.operands.push_back(piece);
    whole.starts.push_back(whole.dims[axis]);
    whole.dims[axis] += extent;
  }
  return whole.operands.size() == 1 ? whole.operands[0] : append(std::move(whole));
}

ValueId Builder::apply(std::string_view name, ir::Op op, std::vector<ValueId> operands, std::uint64_t bits) {
  Dims result;
  for (const ValueId operand : operands) result = broadcast_dims(result, (*this)[operand].dims).value();
  for (ValueId& operand : operands) operand = broadcast(operand, result);
  const DType gives = op == ir::Op::less || op == ir::Op::equal ? DType::boolean : type(operands.back());
  return append({Kind::scalar, gives, std::move(result), std::move(operands), name, op, bits});
}

ValueId Builder::cast(std::string_view name, DType type, ValueId value) {
  return this->type(value) == type ? value
                                   : append({Kind::scalar, type, dims(value), {value}, name, ir::Op::cast});
}

ValueId Builder::bit_cast(std::string_view name, DType type, ValueId value) {
  return append({Kind::scalar, type, dims(value), {value}, name, ir::Op::bit_cast});
}

ValueId Builder::widen(ValueId value) {
  return cast("wide", arithmetic_type(type(value)), value);
}

ValueId Builder::comparable(ValueId value) {
  if (type(value) != DType::boolean) return widen(value);
  return apply("truth", ir::Op::min, {widen(value), constant("one", DType::u8, 1)});
}

ValueId Builder::narrow(ValueId value, DType type) {
  const ValueId result = cast("narrow", type, value);
  if (result != value && is_half(type)) flow_.values[result].bits = ir::optional_rounding;
  return result;
}

ValueId Builder::requantize(ValueId value, const ir::Requantization& requantization) {
  const ValueId result = apply("requantized", ir::Op::requantize, {pin(value)});
  flow_.values[result].requantization = requantization;
  return result;
}

ValueId Builder::reduce(std::string_view name, ir::Op op, ValueId value, std::vector<int> axes) {
  Dims kept = dims(value);
  Extent steps = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    steps *= kept[*axis];
    kept.erase(kept.begin() + *axis);
  }
  const DType counter =
      surely_at_most(steps, std::numeric_limits<std::int32_t>::max()) ? DType::u32 : DType::u64;
  return append({.kind = Kind::reduce,
                 .type = op == ir::Op::reduce_arg_max ? counter : type(value),
                 .dims = std::move(kept),
                 .operands = {value},
                 .name = name,
                 .op = op,
                 .axes = std::move(axes)});
}

ValueId Builder::contract(ValueId left, ValueId right, const std::vector<int>& axes, std::uint64_t bits) {
  const ValueId products = apply("product", ir::Op::mul, {left, right}, bits);
  const ValueId sum = reduce("sum", ir::Op::reduce_sum, products, axes);
  const Extent depth = reduced_count(dims(products), axes);
  if (depth == 0) return constant("zero", type(sum), 0, dims(sum));
  if (depth == 1) return reshape(products, dims(sum));
  flow_.values[sum].is_product = true;
  return sum;
}

ValueId Builder::interleave(ValueId phases, const Dims& whole_rounds, const Dims& dims) {
  const ValueId trimmed = view(reshape(phases, whole_rounds), dims, same_axes(dims.size()));
  flow_.values[trimmed].is_interleaved = true;
  for (std::vector<ValueId> waiting{phases}; !waiting.empty();) {
    Value& value = flow_.values[waiting.back()];
    waiting.pop_back();
    value.is_interleaved = value.kind == Kind::concat;
    if (value.is_interleaved) waiting.insert(waiting.end(), value.operands.begin(), value.operands.end());
  }
  return trimmed;
}

ValueId Builder::algorithm(std::string_view name, std::uint64_t bits, DType type, Dims dims,
                           AlgorithmLayout layout, const std::vector<AlgorithmOperand>& operands) {
  Value value{Kind::algorithm, type, std::move(dims), {}, name, ir::Op::algorithm, bits};
  for (const AlgorithmOperand& operand : operands) {
    // An operand of no elements is never read, and has no places to trace.
    const bool is_empty = product_of(this->dims(operand.value)) == 0;
    value.operands.push_back(is_empty ? constant("unused", this->type(operand.value), 0) : operand.value);
    layout.operand_axes.push_back(is_empty ? decltype(operand.axes){} : operand.axes);
  }
  value.layout = std::make_shared<const AlgorithmLayout>(std::move(layout));
  return pin(append(std::move(value)));
}

ValueId Builder::pin(ValueId value) {
  if ((*this)[value].kind == Kind::constant) value = copy(value);
  flow_.values[value].is_pinned = true;
  return value;
}

Flow Builder::finish(const std::vector<ValueId>& results, std::vector<ValueType> outputs) && {
  std::set<ValueId> taken;
  for (const ValueId result : results) {
    origin_ = (*this)[result].origin;
    // An algorithm writes densely.
    const bool needs_copy =
        (*this)[result].kind == Kind::input ||
        ((*this)[result].kind == Kind::algorithm && !outputs[flow_.results.size()].strides.empty());
    const bool is_free = !needs_copy && taken.insert(result).second;
    flow_.results.push_back(is_free ? result : copy(result));
  }
  flow_.outputs = std::move(outputs);
  return std::move(flow_);
}

}  // namespace kiln::flow
