// From a descriptor's text to its source.
#include <kiln/descriptor.h>

#include <nlohmann/json.hpp>

#include "generator/base/encoding.h"
#include "generator/descriptor/state.h"
#include "generator/ops/ops.h"
#include "tests/fuzz/json_mutation.h"
#include "tests/fuzz/source_properties.h"
#include "tests/fuzz/target.h"
#include "tests/support/naming.h"

namespace kiln::fuzz {
namespace {

std::vector<std::string> descriptor_seeds() {
  std::vector<std::string> seeds{
      R"({"type":"ReduceMax","axis":"1","keepdims":true,"dims":[5,3.0],"dtype":"half","dim_order":"innermost_first"})",
      R"({"type":"split_v","axis":-1,"sizes":[2,-1],"dims":[3,"a + 2"],"dtype":"QASYMM8","scale":0.5,"zero_point":3})"};
  for (int seed = 0; seed < 150; ++seed) {
    test::Dice dice(seed);
    const test::RandomCase drawn = seed % 5 == 0  ? test::random_core_op(dice)
                                   : seed % 5 < 3 ? test::random_op(dice)
                                                  : test::random_graph(dice);
    constexpr std::size_t longest = 3000;
    if (drawn.json.size() > longest) continue;
    const std::string named = test::Naming(drawn, dice).named_json();
    seeds.push_back(seed % 3 == 0 && validate(named) ? named : drawn.json);
  }
  return seeds;
}

std::vector<std::string> descriptor_words() {
  std::vector<std::string> words{"graph",  "nodes",   "in",      "out",          "name",       "inputs",
                                 "output", "outputs", "strides", "scale",        "zero_point", "dtype",
                                 "dims",   "nan",     "-inf",    "1e999",        "/*",         "*/",
                                 "//",     "\r\n",    "\\u0000", "\xef\xbb\xbf", "\xff\xfe"};
  for (int dtype = 0; dtype <= static_cast<int>(DType::f64); ++dtype)
    words.emplace_back(name_of(static_cast<DType>(dtype)));
  for (const OpDefinition* op : all_ops()) {
    words.emplace_back(op->name);
    for (const Attribute& attribute : op->attributes) words.emplace_back(attribute.name);
  }
  return words;
}

std::string mutate_descriptor(const std::string& text, Mutator& mutator) {
  if (mutator.one_in(100)) {
    std::string utf16 = "\xff\xfe";
    for (const char letter : text) utf16 += {letter, '\0'};
    return utf16;
  }
  // JSON Lines, of which the first may be cut short.
  if (mutator.one_in(50)) return text.substr(0, mutator.below(2 * text.size() + 1)) + '\n' + mutator.donor();
  return mutate_json(text, mutator.donor(), mutator);
}

void check_message(const Error& error) {
  const std::string_view message = error.what();
  require(message.find_first_of("\r\n") == message.npos, "a message is one line");
  require(is_utf8(message), "a message is UTF-8");
}

void check_json(const std::string& text) {
  const auto value = unless_refused([&] { return parse_json(text); });
  if (!value) return;
  const Json strict = Json::parse(text, nullptr, false);
  require(strict.is_discarded() || strict == *value, "strict JSON means what it does to the JSON library");
}

bool check_descriptor(const std::string& text) {
  check_json(text);
  const auto descriptor = unless_refused([&] { return Descriptor::parse(text); });
  if (!descriptor) {
    // As `kiln prewarm` reads, going on past each bad entry.
    succeeds([&] { read_json_list(text, read_listed_descriptor, check_message); });
    return false;
  }
  check_through_source(*descriptor, std::hash<std::string>()(text));
  return true;
}

}  // namespace

FuzzTarget descriptor_target() {
  return {"descriptor", descriptor_seeds(), descriptor_words(), mutate_descriptor, check_descriptor};
}

}  // namespace kiln::fuzz
