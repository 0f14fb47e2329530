#include "runtime/tuning/build_requests.h"

#include "runtime/core/plan_state.h"
#include "runtime/core/runtime_state.h"

namespace kiln::tuning {

std::vector<BuildResult> compile_together(const Runtime& runtime, const std::vector<BuildRequest>& requests) {
  detail::Backend& backend = *state_of(runtime).backend;
  std::vector<BuildResult> builds(requests.size());
  std::size_t taken = 0;
  const auto next = [&](bool /*starts_batch*/) -> std::shared_ptr<detail::Build> {
    if (taken == requests.size()) return nullptr;
    const std::size_t i = taken++;
    const auto on_done = [&, i](std::unique_ptr<detail::Executable> built, const std::exception_ptr& error) {
      try {
        if (error) std::rethrow_exception(error);
        builds[i].plan = detail::make_plan(backend, requests[i].descriptor, std::move(built));
      } catch (const std::exception& caught) {
        builds[i].error = caught.what();
      }
    };
    auto build = std::make_shared<detail::Build>(
        detail::Build{requests[i].descriptor, on_done, detail::Goal::run, requests[i].tuning});
    build->copy = requests[i].copy;
    return build;
  };
  detail::run_builds(backend, {next, requests.size() + 1});
  return builds;
}

}  // namespace kiln::tuning
