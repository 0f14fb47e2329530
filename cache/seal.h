// What a signature adds to a plan. cache/remote makes and checks seals, in builds that have it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "cache/entry.h"

namespace kiln::cache {

struct Seal {
  std::string binary_sha256 = {};  ///< Of the blob's bytes. Empty if the plan has none.
  std::int64_t binary_bytes = 0;
  std::string signer = {};  ///< The id of a key. Empty if the plan is not signed.
  std::string signature = {};
};

/// The blob is null for a plan that launches nothing.
using Sealer = std::function<Seal(const PlanEntry&, const Blob*)>;

class SealChecker {
 public:
  SealChecker() = default;
  SealChecker(const SealChecker&) = delete;
  SealChecker& operator=(const SealChecker&) = delete;
  virtual ~SealChecker() = default;

  /// Each throws a CacheError of a bad entry. A blob is checked against the seal of a plan that has passed.
  virtual void check(const PlanEntry& entry, const Seal& seal) const = 0;
  virtual void check(const Blob& blob, const Seal& seal) const = 0;
};

}  // namespace kiln::cache
