// The job for any body. A task runs a routine over some tiles, or over its part of a reduction that threads
// share.
#include <cstring>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/edits.h"
#include "runtime/cpu/compute/fit.h"
#include "runtime/cpu/job.h"

namespace kiln::cpu {
namespace {

class ComputeJob final : public Job {
 public:
  ComputeJob(const ir::Region& region, const Machine& machine)
      : kernels_(machine.kernels),
        routine_(fit_routine(region, machine)),
        tiling_(routine_.tiling),
        loops_(count_of(region.loops)),
        parallel_loops_(ir::parallel_loop_count(region)),
        tiles_(tiling_.tiles(false)),
        chunks_(tiling_.tiles(true)) {
    for (const ir::NodeId id : routine_.accesses) {
      const ir::Node& node = region.body[id];
      const std::int64_t unit = address_unit(node);
      origins_.push_back(
          {node.op == ir::Op::position ? -1 : node.access.buffer, node.access.offset.number() * unit});
      for (const std::int64_t stride : numbers_of(node.access.strides)) strides_.push_back(stride * unit);
    }
    if (machine.threads > 1) share_between(machine.threads, ir::trip_count(region).number());
  }

  void run(std::int64_t task, Call& call) const override {
    with_walker(call, [&](Walker& walker) {
      if (parts_ > 1) return run_part(walker, task, call);
      const std::int64_t first = task * tiles_a_task_;
      walker.seek(first, 0);
      for (std::int64_t left = std::min(tiles_a_task_, tiles_ - first); left > 0; --left)
        run_phases(walker, 0);
    });
  }

  void finish(Call& call) const override {
    if (parts_ == 1) return;
    with_walker(call, [&](Walker& walker) {
      Byte* saved = call.partials;
      for (std::int64_t tile = 0; tile < tiles_; ++tile) {
        walker.seek(tile, 0);
        walker.run(routine_.phases.front());
        for (std::int64_t part = 0; part < parts_; ++part) {
          for (const RunningResults& results : routine_.running) {
            if (part == 0) std::memcpy(walker.scratch() + results.offset, saved, results.bytes);
            if (part > 0) walker.merge(results.merge, saved);
            saved += results.bytes;
          }
        }
        run_phases(walker, Routine::first_sweep + 1);
      }
    });
  }

  bool uses_partials() const override { return parts_ > 1; }

 private:
  struct Origin {
    int buffer;
    std::int64_t offset;
  };

  /// Moves through the tiles, and knows where the next one is.
  class Walker {
   public:
    /// `room` has `room_for(job)` bytes.
    Walker(const ComputeJob& job, Call& call, Byte* room) : job_(job), scratch_(room) {
      const std::size_t bases = Frame::first_access_base + job.origins_.size();
      auto* words = reinterpret_cast<std::int64_t*>(room + job.routine_.scratch_bytes);
      starts_ = std::exchange(words, words + bases);
      for (Spot& spot : spots_) {
        spot.index = std::exchange(words, words + job.loops_);
        spot.frame.bases = reinterpret_cast<Byte**>(std::exchange(words, words + bases));
        spot.frame.bases[Frame::scratch_base] = room;
        spot.frame.call = &call;
        spot.frame.kernels = &job.kernels_;
      }
      for (std::size_t i = 0; i < job.origins_.size(); ++i) {
        const Origin& origin = job.origins_[i];
        starts_[i] = origin.offset +
                     (origin.buffer < 0 ? 0 : reinterpret_cast<std::intptr_t>(call.buffer(origin.buffer)));
      }
      if (job.routine_.prologue.empty()) return;
      // The first tile is as large as any.
      std::fill_n(here_->index, job.loops_, 0);
      locate(*here_);
      for (const Step& step : job.routine_.prologue) step.run(step, here_->frame);
    }

    static std::size_t room_for(const ComputeJob& job) {
      return job.routine_.scratch_bytes +
             sizeof(std::int64_t) * (3 * (Frame::first_access_base + job.origins_.size()) + 2 * job.loops_);
    }

    Byte* scratch() const { return scratch_; }

    /// Goes to a tile of the parallel loops, and to one of those that it reduces.
    void seek(std::int64_t tile, std::int64_t chunk) {
      for (int loop = job_.loops_ - 1; loop >= 0; --loop) {
        std::int64_t& number = loop < job_.parallel_loops_ ? tile : chunk;
        const std::int64_t count = number == 0 ? 1 : job_.tiling_.count(loop);
        here_->index[loop] =
            number == 0 ? 0 : std::exchange(number, number / count) % count * job_.tiling_.sizes[loop];
      }
      locate(*here_);
    }

    void run(const Phase& phase) const {
      const Frame& frame = here_->frame;
      const Step* step = phase.steps.data();
      for (const Fetch& fetch : phase.fetches) {
        for (const Step* due = phase.steps.data() + fetch.due; step < due; ++step) step->run(*step, frame);
        fetch.run(next_->frame);
      }
      for (const Step* end = phase.steps.data() + phase.steps.size(); step < end; ++step)
        step->run(*step, frame);
    }

    /// Runs a phase on this tile and on those that follow it in the reducing loops, and stays on the last.
    /// What comes after that is the next tile of the parallel loops if it `moves_on`, and else the first
    /// again.
    void sweep(const Phase& phase, std::int64_t chunks, bool moves_on) {
      for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
        if (chunk > 0) advance();
        look_ahead(moves_on ? 0 : job_.parallel_loops_);
        here_->frame.is_first = chunk == 0;
        run(phase);
      }
    }

    /// Goes where the last sweep looked ahead to.
    void advance() { std::swap(here_, next_); }

    void merge(const Step& step, Byte* other) const {
      here_->frame.bases[Frame::other_base] = other;
      here_->frame.is_first = false;
      step.run(step, here_->frame);
    }

   private:
    struct Spot {
      /// The first step of each loop.
      std::int64_t* index;
      Frame frame;
    };

    /// Counts on in the loops from `outermost` in, and starts again after their last tile.
    void look_ahead(int outermost) {
      bool carries = true;
      for (int loop = job_.loops_ - 1; loop >= 0; --loop) {
        std::int64_t index = here_->index[loop];
        if (carries && loop >= outermost) {
          index += job_.tiling_.sizes[loop];
          carries = index >= job_.tiling_.extents[loop];
          if (carries) index = 0;
        }
        next_->index[loop] = index;
      }
      locate(*next_);
    }

    void locate(Spot& spot) const {
      const Tiling& tiling = job_.tiling_;
      const int loops = job_.loops_;
      const std::int64_t* index = spot.index;
      Frame& frame = spot.frame;
      const std::int64_t* stride = job_.strides_.data();
      for (std::size_t i = 0, count = job_.origins_.size(); i < count; ++i) {
        std::int64_t address = starts_[i];
#pragma GCC unroll 1
        for (int loop = 0; loop < loops; ++loop) address += index[loop] * *stride++;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a position's address has no buffer.
        frame.bases[Frame::first_access_base + i] = reinterpret_cast<Byte*>(address);
      }
      frame.reduced = 0;
      for (int loop = job_.parallel_loops_; loop < loops; ++loop)
        frame.reduced = frame.reduced * tiling.extents[loop] + index[loop];
      const auto size_in = [&](int loop) -> std::size_t {
        return std::min(tiling.sizes[loop], tiling.extents[loop] - index[loop]);
      };
      const std::size_t rows = size_in(tiling.down);
      const std::size_t length = size_in(tiling.along);
      frame.rows[block] = frame.length[column] = rows;
      frame.length[block] = frame.length[row] = length;
      frame.length[flat_block] = rows * job_.pitch_;
    }

    static constexpr Frame unplaced{nullptr, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, 0, true, nullptr, nullptr};

    const ComputeJob& job_;
    Byte* scratch_;
    std::int64_t* starts_;
    Spot spots_[2] = {{nullptr, unplaced}, {nullptr, unplaced}};
    Spot* here_ = &spots_[0];
    Spot* next_ = &spots_[1];
  };

  /// The frame is only as large as this routine needs.
  template <typename Action>
  [[gnu::noinline]] void with_walker(Call& call, Action action) const {
    constexpr std::size_t line_bits = 512;
    Walker walker(*this, call,
                  static_cast<Byte*>(__builtin_alloca_with_align(Walker::room_for(*this), line_bits)));
    action(walker);
  }

  /// Finishes a tile of the parallel loops, and goes to the next.
  void run_phases(Walker& walker, std::size_t first) const {
    bool has_swept = false;
    for (std::size_t number = first; number < routine_.phases.size(); ++number) {
      const Phase& phase = routine_.phases[number];
      if (!phase.sweeps) {
        walker.run(phase);
        continue;
      }
      if (std::exchange(has_swept, true)) walker.advance();
      walker.sweep(phase, chunks_, number == last_sweep_);
    }
    walker.advance();
  }

  void run_part(Walker& walker, std::int64_t task, Call& call) const {
    const std::int64_t first = task % parts_ * chunks_a_part_;
    walker.seek(task / parts_, first);
    walker.run(routine_.phases.front());
    walker.sweep(routine_.phases[Routine::first_sweep], std::min(chunks_a_part_, chunks_ - first), false);
    Byte* saved = call.partials + task * running_bytes();
    for (const RunningResults& results : routine_.running)
      std::memcpy(std::exchange(saved, saved + results.bytes), walker.scratch() + results.offset,
                  results.bytes);
  }

  std::int64_t running_bytes() const {
    std::int64_t bytes = 0;
    for (const RunningResults& results : routine_.running) bytes += results.bytes;
    return bytes;
  }

  void share_between(int threads, std::int64_t elements) {
    constexpr std::int64_t elements_a_task = 64 * 1024;
    const std::int64_t enough = 4LL * threads;
    tiles_a_task_ = ceil_div(tiles_, std::max(enough, elements / elements_a_task));
    tasks = ceil_div(tiles_, tiles_a_task_);
    // With too few rows to go round, threads share the first sweep. A sum's last bits then depend on their
    // count.
    if (routine_.running.empty() || tiles_ >= enough) return;
    const std::int64_t most = std::min(partial_bytes / (tiles_ * running_bytes()), elements / tiles_ / 8192);
    chunks_a_part_ = ceil_div(chunks_, std::max<std::int64_t>(std::min(most, ceil_div(enough, tiles_)), 1));
    parts_ = ceil_div(chunks_, chunks_a_part_);
    tasks = tiles_ * parts_;
  }

  std::size_t find_last_sweep() const {
    return routine_.phases.rend() -
           std::ranges::find(routine_.phases.rbegin(), routine_.phases.rend(), true, &Phase::sweeps) - 1;
  }

  const Kernels& kernels_;
  const Routine routine_;
  const Tiling& tiling_;
  const int loops_;
  const int parallel_loops_;
  /// The tiles across the parallel loops, and those that each of them reduces.
  const std::int64_t tiles_;
  const std::int64_t chunks_;
  const std::int64_t pitch_ = tiling_.pitch();
  const std::size_t last_sweep_ = find_last_sweep();
  std::vector<Origin> origins_;
  /// In bytes, for each access and each loop.
  std::vector<std::int64_t> strides_;
  std::int64_t tiles_a_task_ = tiles_;
  std::int64_t parts_ = 1;
  std::int64_t chunks_a_part_ = chunks_;
};

/// A map's short loop that stays within the cache lines of its main load goes just outside the innermost, so
/// that each line comes from memory once.
void bring_in_near_loop(ir::Region& region) {
  constexpr std::int64_t most_steps = 8;
  const std::optional<ir::NodeId> load = ir::largest_access(region, ir::Op::load);
  if (!load || ir::is_reduction(region)) return;
  const ir::Node& main = region.body[*load];
  const int inner = count_of(region.loops) - 1;
  for (int loop = inner - 2; loop >= 0; --loop) {
    const std::int64_t stride = std::abs(main.access.strides[loop].number());
    const std::int64_t extent = region.loops[loop].extent.number();
    if (stride == 0 || extent > most_steps || stride * extent * bytes_of(main.type) > 64) continue;
    const auto move_in = [&](auto& list) {
      std::rotate(list.begin() + loop, list.begin() + loop + 1, list.begin() + inner);
    };
    move_in(region.loops);
    for (ir::Node& node : region.body) {
      if (ir::has_access(node)) move_in(node.access.strides);
    }
    return;
  }
}

}  // namespace

std::unique_ptr<Job> compute_job(ir::Region region, const Machine& machine) {
  // A tile spans two loops: a parallel one, and a reducing one if there is a reduction.
  if (ir::is_reduction(region) && !region.loops.back().reduces) {
    region.loops.push_back({1, true});
    for (ir::Node& node : region.body) {
      if (ir::has_access(node)) node.access.strides.emplace_back(0);
    }
  } else if (region.loops.size() == 1 || region.loops.front().reduces) {
    ir::add_outermost_loop(region);
  }
  bring_in_near_loop(region);
  return std::make_unique<ComputeJob>(region, machine);
}

}  // namespace kiln::cpu
