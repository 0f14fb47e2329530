#include "runtime/tuning/sizes.h"

#include <algorithm>
#include <optional>
#include <set>

#include "generator/base/fail.h"
#include "generator/descriptor/state.h"
#include "runtime/reference/random_inputs.h"

namespace kiln::tuning {
namespace {

constexpr std::int64_t affordable_bytes = 32 << 20;

std::optional<Descriptor> bound_if_suited(const Descriptor& descriptor, const Sizes& sizes) {
  try {
    return descriptor.bind(sizes);
  } catch (const Error&) {
    // The op may ask for a least size, or for a multiple.
    return std::nullopt;
  }
}

std::optional<std::int64_t> bytes_at(const Descriptor& named, const Sizes& sizes) {
  const std::optional<Descriptor> bound = bound_if_suited(named, sizes);
  return bound ? std::optional(tensor_bytes(*bound)) : std::nullopt;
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
  std::int64_t best_bytes = 0;
  for (const Descriptor& baked : manifest) {
    const std::optional<Sizes> sizes = sizes_that_give(named, baked);
    const std::int64_t bytes = sizes ? bytes_at(named, under_given(*sizes)).value_or(0) : 0;
    if (bytes <= best_bytes) continue;
    best = under_given(*sizes);
    best_bytes = bytes;
  }
  if (!best.empty()) return best;

  // Small values serve an op of many names, and large ones with many factors an op that is hard to suit.
  for (const std::int64_t value : {128, 120, 32, 24, 8, 6, 4, 2, 1, 1024, 5040, 65536, 720720}) {
    Sizes sizes = given;
    for (const std::string& name : named.names()) sizes.emplace(name, value);
    const std::optional<std::int64_t> bytes = bytes_at(named, sizes);
    if (bytes && *bytes <= affordable_bytes) return sizes;
    if (!bytes || (!best.empty() && *bytes >= best_bytes)) continue;
    best = sizes;
    best_bytes = *bytes;
  }
  if (!best.empty()) return best;
  const auto open =
      std::ranges::find_if(named.names(), [&](const std::string& name) { return !given.contains(name); });
  refuse("no usual size suits it, so it needs a value for \"{}\"", *open);
}

bool has_anonymous_names(const Descriptor& descriptor) {
  return descriptor.names() == anonymous(descriptor).names();
}

std::string sizes_text(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes)
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  return text;
}

std::vector<Sizes> awkward_sizes(const Descriptor& descriptor, const Sizes& usual) {
  std::set<Sizes> found;
  const auto consider = [&](const Sizes& sizes) {
    if (sizes != usual && bound_if_suited(descriptor, sizes)) found.insert(sizes);
  };
  for (const std::int64_t small : {0, 1, 3, 37}) {
    Sizes all = usual;
    for (auto& [name, value] : all) {
      value = std::min(small, value + 1);
      // One at a time too, since a formula may set one name against another.
      Sizes one = usual;
      one[name] = value;
      if (small == 1) consider(one);
    }
    if (!all.empty()) consider(all);
  }
  return {found.begin(), found.end()};
}

std::int64_t tensor_bytes(const Descriptor& descriptor) {
  std::int64_t bytes = 0;
  for (const auto* types : {&descriptor.inputs(), &descriptor.outputs()}) {
    for (const TensorType& type : *types) bytes += reference::dense_bytes(type);
  }
  return bytes;
}

std::optional<Sizes> distant_sizes(const Descriptor& descriptor, const Sizes& usual) {
  for (const double factor : {1024.0, 256.0, 64.0, 16.0, 4.0, 0.125}) {
    for (const std::int64_t tail : {1, 0}) {
      Sizes sizes = usual;
      for (auto& [name, value] : sizes)
        value = static_cast<std::int64_t>(std::min(factor * static_cast<double>(value), 0x1p40)) + tail;
      const std::optional<Descriptor> bound =
          sizes == usual ? std::nullopt : bound_if_suited(descriptor, sizes);
      if (bound && (factor < 1 || tensor_bytes(*bound) <= affordable_bytes)) return sizes;
    }
  }
  return std::nullopt;
}

}  // namespace kiln::tuning
