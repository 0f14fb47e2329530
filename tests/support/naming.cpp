#include "tests/support/naming.h"

#include <fmt/format.h>

namespace kiln::test {
namespace {

using Pointer = nlohmann::json::json_pointer;

bool holds(const nlohmann::json& list, int number) {
  return std::find(list.begin(), list.end(), number) != list.end();
}

}  // namespace

Naming::Naming(const RandomCase& drawn, Dice& dice)
    : drawn_(drawn),
      json_(nlohmann::json::parse(drawn.json)),
      has_views_(drawn.json.find("strides") != std::string::npos) {
  for (nlohmann::json& output : json_["outputs"]) {
    if (output.is_object()) output.erase("dims");
  }
  // Fixed sizes would pin the split axis.
  if (json_.contains("sizes") && !holds(json_["sizes"], -1))
    json_["sizes"][dice.between(0, std::ssize(json_["sizes"]) - 1)] = -1;
  name_input_dims(dice);
  name_attributes(Pointer(), dice);
  for (std::size_t node = 0; json_.contains("nodes") && node < json_["nodes"].size(); ++node)
    name_attributes(Pointer("/nodes") / node, dice);
}

void Naming::name_input_dims(Dice& dice) {
  constexpr std::size_t most_names = 6;
  std::map<std::int64_t, bool> is_named;
  for (std::size_t input = 0; input < json_["inputs"].size(); ++input) {
    const Pointer dims = Pointer("/inputs") / input / "dims";
    for (std::size_t axis = 0; axis < json_[dims].size(); ++axis) {
      const std::int64_t extent = json_[dims / axis];
      // An extent of 1 is often there to broadcast, which a name does not.
      if (!is_named.try_emplace(extent, dice.between(0, extent == 1 ? 7 : 1) == 0).first->second) continue;
      if (own_sizes_.size() < most_names && (!by_extent_.contains(extent) || dice.between(0, 7) == 0)) {
        const std::int64_t rest = std::min(extent, dice.pick<std::int64_t>({0, 0, 0, 0, 1, 16}));
        std::int64_t factor = dice.pick({1, 1, 1, 2, 4, 16});
        while ((extent - rest) % factor != 0) factor /= 2;
        const std::string name = fmt::format("{}{}", dice.pick({"a", "z"}), own_sizes_.size());
        own_sizes_[name] = (extent - rest) / factor;
        by_extent_.insert_or_assign(extent, Use{Pointer(), name, factor, rest});
      }
      if (by_extent_.contains(extent)) uses_.emplace_back(by_extent_.at(extent)).place = dims / axis;
    }
  }
}

void Naming::name_attributes(const Pointer& node, Dice& dice) {
  for (const char* key : {"shape", "starts", "ends", "sizes", "repeats", "dims"}) {
    for (std::size_t i = 0; json_.contains(node / key) && i < json_[node / key].size(); ++i) {
      const auto use = by_extent_.find(json_[node / key / i]);
      const bool copies = json_[node / key / i] == 0 && key == std::string("shape");
      if (use == by_extent_.end() || copies || dice.between(0, 7) == 0) continue;
      uses_.emplace_back(use->second).place = node / key / i;
      // A name that comes to 0 means 0.
      if (json_[node / "type"] == "reshape" && !holds(json_[node / key], 0))
        json_[node / "allow_zero"] = true;
    }
  }
}

std::string Naming::named_json() const {
  nlohmann::json named = json_;
  for (const Use& use : uses_) named[use.place] = fmt::format("{}*{} + {}", use.factor, use.name, use.rest);
  return named.dump();
}

Sizes Naming::other_sizes(Dice& dice) const {
  Sizes sizes = own_sizes_;
  for (auto& [name, size] : sizes) {
    // Strides leave room for no more.
    const std::int64_t most = has_views_ ? size : size + 1 + size / 2;
    size =
        std::min(most, dice.pick<std::int64_t>({0, 1, size, dice.between(0, most), dice.between(0, most)}));
  }
  // An empty tensor's other extents may be so large that it can have no elements.
  constexpr double most_elements = 1 << 26;
  const nlohmann::json baked = with_numbers(sizes);
  for (const nlohmann::json& input : baked["inputs"]) {
    double elements = 1;
    for (const nlohmann::json& extent : input["dims"]) elements *= extent.get<double>();
    if (elements > most_elements) return own_sizes_;
  }
  return sizes;
}

nlohmann::json Naming::with_numbers(const Sizes& sizes) const {
  nlohmann::json baked = json_;
  for (const Use& use : uses_) baked[use.place] = use.factor * sizes.at(use.name) + use.rest;
  return baked;
}

RandomCase Naming::at(const Sizes& sizes) const {
  const nlohmann::json baked = with_numbers(sizes);
  RandomCase result{baked.dump(), {}};
  for (const nlohmann::json& input : baked["inputs"]) {
    const TensorType type{parse_dtype(input["dtype"].get<std::string>()), input["dims"]};
    const reference::Bytes& own = drawn_.inputs[result.inputs.size()];
    reference::Bytes& array = result.inputs.emplace_back(type.span_bytes());
    for (std::size_t i = 0; i < array.size() && !own.empty(); ++i) array[i] = own[i % own.size()];
  }
  return result;
}

}  // namespace kiln::test
