#include "cache/remote/endpoint.h"

#include <arpa/inet.h>
#include <strings.h>

#include <algorithm>
#include <cctype>

#include "cache/error.h"

namespace kiln::cache {
namespace {

struct Url {
  std::string scheme;
  std::string host;
  std::string path;  ///< Without a last slash.

  std::string text() const { return scheme + "://" + host + path; }
};

Url read_url(const std::string& text, const std::string& what, bool may_be_s3) {
  const std::size_t colon = text.find("://");
  Url url{text.substr(0, colon), "", ""};
  for (char& letter : url.scheme)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (colon == std::string::npos ||
      (url.scheme != "http" && url.scheme != "https" && (url.scheme != "s3" || !may_be_s3)))
    throw CacheError(what + " must start with " +
                     (may_be_s3 ? "https://, http:// or s3://" : "https:// or http://"));
  if (text.find_first_of("@?#") != std::string::npos) {
    throw CacheError(what +
                     " may not hold a user, a password, a query or a fragment; "
                     "give a token in KILN_REMOTE_TOKEN or in a file");
  }
  if (!is_token(text))
    throw CacheError(what + " may hold only ASCII letters, digits and signs, without spaces");
  const std::size_t slash = std::min(text.find('/', colon + 3), text.size());
  url.host = text.substr(colon + 3, slash - colon - 3);
  url.path = text.substr(slash);
  url.path.erase(url.path.find_last_not_of('/') + 1);
  if (url.host.empty()) throw CacheError(what + " names no " + (url.scheme == "s3" ? "bucket" : "host"));
  return url;
}

/// Only by its spelling, since a name server could answer differently when libcurl asks it. libcurl asks none
/// for `localhost`.
bool is_on_loopback(const Url& url) {
  std::string host = url.host;
  if (const std::size_t last = host.find_last_not_of("0123456789");
      last != std::string::npos && host[last] == ':')
    host.resize(last);
  if (in_addr four{}; inet_pton(AF_INET, host.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> 24U == IN_LOOPBACKNET;
  if (in6_addr six{}; host.starts_with('[') && host.ends_with(']'))
    return inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &six) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&six);
  return strcasecmp(host.c_str(), "localhost") == 0;
}

std::string s3_base(const Url& url, const S3Access& s3) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("-._/").find(letter) != std::string_view::npos;
  };
  // Versions of libcurl differ in how they sign the others.
  if (!std::ranges::all_of(url.host + url.path + s3.region, is_plain))
    throw CacheError("an S3 bucket, prefix and region may hold only letters, digits and - . _ /");
  if (s3.access_key_id.empty() != s3.secret_access_key.empty())
    throw CacheError("S3 needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
  if (!is_token(s3.access_key_id + s3.session_token))
    throw CacheError("the S3 credentials hold a space or a line break");
  if (!s3.endpoint.empty())
    return read_url(s3.endpoint, "the S3 endpoint", false).text() + "/" + url.host + url.path;
  const std::string service = "s3." + s3.region + ".amazonaws.com";
  // Amazon's certificate does not cover a bucket with a dot in its name.
  const bool has_dot = url.host.find('.') != std::string::npos;
  return "https://" + (has_dot ? service + "/" + url.host : url.host + "." + service) + url.path;
}

}  // namespace

bool is_token(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

Endpoint::Endpoint(const std::string& url, std::string bearer_token, S3Access s3_access,
                   std::string authorities)
    : ca_file(std::move(authorities)) {
  const Url parts = read_url(url, "the remote's URL", true);
  name = parts.text();
  if (parts.scheme == "s3") {
    s3 = std::move(s3_access);
    base = s3_base(parts, s3) + "/";
  } else {
    token = std::move(bearer_token);
    if (!is_token(token))
      throw CacheError("the remote's token must be one word of ASCII letters, digits and signs");
    base = name + "/";
  }
}

bool Endpoint::exposes_credentials() const {
  const Url url = read_url(base, name, false);
  return has_credentials() && url.scheme == "http" && !is_on_loopback(url);
}

bool Endpoint::may_use_proxy() const {
  const Url url = read_url(base, name, false);
  return heeds_proxy_variables && !is_on_loopback(url) && (url.scheme == "https" || !has_credentials());
}

void Endpoint::drop_credentials() {
  token.clear();
  s3 = {};
}

std::string Endpoint::quoted(std::string text) const {
  constexpr std::size_t longest = 300;
  constexpr std::string_view blank = "***";
  for (const std::string* secret : {&token, &s3.secret_access_key, &s3.session_token}) {
    if (secret->empty()) continue;
    for (std::size_t at = 0; (at = text.find(*secret, at)) < longest; at += blank.size())
      text.replace(at, secret->size(), blank);
  }
  text.resize(std::min({text.size(), text.find('\n'), longest}));
  for (char& letter : text) letter = letter >= ' ' && letter <= '~' ? letter : '?';
  return text;
}

}  // namespace kiln::cache
