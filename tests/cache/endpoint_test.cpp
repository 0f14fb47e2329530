// Where credentials may go is a function of the URL alone, so these tests open no connection.
#ifdef KILN_HAS_REMOTE

#include "cache/remote/endpoint.h"

#include <gmock/gmock.h>

namespace kiln::test {
namespace {

cache::Endpoint with_token(const std::string& url) {
  return {url, "secret", {}, ""};
}

TEST(Endpoints, ATokenIsSafeOnLoopbackAndTakesNoProxyThere) {
  for (const char* url : {"http://127.0.0.1", "http://127.9.8.7:80/a", "HTTP://LocalHost:8080",
                          "http://[::1]", "http://[0:0:0:0:0:0:0:1]:81/", "https://localhost"}) {
    EXPECT_FALSE(with_token(url).exposes_credentials()) << url;
    EXPECT_FALSE(with_token(url).may_use_proxy()) << url;
  }
}

TEST(Endpoints, PlainHttpToAnyOtherHostExposesATokenAndTakesNoProxy) {
  for (const char* url :
       {"http://store.invalid", "Http://store.invalid/127.0.0.1", "http://127.0.0.1.invalid",
        "http://localhost.invalid:80", "http://localhost:80.invalid", "http://192.0.2.127",
        "http://[2001:db8::1]:80", "http://[::1].invalid", "http://127.0.0.1\\.invalid"}) {
    cache::Endpoint endpoint = with_token(url);
    EXPECT_TRUE(endpoint.exposes_credentials()) << url;
    EXPECT_FALSE(endpoint.may_use_proxy()) << url;
    endpoint.drop_credentials();
    EXPECT_FALSE(endpoint.exposes_credentials()) << url;
    EXPECT_TRUE(endpoint.may_use_proxy()) << url;
  }
}

TEST(Endpoints, HttpsMayTunnelThroughAProxy) {
  cache::Endpoint endpoint = with_token("https://store.invalid");
  EXPECT_FALSE(endpoint.exposes_credentials());
  EXPECT_TRUE(endpoint.may_use_proxy());
  endpoint.heeds_proxy_variables = false;
  EXPECT_FALSE(endpoint.may_use_proxy());
}

TEST(Endpoints, S3CredentialsFollowTheSameRule) {
  const auto exposes = [](const std::string& endpoint) {
    return cache::Endpoint("s3://localhost/a", "", {endpoint, "region", "id", "key", "session"}, "")
        .exposes_credentials();
  };
  EXPECT_TRUE(exposes("http://store.invalid:9000"));
  EXPECT_FALSE(exposes("http://127.0.0.1:9000"));
  EXPECT_FALSE(exposes("https://store.invalid"));
  EXPECT_FALSE(exposes(""));
}

}  // namespace
}  // namespace kiln::test

#endif
