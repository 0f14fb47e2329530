#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "generator/schedule/rules.h"

namespace kiln {

/// The schedules of a plan's products. Each takes a search, which equal layers need not repeat.
class KnownProducts {
 public:
  explicit KnownProducts(const Target& target) : target_(target) {}

  /// As choose_schedule and small_product_schedules.
  Schedule schedule(const ir::Family& family, const Schedule& hint);
  std::vector<SmallProduct> small_schedules(const ir::Family& family, const Schedule& hint);

  std::size_t count() const { return products_.size(); }

 private:
  struct Product {
    std::vector<ir::Loop> loops;
    /// Its buffers are numbered in the order of their use.
    std::vector<ir::Node> body;
    Schedule hint;
    std::optional<Schedule> schedule = {};
    std::optional<std::vector<SmallProduct>> small = {};
  };

  Product& find_or_add(const ir::Region& region, const Schedule& hint);

  const Target& target_;
  std::deque<Product> products_;
};

}  // namespace kiln
