// How a graph's nodes are joined by names, apart from what they compute.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "generator/base/key_path.h"
#include "generator/json/fields.h"

namespace kiln {

/// Numbers the values: the inputs, and then each node's outputs. Errors name the node.
class Wiring {
 public:
  struct Node {
    std::size_t position;
    std::string label;
    std::vector<int> inputs;
    std::vector<int> outputs;

    template <typename Action>
    decltype(auto) blame(Action&& action) const {
      return within({"nodes", position}, label, std::forward<Action>(action));
    }
  };

  /// Refuses a name that is taken.
  int add_input(const std::string& name);
  /// Refuses an unknown name and a cycle.
  void add_nodes(const Json& list);

  /// Each comes after those that it reads, and else in the order given.
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<std::string>& names() const { return names_; }
  int find(const std::string& name) const;

 private:
  int define(const std::string& name, int producer);
  void sort_nodes();

  std::vector<std::string> names_;
  std::vector<int> producers_;
  std::unordered_map<std::string, int> numbers_;
  std::vector<Node> nodes_;
};

}  // namespace kiln
