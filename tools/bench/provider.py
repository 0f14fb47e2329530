#!/usr/bin/env python3
"""Times models through the provider for ONNX Runtime beside kiln.Model, and prints one JSON row for each.

The two take turns on the same host arrays, and must agree. It also times the start of a session from a warm
cache and from a compiled model. It needs the packages kiln, built with the provider, and onnxruntime.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kiln
import kiln.onnxruntime
import numpy as np
import onnxruntime


def in_turns(actions: dict[str, Callable[[], object]], rounds: int, repeats: int) -> dict[str, float]:
    """The median milliseconds of each."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            for _ in range(repeats):
                start = time.perf_counter()
                action()
                times[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(each) for name, each in times.items()}


def measure(path: Path, dims: dict[str, int], runtime: kiln.Runtime, folder: str) -> dict[str, Any]:
    compiled = f"{folder}/compiled.onnx"

    def open_session(source: Path | str, **config: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        for name, size in dims.items():
            options.add_free_dimension_override_by_name(name, size)
        for key, value in config.items():
            options.add_session_config_entry(f"ep.{key}", value)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        kiln.onnxruntime.add_provider(options, device=runtime.device.id)
        return onnxruntime.InferenceSession(source, options, enable_fallback=False)

    declared = onnxruntime.InferenceSession(path).get_inputs()
    own_dims = {name: size for name, size in dims.items() if any(name in each.shape for each in declared)}
    model = kiln.Model(path, runtime=runtime, dims=own_dims)
    random = np.random.default_rng(0)
    inputs = {
        name: (random.random(each.shape) + 1).astype(each.dtype)
        for name, each in model.inputs.items()
        if each
    }
    open_session(
        path,
        context_enable="1",
        context_file_path=compiled,
        context_model_external_initializers_file_name="weights",
    )
    starts = in_turns(
        {"cached_ms": lambda: open_session(path), "compiled_ms": lambda: open_session(compiled)}, 3, 1
    )
    session = open_session(path)
    for got, wanted in zip(session.run(None, inputs), model.run(inputs).values(), strict=True):
        if not np.linalg.norm(got - wanted) <= 1e-3 * np.linalg.norm(wanted):
            raise SystemExit(f"the provider gives another result for {path}")
    runs = in_turns(
        {"model_ms": lambda: model.run(inputs), "provider_ms": lambda: session.run(None, inputs)}, 7, 9
    )
    return {"model": str(path), "device": runtime.device.name} | runs | starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=N", help="one for each named dim")
    arguments = parser.parse_args()
    dims = {name: int(size) for name, size in (each.split("=") for each in arguments.dim)}
    runtime = kiln.Runtime()
    for path in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(path, dims, runtime, folder)), flush=True)


if __name__ == "__main__":
    main()
