// Tuning, and its results.
#include "runtime/bindings/c/boundary.h"
#include "runtime/bindings/c/handles.h"

namespace kiln::c {
namespace {

std::vector<std::string> rejection_lines(const std::vector<TuneResult>& results) {
  std::vector<std::string> texts;
  for (const TuneResult& result : results) {
    std::string& text = texts.emplace_back();
    for (const auto& [schedule, reason] : result.rejected) text += fmt::format("{}: {}\n", schedule, reason);
  }
  return texts;
}

/// They point into both arguments.
std::vector<kiln_tune_result> result_views(const std::vector<TuneResult>& results,
                                           const std::vector<std::string>& rejected) {
  static_assert(static_cast<int>(TuneResult::Status::failed) == KILN_TUNE_FAILED);
  std::vector<kiln_tune_result> views;
  views.reserve(results.size());
  for (const TuneResult& result : results) {
    views.push_back({static_cast<kiln_tune_status>(result.status), result.is_finished, result.default_us,
                     result.us, result.schedule.c_str(), result.candidates, rejected[views.size()].c_str(),
                     result.error.c_str()});
  }
  return views;
}

}  // namespace
}  // namespace kiln::c

using namespace kiln::c;

struct kiln_tuning {
  std::vector<kiln::TuneResult> value;
  std::vector<std::string> rejected = rejection_lines(value);
  std::vector<kiln_tune_result> views = result_views(value, rejected);
};

kiln_status kiln_runtime_tune(kiln_runtime* runtime, kiln_descriptor* const* descriptors, size_t count,
                              const kiln_tune_options* options, kiln_tuning** tuning) {
  return give(tuning, "tuning", [&] {
    const kiln_tune_options given = read_struct(options, "options");
    return kiln::tune(
        required(runtime, "runtime").value, values_of(descriptors, count, "descriptors"),
        {std::chrono::duration<double>(given.budget_seconds), from_c(given.sizes, given.size_count),
         given.again != 0, [&] { return given.is_cancelled != nullptr && given.is_cancelled(given.user); }});
  });
}

const kiln_tune_result* kiln_tuning_at(const kiln_tuning* tuning, size_t index) {
  return tuning != nullptr && index < tuning->views.size() ? &tuning->views[index] : nullptr;
}

void kiln_tuning_release(kiln_tuning* tuning) {
  delete tuning;
}
