// The headers in this folder hold each loop once, for every instruction set. `Isa` wraps the intrinsics and
// is local to its translation unit, which keeps all of this local too. For the same reason, the loops call
// nothing from the standard library. Each .cpp file here is one wrapper, and avx2.cpp describes the members.
#pragma once

#include <type_traits>
#include <utility>

#include "runtime/cpu/compute/microkernels.h"

#define KILN_INLINE __attribute__((always_inline))
/// Takes several vectors through one line, so that the processor finds independent work side by side.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `i`.
#define KILN_EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; (i) < int{count}; ++(i))

namespace kiln::cpu {

template <typename Element, std::size_t bytes>
struct VectorType {
  using Type [[gnu::vector_size(bytes)]] = Element;
};
/// The compiler's own vectors, whose operators need no wrapping.
template <typename Element, std::size_t bytes>
using Vector = typename VectorType<Element, bytes>::Type;

template <std::size_t size>
using Unsigned =
    std::conditional_t<size == 1, std::uint8_t,
                       std::conditional_t<size == 2, std::uint16_t,
                                          std::conditional_t<size == 4, std::uint32_t, std::uint64_t>>>;
template <std::size_t size>
using Signed = std::make_signed_t<Unsigned<size>>;

template <DType type>
inline constexpr std::size_t element_size = type <= DType::i8                           ? 1
                                            : type <= DType::i16                        ? 2
                                            : type <= DType::i32 || type == DType::f32  ? 4
                                            : type == DType::f16 || type == DType::bf16 ? 2
                                                                                        : 8;
/// The C++ type of a lane. f16 and bf16 are their bits.
template <DType type>
using Element = std::conditional_t<
    type == DType::f32 || type == DType::f64, std::conditional_t<type == DType::f32, float, double>,
    std::conditional_t<type == DType::i8 || type == DType::i16 || type == DType::i32 || type == DType::i64,
                       Signed<element_size<type>>, Unsigned<element_size<type>>>>;

/// Moves vectors between memory and registers, and lanes within them.
template <typename Isa>
struct Lanes {
  static constexpr std::size_t width = Isa::width;
  /// Byte shuffles stay within a half of 16 bytes.
  static constexpr std::size_t halves = width / 16;
  template <typename Lane>
  using Of = Vector<Lane, width>;
  using Raw = Of<Byte>;
  using Floats = Of<float>;

  template <typename Value>
  KILN_INLINE static Value read(const Byte* place) {
    Value value;
    __builtin_memcpy(&value, place, sizeof value);
    return value;
  }
  template <typename Value>
  KILN_INLINE static void write(Byte* place, Value value) {
    __builtin_memcpy(place, &value, sizeof value);
  }
  KILN_INLINE static Raw load(const Byte* place) { return read<Raw>(place); }

  template <typename Lane>
  KILN_INLINE static Of<Lane> splat(Lane value) {
    return value - Of<Lane>{};
  }

  /// Each lane's number, modulo the lane's range.
  template <typename Lane>
  KILN_INLINE static Of<Lane> numbers() {
    return []<std::size_t... i>(std::index_sequence<i...>) {
      return Of<Lane>{i...};
    }
    (std::make_index_sequence<width / sizeof(Lane)>());
  }

  /// Lane i of the result is lane `source(i)` of `a` and `b` in a row.
  template <std::size_t size, auto source>
  KILN_INLINE static Raw permute(Raw a, Raw b) {
    return permute<size, source>(a, b, std::make_index_sequence<width / size>());
  }
  template <std::size_t size, auto source, std::size_t... i>
  KILN_INLINE static Raw permute(Raw a, Raw b, std::index_sequence<i...> /*lanes*/) {
    using Words = Of<Unsigned<size>>;
#ifdef __clang__
    return Raw(__builtin_shufflevector(Words(a), Words(b), source(i)...));
#else
    return Raw(__builtin_shuffle(Words(a), Words(b), Words{source(i)...}));
#endif
  }

  static constexpr std::size_t even_lane(std::size_t lane) {
    return 2 * lane;
  }
  static constexpr std::size_t odd_lane(std::size_t lane) {
    return 2 * lane + 1;
  }
  static constexpr std::size_t neighbour_lane(std::size_t lane) {
    return lane ^ 1U;
  }
  static constexpr std::size_t far_lane(std::size_t lane) {
    return lane ^ 2U;
  }
  template <std::size_t size, bool is_upper>
  static constexpr std::size_t zipped_lane(std::size_t lane) {
    constexpr std::size_t count = 16 / size;
    return lane / count * count + (is_upper ? count / 2 : 0) + lane % count / 2 + lane % 2 * (width / size);
  }

  /// Within each half, takes the lower or the upper lanes of `a` and `b` in turns.
  template <std::size_t size, bool is_upper>
  KILN_INLINE static Raw zip(Raw a, Raw b) {
    return permute<size, zipped_lane<size, is_upper>>(a, b);
  }

  /// Merges all lanes of `size` bytes, and leaves the result in each of them.
  template <std::size_t size, Raw (*merge)(Raw, Raw), std::size_t distance = width / 2>
  KILN_INLINE static Raw across(Raw values) {
    if constexpr (distance == 16) values = merge(values, permute<8, far_lane>(values, values));
    if constexpr (distance < 16) values = merge(values, permute<distance, neighbour_lane>(values, values));
    if constexpr (distance > size) return across<size, merge, distance / 2>(values);
    return values;
  }

  /// The same for four vectors at once, and in the same order. Each leaves its result in its own quarter.
  template <std::size_t size, Raw (*merge)(Raw, Raw)>
  KILN_INLINE static Raw across_each(const Raw (&values)[4]) {
    const Raw quarters = merge_pairs<width / 4, merge>(merge_pairs<width / 2, merge>(values[0], values[2]),
                                                       merge_pairs<width / 2, merge>(values[1], values[3]));
    if constexpr (size < width / 4) return across<size, merge, width / 8>(quarters);
    return quarters;
  }

  template <std::size_t run, bool is_second>
  static constexpr std::size_t paired_lane(std::size_t lane) {
    return (lane / run % 2 == 0 ? lane : width / 4 + lane - run) + (is_second ? run : 0);
  }
  /// Merges each pair of neighbouring runs of `bytes`, taking the pairs of `a` and of `b` in turns.
  template <std::size_t bytes, Raw (*merge)(Raw, Raw)>
  KILN_INLINE static Raw merge_pairs(Raw a, Raw b) {
    return merge(permute<4, paired_lane<bytes / 4, false>>(a, b),
                 permute<4, paired_lane<bytes / 4, true>>(a, b));
  }

  /// Loads as many integers as there are lanes of `size` bytes.
  template <typename From, std::size_t size>
  KILN_INLINE static Raw load_widened(const Byte* place) {
    if constexpr (sizeof(From) == size) {
      return load(place);
    } else if constexpr (std::is_signed_v<From>) {
      constexpr auto sign = static_cast<Unsigned<size>>(1ULL << (8 * sizeof(From) - 1));
      return Raw((Of<Unsigned<size>>(load_widened<Unsigned<sizeof(From)>, size>(place)) ^ sign) - sign);
    } else if constexpr (halves > 1) {
      return Isa::template load_widened<sizeof(From), size>(place);
    } else {
      using Part = Unsigned<width / size * sizeof(From)>;
      auto values = Raw(Of<Part>{read<Part>(place)});
      if constexpr (sizeof(From) == 1) values = zip<1, false>(values, Raw{});
      if constexpr (sizeof(From) <= 2 && size > 2) values = zip<2, false>(values, Raw{});
      if constexpr (size > 4) values = zip<4, false>(values, Raw{});
      return values;
    }
  }

  /// Stores the first `bytes`. If it `streams`, whole vectors go around the cache, and must be aligned.
  template <std::size_t bytes, int n>
  KILN_INLINE static void store(Byte* place, const Raw (&values)[n], bool streams) {
    if constexpr (bytes < width) {
      __builtin_memcpy(place, &values[0], bytes);
    } else {
      if constexpr (Isa::can_stream) {
        if (streams) {
          KILN_EACH(i, n) Isa::stream(place + i * width, values[i]);
          return;
        }
      }
      KILN_EACH(i, n) write(place + i * width, values[i]);
    }
  }

  /// Stores the low `size` bytes of each lane of `lane` bytes.
  template <std::size_t lane, std::size_t size, int n, std::size_t bytes = n* width / lane* size>
  KILN_INLINE static void store_narrowed(Byte* place, const Raw (&values)[n], bool streams) {
    if constexpr (lane == size) {
      store<bytes>(place, values, streams);
    } else {
      Raw packed[(n + 1) / 2];
      KILN_EACH(i, (n + 1) / 2)
      packed[i] = permute<lane / 2, even_lane>(values[2 * i], values[(2 * i + 1) % n]);
      store_narrowed<lane / 2, size, (n + 1) / 2, bytes>(place, packed, streams);
    }
  }

  /// Rounds f32 to the even f16 or bf16.
  template <int n>
  KILN_INLINE static void store_halves(Form form, Byte* place, const Raw (&values)[n], bool streams) {
    Raw packed[(n + 1) / 2];
    if (form == Form::f16) {
      KILN_EACH(i, (n + 1) / 2)
      packed[i] = Isa::to_f16(Floats(values[2 * i]), Floats(values[(2 * i + 1) % n]));
    } else {
      using Words = Of<std::uint32_t>;
      Raw rounded[n];
      Raw has_nan{};
      KILN_EACH(i, n) {
        rounded[i] = Raw(Words(values[i]) + 0x7FFFU + (Words(values[i]) >> 16U & 1U));
        has_nan |= Raw(is_nan(Floats(values[i])));
      }
      if (Isa::any(has_nan)) [[unlikely]] {
        KILN_EACH(i, n)
        rounded[i] =
            Isa::blend(Raw(is_nan(Floats(values[i]))), Raw(Words(values[i]) | 0x400000U), rounded[i]);
      }
      KILN_EACH(i, (n + 1) / 2) packed[i] = permute<2, odd_lane>(rounded[2 * i], rounded[(2 * i + 1) % n]);
    }
    store<n * width / 2>(place, packed, streams);
  }

  KILN_INLINE static Of<std::int32_t> is_nan(Floats value) {
    return value != value;  // NOLINT(misc-redundant-expression)
  }
  KILN_INLINE static Floats abs(Floats value) {
    return Floats(Of<std::int32_t>(value) & 0x7FFFFFFF);
  }
  /// `magnitude` must not be negative.
  KILN_INLINE static Floats with_sign(Floats magnitude, Floats sign) {
    return Floats(Of<std::uint32_t>(magnitude) | (Of<std::uint32_t>(sign) & 0x80000000U));
  }

  /// For integers.
  template <typename Lane>
  KILN_INLINE static Raw min(Raw a, Raw b) {
    const auto left = Of<Lane>(a);
    const auto right = Of<Lane>(b);
    return Raw(left < right ? left : right);
  }
  template <typename Lane>
  KILN_INLINE static Raw max(Raw a, Raw b) {
    const auto left = Of<Lane>(a);
    const auto right = Of<Lane>(b);
    return Raw(left > right ? left : right);
  }
};

}  // namespace kiln::cpu
