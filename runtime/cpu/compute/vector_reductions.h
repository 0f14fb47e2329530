// Reductions of a chain's values, along rows or down columns. Each goes on from its running results.
#pragma once

#include "runtime/cpu/compute/vector_chain.h"

namespace kiln::cpu {

template <typename Isa, Signature signature>
struct VectorReduction {
  using Lanes = VectorLanes<Isa>;
  using Chain = VectorChain<Isa, signature>;
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Words = typename Isa::Words;
  using enum ir::Op;

  static constexpr std::size_t lanes = Lanes::lanes;
  /// Several running totals also keep a sum accurate.
  static constexpr int group = 4;
  static constexpr DType type = signature.from;
  static constexpr ir::Op op = signature.ops[1] == Signature::end ? signature.ops[0] : signature.ops[1];
  /// A tile is summed in f32, and the tiles in f64.
  static constexpr bool is_long_sum = signature.to == DType::f64;

  KILN_INLINE static Ints identity() {
    if constexpr (op == reduce_sum) return Ints{};
    if constexpr (op == reduce_prod) return type == DType::f32 ? Ints(Lanes::splat(1.0F)) : Lanes::splat(1);
    if constexpr (type == DType::f32) return Ints(Lanes::splat(-__builtin_inff()));
    return Lanes::splat(type == DType::i32 ? INT32_MIN : 0);
  }

  KILN_INLINE static Ints combine(Ints so_far, Ints value) {
    if constexpr (op == reduce_peak) return peak(so_far, value);
    constexpr ir::Op pairwise = op == reduce_sum ? add : op == reduce_prod ? mul : max;
    return VectorOps<Isa, type>::template binary<pairwise>(so_far, value);
  }

  /// Leaves the result in every lane.
  template <Ints (*merge)(Ints, Ints), int distance = lanes / 2>
  KILN_INLINE static Ints across(Ints values) {
    values = merge(values, Isa::template swap_lanes<distance>(values));
    if constexpr (distance > 1) return across<merge, distance / 2>(values);
    return values;
  }

  /// A row ends with a vector that overlaps its neighbour or the padding.
  struct Row {
    KILN_INLINE explicit Row(std::size_t length)
        : last(Lanes::padded(length) - lanes), whole((length - 1) / lanes * lanes) {
      const Ints places = Lanes::lane_numbers() + static_cast<std::int32_t>(last);
      is_new = (places >= static_cast<std::int32_t>(whole)) & (places < static_cast<std::int32_t>(length));
    }

    std::size_t last;
    std::size_t whole;
    Ints is_new;
  };

  KILN_INLINE static Ints peak(Ints so_far, Ints value) {
    return Ints(Isa::peak(Floats(so_far), Floats(value)));
  }

  KILN_INLINE static Ints of_row(const Chain& chain, const Row& row) {
    if constexpr (Isa::has_slow_max && type == DType::f32 && (op == reduce_max || op == reduce_arg_max)) {
      Ints has_nan{};
      const Ints highest =
          fold<peak>(chain, row, [&](Ints values) KILN_INLINE { has_nan |= Lanes::is_nan(Floats(values)); });
      if (!Isa::any(op == reduce_max ? has_nan | (highest == INT32_MIN) : has_nan)) [[likely]]
        return highest;
    }
    return fold<combine>(chain, row, [](Ints /*values*/) {});
  }

  /// `inspect` sees every value.
  template <Ints (*merge)(Ints, Ints), typename Inspect>
  KILN_INLINE static Ints fold(const Chain& chain, const Row& row, const Inspect& inspect) {
    Ints total = Isa::blend(row.is_new, chain.compute(row.last), identity());
    inspect(total);
    std::size_t at = 0;
    if (row.whole >= group * lanes) {
      Ints parts[group];
      chain.compute(parts, 0);
      KILN_EACH(i, group) inspect(parts[i]);
      for (at = group * lanes; at + group * lanes <= row.whole; at += group * lanes) {
        Ints values[group];
        chain.compute(values, at);
        KILN_EACH(i, group) inspect(values[i]);
        KILN_EACH(i, group) parts[i] = merge(parts[i], values[i]);
      }
      KILN_EACH(i, group / 2) parts[i] = merge(parts[i], parts[i + group / 2]);
      KILN_EACH(i, group / 2) total = merge(total, parts[i]);
    }
#pragma GCC unroll 1
    for (; at < row.whole; at += lanes) {
      const Ints values = chain.compute(at);
      inspect(values);
      total = merge(total, values);
    }
    return across<merge>(total);
  }

  KILN_INLINE static void add_to_long_sum(Byte* sum, float part, bool is_first) {
    Lanes::write(sum, (is_first ? 0.0 : Lanes::template read<double>(sum)) + part);
  }

  static void along_rows(const Step& step, const Frame& frame) {
    Chain chain(step, frame);
    const Row row(frame.length[block]);
    const bool is_first = frame.is_first;
    Byte* results = Lanes::at(step.result, frame);
    for (std::size_t r = 0, rows = frame.rows[block]; r < rows; ++r, chain.next_row()) {
      chain.start_row();
      Ints total = of_row(chain, row);
      if constexpr (is_long_sum) {
        add_to_long_sum(results + 8 * r, Floats(total)[0], is_first);
      } else {
        if (!is_first) total = combine(Lanes::template load<Form::scalar>(results + 4 * r), total);
        Lanes::write(results + 4 * r, total[0]);
      }
    }
  }

  /// Calls `reduce(values, at)` for each run of columns, where `values` is an array of as many vectors. The
  /// overlapping last one comes first, and `keep(values, at)` follows once the others have read their
  /// results.
  template <int parts, typename Reduce, typename Keep>
  KILN_INLINE static void each_column(std::size_t length, const Reduce& reduce, const Keep& keep) {
    const std::size_t last = Lanes::padded(length) - lanes;
    const std::size_t grouped = length - length % (group * lanes);
    Ints ending[parts][1] = {};
    if (grouped < length) reduce(ending, last);
    std::size_t at = 0;
    for (; at < grouped; at += group * lanes) {
      Ints state[parts][group];
      reduce(state, at);
      keep(state, at);
    }
    if (grouped == length) return;
    for (; at < last; at += lanes) {
      Ints state[parts][1];
      reduce(state, at);
      keep(state, at);
    }
    keep(ending, last);
  }

  static void down_columns(const Step& step, const Frame& frame) {
    const Chain top(step, frame);
    const std::size_t rows = frame.rows[block];
    const std::size_t length = frame.length[block];
    const bool goes_on = !frame.is_first && !is_long_sum;
    Byte* results = Lanes::at(step.result, frame);
    Byte* totals = is_long_sum ? results + step.number : results;
    each_column<1>(
        length,
        [&]<int n>(Ints(&state)[1][n], std::size_t at) KILN_INLINE {
          KILN_EACH(i, n) {
            state[0][i] =
                goes_on ? Lanes::template load<Form::word>(totals + 4 * (at + i * lanes)) : identity();
          }
          Chain chain = top;
          for (std::size_t left = rows; left > 0; --left, chain.next_row()) {
            Ints values[n];
            chain.start_row();
            chain.compute(values, at);
            KILN_EACH(i, n) state[0][i] = combine(state[0][i], values[i]);
          }
        },
        [&]<int n>(Ints(&state)[1][n], std::size_t at) KILN_INLINE {
          KILN_EACH(i, n) Lanes::write(totals + 4 * (at + i * lanes), state[0][i]);
        });
    if constexpr (is_long_sum) {
      const bool is_first = frame.is_first;
      for (std::size_t i = 0; i < length; ++i)
        add_to_long_sum(results + 8 * i, Lanes::template read<float>(totals + 4 * i), is_first);
    }
  }

  /// Whether a value takes the place of the best one before it.
  KILN_INLINE static Ints beats(Ints value, Ints best) {
    if constexpr (type == DType::i32) return value > best;
    if constexpr (type == DType::u32) return Words(value) > Words(best);
    return ~(Floats(value) <= Floats(best)) & ~Lanes::is_nan(Floats(best));
  }

  KILN_INLINE static Ints lesser(Ints a, Ints b) {
    return Isa::min(a, b);
  }

  /// Finds each row's maximum, and then the first element that it does not beat.
  static void arg_along_rows(const Step& step, const Frame& frame) {
    Chain chain(step, frame);
    const Row row(frame.length[block]);
    const bool is_first = frame.is_first;
    const auto before = static_cast<std::uint32_t>(frame.reduced);
    Byte* results = Lanes::at(step.result, frame);
    Byte* maxima = results + step.number;
    for (std::size_t r = 0, rows = frame.rows[block]; r < rows; ++r, chain.next_row()) {
      const Ints best = of_row(chain, row);
      if (!is_first && beats(best, Lanes::template load<Form::scalar>(maxima + 4 * r))[0] == 0) continue;
      Ints places = Lanes::lane_numbers() + static_cast<std::int32_t>(row.last);
      Ints found = Isa::blend(beats(best, chain.compute(row.last)), Lanes::splat(INT32_MAX), places);
      places = Lanes::lane_numbers() + static_cast<std::int32_t>(row.whole);
      for (std::size_t at = row.whole; at > 0;) {
        at -= lanes;
        places -= std::int32_t{lanes};
        found = Isa::blend(beats(best, chain.compute(at)), found, places);
      }
      Lanes::write(maxima + 4 * r, best[0]);
      Lanes::write(results + 4 * r, before + static_cast<std::uint32_t>(across<lesser>(found)[0]));
    }
  }

  static void arg_down_columns(const Step& step, const Frame& frame) {
    const Chain top(step, frame);
    const std::size_t rows = frame.rows[block];
    const bool is_first = frame.is_first;
    const Ints before = Lanes::splat(static_cast<std::int32_t>(frame.reduced));
    Byte* results = Lanes::at(step.result, frame);
    Byte* maxima = results + step.number;
    each_column<2>(
        frame.length[block],
        [&]<int n>(Ints(&state)[2][n], std::size_t at) KILN_INLINE {
          auto& best = state[0];
          auto& found = state[1];
          KILN_EACH(i, n) {
            best[i] = is_first ? identity() : Lanes::template load<Form::word>(maxima + 4 * (at + i * lanes));
            found[i] = is_first ? before : Lanes::template load<Form::word>(results + 4 * (at + i * lanes));
          }
          Chain chain = top;
          auto place = Words(before);
          for (std::size_t left = rows; left > 0; --left, chain.next_row(), place += 1U) {
            Ints values[n];
            chain.compute(values, at);
            KILN_EACH(i, n) {
              const Ints wins = beats(values[i], best[i]);
              best[i] = Isa::blend(wins, values[i], best[i]);
              found[i] = Isa::blend(wins, Ints(place), found[i]);
            }
          }
        },
        [&]<int n>(Ints(&state)[2][n], std::size_t at) KILN_INLINE {
          KILN_EACH(i, n) Lanes::write(maxima + 4 * (at + i * lanes), state[0][i]);
          KILN_EACH(i, n) Lanes::write(results + 4 * (at + i * lanes), state[1][i]);
        });
  }

  static constexpr Microkernel microkernel() {
    if constexpr (op == reduce_arg_max && signature.result == Form::scalar) return arg_along_rows;
    if constexpr (op == reduce_arg_max && signature.result == Form::word) return arg_down_columns;
    if constexpr (op != reduce_arg_max && signature.result == Form::scalar) return along_rows;
    if constexpr (op != reduce_arg_max && signature.result == Form::word) return down_columns;
  }
};

}  // namespace kiln::cpu
