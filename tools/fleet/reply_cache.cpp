#include "tools/fleet/reply_cache.h"

#include "cache/remote/protocol.h"
#include "cache/remote/record.h"
#include "runtime/remote/credentials.h"

namespace kiln::tools {

ReplyCache::ReplyCache(const RuntimeOptions& options)
    : disk_(options), signer_(detail::signing_key(options)) {}

SharedText ReplyCache::remembered(const std::string& name,
                                  const std::function<std::optional<std::string>()>& make) {
  constexpr std::size_t most_bytes = std::size_t{64} << 20U;
  std::unique_lock lock(mutex_);
  if (body_bytes_ > most_bytes || Clock::now() - last_emptied_ > std::chrono::seconds(5)) {
    bodies_.clear();
    body_bytes_ = 0;
    last_emptied_ = Clock::now();
  }
  if (const auto found = bodies_.find(name); found != bodies_.end()) return found->second;
  lock.unlock();
  std::optional<std::string> body = make();
  if (!body) return nullptr;
  lock.lock();
  body_bytes_ += name.size() + body->size();
  return bodies_[name] = std::make_shared<const std::string>(std::move(*body));
}

std::optional<cache::CachedProgram> ReplyCache::find(const std::string& plan_key) {
  std::optional<cache::CachedProgram> cached;
  disk_.search([&](cache::Reader& layer) {
    const std::optional<cache::PlanEntry> entry = layer.find_plan(plan_key);
    std::optional<cache::Blob> blob = entry ? layer.find_blob(entry->blob_key) : std::nullopt;
    if (!entry || (!entry->blob_key.empty() && (!blob || disk_.has_crashed(blob->key)))) return false;
    if (!disk_.is_bundle(layer)) disk_.note_use(*entry, false);
    cached = {{*entry}, std::move(blob)};
    return true;
  });
  return cached;
}

std::string ReplyCache::record_of(const cache::CachedProgram& cached) const {
  const cache::PlanEntry& entry = cached.plans[0];
  return cache::Record{entry, cache::seal_of(entry, cached.blob ? &*cached.blob : nullptr, signer_)}.text();
}

std::string ReplyCache::record_and_binary(const cache::CachedProgram& cached) const {
  return record_of(cached) + (cached.blob ? cached.blob->bytes : "");
}

SharedText ReplyCache::plan(const std::string& key) {
  return remembered("plan " + key, [&]() -> std::optional<std::string> {
    const std::optional<cache::CachedProgram> cached = find(key);
    return cached ? std::optional(record_of(*cached)) : std::nullopt;
  });
}

SharedText ReplyCache::binary(const std::string& key) {
  return remembered("binary " + key, [&]() -> std::optional<std::string> {
    std::optional<cache::Blob> blob;
    disk_.search([&](cache::Reader& layer) { return (blob = layer.find_blob(key)).has_value(); });
    return blob ? std::optional(std::move(blob->bytes)) : std::nullopt;
  });
}

SharedText ReplyCache::plan_and_binary(const std::string& key) {
  return remembered("both " + key, [&]() -> std::optional<std::string> {
    const std::optional<cache::CachedProgram> cached = find(key);
    return cached ? std::optional(record_and_binary(*cached)) : std::nullopt;
  });
}

SharedText ReplyCache::plan_and_binary(const cache::CachedProgram& cached) {
  return remembered("both " + cached.plans[0].key, [&] { return record_and_binary(cached); });
}

SharedText ReplyCache::list(const std::string& key) {
  // All lists are made in one pass, so that asking for unknown ones costs no further passes.
  const SharedText all = remembered("lists", [&] {
    std::string lines;
    disk_.search([&](cache::Reader& layer) {
      for (const auto& [entry, bytes] : layer.list()) {
        if (entry.variant.empty()) lines += cache::list_key(entry.device, entry.abi) + " " + entry.key + "\n";
      }
      return false;
    });
    return lines;
  });
  std::string keys;
  const std::string start = key + " ";
  for (std::size_t at = 0; (at = all->find(start, at)) != std::string::npos;) {
    at += start.size();
    keys += all->substr(at, all->find('\n', at) + 1 - at);
  }
  return keys.empty() ? nullptr : std::make_shared<const std::string>(std::move(keys));
}

}  // namespace kiln::tools
