// Regions that store what they load from a computed place.
#include <limits>

#include "generator/base/dtype.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/grid.h"
#include "runtime/cpu/index_rule.h"
#include "runtime/cpu/output.h"

namespace kiln::cpu {
namespace {

class GatherJob final : public Job {
 public:
  GatherJob(const ir::Region& region, const GatherPattern& pattern, const Machine& machine)
      : machine_(machine),
        data_(region.body[pattern.data]),
        store_(region.body.back()),
        size_(bytes_of(store_.type)),
        step_(data_.access.indirect[0].stride.number() * size_),
        span_((data_.access.indirect[0].extent.number() - 1) * step_ + size_),
        rule_(region, pattern.index),
        zero_(pattern.fill),
        grid_(grid_of({region, &data_, &store_, &rule_.load()})),
        ahead_(1 + fetch_distance / (grid_.inner.extent * size_)) {
    tasks = grid_.size();
  }

  bool adopt(const IndexRule& check) override {
    if (!rule_.is_same_as(check)) return false;
    reports_ = true;
    return true;
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Rows rows{call.buffer(store_.access.buffer) + tile.at.target, grid_.row.stride.target,
                    call.buffer(data_.access.buffer) + tile.at.source, grid_.row.stride.source,
                    static_cast<std::size_t>(tile.rows)};
    const Byte* indices = call.buffer(rule_.load().access.buffer) + tile.at.index;
    if (grid_.inner.stride.index != 0) return gather_elements(rows, indices, tile.length, call);
    IndexRule::Places places;
    const bool all_hit = resolve(indices, grid_.row.stride.index, tile.rows, places, call);
    const Slices slices{rows, places.data(), step_, static_cast<std::size_t>(tile.length * size_), ahead_};
    if (!all_hit || !has_contiguous_slices()) return copy_one_by_one(slices, tile.length);
    machine_.streams ? stream(slices, tile.length) : machine_.kernels.copy_slices(slices);
  }

 private:
  using NarrowPlaces = std::array<std::uint16_t, IndexRule::most>;

  Grid grid_of(const Layout& layout) const {
    const Axis& inner = layout.axes.back();
    const bool has_slices = inner.stride.index == 0;
    const std::int64_t length = std::min(inner.extent, has_slices ? block_bytes / size_ : IndexRule::most);
    // Only a tile that is staged whole has to fit the cache. Others are long, as prefetching starts anew in
    // each.
    const bool may_shuffle = !has_slices && span_ <= 16 && length * size_ <= 16;
    const bool is_long = streams_directly(machine_, length * size_) || (machine_.streams && may_shuffle);
    const std::int64_t area = (is_long ? 64 : 1) * block_bytes / size_;
    if (has_slices) return {layout, std::min(area, IndexRule::most * length), area};
    // Many rows a tile, since they share the work of resolving the indices.
    return {layout, std::max(area, 16 * length), length};
  }

  bool is_dense(const Rows& rows, std::int64_t length) const {
    return grid_.inner.stride.target == size_ && (rows.count == 1 || rows.target_stride == length * size_);
  }

  bool has_contiguous_slices() const {
    return grid_.inner.stride.source == size_ && grid_.inner.stride.target == size_;
  }

  bool resolve(const Byte* indices, std::int64_t stride, std::int64_t count, IndexRule::Places& places,
               Call& call) const {
    if (rule_.resolve(indices, stride, count, places.data())) return true;
    if (reports_) rule_.report(indices, stride, count, call);
    return false;
  }

  static const Byte* slice(const Slices& slices, std::size_t row) {
    return slices.rows.source + row * slices.rows.source_stride + slices.places[row] * slices.step;
  }

  // These are not inlined, so that small ops do not pay for their frames.
  [[gnu::noinline]] void stream(const Slices& given, std::int64_t length) const {
    if (streams_directly(machine_, length * size_)) return machine_.kernels.stream_slices(given);
    Slices slices = given;
    Output output(machine_, is_dense(given.rows, length), given.rows.target, given.rows.count * given.bytes);
    slices.rows.target = output.data();
    machine_.kernels.copy_slices(slices);
  }

  [[gnu::noinline]] void copy_one_by_one(const Slices& slices, std::int64_t length) const {
    const Offsets step = grid_.inner.stride;
    const auto elements = static_cast<std::size_t>(length);
    for (std::size_t row = 0; row < slices.rows.count; ++row) {
      Byte* target = slices.rows.target + row * slices.rows.target_stride;
      if (slices.places[row] == IndexRule::miss) {
        machine_.kernels.copy_rows({target, step.target, reinterpret_cast<const Byte*>(&zero_), 0, elements},
                                   size_);
      } else if (has_contiguous_slices()) {
        machine_.kernels.copy_rows({target, 0, slice(slices, row), 0, 1}, slices.bytes);
      } else {
        machine_.kernels.copy_rows({target, step.target, slice(slices, row), step.source, elements}, size_);
      }
    }
  }

  [[gnu::noinline]] void gather_elements(const Rows& rows, const Byte* indices, std::int64_t length,
                                         Call& call) const {
    const Offsets stride = grid_.inner.stride;
    // Narrow places leave the cache to the row that they pick from.
    NarrowPlaces narrow;
    IndexRule::Places wide;
    const bool may_be_narrow = stride.source == 0 && stride.target == size_ && step_ == size_ &&
                               rule_.bound() <= std::numeric_limits<std::uint16_t>::max();
    const auto resolve_row = [&](std::int64_t row) {
      const Byte* first = indices + row * grid_.row.stride.index;
      if (may_be_narrow && rule_.resolve(first, stride.index, length, narrow.data())) return true;
      resolve(first, stride.index, length, wide, call);
      return false;
    };
    bool is_narrow = resolve_row(0);
    const bool rows_share_indices = grid_.row.stride.index == 0;
    if (is_narrow && rows_share_indices && can_shuffle(rows, length))
      return shuffle(rows, shuffle_of(rows, narrow));
    const auto count = static_cast<std::int64_t>(rows.count);
    const std::int64_t bytes = length * size_;
    const bool streams = is_narrow && streams_directly(machine_, bytes);
    // The next row is read in no order, so fetch it in order while this one is being picked from.
    const std::size_t fetched = rows.source_stride != 0 && span_ <= 64 * length ? span_ : 0;
    Output output(machine_, !streams && is_dense(rows, length), rows.target, count * bytes,
                  rows.source + count * rows.source_stride);

    for (std::int64_t row = 0; row < count; ++row) {
      if (row > 0 && !rows_share_indices) is_narrow = resolve_row(row);
      Byte* target = output.data() + row * rows.target_stride;
      const Byte* source = rows.source + row * rows.source_stride;
      if (is_narrow) {
        machine_.kernels.pick(
            {target, static_cast<std::size_t>(bytes), streams, source + rows.source_stride, fetched}, source,
            narrow.data(), size_);
      } else {
        with_word(size_, [&](auto word) { pick_one_by_one<decltype(word)>(target, source, wide, length); });
      }
    }
  }

  template <typename Word>
  void pick_one_by_one(Byte* target, const Byte* source, const IndexRule::Places& places,
                       std::int64_t length) const {
    const Offsets stride = grid_.inner.stride;
    const std::int64_t step = step_;
    for (std::int64_t i = 0; i < length; ++i) {
      store(target + i * stride.target, places[i] == IndexRule::miss
                                            ? static_cast<Word>(zero_)
                                            : load<Word>(source + i * stride.source + places[i] * step));
    }
  }

  void shuffle(const Rows& rows, Shuffle order) const {
    if (!machine_.streams) return machine_.kernels.shuffle(rows, order);
    const std::size_t at_once = 32 * order.rows;
    Spool spool(machine_.kernels, rows.target);
    for (std::size_t done = 0; done < rows.count; done += at_once) {
      const std::size_t count = std::min(at_once, rows.count - done);
      order.has_room = done + count + 16 <= rows.count;
      machine_.kernels.shuffle({spool.data(), rows.target_stride, rows.source + done * rows.source_stride,
                                rows.source_stride, count},
                               order);
      spool.advance(count * rows.target_stride);
    }
  }

  bool can_shuffle(const Rows& rows, std::int64_t length) const {
    return rows.count >= 16 && is_dense(rows, length) && rows.target_stride <= 16 &&
           span_ == rows.source_stride && span_ <= 16;
  }

  Shuffle shuffle_of(const Rows& rows, const NarrowPlaces& places) const {
    Shuffle shuffle{
        {}, static_cast<std::size_t>(16 / std::max(rows.source_stride, rows.target_stride)), false};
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
  /// No hardware can guess where the next slice is, so slices are prefetched this many ahead.
  std::size_t ahead_;
  bool reports_ = false;
};

}  // namespace

std::unique_ptr<Job> gather_job(const ir::Region& region, const GatherPattern& pattern,
                                const Machine& machine) {
  return std::make_unique<GatherJob>(region, pattern, machine);
}

}  // namespace kiln::cpu
