#include "runtime/remote/tier.h"

#include <algorithm>
#include <atomic>

#include "cache/remote/uploader.h"
#include "generator/base/fail.h"
#include "runtime/remote/credentials.h"

namespace kiln::detail {
namespace {

/// Keeps something off after a fault, for twice as long after each further one. Thread-safe.
class Pause {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Pause(std::chrono::milliseconds first) : first_(first) {}

  bool is_on() const { return Clock::now() < until_.load(); }
  void note_success() { doublings_ = 0; }

  /// False if it was on already.
  bool start() {
    if (is_on()) return false;
    constexpr int most_doublings = 4;
    const int doublings = doublings_;
    doublings_ = std::min(doublings + 1, most_doublings);
    const Clock::time_point now = Clock::now();
    // Up to a quarter more, so that a fleet does not come back all at once.
    const auto spread = static_cast<std::int64_t>(now.time_since_epoch().count() % 251);
    until_ = now + first_ * (1 << doublings) * (1000 + spread) / 1000;
    return true;
  }

 private:
  const std::chrono::milliseconds first_;
  std::atomic<int> doublings_ = 0;
  std::atomic<Clock::time_point> until_{};
};

class HttpTier final : public RemoteTier {
 public:
  HttpTier(const RuntimeOptions& options, Warnings warnings)
      : remote_(remote_settings(options, options.on_warning)),
        on_warning_(options.on_warning),
        warnings_(warnings),
        look_ups_(*options.remote.pause),
        compiles_(*options.remote.pause),
        uploads_(*options.remote.pause) {
    if (!*options.remote.uploads) return;
    if (!remote_.settings().signer && !*options.allow_unsigned)
      refuse("uploads need a key (--sign-key, KILN_SIGN_KEY), unless unsigned entries are allowed");
    if (remote_.settings().signer && *options.allow_unsigned)
      refuse("uploads cannot be signed where unsigned entries are allowed, as they may share their binaries");
    uploader_.emplace(remote_.settings(),
                      [this](const std::string& fault) { note(uploads_, "upload to", fault); });
  }

  std::string name() const override { return remote_.name(); }

  std::vector<std::optional<cache::Fetched>> fetch(const std::vector<cache::PlanEntry>& wanted,
                                                   const cache::FindBlob& find_local,
                                                   const cache::IsCancelled& is_cancelled,
                                                   bool may_compile) override {
    std::vector<std::optional<cache::Fetched>> found(wanted.size());
    if (look_ups_.is_on()) return found;
    if (remote_.settings().trust->accepts_nothing()) {
      note(look_ups_, "use", std::string(lack_of_trust));
      return found;
    }
    const Pause::Clock::time_point start = Pause::Clock::now();
    const bool asks_to_compile = may_compile && !compiles_.is_on();
    cache::FetchResult result = remote_.fetch(wanted, find_local, asks_to_compile, is_cancelled);
    if (is_cancelled && is_cancelled()) return found;
    std::ranges::transform(result.items, found.begin(),
                           [](cache::FetchResult::Item& item) { return std::move(item.found); });
    if (std::ranges::any_of(found, [](const auto& item) { return item.has_value(); })) {
      wasted_seconds_ = 0;
    } else if (result.fault.empty() && result.compile_fault.empty() &&
               is_too_costly(Pause::Clock::now() - start)) {
      result.fault = cache::FetchResult::too_slow;
    }
    // An earlier outage must not hide a forgery.
    if (result.has_bad_entry && !has_met_bad_entry_.exchange(true)) has_warned_ = false;
    note(look_ups_, "use", result.fault);
    if (asks_to_compile) note(compiles_, "compile on", result.compile_fault);
    return found;
  }

  void distrust() override { look_ups_.start(); }

  bool takes_uploads() const override { return uploader_.has_value(); }

  void upload(cache::CachedProgram cached) override {
    if (uploader_ && !uploads_.is_on()) uploader_->add(std::move(cached));
  }

 private:
  /// Slow misses add up, though each comes in time.
  bool is_too_costly(std::chrono::duration<double> wasted) {
    const bool is_over =
        std::chrono::duration<double>(wasted_seconds_ += wasted.count()) > remote_.settings().timeout;
    if (is_over) wasted_seconds_ = 0;
    return is_over;
  }

  void note(Pause& pause, std::string_view verb, const std::string& fault) {
    if (fault.empty()) return pause.note_success();
    if (pause.start() && (warnings_ == Warnings::at_each_pause || !has_warned_.exchange(true)))
      on_warning_(fmt::format("cannot {} {}: {}", verb, name(), fault));
  }

  cache::Remote remote_;
  const std::function<void(std::string_view)> on_warning_;
  const Warnings warnings_;
  std::atomic<bool> has_warned_ = false;
  std::atomic<bool> has_met_bad_entry_ = false;
  std::atomic<double> wasted_seconds_ = 0;
  Pause look_ups_;
  Pause compiles_;
  Pause uploads_;
  /// Last, as its thread uses the rest.
  std::optional<cache::Uploader> uploader_;
};

}  // namespace

std::unique_ptr<RemoteTier> open_remote_tier(const RuntimeOptions& options, Warnings warnings) {
  return options.remote.url->empty() ? nullptr : std::make_unique<HttpTier>(options, warnings);
}

}  // namespace kiln::detail
