// Costs are in about the cycles of a core that does two multiply-adds of vectors in each.
#include "runtime/cpu/product/blocking.h"

#include <limits>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::cpu::product {
namespace {

/// Up to here, packing the right factor would cost about as much as multiplying it.
constexpr std::int64_t few_rows = 8;
/// Up to here, packing words that already lie side by side costs more than it saves.
constexpr std::int64_t streaming_rows = 64;
constexpr std::int64_t most_box_rows = 72;
/// Dot products take this many columns at once.
constexpr std::int64_t most_tail = 4;
/// A panel that few rows read should not leave the first-level cache.
constexpr std::int64_t near_panel_bytes = 24 << 10;

double real(std::int64_t number) {
  return static_cast<double>(number);
}

/// The innermost loops that run through an operand's elements as one loop would.
LoopList flat_suffix(const Boxes& boxes, const LoopList& loops, const Numbers& strides) {
  auto first = loops.end();
  while (first != loops.begin() &&
         (first == loops.end() || strides[first[-1]] == strides[*first] * boxes.extents[*first]))
    --first;
  return {first, loops.end()};
}

/// One way to give the factors their roles.
class Planner {
 public:
  Planner(const Problem& problem, const Operand* left, const Operand& right, bool takes_dots,
          const Machine& machine)
      : left_(left),
        right_(right),
        kernels_(*machine.kernels.products),
        stores_(strides_of(problem.region.body[ir::largest_access(problem.region, ir::Op::store).value()])),
        plan_{Boxes(problem.region), problem.batch, left != nullptr ? left->loops : LoopList{}, right.loops} {
    for (int loop = ir::parallel_loop_count(problem.region); loop < boxes_.loops; ++loop)
      plan_.depth.push_back(loop);
    const Operand& dense = takes_dots || left == nullptr ? right : *left;
    if (!right.levels) {
      std::ranges::stable_sort(plan_.depth, {}, [&](int loop) { return -std::abs(dense.strides[loop]); });
    } else if (takes_dots && right.levels->bits == 4) {
      // The low halves of a block's bytes come before its high ones.
      std::rotate(std::ranges::find(plan_.depth, right.levels->first_in_block), plan_.depth.end() - 1,
                  plan_.depth.end());
    }
    rows_ = boxes_.steps(plan_.rows);
    columns_ = boxes_.steps(plan_.columns);
    depth_ = boxes_.steps(plan_.depth);
    plan_.takes_dots = takes_dots;
    plan_.right_in_place =
        takes_dots ? right.levels || lies_dense(right, plan_.depth)
                   : rows_ <= (is_narrow(right) ? few_rows : streaming_rows) && has_long_dense_columns();
    plan_.packs_bytes = !takes_dots && !plan_.right_in_place && rows_ > few_rows &&
                        machine.kernels.packed != nullptr && left->byte_type && right.byte_type;
    plan_.turns_bytes = plan_.packs_bytes && lies_dense(right, plan_.depth) &&
                        flat_suffix(boxes_, plan_.columns, right.strides) == plan_.columns;
    if (!takes_dots && problem.region.body[problem.result].type == DType::f32) find_tail();
  }

  /// For one step of the batch.
  double cost() const {
    const bool stays =
        left_ == nullptr || (lies_dense(*left_, plan_.depth) && (!is_narrow(*left_) || plan_.packs_bytes));
    // Each box of columns packs the rows again, unless they can be packed ahead.
    const std::int64_t repeats = stays ? 0
                                 : rows_ <= Scratch::most_shared_bytes / word_bytes / depth_ &&
                                         !left_->is_padded() && !lies_dense(*left_, plan_.depth)
                                     ? 1
                                     : ceil_div(columns_, 256);
    const double left =
        stays ? 0 : real(rows_ * vectors(depth_) * repeats) * packing_cost(*left_, plan_.depth, plan_.rows);
    if (plan_.takes_dots) {
      if (depth_ < kernels_.lanes) return std::numeric_limits<double>::infinity();
      const double each = real(vectors(depth_));
      return left + real(rows_) * real(round_up(columns_, 4)) * (0.7 * each + 8) +
             (plan_.right_in_place
                  ? 0
                  : real(columns_) * each * packing_cost(right_, plan_.depth, plan_.columns));
    }
    return left + real(depth_) * step_cost(rows_, columns_) +
           real(vectors(columns_)) * (real(depth_) * column_packing_cost() + real(rows_) * storing_cost());
  }

  Blocking finish(int threads) && {
    if (interleaves_batch()) boxes_.sizes[plan_.batch.back()] = boxes_.extents[plan_.batch.back()];
    cut_depth();
    count_parts();
    share_out(plan_.parts > 1 ? 1 : threads);
    return std::move(plan_);
  }

 private:
  static bool is_narrow(const Operand& operand) { return bytes_of(operand.main.type) < word_bytes; }

  std::int64_t vectors(std::int64_t count) const { return ceil_div(count, kernels_.lanes); }
  bool has_few_rows() const { return rows_ <= few_rows; }

  /// Whether a few steps of the batch are neighbours in the output, as a transposed convolution's phases are.
  bool interleaves_batch() const {
    return !plan_.batch.empty() && stores_[plan_.batch.back()] == 1 &&
           boxes_.extents[plan_.batch.back()] <= 8;
  }
  /// For each step of the batch in a box.
  std::int64_t share_of(std::int64_t bytes) const { return bytes / boxes_.volume(plan_.batch); }

  bool lies_dense(const Operand& operand, const LoopList& loops) const {
    return operand.stored && !operand.is_padded() && !loops.empty() && operand.strides[loops.back()] == 1 &&
           flat_suffix(boxes_, loops, operand.strides) == loops;
  }

  bool has_long_dense_columns() const {
    const LoopList inner = flat_suffix(boxes_, plan_.columns, right_.strides);
    return lies_dense(right_, inner) && (inner == plan_.columns || boxes_.steps(inner) >= 256);
  }

  /// The innermost loops of the columns that are one run of the output.
  LoopList stored_run() const { return flat_suffix(boxes_, plan_.columns, stores_); }

  /// A short run is one box whatever the threads, so that the same columns are always its tail.
  void find_tail() {
    const std::int64_t run = boxes_.steps(stored_run());
    const std::int64_t tail = run % kernels_.lanes;
    if (kernels_.lanes >= 2 * most_tail && tail <= most_tail && run > kernels_.lanes &&
        run < 14 * kernels_.lanes && rows_ >= 64 && depth_ >= 128)
      plan_.tail = tail;
  }

  /// For each vector that lies `along` some loops.
  double packing_cost(const Operand& operand, const LoopList& along, const LoopList& across) const {
    if (along.empty()) return 3;
    const std::int64_t step = std::abs(operand.strides[along.back()]);
    const auto lanes = real(kernels_.lanes);
    const double runs =
        std::max(1.0, lanes / real(boxes_.steps(flat_suffix(boxes_, along, operand.strides))));
    if (step <= 2) return 1 + real(step) + runs;
    const bool transposes = !operand.is_padded() &&
                            std::ranges::any_of(across, [&](int loop) { return operand.strides[loop] == 1; });
    return (transposes ? 0.5 : 1.5) * lanes;
  }

  /// For each vector of sums, which is turned or interleaved with others, stored as it is, or scattered.
  double storing_cost() const {
    const LoopList run = stored_run();
    if (run.empty() || stores_[run.back()] != 1) return 10;
    return run == plan_.columns || boxes_.steps(run) > 4 ? 1 : 40;
  }

  double column_packing_cost() const {
    return plan_.right_in_place ? 0
           : plan_.turns_bytes  ? 1
                                : packing_cost(right_, plan_.columns, plan_.depth);
  }

  /// For one step of the depth. Each tile loads the rows anew, and a lone vector leaves the units waiting.
  double step_cost(std::int64_t rows, std::int64_t columns) const {
    if (plan_.tail > 0)
      return real(rows) / 2 * real(columns) / real(boxes_.steps(stored_run())) *
             (real(vectors(boxes_.steps(stored_run()))) - 1 + 1.5 * most_tail / real(kernels_.lanes));
    const std::int64_t count = vectors(columns);
    const double width = count == 1 ? 1.5 : real(count) + 0.1 * real(ceil_div(count, kernels_.tile_vectors));
    return width * std::max(real(rows) / 2, 1.0);
  }

  void cut_depth() {
    const std::int64_t lanes = kernels_.lanes;
    std::int64_t most = 0;
    if (plan_.takes_dots) {
      most = plan_.right_in_place ? std::max<std::int64_t>(8192 / rows_, 1024) : 512;
    } else if (plan_.right_in_place && depth_ > 64) {
      // The rows of a wide matrix may all fall into the same few sets of the cache.
      most = std::clamp<std::int64_t>((32 << 10) / columns_, rows_ <= 4 ? 32 : 128, 256);
    } else if (has_few_rows()) {
      const LoopList window(plan_.depth.begin() + 1, plan_.depth.end());
      most = depth_ <= 256 ? 256 : std::clamp<std::int64_t>(boxes_.steps(window), 72, 256);
    } else {
      // The panel leaves room for enough columns to make up for reading the rows again.
      most = std::min<std::int64_t>(share_of(kernels_.panel_bytes) / word_bytes /
                                        std::min<std::int64_t>(round_up(columns_, lanes), 192),
                                    1024);
    }
    if (right_.levels) most = std::max({most, right_.levels->block, 8 * lanes});
    const auto last_volume = [&] {
      Numbers corner{};
      boxes_.seek(plan_.depth, boxes_.count(plan_.depth) - 1, corner);
      return boxes_.volume_at(plan_.depth, corner);
    };
    boxes_.cut(plan_.depth, most, lanes);
    while ((plan_.takes_dots || plan_.tail > 0) && last_volume() < lanes)
      boxes_.cut(plan_.depth, most += most / 16, lanes);
  }

  void count_parts() {
    constexpr std::int64_t most_parts = 32;
    constexpr double least_cost = 16'000;
    const std::int64_t batch = boxes_.steps(plan_.batch);
    const double sum_bytes = real(batch * rows_) * real(round_up(columns_, kernels_.lanes) * word_bytes);
    // Half of the room allows for boxes that reach past the ends.
    const double fitting = std::min(real(partial_bytes) / 2 / sum_bytes, real(batch) * cost() / least_cost);
    const std::int64_t count = boxes_.count(plan_.depth);
    const std::int64_t parts =
        std::min(count, static_cast<std::int64_t>(std::min(fitting, real(most_parts))));
    if (parts >= 4 && (!plan_.takes_dots || columns_ < 64))
      plan_.parts = ceil_div(count, ceil_div(count, parts));
  }

  /// The words in a panel of the boxes' columns, for each step of the batch.
  std::int64_t panel_words(int outermost) const {
    const std::int64_t depth = boxes_.volume(plan_.depth);
    const std::int64_t columns = boxes_.volume(plan_.columns);
    const std::optional<Window> window = plan_.takes_dots || outermost < 0
                                             ? std::nullopt
                                             : right_.window_along(outermost, plan_.depth, boxes_);
    if (!window) return depth * round_up(columns, plan_.takes_dots ? 1 : kernels_.lanes);
    const std::int64_t windows = boxes_.sizes[outermost];
    return depth / boxes_.extents[window->loop] * window->lines(windows) * (columns / windows);
  }

  /// Until the last of the threads has finished.
  double duration(int outermost, std::int64_t groups, int threads) const {
    const std::int64_t rows = ceil_div(rows_, groups);
    const std::int64_t columns = boxes_.volume(plan_.columns);
    const double depth_boxes = real(boxes_.count(plan_.depth));
    const double packing = depth_boxes * real(vectors(panel_words(outermost))) * column_packing_cost();
    const double storing = boxes_.flat_stride(plan_.columns, stores_) == 1 ? 0 : 6;
    const auto task_cost = [&](std::int64_t width) {
      const double products = plan_.takes_dots ? real(rows * round_up(width, 4)) * real(vectors(depth_))
                                               : real(depth_) * step_cost(rows, width);
      // Each task reads its rows from further away, and has some bookkeeping to do.
      return products + real(rows) * (real(vectors(depth_)) * 4 + real(vectors(width)) * storing) +
             packing * real(width) / real(columns) + 300 * depth_boxes;
    };
    const std::int64_t along = outermost < 0 ? 1 : boxes_.count(outermost);
    const std::int64_t last = outermost < 0
                                  ? 1
                                  : columns / boxes_.sizes[outermost] *
                                        (boxes_.extents[outermost] - (along - 1) * boxes_.sizes[outermost]);
    const double longest = task_cost(columns);
    const double mean = (longest * real(along - 1) + task_cost(last)) / real(along);
    const std::int64_t tasks = boxes_.count(plan_.batch) * boxes_.count(plan_.columns) * groups;
    // Threads differ in speed, which short tasks make up for.
    return mean * real(ceil_div(tasks, threads)) + (longest - mean) + (threads > 1 ? 0.05 * longest : 0);
  }

  /// Tries each box of columns that fits the cache, with the rows in several numbers of groups.
  void share_out(int threads) {
    const std::int64_t room = share_of(Scratch::most_bytes / std::max(threads, 8));
    const bool stays_near = has_few_rows() && !plan_.right_in_place && !plan_.takes_dots;
    const std::int64_t panel_bytes =
        std::min(room / 3,
                 share_of(stays_near ? near_panel_bytes : kernels_.panel_bytes / (plan_.takes_dots ? 2 : 1)));
    constexpr std::int64_t most_columns = 2048;
    const bool keeps_sums = boxes_.count(plan_.depth) > 1;
    const LoopList loops = plan_.tail > 0         ? LoopList{}
                           : plan_.right_in_place ? flat_suffix(boxes_, plan_.columns, right_.strides)
                                                  : plan_.columns;

    double shortest = std::numeric_limits<double>::infinity();
    Numbers best = boxes_.sizes;
    std::int64_t best_groups = 1;
    const auto consider = [&](int outermost) {
      const std::int64_t columns = round_up(boxes_.volume(plan_.columns), kernels_.lanes);
      const bool fits = columns <= most_columns && ((plan_.right_in_place && plan_.takes_dots) ||
                                                    panel_words(outermost) * word_bytes <= panel_bytes);
      if (!fits && shortest < std::numeric_limits<double>::infinity()) return false;
      const std::int64_t least = keeps_sums ? ceil_div(rows_ * columns * word_bytes, room / 2) : 1;
      for (const std::int64_t more : {1, 2, 3, 4, threads, 2 * threads, 4 * threads, 16 * threads}) {
        const std::int64_t groups = std::min(round_up(least, more), ceil_div(rows_, 2 * kernels_.tile_rows));
        if (const double time = duration(outermost, groups, threads); time < shortest) {
          shortest = time;
          best = boxes_.sizes;
          best_groups = groups;
        }
      }
      return fits;
    };
    if (plan_.tail > 0) boxes_.cut(stored_run(), columns_);
    if (loops.empty()) consider(plan_.tail > 0 ? stored_run().front() : -1);
    for (auto loop = loops.rbegin(); loop != loops.rend() && boxes_.volume(loops) <= most_columns; ++loop) {
      const std::int64_t extent = boxes_.extents[*loop];
      const std::int64_t unit = loop != loops.rbegin() ? 1 : plan_.takes_dots ? 4 : kernels_.lanes;
      // A single step is the whole of the inner loops, which has been tried.
      for (std::int64_t size = unit == 1 ? 2 : unit; size < extent + unit; size += unit) {
        boxes_.sizes[*loop] = std::min(size, extent);
        if (!consider(*loop)) break;
      }
      boxes_.sizes[*loop] = extent;
    }
    boxes_.sizes = best;
    cut_rows(best_groups);
    cut_batch(threads);
  }

  /// Tasks should have equally many rows, in boxes of whole tiles.
  void cut_rows(std::int64_t groups) {
    const auto cost_with = [&](std::int64_t most) {
      boxes_.cut(plan_.rows, most, most);
      const std::int64_t rows = boxes_.volume(plan_.rows);
      const std::int64_t longest = ceil_div(boxes_.count(plan_.rows), groups);
      const double each = real(rows) + (rows % kernels_.tile_rows == 0 ? 0.3 : 0.8);
      // Rows that are stored side by side should fill cache lines.
      const bool splits_lines = !plan_.rows.empty() && stores_[plan_.rows.back()] == 1 && rows % 16 != 0;
      return (groups == 1 ? real(rows_) / real(rows) : real(longest)) * (each + (splits_lines ? 1 : 0));
    };
    std::int64_t best = most_box_rows;
    for (std::int64_t most = most_box_rows - 1; most >= 2 * kernels_.tile_rows; --most) {
      if (cost_with(most) < cost_with(best)) best = most;
    }
    boxes_.cut(plan_.rows, best, best);
    plan_.row_boxes_a_task = ceil_div(boxes_.count(plan_.rows), groups);
  }

  /// Small blocks go together, which spreads the cost of finding them.
  void cut_batch(int threads) {
    if (plan_.batch.empty() || interleaves_batch() || plan_.parts > 1 || boxes_.count(plan_.rows) > 1) return;
    const auto outermost =
        std::ranges::find_if(plan_.columns, [&](int loop) { return boxes_.sizes[loop] > 1; });
    const std::int64_t words = panel_words(outermost == plan_.columns.end() ? -1 : *outermost) +
                               rows_ * round_up(boxes_.volume(plan_.columns), kernels_.lanes);
    const std::int64_t tasks = boxes_.steps(plan_.batch) * boxes_.count(plan_.columns);
    boxes_.cut({plan_.batch.back()}, std::min<std::int64_t>(near_panel_bytes / word_bytes / words,
                                                            threads == 1 ? tasks : tasks / (4 * threads)));
  }

  const Operand* left_;
  const Operand& right_;
  const ProductKernels& kernels_;
  /// The strides of the largest store.
  Numbers stores_;
  Blocking plan_;
  Boxes& boxes_ = plan_.boxes;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t depth_;
};

}  // namespace

Blocking choose_blocking(Problem& problem, const Machine& machine) {
  if (!problem.left) return Planner(problem, nullptr, problem.right, false, machine).finish(machine.threads);
  Operand& left = *problem.left;
  if (const std::optional<ir::Levels>& levels = problem.right.levels) {
    // Dot products unpack the levels again for each few rows, which only the widest vectors do at little
    // cost.
    const std::int64_t most_dot_rows = machine.kernels.products->lanes < 16 ? 6 : 48;
    const bool takes_dots = Boxes(problem.region).steps(left.loops) <= most_dot_rows &&
                            levels->bytes_for(levels->block) % machine.kernels.products->lanes == 0;
    return Planner(problem, &left, problem.right, takes_dots, machine).finish(machine.threads);
  }
  double lowest = std::numeric_limits<double>::infinity();
  bool best_swaps = false;
  bool best_takes_dots = false;
  for (const bool swaps : {false, true}) {
    for (const bool takes_dots : {false, true}) {
      double cost =
          Planner(problem, swaps ? &problem.right : &left, swaps ? left : problem.right, takes_dots, machine)
              .cost();
      if (cost >= lowest) continue;
      lowest = cost;
      best_swaps = swaps;
      best_takes_dots = takes_dots;
    }
  }
  if (best_swaps) std::swap(left, problem.right);
  return Planner(problem, &left, problem.right, best_takes_dots, machine).finish(machine.threads);
}

}  // namespace kiln::cpu::product
