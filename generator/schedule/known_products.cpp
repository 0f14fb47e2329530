#include "generator/schedule/known_products.h"

#include <map>

#include "generator/ir/contraction.h"

namespace kiln {

KnownProducts::Product& KnownProducts::find_or_add(const ir::Region& region, const Schedule& hint) {
  std::vector<ir::Node> body = region.body;
  std::map<int, int> numbers;
  for (ir::Node& node : body) {
    int& buffer = node.access.buffer;
    if (buffer >= 0) buffer = numbers.try_emplace(buffer, numbers.size()).first->second;
  }
  for (Product& known : products_) {
    if (known.loops == region.loops && known.hint == hint && known.body == body) return known;
  }
  return products_.emplace_back(Product{region.loops, std::move(body), hint});
}

Schedule KnownProducts::schedule(const ir::Family& family, const Schedule& hint) {
  if (!ir::as_sum_of_products(family.pieces.front())) return choose_schedule(family, target_, hint);
  Product& product = find_or_add(family.pieces.front(), hint);
  if (!product.schedule) product.schedule = choose_schedule(family, target_, hint);
  return *product.schedule;
}

std::vector<SmallProduct> KnownProducts::small_schedules(const ir::Family& family, const Schedule& hint) {
  Product& product = find_or_add(family.pieces.front(), hint);
  if (!product.small) product.small = small_product_schedules(family, target_, hint);
  return *product.small;
}

}  // namespace kiln
