// The list of vector microkernels. To fuse another chain of ops, add its signature to the shortcuts. Each
// costs compile time, so longer chains must earn their place.
#pragma once

#include "runtime/cpu/simd/copies.h"
#include "runtime/cpu/simd/reductions.h"
#include "runtime/cpu/simd/shuffles.h"

namespace kiln::cpu {

template <typename Isa>
class VectorTable {
 public:
  /// For a processor whose byte shuffles are slow, or unknown.
  static constexpr Kernels with_scalar_moves() {
    return {.copy_rows = scalar::copy_rows,
            .copy_slices = scalar::copy_slices,
            .join = scalar::join,
            .fill = scalar::fill,
            .look_up = scalar::look_up,
            .pick = scalar::pick,
            .shuffle = scalar::shuffle,
            .transpose = {Shuffles::template transpose<1>, Shuffles::template transpose<2>,
                          Shuffles::template transpose<4>, Shuffles::template transpose<8>},
            .offers = {list.offers, list.count}};
  }

  static constexpr Kernels with_vector_moves() {
    using Copies = VectorCopies<Isa>;
    Kernels table = with_scalar_moves();
    table.copy_rows = Copies::copy_rows;
    table.copy_slices = Copies::copy_slices;
    table.join = Copies::join;
    table.fill = Copies::fill;
    table.mark_rows = Copies::mark_rows;
    table.look_up = Copies::look_up;
    table.pick = Copies::pick;
    table.shuffle = Shuffles::shuffle;
    table.weave = Shuffles::weave;
    table.thin_out = Shuffles::thin_out;
    table.pick_bytes = Shuffles::pick_bytes;
    if constexpr (Isa::can_stream) {
      table.stream = Copies::stream;
      table.stream_slices = Copies::stream_slices;
      table.fence = Isa::fence;
    }
    return table;
  }

 private:
  using Shuffles = VectorShuffles<Isa>;
  using enum ir::Op;
  using enum DType;

  struct List {
    template <Signature signature>
    constexpr void map() {
      offers[count++] = {signature, map_rows<Isa, signature>};
    }
    template <Signature signature>
    constexpr void reduction() {
      using Reduction = VectorReduction<Isa, signature>;
      Offer& offer = offers[count++];
      offer.signature = signature;
      if constexpr (signature.ops[0] == reduce_arg_max) {
        offer.run = Reduction::arg_along_rows;
        if constexpr (element_size<signature.from> >= 4) offer.down_columns = Reduction::arg_down_columns;
      } else {
        offer.run = Reduction::along_rows;
        offer.down_columns = Reduction::down_columns;
      }
    }

    template <DType type, ir::Op... ops>
    constexpr void maps() {
      (map<Signature{{ops}, type, ops == less || ops == equal ? u8 : type}>(), ...);
    }
    template <DType from, DType... to>
    constexpr void casts() {
      (map<Signature{{cast}, from, to}>(), ...);
    }
    template <DType type, ir::Op... ops>
    constexpr void reductions() {
      (reduction<Signature{{ops}, type, type}>(), ...);
    }

    /// What does not depend on the sign is offered only for the unsigned type.
    template <DType word, DType with_sign>
    constexpr void add_integers() {
      maps<word, Signature::end, add, sub, mul, equal, div, pow, min, max, less>();
      maps<word, bit_and, bit_or, bit_xor, shift_left, shift_right>();
      maps<with_sign, abs, div, pow, min, max, less>();
      map<Signature{{select}, u8, word}>();
      reductions<word, reduce_max, reduce_arg_max, reduce_sum, reduce_prod>();
    }

    /// Any body can be run with these.
    constexpr void add_essentials() {
      add_integers<u8, i8>();
      add_integers<u16, i16>();
      add_integers<u32, i32>();
      add_integers<u64, i64>();
      casts<u8, u16, u32, u64, f32>();
      casts<i8, u16, u32, u64, f32>();
      casts<u16, u8, u32, u64, f32>();
      casts<i16, u32, u64, f32>();
      casts<u32, u8, u16, u64, f32>();
      casts<i32, u64, f32>();
      casts<u64, u8, u16, u32>();
      casts<f32, u8, i8, u16, i16, u32, i32>();
      maps<f32, Signature::end, add, sub, mul, div, pow, min, max, less, equal>();
      maps<f32, neg, abs, exp, log, sqrt, rsqrt, erf, tanh, sigmoid, floor, ceil, round, sin, cos,
           remainder>();
      reductions<f32, reduce_max, reduce_arg_max, reduce_peak, reduce_sum, reduce_prod>();
      reductions<f16, reduce_max, reduce_arg_max>();
      reductions<bf16, reduce_max, reduce_arg_max>();
      reductions<f64, reduce_max, reduce_sum>();
    }

    /// These save passes over a block, and give the same bits as their parts.
    constexpr void add_shortcuts() {
      map<Signature{{cast, sub, mul}, u8}>();
      map<Signature{{cast, sub, mul}, i32}>();
      map<Signature{{div, round, add}}>();
      map<Signature{{sub, exp}}>();
      map<Signature{{sub, sub}}>();
      map<Signature{{sub, mul}}>();
      map<Signature{{add, max}}>();
      map<Signature{{max, min}}>();
      map<Signature{{mul, max, min}}>();
      map<Signature{{neg, mul}}>();
      map<Signature{{mul, add}}>();
      map<Signature{{mul, mul}}>();
      map<Signature{{mul, mul, add}}>();
      map<Signature{{sigmoid, mul}}>();
      map<Signature{{mul, sigmoid, mul}}>();
      reduction<Signature{{sub, reduce_sum}}>();
      reduction<Signature{{mul, reduce_sum}}>();
    }

    template <Signature chain, Form result, Form... operands>
    constexpr void in_forms() {
      constexpr Signature signature{
          {chain.ops[0], chain.ops[1], chain.ops[2]}, chain.from, chain.to, {operands...}, result};
      if constexpr (chain.ops[0] >= reduce_max || chain.ops[1] >= reduce_max) {
        reduction<signature>();
      } else {
        map<signature>();
      }
    }

    /// A form other than `dense` costs jumps in the loop, which matter where a chain is cheap.
    constexpr void add_common_forms() {
      constexpr Form d = Form::dense;
      constexpr Form s = Form::scalar;
      constexpr Form h = Form::f16;
      in_forms<Signature{{add}}, d, d, s>();
      in_forms<Signature{{sub}}, d, d, s>();
      in_forms<Signature{{mul}}, d, d, s>();
      in_forms<Signature{{max, min}}, d, d, s, s>();
      in_forms<Signature{{mul, max, min}}, d, d, s, s, s>();
      in_forms<Signature{{add, max}}, d, d, s, s>();
      in_forms<Signature{{sub, exp}}, d, d, s>();
      in_forms<Signature{{sub, sub}}, d, d, s, s>();
      in_forms<Signature{{sub, mul}}, d, d, s, s>();
      in_forms<Signature{{mul, add}}, d, d, s, d>();
      in_forms<Signature{{mul, add}}, d, d, s, s>();
      in_forms<Signature{{mul, mul}}, d, d, s, d>();
      in_forms<Signature{{mul, mul}}, d, d, s, s>();
      in_forms<Signature{{mul, mul, add}}, d, d, s, d, d>();
      in_forms<Signature{{cast, sub, mul}, u8}, d, d, s, s>();
      in_forms<Signature{{sub, reduce_sum}}, d, d, s>();
      in_forms<Signature{{reduce_sum}}, d, d>();

      in_forms<Signature{{add}}, Form::bf16, Form::bf16, Form::bf16>();
      in_forms<Signature{{add}}, h, h, h>();
      in_forms<Signature{{mul}}, d, h, h>();
      in_forms<Signature{{mul}}, h, h, s>();
      in_forms<Signature{{mul}}, h, d, s>();
      in_forms<Signature{{sub, exp}}, d, h, s>();
      in_forms<Signature{{neg, mul}}, d, h, h>();
      in_forms<Signature{{mul, add}}, h, h, h, d>();
      in_forms<Signature{{mul, mul}}, h, h, s, h>();
      in_forms<Signature{{mul, mul, add}}, d, h, h, s, s>();
      in_forms<Signature{{mul, sigmoid, mul}}, h, d, h, h>();
      in_forms<Signature{{reduce_peak}}, d, h>();
      in_forms<Signature{{mul, reduce_sum}}, d, h, h>();
    }

    Offer offers[232] = {};
    std::size_t count = 0;
  };

  static constexpr List list = [] {
    List made;
    made.add_essentials();
    if constexpr (Isa::group > 1) {
      made.add_shortcuts();
      made.add_common_forms();
    }
    return made;
  }();
};

}  // namespace kiln::cpu
