// `kiln tune`.
#include <cmath>
#include <map>

#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "runtime/core/stopwatch.h"
#include "tools/common/messages.h"
#include "tools/common/program.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/wording.h"
#include "tools/tuning/commands.h"
#include "tools/tuning/search.h"
#include "tools/tuning/sized_ops.h"
#include "tools/tuning/supervised_work.h"

namespace kiln::tools {
namespace {

/// A child hands on the notes of its search, so that the next can go on from there.
class Tuner final : SupervisedWork {
 public:
  Tuner(const CommonArguments& common, const TuneArguments& arguments)
      : common_(common), arguments_(arguments), options_(detail::resolved(common.runtime)) {
    for (SizedOp& op : read_sized_ops(arguments.manifests, arguments.dims, OpenNames::only_of_forms)) {
      Item& item = items_.emplace_back(Item{std::move(op)});
      if (!item.op.descriptor) finish(item, {{"status", "invalid"}, {"error", item.op.error}});
    }
    constexpr double usual_seconds = 10;
    budget_ = arguments.budget > 0 ? arguments.budget : usual_seconds * static_cast<double>(open_items());
  }

  int run() {
    writable_cache(common_);
    supervise(options_, "tune", arguments_.timeout);
    return report();
  }

 private:
  struct Item {
    SizedOp op;
    SearchNotes notes = {};
    std::optional<double> deadline = {};
    bool was_tuned = false;
    int deaths = 0;
    Json result = {};
  };

  std::ptrdiff_t open_items() const {
    return std::ranges::count_if(items_, [](const Item& item) { return item.result.is_null(); });
  }

  bool is_done() const override { return open_items() == 0; }

  static Json result_of(std::string_view status, const detail::TuningRecord& record) {
    Json result = tuning_json(record);
    result["status"] = status;
    return result;
  }

  // These two run in the child.

  void work(Workshop& workshop, const Watcher& watcher) override {
    const std::string fingerprint = detail::fingerprint_of(workshop.runtime().device());
    const std::shared_ptr<cache::Store> store = writable_cache(common_);
    change_cache(*store, [&] { store->prepare(); });
    const auto conclude = [&](std::size_t i, const Json& result) {
      items_[i].result = result;
      watcher.tell({{"item", i}, {"result", result}});
    };
    const detail::CacheLayers layers(options_);
    // First those that need no time, so that the others share all of it.
    for (std::size_t i = 0; i < items_.size(); ++i) {
      Item& item = items_[i];
      if (!item.result.is_null() || item.deadline) continue;
      const auto found = layers.find_tuned(detail::keyed_entry(item.op.descriptor.value(), fingerprint).key);
      if (!found) continue;
      const detail::TuningRecord& earlier = found->second;
      item.was_tuned = true;
      if (!arguments_.again && earlier.is_finished && earlier.dims == sizes_text(item.op.sizes)) {
        conclude(i, result_of("kept", earlier));
      } else if (!earlier.wishes.empty()) {
        item.notes.waiting = item.notes.tried = {item.notes.incumbent = to_string(earlier.wishes)};
      }
    }
    // An op that has had no turn goes before one whose search was cut short.
    for (const bool was_tuned : {false, true}) {
      for (std::size_t i = 0; i < items_.size(); ++i) {
        if (items_[i].result.is_null() && items_[i].was_tuned == was_tuned)
          conclude(i, tune_item(i, workshop, watcher, *store));
      }
    }
  }

  Json tune_item(std::size_t i, Workshop& workshop, const Watcher& watcher, cache::Store& store) {
    const Item& item = items_[i];
    const double now = watch_.seconds();
    if (!item.deadline && now >= budget_ && has_searched_) return {{"status", "skipped"}};
    has_searched_ = true;
    const double deadline = item.deadline.value_or(now + (budget_ - now) / static_cast<double>(open_items()));
    const auto on_notes = [&](const SearchNotes& notes) {
      watcher.tell({{"item", i}, {"notes", notes}, {"deadline", deadline}});
    };
    on_notes(item.notes);
    std::optional<Finding> found;
    try {
      found = find_best_kernel(workshop, watcher,
                               {item.op.descriptor.value(), item.op.sizes, item.notes, on_notes,
                                [&] { return deadline - watch_.seconds(); }});
    } catch (const Error& error) {
      return {{"status", "failed"}, {"error", error.what()}};
    }
    // The very binary that was checked and timed goes where an ordinary look-up finds it.
    auto& [record, kernel] = *found;
    record.dims = sizes_text(item.op.sizes);
    kernel.entry.variant.clear();
    kernel.entry.key = detail::plan_key(kernel.entry);
    kernel.entry.plan = detail::with_tuning(kernel.entry.plan, record);
    kernel.entry.pinned = true;
    change_cache(store,
                 [&, &kernel = kernel] { store.put({kernel.entry}, kernel.blob ? &*kernel.blob : nullptr); });
    return result_of(record.wishes.empty() ? "default" : "tuned", record);
  }

  void hear(const Json& message) override {
    Item& item = items_[message["item"]];
    if (message.contains("result")) return finish(item, message["result"]);
    current_ = &item;
    has_searched_ = true;
    item.notes = message["notes"];
    item.deadline = message["deadline"];
  }

  bool blame(const Death& death) override {
    constexpr int most_deaths = 16;
    if (current_ == nullptr) return false;
    Item& item = *current_;
    if (!item.notes.blame(death)) {
      const std::string when = death.step.is_null() ? "" : "under the default schedule, ";
      finish(item, {{"status", "failed"}, {"error", when + death.reason}});
      return true;
    }
    // Waiting for a candidate that hangs is not searching.
    budget_ += death.seconds;
    item.deadline = item.deadline.value_or(0) + death.seconds;
    if (++item.deaths < most_deaths) return true;
    for (const std::string& name : item.notes.waiting) std::erase(item.notes.tried, name);
    item.notes.waiting.clear();
    item.deadline = 0;
    return true;
  }

  void finish(Item& item, const Json& result) {
    current_ = nullptr;
    item.result = result;
    item.result["entry"] = item.op.position;
    item.result["place"] = item.op.place;
    item.result["candidates"] = result["status"] == "kept" ? 0 : item.notes.tried.size();
    item.result["rejected"] = Json::array();
    for (const auto& [name, reason] : item.notes.rejected) {
      item.result["rejected"].push_back({{"schedule", name}, {"reason", reason}});
      warn(fmt::format("{}: {} is rejected: {:.300}", item.op.place, name, reason));
    }
    if (result.contains("error")) complain(item.op.place, result["error"].get<std::string>());
    if (result["status"] == "tuned" || result["status"] == "default") {
      fmt::print(stderr, "{} ({}): {:.2f} times as fast; {} ops to go\n", item.op.place,
                 item.op.descriptor.value().type(), result["gain"].get<double>(), open_items());
    }
  }

  void print_table() const {
    constexpr std::string_view row = "{:>5}  {:<16} {:<8} {:>11} {:>11} {:>6} {:>6}  {}\n";
    fmt::print("{}\n", device().name);
    fmt::print(row, "entry", "op", "status", "default us", "tuned us", "gain", "tried", "schedule");
    for (const Item& item : items_) {
      const auto number = [&](const char* key, int digits) {
        return item.result.contains(key) ? fmt::format("{:.{}f}", item.result[key].get<double>(), digits)
                                         : "";
      };
      fmt::print(row, item.op.position, item.op.descriptor ? item.op.descriptor->type() : "",
                 item.result["status"].get<std::string>(), number("default_us", 1), number("us", 1),
                 number("gain", 2), number("candidates", 0), item.result.value("schedule", ""));
    }
  }

  int report() const {
    std::map<std::string, int> counts;
    Json results = Json::array();
    double logs = 0;
    int unfinished = 0;
    for (const Item& item : items_) {
      results.push_back(item.result);
      ++counts[item.result["status"]];
      unfinished += item.result.value("finished", true) ? 0 : 1;
      logs += std::log(item.result.value("gain", 1.0));
    }
    const int timed = counts["tuned"] + counts["default"] + counts["kept"];
    const double gain = std::exp(logs / std::max(timed, 1));
    if (counts["skipped"] + unfinished > 0) {
      warn(
          fmt::format("the budget of {:.3g} s ran out, after {:.1f} s; ops skipped: {}, searches cut short: "
                      "{}. Another run takes those up",
                      budget_, watch_.seconds(), counts["skipped"], unfinished));
    }
    if (common_.json) {
      print_json(
          {{"device", device().name}, {"gain", gain}, {"seconds", watch_.seconds()}, {"results", results}});
    } else if (timed > 0) {
      print_table();
      fmt::print("{:.2f} times as fast in the geometric mean, after {:.0f} s\n", gain, watch_.seconds());
    }
    return counts["invalid"] > 0 ? exit_bad_input : counts["failed"] > 0 ? exit_failed : 0;
  }

  const CommonArguments& common_;
  const TuneArguments& arguments_;
  const RuntimeOptions options_;
  std::vector<Item> items_;
  Item* current_ = nullptr;
  detail::Stopwatch watch_;
  double budget_ = 0;
  bool has_searched_ = false;
};

}  // namespace

int tune(const CommonArguments& common, const TuneArguments& arguments) {
  return Tuner(common, arguments).run();
}

}  // namespace kiln::tools
