#include "runtime/cpu/compute/plain.h"

#include <cmath>
#include <limits>

#include "generator/base/dtype.h"
#include "generator/ir/requantize.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu::plain {
namespace {

using ir::Op;

/// A place in one tile.
struct Sheet {
  Sheet(const Place& place, const Frame& frame)
      : start(frame.bases[place.base] + place.offset), stride(place.stride), step(place.step) {}

  Byte* at(std::ptrdiff_t r, std::ptrdiff_t i) const { return start + r * stride + i * step; }
  template <typename Value>
  Value get(std::ptrdiff_t r, std::ptrdiff_t i) const {
    return cpu::load<Value>(at(r, i));
  }

  Byte* start;
  std::ptrdiff_t stride;
  std::ptrdiff_t step;
};

template <typename Visit>
void each_element(const Step& step, const Frame& frame, Visit visit) {
  const auto rows = static_cast<std::ptrdiff_t>(frame.rows[step.shape]);
  const auto length = static_cast<std::ptrdiff_t>(frame.length[step.shape]);
  for (std::ptrdiff_t r = 0; r < rows; ++r) {
    for (std::ptrdiff_t i = 0; i < length; ++i) visit(r, i);
  }
}

template <typename Make>
void write_each(const Step& step, const Frame& frame, Make make) {
  const Sheet result(step.result, frame);
  each_element(step, frame,
               [=](std::ptrdiff_t r, std::ptrdiff_t i) { cpu::store(result.at(r, i), make(r, i)); });
}

template <typename Action>
Microkernel with_integer(DType type, Action action) {
  if (type == DType::i32) return action(std::int32_t{});
  if (type == DType::u32) return action(std::uint32_t{});
  return type == DType::i64 ? action(std::int64_t{}) : action(std::uint64_t{});
}

template <typename Action>
Microkernel with_number(DType type, Action action) {
  return type == DType::f32 ? action(float{}) : with_integer(type, action);
}

template <typename Integer>
Integer integer_power(Integer base, Integer exponent) {
  if constexpr (std::is_signed_v<Integer>) {
    if (exponent < 0) return base == -1 ? (exponent % 2 == 0 ? 1 : -1) : base == 1;
  }
  std::make_unsigned_t<Integer> power = 1;
  for (std::make_unsigned_t<Integer> square = base; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) power *= square;
  }
  return static_cast<Integer>(power);
}

template <Op op, typename Value>
auto apply(Value a, Value b) {
  if constexpr (std::is_floating_point_v<Value>) {
    return op == Op::pow ? std::pow(a, b) : a + b;
  } else if constexpr (op == Op::less || op == Op::equal) {
    return std::int32_t{op == Op::less ? a < b : a == b};
  } else {
    using Word = std::make_unsigned_t<Value>;
    if constexpr (op == Op::add) return static_cast<Value>(Word(a) + Word(b));
    if constexpr (op == Op::sub) return static_cast<Value>(Word(a) - Word(b));
    if constexpr (op == Op::mul) return static_cast<Value>(Word(a) * Word(b));
    if constexpr (op == Op::min) return Value(std::min(a, b));
    if constexpr (op == Op::max) return Value(std::max(a, b));
    if constexpr (op == Op::pow) return integer_power(a, b);
    if constexpr (op == Op::div) {
      // The lowest integer over -1 would trap.
      if (std::is_signed_v<Value> && b == Value(-1)) return static_cast<Value>(0 - Word(a));
      return b == 0 ? Value{0} : a / b;
    }
  }
}

template <Op op, typename Value>
void run_binary(const Step& step, const Frame& frame) {
  const Sheet left(step.operands[0], frame);
  const Sheet right(step.operands[1], frame);
  write_each(step, frame,
             [=](auto r, auto i) { return apply<op>(left.get<Value>(r, i), right.get<Value>(r, i)); });
}

template <typename To, typename From>
To converted(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::lowest())) return Limits::lowest();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <typename From, typename To>
void run_cast(const Step& step, const Frame& frame) {
  const Sheet source(step.operands[0], frame);
  write_each(step, frame, [=](auto r, auto i) { return converted<To>(source.get<From>(r, i)); });
}

/// Calls `visit(result, step within the tile, value)`.
template <typename Value, typename Visit>
void each_reduced(const Step& step, const Frame& frame, Visit visit) {
  const Sheet source(step.operands[0], frame);
  const bool along_rows = step.result.step == 0;
  each_element(step, frame, [&](std::ptrdiff_t r, std::ptrdiff_t i) {
    visit(along_rows ? r : i, along_rows ? i : r, source.get<Value>(r, i));
  });
}

template <Op op, typename Value>
void run_reduction(const Step& step, const Frame& frame) {
  Byte* results = Sheet(step.result, frame).start;
  each_reduced<Value>(step, frame, [&](std::ptrdiff_t result, std::ptrdiff_t place, Value value) {
    Byte* total = results + result * sizeof(Value);
    cpu::store(total, frame.is_first && place == 0 ? value : apply<op>(cpu::load<Value>(total), value));
  });
}

template <typename Value, typename Index>
void run_arg_max(const Step& step, const Frame& frame) {
  Byte* results = Sheet(step.result, frame).start;
  each_reduced<Value>(step, frame, [&](std::ptrdiff_t result, std::ptrdiff_t place, Value value) {
    Byte* maximum = results + step.number + result * sizeof(Value);
    if (!frame.is_first || place > 0) {
      const auto best = cpu::load<Value>(maximum);
      if (value <= best || std::isnan(best)) return;
    }
    cpu::store(maximum, value);
    cpu::store(results + result * sizeof(Index), static_cast<Index>(frame.reduced + place));
  });
}

template <typename Index, typename Bound>
void run_report(const Step& step, const Frame& frame) {
  const Sheet in_range(step.operands[0], frame);
  each_element(step, frame, [&](std::ptrdiff_t r, std::ptrdiff_t i) {
    if (in_range.get<std::int32_t>(r, i) != 0 || frame.call->has_fault.exchange(true)) return;
    frame.call->fault = {0, std::is_signed_v<Index> ? 1U : 0U,
                         static_cast<std::uint64_t>(Sheet(step.operands[1], frame).get<Index>(r, i)),
                         Sheet(step.operands[2], frame).get<Bound>(r, i)};
  });
}

template <typename Index>
void run_add_scaled(const Step& step, const Frame& frame) {
  const Sheet index(step.operands[0], frame);
  const Sheet so_far(step.operands[1], frame);
  write_each(step, frame, [=, scale = static_cast<std::uint64_t>(step.number)](auto r, auto i) {
    return static_cast<std::uint64_t>(index.get<Index>(r, i)) * scale + so_far.get<std::uint64_t>(r, i);
  });
}

template <typename Word, bool stores>
void run_move(const Step& step, const Frame& frame) {
  const Sheet target(step.result, frame);
  const Sheet source(step.operands[0], frame);
  const Sheet distances(step.operands[1], frame);
  const auto rows = static_cast<std::ptrdiff_t>(frame.rows[step.shape]);
  const auto length = static_cast<std::ptrdiff_t>(frame.length[step.shape]);
  const auto move = [=](std::ptrdiff_t r, std::ptrdiff_t i, std::int64_t distance) {
    cpu::store(target.at(r, i) + (stores ? distance : 0),
               cpu::load<Word>(source.at(r, i) + (stores ? 0 : distance)));
  };
  for (std::ptrdiff_t r = 0; r < rows; ++r) {
    if (distances.step != 0) {
      for (std::ptrdiff_t i = 0; i < length; ++i) move(r, i, distances.get<std::int64_t>(r, i));
      continue;
    }
    const auto distance = distances.get<std::int64_t>(r, 0);
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < length; ++i) move(r, i, distance);
  }
}

template <typename Word>
void run_store_if(const Step& step, const Frame& frame) {
  const Sheet target(step.result, frame);
  const Sheet source(step.operands[0], frame);
  const Sheet distances(step.operands[1], frame);
  const Sheet condition(step.operands[2], frame);
  each_element(step, frame, [=](std::ptrdiff_t r, std::ptrdiff_t i) {
    if (condition.get<std::int32_t>(r, i) != 0)
      cpu::store(target.at(r, i) + distances.get<std::int64_t>(r, i), source.get<Word>(r, i));
  });
}

void run_requantize(const Step& step, const Frame& frame) {
  const Sheet source(step.operands[0], frame);
  const Requantizer& rule = *step.requantizer;
  const int size = bytes_of(rule.type);
  write_each(step, frame, [&](auto r, auto i) -> std::uint32_t {
    const std::uint32_t bits = source.get<std::uint32_t>(r, i) & ~0U >> (32 - 8 * size);
    return size == 1 ? rule.map.table[bits] : ir::requantize(rule.type, rule.requantization, bits);
  });
}

template <typename Word>
void run_position(const Step& step, const Frame& frame) {
  const Place place = step.operands[0];
  const auto start = reinterpret_cast<std::intptr_t>(frame.bases[place.base]);
  const Sheet distances(step.operands[1], frame);
  write_each(step, frame, [=](auto r, auto i) {
    return static_cast<Word>(start + r * place.stride + i * place.step + distances.get<std::int64_t>(r, i));
  });
}

template <typename Word>
void run_constant(const Step& step, const Frame& frame) {
  cpu::store(Sheet(step.result, frame).start, static_cast<Word>(step.number));
}

void run_select(const Step& step, const Frame& frame) {
  const Sheet condition(step.operands[0], frame);
  const Sheet if_true(step.operands[1], frame);
  const Sheet if_false(step.operands[2], frame);
  write_each(step, frame, [=](auto r, auto i) {
    const auto first = if_true.get<std::uint64_t>(r, i);
    const auto second = if_false.get<std::uint64_t>(r, i);
    return condition.get<std::int32_t>(r, i) != 0 ? first : second;
  });
}

}  // namespace

Microkernel constant(int size) {
  return size == 8 ? run_constant<std::uint64_t> : run_constant<std::uint32_t>;
}

Microkernel binary(Op op, DType type) {
  if (type == DType::f32) return run_binary<Op::pow, float>;
  if (type == DType::f64) return run_binary<Op::add, double>;
  return with_integer(type, [op]<typename Value>(Value) -> Microkernel {
    if constexpr (sizeof(Value) == 8) {
      switch (op) {
        case Op::add: return run_binary<Op::add, std::uint64_t>;
        case Op::sub: return run_binary<Op::sub, std::uint64_t>;
        case Op::mul: return run_binary<Op::mul, std::uint64_t>;
        case Op::equal: return run_binary<Op::equal, std::uint64_t>;
        case Op::min: return run_binary<Op::min, Value>;
        case Op::max: return run_binary<Op::max, Value>;
        case Op::less: return run_binary<Op::less, Value>;
        default: break;
      }
    }
    return op == Op::div ? run_binary<Op::div, Value> : run_binary<Op::pow, Value>;
  });
}

Microkernel cast(DType from, DType to) {
  if (from == DType::f64) return run_cast<double, float>;
  return with_number(from, [to]<typename From>(From) {
    return with_number(to, []<typename To>(To) -> Microkernel {
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
        return run_cast<From, std::make_unsigned_t<To>>;
      } else {
        return run_cast<From, To>;
      }
    });
  });
}

Microkernel select() {
  return run_select;
}

Microkernel reduction(Op op, DType type, DType result) {
  if (op == Op::reduce_sum) return run_reduction<Op::add, std::uint64_t>;
  if (op == Op::reduce_prod) return run_reduction<Op::mul, std::uint64_t>;
  if (op == Op::reduce_max)
    return type == DType::i64 ? run_reduction<Op::max, std::int64_t> : run_reduction<Op::max, std::uint64_t>;
  return with_number(type, [result]<typename Value>(Value) -> Microkernel {
    return size_of(result) == 8 ? run_arg_max<Value, std::uint64_t> : run_arg_max<Value, std::uint32_t>;
  });
}

Microkernel report(DType index, DType bound) {
  return with_integer(index, [bound]<typename Index>(Index) -> Microkernel {
    return size_of(bound) == 8 ? run_report<Index, std::uint64_t> : run_report<Index, std::uint32_t>;
  });
}

Microkernel add_scaled(DType index) {
  return with_integer(index, []<typename Index>(Index) -> Microkernel { return run_add_scaled<Index>; });
}

Microkernel load(int size) {
  return with_word(size, []<typename Word>(Word) -> Microkernel { return run_move<Word, false>; });
}

Microkernel store(int size) {
  return with_word(size, []<typename Word>(Word) -> Microkernel { return run_move<Word, true>; });
}

Microkernel store_if(int size) {
  return with_word(size, []<typename Word>(Word) -> Microkernel { return run_store_if<Word>; });
}

Microkernel requantize() {
  return run_requantize;
}

Microkernel position(int size) {
  return size == 8 ? run_position<std::uint64_t> : run_position<std::uint32_t>;
}

}  // namespace kiln::cpu::plain
