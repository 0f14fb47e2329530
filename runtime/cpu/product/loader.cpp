#include "runtime/cpu/product/loader.h"

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/product/level_loader.h"

namespace kiln::cpu::product {

Loader::Loader(const Operand& operand, const Blocking& blocking, PanelLayout layout, InPlace in_place,
               const Machine& machine)
    : boxes_(blocking.boxes),
      own_(operand.loops),
      depth_(blocking.depth),
      lanes_(machine.kernels.products->lanes),
      word_(operand.whole.body.back().type == DType::f32 ? Stored::f32 : Stored::i32),
      buffer_(operand.main.access.buffer),
      size_(bytes_of(operand.main.type)),
      offset_(operand.main.access.offset.number()),
      strides_(operand.strides) {
  if (operand.inside) plan_lookahead(blocking.batch + own_ + depth_);
  if (operand.levels) {
    levels_ = std::make_shared<const LevelLoader>(operand, blocking, machine);
    bytes_ = levels_->bytes();
    return;
  }
  const bool along_depth = layout == PanelLayout::along_depth;
  const LoopList& line = along_depth ? depth_ : own_;
  const std::optional<std::int64_t> stride = boxes_.flat_stride(own_, strides_);
  if (operand.stored && !operand.is_padded() && stride &&
      (in_place == InPlace::any || (in_place == InPlace::words && operand.stored == word_)) &&
      (boxes_.flat_stride(line, strides_) == 1 || boxes_.volume(line) == 1)) {
    const std::int64_t batch_stride = blocking.batch.empty() ? 0 : strides_[blocking.batch.back()];
    in_place_ = {{nullptr, batch_stride * size_, *stride * size_}, nullptr, *operand.stored};
    if (along_depth) return;
    offsets_in_place_ = offsets_in_box(
        boxes_, depth_, [&](int loop, std::int64_t step) { return step * strides_[loop] * size_; });
    highest_ = ir::address_range({operand.whole.loops, {operand.main}}, 0).highest.number();
    depth_ = blocking.batch + depth_;
    if (boxes_.volume(own_) % lanes_ == 0 && !own_.empty() && boxes_.extents[own_.back()] % lanes_ == 0)
      return;
  }
  plan_packing(operand, blocking, layout, machine);
}

void Loader::plan_packing(const Operand& operand, const Blocking& blocking, PanelLayout layout,
                          const Machine& machine) {
  if (operand.inside) {
    const Panel& panel = panel_.emplace(operand, blocking, layout, true, lanes_);
    const std::int64_t step = panel.loops.empty() ? 1 : strides_[panel.loops.back()];
    // Pieces load whole vectors at steps of 1 or 2, as in a convolution with its channels first.
    if (operand.is_padded() || (step >= 1 && step <= 2 && (panel.window || operand.stored == word_)))
      pieces_ = PiecePacker::plan(operand, blocking, panel, machine);
  }
  if (!pieces_) {
    const Panel& panel = panel_.emplace(operand, blocking, layout, false, lanes_);
    routine_.emplace(stored_with(operand.whole, panel.strides), boxes_, panel.loops, machine);
  }
  bytes_ = panel_->words * word_bytes + (pieces_ ? pieces_->spare_bytes() : 0);
}

void Loader::plan_lookahead(LoopList loops) {
  std::erase_if(loops, [&](int loop) { return boxes_.sizes[loop] == 1 || strides_[loop] == 0; });
  if (loops.empty() || std::ranges::any_of(loops, [&](int loop) { return strides_[loop] < 0; })) return;
  std::ranges::sort(loops, {}, [&](int loop) { return strides_[loop]; });
  std::int64_t span = 1;
  for (std::size_t i = 0; i + 1 < loops.size(); ++i)
    span += strides_[loops[i]] * (boxes_.sizes[loops[i]] - 1);
  std::int64_t runs = boxes_.sizes[loops.back()];
  const std::int64_t stride = strides_[loops.back()];
  if (stride <= span) span += stride * (std::exchange(runs, 1) - 1);
  if (span <= 4 * boxes_.volume(loops) / runs)
    lookahead_ = {.stride = stride * size_, .runs = runs, .run_bytes = span * size_ + 63};
}

bool Loader::has_room_for_vectors(const Numbers& corner, std::int64_t start) const {
  for (const int loop : depth_)
    start += std::max<std::int64_t>(strides_[loop], 0) * (boxes_.size_at(loop, corner) - 1);
  return start + round_up(boxes_.volume_at(own_, corner), lanes_) - 1 <= highest_;
}

Loaded Loader::load(const Numbers& corner, Byte* room, const Call& call) const {
  if (levels_)
    return levels_->load(call.buffer(buffer_) + offset_ + distance(strides_, corner, boxes_.loops), corner,
                         room, call);
  if (in_place_) {
    const std::int64_t start = offset_ + distance(strides_, corner, boxes_.loops);
    if (!panel_ || has_room_for_vectors(corner, start)) {
      const Matrix& matrix = in_place_->matrix;
      return {{call.buffer(buffer_) + start * size_, matrix.batch_stride, matrix.stride},
              offsets_in_place_.data(),
              in_place_->stored};
    }
  }
  pieces_ ? pieces_->pack(corner, room, room + panel_->words * word_bytes, call)
          : routine_->run(corner, room, call);
  return {{room, panel_->matrix.batch_stride, panel_->matrix.stride}, panel_->offsets.data(), word_};
}

Lookahead Loader::lookahead(const Numbers& corner, const Call& call) const {
  Lookahead ahead = lookahead_;
  if (ahead.runs > 0)
    ahead.start = reinterpret_cast<std::uintptr_t>(call.buffer(buffer_)) +
                  (offset_ + distance(strides_, corner, boxes_.loops)) * size_;
  return ahead;
}

}  // namespace kiln::cpu::product
