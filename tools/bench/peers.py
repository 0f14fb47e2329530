#!/usr/bin/env python3
"""Times benchmark cases on other frameworks, and prints one JSON row for each case and peer.

Every result is checked against NumPy first. A row has `us`, which is wall time a call for edge cases
and the sum of the kernels' own times for large ones. Large rows also have `queued_us`: the time a call
when calls wait in the queue back to back, gaps included, which is how `kiln bench` measures.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from peer_clblast import ClBlast
from peer_cpu import OnnxRuntime, OpenBlas, TorchCpu
from peer_frameworks import Jax, Peer, Tinygrad, Torch, TorchGraph
from peer_ops import MOVES, WINDOW_OPS, Descriptor, NumpyOps, as_graph, evaluate, make_inputs

PEERS: dict[str, Callable[[], Peer]] = {
    "eager": lambda: Torch(compiles=False),
    "compile": lambda: Torch(compiles=True),
    "graph": TorchGraph,
    "clblast": ClBlast,
    "jax": Jax,
    "tinygrad": Tinygrad,
    "onnxruntime": OnnxRuntime,
    "openblas": OpenBlas,
    "torch-cpu": TorchCpu,
}


def wall_microseconds(peer: Peer, call: Callable[[], Any]) -> float:
    """As in `kiln bench`: the median of batches that are awaited once."""

    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        peer.wait(result)
        return (time.perf_counter() - start) * 1e6

    calls = 1
    while batch(calls) < 4000 or batch(calls) < 4000:
        calls *= 2
    return statistics.median(batch(calls) / calls for _ in range(11)) / peer.repeats


def device_microseconds(peer: Peer, call: Callable[[], Any]) -> dict[str, float]:
    """CUPTI, behind PyTorch's profiler, sees every CUDA kernel in the process, JAX's too."""
    from torch.autograd import DeviceType
    from torch.profiler import ProfilerActivity, profile

    calls = 20
    peer.wait(peer.occupy())
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        peer.occupy()
        for _ in range(calls):
            result = call()
        peer.wait(result)
    spans = sorted(
        (event.time_range.start, event.time_range.end)
        for event in trace.events()
        if event.device_type == DeviceType.CUDA
    )
    longest = max(range(len(spans)), key=lambda i: spans[i][1] - spans[i][0])
    spans = spans[longest + 1 :]
    if not spans or len(spans) % calls:
        raise RuntimeError(f"the trace has {len(spans)} kernels for {calls} calls")
    per_call = [spans[i : i + len(spans) // calls] for i in range(0, len(spans), len(spans) // calls)]
    return {
        "us": statistics.median(sum(end - start for start, end in kernels) for kernels in per_call),
        "queued_us": statistics.median(b[0][0] - a[0][0] for a, b in pairwise(per_call)),
    }


def is_right(descriptor: Descriptor, found: Any, wanted: Any) -> bool:
    if found.shape != wanted.shape or found.dtype != wanted.dtype:
        return False
    if "scale" in descriptor.get("output", {}):
        # Compilers turn the division into a multiplication, which can move a tie by one step.
        return bool(np.abs(found.astype(np.int16) - wanted).max() < 2)
    if all(node["type"] in MOVES for node in as_graph(descriptor)["nodes"]):
        return bool(np.array_equal(found, wanted))
    if "float" not in wanted.dtype.name:
        return bool(np.mean(found != wanted) < 1e-4)  # An arg_max may differ at near ties.
    tolerance = 1e-2 if wanted.dtype.itemsize == 2 else 1e-3
    sizes = np.abs(wanted, dtype="float32")
    return bool(
        np.all(np.abs(np.subtract(found, wanted, dtype="float32")) <= tolerance * (sizes + sizes.mean()))
    )


def expected_outputs(graph: Descriptor, arrays: list[Any]) -> tuple[slice, list[Any]]:
    """The part of the batch that is checked, and its results. NumPy is too slow for a batch of windows."""
    part = slice(-1 if graph["nodes"][0]["type"] in WINDOW_OPS else None, None)
    return part, evaluate(NumpyOps(), graph, [arrays[0][part], *arrays[1:]])


def measure(
    peer: Peer, case: dict[str, Any], arrays: list[Any], expected: tuple[slice, list[Any]], on_wall: bool
) -> dict[str, float]:
    part, results = expected
    call = peer.prepare(case["descriptor"], arrays)
    start = time.perf_counter()
    result = call()
    peer.wait(result)
    first_ms = (time.perf_counter() - start) * 1e3
    for output, wanted in zip(result, results, strict=True):
        found = peer.to_numpy(output)
        if not is_right(case["descriptor"], found[part] if found.ndim else found, wanted):
            raise ValueError("wrong result")
    if case["size"] == "large" and peer.uses_cuda and not on_wall:
        return {"first_ms": first_ms, **device_microseconds(peer, call)}
    return {"first_ms": first_ms, "us": wall_microseconds(peer, call)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--group", action="append", help="may be repeated; default: core; or all")
    parser.add_argument("--size", choices=["large", "edge"])
    parser.add_argument("--name", action="append", help="only this case; may be repeated")
    parser.add_argument(
        "--peer", action="append", choices=list(PEERS), help="default: eager, compile and jax"
    )
    parser.add_argument("--wall", action="store_true", help="time large cases on the wall clock too")
    args = parser.parse_args()
    peers = {name: PEERS[name]() for name in args.peer or ["eager", "compile", "jax"]}
    failures = 0
    for case in json.loads(args.cases.read_text("utf-8-sig")):
        if not {case["group"], "all"} & set(args.group or ["core"]) or args.size not in (None, case["size"]):
            continue
        if args.name and case["name"] not in args.name:
            continue
        arrays = make_inputs(case)
        expected = expected_outputs(as_graph(case["descriptor"]), arrays)
        for name, peer in peers.items():
            if not peer.takes(case["descriptor"]):
                continue
            row = {"name": case["name"], "size": case["size"], "peer": name, "device": peer.device}
            try:
                row |= measure(peer, case, arrays, expected, args.wall)
            except Exception as error:  # One peer's failure must not cost the others their rows.
                row["error"] = f"{type(error).__name__}: {error}"[:300]
                failures += 1
            print(json.dumps(row), flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
