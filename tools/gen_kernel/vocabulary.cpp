#include "tools/gen_kernel/vocabulary.h"

#include <algorithm>

#include <fmt/format.h>

#include "generator/schedule/target.h"
#include "tools/gen_kernel/descriptor_flags.h"

namespace kiln::tools {
namespace {

std::vector<const OpDefinition*> single_ops() {
  std::vector<const OpDefinition*> ops = all_ops();
  std::erase_if(ops, [](const OpDefinition* op) { return op->family == OpFamily::source; });
  return ops;
}

std::vector<Offer> op_offers() {
  std::vector<Offer> offers;
  for (const OpDefinition* op : single_ops()) offers.push_back({std::string(op->name)});
  return offers;
}

std::vector<Offer> target_offers() {
  std::vector<Offer> offers;
  for (const Target& target : named_targets()) offers.push_back({target.name});
  return offers;
}

std::vector<Offer> dtype_offers(std::string_view ending) {
  std::vector<Offer> offers;
  for (int i = 0; i <= static_cast<int>(DType::f64); ++i)
    offers.push_back({fmt::format("{}{}", name_of(static_cast<DType>(i)), ending)});
  return offers;
}

}  // namespace

std::string type_name_of(std::string_view key) {
  if (key == "dim_order") return "outermost_first|innermost_first";
  std::vector<std::string_view> choices;
  for (const Attribute* attribute : attributes_named(key)) {
    if (attribute->kind == Attribute::Kind::dtype) return "DTYPE";
    for (const std::string_view choice : attribute->choices) {
      if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
    }
  }
  return choices.empty() ? "VALUE" : fmt::format("{}", fmt::join(choices, "|"));
}

std::string purpose_of(std::string_view key) {
  constexpr std::size_t most_listed = 5;
  std::vector<std::string_view> ops;
  for (const OpDefinition* op : single_ops()) {
    if (key == "dim_order" ? op->family == OpFamily::core
                           : std::ranges::count(op->attributes, key, &Attribute::name) > 0)
      ops.push_back(op->name);
  }
  if (ops.empty()) return "Of a lone input, in place of --input";
  const bool has_more = ops.size() > most_listed;
  if (has_more) ops.resize(most_listed);
  return fmt::format("For {}{}", fmt::join(ops, ", "), has_more ? " and more" : "");
}

Vocabulary descriptor_vocabulary() {
  return {{"OP", [](std::string_view /*typed*/) { return op_offers(); }},
          {"TARGET", [](std::string_view /*typed*/) { return target_offers(); }},
          {"DTYPE", [](std::string_view /*typed*/) { return dtype_offers(""); }},
          {"TENSOR", [](std::string_view /*typed*/) { return dtype_offers(":"); }}};
}

}  // namespace kiln::tools
