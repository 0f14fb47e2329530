#include "tools/tuning/orders.h"

#include "runtime/core/plan_state.h"
#include "runtime/core/runtime_state.h"

namespace kiln::tools {

std::vector<Product> compile_together(const Runtime& runtime, const std::vector<Order>& orders) {
  detail::Backend& backend = *state_of(runtime).backend;
  std::vector<Product> products(orders.size());
  std::size_t taken = 0;
  const auto next = [&](bool /*starts_batch*/) -> std::shared_ptr<detail::Build> {
    if (taken == orders.size()) return nullptr;
    const std::size_t i = taken++;
    const auto on_done = [&, i](std::unique_ptr<detail::Executable> built, const std::exception_ptr& error) {
      try {
        if (error) std::rethrow_exception(error);
        products[i].plan = detail::make_plan(backend, orders[i].descriptor, std::move(built));
      } catch (const std::exception& caught) {
        products[i].error = caught.what();
      }
    };
    return std::make_shared<detail::Build>(
        detail::Build{orders[i].descriptor, on_done, detail::Goal::run, orders[i].tuning});
  };
  detail::run_builds(backend, {next, orders.size() + 1});
  return products;
}

}  // namespace kiln::tools
