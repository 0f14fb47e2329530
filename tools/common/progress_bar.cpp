#include "tools/common/progress_bar.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>

#include <fmt/format.h>

namespace kiln::tools {
namespace {

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

}  // namespace

ProgressBar::ProgressBar(std::size_t ops) : is_shown_(can_redraw()), ops_(ops) {
  draw();
}

void ProgressBar::advance() {
  ops_done_ = std::min(ops_done_ + 1, ops_);
  draw();
}

void ProgressBar::set_kernels(std::size_t done, std::size_t total) {
  kernels_done_ = done;
  kernels_ = total;
  draw();
}

void ProgressBar::say(std::string_view line) const {
  erase();
  fmt::print(stderr, "kiln: {}\n", line);
  draw();
}

void ProgressBar::draw() const {
  constexpr std::size_t width = 30;
  const bool is_compiling = kernels_done_ < kernels_;
  if (!is_shown_ || (ops_ == 0 && !is_compiling)) return;
  // The kernels in hand fill the room of one op.
  const std::size_t filled = width * ops_done_ + (is_compiling ? width * kernels_done_ / kernels_ : 0);
  fmt::print(stderr, "\r[{:<{}}] {}{}{:.0f} s\x1B[K",
             std::string(std::min(width, filled / std::max<std::size_t>(ops_, 1)), '#'), width,
             ops_ > 0 ? fmt::format("{}/{} ops, ", ops_done_, ops_) : "",
             is_compiling ? fmt::format("{}/{} kernels, ", kernels_done_, kernels_) : "", watch_.seconds());
}

void ProgressBar::erase() const {
  if (is_shown_) std::fputs("\r\x1B[K", stderr);
}

RuntimeOptions with_progress_bar(RuntimeOptions options) {
  struct Shared {
    std::mutex mutex;
    std::optional<ProgressBar> bar;
  };
  options.on_progress = [shared = std::make_shared<Shared>()](const CompileProgress& progress) {
    if (progress.in_background || progress.total < 2) return;
    const std::lock_guard lock(shared->mutex);
    if (progress.done == progress.total) return shared->bar.reset();
    (shared->bar ? *shared->bar : shared->bar.emplace()).set_kernels(progress.done, progress.total);
  };
  return options;
}

}  // namespace kiln::tools
