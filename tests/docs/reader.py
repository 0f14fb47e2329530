"""Follows a page as a reader would: its examples in order, in one empty folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from compiled import BUILD, lines_given
from pages import ROOT

SECONDS = 300
URL = re.compile(r"\b(?:https?|s3|ssh|git)://([^/\s\"']*)")
INSTALLER = re.compile(
    r"\b(?:pip3?|apt|apt-get|sudo|git|meson|systemctl|useradd) |tools/(?:setup|test|demo|lint)\b"
)
PRINTS = re.compile(r"(?://|#) prints: (.*)")
NGINX = """daemon off; master_process off; pid nginx.pid; user {user}; events {{}}
http {{ access_log off; {temporary_paths} {server} }}"""


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def refuse_side_effects(example, own_addresses):
    """A new example runs by default, so one that forgets its mark must do no harm."""
    advice = "mark it with <!-- example: skip, REASON -->"
    for host in URL.findall(example.text):
        assert host in own_addresses, (
            f"{example.place} names {host}, which the test has not started: {advice}"
        )
    if example.language in ("sh", "console"):
        found = INSTALLER.search(example.text)
        assert not found, f"{example.place} would run {found[0].strip()}: {advice}"


def descriptors_in(text):
    """A fence may hold several, and manifests. What is not strict JSON goes to Kiln as it is."""
    found, rest = [], text.strip()
    try:
        while rest:
            value, end = json.JSONDecoder().raw_decode(rest)
            found += map(json.dumps, value if isinstance(value, list) else [value])
            rest = rest[end:].strip()
    except json.JSONDecodeError:
        return [text]
    return found


def expect_lines(example, output, more=()):
    for line in [*PRINTS.findall(example.text), *more]:
        assert line in output.splitlines(), (
            f"{example.place}: the output lacks the line\n{line}\nIt is:\n{output}"
        )


class Reader:
    def __init__(self, folder, driver_cache):
        self.folder = folder
        (folder / "tools").symlink_to(ROOT / "tools")
        (folder / "build").mkdir()
        (folder / "build" / "tools").symlink_to(BUILD / "tools")
        self.processes = []
        self.interpreter = None
        self.store, self.service = free_address(), free_address()
        self.stand_ins = {
            "https://kernels.example.com": f"http://{self.store}",
            "listen 443 ssl": f"listen {self.store}",
            "127.0.0.1:8080": self.service,
            "/srv/kiln": str(folder / "store"),
            "/usr/local/share/kiln": str(ROOT / "tools" / "fleet"),
        }
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("KILN_", "AWS_"))
        }
        self.environment = inherited | {
            "PATH": os.pathsep.join(
                [str(BUILD / "tools"), str(Path(sys.executable).parent), os.environ["PATH"]]
            ),
            "PYTHONPATH": str(BUILD / "runtime" / "bindings" / "python"),
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / ".cache"),
            "POCL_CACHE_DIR": str(driver_cache),
            "no_proxy": "*",
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def follow(self, page, programs):
        """A program of several fragments runs at the place of its last one."""
        runners = {
            "sh": self.run_script,
            "console": self.run_transcript,
            "json": self.check_json,
            "python": self.run_python,
            "pycon": self.run_python,
            "nginx": self.start_nginx,
        }
        for written in page.examples:
            if written.skipped:
                continue
            example = replace(written, text=self.with_stand_ins(written.text))
            if example.file:
                (self.folder / example.file).write_text(example.text)
            if example.language in ("c", "cpp"):
                refuse_side_effects(written, [])
                for program in programs:
                    if program.examples[-1] is written:
                        self.run_program(program)
            elif example.language in runners:
                refuse_side_effects(example, [self.store, self.service])
                runners[example.language](example)
            else:
                assert example.language == "text" or example.file, (
                    f"{example.place}: cannot run this language"
                )

    def with_stand_ins(self, text):
        for written, actual in self.stand_ins.items():
            text = text.replace(written, actual)
        return text

    def start(self, command, **options):
        """In a process group, so that what it leaves in the background ends with the page."""
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, text=True, start_new_session=True, **options
        )
        self.processes.append(process)
        return process

    def run(self, command):
        """Returns the status and both streams. A pipe would stay open for as long as a server lives."""
        with tempfile.TemporaryFile("a+") as log:
            process = self.start(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            status = process.wait(SECONDS)
            log.seek(0)
            return status, log.read()

    def run_shell(self, script):
        """Exported variables last until the end of the page."""
        with tempfile.NamedTemporaryFile("r") as saved:
            result = self.run(
                ["bash", "-euo", "pipefail", "-c", f"trap 'env -0 >{saved.name}' EXIT\n{script}"]
            )
            self.environment = dict(entry.split("=", 1) for entry in saved.read().split("\0") if entry)
        return result

    def run_script(self, example):
        status, output = self.run_shell(example.text)
        assert status == 0, f"{example.place}: exit status {status}\n{example.text}\n{output}"
        expect_lines(example, output)
        if f"--listen {self.service}" in example.text:
            self.wait_for(self.service, example)

    def run_transcript(self, example):
        before, *steps = re.split(r"(?m)^\$ ", example.text)
        assert steps and not before, f"{example.place}: a transcript starts with `$ `"
        for step in steps:
            command, expected = re.split(r"(?<!\\)\n", step, maxsplit=1)
            status, output = self.run_shell(command)
            pattern = ".*".join(map(re.escape, expected.strip().split("...")))
            assert re.fullmatch(pattern, output.strip(), re.DOTALL), (
                f"{example.place}: {command} gave\n{output}"
            )
            assert status == 0 or output, f"{example.place}: {command} failed silently"

    def check_json(self, example):
        if example.is_data:
            if not example.file:  # A saved file may be malformed on purpose, and the next example shows that.
                json.loads(example.text)
            return
        for descriptor in descriptors_in(example.text):
            process = subprocess.run(
                [BUILD / "tools" / "gen-kernel", "-"], input=descriptor, capture_output=True, text=True
            )
            assert process.returncode == 0, f"{example.place}: {process.stderr}"

    def run_python(self, example):
        if not self.interpreter:
            command = [sys.executable, Path(__file__).with_name("interpreter.py")]
            self.interpreter = self.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        print(json.dumps(asdict(example)), file=self.interpreter.stdin, flush=True)
        answer = self.interpreter.stdout.readline()
        assert answer, f"{example.place}: Python ended with status {self.interpreter.wait()}"
        passed, output = json.loads(answer)
        assert passed, f"{example.place}: {output}"
        expect_lines(example, output)

    def run_program(self, program):
        status, output = self.run(program.command)
        assert status == 0, f"{program.examples[0].place} and on: exit status {status}\n{output}"
        for example in program.examples:
            expect_lines(example, output, lines_given(example))

    def start_nginx(self, example):
        listens = re.findall(r"\blisten ([^;]*)", example.text)
        assert listens == [self.store], f"{example.place}: only `listen 443 ssl` has a stand-in"
        paths = [
            f"{kind}_temp_path temporary;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        ]
        user = "root" if os.geteuid() == 0 else "nobody"
        text = NGINX.format(user=user, temporary_paths=" ".join(paths), server=example.text)
        (self.folder / "nginx.conf").write_text(text)
        self.start(
            [
                shutil.which("nginx") or "/usr/sbin/nginx",
                "-p",
                self.folder,
                "-c",
                "nginx.conf",
                "-e",
                "stderr",
            ]
        )
        self.wait_for(self.store, example)

    @staticmethod
    def wait_for(address, example):
        host, port = address.split(":")
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with suppress(ConnectionRefusedError), socket.create_connection((host, int(port))):
                return
            time.sleep(0.01)
        raise AssertionError(f"{example.place}: its server did not start")
