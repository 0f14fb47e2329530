// For ops that are formulas of a few scalar functions, in f32.
#pragma once

#include "generator/ops/op_context.h"

namespace kiln {

/// A value of the flow, with operators so that a formula reads as it is written.
struct Real {
  flow::Builder* flow;
  flow::ValueId id;

  Real number(double value) const { return {flow, flow->number(DType::f32, value)}; }
  Real with(std::string_view name, ir::Op op, Real other) const {
    return {flow, flow->apply(name, op, {id, other.id})};
  }
  Real through(std::string_view name, ir::Op op) const { return {flow, flow->apply(name, op, {id})}; }

  Real operator+(Real other) const { return with("sum", ir::Op::add, other); }
  Real operator-(Real other) const { return with("difference", ir::Op::sub, other); }
  Real operator*(Real other) const { return with("product", ir::Op::mul, other); }
  Real operator/(Real other) const { return with("quotient", ir::Op::div, other); }
  Real operator+(double other) const { return *this + number(other); }
  Real operator*(double other) const { return *this * number(other); }
  Real abs() const { return through("abs", ir::Op::abs); }
  Real at_least(double low) const { return with("raised", ir::Op::max, number(low)); }
  Real at_most(double high) const { return with("lowered", ir::Op::min, number(high)); }
};

inline Real if_less(Real left, Real right, Real then, Real otherwise) {
  const Real is_less = left.with("is_less", ir::Op::less, right);
  return {left.flow, left.flow->apply("chosen", ir::Op::select, {is_less.id, then.id, otherwise.id})};
}

/// An elementwise op of one float.
inline OpDefinition real_formula(std::string_view name, std::string_view doc,
                                 std::vector<Attribute> attributes, Real (*formula)(OpContext&, Real)) {
  return {name, doc, OpFamily::elementwise, {{"x"}}, std::move(attributes), [formula](OpContext& op) {
            const Real x{&op.flow(), op.real(0)};
            const DType dtype = op.set_moved_output(op.inputs()[0].dims).dtype;
            op.add_result(op.flow().narrow(formula(op, x).id, dtype));
          }};
}

}  // namespace kiln
