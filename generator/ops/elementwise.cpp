#include <cmath>
#include <numbers>

#include "generator/base/dtype.h"
#include "generator/base/fail.h"
#include "generator/ops/op_context.h"

namespace kiln {
namespace {

using flow::ValueId;

/// Sets the one output, with the dims that the inputs broadcast to.
void set_broadcast_output(OpContext& op, DType dtype, std::optional<Quantization> quantization = {}) {
  flow::Dims dims;
  for (const ValueType& input : op.inputs()) {
    const std::optional<flow::Dims> both = flow::broadcast_dims(dims, input.dims);
    if (!both)
      refuse("dims [{}] and [{}] do not broadcast", fmt::join(dims, ", "), fmt::join(input.dims, ", "));
    dims = *both;
  }
  op.set_outputs({{dtype, dims, {}, quantization}});
}

/// The last two inputs must hold the same kind of value.
const ValueType& matching_pair(const OpContext& op) {
  const ValueType& left = op.inputs().end()[-2];
  const ValueType& right = op.inputs().back();
  if (left.dtype != right.dtype)
    refuse("the inputs are {} and {}; the dtype must be the same", to_string(left), to_string(right));
  if (left.quantization != right.quantization)
    refuse("the inputs are {} and {}, which are quantized differently; dequantize them first",
           to_string(left), to_string(right));
  return left;
}

/// `compute` works in the arithmetic type, and gives the first input's.
OpDefinition arithmetic(std::string_view name, std::string_view doc, Inputs inputs,
                        std::function<ValueId(OpContext&)> compute, std::vector<Attribute> attributes = {}) {
  return {name,
          doc,
          OpFamily::elementwise,
          std::move(inputs),
          std::move(attributes),
          [compute = std::move(compute)](OpContext& op) {
            set_broadcast_output(op, op.inputs()[0].dtype);
            op.add_result(op.flow().narrow(compute(op), op.inputs()[0].dtype));
          }};
}

OpDefinition real_function(std::string_view name, std::string_view doc, ir::Op function) {
  return arithmetic(name, doc, {{"x"}},
                    [=](OpContext& op) { return op.flow().apply(name, function, {op.real(0)}); });
}

OpDefinition binary(std::string_view name, std::string_view doc, ir::Op function) {
  return arithmetic(name, doc, {{"a", "b"}}, [=](OpContext& op) {
    const std::vector operands{op.number(0), op.number(1)};
    matching_pair(op);
    return op.flow().apply(name, function, operands);
  });
}

/// Choosing one of two values keeps their quantization.
OpDefinition extreme(std::string_view name, std::string_view doc, ir::Op function, std::string_view alias) {
  const auto lower = [=](OpContext& op) {
    const ValueType& type = matching_pair(op);
    set_broadcast_output(op, type.dtype, type.quantization);
    flow::Builder& flow = op.flow();
    const auto operand = [&](int position) {
      return type.quantization ? op.input(position) : op.number(position);
    };
    op.add_result(flow.narrow(flow.apply(name, function, {operand(0), operand(1)}), type.dtype));
  };
  return {name, doc, OpFamily::elementwise, {{"a", "b"}}, {}, lower, {alias}};
}

ValueId is_false(flow::Builder& flow, ValueId truth) {
  return flow.apply("is_false", ir::Op::equal, {flow.widen(truth), flow.constant("zero", DType::u8, 0)});
}

OpDefinition comparison(std::string_view name, std::string_view doc, ir::Op function, bool swaps) {
  return {name, doc, OpFamily::elementwise, {{"a", "b"}}, {}, [=](OpContext& op) {
            const auto operand = [&](int position) {
              return op.inputs()[position].dtype == DType::boolean ? op.flow().comparable(op.input(position))
                                                                   : op.number(position);
            };
            const std::vector operands{operand(swaps ? 1 : 0), operand(swaps ? 0 : 1)};
            matching_pair(op);
            set_broadcast_output(op, DType::boolean);
            op.add_result(op.flow().apply(name, function, operands));
          }};
}

/// The IR's bitwise ops take unsigned words.
OpDefinition bitwise(std::string_view name, std::string_view doc, Inputs inputs,
                     std::function<ValueId(flow::Builder&, ValueId, ValueId, bool is_signed)> compute) {
  return arithmetic(name, doc, std::move(inputs), [compute = std::move(compute)](OpContext& op) {
    const DType type = (op.inputs().size() > 1 ? matching_pair(op) : op.inputs()[0]).dtype;
    if (!is_integer(type)) refuse("it takes integers, not {}", name_of(type));
    flow::Builder& flow = op.flow();
    const auto word = [&](std::size_t position) {
      return flow.cast("word", word_type(type), op.number(static_cast<int>(position)));
    };
    const ValueId first = word(0);
    return flow.cast("bits", type,
                     compute(flow, first, word(op.inputs().size() - 1), is_signed_integer(type)));
  });
}

OpDefinition bitwise(std::string_view name, std::string_view doc, ir::Op function) {
  return bitwise(name, doc, {{"a", "b"}}, [=](flow::Builder& flow, ValueId a, ValueId b, bool /*is_signed*/) {
    return flow.apply(name, function, {a, b});
  });
}

ValueId all_ones(flow::Builder& flow, ValueId like) {
  return flow.constant("ones", flow.type(like), highest_integer(flow.type(like)));
}

ValueId shifted_right(flow::Builder& flow, ValueId value, ValueId count, bool is_signed) {
  if (!is_signed) return flow.apply("shifted", ir::Op::shift_right, {value, count});
  // Inverted, a negative number takes in zeros as any other does.
  const DType word = flow.type(value);
  const ValueId sign =
      flow.apply("sign", ir::Op::shift_right, {value, flow.constant("top", word, 8 * bytes_of(word) - 1)});
  const ValueId flips = flow.apply("flips", ir::Op::sub, {flow.constant("zero", word, 0), sign});
  const ValueId shifted = flow.apply("shifted", ir::Op::shift_right,
                                     {flow.apply("size", ir::Op::bit_xor, {value, flips}), count});
  return flow.apply("shifted", ir::Op::bit_xor, {shifted, flips});
}

ValueId truth(OpContext& op, int position) {
  const DType dtype = op.inputs()[position].dtype;
  if (dtype != DType::boolean) refuse("input {} must be bool, not {}", position, name_of(dtype));
  return op.input(position);
}

OpDefinition logic(std::string_view name, std::string_view doc, std::string_view result, ir::Op function) {
  return arithmetic(name, doc, {{"a", "b"}}, [=](OpContext& op) {
    return op.flow().apply(result, function,
                           {op.flow().comparable(truth(op, 0)), op.flow().comparable(truth(op, 1))});
  });
}

void lower_where(OpContext& op) {
  const ValueType& type = matching_pair(op);
  set_broadcast_output(op, type.dtype, type.quantization);
  op.add_result(op.flow().apply("chosen", ir::Op::select, {truth(op, 0), op.input(1), op.input(2)}));
}

ValueId negated(flow::Builder& flow, ValueId value) {
  const DType type = flow.type(value);
  return is_float(type) ? flow.apply("negated", ir::Op::neg, {value})
                        : flow.apply("negated", ir::Op::sub, {flow.constant("zero", type, 0), value});
}

ValueId absolute(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueId value = op.number(0);
  if (is_float(flow.type(value))) return flow.apply("abs", ir::Op::abs, {value});
  return is_signed_integer(flow.type(value)) ? flow.apply("abs", ir::Op::max, {value, negated(flow, value)})
                                             : value;
}

ValueId rectified(OpContext& op) {
  const ValueId value = op.number(0);
  return op.flow().apply("relu", ir::Op::max, {value, op.flow().constant("zero", op.flow().type(value), 0)});
}

ValueId sloped(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueId value = op.number(0);
  const ValueId slope = op.number(1);
  matching_pair(op);
  const ValueId is_negative =
      flow.apply("is_negative", ir::Op::less, {value, flow.constant("zero", flow.type(value), 0)});
  return flow.apply("prelu", ir::Op::select,
                    {is_negative, flow.apply("product", ir::Op::mul, {value, slope}), value});
}

ValueId clipped(OpContext& op) {
  flow::Builder& flow = op.flow();
  ValueId value = op.number(0);
  for (const auto& [key, function] : {std::pair("min", ir::Op::max), std::pair("max", ir::Op::min)}) {
    if (!op.has(key)) continue;
    const DType type = flow.type(value);
    value =
        flow.apply("clipped", function, {value, flow.constant("limit", type, op.stored_value(key, type))});
  }
  return value;
}

ValueId gelu(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueId value = op.real(0);
  const auto times = [&](ValueId left, ValueId right) {
    return flow.apply("product", ir::Op::mul, {left, right});
  };
  const auto plus = [&](ValueId left, double right) {
    return flow.apply("sum", ir::Op::add, {left, flow.number(DType::f32, right)});
  };
  const auto scaled = [&](ValueId left, double right) { return times(left, flow.number(DType::f32, right)); };
  if (op.choice<Approximation>("approximate") == Approximation::none)
    return times(scaled(value, 0.5),
                 plus(flow.apply("erf", ir::Op::erf, {scaled(value, 1 / std::numbers::sqrt2)}), 1));
  // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and keeps its precision near 0.
  const double slope = 2 * std::sqrt(2 / std::numbers::pi);
  const ValueId curve = times(value, plus(scaled(times(value, value), 0.044715 * slope), slope));
  return times(value, flow.apply("gate", ir::Op::sigmoid, {curve}));
}

ValueId real_power(flow::Builder& flow, ValueId base, ValueId exponent) {
  // Models spell their squares and cubes as powers.
  ValueId given = exponent;
  while (flow[given].op == ir::Op::cast && flow.type(given) == DType::f32) given = flow[given].operands[0];
  const auto is = [&](std::int64_t whole) {
    return flow[given].kind == flow::Kind::constant && flow[given].bits == to_bits(flow.type(given), whole);
  };
  if (flow.type(given) == DType::boolean || (!is(2) && !is(3)))
    return flow.apply("power", ir::Op::pow, {base, exponent});
  const ValueId square = flow.apply("square", ir::Op::mul, {base, base});
  const ValueId result = is(2) ? square : flow.apply("cube", ir::Op::mul, {square, base});
  return flow.broadcast(result,
                        flow::broadcast_dims(flow.dims(base), flow.dims(exponent)).value_or(flow::Dims{}));
}

/// An integer exponent past 2^24 is even as an f32, so an odd one must give the power its base's sign here.
ValueId with_sign_of_power(flow::Builder& flow, ValueId power, ValueId base, ValueId exponent) {
  const DType type = flow.type(exponent);
  const bool is_small = flow[exponent].kind == flow::Kind::constant && flow[exponent].bits <= 1U << 24U;
  if (is_float(type) || bytes_of(type) < 4 || is_small) return power;
  const ValueId top_bit = flow.constant("top_bit", DType::u32, 1U << 31U);
  const ValueId parity = flow.apply("parity", ir::Op::mul, {flow.cast("low", DType::u32, exponent), top_bit});
  // The reciprocal shows the sign of a zero.
  const ValueId reciprocal = flow.apply("reciprocal", ir::Op::div, {flow.number(DType::f32, 1.0), base});
  const ValueId is_negative =
      flow.apply("is_negative", ir::Op::less,
                 {flow.apply("least", ir::Op::min, {base, reciprocal}), flow.number(DType::f32, 0.0)});
  const ValueId flips =
      flow.apply("flips", ir::Op::min, {flow.apply("is_odd", ir::Op::equal, {parity, top_bit}), is_negative});
  return flow.apply("power", ir::Op::select,
                    {flips, negated(flow, flow.apply("size", ir::Op::abs, {power})), power});
}

ValueId power(OpContext& op) {
  flow::Builder& flow = op.flow();
  const ValueId base = op.number(0);
  const ValueId exponent = op.number(1);
  const DType type = flow.type(base);
  if (type == DType::f32)
    return with_sign_of_power(flow, real_power(flow, base, flow.cast("exponent", type, exponent)), base,
                              exponent);
  if (flow.type(exponent) == type) return flow.apply("power", ir::Op::pow, {base, exponent});
  // In 64 bits, so that the exponent keeps its size and its sign. A huge float must stay even as well.
  const bool is_real = flow.type(exponent) == DType::f32;
  const ValueId bounded =
      is_real ? flow.apply("bounded", ir::Op::min, {exponent, flow.number(DType::f32, 0x1p62)}) : exponent;
  const DType counter = flow.type(exponent) == DType::u64 ? DType::u64 : DType::i64;
  const std::vector longs{flow.cast("base", counter, base), flow.cast("exponent", counter, bounded)};
  const ValueId whole = flow.cast("power", type, flow.apply("power", ir::Op::pow, longs));
  if (!is_real) return whole;
  // A float power may land just under a whole result, which the cast would truncate.
  const ValueId is_whole =
      flow.apply("is_whole", ir::Op::equal, {flow.apply("floor", ir::Op::floor, {exponent}), exponent});
  const ValueId real = flow.apply("power", ir::Op::pow, {flow.cast("base", DType::f32, base), exponent});
  return flow.apply("power", ir::Op::select, {is_whole, whole, flow.cast("power", type, real)});
}

}  // namespace

OpList elementwise_ops() {
  const Inputs x{{"x"}};
  return {
      arithmetic("neg", "`-x`.", x, [](OpContext& op) { return negated(op.flow(), op.number(0)); }),
      arithmetic("abs", "The magnitude of x.", x, absolute),
      real_function("exp", "e to the power of the float x.", ir::Op::exp),
      real_function("log", "The natural logarithm of a float.", ir::Op::log),
      real_function("sqrt", "The square root of a float.", ir::Op::sqrt),
      real_function("rsqrt", "`1 / sqrt(x)`, of a float.", ir::Op::rsqrt),
      real_function("erf", "The error function of a float.", ir::Op::erf),
      real_function("tanh", "The hyperbolic tangent of a float.", ir::Op::tanh),
      real_function("sigmoid", "`1 / (1 + exp(-x))`, of a float.", ir::Op::sigmoid),
      arithmetic("relu", "x, or 0 where it is negative.", x, rectified),
      arithmetic("prelu", "x, or `x * slope` where it is negative.", {{"x", "slope"}}, sloped),
      arithmetic("gelu", "The float x times the normal distribution function of x.", x, gelu,
                 {attribute::choice("approximate", {"none", "tanh"},
                                    "Whether to use erf or the usual tanh formula.")}),
      arithmetic("clip", "Holds x between two numbers. If they cross, `max` wins.", x, clipped,
                 {attribute::element("min", "The lowest result."),
                  attribute::element("max", "The highest result.")}),
      real_function("floor", "Rounds a float down.", ir::Op::floor),
      real_function("ceil", "Rounds a float up.", ir::Op::ceil),
      real_function("round", "Rounds a float to the nearest whole number, and a tie to the even one.",
                    ir::Op::round),
      arithmetic("not", "The opposite of a bool.", x,
                 [](OpContext& op) { return is_false(op.flow(), truth(op, 0)); }),
      binary("add", "`a + b`.", ir::Op::add),
      binary("sub", "`a - b`.", ir::Op::sub),
      binary("mul", "`a * b`.", ir::Op::mul),
      binary("div", "`a / b`. Integers truncate, and give 0 where b is 0.", ir::Op::div),
      arithmetic("pow", "a to the power of b, which may have another dtype. The result has a's.",
                 {{"a", "b"}}, power),
      arithmetic("fmod",
                 "What is left of the float a after whole multiples of b, exactly, with the sign of a.",
                 {{"a", "b"}},
                 [](OpContext& op) {
                   matching_pair(op);
                   return op.flow().apply("remainder", ir::Op::remainder, {op.real(0), op.real(1)});
                 }),
      bitwise("bitwise_and", "`a & b`, of integers.", ir::Op::bit_and),
      bitwise("bitwise_or", "The bits that the integer a or b has.", ir::Op::bit_or),
      bitwise("bitwise_xor", "`a ^ b`, of integers.", ir::Op::bit_xor),
      bitwise("bitwise_not", "`~x`, of an integer.", x,
              [](flow::Builder& flow, ValueId word, ValueId /*again*/, bool /*is_signed*/) {
                return flow.apply("inverted", ir::Op::bit_xor, {word, all_ones(flow, word)});
              }),
      bitwise("left_shift",
              "`a << b`, of integers. A negative b counts as a large one, and shifts all bits out.",
              ir::Op::shift_left),
      bitwise("right_shift", "`a >> b`, likewise. A signed a keeps its sign.", {{"a", "b"}}, shifted_right),
      extreme("min", "The smaller of a and b. NaN wins.", ir::Op::min, "minimum"),
      extreme("max", "The larger of a and b. NaN wins.", ir::Op::max, "maximum"),
      comparison("equal", "`a == b`, as bool. It also takes bools.", ir::Op::equal, false),
      comparison("less", "`a < b`, as bool. It also takes bools.", ir::Op::less, false),
      comparison("greater", "`a > b`, as bool. It also takes bools.", ir::Op::less, true),
      logic("and", "Whether both bools are true.", "both", ir::Op::min),
      logic("or", "Whether either bool is true.", "either", ir::Op::max),
      {"where",
       "a where the bool condition holds, and else b. They may have any dtype.",
       OpFamily::elementwise,
       {{"condition", "a", "b"}},
       {},
       lower_where}};
}

Op op::gelu(Approximation approximate) {
  return OpSpec("gelu").with("approximate", approximate).finish();
}

Op op::clip(const ClipOptions& options) {
  return OpSpec("clip").with("min", options.min).with("max", options.max).finish();
}

}  // namespace kiln
