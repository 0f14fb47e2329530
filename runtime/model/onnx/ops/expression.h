// For translations that are long formulas.
#pragma once

#include "runtime/model/onnx/translation.h"

namespace kiln::importer {

/// A value with operators and methods, so that a composition reads as it is written. A number takes the dtype
/// of the value beside it.
struct Expression {
  Expression with(ValueId other) const { return {t, other}; }
  Expression number(double value) const { return with(t->scalar_like(id, value)); }
  Expression through(const OpSpec& op) const { return with(t->apply(op, {id})); }
  Expression through(const OpSpec& op, Expression other) const { return with(t->apply(op, {id, other.id})); }

  const Extents& dims() const { return t->dims(id); }
  DType dtype() const { return t->dtype(id); }
  Expression cast(DType to) const { return with(t->cast(id, to)); }
  Expression reshape(const Extents& to) const { return with(t->reshape(id, to)); }
  Expression transpose(const Dims& perm) const { return through(OpSpec("transpose").with("perm", perm)); }
  Expression broadcast(const Extents& to) const { return through(OpSpec("broadcast").with("shape", to)); }
  Expression slice(std::int64_t axis, const Extent& first, const Extent& end, std::int64_t step = 1) const {
    return through(OpSpec("slice")
                       .with("axes", Dims{axis})
                       .with("starts", Extents{first})
                       .with("ends", Extents{end})
                       .with("steps", Dims{step}));
  }
  /// One place along an axis, without that axis.
  Expression at(std::int64_t axis, std::int64_t place) const {
    Extents rest = dims();
    rest.erase(rest.begin() + axis);
    return slice(axis, place, place + 1).reshape(rest);
  }
  Expression reduce(const char* type, const Dims& axes, bool keep_dims = true) const {
    return with(t->reduce(type, id, axes, keep_dims));
  }
  Expression times_matrix(Expression other) const { return through("matmul", other); }
  Expression within(double low, double high) const {
    return through(OpSpec("clip").with("min", AttributeValue(low)).with("max", AttributeValue(high)));
  }
  Expression choose(Expression if_true, Expression if_false) const {
    return with(t->apply("where", {id, if_true.id, if_false.id}));
  }

  Expression operator+(Expression other) const { return through("add", other); }
  Expression operator-(Expression other) const { return through("sub", other); }
  Expression operator*(Expression other) const { return through("mul", other); }
  Expression operator/(Expression other) const { return through("div", other); }
  Expression operator<(Expression other) const { return through("less", other); }
  Expression operator&(Expression other) const { return through("and", other); }
  Expression operator!() const { return through("not"); }
  Expression operator+(double other) const { return other == 0 ? *this : *this + number(other); }
  Expression operator*(double other) const { return other == 1 ? *this : *this * number(other); }

  Translation* t;
  ValueId id;
};

using Expressions = std::vector<Expression>;

inline Expression input_of(Translation& t, std::size_t position) {
  return {&t, t.input(position)};
}

/// Refuses an input of another rank.
inline Expression input_of(Translation& t, std::size_t position, std::size_t rank) {
  const Expression input = input_of(t, position);
  if (input.dims().size() != rank)
    refuse("input {} must have rank {}, not {}", position, rank, input.dims().size());
  return input;
}

/// As f32.
inline Expression real_input(Translation& t, std::size_t position, std::size_t rank) {
  return {&t, t.widen(input_of(t, position, rank).id)};
}

/// An i64 of rank 0.
inline Expression amount(Translation& t, const Extent& extent) {
  return {&t, t.extents({}, {extent})};
}

/// 0, 1, 2 and so on as i64, with `later` axes of 1 after them.
inline Expression count_to(Translation& t, const Extent& count, std::size_t later = 0) {
  Extents dims(later + 1, 1);
  dims[0] = count;
  return {&t, t.reshape(t.positions(count), dims)};
}

/// The lengths as i64. One that is past `most` is reported as a bad index.
inline Expression checked_lengths(Expression lengths, const Extent& most) {
  return count_to(*lengths.t, most + 1).through("gather", lengths);
}

inline Expression joined(const Expressions& pieces, std::int64_t axis) {
  Values ids;
  for (const Expression& piece : pieces) ids.push_back(piece.id);
  return pieces[0].with(pieces[0].t->apply(OpSpec("concat").with("axis", axis), ids));
}

/// An attribute that counts something, and so can size lists and divide.
inline std::int64_t count_attribute(Translation& t, std::string_view name,
                                    std::optional<std::int64_t> fallback = {}) {
  const std::int64_t count = fallback ? t.integer(name, *fallback) : t.integer(name);
  if (count < 1 || count > 1 << 30)
    refuse("the attribute \"{}\" is {}, and must be from 1 to 2^30", name, count);
  return count;
}

}  // namespace kiln::importer
