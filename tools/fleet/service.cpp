#include "tools/fleet/service.h"

#include <strings.h>

#include <nlohmann/json.hpp>

#include "cache/remote/protocol.h"
#include "cache/remote/record.h"
#include "generator/base/fail.h"
#include "generator/base/names.h"
#include "generator/descriptor/state.h"
#include "generator/json/fields.h"
#include "generator/schedule/launch.h"
#include "runtime/caching/cache_key.h"
#include "tools/common/device_json.h"

namespace kiln::tools {
namespace {

/// Its name in the metrics.
std::string_view route_of(std::string_view path) {
  if (!path.starts_with('/')) return "other";
  path.remove_prefix(1);
  for (const auto& [start, route] :
       {std::pair(cache::plans_path, "plan"), std::pair(cache::binaries_path, "binary"),
        std::pair(cache::lists_path, "list")}) {
    if (path.starts_with(start) && cache::is_key(path.substr(std::string_view(start).size()))) return route;
  }
  return path == cache::compile_path ? "compile"
         : path == "healthz"         ? "healthz"
         : path == "metrics"         ? "metrics"
                                     : "other";
}

/// The entry that a request to compile asks for.
cache::PlanEntry wanted_in(const std::string& body) {
  const Json request = parse_json(body);
  Fields fields(request);
  fields.expect({"descriptor", "device", "abi"});
  fields.refuse_unknown_keys();
  fields.require("descriptor");
  fields.require("device");
  const Descriptor descriptor =
      with_context("the descriptor", [&] { return read_descriptor(*fields.find("descriptor")); });
  cache::PlanEntry wanted =
      detail::keyed_entry(descriptor, detail::fingerprint_of(read_saved_device(*fields.find("device"))));
  wanted.abi = fields.integer("abi").value_or(wanted.abi);
  return wanted;
}

}  // namespace

Service::Service(const std::vector<std::string>& tokens, ReplyCache& replies, CompileQueue& queue,
                 Metrics& metrics)
    : replies_(replies), queue_(queue), metrics_(metrics) {
  for (const std::string& token : tokens) token_digests_.insert(cache::sha256(token));
}

bool Service::admits(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  return token_digests_.empty() ||
         (authorization.size() > scheme.size() &&
          strncasecmp(authorization.data(), scheme.data(), scheme.size()) == 0 &&
          token_digests_.contains(cache::sha256(authorization.substr(scheme.size()))));
}

std::optional<Reply> Service::screen(const Request& request) {
  const std::string_view route = route_of(request.path);
  if (route != "healthz" && !admits(request.authorization))
    return Reply::text(401, "a valid bearer token is needed");
  // Not 404, which a client with a wrong URL would take for a miss.
  if (route == "other")
    return Reply::text(request.path.find("/v1/") == std::string::npos ? 404 : 400,
                       "the server has no such path");
  if (route == "compile" ? request.method != "POST" : request.method != "GET" && request.method != "HEAD")
    return Reply::text(405, route == "compile" ? "post a descriptor and a device" : "this can only be read");
  return std::nullopt;
}

void Service::handle(const Request& request, const Respond& respond) {
  request.method == "POST" ? compile(request.body, respond) : respond(get(request.path));
}

void Service::count(const Request& request, const Reply& reply) {
  metrics_.count_request(route_of(request.path), reply.status, reply.body->size());
}

Reply Service::get(std::string_view path) {
  const std::string_view route = route_of(path);
  if (route == "healthz")
    return queue_.is_closed() ? Reply::text(503, "the server is shutting down") : Reply::text(200, "ok");
  if (route == "metrics") {
    Reply reply = Reply::text(200, metrics_.text());
    reply.type = "text/plain; version=0.0.4; charset=utf-8";
    return reply;
  }
  const std::string key(path.substr(path.rfind('/') + 1));
  const Reply reply = route == "plan"     ? Reply{200, replies_.plan(key), cache::plan_caching}
                      : route == "binary" ? Reply{200, replies_.binary(key), cache::binary_caching}
                                          : Reply{200, replies_.list(key), cache::list_caching};
  return reply.body ? reply : Reply::text(404, "it is not stored");
}

void Service::compile(const std::string& body, const Respond& respond) {
  cache::PlanEntry wanted;
  try {
    wanted = wanted_in(body);
  } catch (const Error& error) {
    return respond(Reply::text(400, error.what()));
  }
  if (wanted.device != queue_.fingerprint()) {
    return respond(Reply::text(
        409, fmt::format("the server does not have this device; it compiles for {}", queue_.fingerprint())));
  }
  if (wanted.abi != kernel_abi_version) {
    return respond(Reply::text(
        409, fmt::format("the server has kernel ABI version {}, not {}", kernel_abi_version, wanted.abi)));
  }
  if (SharedText hit = replies_.plan_and_binary(wanted.key)) return respond({200, std::move(hit)});
  queue_.submit(wanted, respond);
}

}  // namespace kiln::tools
