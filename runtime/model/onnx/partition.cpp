#include "runtime/model/onnx/partition.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <set>
#include <utility>

#include "generator/base/arithmetic.h"

namespace kiln::importer {
namespace {

/// The graph of groups, grown a node at a time. A group goes by one of its nodes.
class Groups {
 public:
  explicit Groups(const std::vector<PartitionNode>& nodes)
      : nodes_(nodes), leaders_(nodes.size()), readers_(nodes.size()), visits_(nodes.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  int group_of(int node) {
    while (leaders_[node] != node) node = leaders_[node] = leaders_[leaders_[node]];
    return node;
  }

  void add(int node) {
    std::set<int> sources;
    for (const int producer : nodes_[node].producers) sources.insert(group_of(producer));
    for (const int source : sources) readers_[source].push_back(node);
    if (is_left_out(node)) return;
    for (const int source : sources) {
      if (!is_left_out(source) && (sources.size() == 1 || !has_detour(source, group_of(node))))
        merge(source, group_of(node));
    }
  }

  /// The groups that read from one, each once.
  const std::vector<int>& readers_of(int group) {
    std::vector<int>& readers = readers_[group];
    for (int& reader : readers) reader = group_of(reader);
    std::erase(readers, group);
    std::ranges::sort(readers);
    readers.erase(std::unique(readers.begin(), readers.end()), readers.end());
    return readers;
  }

 private:
  bool is_left_out(int node) const { return nodes_[node].is_left_out; }

  /// Whether a path leads from one group to the other through a third, which merging would make a cycle.
  bool has_detour(int from, int to) {
    ++search_;
    std::vector<int> reached = readers_of(from);
    std::erase(reached, to);
    // The newest readers first, as they are the nearest to `to`.
    while (!reached.empty()) {
      const int group = reached.back();
      reached.pop_back();
      if (group == to) return true;
      if (std::exchange(visits_[group], search_) == search_) continue;
      const std::vector<int>& readers = readers_of(group);
      reached.insert(reached.end(), readers.begin(), readers.end());
    }
    return false;
  }

  void merge(int kept, int joined) {
    if (readers_[kept].size() < readers_[joined].size()) readers_[kept].swap(readers_[joined]);
    readers_[kept].insert(readers_[kept].end(), readers_[joined].begin(), readers_[joined].end());
    readers_[joined] = {};
    leaders_[joined] = kept;
  }

  const std::vector<PartitionNode>& nodes_;
  std::vector<int> leaders_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> visits_;
  int search_ = 0;
};

}  // namespace

std::vector<std::vector<int>> partition(const std::vector<PartitionNode>& nodes) {
  std::vector<int> live;
  for (int node = 0; node < count_of(nodes); ++node) {
    if (nodes[node].is_needed) live.push_back(node);
  }
  Groups groups(nodes);
  for (const int node : live) groups.add(node);

  std::vector<std::vector<int>> members(nodes.size());
  std::vector<int> unmet(nodes.size());
  for (const int node : live) {
    members[groups.group_of(node)].push_back(node);
    if (groups.group_of(node) != node) continue;
    for (const int reader : groups.readers_of(node)) ++unmet[reader];
  }
  // Of the groups that are ready, the one that ends first in the model goes next.
  std::priority_queue<int, std::vector<int>, std::greater<>> last_nodes;
  for (const int node : live) {
    if (!members[node].empty() && unmet[node] == 0) last_nodes.push(members[node].back());
  }
  std::vector<std::vector<int>> ordered;
  while (!last_nodes.empty()) {
    const int group = groups.group_of(last_nodes.top());
    last_nodes.pop();
    ordered.push_back(std::move(members[group]));
    for (const int reader : groups.readers_of(group)) {
      if (--unmet[reader] == 0) last_nodes.push(members[reader].back());
    }
  }
  return ordered;
}

}  // namespace kiln::importer
