#include "runtime/cpu/compute/moves.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/cpu/compute/sheet.h"

namespace kiln::cpu {
namespace {

Rows rows_of(const Step& step, const Frame& frame) {
  return {sheet_of(step.result, frame).start, step.result.stride, sheet_of(step.operands[0], frame).start,
          step.operands[0].stride, frame.rows[step.shape]};
}

template <typename Word, bool stores>
void move_elements(const Step& step, const Frame& frame) {
  const Sheet target = sheet_of(step.result, frame);
  const Sheet source = sheet_of(step.operands[0], frame);
  const Sheet distances = distances_of(step.operands[1], frame);
  const auto rows = static_cast<std::ptrdiff_t>(frame.rows[step.shape]);
  const auto length = static_cast<std::ptrdiff_t>(frame.length[step.shape]);
  const auto move = [=](std::ptrdiff_t r, std::ptrdiff_t i, std::int64_t distance) {
    store(target.at(r, i) + (stores ? distance : 0), load<Word>(source.at(r, i) + (stores ? 0 : distance)));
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
void store_where(const Step& step, const Frame& frame) {
  const Sheet target = sheet_of(step.result, frame);
  const Sheet source = sheet_of(step.operands[0], frame);
  const Sheet condition = sheet_of(step.operands[1], frame);
  const Sheet distances = distances_of(step.operands[2], frame);
  each_element(step, frame, [=](std::ptrdiff_t r, std::ptrdiff_t i) {
    if (condition.get<Byte>(r, i) != 0)
      store(target.at(r, i) + distances.get<std::int64_t>(r, i), source.get<Word>(r, i));
  });
}

void move_rows(const Step& step, const Frame& frame) {
  Rows rows = rows_of(step, frame);
  const std::size_t bytes = frame.length[step.shape] * step.result.step;
  const Sheet distances = distances_of(step.operands[1], frame);
  if (distances.stride != 0)
    return frame.kernels->copy_slices(
        {rows, reinterpret_cast<const std::int64_t*>(distances.start), 1, bytes, 0});
  rows.source += distances.get<std::int64_t>(0, 0);
  frame.kernels->copy_rows(rows, bytes);
}

template <typename Word>
void load_thinned(const Step& step, const Frame& frame) {
  const std::size_t bytes = frame.length[step.shape] * sizeof(Word);
  if (bytes < vector_bytes) return move_elements<Word, false>(step, frame);
  const Rows all = rows_of(step, frame);
  const Sheet distances = distances_of(step.operands[1], frame);
  const std::size_t at_once = distances.stride == 0 ? all.count : 1;
  const auto apart = static_cast<int>(step.operands[0].step / std::ptrdiff_t{sizeof(Word)});
  for (std::ptrdiff_t r = 0; r < static_cast<std::ptrdiff_t>(all.count); r += at_once) {
    const Byte* source = all.source + r * all.source_stride + distances.get<std::int64_t>(r, 0);
    frame.kernels->thin_out(
        {all.target + r * all.target_stride, all.target_stride, source, all.source_stride, at_once}, bytes,
        sizeof(Word), apart);
  }
}

template <typename Word>
void store_interleaved(const Step& step, const Frame& frame) {
  const std::size_t bytes = frame.length[block] * sizeof(Word);
  if (bytes < vector_bytes) return move_elements<Word, true>(step, frame);
  const Rows rows = rows_of(step, frame);
  Weave weave{{rows.target}, {}, rows.count, sizeof(Word), bytes, true, step.streams};
  for (std::ptrdiff_t way = 0; way < static_cast<std::ptrdiff_t>(rows.count); ++way)
    weave.sources[way] = rows.source + way * rows.source_stride;
  frame.kernels->weave(weave);
}

template <typename Word, bool stores>
void move_transposed(const Step& step, const Frame& frame) {
  if (std::min(frame.rows[block], frame.length[block]) * sizeof(Word) < 16)
    return move_elements<Word, stores>(step, frame);
  Rows rows = rows_of(step, frame);
  if (stores) rows.target_stride = step.result.step;
  if (!stores)
    rows = {rows.target, rows.target_stride, rows.source, step.operands[0].step, frame.length[block]};
  const std::size_t length = stores ? frame.length[block] : frame.rows[block];
  // If the target's rows would crowd a set of the first-level cache, each is finished before the next.
  constexpr std::ptrdiff_t way_bytes = 4096;
  const bool is_crowded = length * std::gcd(rows.target_stride, way_bytes) > 8 * way_bytes;
  frame.kernels->transpose[size_class(sizeof(Word))](rows, length, stores || is_crowded);
}

}  // namespace

Move choose_move(const Kernels& kernels, const TileAccess& access, bool stores) {
  const std::int64_t step = access.step;
  if (stores && access.has_indices) return Move::elements;
  if (step == 1) return Move::rows;
  const bool is_short = step >= 2 && step <= 4;
  if (!stores && (is_short || step == -1) && kernels.thin_out != nullptr) return Move::thin_out;
  if (access.stride != 1 || access.has_indices) return Move::elements;
  return stores && is_short && access.rows == step && kernels.weave != nullptr ? Move::interleave
                                                                               : Move::transpose;
}

Microkernel mover(Move move, int size, bool stores) {
  return with_word(size, [=]<typename Word>(Word) -> Microkernel {
    switch (move) {
      case Move::rows: return move_rows;
      case Move::thin_out: return load_thinned<Word>;
      case Move::interleave: return store_interleaved<Word>;
      case Move::transpose: return stores ? move_transposed<Word, true> : move_transposed<Word, false>;
      default: return stores ? move_elements<Word, true> : move_elements<Word, false>;
    }
  });
}

Microkernel conditional_storer(int size) {
  return with_word(size, []<typename Word>(Word) -> Microkernel { return store_where<Word>; });
}

void stream_tile(const Step& step, const Frame& frame) {
  Rows rows = rows_of(step, frame);
  std::size_t bytes = frame.length[step.shape] * step.result.step;
  if (rows.target_stride == rows.source_stride && rows.target_stride == static_cast<std::ptrdiff_t>(bytes))
    bytes *= std::exchange(rows.count, 1);
  for (; rows.count > 0; --rows.count, rows.target += rows.target_stride, rows.source += rows.source_stride) {
    frame.kernels->stream(rows.target, rows.source, bytes, rows.source);
    // The next tile is likely to end within a line too, and a store that waits for it holds up all others.
    if (reinterpret_cast<std::uintptr_t>(rows.target + bytes) % 64 != 0)
      __builtin_prefetch(rows.target + 2 * bytes, 1);
  }
}

void select_rows(const Step& step, const Frame& frame) {
  const Sheet target = sheet_of(step.result, frame);
  const Sheet condition = sheet_of(step.operands[0], frame);
  const Sheet sources[2] = {sheet_of(step.operands[1], frame), sheet_of(step.operands[2], frame)};
  const std::size_t bytes = frame.length[block] * target.step;
  for (std::ptrdiff_t r = 0; r < static_cast<std::ptrdiff_t>(frame.rows[block]); ++r) {
    const Sheet& source = sources[condition.get<Byte>(r, 0) == 0 ? 1 : 0];
    if (source.step == 0) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, source.at(r, 0), target.step);
      frame.kernels->fill(target.at(r, 0), bytes, repeated(bits, target.step));
    } else if (source.at(r, 0) != target.at(r, 0)) {
      frame.kernels->copy_rows({target.at(r, 0), 0, source.at(r, 0), 0, 1}, bytes);
    }
  }
}

void look_up_tile(const Step& step, const Frame& frame) {
  frame.kernels->look_up(rows_of(step, frame), frame.length[step.shape], step.requantizer->map, false);
}

}  // namespace kiln::cpu
