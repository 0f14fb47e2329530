#include "tools/bench/command.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "generator/json/fields.h"
#include "runtime/tuning/sizes.h"
#include "tools/bench/baselines.h"
#include "tools/bench/bench_case.h"
#include "tools/bench/model_bench.h"
#include "tools/bench/named_extent.h"
#include "tools/common/files.h"
#include "tools/common/messages.h"

namespace kiln::tools {
namespace {

/// An entry of a manifest is a case that is named after its op and its position.
BenchCase read_case(const Json& entry, std::size_t position) {
  if (!entry.contains("descriptor") && entry.contains("type")) {
    const Descriptor descriptor = read_descriptor(entry);
    return {fmt::format("{}_{}", descriptor.type(), position), "", "", 0, descriptor, true};
  }
  Fields fields(entry);
  fields.expect({"name", "group", "size", "index_bound", "descriptor"});
  fields.refuse_unknown_keys();
  fields.require("name");
  fields.require("descriptor");
  return {fields.text("name").value_or(""), fields.text("group").value_or(""),
          fields.text("size").value_or(""), fields.integer("index_bound").value_or(0),
          read_listed_descriptor(entry)};
}

bool is_chosen(const BenchCase& bench_case, const BenchArguments& arguments) {
  return (arguments.group.empty() || is_same_name(bench_case.group, arguments.group)) &&
         (arguments.size.empty() || is_same_name(bench_case.size, arguments.size)) &&
         (arguments.names.empty() || std::ranges::count(arguments.names, bench_case.name) > 0);
}

std::vector<BenchCase> read_cases(std::string_view text, const BenchArguments& arguments) {
  std::vector<BenchCase> cases;
  std::vector<Descriptor> all;
  read_json_list(text, [&](const Json& entry) {
    BenchCase bench_case = read_case(entry, all.size() + 1);
    all.push_back(bench_case.descriptor);
    if (is_chosen(bench_case, arguments)) cases.push_back(std::move(bench_case));
  });
  for (BenchCase& bench_case : cases)
    bench_case.sizes =
        with_context(bench_case.name, [&] { return tuning::sample_sizes(bench_case.descriptor, all); });
  if (cases.empty()) refuse("no case matches the --group, --size and --name given");
  for (const std::string& name : arguments.names) {
    if (std::ranges::count(cases, name, &BenchCase::name) == 0) refuse("no case named \"{}\" matches", name);
  }
  return cases;
}

std::string gain_text(double default_us, double us) {
  return default_us > 0 ? fmt::format(" {:.2f} times as fast as the default", default_us / us) : "";
}

std::string rate_text(double operations, double us) {
  return operations > 0 ? fmt::format("{:.1f} G operations/s ", operations / us / 1000) : "";
}

void print_table(const Json& rows) {
  fmt::print("{}\n{:<26} {:<6} {:>10} {:>10} {:>8} {:>9} {:>8}\n", rows[0]["device"].get<std::string>(),
             "case", "size", "us", "copy us", "of copy", "x empty", "launches");
  std::map<std::string, std::vector<const Json*>> by_size;
  for (const Json& row : rows) {
    const double us = row["us"];
    const double copy_us = row["copy_us"];
    fmt::print("{:<26} {:<6} {:>10.1f} {:>10.1f} {:>8.2f} {:>9.3g} {:>8}  {}\n",
               row["name"].get<std::string>(), row["size"].get<std::string>(), us, copy_us, copy_us / us,
               us / row["empty_us"].get<double>(), row["launches"].get<int>(),
               rate_text(row["operations"], us) + row.value("schedule", "") +
                   gain_text(row.value("default_us", 0.0), us));
    by_size[row["size"]].push_back(&row);
  }
  for (const auto& [size, group] : by_size) {
    const auto mean = [&group = group](const char* key) {
      double logs = 0;
      for (const Json* row : group) logs += std::log((*row)[key].get<double>());
      return std::exp(logs / static_cast<double>(group.size()));
    };
    fmt::print("{:<26} {:<6} {:>10.1f} {:>10.1f} {:>8.2f} {:>9.3g}{}\n", "geometric mean", size, mean("us"),
               mean("copy_us"), mean("copy_us") / mean("us"), mean("us") / mean("empty_us"),
               gain_text(rows[0].contains("default_us") ? mean("default_us") : 0, mean("us")));
  }
}

/// Two times of each case that has them, and the second over the first.
void print_pairs(const Json& rows, const std::string& first, const std::string& second) {
  fmt::print("\n{:<26} {:<6} {:>10} {:>10} {:>8}\n", "case", "size", first + " us", second + " us", "ratio");
  for (const Json& row : rows) {
    if (!row.contains(first + "_us")) continue;
    const double first_us = row[first + "_us"];
    const double second_us = row[second + "_us"];
    fmt::print("{:<26} {:<6} {:>10.1f} {:>10.1f} {:>8.2f}  {}\n", row["name"].get<std::string>(),
               row["size"].get<std::string>(), first_us, second_us, second_us / first_us,
               row.value("schedule", ""));
  }
}

}  // namespace

int bench(const CommonArguments& common, const BenchArguments& arguments) {
  if (is_model_path(arguments.cases)) return bench_model(common, arguments);
  arguments.model.refuse_any();
  const std::vector<BenchCase> cases =
      parse_json_file(arguments.cases, [&](std::string_view text) { return read_cases(text, arguments); });
  const std::vector<std::string> schedules =
      arguments.schedules.empty() ? std::vector<std::string>{""} : arguments.schedules;
  for (const std::string& schedule : schedules) parse_schedule(schedule);

  Runtime runtime(common.runtime);
  const Action empty = empty_call(runtime);
  const PlainCopy copy = fastest_copy(runtime);
  const bool names_extent = arguments.names_batch || arguments.names_innermost;
  Json rows = Json::array();
  for (const BenchCase& bench_case : cases) {
    fmt::print(stderr, "measuring {} {}\n", bench_case.name, bench_case.size);
    with_context(bench_case.name, [&] {
      CaseRunner runner(runtime, bench_case, arguments.offset);
      for (const std::string& schedule : schedules) {
        const Measurement result =
            runner.measure(parse_schedule(schedule), empty, copy, arguments.beside_default);
        rows.push_back({{"name", bench_case.name},
                        {"group", bench_case.group},
                        {"size", bench_case.size},
                        {"device", runtime.device().name},
                        {"us", result.us},
                        {"copy_us", result.copy_us},
                        {"event_us", result.event_us},
                        {"empty_us", result.empty_us},
                        {"first_ms", result.first_ms},
                        {"compiled", result.compiled},
                        {"launches", result.launches},
                        {"bytes", runner.traffic_bytes()},
                        {"output_bytes", runner.output_bytes()},
                        {"operations", runner.operations()},
                        {"workspace_bytes", result.workspace_bytes}});
        if (arguments.beside_default) rows.back()["default_us"] = result.default_us;
        if (!schedule.empty()) rows.back()["schedule"] = schedule;
        if (arguments.beside_unfused && bench_case.descriptor.type() == "graph") {
          const auto [fused_us, unfused_us] = runner.measure_beside_unfused();
          rows.back().update({{"fused_us", fused_us}, {"unfused_us", unfused_us}});
        }
        if (!names_extent) continue;
        const auto [baked_us, named_us] = runner.measure_beside(
            with_named_extent(bench_case.descriptor.bind(bench_case.sizes), arguments.names_innermost),
            parse_schedule(schedule));
        rows.back().update({{"baked_us", baked_us}, {"named_us", named_us}});
      }
    });
  }

  common.json ? print_json(rows) : print_table(rows);
  if (names_extent && !common.json) print_pairs(rows, "baked", "named");
  if (arguments.beside_unfused && !common.json) print_pairs(rows, "unfused", "fused");
  return 0;
}

}  // namespace kiln::tools
