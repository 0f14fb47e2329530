#pragma once

#include <cstddef>
#include <string_view>

#include "runtime/core/stopwatch.h"

namespace kiln::tools {

/// One line on standard error that is drawn over, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void advance();
  /// Prints a line that stays, terminal or not.
  void say(std::string_view line) const;

 private:
  void draw() const;
  void erase() const;

  bool is_shown_;
  std::size_t total_;
  std::size_t done_ = 0;
  detail::Stopwatch watch_;
};

}  // namespace kiln::tools
