#!/usr/bin/env python3
"""Times one call of a tiny op from Python, in Kiln and in eager PyTorch, on the CPU.

It prints a JSON row for each op and each kind of operand that Kiln takes. Every result is first checked
against NumPy. By default a batch goes through more operands than Kiln remembers the addresses of. The
contenders' batches take turns. `ratio` is Kiln's time over PyTorch's, which always gets its own
tensors.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import kiln
import numpy as np
import torch
from numpy.typing import NDArray

CALLS_A_BATCH = 256
Call = Callable[[Any, Any, Any], Any]


class Case(NamedTuple):
    """Each call takes two float32 tensors of 8 x 16, and 4 indices."""

    kiln: Call
    torch: Call
    numpy: Call


def chain(x: Any, y: Any, i: Any) -> Any:
    return (x - y) * 0.5 + x


def cases() -> dict[str, Case]:
    one_hot, split = torch.nn.functional.one_hot, torch.split_with_sizes_copy
    return {
        "gather": Case(
            lambda x, y, i: kiln.gather(x, i, axis=0),
            lambda x, y, i: torch.index_select(x, 0, i),
            lambda x, y, i: x[i],
        ),
        "one_hot": Case(
            lambda x, y, i: kiln.one_hot(i, 8, dtype="int64"),
            lambda x, y, i: one_hot(i, 8),
            lambda x, y, i: np.eye(8, dtype=np.int64)[i],
        ),
        "reduce_max": Case(
            lambda x, y, i: kiln.reduce_max(x, axis=1),
            lambda x, y, i: torch.amax(x, 1),
            lambda x, y, i: x.max(1),
        ),
        "concat": Case(
            lambda x, y, i: kiln.concat((x, y), axis=1),
            lambda x, y, i: torch.cat((x, y), 1),
            lambda x, y, i: np.hstack((x, y)),
        ),
        # torch.split only makes views. The second of these compares Kiln's copies with those.
        "split": Case(
            lambda x, y, i: kiln.split(x, (4, 12), axis=1),
            lambda x, y, i: split(x, (4, 12), 1),
            lambda x, y, i: np.hsplit(x, [4]),
        ),
        "split, against views": Case(
            lambda x, y, i: kiln.split(x, (4, 12), axis=1),
            lambda x, y, i: torch.split(x, (4, 12), 1),
            lambda x, y, i: np.hsplit(x, [4]),
        ),
        "add": Case(lambda x, y, i: kiln.add(x, y), lambda x, y, i: torch.add(x, y), lambda x, y, i: x + y),
        "mul by a number": Case(
            lambda x, y, i: kiln.mul(x, 0.5), lambda x, y, i: torch.mul(x, 0.5), lambda x, y, i: x * 0.5
        ),
        "add a whole number": Case(
            lambda x, y, i: kiln.add(i, 1), lambda x, y, i: torch.add(i, 1), lambda x, y, i: i + 1
        ),
        "softmax": Case(
            lambda x, y, i: kiln.softmax(x, axis=1),
            lambda x, y, i: torch.softmax(x, 1),
            lambda x, y, i: np.exp(x) / np.exp(x).sum(1, keepdims=True),
        ),
        "jitted chain": Case(kiln.jit(chain), chain, chain),
    }


def pieces(result: Any) -> list[NDArray[Any]]:
    parts = result if isinstance(result, list | tuple) else [result]
    return [part if isinstance(part, np.ndarray) else part.numpy() for part in parts]


def batch_microseconds(call: Call, operands: list[list[Any]]) -> float:
    start = time.perf_counter()
    for x, y, i in operands:
        call(x, y, i)
    return (time.perf_counter() - start) * 1e6 / len(operands)


def measure(
    name: str, case: Case, operands: dict[str, list[list[Any]]], options: argparse.Namespace
) -> list[dict[str, object]]:
    contenders = {kind: (case.kiln, sets) for kind, sets in operands.items()}
    contenders["peer"] = (case.torch, operands["torch"])
    for call, sets in contenders.values():
        for given, plain in zip(sets, operands["numpy"], strict=True):
            for actual, expected in zip(pieces(call(*given)), pieces(case.numpy(*plain)), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-5, strict=True)

    times: dict[str, list[float]] = {kind: [] for kind in contenders}
    for _ in range(options.batches):
        for kind, (call, sets) in contenders.items():
            times[kind].append(batch_microseconds(call, sets * max(1, CALLS_A_BATCH // len(sets))))
    typical = {kind: (min if options.minimum else statistics.median)(each) for kind, each in times.items()}
    rounded = partial(round, ndigits=3)
    return [
        {
            "name": name,
            "operands": kind,
            "us": rounded(typical[kind]),
            "torch_us": rounded(typical["peer"]),
            "ratio": rounded(typical[kind] / typical["peer"]),
            "torch": torch.__version__,
        }
        for kind in operands
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=301)
    parser.add_argument(
        "--minimum", action="store_true", help="the best batch, not the median: for a busy machine"
    )
    parser.add_argument("--operand-sets", type=int, default=64, help="1 repeats the same operands")
    options = parser.parse_args()

    torch.set_num_threads(1)  # Its best for ops this small.
    runtime = kiln.Runtime("cpu")
    kiln.set_default_runtime(runtime)
    random = np.random.default_rng(0)
    arrays = [
        [random.random((8, 16), np.float32), random.random((8, 16), np.float32), random.integers(0, 8, 4)]
        for _ in range(options.operand_sets)
    ]
    makers: dict[str, Callable[[Any], Any]] = {
        "numpy": np.array,
        "torch": torch.tensor,
        "kiln": runtime.upload,
    }
    operands = {kind: [[make(each) for each in given] for given in arrays] for kind, make in makers.items()}
    for name, case in cases().items():
        for row in measure(name, case, operands, options):
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
