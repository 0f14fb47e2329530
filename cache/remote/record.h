// A plan as it travels. It is the line "kiln plan 1", then a line `NAME LENGTH VALUE` for each of key,
// descriptor, device, abi, variant, plan, code, binary, bytes, sha256, signer and signature. The signature,
// in hexadecimal, is of all the bytes before its line.
//
// So it covers the op, the device, the launches and the compressed binary, and no entry can stand in for
// another. It does not expire: whoever controls a store can withhold an entry, or serve an older signed one.
#pragma once

#include <optional>

#include "cache/remote/crypto.h"
#include "cache/seal.h"

namespace kiln::cache {

/// What a client will hold in memory for a remote that it does not trust yet.
inline constexpr std::size_t max_record_bytes = std::size_t{8} << 20U;
inline constexpr std::size_t max_binary_bytes = std::size_t{32} << 20U;

struct Record {
  /// Leaves in `bytes` what follows the record. Throws CacheError if they do not start with one.
  static Record read(std::string_view& bytes);
  std::string text() const;

  PlanEntry entry;
  Seal seal;
};

/// Whether it has the form of a key of a plan or a blob, and so is safe in a path.
bool is_key(std::string_view text);

/// Without a key, the seal only names the binary.
Seal seal_of(const PlanEntry& entry, const Blob* blob, const std::optional<Key>& signer);

class Trust final : public SealChecker {
 public:
  /// With `allows_unsigned`, a signature by another key counts as none.
  Trust(std::vector<Key> keys, bool allows_unsigned)
      : keys_(std::move(keys)), allows_unsigned_(allows_unsigned) {}

  bool accepts_nothing() const { return keys_.empty() && !allows_unsigned_; }
  void check(const PlanEntry& entry, const Seal& seal) const override;
  void check(const Blob& blob, const Seal& seal) const override;

 private:
  std::vector<Key> keys_;
  bool allows_unsigned_;
};

}  // namespace kiln::cache
