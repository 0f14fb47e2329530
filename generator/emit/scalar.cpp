#include "generator/emit/scalar.h"

#include <bit>
#include <cmath>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/emit/nest.h"
#include "generator/emit/syntax.h"
#include "generator/ir/analysis.h"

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

}  // namespace

Scalars::Scalars(Kernel& kernel, const ir::Region& region) : kernel_(kernel), region_(region) {}

std::string Scalars::type(DType dtype) {
  return dtype == DType::f32 ? "float" : cl_type(dtype);
}

std::string Scalars::name(NodeId id) const {
  return fmt::format("{}_{}", node(id).name, id);
}

std::string Scalars::declare(NodeId id, const std::string& value) const {
  return fmt::format("const {} {} = {};\n", type(node(id).type), name(id), value);
}

std::string Scalars::helper(const std::string& name) const {
  Values values{{"serial", when(is_serial())}};
  if (name == "sigmoid" || name == "decay") values["exponential"] = helper("exponential");
  return kernel_.helpers().define(name, name, std::move(values));
}

void Scalars::add_term(std::string& sum, const std::string& factor, const Extent& stride,
                       const std::string& type) const {
  if (stride == 0) return;
  sum += sum.empty() ? (stride.is_negative() ? "-" : "") : (stride.is_negative() ? " - " : " + ");
  sum += stride.magnitude() == 1 ? factor : fmt::format("{} * {}", factor, number(stride.magnitude(), type));
}

std::string Scalars::number(const Extent& value, const std::string& type) const {
  return value.is_fixed() ? to_string(value) : fmt::format("({})({})", type, kernel_.formula(value));
}

std::string Scalars::sum_of_terms(NodeId id, int first, int end, bool with_rest) const {
  const ir::Access& access = node(id).access;
  // A position is not bounded by any buffer's size.
  const bool is_long = node(id).op == Op::position && bytes_of(node(id).type) == 8;
  const std::string index_type = is_long ? "ulong" : kernel_.index_type();
  const auto as_index = [&](const std::string& given_type, const std::string& value) {
    return given_type == index_type ? value : fmt::format("({}){}", index_type, value);
  };
  std::string sum = access.offset == 0 || !with_rest ? "" : number(access.offset, index_type);
  for (int loop = first; loop < end; ++loop)
    add_term(sum, as_index(kernel_.index_type(), Nest::index(loop)), access.strides[loop], index_type);
  for (const ir::Indirect& term : access.indirect) {
    if (with_rest)
      add_term(sum, as_index(type(node(term.index).type), name(term.index)), term.stride, index_type);
  }
  return sum;
}

std::string Scalars::element(NodeId id, bool in_lanes) const {
  // Compilers fold the steps of an unrolled loop into their instructions only if nothing that might wrap
  // around is added to them. So the part of an address that those loops change is a subscript of its own.
  const Extents& strides = node(id).access.strides;
  const int loops = count_of(strides);
  int split = ir::parallel_loop_count(region_);
  const bool is_by_lane =
      in_lanes && split == loops && surely_at_most(0, strides.back()) && strides.back() != 0;
  if (is_by_lane) --split;
  if (std::any_of(strides.begin() + split, strides.end(),
                  [](const Extent& stride) { return stride.is_negative(); }))
    split = loops;
  std::string base = sum_of_terms(id, 0, split, true);
  std::string subscript = is_by_lane ? "" : sum_of_terms(id, split, loops, false);
  if (is_by_lane) {
    add_term(base, "start", strides.back(), kernel_.index_type());
    add_term(subscript, kernel_.index_type() == "uint" ? "v" : "(ulong)v", strides.back(),
             kernel_.index_type());
  }
  const std::string& pointer = kernel_.pointer(node(id).access.buffer);
  if (base.empty() || subscript.empty())
    return fmt::format("{}[{}]", pointer, base.empty() && subscript.empty() ? "0" : base + subscript);
  return fmt::format("(&{}[{}])[{}]", pointer, base, subscript);
}

std::string Scalars::from_stored(NodeId id, const std::string& bits) const {
  return node(id).type == DType::f32 ? fmt::format("as_float({})", bits) : bits;
}

std::string Scalars::to_store(NodeId store) const {
  const std::string value = name(node(store).operands[0]);
  return node(store).type == DType::f32 ? fmt::format("as_uint({})", value) : value;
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
      return is_real ? fmt::format("(isnan({0}) | ({0} < {1})) ? {0} : {1}", left, right) : call("min");
    case Op::max:
      return is_real ? fmt::format("(isnan({0}) | ({0} > {1})) ? {0} : {1}", left, right) : call("max");
    // Compilers warn of an integer that is compared with itself.
    case Op::less: return left == right ? "0" : infix_compare("<");
    case Op::equal: return left == right && !is_real ? "1" : infix_compare("==");
    default: fail(ErrorCode::internal, "op {} does not take two values", static_cast<int>(op));
  }
}

std::string Scalars::function(Op op, const std::string& value) const {
  const auto call = [&](const std::string& function) { return fmt::format("{}({})", function, value); };
  switch (op) {
    case Op::neg: return "-" + value;
    case Op::abs: return call("fabs");
    case Op::log: return call("log");
    case Op::sqrt: return call(helper("square_root"));
    case Op::rsqrt: return binary(Op::div, DType::f32, "1", function(Op::sqrt, value));
    case Op::erf: return call("erf");
    case Op::tanh: return call(helper("bounded_tanh"));
    case Op::sigmoid: return call(helper("sigmoid"));
    case Op::floor: return call("floor");
    case Op::ceil: return call("ceil");
    case Op::round: return call("rint");
    default: fail(ErrorCode::internal, "op {} is not a function of one value", static_cast<int>(op));
  }
}

std::string Scalars::expression(NodeId id, bool in_lanes) const {
  const ir::Node& current = node(id);
  const std::vector<NodeId>& operands = current.operands;
  switch (current.op) {
    case Op::constant: return scalar_literal(current.type, current.bits);
    case Op::position: {
      const std::string sum = sum_of_terms(id, 0, count_of(region_.loops), true);
      return fmt::format("({})({})", type(current.type), sum.empty() ? "0" : sum);
    }
    case Op::exp:
      return fmt::format("{}({})", helper(current.bits == ir::rough_exp ? "decay" : "exponential"),
                         name(operands[0]));
    case Op::extent: return number(current.amount, type(current.type));
    case Op::load: {
      const std::string condition = kernel_.has_elements(current.access);
      const std::string value = from_stored(id, element(id, in_lanes));
      return condition.empty() ? value : fmt::format("{} ? {} : 0", condition, value);
    }
    case Op::cast: return cast(current.type, node(operands[0]).type, name(operands[0]));
    case Op::select:
      return fmt::format("{} ? {} : {}", name(operands[0]), name(operands[1]), name(operands[2]));
    default:
      return operands.size() == 1
                 ? function(current.op, name(operands[0]))
                 : binary(current.op, node(operands[0]).type, name(operands[0]), name(operands[1]));
  }
}

}  // namespace kiln::emit
