#!/usr/bin/env python3
"""Measures starts from a remote and `kiln serve` under load, on loopback, and prints a JSON line for each.

It uses the device in KILN_DEVICE, and needs nginx and wrk.
"""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from cache_bench import HERE, Bench, Row, read_arguments

# Hits, misses, requests to compile and bad ones. Every tenth ends its connection.
MIXED_LOAD = """
local count = 0
request = function()
  count = count + 1
  local headers = count % 10 == 0 and {{Connection = "close"}} or {{}}
  local turn = count % 7
  if turn == 0 then return wrk.format("GET", string.format("/v1/plans/%032x", count), headers) end
  if turn == 1 then return wrk.format("POST", "/v1/compile", headers, [==[{body}]==]) end
  if turn == 2 then return wrk.format("POST", "/v1/compile", headers, "{{" .. count) end
  return wrk.format("GET", turn < 5 and "{plan}" or "{binary}", headers)
end
"""


def read_url(url: str) -> bytes:
    with urlopen(url) as response:
        return bytes(response.read())


def metric(url: str, name: str) -> float:
    """The sum over its labels."""
    lines = read_url(url + "/metrics").decode().splitlines()
    return sum(float(line.split()[1]) for line in lines if re.match(name + "[ {]", line))


class FleetBench(Bench):
    def __init__(self, build: Path, folder: Path, repeats: int, stack: ExitStack) -> None:
        super().__init__(build, folder, repeats)
        self.stack, self.key = stack, folder / "fleet"
        self.run(self.kiln, "keygen", "--output", self.key, "--json", cache=folder / "none.db")
        self.nginx = self.start_nginx()
        push = ["cache", "push", "--remote", self.nginx, "--sign-key", f"{self.key}.key", "--json"]
        self.run(self.kiln, *push, cache=self.prewarmed(), KILN_REMOTE_TOKEN="token")
        self.server, self.device = self.start_server(self.prewarmed())

    def stop_later(self, process: Any) -> None:
        self.stack.callback(process.wait)
        self.stack.callback(process.terminate)

    def start_nginx(self) -> str:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; pid nginx.pid; user {getpass.getuser()}; worker_processes auto; events {{}}
            http {{
                {" ".join(f"{kind}_temp_path temporary;" for kind in kinds)}
                access_log off; sendfile on; tcp_nopush on;
                keepalive_requests 10000000; open_file_cache max=100;
                server {{
                    listen 127.0.0.1:{port}; root store; set $kiln_write_token token;
                    include {HERE.resolve().parent}/fleet/nginx-store.conf;
                }}
                server {{ listen 127.0.0.2:{port}; root store; }}
            }}""")
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self.stop_later(subprocess.Popen([program, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]))
        time.sleep(0.5)
        return f"http://127.0.0.1:{port}"

    def start_server(self, cache: Path) -> tuple[str, Row]:
        options = ["--listen", "127.0.0.1:0", "--sign-key", f"{self.key}.key", "--json"]
        process = self.start(self.kiln, "serve", *options, cache=cache)
        self.stop_later(process)
        started = json.loads(process.stdout.readline())
        return started["url"], started["device"]

    def client(self, url: str) -> dict[str, Any]:
        return {"cache": self.fresh() / "k.db", "KILN_REMOTE": url, "KILN_TRUST_KEY": f"{self.key}.pub"}

    def one_op(self) -> Path:
        manifest = self.folder / "one.json"
        manifest.write_text(json.dumps(json.loads(self.manifest.read_text())[:1]))
        return manifest

    def stored(self, kind: str) -> list[Path]:
        return sorted((self.folder / "store" / "v1" / kind).iterdir(), key=lambda file: file.stat().st_size)

    def typical(self, kind: str) -> str:
        files = self.stored(kind)
        return f"/v1/{kind}/{files[len(files) // 2].name}"

    def fresh_start(self) -> Row:
        """Whole processes, with an empty cache and an empty driver's cache."""

        def fetching(url: str, *command: Any) -> Callable[[], float]:
            def run() -> float:
                result = self.run(*command, **self.client(url))
                assert result["compiled"] == 0
                return float(result["wall"])

            return run

        in_turn = [self.time_start, self.manifest]
        times = self.medians(
            {
                "compiling_s": lambda: self.run(*in_turn, cache=self.fresh() / "k.db")["wall"],
                "nginx_in_turn_s": fetching(self.nginx, *in_turn),
                "serve_in_turn_s": fetching(self.server, *in_turn),
                "nginx_together_s": fetching(self.nginx, *in_turn, "--together"),
                "nginx_prewarm_s": fetching(self.nginx, self.kiln, "prewarm", self.manifest, "--json"),
            }
        )
        compiling, *others = times.values()
        sizes = {kind: [file.stat().st_size for file in self.stored(kind)] for kind in ("plans", "binaries")}
        stored = {kind: {"count": len(each), "bytes": sum(each)} for kind, each in sizes.items()}
        return times | {"least_ratio": compiling / max(others)} | stored

    def warm_start(self) -> Row:
        """What the settings cost a whole process that finds its one op in the cache."""

        def milliseconds(**settings: Any) -> Callable[[], float]:
            command = [self.time_start, self.one_op()]
            return lambda: min(self.run(*command, **settings)["wall"] for _ in range(10)) * 1e3

        local = {"cache": self.prewarmed(), "driver_cache": self.fresh()}
        return self.medians(
            {
                "plain_ms": milliseconds(**local),
                "remote_and_key_ms": milliseconds(**self.client(self.nginx) | local),
                "if_linked_ms": milliseconds(**local, LD_PRELOAD="libcurl.so.4 libcrypto.so.3"),
            }
        )

    def crowd(self) -> Row:
        """64 processes at once want one op that the server does not have."""
        url, _ = self.start_server(self.fresh() / "k.db")
        manifest = self.one_op()
        patient = {"KILN_REMOTE_TIMEOUT": "60", "KILN_REMOTE_COMPILE_TIMEOUT": "60"}
        clients = [self.start(self.time_start, manifest, **self.client(url) | patient) for _ in range(64)]
        return {
            "client_compiles": sum(self.finish(client)["compiled"] for client in clients),
            "server_compiles": metric(url, "kiln_compiles_total"),
            "joined": metric(url, "kiln_shared_requests_total"),
        }

    def hits(self) -> Row:
        """Against nginx serving plain files, on a second loopback address."""

        def rate(url: str) -> Callable[[], float]:
            def run() -> float:
                report = subprocess.check_output(["wrk", "-t1", "-c64", "-d2s", url], text=True)
                assert "Non-2xx" not in report and "Socket errors" not in report, report
                return float(report.split("Requests/sec:")[1].split()[0])

            return run

        row: Row = {}
        for kind in ("plans", "binaries"):
            path = self.typical(kind)
            urls = {"nginx": self.nginx.replace("127.0.0.1", "127.0.0.2") + path, "serve": self.server + path}
            (body,) = {read_url(url) for url in urls.values()}
            rates = self.medians({name: rate(url) for name, url in urls.items()})
            row[kind] = rates | {"bytes": len(body), "nginx_over_serve": rates["nginx"] / rates["serve"]}
        return row

    def memory(self) -> Row:
        """A new server's resident memory, after each second of a mixed load."""
        url, device = self.start_server(self.prewarmed())
        body = json.dumps({"descriptor": json.loads(self.manifest.read_text())[0], "device": device})
        script = self.folder / "mixed.lua"
        script.write_text(
            MIXED_LOAD.format(body=body, plan=self.typical("plans"), binary=self.typical("binaries"))
        )
        samples: list[tuple[float, float]] = []
        while len(samples) < 16 or samples[-1][0] - samples[0][0] < 100_000:
            subprocess.check_output(["wrk", "-t1", "-c64", "-d1s", "-s", str(script), url])
            samples.append((metric(url, "kiln_requests_total"), metric(url, "process_resident_memory_bytes")))
        return {"requests_and_kib": [(int(count), int(size) // 1024) for count, size in samples]}


def main() -> None:
    parts = ["fresh_start", "warm_start", "crowd", "hits", "memory"]
    arguments = read_arguments(__doc__, parts)
    os.environ["no_proxy"] = "*"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        bench = FleetBench(arguments.build.resolve(), Path(folder), arguments.repeats, stack)
        for part in arguments.only or parts:
            print(
                json.dumps({"part": part, "device": bench.device["name"]} | getattr(bench, part)()),
                flush=True,
            )


if __name__ == "__main__":
    main()
