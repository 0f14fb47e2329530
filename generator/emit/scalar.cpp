#include "generator/emit/scalar.h"

#include <bit>
#include <cmath>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/emit/nest.h"
#include "generator/emit/requantize.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"
#include "generator/ir/sweeps.h"

namespace kiln::emit {
namespace {

using ir::NodeId;
using ir::Op;

std::string scalar_literal(DType dtype, std::uint64_t bits) {
  if (dtype != DType::f32) return cl_literal(dtype, bits);
  const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return std::isnormal(value) || value == 0 ? fmt::format("{:a}f", value)
                                            : fmt::format("as_float({:#x}u)", bits);
}

/// Whether no base but 0 and 1 has an exact power with this exponent, and its size keeps errors small. One
/// that is meant as a root, such as a third, still gets the accurate power, so that a cube's root is not too
/// low.
bool is_plain_fraction(const ir::Node& exponent) {
  if (exponent.op != Op::constant || exponent.type != DType::f32) return false;
  const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(exponent.bits));
  const auto distance_to_whole = [](float number) { return std::abs(number - std::round(number)); };
  return std::abs(value) <= 3 && distance_to_whole(128 * value) > 0 && distance_to_whole(1 / value) > 1e-3F;
}

bool is_real_number(const ir::Node& node) {
  return node.op == Op::constant && node.type == DType::f32 &&
         !std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(node.bits)));
}

}  // namespace

std::string Scalars::type(DType dtype) {
  return dtype == DType::f32 ? "float" : cl_type(dtype);
}

std::string Scalars::declare(NodeId id, const std::string& value) const {
  return fmt::format("const {} {} = {};\n", type(node(id).type), name(id), value);
}

std::string Scalars::helper(const std::string& name) const {
  Values values{{"serial", when(is_serial())}};
  if (name == "sigmoid" || name == "decay") values["exponential"] = helper("exponential");
  return kernel_.helpers().define(name, name, std::move(values));
}

std::string Scalars::condition(NodeId id) const {
  std::vector<std::string> conditions;
  if (const std::optional<NodeId> guard = ir::guard_of(node(id))) conditions.push_back(name(*guard));
  for (const ir::Indirect& term : node(id).access.indirect) {
    if (!surely_below(0, term.extent)) conditions.push_back(kernel_.formula(term.extent) + " > 0");
  }
  // A tensor whose stride along an empty sweep is 0 has no element to load beforehand.
  if (kernel_.schedule().skeleton == Skeleton::reduce && node(id).op == Op::load &&
      ir::is_reduction(nest_.region())) {
    const Extent steps = ir::reducing_trips(nest_.region());
    if (!surely_below(0, steps) && ir::is_lifted_from_sweeps(nest_.region(), id))
      conditions.push_back(kernel_.formula(steps) + " > 0");
  }
  return all_hold(conditions);
}

std::string Scalars::load(NodeId id, const std::string& element) const {
  const std::string guard = condition(id);
  return guard.empty() ? from_stored(id, element)
                       : fmt::format("{} ? {} : 0", guard, from_stored(id, element));
}

std::string Scalars::from_stored(NodeId id, const std::string& bits) const {
  return node(id).type == DType::f32 ? fmt::format("as_float({})", bits) : bits;
}

std::string Scalars::to_stored(NodeId id) const {
  return node(id).type == DType::f32 ? fmt::format("as_uint({})", name(id)) : name(id);
}

std::string Scalars::report(NodeId id) const {
  const std::vector<NodeId>& operands = node(id).operands;
  return fmt::format("if (!{}) {}(faults, fault_record, serial, {}, {}, {});\n", name(operands[0]),
                     kernel_.helpers().define("report_bad_index", "report"), name(operands[1]),
                     is_signed_integer(node(id).type), name(operands[2]));
}

std::string Scalars::cast(DType to, DType from, const std::string& value) const {
  if (from == DType::f16) return fmt::format("{}({})", helper("from_f16"), value);
  if (from == DType::bf16) return fmt::format("as_float((uint){} << 16)", value);
  if (is_half(to)) return fmt::format("{}({})", helper(to == DType::f16 ? "to_f16" : "to_bf16"), value);
  if (from == DType::i32 && bytes_of(to) == 8) return fmt::format("{}({})", helper("widen"), value);
  if (from != DType::f32) return fmt::format("({}){}", type(to), value);
  const double beyond = std::ldexp(1, std::bit_width(highest_integer(to)));
  const Values values{{"type", type(to)},
                      {"lowest", cl_literal(to, lowest_bits(to))},
                      {"highest", cl_literal(to, highest_integer(to))},
                      {"bottom", fmt::format("{:a}f", is_signed_integer(to) ? -beyond : 0.0)},
                      {"exact", when(bytes_of(to) <= 2)},
                      {"beyond", fmt::format("{:a}f", beyond)}};
  return fmt::format("{}({})", kernel_.helpers().define("saturate_" + type(to), "saturate", values), value);
}

std::string Scalars::binary(Op op, DType dtype, const std::string& left, const std::string& right) const {
  const bool is_real = dtype == DType::f32;
  // Signed overflow is undefined, and narrow types are promoted to a signed one.
  const std::string word = bytes_of(dtype) == 8 ? "ulong" : "uint";
  const auto infix = [&](std::string_view sign) {
    if (is_real || type(dtype) == word) return fmt::format("{} {} {}", left, sign, right);
    return fmt::format("({0})(({1}){2} {3} ({1}){4})", type(dtype), word, left, sign, right);
  };
  const auto infix_compare = [&](std::string_view sign) {
    return fmt::format("{} {} {}", left, sign, right);
  };
  const auto call = [&](const std::string& function) {
    return fmt::format("{}({}, {})", function, left, right);
  };
  const auto integer_helper = [&](const std::string& name) {
    const Values values{{"type", type(dtype)}, {"word", word}, {"signed", when(is_signed_integer(dtype))}};
    return call(kernel_.helpers().define(name + "_" + type(dtype), name, values));
  };
  switch (op) {
    case Op::add: return infix("+");
    case Op::sub: return infix("-");
    case Op::mul: return infix("*");
    case Op::div: return is_real ? call(helper("real_quotient")) : integer_helper("quotient");
    case Op::pow: return is_real ? call(helper("real_power")) : integer_helper("power");
    case Op::min:
      // GPU compilers keep this in predicate registers, and not a minimum.
      if (dtype == DType::boolean) return fmt::format("({} != 0) & ({} != 0)", left, right);
      return is_real ? fmt::format("(isnan({0}) | ({0} < {1})) ? {0} : {1}", left, right) : call("min");
    case Op::max:
      // PoCL looks for vectors before it knows its built-in functions, and then no longer finds those of
      // windows.
      if (!is_real && is_serial() && kernel_.schedule().skeleton == Skeleton::window)
        return integer_helper("larger");
      return is_real ? fmt::format("(isnan({0}) | ({0} > {1})) ? {0} : {1}", left, right) : call("max");
    case Op::remainder: return call("fmod");
    case Op::bit_and: return infix("&");
    case Op::bit_or: return infix("|");
    case Op::bit_xor: return infix("^");
    // OpenCL takes the count modulo the bits.
    case Op::shift_left: return fmt::format("{} < {} ? {} : 0", right, 8 * bytes_of(dtype), infix("<<"));
    case Op::shift_right: return fmt::format("{} < {} ? {} : 0", right, 8 * bytes_of(dtype), infix(">>"));
    // Compilers warn of an integer that is compared with itself.
    case Op::less: return left == right ? fmt::format("((void){}, 0)", left) : infix_compare("<");
    case Op::equal:
      return left == right && !is_real ? fmt::format("((void){}, 1)", left) : infix_compare("==");
    default: fail(ErrorCode::internal, "op {} does not take two values", static_cast<int>(op));
  }
}

std::string Scalars::function(Op op, const std::string& value) const {
  const auto call = [&](const std::string& function) { return fmt::format("{}({})", function, value); };
  const auto rounded = [&](const std::string& function) {
    return call(kernel_.helpers().define("whole_by_" + function, "to_whole", {{"function", function}}));
  };
  switch (op) {
    case Op::neg: return "-" + value;
    case Op::abs: return call("fabs");
    case Op::log: return call("log");
    case Op::sqrt: return call(helper("square_root"));
    case Op::rsqrt: return binary(Op::div, DType::f32, "1", function(Op::sqrt, value));
    case Op::sin: return call("sin");
    case Op::cos: return call("cos");
    case Op::erf: return call("erf");
    case Op::tanh: return call(helper("bounded_tanh"));
    case Op::sigmoid: return call(helper("sigmoid"));
    case Op::floor: return rounded("floor");
    case Op::ceil: return rounded("ceil");
    case Op::round: return rounded("rint");
    default: fail(ErrorCode::internal, "op {} is not a function of one value", static_cast<int>(op));
  }
}

std::string Scalars::expression(NodeId id) const {
  const ir::Node& current = node(id);
  const std::vector<NodeId>& operands = current.operands;
  switch (current.op) {
    case Op::constant: return scalar_literal(current.type, current.bits);
    case Op::position: return fmt::format("({})({})", type(current.type), nest_.address(id));
    case Op::exp:
      return fmt::format("{}({})", helper(current.bits == ir::rough_exp ? "decay" : "exponential"),
                         name(operands[0]));
    case Op::extent: return fmt::format("({})({})", type(current.type), kernel_.formula(current.amount));
    case Op::pow:
      if (!is_serial() && is_plain_fraction(node(operands[1])))
        return fmt::format("{}({}, {})", helper("fractional_power"), name(operands[0]), name(operands[1]));
      return binary(Op::pow, current.type, name(operands[0]), name(operands[1]));
    case Op::max:
      // Beside a number, as in a ReLU, one comparison also lets a NaN through.
      if (is_real_number(node(operands[1])))
        return fmt::format("{0} <= {1} ? {1} : {0}", name(operands[0]), name(operands[1]));
      return binary(Op::max, current.type, name(operands[0]), name(operands[1]));
    case Op::load: return load(id, nest_.element(id));
    case Op::requantize: return requantize(*this, id);
    case Op::cast: return cast(current.type, node(operands[0]).type, name(operands[0]));
    case Op::bit_cast: return fmt::format("as_{}({})", type(current.type), name(operands[0]));
    case Op::select:
      return fmt::format("{} ? {} : {}", name(operands[0]), name(operands[1]), name(operands[2]));
    default:
      return operands.size() == 1
                 ? function(current.op, name(operands[0]))
                 : binary(current.op, node(operands[0]).type, name(operands[0]), name(operands[1]));
  }
}

}  // namespace kiln::emit
