#!/usr/bin/env python3
"""Measures prewarming, hits, warm starts and contention on the core cases, and prints a JSON line for each.

It uses the device in KILN_DEVICE. The comparison with PyOpenCL needs that package.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
Row = dict[str, Any]


class Bench:
    def __init__(self, build: Path, folder: Path, repeats: int) -> None:
        self.build, self.folder, self.repeats = build, folder, repeats
        cases = json.loads((HERE / "cases.json").read_text())
        self.manifest = folder / "core.json"
        self.manifest.write_text(
            json.dumps([case["descriptor"] for case in cases if case["group"] == "core"])
        )
        self.kiln, self.time_start = build / "tools" / "kiln", build / "tools" / "time-start"

    def fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def start(self, *command: Any, cache: Path, driver_cache: Path | None = None, **more: str) -> Any:
        """The driver's own cache is empty unless one is given."""
        own = str(driver_cache or self.fresh())
        variables = {"KILN_CACHE": str(cache), "POCL_CACHE_DIR": own, "CUDA_CACHE_PATH": own} | more
        return subprocess.Popen(list(map(str, command)), env=os.environ | variables, stdout=subprocess.PIPE)

    @staticmethod
    def finish(process: Any) -> Row:
        result: Row = json.loads(process.communicate()[0])
        if process.returncode != 0:
            sys.exit(f"{process.args} failed")
        return result

    def run(self, *command: Any, **options: Any) -> Row:
        start = time.perf_counter()
        result = self.finish(self.start(*command, **options))
        return result | {"wall": time.perf_counter() - start}

    def prewarmed(self) -> Path:
        cache = self.folder / "prewarmed.db"
        if not cache.exists():
            self.run(self.kiln, "prewarm", self.manifest, "--json", cache=cache)
        return cache

    def medians(self, runs: dict[str, Callable[[], float]]) -> dict[str, float]:
        """The contenders take turns, so that a change in the machine's load meets them all."""
        rounds = [{name: run() for name, run in runs.items()} for _ in range(self.repeats)]
        return {name: statistics.median(times[name] for times in rounds) for name in runs}

    def prewarm(self) -> Row:
        """Whole processes, cold."""

        def cold(*command: Any) -> Callable[[], float]:
            return lambda: float(self.run(*command, cache=self.fresh() / "k.db")["wall"])

        times = self.medians(
            {
                "one_at_a_time_s": cold(self.time_start, self.manifest),
                "prewarm_s": cold(self.kiln, "prewarm", self.manifest, "--json"),
            }
        )
        return times | {"ratio": times["one_at_a_time_s"] / times["prewarm_s"]}

    def padded(self, entries: int) -> Path:
        """The prewarmed cache, filled up with copies of its plans and binaries under other keys."""
        cache = Path(shutil.copy(self.prewarmed(), self.fresh()))
        with closing(sqlite3.connect(cache)) as database, database:
            (plans,) = database.execute("SELECT count(*) FROM plans").fetchone()
            database.executescript(f"""
                CREATE TEMP TABLE copies AS
                  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {entries // plans})
                  SELECT i, blobs.key AS old, lower(hex(randomblob(16))) AS new FROM n, blobs;
                INSERT INTO plans SELECT lower(hex(randomblob(16))), pinned, created, used,
                  lower(hex(randomblob(16))), new, checksum, abi, variant, device, descriptor, plan
                  FROM copies JOIN plans ON blob_key = old;
                INSERT INTO blobs SELECT new, bytes FROM copies JOIN blobs ON key = old;""")
        return cache

    def hits(self) -> Row:
        """A hit's time without the driver's part, in a new process."""
        ops = len(json.loads(self.manifest.read_text()))
        loads: list[float] = []

        def own_us(cache: Path) -> Callable[[], float]:
            def run() -> float:
                result = self.run(self.time_start, self.manifest, cache=cache, KILN_NO_COMPILE="1")
                loads.append(result["load_seconds"] / ops * 1e6)
                return float(result["seconds"] - result["load_seconds"]) / ops * 1e6

            return run

        times = self.medians({f"own_us_at_{size}": own_us(self.padded(size)) for size in (1000, 100_000)})
        small, large = times.values()
        load = statistics.median(loads)
        return times | {"growth": large / small, "driver_us": load, "share_of_driver": large / load}

    def warm(self) -> Row:
        """From a context to every kernel launched once, against PyOpenCL's cache on the same sources."""
        sources, single = self.folder / "sources.cl", self.fresh() / "k.db"
        layer = str(self.build / "tests" / "libfault-layer.so")
        device = self.run(
            self.time_start, self.manifest, cache=single, LD_PRELOAD=layer, FAULT_SOURCES=str(sources)
        )
        if not sources.exists():
            sys.exit(f"{layer} saw no source: build the tests, and let libOpenCL.so.1 find the device")
        with closing(sqlite3.connect(single)) as database:
            plans = [json.loads(plan) for (plan,) in database.execute("SELECT plan FROM plans")]
        texts = re.split(r"(?=// Generated by Kiln)", sources.read_text())
        ops = [
            {"source": next(text for text in texts if plan["launches"][0]["kernel"] in text)} | plan
            for plan in plans
        ]
        job = self.folder / "pyopencl.json"
        job.write_text(json.dumps({"device": device["device"], "cache": str(self.fresh()), "ops": ops}))
        peer = [sys.executable, HERE / "pyopencl_start.py", job]
        self.run(*peer, cache=single)

        def seconds(*command: Any, cache: Path = single) -> Callable[[], float]:
            return lambda: float(self.run(*command, cache=cache, KILN_NO_COMPILE="1")["seconds"])

        times = self.medians(
            {
                "kiln_s": seconds(self.time_start, self.manifest, cache=self.prewarmed()),
                "kiln_unbatched_s": seconds(self.time_start, self.manifest),
                "pyopencl_s": seconds(*peer),
                "pyopencl_without_launches_s": lambda: self.run(*peer, cache=single)[
                    "seconds_without_launches"
                ],
            }
        )
        return times | {"ratio": times["pyopencl_s"] / times["kiln_s"]}

    def driver(self) -> Row:
        """Warm starts with and without the driver's own cache."""
        kept = self.fresh()
        start = [self.time_start, self.manifest]
        self.run(self.kiln, "prewarm", self.manifest, "--json", cache=self.prewarmed(), driver_cache=kept)
        shipped = Path(shutil.copytree(kept, self.fresh() / "copy"))
        times = self.medians(
            {
                "empty_s": lambda: self.run(*start, cache=self.prewarmed())["seconds"],
                "shipped_s": lambda: self.run(*start, cache=self.prewarmed(), driver_cache=shipped)[
                    "seconds"
                ],
            }
        )
        bundle = self.fresh() / "core.kiln"
        self.run(self.kiln, "cache", "export", bundle, "--json", cache=self.prewarmed())
        size = sum(path.stat().st_size for path in kept.rglob("*") if path.is_file())
        return times | {"driver_cache_bytes": size, "bundle_bytes": bundle.stat().st_size}

    def crowd(self) -> Row:
        """16 cold processes with one manifest, against the kernels that one alone compiles."""
        command = [self.kiln, "prewarm", self.manifest, "--jobs", 1, "--json"]
        alone = self.run(*command, cache=self.fresh() / "k.db")
        cache, start = self.fresh() / "k.db", time.perf_counter()
        results = [self.finish(process) for process in [self.start(*command, cache=cache) for _ in range(16)]]
        compiled = sum(result["compiled"] for result in results)
        return {"kernels": alone["compiled"], "compiled": compiled, "wall_s": time.perf_counter() - start}


def read_arguments(description: str | None, parts: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", action="append", choices=parts)
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build")
    parser.add_argument("--repeats", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    parts = ["prewarm", "hits", "warm", "driver", "crowd"]
    arguments = read_arguments(__doc__, parts)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.build.resolve(), Path(folder), arguments.repeats)
        device = bench.run(bench.time_start, bench.manifest, cache=bench.prewarmed())["device"]
        for part in arguments.only or parts:
            print(json.dumps({"part": part, "device": device} | getattr(bench, part)()), flush=True)


if __name__ == "__main__":
    main()
