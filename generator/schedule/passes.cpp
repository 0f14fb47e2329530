#include "generator/schedule/passes.h"

#include <set>
#include <utility>

#include "generator/base/arithmetic.h"
#include "generator/base/dtype.h"
#include "generator/ir/analysis.h"
#include "generator/ir/rewrites.h"
#include "generator/schedule/algorithm_rules.h"
#include "generator/schedule/geometry.h"
#include "generator/schedule/index_width.h"
#include "generator/schedule/known_products.h"
#include "generator/schedule/launch.h"
#include "generator/schedule/pass_variants.h"
#include "generator/schedule/rules.h"
#include "generator/schedule/variants.h"

namespace kiln {
namespace {

std::int64_t most_buffers(const Target& target) {
  constexpr std::int64_t other_arguments = 3;
  return target.argument_bytes / BufferArgument::bytes - other_arguments;
}

std::int64_t most_pieces(const ir::Family& family, const Target& target) {
  // Tables must fit in the local memory that the rules leave free.
  const std::int64_t fitting_tables =
      std::clamp<std::int64_t>((target.local_bytes - drivers_local_bytes) / table_bytes, 1, most_tables);
  const ir::Region& first = family.pieces.front();
  const auto own_buffers = std::ranges::count_if(
      ir::memory_nodes(first), [&](ir::NodeId id) { return !ir::has_common_buffer(family, id); });
  // A table of named numbers takes a row for each of their terms, and pieces may each bring their own.
  std::set<Extent, ExtentOrder> named_sizes;
  for (const ir::Region& piece : family.pieces) {
    if (const Extent size = ir::trip_count(piece); !size.is_fixed()) named_sizes.insert(any_of(size));
  }
  const std::int64_t pieces =
      std::clamp<std::int64_t>((most_buffers(target) - 1) / std::max<std::int64_t>(own_buffers, 1), 1,
                               named_sizes.size() > 2 ? 8 : target.most_pieces);
  return count_tables(family) > fitting_tables ? std::min(pieces, fitting_tables) : pieces;
}

std::set<int> buffers_in(const ir::Family& family, std::set<int> buffers = {}) {
  for (const ir::Region& piece : family.pieces) buffers.merge(ir::buffers_of(piece));
  return buffers;
}

/// Takes out the pieces that are too narrow for vectors, if they would hold back much wider ones.
ir::Family take_narrow_pieces(ir::Family& family, const Target& target, const Schedule& hint) {
  constexpr std::int64_t bytes_worth_a_pass = 4 << 20;
  ir::Family narrow;
  const std::int64_t bytes = bytes_of(family.body().back().type);
  if (family.pieces.size() == 1 || ample(ir::trip_count(family) * bytes) < bytes_worth_a_pass) return narrow;
  const Pass pass = scheduled_pass(family, target, hint);
  const ir::Family& normal = *pass.family;
  if (pass.schedule.skeleton != Skeleton::map || pass.schedule.is_serial() ||
      pass.schedule.vector * bytes >= 4 || normal.pieces.size() == 1 ||
      !can_be_ragged(normal, innermost_line(normal), 1))
    return narrow;

  ir::Family wide;
  for (std::size_t i = 0; i < family.pieces.size(); ++i) {
    const bool is_narrow = normal.pieces[i].loops.back().extent.least_above_zero() * bytes < 4 * word_bytes;
    (is_narrow ? narrow : wide).pieces.push_back(family.pieces[i]);
  }
  if (wide.pieces.empty()) return {};
  family = std::move(wide);
  return narrow;
}

/// Large pieces that transpose need a schedule of their own, as a family's does not follow them.
bool runs_better_apart(const ir::Family& family) {
  constexpr std::int64_t elements_worth_a_pass = 256 * 1024;
  return family.pieces.size() > 1 && family.all_pieces([](const ir::Region& piece) {
    return ample(ir::trip_count(piece)) >= elements_worth_a_pass && crossing_loop({{ir::normalized(piece)}});
  });
}

class Planner {
 public:
  Planner(const ir::Program& program, const Target& target)
      : target_(target), result_{program.buffers, {}, program.workspace_bytes} {}

  /// Gives the hint of the families that follow.
  void start_part(const Schedule& hint) { hints_.push_back(hint); }

  void add_family(const ir::Family& family) {
    const Schedule& hint = hints_.back();
    const std::int64_t count = count_of(family.pieces);
    if (count == 0 || finds_a_ride(family)) return;
    const std::int64_t chunk = runs_better_apart(family) ? 1 : most_pieces(family, target_);
    for (std::int64_t first = 0; first < count; first += chunk) {
      const auto pieces = family.pieces.begin();
      Pass pass = scheduled_pass({{pieces + first, pieces + std::min(first + chunk, count)}}, target_, hint,
                                 &products_);
      pass.part = count_of(hints_) - 1;
      pass.runs_backwards = pass.schedule.skeleton != Skeleton::contraction && reads_again(pass);
      if (pass.runs_backwards && hint.stream == 0 && target_.takes_ptx) pass.schedule.stream = 2;
      result_.passes.push_back(std::move(pass));
    }
  }

  void add_algorithm(const ir::Region& region) {
    FirstThatFits variants;
    for (const auto& [schedule, misfit] : schedule_algorithm({region}, target_)) {
      Pass pass{ir::Family{{region}}, {}, schedule, {}};
      pass.is_needed = variants.add(misfit);
      pass.is_wide = schedule.is_serial() || !is_surely_narrow(region);
      result_.passes.push_back(std::move(pass));
    }
  }

  /// A check rides on the last launch of its stage, if it can.
  void add_check(const ir::Region& region) {
    const ir::Family check{{ir::normalized(region)}};
    Pass alone{
        {}, {check}, {.group = target_.is_cpu ? 1 : std::min<std::int64_t>(256, target_.max_group)}, {}};
    if (!result_.passes.empty() && has_room(result_.passes.back(), check)) {
      Pass& host = result_.passes.back();
      host.checks.push_back(check);
      // Named extents can leave the host with no work and no launch, and the check with some.
      const Extent work = work_of(host);
      if (work.is_fixed() || any_of(work) == any_of(work_of(alone))) return;
      alone.is_needed = 1 - any_of(work);
    }
    result_.passes.push_back(std::move(alone));
  }

  /// Variants come last, so that each of them carries the pass's checks.
  Passes finish() && { return with_variants(std::move(result_), target_, hints_, products_); }

 private:
  /// A small map joins the last launch, if that is another of its stage.
  bool finds_a_ride(const ir::Family& family) {
    const auto is_small = [](const ir::Family& candidate) {
      constexpr std::int64_t most_steps = 16 << 10;
      const ir::Region& first = candidate.pieces.front();
      return ir::trip_count(candidate).is_fixed() && ir::trip_count(candidate).number() <= most_steps &&
             !ir::is_reduction(first) && !ir::find_node(first, ir::Op::requantize);
    };
    if (result_.passes.empty() || !is_small(family)) return false;
    Pass& host = result_.passes.back();
    if (host.schedule.skeleton != Skeleton::map || host.schedule.is_serial() || !is_small(*host.family) ||
        !has_room(host, family))
      return false;
    for (const ir::Region& piece : family.pieces) host.riders.push_back({{ir::normalized(piece)}});
    return true;
  }

  bool has_room(const Pass& pass, const ir::Family& rider) const {
    constexpr std::size_t most_riders = 16;
    const ir::Family& first = pass.leader();
    std::set<int> buffers = buffers_in(rider);
    const auto is_shifted = [&](int buffer) {
      return pass.base_offsets.contains(buffer) && pass.base_offsets.at(buffer) != 0;
    };
    if (pass.is_needed != 1 || pass.schedule.skeleton == Skeleton::algorithm ||
        first.pieces.front().stage != rider.pieces.front().stage ||
        pass.checks.size() + pass.riders.size() + rider.pieces.size() > most_riders ||
        std::ranges::any_of(buffers, is_shifted))
      return false;
    buffers = buffers_in(first, buffers);
    for (const auto* others : {&pass.checks, &pass.riders}) {
      for (const ir::Family& other : *others) buffers = buffers_in(other, buffers);
    }
    return count_of(buffers) <= most_buffers(target_);
  }

  /// Whether one of the last passes read the same large buffer from its start to its end.
  bool reads_again(const Pass& pass) const {
    constexpr std::int64_t least_bytes = past_any_cache / 3;
    const auto large_input = [](const Pass& reader) {
      const ir::Region& region = reader.leader().pieces.front();
      const std::optional<ir::NodeId> load = ir::largest_access(region, ir::Op::load);
      const bool is_large = load && !ir::is_algorithm(region) && ir::trip_count(region).is_fixed() &&
                            ir::footprint(region, *load) >= least_bytes / bytes_of(region.body[*load].type);
      return is_large ? std::optional(region.body[*load].access.buffer) : std::nullopt;
    };
    const std::optional<int> input = large_input(pass);
    for (int back = 1; input && back <= std::min(count_of(result_.passes), 3); ++back) {
      const Pass& earlier = result_.passes.end()[-back];
      if (large_input(earlier) == input) return !earlier.runs_backwards;
    }
    return false;
  }

  const Target& target_;
  KnownProducts products_{target_};
  Passes result_;
  std::vector<Schedule> hints_;
};

}  // namespace

Passes plan_passes(const ir::Program& program, const Target& target, const Schedule& hint,
                   const std::vector<Schedule>& by_part) {
  std::vector<ir::Region> regions = program.regions;
  for (ir::Region& region : regions) ir::move_as_words(region);
  Planner planner(program, target);
  auto check = program.checks.begin();
  auto algorithm = program.algorithms.begin();
  const auto end_stages_before = [&](int stage) {
    while (true) {
      const int next_check = check != program.checks.end() ? check->stage : stage;
      if (algorithm != program.algorithms.end() && algorithm->stage < std::min(stage, next_check)) {
        planner.add_algorithm(*algorithm++);
      } else if (next_check < stage) {
        planner.add_check(*check++);
      } else {
        return;
      }
    }
  };
  for (std::size_t part = 0; ir::Family & family : ir::group_into_families(regions)) {
    end_stages_before(family.pieces.front().stage);
    const Schedule& own = part < by_part.size() ? by_part[part++] : hint;
    planner.start_part(own);
    const ir::Family narrow = take_narrow_pieces(family, target, own);
    planner.add_family(family);
    planner.add_family(narrow);
  }
  end_stages_before(program.stages);
  return std::move(planner).finish();
}

}  // namespace kiln
