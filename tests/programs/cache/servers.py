"""The servers that the tests of remotes start, all on loopback."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.005)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Nginx:
    """A store with the configuration that Kiln ships."""

    token = "writer-secret"

    def __init__(self, root, tls=False):
        self.folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        certificate = f"ssl_certificate {Path.cwd()}/tls.crt; ssl_certificate_key {Path.cwd()}/tls.key;"
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            user {"root" if os.geteuid() == 0 else "nobody"};
            http {{
                {" ".join(f"{kind}_temp_path temporary;" for kind in kinds)}
                log_format brief "$connection $request_method $uri"; access_log access.log brief;
                server {{
                    listen 127.0.0.1:{self.port} {"ssl" if tls else ""}; {certificate if tls else ""}
                    set_real_ip_from 127.0.0.1;
                    root store; set $kiln_write_token {self.token};
                    include {root}/tools/fleet/nginx-store.conf;
                }}
            }}""")

    def __enter__(self):
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        self.process = subprocess.Popen([program, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"])
        wait_until(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()

    def files(self, kind):
        return sorted((self.folder / "store" / "v1" / kind).glob("*"))

    def take_requests(self):
        """The connection, method and path of each since the last call."""
        log = self.folder / "access.log"
        lines = [line.split() for line in log.read_text().splitlines()]
        log.write_text("")
        return lines


class Mock:
    """`answer(request)` returns a status, a body and optionally headers, or else writes the reply."""

    def __init__(self, answer):
        self.requests = requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(self)
                with suppress(ConnectionError):
                    if reply := answer(self):
                        self.reply(*reply)

            def reply(self, status, body, headers=None):
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        Handler.do_PUT = Handler.do_POST = Handler.do_GET
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.socket.listen(64)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()


class Serve:
    """A running `kiln serve --json`."""

    def __init__(self, process):
        self.process = process
        line = process.stdout.readline()
        assert line, process.stderr.read()
        started = json.loads(line)
        self.url, self.device = started["url"], started["device"]

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.url.split("/")[2], timeout=60)
        connection.request(method, path, body, headers)
        return connection

    @staticmethod
    def receive(connection):
        with closing(connection):
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, *arguments, **headers):
        return self.receive(self.send(*arguments, **headers))

    def start_compile(self, descriptor, **more):
        body = json.dumps({"descriptor": descriptor, "device": self.device} | more)
        return self.send("POST", "/v1/compile", body)

    def compile(self, descriptor, **more):
        return self.receive(self.start_compile(descriptor, **more))

    def metric(self, name):
        lines = self.ask("GET", "/metrics")[1].decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}[name]

    def workers(self, states="RSDT"):
        found = []
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, parent = file.read_text().rpartition(")")[2].split()[:2]
                if int(parent) == self.process.pid and state in states:
                    found.append(int(file.parent.name))
        return found

    def stopped_worker(self):
        """Waits for one that FAULT_SOURCE=stop has halted in a compile."""
        return wait_until(lambda: self.workers("T"))[0]

    def stop(self):
        """Returns its log."""
        self.process.terminate()
        log = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, log
        return log
