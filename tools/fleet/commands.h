// The commands that need a build with remotes. Each returns an exit status.
#pragma once

#include "tools/deploy/commands.h"

namespace kiln::tools {

struct PullArguments {
  std::vector<std::string> manifests;
  ModelArguments model;
  std::string fingerprint;
};

struct ServeArguments {
  std::string listen = "127.0.0.1:8080";
  std::string token_file;
  std::string tls_certificate;
  std::string tls_key;
  std::size_t jobs = 0;
  std::size_t queue = 64;
  std::size_t max_connections = 0;
  std::string max_body = "1M";
  std::string time_limit = "60s";
  std::string memory_limit = "2G";
};

int keygen(const CommonArguments& common, const std::string& name);
int cache_push(const CommonArguments& common, const Selection& selection);
int cache_pull(const CommonArguments& common, const PullArguments& arguments);
int serve(const CommonArguments& common, const ServeArguments& arguments);

/// The hidden command that `serve` starts its workers with.
inline constexpr const char* worker_command = "serve-worker";
int serve_worker(const CommonArguments& common);

}  // namespace kiln::tools
