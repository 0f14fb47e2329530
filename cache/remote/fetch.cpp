#include <map>

#include "cache/error.h"
#include "cache/remote/protocol.h"
#include "cache/remote/remote.h"

namespace kiln::cache {

/// Three waves of requests: the plans, their binaries, and compiles of what a service lacks.
class Remote::Fetch {
 public:
  Fetch(Remote& remote, const std::vector<PlanEntry>& wanted, const IsCancelled& is_cancelled)
      : http_(remote.http_),
        settings_(remote.settings_),
        wanted_(wanted),
        is_cancelled_(is_cancelled),
        records_(wanted.size()) {
    result_.items.resize(wanted.size());
  }

  FetchResult run(const FindBlob& find_local, bool asks_to_compile) {
    try {
      get_plans();
      if (!result_.has_stopped) get_binaries(find_local);
      if (!result_.has_stopped && asks_to_compile && settings_.compile_timeout.count() > 0) ask_to_compile();
    } catch (const CacheError& error) {
      stop(error.what());
    }
    return std::move(result_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_out_of_patience(std::chrono::milliseconds patience) const {
    return !settings_.is_patient && Clock::now() - last_gain_ > patience;
  }

  void stop(const std::string& fault) {
    result_.fault = fault;
    result_.has_stopped = true;
  }

  /// A bad entry costs only its item.
  void judge(std::size_t item, const std::function<void()>& check) {
    try {
      check();
      last_gain_ = Clock::now();
    } catch (const CacheError& error) {
      result_.has_bad_entry = true;
      result_.items[item].fault = error.what();
      if (result_.fault.empty()) result_.fault = error.what();
    }
  }

  /// Returns whether the response has the body that was asked for.
  bool has_body(const HttpResponse& response, const std::vector<std::size_t>& items) {
    if (response.status == 404) {
      for (const std::size_t item : items) {
        if (response.is_from_service && !wanted_[item].descriptor.empty()) to_compile_.push_back(item);
      }
    } else if (!response.fault.empty()) {
      stop(response.fault);
    }
    return response.fault.empty();
  }

  Record checked_record(std::size_t item, std::string_view& bytes) const {
    Record record = Record::read(bytes);
    settings_.trust->check(record.entry, record.seal);
    // The key's digest would not stand up to a forger, so its parts are compared too.
    const PlanEntry& got = record.entry;
    const PlanEntry& wanted = wanted_[item];
    if (got.key != wanted.key || got.device != wanted.device || got.abi != wanted.abi ||
        got.variant != wanted.variant || (!wanted.descriptor.empty() && got.descriptor != wanted.descriptor))
      throw CacheError("it gives the plan of another op or device", CacheError::Cause::bad_entry);
    return record;
  }

  /// `blob` is null for a plan that launches nothing.
  void accept(std::size_t item, const std::shared_ptr<const Blob>& blob) {
    judge(item, [&] {
      if (blob) settings_.trust->check(*blob, records_[item].seal);
      result_.items[item].found = {records_[item].entry, blob};
    });
  }

  void get_plans() {
    std::vector<HttpRequest> requests;
    requests.reserve(wanted_.size());
    for (const PlanEntry& entry : wanted_)
      requests.push_back({plans_path + entry.key, settings_.timeout, max_record_bytes});
    http_.exchange(requests, is_cancelled_, [&](std::size_t item, const HttpResponse& response) {
      if (has_body(response, {item}))
        judge(item, [&] {
          std::string_view bytes = response.body;
          records_[item] = checked_record(item, bytes);
          const std::string& blob_key = records_[item].entry.blob_key;
          blob_key.empty() ? accept(item, nullptr) : users_of_blob_[blob_key].push_back(item);
        });
      if (!result_.has_stopped && is_out_of_patience(settings_.timeout)) {
        if (result_.fault.empty()) result_.fault = FetchResult::too_slow;
        to_compile_.clear();
        return false;
      }
      return !result_.has_stopped;
    });
  }

  void get_binaries(const FindBlob& find_local) {
    std::vector<HttpRequest> requests;
    std::vector<std::string> keys;
    const auto accept_all = [&](Blob blob) {
      const auto shared = std::make_shared<const Blob>(std::move(blob));
      for (const std::size_t item : users_of_blob_[shared->key]) accept(item, shared);
    };
    for (const auto& [key, items] : users_of_blob_) {
      if (std::optional<Blob> blob = find_local(key)) {
        accept_all(std::move(*blob));
        continue;
      }
      const auto bytes = static_cast<std::size_t>(records_[items[0]].seal.binary_bytes);
      requests.push_back({binaries_path + key, settings_.timeout, bytes});
      keys.push_back(key);
    }
    http_.exchange(requests, is_cancelled_, [&](std::size_t position, HttpResponse response) {
      // One that is longer than its plan says is a bad entry, like any other that differs.
      if (response.is_too_long || has_body(response, users_of_blob_[keys[position]]))
        accept_all({keys[position], response.is_too_long ? "" : std::move(response.body)});
      return !result_.has_stopped;
    });
  }

  void ask_to_compile() {
    std::vector<std::string> bodies(to_compile_.size());
    std::vector<HttpRequest> requests;
    for (std::size_t i = 0; i < bodies.size(); ++i) {
      const PlanEntry& entry = wanted_[to_compile_[i]];
      bodies[i] = R"({"descriptor":)" + entry.descriptor + R"(,"device":)" + entry.device + R"(,"abi":)" +
                  std::to_string(entry.abi) + "}";
      requests.push_back(
          {compile_path, settings_.compile_timeout, max_binary_bytes, HttpRequest::Method::post, bodies[i]});
    }
    http_.exchange(requests, is_cancelled_, [&](std::size_t position, const HttpResponse& response) {
      const std::size_t item = to_compile_[position];
      if (!response.fault.empty()) {
        result_.items[item].fault = response.fault;
        if (result_.compile_fault.empty()) result_.compile_fault = response.fault;
        // These are about one op, and say nothing of the others.
        return response.is_from_service && !is_out_of_patience(settings_.compile_timeout) &&
               (response.status == 400 || response.status == 413 || response.status == 500);
      }
      judge(item, [&] {
        std::string_view bytes = response.body;
        records_[item] = checked_record(item, bytes);
        const std::string& blob_key = records_[item].entry.blob_key;
        accept(item,
               blob_key.empty() ? nullptr : std::make_shared<const Blob>(Blob{blob_key, std::string(bytes)}));
      });
      // A service with the wrong key would compile the rest in vain.
      return result_.items[item].found.has_value();
    });
    for (const std::size_t item : to_compile_) {
      auto& [found, fault] = result_.items[item];
      if (!found && fault.empty())
        fault = result_.compile_fault.empty() ? result_.fault : result_.compile_fault;
    }
  }

  HttpClient& http_;
  const RemoteSettings& settings_;
  const std::vector<PlanEntry>& wanted_;
  const IsCancelled& is_cancelled_;
  std::vector<Record> records_;
  std::map<std::string, std::vector<std::size_t>> users_of_blob_;
  std::vector<std::size_t> to_compile_;
  FetchResult result_;
  Clock::time_point last_gain_ = Clock::now();
};

FetchResult Remote::fetch(const std::vector<PlanEntry>& wanted, const FindBlob& find_local,
                          bool asks_to_compile, const IsCancelled& is_cancelled) {
  return Fetch(*this, wanted, is_cancelled).run(find_local, asks_to_compile);
}

}  // namespace kiln::cache
