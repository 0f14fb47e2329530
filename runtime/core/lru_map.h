#pragma once

#include <cstddef>
#include <limits>
#include <list>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

namespace kiln::detail {

/// A map that knows the order of use, and forgets what was used longest ago. One thread at a time.
template <typename Key, typename Value>
class LruMap {
  /// A text is stored once, and looked up without a copy.
  using KeyView = std::conditional_t<std::is_same_v<Key, std::string>, std::string_view, Key>;
  using Entries = std::list<std::pair<const Key, Value>>;

 public:
  /// Without a capacity, its owner evicts.
  explicit LruMap(std::size_t capacity = std::numeric_limits<std::size_t>::max()) : capacity_(capacity) {}
  LruMap(const LruMap&) = delete;
  LruMap& operator=(const LruMap&) = delete;

  /// These give null if the key is absent. Only the first counts as a use.
  Value* use(KeyView key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }
  Value* peek(KeyView key) {
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : &found->second->second;
  }

  /// The key must be absent. The new entry stays, whatever the capacity.
  Value& insert(KeyView key, Value value) {
    if (!entries_.empty() && entries_.size() >= capacity_) erase(oldest().first);
    entries_.emplace_front(key, std::move(value));
    by_key_.emplace(entries_.front().first, entries_.begin());
    return entries_.front().second;
  }

  /// It inserts a default value if the key is absent.
  Value& operator[](KeyView key) {
    Value* found = use(key);
    return found != nullptr ? *found : insert(key, Value());
  }

  void erase(KeyView key) {
    if (const auto node = by_key_.extract(key)) entries_.erase(node.mapped());
  }

  std::size_t size() const { return entries_.size(); }
  const auto& oldest() const { return entries_.back(); }
  /// From the one used longest ago to the latest.
  auto begin() const { return entries_.rbegin(); }
  auto end() const { return entries_.rend(); }

 private:
  std::size_t capacity_;
  Entries entries_;
  std::unordered_map<KeyView, typename Entries::iterator> by_key_;
};

}  // namespace kiln::detail
