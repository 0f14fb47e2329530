// Reductions of a chain's values, along rows or down columns. Each goes on from its running results.
#pragma once

#include "runtime/cpu/simd/maps.h"

namespace kiln::cpu {

/// Maps stored values to signed integers that sort alike, with NaN on top and -0 below +0, as generated
/// kernels do. One maximum then serves every type of a size, in either order.
template <typename Isa, DType type>
class SortKeys {
 public:
  using L = Lanes<Isa>;
  using Raw = typename L::Raw;
  using Word = Unsigned<element_size<type>>;
  using Key = Signed<element_size<type>>;
  static constexpr bool is_float = type >= DType::f16;
  static constexpr auto sign = static_cast<Word>(Word{1} << (8 * sizeof(Word) - 1));
  static constexpr Word mantissa = (Word{1} << (type == DType::f16   ? 10
                                                : type == DType::f32 ? 23
                                                : type == DType::f64 ? 52
                                                                     : 7)) -
                                   1;
  static constexpr Word infinity = (sign - 1) & ~mantissa;

  KILN_INLINE explicit SortKeys(const Step& step) {
    const DType stored = step.operands[0].type;
    const bool has_sign = is_float || stored == DType::i8 || stored == DType::i16 || stored == DType::i32 ||
                          stored == DType::i64;
    own_ = Raw(L::splat(has_sign ? Word{0} : sign));
    reversal_ = Raw(L::splat(static_cast<Word>(!step.reverses ? 0 : is_float ? sign : ~Word{0})));
  }

  KILN_INLINE Raw reversed(Raw operand) const { return operand ^ reversal_; }
  KILN_INLINE Raw of_operand(Raw operand) const {
    return is_float ? of_result(reversed(operand)) : operand ^ (reversal_ ^ own_);
  }
  KILN_INLINE Raw of_result(Raw result) const {
    return is_float ? Raw(Words(mirrored(result)) - mantissa) : result ^ own_;
  }
  KILN_INLINE Raw result_of(Raw key) const {
    return is_float ? mirrored(Raw(Words(key) + mantissa)) : key ^ own_;
  }

 private:
  using Words = typename L::template Of<Word>;

  KILN_INLINE static Raw mirrored(Raw bits) {
    return bits ^ Raw(Words(typename L::template Of<Key>(bits) < 0) & Word{sign - 1});
  }

  Raw own_;
  Raw reversal_;
};

template <typename Isa, Signature signature>
class VectorReduction {
 public:
  KILN_INLINE VectorReduction(const Step& step, const Frame& frame)
      : chain_(step, frame),
        keys_(step),
        results_(frame.bases[step.result.base] + step.result.offset),
        rows_(frame.rows[step.shape]),
        length_(frame.length[step.shape]),
        last_(Chain::padded(length_) - lanes),
        stride_(step.operands[0].stride),
        is_first_(frame.is_first),
        prefetches_(step.prefetches) {}

  static void along_rows(const Step& step, const Frame& frame) {
    VectorReduction self(step, frame);
    const Raw is_new = self.new_in_last_vector();
    const bool is_long_sum = sums_floats && step.result.type == DType::f64;
    const auto keep = [&](std::size_t r, Raw total) KILN_INLINE {
      if (!is_long_sum) return self.keep_row(r, total);
      Byte* sum = self.results_ + 8 * r;
      L::write(sum, (self.is_first_ ? 0.0 : L::template read<double>(sum)) + Floats(total)[0]);
    };
    std::size_t r = 0;
    if constexpr (lanes >= 4 && (op == reduce_max || signature.from == DType::f32)) {
      const std::size_t quarter = op == reduce_max || self.is_short() ? self.rows_ / 4 : 0;
      for (; r < quarter; ++r, self.chain_.go_down()) {
        const Raw totals = self.template of_rows<4>(is_new, quarter);
        KILN_EACH(i, 4) keep(r + i * quarter, splat_quarter(totals, i));
      }
      r += 3 * quarter;
      self.chain_.go_down(3 * quarter);
    }
    for (; r < self.rows_; ++r, self.chain_.go_down()) keep(r, self.template of_rows<1>(is_new));
  }

  static void down_columns(const Step& step, const Frame& frame) {
    VectorReduction self(step, frame);
    const bool is_long_sum = sums_floats && step.result.type == DType::f64;
    const bool goes_on = !self.is_first_ && !is_long_sum;
    Byte* totals = is_long_sum ? self.results_ + step.number : self.results_;
    self.template each_band<1>(
        [&]<int n>(Raw(&state)[1][n], std::size_t at, std::size_t top) KILN_INLINE {
          KILN_EACH(i, n) {
            const Raw kept = L::load(totals + size * (at + i * lanes));
            state[0][i] = top > 0 ? kept : goes_on ? self.resumed(kept) : identity();
          }
        },
        [&]<int n>(Raw(&state)[1][n], const Raw(&values)[n], std::size_t /*row*/) KILN_INLINE {
          KILN_EACH(i, n) state[0][i] = combine(state[0][i], self.taken(values[i]));
        },
        [&]<int n>(Raw(&state)[1][n], std::size_t at, bool is_last) KILN_INLINE {
          KILN_EACH(i, n)
          L::write(totals + size * (at + i * lanes), is_last ? self.finished(state[0][i]) : state[0][i]);
        });
    // Running results are padded to whole vectors.
    for (std::size_t at = 0; is_long_sum && at < self.length_; at += lanes) {
      using Sums = Vector<double, 2 * L::width>;
      Sums sums{};
      if (!self.is_first_) __builtin_memcpy(&sums, self.results_ + 8 * at, sizeof sums);
      sums += __builtin_convertvector(Floats(L::load(totals + 4 * at)), Sums);
      __builtin_memcpy(self.results_ + 8 * at, &sums, sizeof sums);
    }
  }

  /// Finds each row's maximum, and then the first element that equals it.
  static void arg_along_rows(const Step& step, const Frame& frame) {
    VectorReduction self(step, frame);
    const Raw is_new = self.new_in_last_vector();
    const std::uint64_t before = frame.reduced;
    const bool has_long_steps = step.result.type == DType::u64;
    Byte* maxima = self.results_ + step.number;
    std::size_t r = 0;
    if constexpr (signature.from == DType::f32) {
      if (self.is_short() && self.is_first_ && !has_long_steps)
        r = VectorReduction(self).find_in_fours(is_new, maxima, static_cast<Word>(before));
      self.chain_.go_down(r);
    }
    for (; r < self.rows_; ++r, self.chain_.go_down()) {
      const Raw key = self.template of_rows<1>(is_new);
      const Raw best = self.keys_.result_of(key);
      const Word magnitude = Words(best)[0] & ~Keys::sign;
      const bool is_nan = Keys::is_float && magnitude > Keys::infinity;
      const bool is_zero = Keys::is_float && magnitude == 0;
      // No NaN beats another, and neither zero does.
      const auto rank = static_cast<Key>(is_nan    ? Keys::sign - 1
                                         : is_zero ? 0 - Keys::mantissa
                                                   : Words(key)[0]);
      if (!self.is_first_ && rank <= L::template read<Key>(maxima + size * r)) continue;
      L::write(maxima + size * r, rank);
      const Raw wanted = self.keys_.reversed(best);
      const Words compared = L::splat(static_cast<Word>(is_zero || is_nan ? ~Keys::sign : ~Word{0}));
      const std::uint64_t found = before + (is_nan ? self.find([&](Raw values) KILN_INLINE {
                                    return Raw(SignedWords(Words(values) & compared) > Key{Keys::infinity});
                                  })
                                                   : self.find([&](Raw values) KILN_INLINE {
                                                       return Raw((Words(values ^ wanted) & compared) == 0);
                                                     }));
      if (has_long_steps) L::write(self.results_ + 8 * r, found);
      if (!has_long_steps) L::write(self.results_ + 4 * r, static_cast<std::uint32_t>(found));
    }
  }

  /// For f32 and for integers of 32 or 64 bits. Steps are counted in lanes of the same size.
  static void arg_down_columns(const Step& step, const Frame& frame) {
    VectorReduction self(step, frame);
    const auto before = static_cast<Word>(frame.reduced);
    Byte* maxima = self.results_ + step.number;
    const Raw lowest = Keys::is_float ? Raw(L::splat(-__builtin_inff())) : identity();
    self.template each_band<2>(
        [&]<int n>(Raw(&state)[2][n], std::size_t at, std::size_t top) KILN_INLINE {
          const bool starts = self.is_first_ && top == 0;
          KILN_EACH(i, n) {
            state[0][i] = starts ? lowest : L::load(maxima + size * (at + i * lanes));
            state[1][i] = starts ? Raw(L::splat(before)) : L::load(self.results_ + size * (at + i * lanes));
          }
        },
        [&]<int n>(Raw(&state)[2][n], const Raw(&values)[n], std::size_t row) KILN_INLINE {
          KILN_EACH(i, n) {
            const Raw value = Keys::is_float ? self.keys_.reversed(values[i]) : self.taken(values[i]);
            const Raw best = state[0][i];
            const Raw wins = Keys::is_float ? Raw(~(Floats(value) <= Floats(best)) & ~L::is_nan(Floats(best)))
                                            : Raw(SignedWords(value) > SignedWords(best));
            state[0][i] = Isa::blend(wins, value, best);
            state[1][i] = Isa::blend(wins, Raw(L::splat(static_cast<Word>(before + row))), state[1][i]);
          }
        },
        [&]<int n>(Raw(&state)[2][n], std::size_t at, bool /*is_last*/) KILN_INLINE {
          KILN_EACH(i, n) L::write(maxima + size * (at + i * lanes), state[0][i]);
          KILN_EACH(i, n) L::write(self.results_ + size * (at + i * lanes), state[1][i]);
        });
  }

 private:
  using enum ir::Op;
  static constexpr ir::Op op = signature.ops[1] == Signature::end ? signature.ops[0] : signature.ops[1];
  static constexpr bool has_keys = op == reduce_max || op == reduce_arg_max;
  static constexpr bool sums_floats = op == reduce_sum && signature.from == DType::f32;
  /// Several running totals also keep a sum accurate.
  static constexpr int group = 4;

  using L = Lanes<Isa>;
  using Chain = VectorChain<Isa, signature>;
  using Keys = SortKeys<Isa, signature.from>;
  using Lane = Element<signature.from>;
  using Word = typename Keys::Word;
  using Key = typename Keys::Key;
  using Raw = typename L::Raw;
  using Floats = typename L::Floats;
  using Words = typename L::template Of<Word>;
  using SignedWords = typename L::template Of<Key>;
  static constexpr std::size_t size = sizeof(Lane);
  static constexpr std::size_t lanes = Chain::lanes;

  KILN_INLINE static Raw identity() {
    if constexpr (has_keys) return Raw(L::splat(Keys::sign));
    if constexpr (op == reduce_peak) return Raw(L::splat(-__builtin_inff()));
    return Raw(L::splat(static_cast<Lane>(op == reduce_prod ? 1 : 0)));
  }

  KILN_INLINE static Raw combine(Raw so_far, Raw value) {
    if constexpr (has_keys) return L::template max<Key>(so_far, value);
    if constexpr (op == reduce_peak) return peak(so_far, value);
    if constexpr (op == reduce_sum) return VectorOps<Isa, Lane>::template binary<add>(so_far, value);
    if constexpr (op == reduce_prod) return VectorOps<Isa, Lane>::template binary<mul>(so_far, value);
  }

  // These convert operands and results to what `combine` takes, and back.
  KILN_INLINE Raw taken(Raw operand) const { return has_keys ? keys_.of_operand(operand) : operand; }
  KILN_INLINE Raw resumed(Raw result) const { return has_keys ? keys_.of_result(result) : result; }
  KILN_INLINE Raw finished(Raw total) const { return has_keys ? keys_.result_of(total) : total; }

  KILN_INLINE static Raw splat_from(const Byte* place) {
    return Raw(L::splat(L::template read<Word>(place)));
  }

  KILN_INLINE void keep_row(std::size_t r, Raw total) const {
    Byte* result = results_ + size * r;
    L::write(result, Words(finished(is_first_ ? total : combine(resumed(splat_from(result)), total)))[0]);
  }

  KILN_INLINE static Raw splat_quarter(Raw quarters, int which) {
    return Raw(L::splat(Words(quarters)[which * lanes / 4]));
  }

  /// One running total is accurate enough for such a row, and bringing its lanes together is much of its
  /// cost.
  KILN_INLINE bool is_short() const { return length_ * size <= 1024; }

  /// The arg-maxima of short rows of f32, four at a time. Returns the rows that it has taken: none if it
  /// meets NaN.
  KILN_INLINE std::size_t find_in_fours(Raw is_new, Byte* maxima, Word before) {
    const std::size_t quarter = rows_ / 4;
    for (std::size_t r = 0; r < quarter; ++r, chain_.go_down()) {
      Raw has_nan{};
      const Raw highest = peak_of_rows<4>(is_new, quarter, has_nan);
      if (Isa::any(has_nan)) return 0;
      Raw places[4];
      KILN_EACH(i, 4) places[i] = Raw(L::splat(INT32_MAX));
      const auto look = [&](std::size_t at) KILN_INLINE {
        Raw values[4];
        chain_.compute(values, at, {0, static_cast<std::ptrdiff_t>(quarter)});
        const auto here = Raw(L::template numbers<Word>() + static_cast<Word>(at));
        KILN_EACH(i, 4) {
          const auto wanted = Floats(splat_quarter(keys_.reversed(highest), i));
          places[i] = Isa::blend(Raw(Floats(values[i]) == wanted), here, places[i]);
        }
      };
      // Backwards, so that each lane ends with its first match.
      look(last_);
      for (std::size_t at = whole(); at > 0;) look(at -= lanes);
      const Words found = Words(L::template across_each<size, L::template min<Key>>(places)) + before;
      const auto ranks = Words(resumed(Raw(Floats(highest) + 0.0F)));
      KILN_EACH(i, 4) {
        L::write(results_ + size * (r + i * quarter), found[i * lanes / 4]);
        L::write(maxima + size * (r + i * quarter), ranks[i * lanes / 4]);
      }
    }
    return 4 * quarter;
  }

  /// The elements of a row before its last vector, rounded up to whole vectors.
  KILN_INLINE std::size_t whole() const { return (length_ - 1) / lanes * lanes; }

  /// A row ends with a vector that overlaps its neighbour or the padding.
  KILN_INLINE Raw new_in_last_vector() const {
    const auto bytes = L::template numbers<std::int8_t>();
    return Raw((bytes >= static_cast<std::int8_t>((whole() - last_) * size)) &
               (bytes < static_cast<std::int8_t>((length_ - last_) * size)));
  }

  KILN_INLINE static Raw peak(Raw so_far, Raw value) { return Raw(Isa::peak(Floats(so_far), Floats(value))); }

  /// The processor's own maximum costs less than keys do, and is right unless it meets NaN or gives -0.
  template <int rows>
  KILN_INLINE Raw peak_of_rows(Raw is_new, std::size_t apart, Raw& has_nan) const {
    return fold<rows, peak>(is_new, apart, Raw(L::splat(-__builtin_inff())), [&](Raw values) KILN_INLINE {
      has_nan |= Raw(L::is_nan(Floats(values)));
      return keys_.reversed(values);
    });
  }

  /// The total of one row in every lane, or those of four rows that are `apart` in the quarters of a vector.
  template <int rows>
  KILN_INLINE Raw of_rows(Raw is_new, std::size_t apart = 0) const {
    if constexpr (has_keys && signature.from == DType::f32) {
      Raw has_nan{};
      const Raw highest = peak_of_rows<rows>(is_new, apart, has_nan);
      if (!Isa::any(has_nan | Raw(Words(highest) == Keys::sign))) [[likely]]
        return resumed(highest);
    }
    return fold<rows, combine>(is_new, apart, identity(),
                               [this](Raw values) KILN_INLINE { return taken(values); });
  }

  /// Four rows share the loop and the merging of lanes, and a core reads four distant runs faster than one. A
  /// short row is summed in the same order either way.
  template <int rows, Raw (*merge)(Raw, Raw), typename Take>
  KILN_INLINE Raw fold(Raw is_new, std::size_t apart, Raw neutral, const Take& take) const {
    const Distance distance{0, static_cast<std::ptrdiff_t>(apart)};
    Raw totals[rows];
    Raw values[rows];
    KILN_EACH(i, rows) totals[i] = neutral;
    std::size_t at = 0;
    if (is_short()) {
      // Short rows leave the processor's own prefetching no even stride to follow.
      for (std::size_t line = 0; prefetches_ && line < length_; line += 128 / size) {
        KILN_EACH(i, rows) chain_.prefetch(line, i * distance.rows * stride_ + 2 * fetch_distance / rows);
      }
    } else if constexpr (rows == 1) {
      at = whole() / (group * lanes) * (group * lanes);
      totals[0] = fold_groups<merge>(at / (group * lanes), take);
    }
#pragma GCC unroll 1
    for (const std::size_t end = whole(); at < end; at += lanes) {
      chain_.compute(values, at, distance);
      KILN_EACH(i, rows) totals[i] = merge(totals[i], take(values[i]));
    }
    chain_.compute(values, last_, distance);
    KILN_EACH(i, rows) totals[i] = merge(totals[i], Isa::blend(is_new, take(values[i]), neutral));
    if constexpr (rows == 1) return L::template across<size, merge>(totals[0]);
    if constexpr (rows == 4) return L::template across_each<size, merge>(totals);
  }

  /// Merges the row's first groups of vectors, of which there is at least one.
  template <Raw (*merge)(Raw, Raw), typename Take>
  KILN_INLINE Raw fold_groups(std::size_t groups, const Take& take) const {
    // A long row is read as four distant runs.
    const bool is_long = length_ * size >= 64 * 1024;
    const Distance apart{is_long ? groups * lanes : lanes, 0};
    const std::size_t advance = is_long ? lanes : group * lanes;
    const bool prefetches = prefetches_ && !is_long;
    Raw parts[group];
    if (prefetches) chain_.prefetch(0, 2 * fetch_distance);
    chain_.compute(parts, 0, apart);
    KILN_EACH(i, group) parts[i] = take(parts[i]);
    for (std::size_t at = advance, end = groups * advance; at < end; at += advance) {
      Raw values[group];
      if (prefetches) chain_.prefetch(at, 2 * fetch_distance);
      chain_.compute(values, at, apart);
      KILN_EACH(i, group) parts[i] = merge(parts[i], take(values[i]));
    }
    if (prefetches) chain_.prefetch(groups * advance, 2 * fetch_distance);
    return merge(merge(parts[0], parts[2]), merge(parts[1], parts[3]));
  }

  /// The place of the row's first element that matches; there must be one. It looks at a run of elements
  /// before it branches, and each lane's low byte holds the first match in that run.
  template <typename Match>
  KILN_INLINE std::size_t find(const Match& matches) const {
    constexpr std::size_t run = 128;
    for (std::size_t first = 0;; first += run) {
      Raw found = ~Raw{};
      const std::size_t start = first < last_ ? first : last_;
      const std::size_t end = start + run < last_ ? start + run : last_;
      auto places = Raw(L::template numbers<Word>());
      const auto look = [&](std::size_t at) KILN_INLINE {
        found = L::template min<Byte>(found, places | ~matches(chain_.compute(at)));
      };
      for (std::size_t at = start; at < end; at += lanes, places += Byte{lanes}) look(at);
      places = Raw(L::template numbers<Word>()) + static_cast<Byte>(end - start);
      look(end);
      if (Isa::any(Raw(found != 0xFF)))
        return start + L::template across<size, L::template min<Byte>>(found)[0];
    }
  }

  /// Takes a band of rows at a time, so that memory is read in a few long runs. For each run of columns in
  /// it, `start` loads `parts` arrays of running state, `take` sees each row and `keep` stores the state.
  /// The overlapping last vector comes first, and is kept once the others have loaded theirs.
  template <int parts, typename Start, typename Take, typename Keep>
  KILN_INLINE void each_band(const Start& start, const Take& take, const Keep& keep) {
    const std::size_t grouped = length_ - length_ % (group * lanes);
    const bool is_wide = length_ * size > 256;
    const std::size_t height = is_wide ? 4 : 32;
    const std::size_t bands = (rows_ + height - 1) / height;
    // A maximum's rows may come in any order, so its bands take one from each quarter.
    const bool is_spread = op == reduce_max && is_wide;
    const std::ptrdiff_t apart = is_spread ? bands : 1;
    const std::ptrdiff_t advance = is_spread ? 1 : height;
    const bool prefetches = prefetches_ && !is_spread;
    for (std::size_t band = 0, top = 0; band < bands; ++band, top += advance, chain_.go_down(advance)) {
      const std::size_t end = !is_spread && top + height < rows_ ? top + height : rows_;
      const auto reduce = [&]<int n>(Raw(&state)[parts][n], std::size_t at) KILN_INLINE {
        start(state, at, top);
        Chain chain = chain_;
        const auto take_row = [&](std::size_t row) KILN_INLINE {
          Raw values[n];
          if (n == group && prefetches) chain.prefetch(at, 2 * advance * stride_);
          chain.compute(values, at);
          take(state, values, row);
          chain.go_down(apart);
        };
        // Processors prefetch by the stride that each load instruction makes, so each run needs its own.
        if (n == group && is_spread && top + 3 * apart < end) {
          take_row(top);
          take_row(top + apart);
          take_row(top + 2 * apart);
          take_row(top + 3 * apart);
          return;
        }
        for (std::size_t row = top; row < end; row += apart) take_row(row);
      };
      Raw ending[parts][1] = {};
      if (grouped < length_) reduce(ending, last_);
      std::size_t at = 0;
      for (; at < grouped; at += group * lanes) {
        Raw state[parts][group];
        reduce(state, at);
        keep(state, at, band + 1 == bands);
      }
      if (grouped == length_) continue;
      for (; at < last_; at += lanes) {
        Raw state[parts][1];
        reduce(state, at);
        keep(state, at, band + 1 == bands);
      }
      keep(ending, last_, band + 1 == bands);
    }
  }

  Chain chain_;
  Keys keys_;
  Byte* results_;
  std::size_t rows_;
  std::size_t length_;
  std::size_t last_;
  std::ptrdiff_t stride_;
  bool is_first_;
  bool prefetches_;
};

}  // namespace kiln::cpu
