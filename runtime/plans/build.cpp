#include "runtime/plans/build.h"

#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "runtime/process/exit_hook.h"

namespace kiln::detail {
namespace {

/// For a back end with nothing to compile or store.
class ImmediateBatch final : public Batch {
 public:
  explicit ImmediateBatch(Backend& backend) : backend_(backend) {}

  bool add(const std::shared_ptr<Build>& build) override {
    build->on_done(build->goal == Goal::run ? backend_.build(build->descriptor, build->tuning) : nullptr, {});
    return true;
  }
  std::size_t size() const override { return 0; }
  bool is_full() const override { return false; }
  void compile(const std::function<bool()>& /*is_cancelled*/) override {}

 private:
  Backend& backend_;
};

using Builds = std::list<std::shared_ptr<Build>>;

/// Returns whether any build came up.
bool run_batch(Backend& backend, const BuildSource& source, Builds& put_off) {
  std::optional<CompileScope> compiling;
  if (backend.compiles()) compiling.emplace();
  const std::unique_ptr<Batch> batch = backend.start_batch();
  const auto has_room = [&] { return batch->size() < source.batch_size && !batch->is_full(); };
  bool has_worked = false;
  const auto add = [&](const std::shared_ptr<Build>& build) {
    has_worked = true;
    try {
      if (!batch->add(build)) put_off.push_back(build);
    } catch (...) {
      build->on_done(nullptr, std::current_exception());
    }
  };
  for (const std::shared_ptr<Build>& build : std::exchange(put_off, {})) {
    if (has_room() && !build->is_held_up()) {
      add(build);
    } else {
      put_off.push_back(build);
    }
  }
  while (has_room()) {
    const std::shared_ptr<Build> build = source.next(batch->size() == 0);
    if (!build) break;
    add(build);
  }
  for (const std::shared_ptr<Build>& build : batch->fetch(source.is_cancelled)) {
    if (has_room() && !(source.is_cancelled && source.is_cancelled())) {
      add(build);
    } else {
      build->is_held_up = [] { return false; };
      put_off.push_back(build);
    }
  }
  batch->compile(source.is_cancelled);
  return has_worked;
}

}  // namespace

std::unique_ptr<Batch> Backend::start_batch() {
  return std::make_unique<ImmediateBatch>(*this);
}

void run_builds(Backend& backend, const BuildSource& source) {
  // Nobody waits while holding a lease, so two processes cannot wait for each other.
  for (Builds put_off;;) {
    if (source.is_cancelled && source.is_cancelled()) {
      for (const std::shared_ptr<Build>& build : put_off) build->on_done(nullptr, cancellation());
      return;
    }
    if (run_batch(backend, source, put_off)) continue;
    if (put_off.empty()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void run_build(Backend& backend, std::shared_ptr<Build> build) {
  run_builds(backend, {[&](bool /*starts_batch*/) { return std::exchange(build, nullptr); }});
}

std::exception_ptr cancellation() {
  return std::make_exception_ptr(
      Error(ErrorCode::cancelled, "the runtime was destroyed before the op was compiled"));
}

}  // namespace kiln::detail
