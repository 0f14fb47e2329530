"""Where tokens go, and what a privileged program believes."""

import http.client
import json
from contextlib import closing
from pathlib import Path

import pytest

S3 = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "session"}


def absent(request):
    return 404, b""


def credentials_seen(server):
    names = ("Authorization", "x-amz-security-token")
    return {any(name in request.headers for name in names) for request in server.requests}


def as_if_remote(url):
    """libcurl reads this spelling as 127.0.0.1, and Kiln takes it for another machine."""
    return url.replace("127.0.0.1", "127.1")


def settings_for(kind, url):
    """The remote's URL, and the variables that hold its credentials."""
    return (
        ("s3://bucket", S3 | {"AWS_ENDPOINT_URL": url})
        if kind == "s3"
        else (url, {"KILN_REMOTE_TOKEN": "secret"})
    )


@pytest.mark.parametrize("kind", ["token", "s3"])
def test_credentials_cross_the_network_in_the_clear_only_if_that_is_allowed(fleet, kind):
    store, proxy = fleet.mock(absent), fleet.mock(absent)
    url, settings = settings_for(kind, as_if_remote(store.url))
    assert "KILN_ALLOW_PLAIN_HTTP=1" in fleet.falls_back(url, **settings)
    assert "not sent to" in fleet.push(url, status=2, **settings)["stderr"]
    assert credentials_seen(store) == {False}
    store.requests.clear()
    proxied = {"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None}
    assert fleet.falls_back(url, KILN_ALLOW_PLAIN_HTTP=1, **settings, **proxied) == ""
    assert (credentials_seen(store), proxy.requests) == ({True}, [])


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
def test_a_token_for_loopback_follows_no_proxy_and_no_redirect(fleet, variable):
    other = fleet.mock(absent)
    store = fleet.mock(lambda request: (307, b"", {"Location": other.url + request.path}))
    proxied = {variable: other.url, "no_proxy": None, "NO_PROXY": None}
    assert "follows no redirects" in fleet.falls_back(store.url, KILN_REMOTE_TOKEN="secret", **proxied)
    assert (credentials_seen(store), other.requests) == ({True}, [])


def test_a_server_takes_no_tokens_from_the_network_without_tls(app):
    # With no device to serve, it would end before it answered anyone.
    serve = ["serve", "--listen", "0.0.0.0:0", "--device", "cpu"]
    assert "needs TLS" in app.kiln(*serve, status=2, KILN_SERVE_TOKEN="secret")["stderr"]


@pytest.mark.parametrize(("client", "status"), [("127.0.0.1", 201), ("192.0.2.1", 403)])
def test_the_nginx_store_takes_no_token_from_the_network_without_tls(fleet, client, status):
    store = fleet.nginx()
    with closing(http.client.HTTPConnection("127.0.0.1", store.port)) as connection:
        headers = {"Authorization": f"Bearer {store.token}", "X-Real-IP": client}
        connection.request("PUT", "/v1/lists/0", "", headers)
        assert connection.getresponse().status == status


def test_a_privileged_program_ignores_every_variable(app, fleet):
    app.kiln("cache", "export", "app.kiln", KILN_CACHE="built.db")
    store = fleet.mock(absent)
    Path("op.json").write_text(json.dumps(app.op(1)))
    variables = {
        "KILN_CACHE": "built.db",
        "KILN_SYSTEM_CACHE": "app.kiln",
        "HOME": Path.cwd(),
        "XDG_CACHE_HOME": Path.cwd(),
        "KILN_REMOTE": store.url,
        "KILN_ALLOW_UNSIGNED": 1,
        "KILN_TRUST_KEY": "absent.pub",
        "KILN_RECORD": "recorded.jsonl",
        "KILN_OPENCL_LIBRARY": "absent.so",
        "KILN_CPU_ISA": "absent",
        "OCL_ICD_VENDORS": "absent",
        "FAULT_PRIVILEGED": 1,
    }
    device = ["--device", app.environment["KILN_DEVICE"]]
    result = app.kiln("prewarm", "op.json", *device, status=1, **variables)
    assert result["cache_hits"] == 0 and "a privileged program has only the cache" in result["stderr"]
    assert app.kiln("prewarm", "op.json", *device, "--cache", "own.db", **variables)["compiled"] == 1
    assert app.kiln("devices", **variables)[-1]["id"] == "cpu"
    assert store.requests == [] and not list(Path().glob("recorded.jsonl")) + list(Path().rglob("kiln"))
