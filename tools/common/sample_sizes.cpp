#include "tools/common/sample_sizes.h"

#include <algorithm>
#include <optional>

#include "generator/base/fail.h"

namespace kiln::tools {
namespace {

/// Nothing if the sizes do not suit the op, which may ask for a least size or for a multiple.
std::optional<std::size_t> bytes_at(const Descriptor& named, const Sizes& sizes) {
  try {
    const Descriptor bound = named.bind(sizes);
    std::size_t bytes = 0;
    for (const auto* types : {&bound.inputs(), &bound.outputs()}) {
      for (const TensorType& type : *types) bytes += type.span_bytes();
    }
    return bytes;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The values that make `named` the very op `baked`, if there are any.
std::optional<Sizes> sizes_that_give(const Descriptor& named, const Descriptor& baked) {
  if (baked.type() != named.type() || !baked.names().empty()) return std::nullopt;
  try {
    Sizes sizes = named.sizes_of(baked.inputs());
    if (named.bind(sizes).json() == baked.json()) return sizes;
  } catch (const Error&) {
    // Its inputs do not fit.
  }
  return std::nullopt;
}

}  // namespace

Sizes sample_sizes(const Descriptor& named, const std::vector<Descriptor>& manifest, const Sizes& given) {
  if (given.size() == named.names().size()) return given;
  const auto under_given = [&](Sizes sizes) {
    for (const auto& [name, value] : given) sizes[name] = value;
    return sizes;
  };
  Sizes best;
  std::size_t best_bytes = 0;
  for (const Descriptor& baked : manifest) {
    const std::optional<Sizes> sizes = sizes_that_give(named, baked);
    const std::size_t bytes = sizes ? bytes_at(named, under_given(*sizes)).value_or(0) : 0;
    if (bytes <= best_bytes) continue;
    best = under_given(*sizes);
    best_bytes = bytes;
  }
  if (!best.empty()) return best;

  // Small values serve an op of many names, and large ones with many factors an op that is hard to suit.
  constexpr std::size_t affordable_bytes = 32 << 20;
  for (const std::int64_t value : {128, 120, 32, 24, 8, 6, 4, 2, 1, 1024, 5040, 65536, 720720}) {
    Sizes sizes = given;
    for (const std::string& name : named.names()) sizes.emplace(name, value);
    const std::optional<std::size_t> bytes = bytes_at(named, sizes);
    if (bytes && *bytes <= affordable_bytes) return sizes;
    if (!bytes || (!best.empty() && *bytes >= best_bytes)) continue;
    best = sizes;
    best_bytes = *bytes;
  }
  if (!best.empty()) return best;
  const auto open =
      std::ranges::find_if(named.names(), [&](const std::string& name) { return !given.contains(name); });
  refuse("no usual size suits it, so it needs a value for \"{0}\"; pass --dim {0}=N", *open);
}

}  // namespace kiln::tools
