// `kiln cache push` and `pull`. Unlike an op, they fail when the remote does.
#include <nlohmann/json.hpp>

#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "runtime/core/settings.h"
#include "runtime/remote/credentials.h"
#include "tools/common/messages.h"
#include "tools/common/program.h"
#include "tools/deploy/cache_access.h"
#include "tools/deploy/chosen_device.h"
#include "tools/deploy/transfer.h"
#include "tools/deploy/wording.h"
#include "tools/fleet/commands.h"

namespace kiln::tools {
namespace {

cache::RemoteSettings given_remote(const CommonArguments& common) {
  const RuntimeOptions options = detail::resolved(common.runtime);
  if (options.remote.url->empty()) refuse("give a remote with --remote or KILN_REMOTE");
  cache::RemoteSettings settings =
      detail::remote_settings(options, [](std::string_view why) { refuse("{}", why); });
  settings.is_patient = true;
  settings.retrying.most_in_a_row = 4;
  settings.retrying.on_long_pause = [name = settings.endpoint.name](std::chrono::seconds asked) {
    warn(fmt::format("the remote {} is busy and asks for a pause of {} s; waiting to try again", name,
                     asked.count()));
  };
  return settings;
}

class Pushing {
 public:
  explicit Pushing(const CommonArguments& common) : common_(common), remote_(given_remote(common)) {}

  int run(const Selection& selection) {
    const TransferSummary summary = gather(
        common_, selection, "push", [&](const auto& plans, const cache::Blob* blob) { add(plans, blob); });
    send();
    for (const auto& list : lists_)
      with_file("push to", remote_,
                [&] { remote_.extend_list(list.first.first, list.first.second, list.second); });
    if (!remote_.settings().signer)
      warn(
          "nothing was signed, so devices will refuse it unless they allow unsigned entries; pass "
          "--sign-key");
    Json result = summary.json();
    result.update({{"remote", remote_.settings().endpoint.name},
                   {"sent_plans", sent_.plans},
                   {"sent_binaries", sent_.binaries},
                   {"sent_bytes", sent_.bytes}});
    common_.json ? print_json(result)
                 : summary.print(fmt::format("pushed to {}, which lacked {} of it",
                                             remote_.settings().endpoint.name, size_text(sent_.bytes)));
    return 0;
  }

 private:
  void add(const std::vector<cache::PlanEntry>& plans, const cache::Blob* blob) {
    constexpr std::size_t most_waiting_bytes = std::size_t{16} << 20U;
    for (const cache::PlanEntry& entry : plans) {
      if (entry.variant.empty()) lists_[{entry.device, entry.abi}].insert(entry.key);
    }
    waiting_.push_back({plans, blob != nullptr ? std::optional(*blob) : std::nullopt});
    waiting_bytes_ += waiting_.back().bytes();
    if (waiting_bytes_ > most_waiting_bytes) send();
  }

  void send() {
    const cache::Sent sent = with_file("push to", remote_, [&] { return remote_.push(waiting_); });
    sent_ = {sent_.plans + sent.plans, sent_.binaries + sent.binaries, sent_.bytes + sent.bytes};
    waiting_.clear();
    waiting_bytes_ = 0;
  }

  const CommonArguments& common_;
  cache::Remote remote_;
  std::vector<cache::CachedProgram> waiting_;
  std::size_t waiting_bytes_ = 0;
  cache::Sent sent_;
  /// The keys for each device and kernel ABI version.
  std::map<std::pair<std::string, std::int64_t>, std::set<std::string>> lists_;
};

class Pulling {
 public:
  explicit Pulling(const CommonArguments& common)
      : common_(common), remote_(given_remote(common)), store_(writable_cache(common)) {}

  int run(const PullArguments& arguments) {
    if (remote_.settings().trust->accepts_nothing())
      refuse("nothing can be pulled, as {}", detail::lack_of_trust);
    const std::map<std::string, std::string> places =
        wanted_descriptors(arguments.manifests, arguments.model);
    const DeviceInfo device = device_for(common_, {arguments.fingerprint, {}});
    if (device.id == "cpu") refuse("the CPU back end compiles nothing, so it has nothing to pull");
    const std::string fingerprint = detail::fingerprint_of(device);
    for (const auto& [descriptor, place] : places) {
      wanted_.push_back(detail::keyed_entry(Descriptor::parse(descriptor), fingerprint));
      places_.push_back(place);
    }
    if (arguments.manifests.empty()) want_listed(fingerprint);

    // What had been stored by then went with a damaged file.
    if (fetch_all()) fetch_all();
    if (expired_ > 0 && expired_ == wanted_.size())
      fail(ErrorCode::not_cached, "{} no longer has anything that it lists", remote_.name());
    if (expired_ > 0) warn(fmt::format("listed plans that the remote no longer has: {}", expired_));
    for (const Json& error : errors_)
      complain(error["place"].get<std::string>(), error["error"].get<std::string>());
    Json result = summary_.json();
    result.update({{"remote", remote_.settings().endpoint.name}, {"expired", expired_}, {"errors", errors_}});
    common_.json ? print_json(result) : summary_.print("pulled from " + remote_.settings().endpoint.name);
    return errors_.empty() ? 0 : exit_failed;
  }

 private:
  void want_listed(const std::string& fingerprint) {
    for (const std::string& key :
         with_file("pull from", remote_, [&] { return remote_.list(fingerprint, kernel_abi_version); })) {
      wanted_.push_back({key, "", fingerprint, kernel_abi_version});
      places_.push_back("plan " + key.substr(0, 12));
    }
    if (wanted_.empty()) {
      fail(ErrorCode::not_cached, "{} lists nothing for {}; push to it first, or name a manifest",
           remote_.name(), device_text(fingerprint));
    }
  }

  /// Returns whether the cache was set aside.
  bool fetch_all() {
    constexpr std::size_t most_in_a_wave = 64;
    errors_ = Json::array();
    expired_ = 0;
    bool was_set_aside = false;
    for (std::size_t first = 0; first < wanted_.size(); first += most_in_a_wave)
      was_set_aside |= fetch_wave(first, std::min(first + most_in_a_wave, wanted_.size()));
    return was_set_aside;
  }

  bool fetch_wave(std::size_t first, std::size_t end) {
    const auto find_local = [&](const std::string& key) -> std::optional<cache::Blob> {
      try {
        return store_->find_blob(key);
      } catch (const cache::CacheError&) {
        return std::nullopt;
      }
    };
    const cache::FetchResult result =
        remote_.fetch({wanted_.begin() + first, wanted_.begin() + end}, find_local, true);
    if (result.has_stopped) fail(ErrorCode::io, "cannot pull from {}: {}", remote_.name(), result.fault);
    std::map<const cache::Blob*, std::vector<cache::PlanEntry>> by_blob;
    for (std::size_t i = 0; i < result.items.size(); ++i) {
      const auto& [found, fault] = result.items[i];
      if (found && detail::has_sound_key(found->entry) && parse_launch_plan(found->entry.plan)) {
        by_blob[found->blob.get()].push_back(found->entry);
      } else if (!found && fault.empty() && wanted_[first + i].descriptor.empty()) {
        ++expired_;
      } else {
        const std::string error = found           ? "its entry cannot be read"
                                  : fault.empty() ? "the remote does not have it"
                                                  : fault;
        errors_.push_back({{"place", places_[first + i]}, {"error", error}});
      }
    }
    bool was_set_aside = false;
    for (const auto& users : by_blob) {
      was_set_aside |= store_pinned(*store_, users.second, users.first);
      summary_.add(users.second, users.first);
    }
    return was_set_aside;
  }

  const CommonArguments& common_;
  cache::Remote remote_;
  const std::shared_ptr<cache::Store> store_;
  std::vector<cache::PlanEntry> wanted_;
  std::vector<std::string> places_;
  TransferSummary summary_;
  Json errors_;
  /// Listed plans that the store no longer has.
  std::size_t expired_ = 0;
};

}  // namespace

int cache_push(const CommonArguments& common, const Selection& selection) {
  return Pushing(common).run(selection);
}

int cache_pull(const CommonArguments& common, const PullArguments& arguments) {
  return Pulling(common).run(arguments);
}

}  // namespace kiln::tools
