#include "generator/fuse/draft.h"

#include <algorithm>

#include "generator/ir/edits.h"

namespace kiln::fuse {
namespace {

using ir::NodeId;

void follow_renumbering(Draft& draft, const std::vector<NodeId>& numbers) {
  for (auto& [value, node] : draft.evaluations) node = numbers[node];
  std::erase_if(draft.evaluations, [](const auto& evaluation) { return evaluation.second == ir::dropped; });
}

}  // namespace

void drop_unused_nodes(Draft& draft) {
  follow_renumbering(draft, ir::drop_unused_nodes(draft.region));
}

void share_equal_nodes(Draft& draft) {
  follow_renumbering(draft, ir::share_equal_nodes(draft.region));
  std::ranges::sort(draft.evaluations);
  draft.evaluations.erase(std::unique(draft.evaluations.begin(), draft.evaluations.end()),
                          draft.evaluations.end());
}

}  // namespace kiln::fuse
