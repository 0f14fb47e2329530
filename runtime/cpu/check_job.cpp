// Regions that only report bad indices.
#include "runtime/cpu/grid.h"
#include "runtime/cpu/index_rule.h"

namespace kiln::cpu {
namespace {

class CheckJob final : public Job {
 public:
  CheckJob(const ir::Region& region, const IndexPattern& pattern)
      : rule_(region, pattern), grid_({region, nullptr, nullptr, &rule_.load()}, 1, IndexRule::most) {
    tasks = grid_.size();
  }

  void run(std::int64_t task, Call& call) const override {
    const Tile tile = grid_[task];
    const Byte* indices = call.buffer(rule_.load().access.buffer) + tile.at.index;
    IndexRule::Places places;
    if (!rule_.resolve(indices, grid_.inner.stride.index, tile.length, places.data()))
      rule_.report(indices, grid_.inner.stride.index, tile.length, call);
  }

 private:
  IndexRule rule_;
  Grid grid_;
};

}  // namespace

std::unique_ptr<Job> check_job(const ir::Region& region, const IndexPattern& pattern) {
  return std::make_unique<CheckJob>(region, pattern);
}

}  // namespace kiln::cpu
