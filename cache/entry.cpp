#include "cache/entry.h"

#include <zstd.h>

#include <algorithm>

#include "cache/digest.h"
#include "cache/error.h"

namespace kiln::cache {

Blob Blob::pack(std::string_view binary) {
  constexpr int level = 9;
  std::string bytes(ZSTD_compressBound(binary.size()), '\0');
  const std::size_t size = ZSTD_compress(bytes.data(), bytes.size(), binary.data(), binary.size(), level);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  bytes.resize(size);
  bytes.shrink_to_fit();
  return {digest({bytes}), std::move(bytes)};
}

bool Blob::is_sound() const {
  return key == digest({bytes});
}

std::string Blob::unpack(std::string spare) const {
  // Each block takes 4 bytes at least, so a header that claims more must not cost that memory.
  const unsigned long long largest = std::min(1ULL << 30U, bytes.size() / 4ULL * ZSTD_BLOCKSIZE_MAX);
  // Failures come back as sizes beyond any real one.
  const unsigned long long size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  std::string binary = std::move(spare);
  binary.resize(size <= largest ? size : 0);
  if (size > largest || ZSTD_decompress(binary.data(), binary.size(), bytes.data(), bytes.size()) != size)
    throw CacheError("a binary cannot be decompressed", CacheError::Cause::bad_entry);
  return binary;
}

std::string PlanEntry::checksum() const {
  return digest({key, descriptor, device, std::to_string(abi), variant, plan, code_key, blob_key});
}

std::size_t CachedProgram::bytes() const {
  std::size_t total = blob ? blob->bytes.size() : 0;
  for (const PlanEntry& entry : plans) total += entry.descriptor.size() + entry.plan.size();
  return total;
}

}  // namespace kiln::cache
