#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <set>
#include <utility>

namespace kiln::detail {

/// The scratch memory that plans share, so that a thousand plans hold no more of it than the largest needs
/// for each run that is under way. A `Block` has a `size()` in bytes. Thread-safe.
template <typename Block>
class WorkspacePool {
 public:
  /// What one plan needs. The pool frees the blocks that are far larger than every claim.
  class Claim {
   public:
    Claim(WorkspacePool& pool, std::size_t bytes) : pool_(pool) {
      const std::lock_guard lock(pool_.mutex_);
      place_ = pool_.claims_.insert(bytes);
    }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() {
      const std::lock_guard lock(pool_.mutex_);
      pool_.claims_.erase(place_);
      const std::size_t largest = pool_.claims_.empty() ? 0 : *pool_.claims_.rbegin();
      pool_.idle_.remove_if([&](const Block& block) { return block.size() / 2 >= largest; });
    }

    std::size_t bytes() const { return *place_; }
    void raise_to(std::size_t bytes) {
      if (bytes <= *place_) return;
      const std::lock_guard lock(pool_.mutex_);
      auto node = pool_.claims_.extract(place_);
      node.value() = bytes;
      place_ = pool_.claims_.insert(std::move(node));
    }

   private:
    WorkspacePool& pool_;
    std::multiset<std::size_t>::iterator place_;
  };

  /// Holds a block, if it has borrowed one, until it goes.
  class Loan {
   public:
    explicit Loan(WorkspacePool& pool) : pool_(pool) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (held_.empty()) return;
      const std::lock_guard lock(pool_.mutex_);
      pool_.idle_.splice(pool_.idle_.begin(), held_);
    }

    /// Takes an idle block that `suits`. If there is none, or it is too small, `allocate` makes one.
    template <typename Suits, typename Allocate>
    Block& borrow(std::size_t bytes, const Suits& suits, const Allocate& allocate) {
      std::unique_lock lock(pool_.mutex_);
      const auto found = std::ranges::find_if(pool_.idle_, suits);
      if (found != pool_.idle_.end()) held_.splice(held_.end(), pool_.idle_, found);
      lock.unlock();
      if (!held_.empty() && held_.front().size() >= bytes) return held_.front();
      // With room to spare, growing shapes allocate ever more rarely.
      const std::size_t grown = held_.empty() ? 0 : held_.front().size() + held_.front().size() / 8;
      held_.clear();
      return held_.emplace_back(allocate(std::max(bytes, grown)));
    }

   private:
    WorkspacePool& pool_;
    std::list<Block> held_;
  };

  /// For when memory has run out. Returns whether there was anything to free.
  bool free_idle_blocks() {
    const std::lock_guard lock(mutex_);
    return !std::exchange(idle_, {}).empty();
  }

  /// To keep the pool whole across a fork.
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  std::list<Block> idle_;  ///< The last used comes first.
  std::multiset<std::size_t> claims_;
};

}  // namespace kiln::detail
