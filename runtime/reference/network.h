// A descriptor as a list of nodes. A single op is a graph of one.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <kiln/descriptor.h>
#include <nlohmann/json.hpp>

namespace kiln::reference {

/// Values are numbered, with the graph's inputs first.
struct Node {
  std::string type;
  nlohmann::json attributes;
  std::vector<std::size_t> in;
  std::vector<std::size_t> out;

  /// The value that it takes as indices.
  std::optional<std::size_t> indices() const;
};

struct Network {
  /// `json` must be valid, in NumPy's order and with the manual's own spellings, as Descriptor::json() is.
  Network(const std::string& json, std::size_t input_count, std::size_t output_count);
  explicit Network(const Descriptor& descriptor)
      : Network(descriptor.json(), descriptor.inputs().size(), descriptor.outputs().size()) {}

  std::vector<Node> nodes;  ///< Each comes after those that it reads.
  std::vector<std::size_t> outputs;
  std::size_t value_count = 0;
};

/// The type of each value of the descriptor's network, as Kiln infers it.
std::vector<TensorType> value_types(const Descriptor& descriptor, const Network& network);

}  // namespace kiln::reference
