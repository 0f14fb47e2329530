#include "generator/json/wiring.h"

#include <nlohmann/json.hpp>

#include "generator/base/arithmetic.h"
#include "generator/base/names.h"
#include "generator/json/descriptor_reader.h"

namespace kiln {
namespace {

constexpr int no_producer = -1;

/// A lone name counts as a list of one.
std::vector<std::string> read_names(Fields& fields, std::string_view key) {
  const Json* list = fields.find_list(key);
  if (list == nullptr) return {};
  if (!list->is_array() && !list->is_string())
    refuse_key(key, "{}: expected a list of names, found {}", key, describe(*list));
  std::vector<std::string> names;
  for (const Json& item : *list) {
    if (!item.is_string()) refuse_key(key, "{}: expected a name, found {}", key, describe(item));
    names.push_back(item.get<std::string>());
  }
  return names;
}

std::string read_label(const Json& object, std::size_t position) {
  Fields fields(object);
  require_beside_op_keys(fields, "type");
  const std::vector<std::string> outputs = read_names(fields, "out");
  return node_label(position, fields.text("type").value_or(""), fields.text("name").value_or(""),
                    outputs.empty() ? nullptr : outputs.data());
}

}  // namespace

int Wiring::define(const std::string& name, int producer) {
  const auto [entry, is_new] = numbers_.try_emplace(name, count_of(names_));
  if (!is_new) {
    const int earlier = producers_[entry->second];
    refuse("the name \"{}\" is taken by {}", excerpt(name),
           earlier == no_producer ? "an input" : nodes_[earlier].label);
  }
  names_.push_back(name);
  producers_.push_back(producer);
  return entry->second;
}

int Wiring::add_input(const std::string& name) {
  return define(name, no_producer);
}

int Wiring::find(const std::string& name) const {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  auto near =
      std::ranges::find_if(names_, [&](const std::string& known) { return is_same_name(name, known); });
  if (near == names_.end()) {
    near = std::ranges::find_if(
        names_, [&](const std::string& known) { return known.size() > 3 && is_near(name, excerpt(known)); });
  }
  refuse("unknown name \"{}\"; {}", excerpt(name),
         near == names_.end() ? "no input or node makes it"
                              : fmt::format("did you mean \"{}\"?", excerpt(*near)));
}

void Wiring::add_nodes(const Json& list) {
  if (!list.is_array()) refuse_key("nodes", "nodes: expected a list, found {}", describe(list));
  for (const Json& object : list) {
    Node& node = nodes_.emplace_back(Node{nodes_.size(), fmt::format("node {}", nodes_.size()), {}, {}});
    node.label = node.blame([&] { return read_label(object, node.position); });
    node.blame([&] {
      Fields fields(object);
      require_beside_op_keys(fields, "out");
      for (const std::string& name : read_names(fields, "out"))
        node.outputs.push_back(at_key("out", [&] { return define(name, count_of(nodes_) - 1); }));
    });
  }
  for (Node& node : nodes_) {
    node.blame([&] {
      Fields fields(list[node.position]);
      for (const std::string& name : read_names(fields, "in"))
        node.inputs.push_back(at_key("in", [&] { return find(name); }));
    });
  }
  sort_nodes();
}

void Wiring::sort_nodes() {
  enum class Mark { waiting, open, done };
  struct Visit {
    int node;
    std::size_t next_input;
  };
  std::vector<Mark> marks(nodes_.size());
  std::vector<Node> sorted;
  std::vector<Visit> path;
  for (int start = 0; start < count_of(nodes_); ++start) {
    if (marks[start] == Mark::waiting) path.push_back({start, 0});
    while (!path.empty()) {
      const int current = path.back().node;
      Node& node = nodes_[current];
      marks[current] = Mark::open;
      if (path.back().next_input == node.inputs.size()) {
        marks[current] = Mark::done;
        sorted.push_back(std::move(node));
        path.pop_back();
        continue;
      }
      const int value = node.inputs[path.back().next_input++];
      const int producer = producers_[value];
      if (producer == no_producer || marks[producer] == Mark::done) continue;
      if (marks[producer] == Mark::open) {
        node.blame([&] {
          refuse("is part of a cycle: it reads \"{}\", which depends on its own result",
                 excerpt(names_[value]));
        });
      }
      path.push_back({producer, 0});
    }
  }
  nodes_ = std::move(sorted);
}

}  // namespace kiln
