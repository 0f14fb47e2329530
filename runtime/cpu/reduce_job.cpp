// Plain maxima.
#include <array>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/grid.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu {
namespace {

Order order_of(DType type) {
  const std::uint64_t magnitude = highest_integer(integer_type(bytes_of(type), true));
  if (is_float(type)) return {magnitude, (std::uint64_t{1} << mantissa_bits(type)) - 1};
  return {0, is_signed_integer(type) ? 0 : magnitude + 1};
}

/// A task takes a run of outputs, and all of their reduction or one part of it.
class ReduceJob final : public Job {
 public:
  ReduceJob(const ir::Region& region, const Machine& machine)
      : kernels_(machine.kernels),
        load_(region.body[ir::memory_nodes(region).front()]),
        store_(region.body.back()),
        size_(bytes_of(load_.type)),
        order_(order_of(load_.type)),
        lowest_(repeated(lowest_bits(integer_type(bytes_of(load_.type), true)), size_)),
        along_rows_(ir::dense_loop(region) >= ir::parallel_loop_count(region)),
        grid_(take_reducing_axes(region, machine)),
        tile_bytes_(round_up(grid_[0].length * size_, 64)) {
    if (machine.threads > 1 && grid_.size() < 2LL * machine.threads) {
      // Parts are merged on one thread, so each must take in enough elements to pay for that.
      const std::int64_t reduced = ir::reducing_trips(region).number();
      parts_ =
          std::clamp<std::int64_t>(std::min(partial_bytes / (grid_.size() * tile_bytes_), reduced / 32), 1,
                                   std::min<std::int64_t>(reducing_[0].extent, 2LL * machine.threads));
    }
    tasks = grid_.size() * parts_;
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[parts_ == 1 ? task : task / parts_];
    alignas(64) std::array<Byte, block_bytes> own;
    Byte* keys = parts_ == 1 ? own.data() : call.partials + task * tile_bytes_;
    kernels_.fill(keys, tile.length * size_, lowest_);
    const Byte* data = call.buffer(load_.access.buffer) + tile.at.source;
    const Axis& outermost = reducing_[0];
    if (parts_ == 1) {
      sweep(keys, data, tile.length, 0, outermost.extent);
      return write(keys, tile, call);
    }
    const std::int64_t share = ceil_div(outermost.extent, parts_);
    const std::int64_t first = task % parts_ * share;
    if (first < outermost.extent)
      sweep(keys, data + first * outermost.stride.source, tile.length, 0,
            std::min(share, outermost.extent - first));
  }

  bool uses_partials() const override { return parts_ > 1; }

  void finish(Call& call) const override {
    for (std::int64_t number = 0; parts_ > 1 && number < grid_.size(); ++number) {
      const Tile tile = grid_[number];
      Byte* keys = call.partials + number * parts_ * tile_bytes_;
      const Block others{keys + tile_bytes_, static_cast<std::size_t>(parts_ - 1), tile_bytes_,
                         static_cast<std::size_t>(tile.length), size_};
      kernels_.max_of_columns[size_class(size_)](keys, others, {0, 0});
      write(keys, tile, call);
    }
  }

 private:
  Grid take_reducing_axes(const ir::Region& region, const Machine& machine) {
    Layout layout(region, &load_, &store_, nullptr);
    const int parallel = ir::parallel_loop_count(region);
    reducing_.assign(layout.axes.begin() + parallel, layout.axes.end());
    layout.axes.resize(parallel);
    const std::int64_t reduced_bytes = ir::reducing_trips(region).number() * size_;
    // Memory is read fastest in long runs, but there must be enough tasks, and few keys to merge.
    const std::int64_t all_bytes = ir::trip_count(region).number() * size_;
    const std::int64_t tile_bytes =
        std::clamp<std::int64_t>(all_bytes / (16LL * machine.threads), 4 * block_bytes, 256 * block_bytes);
    const std::int64_t column_bytes =
        machine.threads == 1 || reduced_bytes >= 1024 * size_ ? block_bytes : block_bytes / 2;
    return {layout, 1,
            along_rows_ ? std::min(tile_bytes / reduced_bytes, block_bytes / size_) : column_bytes / size_};
  }

  /// Takes in `steps` steps of one reducing axis, with all the axes inside it.
  void sweep(Byte* keys, const Byte* data, std::int64_t outputs, std::size_t axis, std::int64_t steps) const {
    const std::int64_t stride = reducing_[axis].stride.source;
    if (axis + 1 < reducing_.size()) {
      for (std::int64_t step = 0; step < steps; ++step)
        sweep(keys, data + step * stride, outputs, axis + 1, reducing_[axis + 1].extent);
      return;
    }
    const auto across = static_cast<std::size_t>(outputs);
    const auto along = static_cast<std::size_t>(steps);
    if (along_rows_)
      return kernels_.max_of_rows[size_class(size_)](
          keys, {data, across, grid_.inner.stride.source, along, stride}, order_);
    kernels_.max_of_columns[size_class(size_)](keys, {data, along, stride, across, grid_.inner.stride.source},
                                               order_);
  }

  void write(const Byte* keys, const Tile& tile, const Call& call) const {
    Byte* target = call.buffer(store_.access.buffer) + tile.at.target;
    with_word(size_, [=, length = tile.length, step = grid_.inner.stride.target, order = order_](auto word) {
      using Key = std::make_signed_t<decltype(word)>;
      for (std::int64_t i = 0; i < length; ++i)
        store(target + i * step, from_key(load<Key>(keys + i * sizeof(Key)), order));
    });
  }

  const Kernels& kernels_;
  ir::Node load_;
  ir::Node store_;
  std::int64_t size_;
  Order order_;
  std::uint64_t lowest_;
  bool along_rows_;
  std::vector<Axis> reducing_;
  Grid grid_;
  std::int64_t tile_bytes_;
  std::int64_t parts_ = 1;
};

}  // namespace

std::unique_ptr<Job> reduce_job(const ir::Region& region, const Machine& machine) {
  return std::make_unique<ReduceJob>(region, machine);
}

}  // namespace kiln::cpu
