// Reads the keys and tokens that resolved options name. Refusals never quote a secret.
#pragma once

#include <kiln/runtime.h>

#include "cache/remote/remote.h"

namespace kiln::detail {

/// A file of at most 1 MiB, without a byte order mark. `what` names it in a refusal.
std::string read_credential(const std::filesystem::path& file, std::string_view what);

std::string trimmed(std::string text);

std::optional<cache::Key> signing_key(const RuntimeOptions& options);
/// What the signing key has signed is trusted too. Credentials that the network could read are left out,
/// unless the options allow that, and `on_withheld` hears why.
cache::RemoteSettings remote_settings(const RuntimeOptions& options,
                                      const std::function<void(std::string_view)>& on_withheld);

inline constexpr std::string_view lack_of_trust =
    "no key is trusted (--trust-key, KILN_TRUST_KEY), and unsigned entries are not allowed "
    "(--allow-unsigned, "
    "KILN_ALLOW_UNSIGNED=1)";

}  // namespace kiln::detail
