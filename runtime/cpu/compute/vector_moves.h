// Microkernels that move elements as they are. Microkernels says what each is for.
#pragma once

#include "runtime/cpu/compute/vector_lanes.h"

namespace kiln::cpu {

template <typename Isa>
struct VectorMoves {
  using Lanes = VectorLanes<Isa>;
  using Ints = typename Isa::Ints;
  static constexpr std::size_t lanes = Lanes::lanes;
  static constexpr std::size_t width = sizeof(Ints);
  static constexpr std::size_t line = 64;

  template <typename Move>
  KILN_INLINE static void each_row(const Step& step, const Frame& frame, const Move& move) {
    const Place places[3] = {step.result, step.operands[0], step.operands[1]};
    Byte* rows[3];
    KILN_EACH(k, 3) rows[k] = Lanes::at(places[k], frame);
    for (std::size_t left = frame.rows[step.shape]; left > 0; --left) {
      move(rows[0], rows[1] + Lanes::template read<std::int64_t>(rows[2]));
      KILN_EACH(k, 3) rows[k] += places[k].stride;
    }
  }

  static void copy(const Step& step, const Frame& frame) {
    const std::size_t bytes = frame.length[step.shape] * step.result.step;
    each_row(step, frame, [bytes](Byte* target, const Byte* source) KILN_INLINE {
      if (bytes < width) {
        __builtin_memmove(target, source, bytes);
        return;
      }
      std::size_t at = 0;
      for (; at + 2 * width < bytes; at += 2 * width) {
        const auto first = Lanes::template read<Ints>(source + at);
        const auto second = Lanes::template read<Ints>(source + at + width);
        Lanes::write(target + at, first);
        Lanes::write(target + at + width, second);
      }
      if (at + width < bytes) Lanes::write(target + at, Lanes::template read<Ints>(source + at));
      Lanes::write(target + bytes - width, Lanes::template read<Ints>(source + bytes - width));
    });
  }

  /// Keeps one element in `ways`. Each 16 bytes of the result come from as many loads, of which the last is
  /// moved back to end with the last element.
  template <std::size_t size, std::size_t ways>
  KILN_INLINE static void thin_out_by(const Step& step, const Frame& frame) {
    struct Picks {
      Byte of[ways][16];
    };
    static constexpr std::size_t back = (ways - 1) * size;
    static constexpr Picks picks = [] {
      Picks made{};
      for (std::size_t byte = 0; byte < 16; ++byte) {
        const std::size_t from = byte / size * size * ways + byte % size;
        for (std::size_t way = 0; way < ways; ++way)
          made.of[way][byte] = from / 16 != way ? 0x80 : from % 16 + (way == ways - 1 ? back : 0);
      }
      return made;
    }();
    const std::size_t bytes = frame.length[step.shape] * size;
    each_row(step, frame, [bytes](Byte* target, const Byte* source) KILN_INLINE {
      if (bytes < 16) {
        for (std::size_t at = 0; at < bytes; at += size)
          __builtin_memcpy(target + at, source + at * ways, size);
        return;
      }
      const auto move = [&](std::size_t at) KILN_INLINE {
        auto kept = Isa::pick16(source + (at + 16) * ways - 16 - back, picks.of[ways - 1]);
        KILN_EACH(way, int{ways - 1}) kept |= Isa::pick16(source + at * ways + 16 * way, picks.of[way]);
        Lanes::write(target + at, kept);
      };
#pragma GCC unroll 2
      for (std::size_t at = 0; at < bytes - 16; at += 16) move(at);
      move(bytes - 16);
    });
  }

  static void thin_out(const Step& step, const Frame& frame) {
    if (step.result.step == 2) return thin_out_by<2, 2>(step, frame);
    if (step.operands[0].step == 2) return thin_out_by<1, 2>(step, frame);
    step.operands[0].step == 3 ? thin_out_by<1, 3>(step, frame) : thin_out_by<1, 4>(step, frame);
  }

  /// A plain store first reads its line from memory. Whole lines can skip that.
  static void stream(const Step& step, const Frame& frame) {
    Byte* target = Lanes::at(step.result, frame);
    const Byte* source = Lanes::at(step.operands[0], frame);
    const std::ptrdiff_t target_stride = step.result.stride;
    const std::ptrdiff_t source_stride = step.operands[0].stride;
    std::size_t rows = frame.rows[step.shape];
    std::size_t bytes = frame.length[step.shape] * step.result.step;
    if (target_stride == source_stride && target_stride == static_cast<std::ptrdiff_t>(bytes)) {
      bytes *= rows;
      rows = 1;
    }
    for (; rows > 0; --rows, target += target_stride, source += source_stride) {
      const std::size_t head = -reinterpret_cast<std::uintptr_t>(target) % line;
      std::size_t at = head < bytes ? head : bytes;
      if (at > 0) __builtin_memmove(target, source, at);
      for (; at + line <= bytes; at += line) {
        KILN_EACH(part, int{line / width}) {
          Isa::template stream<Form::word>(target + at + part * width,
                                           Lanes::template read<Ints>(source + at + part * width));
        }
      }
      if (at == bytes) continue;
      __builtin_memmove(target + at, source + at, bytes - at);
      // The next tile is likely to end within a line too, and a store that waits for it holds up all others.
      __builtin_prefetch(target + 2 * bytes, 1);
    }
  }

  /// In squares of a vector's lanes, of which the last in each direction overlap their neighbours.
  template <Form form>
  static void transpose(const Step& step, const Frame& frame) {
    constexpr std::ptrdiff_t size = Lanes::template size<form>;
    const Place& from = step.operands[0];
    const bool reads_rows = from.step == size && step.result.stride == size;
    const std::ptrdiff_t source_stride = reads_rows ? from.stride : from.step;
    const std::ptrdiff_t target_stride = reads_rows ? step.result.step : step.result.stride;
    const auto lines = static_cast<std::ptrdiff_t>(reads_rows ? frame.rows[block] : frame.length[block]);
    const auto length = static_cast<std::ptrdiff_t>(reads_rows ? frame.length[block] : frame.rows[block]);
    const Byte* source = Lanes::at(from, frame);
    Byte* target = Lanes::at(step.result, frame);
    constexpr std::ptrdiff_t side = lanes;
    for (std::ptrdiff_t down = 0; down < lines; down += side) {
      const std::ptrdiff_t top = down + side < lines ? down : lines - side;
      for (std::ptrdiff_t along = 0; along < length; along += side) {
        const std::ptrdiff_t left = along + side < length ? along : length - side;
        Ints square[lanes];
        KILN_EACH(i, side)
        square[i] = Lanes::template load<form>(source + (top + i) * source_stride + left * size);
        Isa::transpose(square);
        KILN_EACH(i, side)
        Lanes::template store<form>(target + (left + i) * target_stride + top * size, square[i]);
      }
    }
  }
};

}  // namespace kiln::cpu
