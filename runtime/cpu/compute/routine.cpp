#include "runtime/cpu/compute/routine.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"

namespace kiln::cpu {
namespace {

/// Instructions in the order that they run.
struct Stretch {
  bool sweeps = false;
  std::vector<int> ids = {};
};

/// Marks the instructions that the marked ones need, as far as `follows` allows.
template <typename Test>
void mark_needed(const Instructions& list, std::vector<bool>& marked, Test follows) {
  for (int id = count_of(list) - 1; id >= 0; --id) {
    for (const Use& use : list[id].uses) {
      if (marked[id] && follows(use.source)) marked[use.source] = true;
    }
  }
}

/// The prologue, and then the phases.
std::vector<Stretch> order_instructions(const Instructions& list, const Tiling& tiling) {
  using Kind = Instruction::Kind;
  const int count = count_of(list);
  std::vector<bool> is_live(count);
  for (int id = 0; id < count; ++id) is_live[id] = list[id].has_effect();
  mark_needed(list, is_live, [](int) { return true; });

  // How many reductions must end, one after the other, before each can run.
  std::vector<int> depths(count);
  std::vector<bool> is_hoisted(count);
  std::vector<bool> is_swept(count);
  const LoopSet moving = tiling.moving_loops();
  const LoopSet reducing = tiling.reducing;
  int deepest = 0;
  for (int id = 0; id < count; ++id) {
    const Instruction& instruction = list[id];
    for (const Use& use : instruction.uses)
      depths[id] = std::max(depths[id], depths[use.source] + int{list[use.source].kind == Kind::reduction});
    is_swept[id] = instruction.kind == Kind::reduction || (instruction.loops & reducing) != 0 ||
                   (instruction.shape & tiling.shape_of(reducing)) != 0;
    is_hoisted[id] = moving != 0 && (instruction.loops & moving) == 0 && depths[id] == 0 &&
                     instruction.kind != Kind::reduction && !instruction.has_effect();
    if (is_live[id]) deepest = std::max(deepest, depths[id]);
  }

  std::vector<Stretch> stretches;
  const auto add = [&](bool sweeps, auto belongs) {
    Stretch& stretch = stretches.emplace_back(Stretch{sweeps});
    for (int id = 0; id < count; ++id) {
      if (is_live[id] && list[id].kind != Kind::view && belongs(id)) stretch.ids.push_back(id);
    }
  };
  add(false, [&](int id) -> bool { return is_hoisted[id]; });
  if (tiling.tiles(true) == 1) {
    add(true, [&](int id) { return !is_hoisted[id]; });
    return stretches;
  }
  for (int depth = 0; depth <= deepest; ++depth) {
    // Threads that share the first sweep all run the phase before it, so that one stores nothing.
    add(false, [&](int id) {
      return !is_hoisted[id] && !is_swept[id] && std::max(depths[id], int{list[id].has_effect()}) == depth;
    });
    std::vector<bool> in_sweep(count);
    for (int id = 0; id < count; ++id) {
      in_sweep[id] = is_live[id] && is_swept[id] && depths[id] == depth &&
                     (list[id].kind == Kind::reduction || list[id].has_effect());
    }
    mark_needed(list, in_sweep,
                [&](int id) { return is_swept[id] && !is_hoisted[id] && list[id].kind != Kind::reduction; });
    add(true, [&](int id) -> bool { return in_sweep[id]; });
    if (stretches.back().ids.empty()) stretches.pop_back();
  }
  return stretches;
}

/// Gives temporaries their places in the scratch, and turns instructions into steps.
class Assembler {
 public:
  Assembler(const Setting& setting, const Instructions& list)
      : setting_(setting),
        tiling_(setting.tiling),
        list_(list),
        routine_{setting.tiling},
        bases_(setting.region.body.size()),
        offsets_(list.size()) {
    for (ir::NodeId id = 0; id < count_of(setting.region.body); ++id) {
      if (!ir::has_access(setting.region.body[id])) continue;
      bases_[id] = Frame::first_access_base + count_of(routine_.accesses);
      routine_.accesses.push_back(id);
    }
    for (const Instruction& instruction : list) {
      if (instruction.requantizer) routine_.requantizers.push_back(instruction.requantizer);
    }
  }

  Routine assemble(const std::vector<Stretch>& stretches) && {
    const std::vector<std::vector<Death>> deaths = find_deaths(stretches);
    std::size_t time = 0;
    for (const Stretch& stretch : stretches) {
      // Running results last through the whole of a sweep.
      const auto is_early = [&](int id) {
        return list_[id].kind == Kind::reduction && tiling_.tiles(true) > 1;
      };
      for (const int id : stretch.ids) {
        if (is_early(id)) allocate(id);
      }
      std::vector<Step> steps;
      for (const int id : stretch.ids) {
        std::vector<Death> dying = deaths[time++];
        if (is_temporary(id) && !is_early(id) && !take_over(id, dying)) allocate(id);
        steps.push_back(step_for(list_[id], id));
        for (const Death& death : dying) free_[bytes_for(list_[death.id])].push_back(offsets_[death.id]);
      }
      if (&stretch == &stretches.front()) {
        routine_.prologue = std::move(steps);
        routine_.prologue_bytes = routine_.scratch_bytes;
        continue;
      }
      if (routine_.phases.size() == Routine::first_sweep) describe_running_results(stretch);
      std::vector<Fetch> fetches = fetches_for(stretch, steps);
      routine_.phases.push_back({stretch.sweeps, std::move(steps), std::move(fetches)});
    }
    return std::move(routine_);
  }

 private:
  using Kind = Instruction::Kind;

  /// The end of a temporary's last use.
  struct Death {
    int id;
    /// Whether it comes within the stretch that wrote it, so that no later tile needs it either.
    bool is_local;
  };

  bool is_temporary(int id) const { return list_[id].node < 0 && list_[id].kind != Kind::report; }

  /// For each step of all the stretches. What the prologue leaves for the others never dies.
  std::vector<std::vector<Death>> find_deaths(const std::vector<Stretch>& stretches) const {
    constexpr std::size_t never = std::numeric_limits<std::size_t>::max();
    struct Life {
      int id;
      const Stretch* home;
      std::size_t end;
      bool is_local = true;
    };
    std::vector<Life> lives;
    std::vector<std::size_t> latest(list_.size());
    for (const Stretch& stretch : stretches) {
      const std::size_t last = lives.size() + stretch.ids.size() - 1;
      for (const int id : stretch.ids) {
        const std::size_t now = lives.size();
        for (const Use& use : list_[id].uses) {
          if (!is_temporary(use.source)) continue;
          Life& life = lives[latest[use.source]];
          life.is_local = life.home == &stretch;
          life.end = life.is_local ? now : life.home == &stretches.front() ? never : last;
        }
        latest[id] = now;
        lives.push_back({id, &stretch, now});
      }
    }
    std::vector<std::vector<Death>> deaths(lives.size());
    for (const Life& life : lives) {
      if (is_temporary(life.id) && life.end != never) deaths[life.end].push_back({life.id, life.is_local});
    }
    return deaths;
  }

  std::int64_t elements_in(Shape shape) const {
    if (shape == column) return round_up(tiling_.rows(), tiling_.lanes);
    return shape == point ? tiling_.lanes : tiling_.pitch() * (shape == block ? tiling_.rows() : 1);
  }

  /// Arg-maxima and long sums keep a second array after their results.
  static bool has_second_array(const Instruction& instruction) {
    return instruction.signature.ops[0] == ir::Op::reduce_arg_max ||
           (instruction.kind == Kind::reduction && instruction.type == DType::f64 &&
            instruction.signature.to == DType::f32);
  }

  std::int64_t bytes_for(const Instruction& instruction) const {
    return round_up(
        elements_in(instruction.shape) * (has_second_array(instruction) ? 16 : bytes_of(instruction.type)),
        64);
  }

  void allocate(int id) {
    const std::int64_t bytes = bytes_for(list_[id]);
    std::vector<std::int64_t>& spare = free_[bytes];
    if (spare.empty()) spare.push_back(std::exchange(routine_.scratch_bytes, routine_.scratch_bytes + bytes));
    offsets_[id] = spare.back();
    spare.pop_back();
  }

  /// An elementwise result may take the place of an operand that is laid out alike and has no further use.
  bool take_over(int id, std::vector<Death>& dying) {
    const Instruction& made = list_[id];
    if ((made.kind != Kind::map && made.kind != Kind::scalar) || made.is_packed) return false;
    const auto found = std::ranges::find_if(dying, [&](const Death& death) {
      const Instruction& operand = list_[death.id];
      return death.is_local && operand.shape == made.shape && bytes_of(operand.type) == bytes_of(made.type) &&
             !has_second_array(operand);
    });
    if (found == dying.end()) return false;
    offsets_[id] = offsets_[found->id];
    dying.erase(found);
    return true;
  }

  Place place_of(Use use, Shape domain) const {
    const Instruction& made = list_[use.source];
    const bool is_scalar = is_scalar_in(domain, made.shape);
    const Form form = is_scalar                 ? Form::scalar
                      : use.type == DType::f16  ? Form::f16
                      : use.type == DType::bf16 ? Form::bf16
                                                : Form::dense;
    if (made.node >= 0) {
      const ir::Node& node = setting_.region.body[made.node];
      const std::int64_t unit = address_unit(node);
      const std::int64_t down = node.access.strides[tiling_.down].number() * unit;
      const std::int64_t along = node.access.strides[tiling_.along].number() * unit;
      return {bases_[made.node],
              use.type,
              0,
              domain == block ? down : 0,
              is_scalar          ? 0
              : domain == column ? down
                                 : along,
              form};
    }
    const std::int64_t size = bytes_of(made.type);
    const std::int64_t pitch = made.shape == column ? 1 : made.is_packed ? tiling_.length() : tiling_.pitch();
    return {Frame::scratch_base,  use.type,
            offsets_[use.source], domain == block && (made.shape & column) != 0 ? pitch * size : 0,
            is_scalar ? 0 : size, form};
  }

  /// Whether the gap between a place's rows may be run through as if it were more elements.
  bool is_seamless(const Place& place) const {
    return place.stride == place.step * tiling_.pitch() &&
           (place.base == Frame::scratch_base || tiling_.length() == tiling_.pitch());
  }

  /// One with wider vectors, or one that is built for the step's forms, if there is one.
  Microkernel best_microkernel(const Instruction& made, const Step& step) const {
    if ((made.domain & row) != 0 && tiling_.smallest(tiling_.along) >= wide_row) {
      if (const Microkernel wide = find_microkernel(setting_.kernels.wide_offers, made.signature))
        return wide;
    }
    const bool down_columns = made.kind == Kind::reduction && made.shape == row;
    Signature exact = made.signature;
    for (int k = 0; k < made.uses.size(); ++k) exact.operands[k] = step.operands[k].form;
    exact.result = made.kind == Kind::reduction ? Form::dense : step.result.form;
    const Microkernel built = find_microkernel(setting_.kernels.offers, exact, down_columns);
    return built != nullptr ? built : find_microkernel(setting_.kernels.offers, made.signature, down_columns);
  }

  Step step_for(const Instruction& made, int id) const {
    Step step{.run = made.kernel,
              .shape = made.domain,
              .streams = made.streams,
              .reverses = made.reverses,
              .result = place_of({id, made.type}, made.domain),
              .number = has_second_array(made) ? bytes_for(made) / 2 : made.number,
              .requantizer = made.requantizer.get()};
    for (int k = 0; k < made.uses.size(); ++k) step.operands[k] = place_of(made.uses[k], made.domain);
    if (step.run == nullptr) step.run = best_microkernel(made, step);
    if (made.kind == Kind::map && made.domain == block && tiling_.count(tiling_.along) == 1 &&
        is_seamless(step.result) &&
        std::ranges::all_of(step.operands, [this](const Place& place) { return is_seamless(place); }))
      step.shape = flat_block;
    return step;
  }

  std::vector<Fetch> fetches_for(const Stretch& stretch, std::vector<Step>& steps) const {
    std::vector<ir::NodeId> loads;
    for (const int id : stretch.ids) {
      for (const Use& use : list_[id].uses) {
        const ir::NodeId node = list_[use.source].node;
        if (stretch.sweeps && node >= 0 && setting_.region.body[node].op == ir::Op::load)
          loads.push_back(node);
      }
    }
    std::ranges::sort(loads);
    loads.erase(std::unique(loads.begin(), loads.end()), loads.end());
    const bool is_second_sweep = routine_.phases.size() == Routine::first_sweep + 2;
    return plan_fetches(setting_.region, tiling_, bases_, loads, steps, is_second_sweep);
  }

  void describe_running_results(const Stretch& stretch) {
    for (const int id : stretch.ids) {
      const Instruction& made = list_[id];
      if (made.kind != Kind::reduction) continue;
      const ir::Op op = *std::ranges::max_element(made.signature.ops);
      if (op == ir::Op::reduce_arg_max) return routine_.running.clear();
      // Another thread's results are one more row to reduce.
      const DType type = has_second_array(made) ? made.type : made.signature.to;
      const Place own = place_of({id, made.type}, made.shape);
      const Step merge{.run = find_microkernel(setting_.kernels.offers, {{op}, type, type}, true),
                       .shape = made.shape,
                       .result = own,
                       .operands = {{Frame::other_base, own.type, 0, 0, own.step}}};
      routine_.running.push_back({own.offset, round_up(elements_in(made.shape) * own.step, 64), merge});
    }
  }

  const Setting& setting_;
  const Tiling& tiling_;
  const Instructions& list_;
  Routine routine_;
  std::vector<int> bases_;
  std::vector<std::int64_t> offsets_;
  /// By size.
  std::map<std::int64_t, std::vector<std::int64_t>> free_;
};

}  // namespace

Routine compile_routine(const Setting& setting) {
  Instructions list = select_instructions(setting);
  combine_instructions(setting, list);
  return Assembler(setting, list).assemble(order_instructions(list, setting.tiling));
}

}  // namespace kiln::cpu
