// The paths under a remote's URL, which a store and `kiln serve` have in common. A device needs only GET,
// which must give 404 for a missing entry, and a builder also PUT. Nothing is ever deleted.
#pragma once

#include <cstdint>
#include <string>

#include "cache/digest.h"

namespace kiln::cache {

// A key follows each. A plan is a Record under the cache's key. A binary is a Blob's compressed bytes, and is
// sent before its plans.
inline constexpr const char* plans_path = "v1/plans/";
inline constexpr const char* binaries_path = "v1/binaries/";
inline constexpr const char* lists_path = "v1/lists/";
/// Only `kiln serve` has it. It takes a descriptor, a device and an ABI version as JSON, and answers with the
/// record and then the binary.
inline constexpr const char* compile_path = "v1/compile";

// What a CDN may do with each.
inline constexpr const char* plan_caching = "max-age=300";
inline constexpr const char* binary_caching = "max-age=31536000, immutable";
inline constexpr const char* list_caching = "no-cache";

/// Names the list of the plans for a device, which has a key on each line. Only `kiln cache pull` reads it,
/// and only `kiln cache push` writes it.
inline std::string list_key(const std::string& device, std::int64_t abi) {
  return digest({device, std::to_string(abi)});
}

}  // namespace kiln::cache
