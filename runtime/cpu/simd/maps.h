// Elementwise microkernels, which compute a signature's chain of ops in registers.
#pragma once

#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/math.h"
#include "runtime/cpu/simd/power.h"

namespace kiln::cpu {

/// Single ops on lanes of one type.
template <typename Isa, typename Lane>
struct VectorOps {
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using Floats = typename L::Floats;
  using Values = typename L::template Of<Lane>;
  using Words = typename L::template Of<Unsigned<sizeof(Lane)>>;
  using enum ir::Op;
  static constexpr bool is_float = std::is_floating_point_v<Lane>;

  template <ir::Op op>
  KILN_INLINE static Raw binary(Raw a, Raw b) {
    using Wrapping = std::conditional_t<is_float, Values, Words>;
    if constexpr (op == add) return Raw(Wrapping(a) + Wrapping(b));
    if constexpr (op == sub) return Raw(Wrapping(a) - Wrapping(b));
    if constexpr (op == mul) return Raw(Wrapping(a) * Wrapping(b));
    if constexpr (op == bit_and) return a & b;
    if constexpr (op == bit_or) return a | b;
    if constexpr (op == bit_xor) return a ^ b;
    if constexpr (op == shift_left || op == shift_right) {
      constexpr Unsigned<sizeof(Lane)> last_bit = 8 * sizeof(Lane) - 1;
      const Words count = Words(b) & last_bit;
      return Raw(op == shift_left ? Words(a) << count : Words(a) >> count) & Raw(count == Words(b));
    }
    if constexpr (op == remainder) {
      Floats rests{};
      KILN_EACH(i, L::width / sizeof(float)) rests[i] = __builtin_fmodf(Floats(a)[i], Floats(b)[i]);
      return Raw(rests);
    }
    if constexpr (op == less) return Raw((Values(a) < Values(b)) & 1);
    if constexpr (op == equal) return Raw((Values(a) == Values(b)) & 1);
    if constexpr (op == div && is_float) return Raw(Values(a) / Values(b));
    if constexpr (op == min && is_float) return Raw(Isa::min(Values(a), Values(b)));
    if constexpr (op == max && is_float) return Raw(Isa::max(Values(a), Values(b)));
    if constexpr (op == div && !is_float) return VectorIntegers<Isa, Lane>::divide(a, b);
    if constexpr (op == pow && !is_float) return VectorIntegers<Isa, Lane>::power(a, b);
    if constexpr (op == min && !is_float) return L::template min<Lane>(a, b);
    if constexpr (op == max && !is_float) return L::template max<Lane>(a, b);
  }

  template <ir::Op op, int n>
  KILN_INLINE static void unary(Raw (&values)[n]) {
    using Math = VectorMath<Isa>;
    Floats x[n];
    KILN_EACH(i, n) x[i] = Floats(values[i]);
    if constexpr (op == exp) Math::exp(x);
    if constexpr (op == log) Math::log(x);
    if constexpr (op == erf) Math::erf(x);
    if constexpr (op == tanh) Math::tanh(x);
    if constexpr (op == sigmoid) Math::sigmoid(x);
    KILN_EACH(i, n) {
      if constexpr (op == sin || op == cos) x[i] = Math::sine(x[i], op == cos);
      if constexpr (op == neg) x[i] = -x[i];
      if constexpr (op == abs && is_float) x[i] = L::abs(x[i]);
      if constexpr (op == abs && !is_float) x[i] = Floats(VectorIntegers<Isa, Lane>::abs(Raw(x[i])));
      if constexpr (op == sqrt) x[i] = Isa::sqrt(x[i]);
      if constexpr (op == rsqrt) x[i] = 1.0F / Isa::sqrt(x[i]);
      if constexpr (op == floor) x[i] = Isa::floor(x[i]);
      if constexpr (op == ceil) x[i] = Isa::ceil(x[i]);
      if constexpr (op == round) x[i] = Isa::round(x[i]);
      values[i] = Raw(x[i]);
    }
  }

  /// Between f32 and integers in lanes of 32 bits. Other casts are only a load and a store.
  template <typename To>
  KILN_INLINE static Raw cast_to(Raw value) {
    using Ints = typename L::template Of<std::int32_t>;
    if constexpr (is_float == std::is_floating_point_v<To>) {
      return value;
    } else if constexpr (!is_float) {
      return Raw(__builtin_convertvector(std::conditional_t<sizeof(Lane) == 4, Values, Ints>(value), Floats));
    } else if constexpr (std::is_same_v<To, std::uint32_t>) {
      const Ints high = Isa::truncate(Floats(value) - 0x1p31F) | INT32_MIN;
      const Raw low = L::template max<std::int32_t>(Raw(Isa::truncate(Floats(value))), Raw{});
      return Isa::blend(Raw(Floats(value) >= 0x1p31F), Raw(high), low);
    } else if constexpr (sizeof(To) == 4) {
      return Raw(Isa::truncate(Floats(value)));
    } else {
      constexpr std::int32_t lowest = std::is_signed_v<To> ? -(1 << (8 * sizeof(To) - 1)) : 0;
      const Raw raised =
          L::template max<std::int32_t>(Raw(Isa::truncate(Floats(value))), Raw(L::splat(lowest)));
      return L::template min<std::int32_t>(raised, Raw(L::splat(lowest + (1 << 8 * sizeof(To)) - 1)));
    }
  }
};

struct Distance {
  std::size_t elements;
  std::ptrdiff_t rows;
};

/// Walks down the rows of a step's operands. It leaves a reduction at the chain's end to its caller.
template <typename Isa, Signature signature>
class VectorChain {
 public:
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using From = Element<signature.from>;
  using To = Element<signature.to>;
  static constexpr std::size_t lane_size = sizeof(From) > sizeof(To) ? sizeof(From) : sizeof(To);
  static constexpr std::size_t lanes = L::width / lane_size;

  KILN_INLINE static std::size_t padded(std::size_t length) { return length < lanes ? lanes : length; }

  KILN_INLINE VectorChain(const Step& step, const Frame& frame) {
    KILN_EACH(k, count) {
      const Place& place = step.operands[k];
      rows_[k] = frame.bases[place.base] + place.offset;
      strides_[k] = place.stride;
      forms_[k] = place.form;
    }
    if constexpr (divides) has_divisor_ = forms_[1] == Form::scalar && frame.length[step.shape] >= 64;
  }

  KILN_INLINE void start_row() {
    if constexpr (divides) {
      const auto value = L::template read<From>(rows_[1]);
      if (has_divisor_ && value != divisor_.value) divisor_ = typename Integers::Divisor(value);
    }
  }
  KILN_INLINE void go_down(std::ptrdiff_t rows = 1) { KILN_EACH(k, count) rows_[k] += rows * strides_[k]; }

  /// Fetches the two cache lines that lie `ahead` bytes after an element of the first operand.
  KILN_INLINE void prefetch(std::size_t at, std::ptrdiff_t ahead) const {
    const std::size_t size = signature.from == DType::f32 && form_of<0>() != Form::dense ? 2 : sizeof(From);
    KILN_EACH(line, 2) __builtin_prefetch(rows_[0] + at * size + ahead + 64 * line);
  }

  /// `n` vectors from element `at` of the row on, which start `apart` from each other.
  template <int n>
  KILN_INLINE void compute(Raw (&values)[n], std::size_t at, Distance apart = {lanes, 0}) const {
    load<0, From>(values, at, apart);
    apply<0, 1, From>(values, at, apart);
  }
  KILN_INLINE Raw compute(std::size_t at) const {
    Raw values[1];
    compute(values, at);
    return values[0];
  }

 private:
  static constexpr bool divides = signature.ops[0] == ir::Op::div && std::is_integral_v<From>;
  using Integers = VectorIntegers<Isa, std::conditional_t<divides, From, Byte>>;
  template <ir::Op op>
  static constexpr int operands_of = op == ir::Op::select                      ? 2
                                     : op >= ir::Op::add&& op <= ir::Op::equal ? 1
                                                                               : 0;
  static constexpr int count =
      1 + operands_of<signature.ops[0]> + operands_of<signature.ops[1]> + operands_of<signature.ops[2]>;

  template <int k>
  KILN_INLINE Form form_of() const {
    return signature.operands[k] == Form::any ? forms_[k] : signature.operands[k];
  }

  template <int k, typename Stored, int n>
  KILN_INLINE void load(Raw (&values)[n], std::size_t at, Distance apart) const {
    const auto place = [&](int i, std::size_t size) KILN_INLINE {
      return rows_[k] + i * apart.rows * strides_[k] + (at + i * apart.elements) * size;
    };
    constexpr bool is_f32 = std::is_same_v<Stored, float>;
    const Form form = form_of<k>();
    if (is_f32 ? form == Form::dense : form != Form::scalar) [[likely]] {
      KILN_EACH(i, n)
      values[i] = L::template load_widened<Stored, lane_size>(place(i, sizeof(Stored)));
    } else if (!is_f32 || form == Form::scalar) {
      using Lane = std::conditional_t<sizeof(Stored) == lane_size, Stored, Signed<lane_size>>;
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): it is a number.
      KILN_EACH(i, n) values[i] = Raw(L::splat(static_cast<Lane>(L::template read<Stored>(place(i, 0)))));
    } else if (form == Form::f16) {
      KILN_EACH(i, n) values[i] = Raw(Isa::load_f16(place(i, 2)));
    } else {
      using Words = typename L::template Of<std::uint32_t>;
      KILN_EACH(i, n)
      values[i] = Raw(Words(L::template load_widened<std::uint16_t, 4>(place(i, 2))) << 16U);
    }
  }

  /// Applies the ops from `link` on to values of the type `Lane`, with the operands from `k` on.
  template <int link, int k, typename Lane, int n>
  KILN_INLINE void apply(Raw (&values)[n], std::size_t at, Distance apart) const {
    constexpr ir::Op op =
        link < Signature::longest ? signature.ops[link % Signature::longest] : Signature::end;
    using Ops = VectorOps<Isa, Lane>;
    if constexpr (op == ir::Op::select) {
      using Words = typename L::template Of<To>;
      Raw if_true[n];
      Raw if_false[n];
      load<k, To>(if_true, at, apart);
      load<k + 1, To>(if_false, at, apart);
      KILN_EACH(i, n) values[i] = Isa::blend(Raw(Words(values[i]) == 0), if_false[i], if_true[i]);
    } else if constexpr (op == ir::Op::cast) {
      KILN_EACH(i, n) values[i] = Ops::template cast_to<To>(values[i]);
      apply<link + 1, k, To>(values, at, apart);
    } else if constexpr (operands_of<op> == 1) {
      if constexpr (divides) {
        if (has_divisor_) {
          KILN_EACH(i, n) values[i] = Integers::divide(values[i], divisor_);
          return;
        }
      }
      Raw others[n];
      load<k, Lane>(others, at, apart);
      if constexpr (op == ir::Op::pow && Ops::is_float) {
        raise(values, others, form_of<k>() == Form::scalar);
      } else {
        KILN_EACH(i, n) values[i] = Ops::template binary<op>(values[i], others[i]);
      }
      apply<link + 1, k + 1, Lane>(values, at, apart);
    } else if constexpr (op != Signature::end && op < ir::Op::reduce_max) {
      Ops::template unary<op>(values);
      apply<link + 1, k, Lane>(values, at, apart);
    }
  }

  template <int n>
  KILN_INLINE static void raise(Raw (&values)[n], const Raw (&exponents)[n], bool has_one_exponent) {
    using Floats = typename L::Floats;
    Floats x[n];
    Floats y[n];
    KILN_EACH(i, n) x[i] = Floats(values[i]);
    KILN_EACH(i, n) y[i] = Floats(exponents[i]);
    VectorPower<Isa>::pow(x, y, has_one_exponent);
    KILN_EACH(i, n) values[i] = Raw(x[i]);
  }

  const Byte* rows_[count];
  std::ptrdiff_t strides_[count];
  Form forms_[count];
  /// Whether all of a row has one divisor, and is long enough to pay for finding its reciprocal.
  bool has_divisor_ = false;
  typename Integers::Divisor divisor_;
};

/// A row that is not a whole number of vectors ends with one that overlaps its neighbour. That one is
/// computed first, because the result may take an operand's place.
template <typename Isa, Signature signature>
void map_rows(const Step& step, const Frame& frame) {
  using Chain = VectorChain<Isa, signature>;
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  constexpr std::size_t size = element_size<signature.to>;
  constexpr std::size_t lanes = Chain::lanes;
  // A power is a long chain of dependent steps, so it needs more vectors side by side.
  constexpr int group =
      Isa::group * (signature.ops[0] == ir::Op::pow && signature.to == DType::f32 && Isa::has_fma ? 2 : 1);

  Chain chain(step, frame);
  Byte* target = frame.bases[step.result.base] + step.result.offset;
  const Form form = signature.result == Form::any ? step.result.form : signature.result;
  const auto store = [&](std::size_t at, const auto& values, bool streams) KILN_INLINE {
    if (signature.to == DType::f32 && form != Form::dense)
      return L::store_halves(form, target + at * 2, values, streams);
    L::template store_narrowed<Chain::lane_size, size>(target + at * size, values, streams);
  };
  const std::ptrdiff_t stride = step.result.stride;
  const std::size_t length = Chain::padded(frame.length[step.shape]);
  const std::size_t grouped = length - length % (group * lanes);
  const std::size_t last = length - lanes;
  const bool may_stream = step.streams;
  for (std::size_t left = frame.rows[step.shape]; left > 0; --left, target += stride, chain.go_down()) {
    chain.start_row();
    Raw ending[1] = {};
    if (grouped < length) chain.compute(ending, last);
    const bool streams = may_stream && reinterpret_cast<std::uintptr_t>(target) % 64 == 0;
    std::size_t at = 0;
    for (; at < grouped; at += group * lanes) {
      Raw values[group];
      chain.compute(values, at);
      store(at, values, streams);
    }
    if (grouped == length) continue;
    for (; group > 1 && at < last; at += lanes) {
      Raw values[1];
      chain.compute(values, at);
      store(at, values, false);
    }
    store(last, ending, false);
  }
}

}  // namespace kiln::cpu
