#include "runtime/core/index_checks.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/process/fork_guard.h"

namespace kiln::detail {
namespace {

using Verdict = Completion::Verdict;

constexpr auto completion_of = [](const Event& event) { return Access::completion(event); };

bool is_unproven(const Event& launch) {
  return completion_of(launch)->verdict != Verdict::clean;
}

/// It does not change while it is in use, so any number of buffers and threads can share one.
class IndexChecks final : public Completion {
 public:
  IndexChecks() {
    is_set_of_checks = true;
    members.reserve(4);
  }

  void wait() const override {
    launch.wait();
    report();
  }
  bool done() const override { return launch.done(); }
  cl_event native() const noexcept override { return unflushed_native(launch); }
  void flush() const noexcept override {
    if (!launch.is_empty()) completion_of(launch)->flush();
  }
  void report() const override {
    // With all marked first, one read of the device's log answers for them all.
    for (const Event& member : members) completion_of(member)->note_ended();
    for (const Event& member : members) completion_of(member)->report();
  }
  void recycle() noexcept override;

  /// The launch that depends on the members, if this is the event of one.
  Event launch;
  std::vector<Event> members;  ///< Sorted by address.
};

/// Launches draw their sets from here, so that they do not allocate.
class IndexChecksPool {
 public:
  static IndexChecksPool& instance() {
    // It is never destroyed, as static objects may hold tensors.
    static auto* const pool = new IndexChecksPool;
    return *pool;
  }

  IndexChecksPool() { add_page(); }

  /// The result has one reference, for an Event to take over.
  IndexChecks& take() {
    const std::lock_guard lock(mutex_);
    if (free_.empty()) add_page();
    IndexChecks& checks = *free_.back();
    free_.pop_back();
    checks.references = 1;
    checks.verdict = Verdict::running;
    return checks;
  }

  void put_back(IndexChecks& checks) noexcept {
    if (process_.is_in_child()) return;
    checks.launch = {};
    checks.members.clear();
    const std::lock_guard lock(mutex_);
    free_.push_back(&checks);
  }

 private:
  void add_page() {
    constexpr std::size_t page = 64;
    free_.reserve(std::bit_ceil(all_.size() + page));
    for (std::size_t i = 0; i < page; ++i) free_.push_back(&all_.emplace_back());
  }

  ForkGuard process_;
  std::mutex mutex_;
  std::deque<IndexChecks> all_;
  std::vector<IndexChecks*> free_;
};

void IndexChecks::recycle() noexcept {
  IndexChecksPool::instance().put_back(*this);
}

std::span<const Event> members_of(const Event& checks) {
  if (checks.is_empty()) return {};
  if (!completion_of(checks)->is_set_of_checks) return {&checks, 1};
  return static_cast<const IndexChecks*>(completion_of(checks))->members;
}

/// Whether `checks` has each launch of `other` that may be bad.
bool covers(const Event& checks, const Event& other) {
  return std::ranges::all_of(members_of(other), [&](const Event& member) {
    return !is_unproven(member) ||
           std::ranges::binary_search(members_of(checks), completion_of(member), {}, completion_of);
  });
}

}  // namespace

void reserve_check_sets() {
  IndexChecksPool::instance();
}

bool may_have_bad_index(const Event& checks) {
  return std::ranges::any_of(members_of(checks), is_unproven);
}

bool has_bad_index(const Event& checks) {
  return std::ranges::any_of(members_of(checks), [](const Event& member) {
    return completion_of(member)->verdict == Verdict::bad_index;
  });
}

Event join_checks(const Event& first, const Event& second) {
  if (!may_have_bad_index(first)) return may_have_bad_index(second) ? second : Event();
  // One error is all that a read can throw.
  if (completion_of(first) == completion_of(second) || has_bad_index(first) || covers(first, second))
    return first;
  if (has_bad_index(second) || covers(second, first)) return second;
  IndexChecks& joined = IndexChecksPool::instance().take();
  Event result = make_handle<Event>(&joined);
  std::ranges::set_union(members_of(first), members_of(second), std::back_inserter(joined.members), {},
                         completion_of, completion_of);
  std::erase_if(joined.members, [](const Event& member) { return !is_unproven(member); });
  return result;
}

Event with_checks(const Event& launch, const Event& checks) {
  if (has_bad_index(launch) || covers(launch, checks)) return launch;
  // A launch without an event has ended, and so have those that it depends on.
  if (launch.is_empty() && !completion_of(checks)->is_set_of_checks) return checks;
  IndexChecks& dependent = IndexChecksPool::instance().take();
  Event result = make_handle<Event>(&dependent);
  dependent.launch = launch;
  std::ranges::copy_if(members_of(checks), std::back_inserter(dependent.members), is_unproven);
  return result;
}

void report_checks(const Event& checks) {
  if (!checks.is_empty()) completion_of(checks)->report();
}

}  // namespace kiln::detail
