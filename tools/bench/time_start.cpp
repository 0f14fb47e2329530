// Starts as an application does: gets a plan for each op of a manifest, in turn, and prints the times as
// JSON. With --together, it asks for all at once.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>

#include <kiln/kiln.h>

int main(int argc, char** argv) try {
  const bool is_together = argc == 3 && std::string_view(argv[2]) == "--together";
  if (argc != 2 && !is_together) {
    std::fputs("usage: time-start MANIFEST [--together]\n", stderr);
    return 2;
  }
  const std::vector<kiln::Descriptor> ops =
      kiln::parse_manifest((std::ostringstream() << std::ifstream(argv[1]).rdbuf()).str());
  kiln::Runtime runtime;

  const auto start = std::chrono::steady_clock::now();
  if (is_together) {
    for (const kiln::PlanFuture& plan : runtime.compile_all(ops)) plan.get();
  } else {
    for (const kiln::Descriptor& op : ops) runtime.compile(op);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  const kiln::Counters counters = runtime.counters();
  std::printf(R"({"device": "%s", "seconds": %g, "load_seconds": %g, "compiled": %llu, "cache_misses": %llu})"
              "\n",
              runtime.device().name.c_str(), time.count(), counters.load_seconds,
              static_cast<unsigned long long>(counters.compiled),
              static_cast<unsigned long long>(counters.cache_misses));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "time-start: %s\n", error.what());
  return 1;
}
