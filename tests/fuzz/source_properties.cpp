#include "tests/fuzz/source_properties.h"

#include <algorithm>

#include "generator/drawing.h"
#include "generator/emit/text.h"
#include "generator/generate.h"
#include "tests/fuzz/target.h"
#include "tests/support/random_case.h"

namespace kiln::fuzz {
namespace {

void check_source_text(const std::string& source) {
  require(source.find("\\\n") == std::string::npos && source.find("?\?/\n") == std::string::npos &&
              source.find_first_of(std::string_view("\r\0", 2)) == std::string::npos,
          "each comment ends where its line does");
  const std::string code = emit::without_comments(source);
  require(code.find(planted_mark) == std::string::npos, "no name becomes code");
  require(code.find("${") == std::string::npos, "every template is filled");
  for (const std::string_view pair : {"{}", "()", "[]"})
    require(std::ranges::count(code, pair[0]) == std::ranges::count(code, pair[1]), "brackets are closed");
}

void check_drawing(const std::string& drawing) {
  std::string code;
  bool is_quoted = false;
  for (std::size_t at = 0; at < drawing.size(); ++at) {
    if (drawing[at] == '"') is_quoted = !is_quoted;
    if (!is_quoted) code += drawing[at];
    if (is_quoted && drawing[at] == '\\') ++at;
  }
  require(!is_quoted && code.find(planted_mark) == std::string::npos, "a drawing has names only in labels");
}

void check_launches(const Generated& generated, const Target& target) {
  for (const Launch& launch : generated.plan.launches) {
    require(launch.group_size >= 1 && launch.group_size <= target.max_group, "groups fit the device");
    require(!launch.groups.is_fixed() || launch.groups.number() >= 0, "no launch has a negative size");
    require(emit::mentions(generated.source, launch.kernel), "each launch has its kernel");
  }
  const std::string stored = to_json(generated.plan);
  const std::optional<LaunchPlan> read = parse_launch_plan(stored);
  require(read && to_json(*read) == stored, "a plan comes back from the cache as it was");
}

void check_binding(const Descriptor& descriptor, test::Dice& dice) {
  Sizes sizes;
  for (const std::string& name : descriptor.names())
    sizes[name] =
        dice.pick<std::int64_t>({0, 1, 2, 3, 8, 1000, std::int64_t{1} << 31, std::int64_t{1} << 62});
  succeeds([&] { require(descriptor.bind(sizes).names().empty(), "binding leaves no name"); });
}

}  // namespace

void check_through_source(const Descriptor& descriptor, std::uint64_t choice) {
  const Descriptor canonical = Descriptor::parse(descriptor.json());
  require(canonical.json() == descriptor.json(), "the canonical form is a fixed point");
  require(canonical.inputs() == descriptor.inputs() && canonical.outputs() == descriptor.outputs(),
          "the canonical form has the same tensors");

  test::Dice dice(choice);
  const Target& target = named_targets()[choice % named_targets().size()];
  const Schedule hint = dice.between(0, 2) == 0 ? dice.hint() : Schedule{};
  if (!descriptor.names().empty()) check_binding(descriptor, dice);
  const auto generated = unless_refused([&] { return generate(descriptor, target, hint); });
  if (!generated) return;
  check_source_text(generated->source);
  check_drawing(draw(descriptor, *generated));
  check_launches(*generated, target);
  if (dice.between(0, 3) > 0) return;
  require(emit::without_comments(generate(canonical, target, hint).source) ==
              emit::without_comments(generated->source),
          "descriptors with one key in the cache have the same code");
}

}  // namespace kiln::fuzz
