// Regions that store what they load from a computed place.
#include "generator/descriptor/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/grid.h"
#include "runtime/cpu/indices.h"
#include "runtime/cpu/output.h"

namespace kiln::cpu {
namespace {

class GatherJob final : public Job {
 public:
  GatherJob(const ir::Region& region, const Machine& machine)
      : machine_(machine),
        data_(region.body[ir::memory_nodes(region)[1]]),
        store_(region.body.back()),
        size_(bytes_of(store_.type)),
        step_(data_.access.indirect[0].stride * size_),
        span_((data_.access.indirect[0].extent - 1) * step_ + size_),
        // Without a choice between the loaded value and another, a bad index is clamped.
        rule_(region, data_.access.indirect[0].extent, stored(region).op == ir::Op::load),
        zero_(stored(region).op == ir::Op::load ? 0 : region.body[stored(region).operands[2]].bits),
        grid_(grid_of({region, &data_, &store_, &rule_.load()})) {
    tasks = grid_.size();
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Rows rows{call.buffer(store_.access.buffer) + tile.at.target, grid_.row.stride.target,
                    call.buffer(data_.access.buffer) + tile.at.source, grid_.row.stride.source,
                    static_cast<std::size_t>(tile.rows)};
    const Byte* indices = call.buffer(rule_.load().access.buffer) + tile.at.index;
    if (grid_.inner.stride.index == 0) return gather_slices(rows, indices, tile.length);
    gather_elements(rows, indices, tile.length);
  }

 private:
  static const ir::Node& stored(const ir::Region& region) {
    return region.body[region.body.back().operands[0]];
  }

  Grid grid_of(const Layout& layout) const {
    const Axis& inner = layout.axes.back();
    const std::int64_t area = block_bytes / size_;
    if (inner.stride.index == 0) {
      const std::int64_t blocks = streams_directly(machine_, inner.extent * size_) ? 8 : 1;
      return {layout, std::min(blocks * area, IndexRule::most * std::min(inner.extent, area)), blocks * area};
    }
    // Many rows a tile, since they share the work of resolving the indices.
    const std::int64_t length = std::min(inner.extent, IndexRule::most);
    return {layout, std::max(area, 16 * length), length};
  }

  bool is_dense(const Rows& rows, std::int64_t length) const {
    return grid_.inner.stride.target == size_ && (rows.count == 1 || rows.target_stride == length * size_);
  }

  void gather_slices(const Rows& rows, const Byte* indices, std::int64_t length) const {
    IndexRule::Places places;
    const auto count = static_cast<std::int64_t>(rows.count);
    rule_.resolve(indices, grid_.row.stride.index, count, places);
    const std::int64_t bytes = length * size_;
    const Offsets step = grid_.inner.stride;
    const bool is_contiguous = step.source == size_ && step.target == size_;
    const bool streams = is_contiguous && streams_directly(machine_, bytes);
    Output output(machine_, !streams && is_dense(rows, length), rows.target, count * bytes);
    const auto slice = [&](std::int64_t row) {
      return rows.source + row * rows.source_stride + places[row] * step_;
    };
    // No hardware can guess where the next slice is.
    const std::int64_t ahead = 1 + fetch_distance / bytes;
    for (std::int64_t row = 0; row < count; ++row) {
      const Byte* next =
          row + ahead < count && places[row + ahead] != IndexRule::miss ? slice(row + ahead) : rows.source;
      if (!streams) prefetch(next, std::min<std::int64_t>(bytes, 512));
      Byte* target = output.data() + row * rows.target_stride;
      if (places[row] == IndexRule::miss) {
        machine_.kernels.copy_rows(
            {target, step.target, reinterpret_cast<const Byte*>(&zero_), 0, static_cast<std::size_t>(length)},
            size_);
      } else if (streams) {
        machine_.kernels.stream(target, slice(row), bytes, next);
      } else if (is_contiguous) {
        machine_.kernels.copy_rows({target, 0, slice(row), 0, 1}, bytes);
      } else {
        machine_.kernels.copy_rows(
            {target, step.target, slice(row), step.source, static_cast<std::size_t>(length)}, size_);
      }
    }
  }

  void gather_elements(Rows rows, const Byte* indices, std::int64_t length) const {
    IndexRule::Places places;
    bool all_hit = rule_.resolve(indices, grid_.inner.stride.index, length, places);
    const bool rows_share_indices = grid_.row.stride.index == 0;
    const auto count = static_cast<std::int64_t>(rows.count);
    const std::int64_t bytes = length * size_;
    if (all_hit && rows_share_indices && can_shuffle(rows, length))
      return shuffle(rows, shuffle_of(rows, places));
    Output all_rows(machine_, is_dense(rows, length), rows.target, count * bytes,
                    rows.source + count * rows.source_stride);
    const bool is_staged = all_rows.data() != rows.target;
    rows.target = all_rows.data();

    for (std::int64_t row = 0; row < count; ++row) {
      if (row > 0 && !rows_share_indices)
        all_hit =
            rule_.resolve(indices + row * grid_.row.stride.index, grid_.inner.stride.index, length, places);
      const Byte* source = rows.source + row * rows.source_stride;
      // The next row is read in no order, so fetch it in order while this one is being picked from.
      const bool prefetches =
          row + 1 < count && rows.source_stride != 0 && span_ <= 64 * length && span_ >= 256;
      Output one_row(machine_, !is_staged && grid_.inner.stride.target == size_,
                     rows.target + row * rows.target_stride, bytes);
      with_word(size_, [&](auto word) {
        pick<decltype(word)>(one_row.data(), source, places, length, all_hit,
                             prefetches ? source + rows.source_stride : nullptr);
      });
    }
  }

  template <typename Word>
  void pick(Byte* target, const Byte* source, const IndexRule::Places& places, std::int64_t length,
            bool all_hit, const Byte* next) const {
    const Offsets stride = grid_.inner.stride;
    const std::int64_t step = step_;
    constexpr std::int64_t batch = 8;
    std::int64_t i = 0;
    if (all_hit && stride.source == 0 && stride.target == sizeof(Word) && step == sizeof(Word)) {
      const std::int64_t fetched = next == nullptr ? 0 : round_up(ceil_div(span_ * batch, length), 64);
      for (std::int64_t done = 0; i + batch <= length; i += batch, done += fetched) {
        if (next != nullptr && done + fetched <= span_) prefetch(next + done, fetched);
        for (std::int64_t k = i; k < i + batch; ++k)
          store(target + k * sizeof(Word), load<Word>(source + places[k] * sizeof(Word)));
      }
    }
    for (; i < length; ++i) {
      store(target + i * stride.target, places[i] == IndexRule::miss
                                            ? static_cast<Word>(zero_)
                                            : load<Word>(source + i * stride.source + places[i] * step));
    }
  }

  void shuffle(const Rows& rows, const Shuffle& order) const {
    const std::size_t at_once =
        machine_.streams ? floor_pow2(2 * staged_bytes / rows.target_stride) : rows.count;
    for (std::size_t done = 0; done < rows.count; done += at_once) {
      const std::size_t count = std::min(at_once, rows.count - done);
      const Byte* source = rows.source + done * rows.source_stride;
      Output output(machine_, true, rows.target + done * rows.target_stride, count * rows.target_stride,
                    source + count * rows.source_stride);
      machine_.kernels.shuffle({output.data(), rows.target_stride, source, rows.source_stride, count}, order);
    }
  }

  bool can_shuffle(const Rows& rows, std::int64_t length) const {
    return rows.count >= 16 && is_dense(rows, length) && rows.target_stride <= 16 &&
           grid_.inner.stride.source == 0 && span_ == rows.source_stride && span_ <= 16;
  }

  Shuffle shuffle_of(const Rows& rows, const IndexRule::Places& places) const {
    Shuffle shuffle{{}, static_cast<std::size_t>(16 / std::max(rows.source_stride, rows.target_stride))};
    for (std::int64_t byte = 0; byte < static_cast<std::int64_t>(shuffle.rows) * rows.target_stride; ++byte) {
      const std::int64_t column = byte % rows.target_stride;
      shuffle.picks[byte] =
          byte / rows.target_stride * rows.source_stride + places[column / size_] * step_ + column % size_;
    }
    return shuffle;
  }

  Machine machine_;
  ir::Node data_;
  ir::Node store_;
  std::int64_t size_;
  std::int64_t step_;
  /// The bytes that an index can reach.
  std::int64_t span_;
  IndexRule rule_;
  std::uint64_t zero_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Job> gather_job(const ir::Region& region, const Machine& machine) {
  return std::make_unique<GatherJob>(region, machine);
}

}  // namespace kiln::cpu
