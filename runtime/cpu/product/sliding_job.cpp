// A task has some planes, or a band of one. The blocking's rows and columns are those of a plane.
#include "runtime/cpu/product/sliding_job.h"

#include "generator/ir/analysis.h"
#include "runtime/cpu/product/epilogue.h"
#include "runtime/cpu/product/loader.h"

namespace kiln::cpu::product {
namespace {

/// What a prologue or an epilogue keeps of a task should stay in the first-level cache, and must in the
/// second.
constexpr std::int64_t near_words = 4 << 10;
constexpr std::int64_t most_words = 64 << 10;

/// One axis of the planes: a parallel loop, and the window's loop along it.
struct PlaneAxis {
  int windows;
  int taps;
  /// In the tensor's elements, between neighbours along the axis.
  std::int64_t stride;
  Slide::Axis slide = {};
};

/// Nothing unless the windows start `step` apart along the axis.
std::optional<PlaneAxis> plane_axis(const Operand& operand, const Boxes& boxes, int windows, int taps,
                                    std::int64_t step) {
  const std::int64_t stride = operand.strides[windows] / step;
  if (stride <= 0 || operand.strides[windows] % step != 0 || operand.strides[taps] <= 0 ||
      operand.strides[taps] % stride != 0)
    return std::nullopt;
  const std::int64_t dilation = operand.strides[taps] / stride;
  Slide::Axis axis{boxes.extents[taps], dilation, 0,
                   (boxes.extents[windows] - 1) * step + (boxes.extents[taps] - 1) * dilation + 1};
  for (const Bound& bound : operand.bounds) {
    if (bound.strides[windows] == 0 && bound.strides[taps] == 0) continue;
    Numbers along{};
    const std::int64_t unit = bound.strides[windows] / step;
    along[windows] = unit * step;
    along[taps] = unit * dilation;
    if (bound.strides != along) return std::nullopt;
    clip(bound.offset, unit, bound.limit, axis.first, axis.end);
  }
  return axis.first < axis.end ? std::optional(PlaneAxis{windows, taps, stride, axis}) : std::nullopt;
}

struct Planes {
  LoopList loops() const { return {down.windows, across.windows, down.taps, across.taps}; }
  /// Of the elements that are read.
  std::int64_t height() const { return down.slide.end - down.slide.first; }
  std::int64_t width() const { return across.slide.end - across.slide.first; }

  PlaneAxis down;
  PlaneAxis across;
  std::int64_t step;
  bool has_prologue;
};

std::optional<Planes> as_planes(const Problem& problem, const Machine& machine) {
  const Operand& data = problem.right;
  const Boxes boxes(problem.region);
  const int parallel = ir::parallel_loop_count(problem.region);
  if (machine.runs_in_place || !data.inside || problem.region.body[problem.result].type != DType::f32 ||
      boxes.loops != parallel + 2 || data.loops.size() < 2 || data.loops.end()[-2] != parallel - 2 ||
      (problem.left && boxes.steps(problem.left->loops) > 2))
    return std::nullopt;
  const std::int64_t step = data.strides[parallel - 1];
  if (step != 1 && step != 2) return std::nullopt;
  const std::optional<PlaneAxis> down = plane_axis(data, boxes, parallel - 2, parallel, step);
  const std::optional<PlaneAxis> across = plane_axis(data, boxes, parallel - 1, parallel + 1, step);
  if (!down || !across) return std::nullopt;

  const Planes planes{*down, *across, step, data.stored != Stored::f32};
  const auto is_on_planes = [&](const Bound& bound) {
    return bound.strides[down->windows] != 0 || bound.strides[across->windows] != 0;
  };
  const std::int64_t rows = boxes.extents[down->windows];
  const std::int64_t columns = boxes.extents[across->windows];
  if (!std::ranges::all_of(data.bounds, is_on_planes) || !data.moves_as_one(planes.loops()) ||
      rows < Slide::least_rows || columns > most_words / (2 * Slide::tile_rows) ||
      (Slide::tile_rows - 1) * step + down->slide.taps * down->slide.dilation > Slide::most_spanned ||
      (planes.has_prologue && std::max(planes.height() * planes.width(), rows * columns) > most_words))
    return std::nullopt;
  return planes;
}

Blocking blocking_for(const Problem& problem, const Planes& planes, int threads) {
  Blocking blocking{Boxes(problem.region),
                    {},
                    {planes.down.windows},
                    {planes.across.windows},
                    {planes.down.taps, planes.across.taps}};
  Boxes& boxes = blocking.boxes;
  for (int loop = 0; loop < planes.down.windows; ++loop) blocking.batch.push_back(loop);
  for (const int loop : planes.loops()) boxes.sizes[loop] = boxes.extents[loop];
  const std::int64_t rows = boxes.steps(blocking.rows);
  const std::int64_t columns = boxes.steps(blocking.columns);
  const std::int64_t count = boxes.steps(blocking.batch);
  const std::int64_t tasks = threads == 1 ? 1 : 4 * threads;
  const std::int64_t words =
      planes.has_prologue ? std::max(planes.height() * planes.width(), rows * columns) : rows * columns;
  if (!blocking.batch.empty())
    boxes.cut({blocking.batch.back()}, std::min<std::int64_t>(near_words / words, count / tasks));
  if (planes.has_prologue) return blocking;
  std::int64_t band = round_up(
      std::clamp<std::int64_t>(rows * count / tasks, 1, std::max<std::int64_t>(4 * near_words / columns, 1)),
      Slide::tile_rows);
  while (band < rows && (rows - 1) % band + 1 < Slide::least_rows) ++band;
  boxes.sizes[planes.down.windows] = std::min(band, rows);
  return blocking;
}

class SlidingJob final : public Job {
 public:
  SlidingJob(const Problem& problem, const Planes& planes, const Machine& machine)
      : kernel_(machine.kernels.products->slide[static_cast<int>(problem.term())]),
        blocking_(blocking_for(problem, planes, machine.threads)),
        loops_(blocking_.batch + blocking_.rows),
        sums_(blocking_.sums(1)),
        epilogue_(problem, blocking_, sums_, machine),
        slide_{{.columns = boxes_.steps(blocking_.columns)},
               planes.step,
               planes.down.slide,
               planes.across.slide,
               problem.right.fill},
        buffer_(problem.right.main.access.buffer),
        offset_(problem.right.main.access.offset.number()),
        strides_(problem.right.strides) {
    const std::int64_t batch = boxes_.volume(blocking_.batch);
    slide_.block.right = {nullptr,
                          blocking_.batch.empty() ? 0 : strides_[blocking_.batch.back()] * word_bytes,
                          planes.down.stride * word_bytes};
    reserve(epilogue_.runs_in_registers() ? 0 : batch * sums_.batch_stride);
    if (problem.left) {
      Operand weights = *problem.left;
      weights.loops.clear();
      weights_at_ = reserve(
          weights_.emplace(weights, blocking_, PanelLayout::along_depth, InPlace::words, machine).bytes());
    }
    if (planes.has_prologue) {
      slide_.block.right = {nullptr, planes.height() * planes.width() * word_bytes,
                            planes.width() * word_bytes};
      planes_at_ = reserve(batch * slide_.block.right.batch_stride);
      plan_prologue(problem.right.inside.value(), planes, machine);
    }
    tasks = boxes_.count(loops_);
  }

  void run(std::int64_t task, Call& call) const override {
    if (scratch_bytes == 0) return run_in(nullptr, task, call);
    const Scratch::Slot slot(call.scratch);
    run_in(slot.data(), task, call);
  }

 private:
  /// The windows' loops run over the elements that are read instead.
  void plan_prologue(ir::Region region, const Planes& planes, const Machine& machine) {
    Boxes boxes = boxes_;
    for (const PlaneAxis& axis : {planes.down, planes.across}) {
      boxes.sizes[axis.windows] = boxes.extents[axis.windows] = axis.slide.end - axis.slide.first;
      for (ir::Node& node : region.body) {
        if (!ir::has_access(node) || node.access.strides[axis.windows] == 0) continue;
        node.access.strides[axis.windows] = axis.stride;
        node.access.offset += axis.slide.first * axis.stride;
      }
    }
    const LoopList loops = loops_ + blocking_.columns;
    Numbers strides{};
    boxes.number_steps(loops, 1, strides);
    prologue_.emplace(stored_with(std::move(region), strides), boxes, loops, machine);
  }

  void run_in(Byte* room, std::int64_t task, const Call& call) const {
    Numbers corner{};
    boxes_.seek(loops_, task, corner);
    Slide slide = slide_;
    BlockProduct& block = slide.block;
    block.batch = boxes_.volume_at(blocking_.batch, corner);
    block.rows = boxes_.volume_at(blocking_.rows, corner);
    if (weights_) block.left = weights_->load(corner, room + weights_at_, call).matrix;
    if (prologue_) {
      prologue_->run(corner, room + planes_at_, call);
      block.right.start =
          room + planes_at_ - slide.down.first * block.right.stride - slide.across.first * word_bytes;
    } else {
      block.right.start =
          call.buffer(buffer_) + (offset_ + distance(strides_, corner, boxes_.loops)) * word_bytes;
      slide.down.first -= corner[blocking_.rows.front()] * slide.step;
      slide.down.end -= corner[blocking_.rows.front()] * slide.step;
    }
    block.target = {room, sums_.batch_stride, sums_.stride};
    if (epilogue_.runs_in_registers()) epilogue_.complete(block, corner, call);
    kernel_(slide);
    if (!epilogue_.runs_in_registers()) epilogue_.run(corner, room, nullptr, call);
  }

  void (*kernel_)(const Slide& slide);
  const Blocking blocking_;
  const Boxes& boxes_ = blocking_.boxes;
  /// Those that tasks divide.
  const LoopList loops_;
  /// They come first in the scratch.
  const Matrix sums_;
  const Epilogue epilogue_;
  Slide slide_;
  /// The planes' load, in elements.
  int buffer_;
  std::int64_t offset_;
  Numbers strides_;
  std::optional<Loader> weights_;
  std::optional<BoxRoutine> prologue_;
  std::int64_t weights_at_ = 0;
  std::int64_t planes_at_ = 0;
};

}  // namespace

std::unique_ptr<Job> sliding_job(const Problem& problem, const Machine& machine) {
  const std::optional<Planes> planes = as_planes(problem, machine);
  return planes ? std::make_unique<SlidingJob>(problem, *planes, machine) : nullptr;
}

}  // namespace kiln::cpu::product
