// The job for contractions and pools: loaders, a block product and an epilogue. A task has one box of
// columns. For each box of the depth it loads those, and multiplies them with each of its boxes of rows.
#include "runtime/cpu/product/product_job.h"

#include <utility>

#include "generator/ir/analysis.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/product/byte_products.h"
#include "runtime/cpu/product/epilogue.h"
#include "runtime/cpu/product/sliding_job.h"

namespace kiln::cpu::product {
namespace {

template <typename Value>
void add_onto(Byte* totals, const Byte* terms, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += word_bytes)
    store<Value>(totals + at, load<Value>(totals + at) + load<Value>(terms + at));
}

class ProductJob final : public Job {
 public:
  ProductJob(const Problem& problem, Blocking blocking, const Machine& machine)
      : kernels_(*machine.kernels.products),
        blocking_(std::move(blocking)),
        is_float_(problem.region.body[problem.result].type == DType::f32),
        is_serial_(machine.threads == 1),
        right_(problem.right, blocking_,
               blocking_.takes_dots || blocking_.turns_bytes ? PanelLayout::along_depth
                                                             : PanelLayout::along_columns,
               blocking_.right_in_place || blocking_.turns_bytes ? InPlace::any : InPlace::none, machine),
        epilogue_(problem, blocking_, sums_, machine) {
    reserve(right_.bytes());
    if (problem.left) {
      const InPlace in_place = blocking_.packs_bytes ? InPlace::any : InPlace::words;
      left_at_ = reserve(
          left_.emplace(*problem.left, blocking_, PanelLayout::along_depth, in_place, machine).bytes());
    } else {
      pool_ = problem.term() == Term::sum ? kernels_.sums : kernels_.maxima;
    }
    tail_at_ = reserve(blocking_.tail * tail_stride_ * boxes_.volume(blocking_.batch));
    if (blocking_.packs_bytes) {
      bytes_at_ = reserve(byte_products_.emplace(problem, blocking_, machine).bytes());
    } else if (blocking_.right_in_place && problem.right.byte_type) {
      bytes_at_ = reserve(zero_points_.emplace(problem.right, blocking_, 0, machine).bytes());
    }

    // Tasks follow the order of the loops, which is that of the output. One loop stands for all the rows.
    const std::int64_t groups = ceil_div(row_boxes_, blocking_.row_boxes_a_task);
    order_ = blocking_.batch + blocking_.columns;
    if (!blocking_.rows.empty()) {
      order_.push_back(blocking_.rows.front());
      grid_.extents[order_.back()] = groups;
      grid_.sizes[order_.back()] = 1;
    }
    std::ranges::sort(order_);
    blocks_ = grid_.count(order_);
    // Boxes that reach far past the ends may leave no room for the parts.
    const std::int64_t part_bytes = blocks_ * blocking_.row_boxes_a_task * sums_bytes_;
    parts_ = std::max<std::int64_t>(std::min(blocking_.parts, partial_bytes / part_bytes), 1);
    sums_at_ = reserve(parts_ > 1 ? parts_ * part_bytes
                                  : (depth_boxes_ > 1 ? blocking_.row_boxes_a_task : 1) * sums_bytes_);
    spare_at_ = reserve(epilogue_.needs_spare() ? sums_bytes_ : 0);
    tasks = is_serial_ ? 1 : blocks_ * parts_;
  }

  void run(std::int64_t task, Call& call) const override {
    const Scratch::Slot slot(call.scratch);
    Byte* sums = is_serial_ || parts_ == 1 ? slot.data() + sums_at_ : call.partials;
    if (!is_serial_) return run_task(task, slot.data(), sums, call);
    for (std::int64_t each = 0; each < blocks_ * parts_; ++each) run_task(each, slot.data(), sums, call);
    if (parts_ > 1) add_parts(sums, call);
  }

  bool uses_partials() const override { return parts_ > 1 && !is_serial_; }
  void finish(Call& call) const override {
    if (uses_partials()) add_parts(call.partials, call);
  }

 private:
  /// Where a task starts.
  struct Start {
    Numbers corner;
    std::int64_t first_row_box;
    std::int64_t end_row_box;
    std::int64_t first_depth_box;
    std::int64_t end_depth_box;
  };

  Start start_of(std::int64_t task) const {
    const std::int64_t part = parts_ == 1 ? 0 : task / blocks_;
    Start start{{}, 0, 0, part * depth_boxes_ / parts_, (part + 1) * depth_boxes_ / parts_};
    grid_.seek(order_, task - part * blocks_, start.corner);
    if (!blocking_.rows.empty())
      start.first_row_box =
          std::exchange(start.corner[blocking_.rows.front()], 0) * blocking_.row_boxes_a_task;
    start.end_row_box = std::min(row_boxes_, start.first_row_box + blocking_.row_boxes_a_task);
    boxes_.seek(blocking_.depth, start.first_depth_box, start.corner);
    return start;
  }

  /// The columns that come next, at a pace that has them in the cache by then. A thread's next task is
  /// nearly always the next one.
  Lookahead look_ahead(std::int64_t task, const Start& start, std::int64_t depth_box,
                       const BlockProduct& block, const Call& call) const {
    Numbers next = start.corner;
    if (depth_box + 1 < start.end_depth_box) {
      boxes_.seek(blocking_.depth, depth_box + 1, next);
    } else if (task + 1 < blocks_ * parts_) {
      next = start_of(task + 1).corner;
    } else {
      return {};
    }
    Lookahead ahead = right_.lookahead(next, call);
    const std::int64_t turns = (start.end_row_box - start.first_row_box) * block.batch *
                               ceil_div(boxes_.volume(blocking_.rows), kernels_.tile_rows) *
                               ceil_div(block.columns, kernels_.tile_vectors * kernels_.lanes) *
                               ceil_div(block.depth, Lookahead::steps_a_turn);
    ahead.pace = ceil_div(ahead.runs * ceil_div(ahead.run_bytes, 64), turns);
    return ahead;
  }

  void run_task(std::int64_t task, Byte* room, Byte* sums, const Call& call) const {
    Start start = start_of(task);
    Numbers& corner = start.corner;
    if (parts_ > 1) sums += task * blocking_.row_boxes_a_task * sums_bytes_;
    BlockProduct block{.batch = boxes_.volume_at(blocking_.batch, corner),
                       .columns = boxes_.volume_at(blocking_.columns, corner)};
    if (zero_points_) block.zero_points = zero_points_->load(corner, room + bytes_at_, call);
    for (std::int64_t depth_box = start.first_depth_box; depth_box < start.end_depth_box; ++depth_box) {
      boxes_.seek(blocking_.depth, depth_box, corner);
      const Loaded right = right_.load(corner, room, call);
      block.depth = boxes_.volume_at(blocking_.depth, corner);
      block.right = right.matrix;
      block.offsets = right.offsets;
      block.blocks = right.blocks;
      if (blocking_.right_in_place && !blocking_.takes_dots && block.depth > 1)
        block.next_box = right.offsets[block.depth - 1] + right.offsets[1];
      if (byte_products_) byte_products_->pack_columns(block, right.stored, corner, room + bytes_at_, call);
      if (blocking_.tail > 0) turn_tail(block, room + tail_at_);
      Lookahead ahead =
          blocking_.right_in_place ? Lookahead{} : look_ahead(task, start, depth_box, block, call);
      block.lookahead = ahead.runs > 0 ? &ahead : nullptr;
      const bool is_last = depth_box + 1 == start.end_depth_box && parts_ == 1;
      for (std::int64_t row_box = start.first_row_box; row_box < start.end_row_box; ++row_box) {
        boxes_.seek(blocking_.rows, row_box, corner);
        block.rows = boxes_.volume_at(blocking_.rows, corner);
        const Loaded left = left_ ? left_->load(corner, room + left_at_, call) : Loaded{};
        block.left = left.matrix;
        block.target = sums_;
        block.target.start = sums + (depth_boxes_ > 1 ? row_box - start.first_row_box : 0) * sums_bytes_;
        block.steps[0] = {.operand = block.target};
        block.step_count = depth_box == start.first_depth_box ? 0 : 1;
        if (is_last && epilogue_.runs_in_registers()) epilogue_.complete(block, corner, call);
        multiply(block, left.stored, right.stored, corner, room, call);
        if (is_last && !epilogue_.runs_in_registers())
          epilogue_.run(corner, block.target.start, room + spare_at_, call);
      }
    }
  }

  void multiply(const BlockProduct& block, Stored left, Stored right, const Numbers& corner, Byte* room,
                const Call& call) const {
    if (pool_ != nullptr) return pool_(block);
    if (byte_products_) return byte_products_->multiply(block, left, corner, room + bytes_at_, call);
    if (block.blocks.count > 0)
      return kernels_.level_dot_products[static_cast<int>(block.blocks.level)](block);
    if (blocking_.tail > 0) return multiply_with_tail(block, room + tail_at_);
    (blocking_.takes_dots ? kernels_.dot_products : kernels_.outer_products)[static_cast<int>(right)](block);
  }

  /// Copies the tail's columns so that each is dense along the depth.
  void turn_tail(const BlockProduct& block, Byte* target) const {
    for (std::int64_t step = 0; step < block.batch; ++step) {
      for (std::int64_t column = block.columns - blocking_.tail; column < block.columns; ++column) {
        const Byte* source = block.right.at(step).start + column * word_bytes;
        for (std::int64_t k = 0; k < block.depth; ++k)
          store(target + k * word_bytes, load<float>(source + block.offsets[k]));
        target += tail_stride_;
      }
    }
  }

  void multiply_with_tail(BlockProduct block, Byte* turned) const {
    block.columns -= blocking_.tail;
    kernels_.outer_products[static_cast<int>(Stored::f32)](block);
    const std::int64_t passed = std::exchange(block.columns, blocking_.tail) * word_bytes;
    block.right = {turned, blocking_.tail * tail_stride_, tail_stride_};
    block.target.start += passed;
    for (int step = 0; step < block.step_count; ++step) {
      if (block.steps[step].kind == TileStep::Kind::add_matrix) block.steps[step].operand.start += passed;
    }
    kernels_.dot_products[static_cast<int>(Stored::f32)](block);
  }

  /// Adds them in their order, whichever thread made them.
  void add_parts(Byte* sums, const Call& call) const {
    const std::int64_t task_bytes = blocking_.row_boxes_a_task * sums_bytes_;
    const std::int64_t part_bytes = blocks_ * task_bytes;
    for (std::int64_t part = 1; part < parts_; ++part)
      (is_float_ ? add_onto<float> : add_onto<std::uint32_t>)(sums, sums + part * part_bytes, part_bytes);
    for (std::int64_t task = 0; task < blocks_; ++task) {
      Start start = start_of(task);
      for (std::int64_t row_box = start.first_row_box; row_box < start.end_row_box; ++row_box) {
        boxes_.seek(blocking_.rows, row_box, start.corner);
        epilogue_.run(start.corner, sums + task * task_bytes + (row_box - start.first_row_box) * sums_bytes_,
                      nullptr, call);
      }
    }
  }

  const ProductKernels& kernels_;
  const Blocking blocking_;
  const Boxes& boxes_ = blocking_.boxes;
  const std::int64_t row_boxes_ = boxes_.count(blocking_.rows);
  const std::int64_t depth_boxes_ = boxes_.count(blocking_.depth);
  /// The sums of one box of rows.
  const Matrix sums_ = blocking_.sums(kernels_.lanes);
  const std::int64_t sums_bytes_ = boxes_.volume(blocking_.batch) * sums_.batch_stride;
  const std::int64_t tail_stride_ = round_up(boxes_.volume(blocking_.depth), kernels_.lanes) * word_bytes;
  const bool is_float_;
  const bool is_serial_;

  const Loader right_;
  const Epilogue epilogue_;
  std::optional<Loader> left_;
  std::optional<ZeroPoints> zero_points_;
  std::optional<ByteProducts> byte_products_;
  Multiply pool_ = nullptr;
  /// Places in the scratch, which starts with the room of the right factor.
  std::int64_t left_at_ = 0;
  std::int64_t tail_at_ = 0;
  std::int64_t bytes_at_ = 0;
  std::int64_t sums_at_ = 0;
  std::int64_t spare_at_ = 0;

  /// The tasks of one part, as boxes.
  Boxes grid_ = boxes_;
  LoopList order_;
  std::int64_t blocks_ = 1;
  std::int64_t parts_ = 1;
};

}  // namespace

double work_of(const Problem& problem) {
  const ir::Region& region = problem.region;
  double work = static_cast<double>(ir::trip_count(region).number()) / 4;
  for (const ir::NodeId id : ir::memory_nodes(region)) work += static_cast<double>(ir::footprint(region, id));
  return work;
}

std::unique_ptr<Job> product_job(Problem problem, const Machine& machine, Prepacking& packing) {
  if (std::unique_ptr<Job> sliding = sliding_job(problem, machine)) return sliding;
  Blocking blocking = choose_blocking(problem, machine);
  prepack(problem, blocking, packing);
  return std::make_unique<ProductJob>(problem, std::move(blocking), machine);
}

}  // namespace kiln::cpu::product
