#pragma once

#include <cstddef>
#include <string_view>

#include <kiln/runtime.h>

#include "runtime/core/stopwatch.h"

namespace kiln::tools {

/// One line on standard error that is drawn over, if that is a terminal.
class ProgressBar {
 public:
  /// Without ops to count, it shows only kernels.
  explicit ProgressBar(std::size_t ops = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  /// Counts an op as done.
  void advance();
  /// Shows the kernels of the compiles in hand, until all are done.
  void set_kernels(std::size_t done, std::size_t total);
  /// Prints a line that stays, terminal or not.
  void say(std::string_view line) const;

 private:
  void draw() const;
  void erase() const;

  bool is_shown_;
  std::size_t ops_;
  std::size_t ops_done_ = 0;
  std::size_t kernels_ = 0;
  std::size_t kernels_done_ = 0;
  detail::Stopwatch watch_;
};

/// The options, with a bar for each compile of several kernels that the caller waits for.
RuntimeOptions with_progress_bar(RuntimeOptions options);

}  // namespace kiln::tools
