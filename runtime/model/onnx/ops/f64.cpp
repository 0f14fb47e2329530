// Exporters leave f64 in models that otherwise have none, and kernels do no arithmetic on it.
#include <cmath>

#include "generator/base/dtype.h"
#include "generator/flow/builder.h"
#include "runtime/model/onnx/ops/ops.h"

namespace kiln::importer {
namespace {

ValueId converted_constant(Translation& t, std::size_t position, DType dtype) {
  std::vector<Scalar> elements = t.baked(position);
  for (Scalar& element : elements) {
    const double number = to_double(element);
    if (dtype == DType::boolean) {
      element = number != 0 ? 1.0 : 0.0;
    } else {
      element = is_float(dtype) ? overflow_to_infinity(dtype, number) : std::trunc(number);
    }
  }
  try {
    return t.constant(dtype, t.dims(t.input(position)), elements);
  } catch (const Error& error) {
    leave_out("{}", error.what());
  }
}

struct RealFunction {
  std::string_view op;
  std::size_t operands;
  double (*apply)(double, double);
};

constexpr RealFunction real_functions[] = {
    {"Add", 2, [](double a, double b) { return a + b; }},
    {"Sub", 2, [](double a, double b) { return a - b; }},
    {"Mul", 2, [](double a, double b) { return a * b; }},
    {"Div", 2, [](double a, double b) { return a / b; }},
    {"Pow", 2, [](double a, double b) { return std::pow(a, b); }},
    {"Max", 2, [](double a, double b) { return a > b || std::isnan(a) ? a : b; }},
    {"Min", 2, [](double a, double b) { return a < b || std::isnan(a) ? a : b; }},
    {"Abs", 1, [](double a, double) { return std::fabs(a); }},
    {"Ceil", 1, [](double a, double) { return std::ceil(a); }},
    {"Cos", 1, [](double a, double) { return std::cos(a); }},
    {"Exp", 1, [](double a, double) { return std::exp(a); }},
    {"Floor", 1, [](double a, double) { return std::floor(a); }},
    {"Log", 1, [](double a, double) { return std::log(a); }},
    {"Neg", 1, [](double a, double) { return -a; }},
    {"Reciprocal", 1, [](double a, double) { return 1 / a; }},
    {"Round", 1, [](double a, double) { return std::nearbyint(a); }},
    {"Sin", 1, [](double a, double) { return std::sin(a); }},
    {"Sqrt", 1, [](double a, double) { return std::sqrt(a); }},
};

}  // namespace

ValueId cast_with_f64(Translation& t, DType dtype) {
  const ValueId x = t.input(0);
  if (t.is_constant(x)) return converted_constant(t, 0, dtype);
  // An integer could be another one after rounding to f32 on the way.
  if (!t.narrows_f64() || t.dtype(x) == DType::f64 || is_integer(dtype)) {
    t.check_awaits_nothing(0);
    leave_out("f64 is not supported");
  }
  return t.standing_for_f64(t.cast(x, dtype == DType::f64 ? DType::f32 : dtype), dtype == DType::f64);
}

std::optional<ValueId> fold_f64(Translation& t) {
  const auto* function = std::ranges::find(real_functions, t.node().op, &RealFunction::op);
  if (function == std::end(real_functions) || t.input_count() != function->operands) return std::nullopt;
  const ValueId a = t.input(0);
  const ValueId b = t.input(function->operands - 1);
  if (!t.is_constant(a) || !t.is_constant(b) || t.dtype(a) != DType::f64) return std::nullopt;
  const std::optional<Extents> dims = flow::broadcast_dims(t.dims(a), t.dims(b));
  if (!dims || surely_below(largest_grown_constant, product_of(*dims))) return std::nullopt;
  const auto spread = [&](ValueId id) {
    return t.elements(t.apply(OpSpec("broadcast").with("shape", *dims), {id}));
  };
  std::vector<Scalar> elements = spread(a);
  const std::vector<Scalar> others = spread(b);
  for (std::size_t i = 0; i < elements.size(); ++i)
    elements[i] = function->apply(to_double(elements[i]), to_double(others[i]));
  return t.constant(DType::f64, *dims, elements);
}

void narrow_f64_inputs(Translation& t) {
  bool is_narrowed = false;
  for (std::size_t i = 0; i < t.input_count(); ++i)
    is_narrowed |= t.has_input(i) && t.stands_for_f64(t.input(i));
  for (std::size_t i = 0; is_narrowed && i < t.input_count(); ++i) {
    if (t.has_input(i) && t.is_constant(t.input(i)) && t.dtype(t.input(i)) == DType::f64)
      t.replace_input(i, converted_constant(t, i, DType::f32));
  }
}

}  // namespace kiln::importer
