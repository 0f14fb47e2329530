#include "runtime/cpu/product/level_loader.h"

#include "runtime/cpu/elements.h"

namespace kiln::cpu::product {
namespace {

Blocking without_block_loops(Blocking blocking, const ir::Levels& levels) {
  std::erase_if(blocking.depth, [&](int loop) { return loop >= levels.first_in_block; });
  return blocking;
}

Loader loader_of(const Operand& weights, ir::NodeId value, const Blocking& by_block, const Machine& machine) {
  return {Operand(weights.whole, {.value = value, .loops = weights.loops}), by_block,
          by_block.takes_dots ? PanelLayout::along_depth : PanelLayout::along_columns,
          by_block.takes_dots ? InPlace::words : InPlace::none, machine};
}

}  // namespace

LevelLoader::LevelLoader(const Operand& operand, const Blocking& blocking, const Machine& machine)
    : kernels_(machine.kernels),
      level_(operand.levels->bits == 4        ? Level::u4
             : operand.main.type == DType::i8 ? Level::i8
                                              : Level::u8),
      block_bytes_(operand.levels->bytes_for(operand.levels->block)),
      stride_(operand.strides[operand.loops.back()]),
      by_block_(without_block_loops(blocking, *operand.levels)),
      scales_(loader_of(operand, operand.levels->scale, by_block_, machine)),
      zero_points_at_(round_up(scales_.bytes(), 64)) {
  const Boxes& boxes = blocking.boxes;
  const std::int64_t blocks = boxes.volume(by_block_.depth);
  const std::int64_t columns = round_up(boxes.volume(blocking.columns), kernels_.products->lanes);
  const ir::Node& zero_point = operand.whole.body[operand.levels->zero_point];
  if (zero_point.op == ir::Op::constant) {
    common_zero_point_.assign(std::max(blocks, columns), zero_point.bits);
  } else {
    zero_points_.emplace(loader_of(operand, operand.levels->zero_point, by_block_, machine));
  }
  bytes_ = words_at_ = zero_points_at_ + (zero_points_ ? round_up(zero_points_->bytes(), 64) : 0);
  if (blocking.takes_dots) return;
  // Lines that lie a large power of two apart would crowd a few sets of the cache.
  pitch_ = (columns + (columns % 256 == 0 ? kernels_.products->lanes : 0)) * word_bytes;
  panel_at_ = words_at_ + round_up(blocks * block_bytes_ / word_bytes * pitch_, 64);
  for (std::int64_t step = 0; step < boxes.volume(blocking.depth); ++step) offsets_.push_back(step * pitch_);
  bytes_ = panel_at_ + count_of(offsets_) * pitch_;
}

void LevelLoader::turn(const Matrix& words, const Byte* levels, std::int64_t columns,
                       std::int64_t count) const {
  constexpr std::int64_t least_side = 4;
  if (columns >= least_side && count >= least_side) {
    return kernels_.transpose[size_class(word_bytes)](
        {words.start, words.stride, levels, stride_, static_cast<std::size_t>(columns)}, count, false);
  }
  for (std::int64_t column = 0; column < columns; ++column) {
    for (std::int64_t word = 0; word < count; ++word)
      store(words.start + word * words.stride + column * word_bytes,
            cpu::load<std::uint32_t>(levels + column * stride_ + word * word_bytes));
  }
}

Loaded LevelLoader::load(Byte* levels, const Numbers& corner, Byte* room, const Call& call) const {
  const LevelBlocks blocks{
      level_,
      by_block_.boxes.volume_at(by_block_.depth, corner),
      block_bytes_,
      scales_.load(corner, room, call).matrix,
      zero_points_ ? zero_points_->load(corner, room + zero_points_at_, call).matrix
                   : Matrix{reinterpret_cast<Byte*>(const_cast<std::uint32_t*>(common_zero_point_.data()))},
      !zero_points_};
  if (by_block_.takes_dots) return {{levels, 0, stride_}, nullptr, Stored::f32, blocks};
  const Unpacking unpacking{blocks,
                            by_block_.boxes.volume_at(by_block_.columns, corner),
                            {room + words_at_, 0, pitch_},
                            {room + panel_at_, 0, pitch_}};
  turn(unpacking.words, levels, unpacking.columns, blocks.count * block_bytes_ / word_bytes);
  kernels_.products->unpack_levels[static_cast<int>(level_)](unpacking);
  return {unpacking.target, offsets_.data(), Stored::f32};
}

}  // namespace kiln::cpu::product
