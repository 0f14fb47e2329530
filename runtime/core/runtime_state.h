#pragma once

#include <memory>

#include <kiln/runtime.h>

#include "runtime/core/backend.h"
#include "runtime/plans/compile_service.h"
#include "runtime/plans/plan_memo.h"
#include "runtime/plans/tiers.h"
#include "runtime/process/fork_guard.h"

namespace kiln {

/// A descriptor becomes a plan through `service`, which looks in `plans` and else has the back end build it.
/// The ops that compile themselves come there through `tiers`.
struct detail::RuntimeState {
  /// Takes resolved options.
  RuntimeState(std::unique_ptr<detail::Backend> chosen, const RuntimeOptions& options)
      : settings(options),
        backend(std::move(chosen)),
        service(std::make_unique<detail::CompileService>(*backend, plans, options)),
        tiers(std::make_unique<detail::Tiers>(*backend, *service, plans, options)) {}

  static constexpr std::size_t remembered_plans = 4096;

  const RuntimeOptions settings;
  const detail::ProcessBound<detail::Backend> backend;
  detail::PlanMemo plans{remembered_plans};
  const detail::ProcessBound<detail::CompileService> service;
  const detail::ProcessBound<detail::Tiers> tiers;
};

namespace detail {

/// As Runtime::compile, but with other schedules than the default ones, and past the memory tier.
Plan compile_tuned(const Runtime& runtime, const Descriptor& descriptor, const Tuning& tuning);

}  // namespace detail
}  // namespace kiln
