"""Tuning in the application's own process."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import kiln
import pytest

OP = {"type": "concat", "axis": 1, "inputs": [{"dtype": "f32", "dims": [256, 512]}] * 2}
NAMED = {"type": "relu", "dtype": "f32", "dims": ["batch"]}
EMPTY = {"type": "relu", "dtype": "f32", "dims": [0]}


def test_a_candidate_that_crashes_the_driver_is_left_out_by_the_next_process(tmp_path):
    script = f"""
import dataclasses, json, kiln, numpy as np
(result,) = kiln.Runtime("opencl").tune([{OP}], budget=0.001)
later = kiln.Runtime("opencl", may_compile=False)
pieces = [np.full((256, 512), i, "f4") for i in range(2)]
assert np.array_equal(kiln.concat(pieces, 1, runtime=later), np.concatenate(pieces, 1))
print(json.dumps(dataclasses.asdict(result)))
"""
    # Every other kernel seems to take a second, so the outcome does not depend on the machine's speed.
    environment = os.environ | {
        "KILN_CACHE": str(tmp_path / "kernels.db"),
        "LD_PRELOAD": str(Path(__file__).parents[2] / "build/tests/libfault-layer.so"),
        "FAULT_KERNELS": "idle:items=262144, crash:items=4096, fine:vector=8, slow:skeleton",
        "POCL_EXTRA_BUILD_FLAGS": "-cl-opt-disable",
    }
    # It first crashes in a batch, and then alone.
    runs = [
        subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True) for _ in range(3)
    ]
    assert [run.returncode for run in runs] == [-signal.SIGKILL, -signal.SIGKILL, 0], runs[-1].stderr
    result = json.loads(runs[-1].stdout)
    assert result["status"] == "tuned" and "vector=8," in result["schedule"]
    assert sorted(reason[:17] for reason in result["rejected"].values()) == [
        "an earlier proces",
        "output 0 is wrong",
    ]


def test_a_finished_search_is_kept(tmp_path):
    runtime = kiln.Runtime("opencl", cache=tmp_path / "kernels.db")
    assert [result.is_finished for result in runtime.tune([EMPTY])] == [True]
    assert [result.status for result in runtime.tune([EMPTY])] == ["kept"]
    assert runtime.tune([EMPTY], again=True)[0].status != "kept"
    assert runtime.tune([]) == []


def test_what_cannot_be_tuned_is_refused(cpu, opencl):
    for runtime, op, options, message in [
        (cpu, EMPTY, {}, "no kernels to tune"),
        (kiln.Runtime("opencl", use_disk_cache=False), EMPTY, {}, "needs a cache"),
        (opencl, NAMED, {}, 'a value for "batch"'),
        (opencl, NAMED, {"sizes": {"batch": -1}}, "batch"),
        (opencl, EMPTY, {"sizes": {"rows": 1}}, 'named "rows"'),
        (opencl, EMPTY, {"budget": float("nan")}, "the budget"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=message):
            runtime.tune([op], **options)


def test_a_signal_ends_the_search(python):
    script = f"""
        import signal
        runtime = kiln.Runtime("opencl")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            runtime.tune([{OP}], budget=1000)
        except KeyboardInterrupt:
            print(runtime.is_cached({OP}))
    """
    assert python(script) == ["False"]
