// How a contraction is cut into blocks, and those are dealt out to tasks.
#pragma once

#include "runtime/cpu/product/problem.h"

namespace kiln::cpu::product {

/// The order of each sum depends on the depth's boxes and parts, and on what is a dot product. None of those
/// depends on the number of threads, but they do on the instruction set, the layouts and the extents. Floats
/// are summed in f32, a box of at most a few thousand terms at a time.
struct Blocking {
  /// The layout of a box's sums, whose rows are padded to a multiple of `unit` words.
  Matrix sums(std::int64_t unit) const {
    const std::int64_t stride = round_up(boxes.volume(columns), unit) * word_bytes;
    return {nullptr, boxes.volume(rows) * stride, stride};
  }

  /// A box spans only the innermost loop of the batch.
  Boxes boxes;
  LoopList batch = {};
  LoopList rows = {};
  LoopList columns = {};
  LoopList depth = {};
  /// Whether vectors run along the depth, and not along the columns.
  bool takes_dots = false;
  /// Whether the right factor is read where it lies, if its layout allows that.
  bool right_in_place = false;
  /// Whether 8-bit factors are packed, several to a word.
  bool packs_bytes = false;
  /// Whether the right one of those lies along the depth, so that its bytes are read in place.
  bool turns_bytes = false;
  /// The last columns of each box, which would leave most of a vector idle, and are dot products instead.
  std::int64_t tail = 0;
  /// The boxes of rows in a task. They share its panel of columns.
  std::int64_t row_boxes_a_task = 1;
  /// The tasks that share each sum.
  std::int64_t parts = 1;
};

/// It exchanges the factors if the other way round is faster.
Blocking choose_blocking(Problem& problem, const Machine& machine);

}  // namespace kiln::cpu::product
