#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <unordered_map>

namespace kiln::detail {

/// A set of addresses. It takes a bit for each byte of the pages that hold any.
class ByteSet {
 public:
  bool empty() const { return pages_.empty(); }

  void insert(std::uintptr_t begin, std::uintptr_t end) {
    for_each_word(begin, end,
                  [&](std::uintptr_t page, std::size_t word, Word bits) { pages_[page][word] |= bits; });
  }

  void erase(std::uintptr_t begin, std::uintptr_t end) {
    for_each_word(begin, end, [&](std::uintptr_t page, std::size_t word, Word bits) {
      const auto found = pages_.find(page);
      if (found == pages_.end()) return;
      found->second[word] &= ~bits;
      if (found->second[word] == 0 && found->second == Page{}) pages_.erase(found);
    });
  }

  bool has_any(std::uintptr_t begin, std::uintptr_t end) const {
    Word common = 0;
    for_each_word(begin, end, [&](std::uintptr_t page, std::size_t word, Word bits) {
      if (const auto found = pages_.find(page); found != pages_.end()) common |= found->second[word] & bits;
    });
    return common != 0;
  }

 private:
  using Word = std::uint64_t;
  static constexpr std::size_t word_bits = 64;
  static constexpr std::size_t page_words = 64;
  using Page = std::array<Word, page_words>;

  template <typename Visit>
  static void for_each_word(std::uintptr_t begin, std::uintptr_t end, const Visit& visit) {
    while (begin < end) {
      const std::uintptr_t word = begin / word_bits;
      const std::size_t count = std::min(end - begin, word_bits - begin % word_bits);
      visit(word / page_words, word % page_words, ~Word{0} >> (word_bits - count) << begin % word_bits);
      begin += count;
    }
  }

  std::unordered_map<std::uintptr_t, Page> pages_;
};

}  // namespace kiln::detail
