#include "tools/deploy/interrupts.h"

#include <csignal>
#include <initializer_list>

#include "cache/crash_marks.h"

namespace kiln::tools {
namespace {

void end_without_marks(int number) {
  cache::CrashMarks::withdraw_all();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void withdraw_crash_marks_on_interrupt() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that was ignored, as under nohup, stays so.
    if (std::signal(number, end_without_marks) == SIG_IGN)
      std::signal(number, SIG_IGN);  // NOLINT(performance-no-int-to-ptr)
  }
}

}  // namespace kiln::tools
