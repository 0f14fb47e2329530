// The ways to ask a runtime for plans.
#include "generator/base/fail.h"
#include "runtime/core/plan_state.h"
#include "runtime/core/runtime_state.h"

namespace kiln {

struct detail::FutureState {
  std::shared_future<Plan> plan;
  detail::ForkGuard process = {};
};

Plan PlanFuture::get() const {
  state_->process.check();
  return state_->plan.get();
}

bool PlanFuture::wait_for(std::chrono::nanoseconds timeout) const {
  state_->process.check();
  // A longer timeout could overflow the clock.
  constexpr std::chrono::nanoseconds century = std::chrono::years(100);
  return state_->plan.wait_for(std::min(timeout, century)) == std::future_status::ready;
}

Plan detail::compile_tuned(const Runtime& runtime, const Descriptor& descriptor, const Tuning& tuning) {
  Backend& backend = *state_of(runtime).backend;
  return make_plan(backend, descriptor, backend.build(descriptor, tuning));
}

Plan Runtime::compile(const Descriptor& descriptor) {
  Plan plan = state_->service->compile_now(descriptor);
  state_->tiers->offer(descriptor);
  return plan;
}

PlanFuture Runtime::compile_async(const Descriptor& descriptor, Priority priority) {
  return compile_all({descriptor}, priority).front();
}

std::vector<PlanFuture> Runtime::compile_all(List<Descriptor> descriptors, Priority priority) {
  std::vector<PlanFuture> futures;
  for (std::shared_future<Plan>& plan : state_->service->submit(descriptors, priority))
    futures.push_back(
        make_handle<PlanFuture>(std::make_shared<detail::FutureState>(detail::FutureState{std::move(plan)})));
  for (const Descriptor& descriptor : descriptors) state_->tiers->offer(descriptor);
  return futures;
}

void Runtime::prewarm(List<Descriptor> descriptors) {
  std::vector<std::exception_ptr> errors(descriptors.size());
  // A cache that turns out to be damaged is replaced by an empty one. The second pass then stores the ops
  // that the first had put in the old one.
  for (const bool is_first : {true, false}) {
    std::size_t taken = 0;
    const auto next = [&](bool /*starts_batch*/) -> std::shared_ptr<detail::Build> {
      while (!is_first && taken < errors.size() && (errors[taken] || is_cached(descriptors[taken]))) ++taken;
      if (taken == errors.size()) return nullptr;
      const auto on_done = [&error = errors[taken]](auto /*executable*/, const std::exception_ptr& failure) {
        error = failure;
      };
      return std::make_shared<detail::Build>(detail::Build{descriptors[taken++], on_done, detail::Goal::pin});
    };
    detail::run_builds(*state_->backend, {next});
  }
  for (std::size_t i = 0; i < errors.size(); ++i) {
    if (errors[i]) with_context(fmt::format("entry {}", i + 1), [&] { std::rethrow_exception(errors[i]); });
  }
}

bool Runtime::is_cached(const Descriptor& descriptor) {
  return state_->backend->is_cached(descriptor);
}

void Runtime::add_bundle(const void* bytes, std::size_t size) {
  if (bytes == nullptr) refuse("the bundle's pointer is null");
  state_->backend->add_bundle({static_cast<const char*>(bytes), size});
}

}  // namespace kiln
