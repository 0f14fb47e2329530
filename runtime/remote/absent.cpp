// For a build without remotes and signatures.
#include "generator/base/fail.h"
#include "runtime/remote/tier.h"

namespace kiln::detail {

std::unique_ptr<RemoteTier> open_remote_tier(const RuntimeOptions& options, Warnings /*warnings*/) {
  if (!options.remote.url->empty())
    options.on_warning("the remote is not used: this build of Kiln has no remote tier");
  return nullptr;
}

std::shared_ptr<const cache::SealChecker> bundle_checker(const RuntimeOptions& options) {
  if (options.trust_keys->empty()) return nullptr;
  fail(ErrorCode::unsupported, "a key is to be trusted, but this build of Kiln cannot check signatures");
}

cache::Sealer bundle_sealer(const RuntimeOptions& options) {
  if (options.sign_key.empty()) return nullptr;
  fail(ErrorCode::unsupported, "this build of Kiln cannot sign");
}

}  // namespace kiln::detail
