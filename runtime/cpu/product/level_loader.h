#pragma once

#include "runtime/cpu/product/loader.h"

namespace kiln::cpu::product {

/// Brings boxes of weights in blocks to the microkernels. Dot products read the levels where they lie. For
/// outer products they are turned while they are still packed, and then unpacked into a panel.
class LevelLoader {
 public:
  LevelLoader(const Operand& operand, const Blocking& blocking, const Machine& machine);

  std::int64_t bytes() const { return bytes_; }
  /// `levels` is the box's first byte.
  Loaded load(Byte* levels, const Numbers& corner, Byte* room, const Call& call) const;

 private:
  void turn(const Matrix& words, const Byte* levels, std::int64_t columns, std::int64_t count) const;

  const Kernels& kernels_;
  Level level_;
  std::int64_t block_bytes_;
  std::int64_t stride_;
  /// The same boxes, with only the loops of the depth that count blocks.
  Blocking by_block_;
  Loader scales_;
  std::optional<Loader> zero_points_;
  /// A line of the one zero point, if all blocks have that.
  std::vector<std::uint32_t> common_zero_point_;
  /// Of a line of the panel, and the places in the room.
  std::int64_t pitch_ = 0;
  std::int64_t zero_points_at_ = 0;
  std::int64_t words_at_ = 0;
  std::int64_t panel_at_ = 0;
  std::int64_t bytes_ = 0;
  std::vector<std::int64_t> offsets_;
};

}  // namespace kiln::cpu::product
