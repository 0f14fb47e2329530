#!/usr/bin/env python3
"""Times ONNX models in Kiln and in ONNX Runtime on the CPU, in turns, and prints a JSON row for each.

A model's folder names it. It needs the package kiln and onnxruntime.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import kiln
import numpy as np
import onnxruntime

ROUNDS = 21


def sample_inputs(model: kiln.Model, sizes: dict[str, int]) -> dict[str, Any]:
    random = np.random.default_rng(0)
    arrays: dict[str, Any] = {}
    for name, declared in model.inputs.items():
        if declared is None:
            raise SystemExit(f"the input {name} declares no rank")
        shape = [sizes[dim] if isinstance(dim, str) else dim for dim in declared.shape]
        is_real = np.dtype(declared.dtype).kind == "f"
        values = random.standard_normal(shape) if is_real else random.integers(0, 2, shape) | ("mask" in name)
        arrays[name] = values.astype(declared.dtype)
    return arrays


def times_in_turns(calls: Sequence[Callable[[], object]]) -> list[list[float]]:
    """For each call, its median of 5 in each round, in milliseconds."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own in zip(calls, times, strict=True):
            # The other side's threads must have stopped spinning.
            time.sleep(0.1)
            runs = []
            for _ in range(5):
                start = time.perf_counter()
                call()
                runs.append(time.perf_counter() - start)
            own.append(1000 * statistics.median(runs))
    return times


def measure(path: Path, runtime: kiln.Runtime, threads: int, sizes: dict[str, int]) -> dict[str, Any]:
    """`ratio` is the median of Kiln's time over the peer's."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    peer = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    model = kiln.Model(path, runtime=runtime)
    inputs = sample_inputs(model, sizes)
    ours, theirs = times_in_turns([lambda: model.run(inputs), lambda: peer.run(None, inputs)])
    error = max(
        np.linalg.norm(got.astype("f8") - wanted) / np.linalg.norm(wanted)
        for got, wanted in zip(model.run(inputs).values(), peer.run(None, inputs), strict=True)
    )
    return {
        "case": path.parent.name,
        "device": runtime.device.name,
        "ms": statistics.median(ours),
        "peer_ms": statistics.median(theirs),
        "ratio": statistics.median(a / b for a, b in zip(ours, theirs, strict=True)),
        "error": float(error),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu", help="Kiln's")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=SIZE")
    arguments = parser.parse_args()
    sizes = {name: int(size) for name, size in (setting.split("=") for setting in arguments.dim)}
    runtime = kiln.Runtime(arguments.device, threads=arguments.threads)
    for path in arguments.models:
        print(json.dumps(measure(path, runtime, arguments.threads, sizes)), flush=True)


if __name__ == "__main__":
    main()
