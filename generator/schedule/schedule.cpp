#include "generator/schedule/schedule.h"

#include <array>
#include <charconv>
#include <vector>

#include "generator/base/fail.h"
#include "generator/base/names.h"

namespace kiln {
namespace {

constexpr std::array<std::string_view, 5> skeleton_names{"any", "map", "tile", "reduce", "window"};
constexpr std::array<std::string_view, 9> keys{"vector", "group",  "items",   "lanes",   "span",
                                               "stage",  "stream", "shuffle", "skeleton"};
// In the order of `keys`.
constexpr std::array numbers{&Schedule::vector, &Schedule::group, &Schedule::items,  &Schedule::lanes,
                             &Schedule::span,   &Schedule::stage, &Schedule::stream, &Schedule::shuffle};

/// Tunings in caches of format 1 hold settings for skeletons that have since been joined.
bool migrate_format_1(std::string_view setting, Schedule& schedule) {
  if (setting == "skeleton=broadcast") schedule.stage = 2;
  if (setting == "skeleton=broadcast" || setting == "skeleton=serial_map" ||
      setting == "skeleton=general_map") {
    schedule.skeleton = Skeleton::map;
    return true;
  }
  for (const std::string_view old : {"row", "column", "serial_row", "serial_column", "general"}) {
    if (setting != fmt::format("skeleton={}_reduce", old)) continue;
    schedule.skeleton = Skeleton::reduce;
    return true;
  }
  return setting.starts_with("split=");
}

}  // namespace

std::string_view name_of(Skeleton skeleton) {
  return skeleton_names[static_cast<std::size_t>(skeleton)];
}

std::string to_string(const Schedule& schedule) {
  std::string text = fmt::format("skeleton={}", name_of(schedule.skeleton));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (schedule.*numbers[i] != 0) text += fmt::format(",{}={}", keys[i], schedule.*numbers[i]);
  }
  return text;
}

Schedule parse_schedule(std::string_view text) {
  constexpr std::int64_t largest = 1 << 24;
  Schedule schedule;
  while (!text.empty()) {
    const std::string_view setting = text.substr(0, text.find(','));
    text.remove_prefix(std::min(setting.size() + 1, text.size()));
    const std::size_t equals = setting.find('=');
    if (equals == std::string_view::npos)
      refuse("schedule: expected key=value, found \"{}\"", excerpt(setting));
    if (migrate_format_1(setting, schedule)) continue;
    const std::size_t key = find_name("schedule key", setting.substr(0, equals), {keys.begin(), keys.end()});
    const std::string_view value = setting.substr(equals + 1);
    if (key == numbers.size()) {
      schedule.skeleton =
          static_cast<Skeleton>(find_name("skeleton", value, {skeleton_names.begin(), skeleton_names.end()}));
      continue;
    }
    std::int64_t& number = schedule.*numbers[key];
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    if (error != std::errc() || end != value.end() || number < 0 || number > largest) {
      refuse("schedule: {} must be a whole number from 0 to {}, not \"{}\"", keys[key], largest,
             excerpt(value));
    }
  }
  return schedule;
}

std::string to_string(const std::vector<Schedule>& schedules) {
  std::string text;
  for (const Schedule& schedule : schedules) text += (text.empty() ? "" : ";") + to_string(schedule);
  return text;
}

std::vector<Schedule> parse_schedules(std::string_view text) {
  std::vector<Schedule> schedules;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(';'));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    schedules.push_back(parse_schedule(part));
  }
  return schedules;
}

}  // namespace kiln
