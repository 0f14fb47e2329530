// Products of 8-bit factors, with several steps of the depth in a word.
#pragma once

#include "runtime/cpu/product/loader.h"

namespace kiln::cpu::product {

/// A factor's zero points for a box, as an i32 for each of its rows or columns.
class ZeroPoints {
 public:
  /// `added` goes onto each.
  ZeroPoints(const Operand& operand, const Blocking& blocking, std::int32_t added, const Machine& machine);

  std::int64_t bytes() const { return bytes_; }
  Matrix load(const Numbers& corner, Byte* room, const Call& call) const {
    routine_->run(corner, room, call);
    return {room, batch_stride_, 0};
  }

 private:
  std::int64_t batch_stride_;
  std::int64_t bytes_;
  std::optional<BoxRoutine> routine_;
};

/// A value less its zero point needs 9 bits. So each factor is shifted back into a byte's range, by s for a
/// row and t for a column, and the sum of a * b is that of (a + s) * (b + t), less t * sum(a + s) and s *
/// sum(b). Those two terms are a product of depth 2. All of it is exact modulo 2^32, and nothing saturates.
class ByteProducts {
 public:
  ByteProducts(const Problem& problem, const Blocking& blocking, const Machine& machine);

  std::int64_t bytes() const { return bytes_; }
  /// Takes a block whose right factor holds i32, or else bytes that lie along the depth. It lasts in the room
  /// for the calls of `multiply` that follow.
  void pack_columns(const BlockProduct& block, Stored right, const Numbers& corner, Byte* room,
                    const Call& call) const;
  /// As outer products of i32, but that the left factor may be bytes.
  void multiply(const BlockProduct& block, Stored left, const Numbers& corner, Byte* room,
                const Call& call) const;

 private:
  const ProductKernels& kernels_;
  const PackedKernels& packed_;
  const Kernels& moves_;
  ZeroPoints row_shifts_;
  ZeroPoints column_shifts_;
  /// A matrix within the room.
  struct Part {
    Matrix in(Byte* room) const { return {room + offset, batch_stride, stride}; }

    std::int64_t offset;
    std::ptrdiff_t batch_stride;
    std::ptrdiff_t stride;
  };
  Part rows_ = {};
  Part columns_ = {};
  Part row_terms_ = {};
  /// Columns of bytes are packed as rows first, and then turned word by word.
  Part unturned_ = {};
  std::int64_t row_shifts_at_ = 0;
  std::int64_t row_totals_at_ = 0;
  /// The columns' shifts and then their totals, from the start of the room.
  std::array<std::int64_t, 2> column_terms_ = {};
  std::vector<std::int64_t> offsets_;
  std::int64_t bytes_ = 0;
};

}  // namespace kiln::cpu::product
