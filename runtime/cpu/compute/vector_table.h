// The list of vector microkernels. Each costs compile time, so longer chains must earn their place.
#pragma once

#include "runtime/cpu/compute/vector_moves.h"
#include "runtime/cpu/compute/vector_reductions.h"

namespace kiln::cpu {

template <typename Isa>
class VectorTable {
 public:
  static constexpr Microkernels microkernels() {
    using Moves = VectorMoves<Isa>;
    Microkernels table{list.offers,
                       list.count,
                       Moves::copy,
                       Moves::thin_out,
                       nullptr,
                       {Moves::template transpose<Form::u8>, Moves::template transpose<Form::u16>,
                        Moves::template transpose<Form::word>}};
    if constexpr (Isa::can_stream) table.stream = Moves::stream;
    return table;
  }

 private:
  using enum ir::Op;
  static constexpr Form word = Form::word;
  static constexpr Form scalar = Form::scalar;
  static constexpr Form half = Form::f16;
  static constexpr DType f32 = DType::f32;
  static constexpr DType i32 = DType::i32;
  static constexpr DType u32 = DType::u32;

  struct List {
    template <Signature signature>
    constexpr void map() {
      offers[count++] = {signature, map_rows<Isa, signature>};
    }
    template <Signature signature>
    constexpr void reduction() {
      offers[count++] = {signature, VectorReduction<Isa, signature>::microkernel()};
    }

    template <Form... forms>
    constexpr void loads() {
      (map<Signature{{}, {forms}}>(), ...);
    }
    template <Form... forms>
    constexpr void stores() {
      (map<Signature{{}, {word}, forms}>(), ...);
    }
    template <ir::Op... ops>
    constexpr void unary() {
      (map<Signature{{ops}, {word}}>(), ...);
    }
    template <DType type, Form left, Form right, ir::Op... ops>
    constexpr void binary() {
      (map<Signature{{ops}, {left, right}, word, type, type}>(), ...);
    }
    template <DType from, DType to, ir::Op... ops>
    constexpr void reductions() {
      (reduction<Signature{{ops}, {word}, scalar, from, to}>(), ...);
      (reduction<Signature{{ops}, {word}, word, from, to}>(), ...);
    }

    /// Any body can be run with these.
    constexpr void add_essentials() {
      loads<scalar, Form::u8, Form::i8, Form::u16, Form::i16, half, Form::bf16>();
      stores<Form::u8, Form::u16, half, Form::bf16>();
      map<Signature{{cast}, {word}, word, i32, f32}>();
      map<Signature{{cast}, {word}, word, f32, i32}>();
      unary<neg, abs, exp, log, sqrt, rsqrt, erf, tanh, sigmoid, floor, ceil, round>();
      binary<f32, word, word, add, sub, mul, div, min, max, less, equal>();
      binary<f32, word, scalar, add, sub, mul, div, min, max>();
      binary<i32, word, word, add, sub, mul, min, max, less, equal>();
      binary<i32, word, scalar, min, max>();
      binary<u32, word, word, min, max, less>();
      map<Signature{{select}, {word, word, word}, word, i32, i32}>();
      offers[count++] = {{{select}, {scalar, word, word}, word, i32, i32}, select_rows<Isa>};
      reductions<f32, f32, reduce_max, reduce_peak, reduce_sum, reduce_prod, reduce_arg_max>();
      reductions<f32, DType::f64, reduce_sum>();
      reductions<i32, i32, reduce_max, reduce_sum, reduce_prod, reduce_arg_max>();
      reductions<u32, u32, reduce_max, reduce_arg_max>();
    }

    /// These save passes over a block, and give the same bits as their parts.
    constexpr void add_shortcuts() {
      map<Signature{{cast}, {Form::u8}, word, i32, f32}>();
      map<Signature{{cast, sub, mul}, {Form::u8, scalar, scalar}, word, i32, f32}>();
      map<Signature{{cast, sub, mul}, {word, scalar, scalar}, word, i32, f32}>();
      map<Signature{{sub, exp}, {word, scalar}}>();
      map<Signature{{div, round, add}, {word, scalar, scalar}}>();
      map<Signature{{cast, max, min}, {word, scalar, scalar}, Form::u8, f32, i32}>();
      map<Signature{{sub, mul}, {word, scalar, scalar}}>();
      map<Signature{{mul, add}, {word, word, word}}>();
      map<Signature{{mul, add}, {word, scalar, word}}>();
      map<Signature{{mul, add}, {word, scalar, scalar}}>();
      map<Signature{{mul, mul}, {word, scalar, word}}>();
      map<Signature{{mul, mul, add}, {word, scalar, word, word}}>();
      reduction<Signature{{mul, reduce_sum}, {word, word}, scalar}>();

      map<Signature{{mul}, {word, scalar}, half}>();
      map<Signature{{sub, exp}, {half, scalar}}>();
      reduction<Signature{{reduce_peak}, {half}, scalar}>();
      map<Signature{{mul}, {half, half}}>();
      map<Signature{{neg, mul}, {half, half}}>();
      map<Signature{{add}, {half, half}, half}>();
      map<Signature{{mul, add}, {half, half, word}, half}>();
    }

    Offer offers[112] = {};
    std::size_t count = 0;
  };

  static constexpr List list = [] {
    List made;
    made.add_essentials();
    if constexpr (Isa::group > 1) made.add_shortcuts();
    return made;
  }();
};

}  // namespace kiln::cpu
