// Computes a signature's chain of ops in registers.
#pragma once

#include "runtime/cpu/compute/vector_math.h"

namespace kiln::cpu {

/// Single ops on lanes of one type.
template <typename Isa, DType type>
struct VectorOps {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using Math = VectorMath<Isa>;
  using enum ir::Op;

  template <ir::Op op>
  KILN_INLINE static Ints of_floats(Floats a, Floats b) {
    if constexpr (op == add) return Ints(a + b);
    if constexpr (op == sub) return Ints(a - b);
    if constexpr (op == mul) return Ints(a * b);
    if constexpr (op == div) return Ints(a / b);
    if constexpr (op == min) return Ints(Isa::min(a, b));
    if constexpr (op == max) return Ints(Isa::max(a, b));
    if constexpr (op == less) return (a < b) & 1;
    if constexpr (op == equal) return (a == b) & 1;
  }

  template <ir::Op op, typename Vector>
  KILN_INLINE static Ints of_integers(Vector a, Vector b) {
    if constexpr (op == add) return Ints(Words(a) + Words(b));
    if constexpr (op == sub) return Ints(Words(a) - Words(b));
    if constexpr (op == mul) return Ints(Words(a) * Words(b));
    if constexpr (op == min) return Ints(Isa::min(a, b));
    if constexpr (op == max) return Ints(Isa::max(a, b));
    if constexpr (op == less) return (a < b) & 1;
    if constexpr (op == equal) return (a == b) & 1;
  }

  template <ir::Op op>
  KILN_INLINE static Ints binary(Ints a, Ints b) {
    if constexpr (type == DType::f32) return of_floats<op>(Floats(a), Floats(b));
    if constexpr (type == DType::i32) return of_integers<op>(a, b);
    if constexpr (type == DType::u32) return of_integers<op>(Words(a), Words(b));
  }

  template <ir::Op op>
  KILN_INLINE static Floats simple(Floats x) {
    if constexpr (op == cast && type == DType::f32) return Floats(Isa::truncate(x));
    if constexpr (op == cast && type == DType::i32) return __builtin_convertvector(Ints(x), Floats);
    if constexpr (op == neg) return -x;
    if constexpr (op == abs) return VectorLanes<Isa>::abs(x);
    if constexpr (op == sqrt) return Isa::sqrt(x);
    if constexpr (op == rsqrt) return 1.0F / Isa::sqrt(x);
    if constexpr (op == floor) return Isa::floor(x);
    if constexpr (op == ceil) return Isa::ceil(x);
    if constexpr (op == round) return Isa::round(x);
  }

  template <ir::Op op, int n>
  KILN_INLINE static void unary(Ints (&values)[n]) {
    Floats x[n];
    KILN_EACH(i, n) x[i] = Floats(values[i]);
    if constexpr (op == exp) {
      Math::exp(x);
    } else if constexpr (op == log) {
      Math::log(x);
    } else if constexpr (op == erf) {
      Math::erf(x);
    } else if constexpr (op == tanh) {
      Math::tanh(x);
    } else if constexpr (op == sigmoid) {
      Math::sigmoid(x);
    } else {
      KILN_EACH(i, n) x[i] = simple<op>(x[i]);
    }
    KILN_EACH(i, n) values[i] = Ints(x[i]);
  }
};

/// Walks down the rows of a step's operands. It leaves a reduction at the chain's end to its caller.
template <typename Isa, Signature signature>
class VectorChain {
 public:
  using Lanes = VectorLanes<Isa>;
  using Ints = typename Isa::Ints;

  KILN_INLINE VectorChain(const Step& step, const Frame& frame) {
    KILN_EACH(k, count) {
      rows_[k] = Lanes::at(step.operands[k], frame);
      strides_[k] = step.operands[k].stride;
    }
  }

  KILN_INLINE void start_row() {
    start_row<0>();
    start_row<1>();
    start_row<2>();
    start_row<3>();
  }
  KILN_INLINE void next_row() { KILN_EACH(k, count) rows_[k] += strides_[k]; }

  /// The `n` vectors from element `at` of the row on.
  template <int n>
  KILN_INLINE void compute(Ints (&values)[n], std::size_t at) const {
    KILN_EACH(i, n) values[i] = operand<0>(at + i * Lanes::lanes);
    apply<0, 1>(values, at);
  }
  KILN_INLINE Ints compute(std::size_t at) const {
    Ints values[1];
    compute(values, at);
    return values[0];
  }

 private:
  static constexpr int count = 1 + int{signature.operands[1] != Form::none} +
                               int{signature.operands[2] != Form::none} +
                               int{signature.operands[3] != Form::none};

  template <int k>
  KILN_INLINE void start_row() {
    if constexpr (signature.operands[k] == Form::scalar)
      scalars_[k] = Lanes::template load<Form::scalar>(rows_[k]);
  }

  template <int k>
  KILN_INLINE Ints operand(std::size_t at) const {
    constexpr Form form = signature.operands[k];
    if constexpr (form == Form::scalar) return scalars_[k];
    return Lanes::template load<form>(rows_[k] + at * Lanes::template size<form>);
  }

  template <int link, int k, int n>
  KILN_INLINE void apply(Ints (&values)[n], std::size_t at) const {
    constexpr ir::Op op =
        link < Signature::longest ? signature.ops[link % Signature::longest] : Signature::end;
    using Ops = VectorOps<Isa, link == 0 || signature.to == DType::f64 ? signature.from : signature.to>;
    if constexpr (op == ir::Op::select) {
      KILN_EACH(i, n) {
        const std::size_t own = at + i * Lanes::lanes;
        values[i] = values[i] == 0 ? operand<k + 1>(own) : operand<k>(own);
      }
    } else if constexpr (op >= ir::Op::add && op <= ir::Op::equal) {
      KILN_EACH(i, n) values[i] = Ops::template binary<op>(values[i], operand<k>(at + i * Lanes::lanes));
      apply<link + 1, k + 1>(values, at);
    } else if constexpr (op != Signature::end && op < ir::Op::reduce_max) {
      Ops::template unary<op>(values);
      apply<link + 1, k>(values, at);
    }
  }

  const Byte* rows_[count];
  std::ptrdiff_t strides_[count];
  Ints scalars_[count];
};

/// A row that is not a whole number of vectors ends with one that overlaps its neighbour. That one is
/// computed first, because the result may take an operand's place.
template <typename Isa, Signature signature>
void map_rows(const Step& step, const Frame& frame) {
  using Lanes = VectorLanes<Isa>;
  using Ints = typename Isa::Ints;
  constexpr Form form = signature.result;
  constexpr std::size_t size = Lanes::template size<form>;
  constexpr std::size_t lanes = Lanes::lanes;
  constexpr int group = Isa::group;

  VectorChain<Isa, signature> chain(step, frame);
  Byte* target = Lanes::at(step.result, frame);
  const std::ptrdiff_t stride = step.result.stride;
  const std::size_t length = Lanes::padded(frame.length[step.shape]);
  const std::size_t grouped = length - length % (group * lanes);
  const std::size_t last = length - lanes;
  const bool may_stream = step.streams;
  for (std::size_t left = frame.rows[step.shape]; left > 0; --left, target += stride, chain.next_row()) {
    chain.start_row();
    Ints ending{};
    if (grouped < length) ending = chain.compute(last);
    [[maybe_unused]] const bool streams = may_stream && reinterpret_cast<std::uintptr_t>(target) % 64 == 0;
    std::size_t at = 0;
    for (; at < grouped; at += group * lanes) {
      Ints values[group];
      chain.compute(values, at);
      if constexpr (Isa::can_stream && (form == Form::word || form == Form::f16)) {
        if (streams) {
          KILN_EACH(i, group) Isa::template stream<form>(target + (at + i * lanes) * size, values[i]);
          continue;
        }
      }
      KILN_EACH(i, group) Lanes::template store<form>(target + (at + i * lanes) * size, values[i]);
    }
    if (grouped == length) continue;
    if constexpr (group > 1) {
#pragma GCC unroll 1
      for (; at < last; at += lanes) Lanes::template store<form>(target + at * size, chain.compute(at));
    }
    Lanes::template store<form>(target + last * size, ending);
  }
}

/// A select whose condition holds for a whole row has nothing to do where the chosen row is already in place.
template <typename Isa>
void select_rows(const Step& step, const Frame& frame) {
  using Lanes = VectorLanes<Isa>;
  const std::size_t last = (Lanes::padded(frame.length[step.shape]) - Lanes::lanes) * 4;
  const Place places[4] = {step.operands[0], step.operands[1], step.operands[2], step.result};
  Byte* rows[4];
  KILN_EACH(k, 4) rows[k] = Lanes::at(places[k], frame);
  for (std::size_t left = frame.rows[step.shape]; left > 0; --left) {
    const Byte* source = Lanes::template read<std::int32_t>(rows[0]) != 0 ? rows[1] : rows[2];
    if (source != rows[3]) {
      for (std::size_t at = 0; at < last; at += 4 * Lanes::lanes)
        Lanes::write(rows[3] + at, Lanes::template load<Form::word>(source + at));
      Lanes::write(rows[3] + last, Lanes::template load<Form::word>(source + last));
    }
    KILN_EACH(k, 4) rows[k] += places[k].stride;
  }
}

}  // namespace kiln::cpu
