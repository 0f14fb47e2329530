#pragma once

#include <utility>

namespace kiln {

/// For a function's static table. It is never destroyed, as a static object of the application may use Kiln
/// to the end. A table outside a function must be constexpr, as such an object may also come before Kiln's.
template <typename Table>
const Table& never_destroyed(Table table) {
  return *new Table(std::move(table));
}

}  // namespace kiln
