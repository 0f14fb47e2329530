#include <sstream>

#include "cache/error.h"
#include "cache/remote/protocol.h"
#include "cache/remote/remote.h"

namespace kiln::cache {
namespace {

/// No op waits for an upload, and links are slower that way.
constexpr int upload_timeout_factor = 10;

}  // namespace

struct Remote::Object {
  std::string path;
  std::string bytes;
  const char* caching;
  const PlanEntry* plan = nullptr;
  bool is_in_store = false;
};

bool Remote::gives_way_to(const Object& object, std::string_view stored) const {
  if (object.plan == nullptr) return false;
  try {
    const auto [entry, seal] = Record::read(stored);
    if (entry.key != object.plan->key) return false;
    if (seal.signer.empty() == settings_.signer.has_value()) return !settings_.signer;
    if (settings_.signer) settings_.trust->check(entry, seal);
    return settings_.is_better && settings_.is_better(entry, *object.plan);
  } catch (const CacheError&) {
    return false;
  }
}

void Remote::drop_those_in_store(std::vector<Object>& objects, std::chrono::milliseconds timeout,
                                 const IsCancelled& is_cancelled) {
  std::vector<HttpRequest> requests;
  requests.reserve(objects.size());
  for (const Object& object : objects)
    requests.push_back({object.path, timeout, std::max(object.bytes.size(), max_record_bytes)});
  // Comparing the bytes lets a push repair whatever has been damaged.
  http_.exchange(requests, is_cancelled, [&](std::size_t position, const HttpResponse& response) {
    Object& object = objects[position];
    if (response.is_from_service)
      throw CacheError("it is a `kiln serve`, which takes no binaries; push to its store");
    // S3 denies a missing object to those who may not list the bucket.
    const bool is_absent = response.status == 404 || response.status == 403 || response.is_too_long;
    if (!is_absent && !response.fault.empty()) throw CacheError(response.fault);
    object.is_in_store = !is_absent && (response.body == object.bytes || gives_way_to(object, response.body));
    return true;
  });
  std::erase_if(objects, [](const Object& object) { return object.is_in_store; });
}

std::size_t Remote::put(const std::vector<Object>& objects, Sent& sent, const IsCancelled& is_cancelled) {
  std::vector<HttpRequest> requests;
  for (const Object& object : objects) {
    requests.push_back({object.path, settings_.timeout * upload_timeout_factor, max_record_bytes,
                        HttpRequest::Method::put, object.bytes, object.caching});
    sent.bytes += object.bytes.size();
  }
  http_.exchange(requests, is_cancelled, [](std::size_t /*position*/, const HttpResponse& response) {
    if (!response.fault.empty()) throw CacheError(response.fault);
    return true;
  });
  return objects.size();
}

Sent Remote::push(const std::vector<CachedProgram>& programs, const IsCancelled& is_cancelled) {
  std::vector<Object> plans;
  std::vector<Object> binaries;
  for (const auto& [entries, blob] : programs) {
    if (blob) binaries.push_back({binaries_path + blob->key, blob->bytes, binary_caching});
    for (const PlanEntry& entry : entries) {
      const Record record{entry, seal_of(entry, blob ? &*blob : nullptr, settings_.signer)};
      plans.push_back({plans_path + entry.key, record.text(), plan_caching, &entry});
      if (plans.back().bytes.size() > max_record_bytes || (blob && blob->bytes.size() > max_binary_bytes))
        throw CacheError("plan " + entry.key.substr(0, 12) +
                         " is past what clients take: 8 MiB, and 32 MiB for its binary");
    }
  }
  drop_those_in_store(plans, settings_.timeout, is_cancelled);
  drop_those_in_store(binaries, settings_.timeout * upload_timeout_factor, is_cancelled);
  Sent sent;
  sent.binaries = put(binaries, sent, is_cancelled);
  sent.plans = put(plans, sent, is_cancelled);
  return sent;
}

std::set<std::string> Remote::list(const std::string& device, std::int64_t abi) {
  std::set<std::string> keys;
  const HttpRequest request{lists_path + list_key(device, abi), settings_.timeout, max_record_bytes};
  http_.exchange({request}, {}, [&](std::size_t /*position*/, const HttpResponse& response) {
    if (response.status == 404) return true;
    if (!response.fault.empty())
      throw CacheError(response.fault,
                       response.status == 403 ? CacheError::Cause::foreign : CacheError::Cause::other);
    std::istringstream lines(response.body);
    for (std::string line; lines >> line;) {
      if (is_key(line)) keys.insert(line);
    }
    return true;
  });
  return keys;
}

void Remote::extend_list(const std::string& device, std::int64_t abi, std::set<std::string> keys) {
  std::set<std::string> listed;
  try {
    listed = list(device, abi);
  } catch (const CacheError& error) {
    if (error.cause() != CacheError::Cause::foreign) throw;
  }
  keys.insert(listed.begin(), listed.end());
  if (keys == listed) return;
  std::string text;
  for (const std::string& key : keys) text += key + "\n";
  Sent sent;
  put({{lists_path + list_key(device, abi), text, list_caching}}, sent, {});
}

}  // namespace kiln::cache
