#include "tools/cli/command_line.h"
#include "tools/cli/flags.h"
#include "tools/common/program.h"
#include "tools/deploy/interrupts.h"

int main(int argc, char** argv) {
  using namespace kiln::tools;
  return run_program("kiln", [&] {
#ifdef KILN_HAS_OPENCL
    withdraw_crash_marks_on_interrupt();
#endif
    CommandLine line;
    add_running_commands(line);
    add_kernel_commands(line);
    add_bench_command(line);
    return line.run(argc, argv);
  });
}
