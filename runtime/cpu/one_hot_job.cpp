// Regions that store one value except where a loop's index equals a loaded one: a fill, and then marks.
#include "generator/base/dtype.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/grid.h"
#include "runtime/cpu/index_rule.h"
#include "runtime/cpu/output.h"

namespace kiln::cpu {
namespace {

class OneHotJob final : public Job {
 public:
  OneHotJob(const ir::Region& region, const OneHotPattern& pattern, const Machine& machine)
      : machine_(machine),
        store_(region.body.back()),
        size_(bytes_of(store_.type)),
        mark_(region.body[pattern.mark]),
        background_(region.body[pattern.background]),
        grid_(take_labels(region, pattern)),
        rule_(region, pattern.index),
        index_size_(bytes_of(rule_.load().type)) {
    tasks = grid_.size();
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Byte* indices = call.buffer(rule_.load().access.buffer) + tile.at.index;
    Byte* target = call.buffer(store_.access.buffer) + tile.at.target;
    const std::uint64_t mark = repeated(value_of(mark_, call), size_);
    const std::uint64_t background = repeated(value_of(background_, call), size_);
    const auto bytes = static_cast<std::size_t>(tile.length * labels_.extent * size_);
    if (!short_rows_ || bytes < 32) return fill_and_mark(tile, indices, target, mark, background);
    std::array<Byte, IndexRule::most + 16> hot;
    rule_.resolve(indices, grid_.inner.stride.index, tile.length, hot.data());
    const auto index_bytes = static_cast<std::size_t>(tile.length * index_size_);
    machine_.kernels.mark_rows({target, bytes, machine_.streams, indices + index_bytes, index_bytes},
                               *short_rows_, hot.data(), mark, background);
  }

 private:
  // Not inlined, so that small ops do not pay for its frame.
  [[gnu::noinline]] void fill_and_mark(const Tile& tile, const Byte* indices, Byte* target,
                                       std::uint64_t mark, std::uint64_t background) const {
    IndexRule::Places places;
    rule_.resolve(indices, grid_.inner.stride.index, tile.length, places.data());
    const std::int64_t index_bytes = tile.length * index_size_;
    if (machine_.streams) prefetch(indices + index_bytes, index_bytes);
    const std::int64_t step = grid_.inner.stride.target;
    const std::int64_t run = tile.length * size_;
    const Kernels& kernels = machine_.kernels;

    if (labels_.stride.target == size_ && (step == labels_.extent * size_ || tile.length == 1)) {
      Output output(machine_, true, target, labels_.extent * run);
      kernels.fill(output.data(), labels_.extent * run, background);
      place_marks(output.data(), step, size_, places, tile.length, mark);
    } else if (step == size_ && machine_.streams && labels_.extent * run <= block_bytes) {
      alignas(64) std::array<Byte, block_bytes> planes;
      kernels.fill(planes.data(), labels_.extent * run, background);
      place_marks(planes.data(), size_, run, places, tile.length, mark);
      for (std::int64_t label = 0; label < labels_.extent; ++label)
        kernels.stream(target + label * labels_.stride.target, &planes[label * run], run, planes.data());
    } else {
      for (std::int64_t label = 0; label < labels_.extent; ++label) {
        Byte* plane = target + label * labels_.stride.target;
        const Rows spread{plane, step, reinterpret_cast<const Byte*>(&background), 0,
                          static_cast<std::size_t>(tile.length)};
        step == size_ ? kernels.fill(plane, run, background) : kernels.copy_rows(spread, size_);
      }
      place_marks(target, step, labels_.stride.target, places, tile.length, mark);
    }
  }

  /// Sets labels_ and short_rows_, and returns a grid over the other loops.
  Grid take_labels(const ir::Region& region, const OneHotPattern& pattern) {
    Layout layout(region, nullptr, &store_, &region.body[pattern.index.load]);
    labels_ = {1, {0, size_}};
    if (pattern.label_loop) {
      labels_ = layout.axes[*pattern.label_loop];
      layout.axes.erase(layout.axes.begin() + *pattern.label_loop);
    }
    if (!layout.axes.empty() && has_short_rows(layout.axes.back())) {
      short_rows_ = marked_rows();
      return {layout, 1, IndexRule::most};
    }
    // A power of two keeps the tiles' edges on cache lines. A plane's run is at least one line.
    const std::int64_t fitting = floor_pow2(block_bytes / (labels_.extent * size_));
    const std::int64_t small =
        std::min(fitting, std::max<std::int64_t>(256, floor_pow2(staged_bytes / (labels_.extent * size_))));
    const std::int64_t row_run = machine_.streams ? small : fitting;
    const std::int64_t plane_run = machine_.streams ? std::max(fitting, 64 / size_) : IndexRule::most;
    return {layout, 1, std::min(labels_.stride.target == size_ ? row_run : plane_run, IndexRule::most)};
  }

  /// Whether rows are dense, and so short that computing each vector beats filling and marking.
  bool has_short_rows(const Axis& rows) const {
    const auto bytes = static_cast<std::size_t>(labels_.extent * size_);
    return machine_.kernels.mark_rows != nullptr && labels_.stride.target == size_ &&
           rows.stride.target == labels_.extent * size_ && bytes >= MarkedRows::shortest &&
           bytes <= MarkedRows::longest / (machine_.streams ? 1 : 2);
  }

  MarkedRows marked_rows() const {
    const auto bytes = static_cast<std::uint32_t>(labels_.extent * size_);
    MarkedRows shape{bytes, static_cast<std::uint32_t>(ceil_div(1LL << 32U, bytes)), {}, {}};
    for (std::size_t byte = 0; byte < std::size(shape.rows); ++byte) {
      shape.rows[byte] = byte / bytes;
      shape.labels[byte] = byte % bytes / size_;
    }
    return shape;
  }

  std::uint64_t value_of(const ir::Node& node, const Call& call) const {
    if (node.op == ir::Op::constant) return node.bits;
    return with_word(size_, [&](auto word) -> std::uint64_t {
      return load<decltype(word)>(call.buffer(node.access.buffer) + node.access.offset.number() * size_);
    });
  }

  void place_marks(Byte* target, std::int64_t step, std::int64_t label_step, const IndexRule::Places& places,
                   std::int64_t count, std::uint64_t mark) const {
    with_word(size_, [=, &places](auto word) {
      for (std::int64_t i = 0; i < count; ++i) {
        if (places[i] != IndexRule::miss)
          store(target + i * step + places[i] * label_step, static_cast<decltype(word)>(mark));
      }
    });
  }

  Machine machine_;
  ir::Node store_;
  std::int64_t size_;
  ir::Node mark_;
  ir::Node background_;
  Axis labels_;
  std::optional<MarkedRows> short_rows_;
  Grid grid_;
  IndexRule rule_;
  std::int64_t index_size_;
};

}  // namespace

std::unique_ptr<Job> one_hot_job(const ir::Region& region, const OneHotPattern& pattern,
                                 const Machine& machine) {
  return std::make_unique<OneHotJob>(region, pattern, machine);
}

}  // namespace kiln::cpu
