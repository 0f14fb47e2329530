#include "generator/schedule/target.h"

#include "generator/descriptor/names.h"

namespace kiln {

const std::vector<Target>& named_targets() {
  constexpr std::int64_t kib = 1024;
  static const std::vector<Target> targets{
      {"generic", false, 16, 256, 32 * kib, 1024},
      {"nvidia", false, 132, 1024, 48 * kib, 4352, true},
      {"mali", false, 8, 256, 32 * kib, 1024},
      {"cpu", true, 8, 1024, 32 * kib, 1024},
  };
  return targets;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : named_targets()) names.push_back(target.name);
  return named_targets()[find_name("target", name, names)];
}

}  // namespace kiln
