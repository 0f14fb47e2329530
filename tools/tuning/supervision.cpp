#include "tools/tuning/supervision.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "generator/base/fail.h"
#include "runtime/core/stopwatch.h"
#include "tools/common/child_messages.h"

namespace kiln::tools {

namespace {

volatile std::sig_atomic_t is_interrupted = 0;

/// While it lives, SIGINT, SIGTERM and SIGHUP only set `is_interrupted`. A signal that was ignored stays so.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    for (auto& [number, earlier] : handlers_) {
      earlier = std::signal(number, [](int /*number*/) { is_interrupted = 1; });
      if (earlier == SIG_IGN) std::signal(number, earlier);  // NOLINT(performance-no-int-to-ptr)
    }
  }
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts() { restore(); }

  void restore() const {
    for (const auto& [number, earlier] : handlers_) std::signal(number, earlier);
  }

 private:
  std::array<std::pair<int, void (*)(int)>, 3> handlers_{
      {{SIGINT, nullptr}, {SIGTERM, nullptr}, {SIGHUP, nullptr}}};
};

void fail_if_interrupted() {
  if (is_interrupted != 0) fail(ErrorCode::cancelled, "interrupted");
}

/// Adds up the gaps between frequent looks. A long gap means that this process was suspended or held up,
/// which is no fault of its child's, so it counts as a short one.
class AwakeTime {
 public:
  double look(double timeout) {
    const double longest_gap = std::min(1.0, timeout / 8);
    return seconds_ += std::min(std::exchange(since_look_, {}).seconds(), longest_gap);
  }

 private:
  detail::Stopwatch since_look_;
  double seconds_ = 0;
};

/// Runs in the child, and tells the parent which step is under way.
class ParentSupervisor final : public tuning::Supervisor {
 public:
  explicit ParentSupervisor(const Send& send) : send_(send) {}

  void report(const tuning::Report& progress) const override { send_({{"report", progress}}); }

  void attempt(const tuning::Step& step, const std::function<void()>& action) const override {
    send_({{"step", step}});
    try {
      action();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::device) give_up(step, error.what());
      send_({{"step", nullptr}});
      throw;
    }
    send_({{"step", nullptr}});
  }

  void give_up(const tuning::Step& step, const std::string& reason) const override {
    send_({{"step", step}, {"reason", reason}});
    _exit(1);
  }

 private:
  const Send& send_;
};

}  // namespace

std::optional<tuning::TrialFailure> run_supervised(
    double timeout, const std::function<void(const tuning::Supervisor&)>& body,
    const std::function<void(const tuning::Report&)>& on_report) {
  tuning::TrialFailure death;
  std::optional<Error> failure;
  detail::Stopwatch watch;
  AwakeTime waited;
  bool is_overdue = false;
  const DeferredInterrupts interrupts;
  const auto run_body = [&](const Send& send) {
    interrupts.restore();
    try {
      body(ParentSupervisor(send));
    } catch (const Error& error) {
      send(error_message(error));
    } catch (const std::exception& error) {
      const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
      ParentSupervisor(send).give_up(nullptr, lacks_memory ? "out of memory" : error.what());
    }
  };
  const auto on_message = [&](std::size_t /*child*/, const Json& line) {
    // The blame is for the overdue step, so what the child went on to just before the kill is void.
    if (is_overdue) return;
    if (line.contains("report") && line["report"].is_null()) return void(waited = {});
    if (line.contains("report")) return on_report(line["report"]);
    failure = error_in(line);
    if (failure) return;
    death = {line["step"], line.value("reason", "")};
    watch = {};
    waited = {};
  };
  const auto on_end = [&](std::size_t /*child*/, const std::string& how) {
    if (death.reason.empty() && !how.empty()) death.reason = "the process died: " + how;
    death.seconds = death.step.is_null() ? 0 : watch.seconds();
  };
  run_children(1, run_body, on_message, on_end, [&] {
    fail_if_interrupted();
    if (death.step.is_null() || waited.look(timeout) < timeout) return false;
    is_overdue = true;
    death.reason = fmt::format("it did not end within {} s", timeout);
    return true;
  });
  fail_if_interrupted();
  if (failure) throw Error(*failure);
  return death.reason.empty() ? std::nullopt : std::optional(death);
}

}  // namespace kiln::tools
