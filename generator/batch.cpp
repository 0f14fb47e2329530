#include "generator/batch.h"

#include <map>

#include <fmt/format.h>

#include "generator/emit/helpers.h"
#include "generator/emit/text.h"
#include "generator/kernel_names.h"

namespace kiln {
namespace {

std::string program_of(const Target& target, const std::string& helpers, const std::string& kernels) {
  return emit::fill(
      "program", {{"target", target.name}, {"descriptor", ""}, {"helpers", helpers}, {"kernels", kernels}});
}

}  // namespace

using emit::renamed;
using emit::Renames;

std::string comparable_code(const Generated& generated, std::string_view type) {
  std::string code = emit::without_comments(generated.source);
  for (std::size_t number = 0; number < generated.kernels.size(); ++number)
    rename_kernel(code, generated.kernels[number].name, fmt::format("{}_{}", type, number));
  return code;
}

void tag_kernels(Generated& generated, std::string_view tag) {
  Renames renames;
  for (emit::Definition& kernel : generated.kernels) {
    const std::string name = fmt::format("{}_{}", kernel.name, tag);
    rename_kernel(kernel.text, kernel.name, name);
    rename_kernel(generated.source, kernel.name, name);
    renames[kernel.name] = name;
    kernel.name = name;
  }
  for (Launch& launch : generated.plan.launches) launch.kernel = renames.at(launch.kernel);
}

std::string joined_source(const std::vector<const Generated*>& parts, const Target& target) {
  if (parts.size() == 1) return parts[0]->source;
  std::map<std::string, std::string> text_by_name;
  std::string helpers;
  std::string kernels;
  for (const Generated* part : parts) {
    // Two ops may have baked different numbers into helpers of one name.
    Renames renames;
    for (const emit::Definition& helper : part->helpers) {
      const std::string text = renamed(helper.text, renames);
      const auto [known, is_new] = text_by_name.try_emplace(helper.name, text);
      if (!is_new && known->second == text) continue;
      if (!is_new) renames[helper.name] = fmt::format("{}_in_{}", helper.name, part->kernels.at(0).name);
      helpers += renamed(text, renames);
    }
    for (const emit::Definition& kernel : part->kernels) kernels += renamed(kernel.text, renames) + "\n";
  }
  return program_of(target, helpers, kernels);
}

bool is_split(const Generated& generated) {
  return generated.kernels.size() > 16;
}

std::vector<std::string> split_sources(const Generated& generated, const Target& target) {
  // Smaller programs spread over more cores, but each has a fixed cost, which on PoCL is large.
  const std::size_t most_in_a_share = target.is_cpu ? 8 : 4;
  std::vector<std::string> sources((generated.kernels.size() + most_in_a_share - 1) / most_in_a_share);
  // Dealing in turn spreads a run of costly neighbours over all programs.
  for (std::size_t number = 0; number < generated.kernels.size(); ++number)
    sources[number % sources.size()] += generated.kernels[number].text + "\n";
  for (std::string& source : sources) {
    std::string helpers;
    for (const emit::Definition& helper : emit::called_by(source, generated.helpers)) helpers += helper.text;
    source = program_of(target, helpers, source);
  }
  return sources;
}

}  // namespace kiln
