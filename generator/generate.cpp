#include "generator/generate.h"

#include <map>

#include "generator/base/arithmetic.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "generator/emit/skeletons.h"
#include "generator/kernel_names.h"
#include "generator/schedule/index_width.h"
#include "generator/schedule/limits.h"
#include "generator/schedule/passes.h"

namespace kiln {
namespace {

std::string skeleton_body(emit::Kernel& kernel, const ir::Family& family) {
  switch (kernel.schedule().skeleton) {
    case Skeleton::map: return emit::map(kernel, family);
    case Skeleton::tile: return emit::tile(kernel, family);
    case Skeleton::reduce: return emit::reduce(kernel, family);
    case Skeleton::window: return emit::window(kernel, family);
    case Skeleton::row_product: return emit::row_product(kernel, family);
    case Skeleton::contraction: return emit::contraction(kernel, family);
    case Skeleton::algorithm: return emit::algorithm(kernel, family);
    case Skeleton::any: break;
  }
  fail(ErrorCode::internal, "a pass has no skeleton");
}

std::pair<std::string, Launch> emit_pass(emit::Kernel kernel, const Pass& pass) {
  std::string body = pass.family ? skeleton_body(kernel, *pass.family) : "";
  if (!pass.riders.empty()) body = fmt::format("if (group < {}) ", kernel.groups()) + "{\n" + body + "}\n";
  for (int number = 0; number < count_of(pass.riders); ++number)
    body += emit::rider(kernel, pass.riders[number], number);
  // Checks name their loops and values as the body does.
  if (pass.family && !pass.checks.empty()) body = "{\n" + body + "}\n";
  if (!pass.family) kernel.set_groups(ceil_div(work_of(pass), 16 * pass.schedule.group));
  for (int number = 0; number < count_of(pass.checks); ++number)
    body += emit::check(kernel, pass.checks[number], number);
  return std::move(kernel).finish(body);
}

std::vector<ir::Region> regions_of(const Pass& pass) {
  std::vector<ir::Region> regions = pass.family ? pass.family->pieces : std::vector<ir::Region>();
  for (const ir::Family& rider : pass.riders) regions.push_back(rider.pieces.front());
  for (const ir::Family& check : pass.checks) regions.push_back(check.pieces.front());
  return regions;
}

/// Which argument is which of the user's names, for the reader.
std::string legend(const Descriptor& descriptor) {
  std::string text;
  for (std::size_t i = 0; i < descriptor.names().size(); ++i)
    text += fmt::format("// {}: {}\n", anonymous_names()[i], excerpt(descriptor.names()[i]));
  return text;
}

}  // namespace

Generated generate(const Descriptor& descriptor, const Target& target, const Schedule& hint,
                   const std::vector<Schedule>& by_part) {
  const int sizes = count_of(descriptor.names());
  Target room = target;
  room.argument_bytes -= Launch::bytes_a_size * sizes;
  const fuse::Launches launches = target.is_cpu ? fuse::Launches::cheap : fuse::Launches::dear;
  const Passes passes = plan_passes(state_of(anonymous(descriptor)).program(launches), room, hint, by_part);
  Generated result;
  result.plan.workspace_bytes = passes.workspace_bytes;
  emit::Helpers helpers;
  std::map<std::string, std::string> name_by_source;
  std::string kernels;
  const auto add_launch = [&](const Pass& pass, bool is_wide, const Extent& is_needed) {
    if (is_needed == 0 || pass.is_needed == 0) return;
    auto [source, launch] = emit_pass({pass, passes.buffers, target, helpers, is_wide, sizes}, pass);
    launch.groups *= is_needed * pass.is_needed;
    std::set<int>& origins = result.origins.emplace_back();
    for (const ir::Region& piece : pass.leader().pieces)
      origins.insert(piece.origins.begin(), piece.origins.end());
    for (const ir::Family& rider : pass.riders)
      origins.insert(rider.pieces[0].origins.begin(), rider.pieces[0].origins.end());
    const auto [entry, is_new] = name_by_source.try_emplace(source);
    if (is_new) {
      const std::string& name = entry->second = kernel_name(descriptor, origins, result.kernels.size());
      const std::string_view placeholder = emit::Kernel::name_placeholder;
      source.replace(source.find(placeholder), placeholder.size(), name);
      kernels += (kernels.empty() ? "" : "\n") + source;
      result.kernels.push_back({name, std::move(source)});
    }
    launch.kernel = entry->second;
    result.plan.launches.push_back(std::move(launch));
    result.parts.push_back(pass.part);
    result.regions.push_back(regions_of(pass));
  };
  for (const Pass& pass : passes.passes) {
    // Where only the launch can tell, there is a kernel of each kind.
    const Extent is_wide = needs_wide_indices(pass);
    add_launch(pass, false, 1 - is_wide);
    add_launch(pass, true, is_wide);
  }
  require_within_limits(descriptor, result.plan, target);
  result.features = helpers.features;
  result.helpers = helpers.used_by(kernels);
  std::string helper_text;
  for (const emit::Definition& helper : result.helpers) helper_text += helper.text;
  result.source = emit::fill(
      "program", {{"target", target.name},
                  {"descriptor", emit::comment_block(anonymous(descriptor).json()) + legend(descriptor)},
                  {"helpers", helper_text},
                  {"kernels", kernels}});
  return result;
}

}  // namespace kiln
