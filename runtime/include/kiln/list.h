#pragma once

#include <initializer_list>
#include <ranges>
#include <span>

namespace kiln {

/// A parameter that takes `{a, b}`, a vector, an array or a span without copying it.
/// Like a span, it must not outlive the call that it is made for.
template <typename Item>
class List : public std::span<const Item> {
 public:
  List() = default;
  List(std::initializer_list<Item> items) : std::span<const Item>(items.begin(), items.size()) {}
  template <std::ranges::contiguous_range Range>
  List(const Range& items) : std::span<const Item>(items) {}
};

}  // namespace kiln
