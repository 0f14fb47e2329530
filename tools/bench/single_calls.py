#!/usr/bin/env python3
"""Times single ops on NumPy arrays, on one thread: Kiln's CPU back end beside NumPy and ONNX Runtime.

Each call allocates its result, and each result is first checked against NumPy's. The contenders take
turns, and each keeps its best time. `ratio` is Kiln's time over the better peer's. ONNX Runtime is left
out where it lacks the op or the dtype, or gives another result.
"""

import argparse
import json
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import kiln
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]
INTEGERS = ("uint8", "int16", "int32", "int64")


class Node(NamedTuple):
    """An ONNX node whose inputs are a call's operands, and then these constants."""

    type: str
    attributes: dict[str, Any] | None = None
    constants: tuple[Any, ...] = ()


class Case(NamedTuple):
    name: str
    operands: tuple[Any, ...]
    kiln: Function
    numpy: Function
    node: Node | None = None


class Data:
    """Makes arrays that are positive, so that every op is defined and division rounds one way."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self.random = np.random.default_rng(0)

    def __call__(self, dtype: str, shape: tuple[int, ...] | None = None) -> Array:
        values = self.random.uniform(1, 100, shape or self.shape)
        if dtype == "bool":
            return values > 50
        return (values / 25 if dtype.startswith("float") else values).astype(dtype)


def softmax(x: Array, axis: int) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def arithmetic(data: Data) -> Iterator[Case]:
    binary: list[tuple[str, Function, Function]] = [
        ("Add", kiln.add, np.add),
        ("Mul", kiln.mul, np.multiply),
        ("Max", kiln.maximum, np.maximum),
        ("Less", kiln.less, np.less),
        ("Equal", kiln.equal, np.equal),
    ]
    for dtype in ("float32", "float16", *INTEGERS):
        x, y = data(dtype), data(dtype)
        divide = np.divide if dtype.startswith("float") else np.floor_divide
        for name, own, peer in binary:
            yield Case(f"{name.lower()} {dtype}", (x, y), own, peer, Node(name))
        yield Case(f"div {dtype}", (x, y), kiln.div, divide, Node("Div"))
        yield Case(f"div {dtype} by a number", (x, 7), kiln.div, divide, Node("Div"))
        yield Case(f"sub a number from {dtype}", (x, 3), kiln.sub, np.subtract, Node("Sub"))
        yield Case(f"where {dtype}", (data("bool"), x, y), kiln.where, np.where, Node("Where"))
    for dtype in ("float32", "uint8", "int64"):
        x = data(dtype)
        yield Case(f"greater {dtype} than a number", (x, 2), kiln.greater, np.greater, Node("Greater"))
        yield Case(f"add a row to {dtype}", (x, x[0].copy()), kiln.add, np.add, Node("Add"))
        yield Case(f"mul {dtype} by a column", (x, x[:, :1].copy()), kiln.mul, np.multiply, Node("Mul"))
        limits = Node("Clip", {}, (np.array(2, dtype), np.array(3, dtype)))
        yield Case(f"clip {dtype}", (x,), lambda a: kiln.clip(a, 2, 3), lambda a: a.clip(2, 3), limits)
    p, q = data("bool"), data("bool")
    yield Case("and", (p, q), kiln.logical_and, np.logical_and, Node("And"))
    yield Case("or", (p, q), kiln.logical_or, np.logical_or, Node("Or"))
    yield Case("not", (p,), kiln.logical_not, np.logical_not, Node("Not"))
    yield Case("equal bool", (p, q), kiln.equal, np.equal, Node("Equal"))


def functions(data: Data) -> Iterator[Case]:
    x = data("float32")
    for name in ("exp", "log", "sqrt", "tanh", "abs", "floor", "round"):
        yield Case(f"{name} float32", (x,), getattr(kiln, name), getattr(np, name), Node(name.title()))
    yield Case("sigmoid float32", (x,), kiln.sigmoid, lambda a: 1 / (1 + np.exp(-a)), Node("Sigmoid"))
    yield Case("relu float32", (x,), kiln.relu, lambda a: np.maximum(a, 0), Node("Relu"))
    for dtype in ("int8", "int64"):
        yield Case(f"abs {dtype}", (-data(dtype),), kiln.abs, np.abs, Node("Abs"))
    for exponent in (2, 3, 0.5, -1, 2.2):
        yield Case(f"pow float32 by {exponent}", (x, exponent), kiln.pow, np.power, Node("Pow"))
    yield Case("pow float32", (x, data("float32")), kiln.pow, np.power, Node("Pow"))
    for dtype in ("int32", "int64"):
        yield Case(f"pow {dtype} by 2", (data(dtype), 2), kiln.pow, np.power, Node("Pow"))


def casts(data: Data) -> Iterator[Case]:
    dtypes = ("bool", "uint8", "int32", "int64", "float32")
    pairs = [(a, b) for a in dtypes for b in dtypes if a != b]
    for source, target in [*pairs, ("float16", "float32"), ("float32", "float16")]:
        node = Node("Cast", {"to": onnx.helper.np_dtype_to_tensor_dtype(np.dtype(target))})
        own, peer = partial(kiln.cast, dtype=target), partial(np.array, dtype=target)
        yield Case(f"cast {source} to {target}", (data(source),), own, peer, node)


def reductions(data: Data) -> Iterator[Case]:
    for dtype in ("float32", "uint8", "int32", "int64"):
        x = data(dtype)
        peers: dict[str, Function] = {"max": np.max, "min": np.min, "sum": partial(np.sum, dtype=dtype)}
        for name, peer in peers.items():
            own = getattr(kiln, f"reduce_{name}")
            for axis in (0, 1, None):
                node = Node(f"Reduce{name.title()}", {"keepdims": 0}, () if axis is None else ([axis],))
                label = f"reduce_{name} {dtype} along {axis}"
                yield Case(label, (x,), partial(own, axis=axis), partial(peer, axis=axis), node)
        for axis in (0, 1):
            node = Node("ArgMax", {"axis": axis, "keepdims": 0})
            own, peer = partial(kiln.arg_max, axis=axis), partial(np.argmax, axis=axis)
            yield Case(f"arg_max {dtype} along {axis}", (x,), own, peer, node)
    x = data("float32")
    for axis in (0, 1):
        own, peer = partial(kiln.softmax, axis=axis), partial(softmax, axis=axis)
        yield Case(f"softmax along {axis}", (x,), own, peer, Node("Softmax", {"axis": axis}))


def moves(data: Data) -> Iterator[Case]:
    rows, columns = data.shape
    x = data("float32")
    for axis, extent in enumerate(data.shape):
        own, peer = partial(kiln.gather, axis=axis), partial(np.take, axis=axis)
        picks = data.random.integers(0, extent, extent // 2)
        yield Case(f"gather along {axis}", (x, picks), own, peer, Node("Gather", {"axis": axis}))
        own, peer = partial(kiln.gather_elements, axis=axis), partial(np.take_along_axis, axis=axis)
        picks = data.random.integers(0, extent, data.shape)
        node = Node("GatherElements", {"axis": axis})
        yield Case(f"gather_elements along {axis}", (x, picks), own, peer, node)
    for dtype in ("float32", "uint8", "int64"):
        yield Case(
            f"transpose {dtype}", (data(dtype),), kiln.transpose, lambda a: a.T.copy(), Node("Transpose")
        )
    yield Case(
        "pixels to planes",
        (data("uint8", (rows, columns, 3)),),
        lambda a: kiln.transpose(a, (2, 0, 1)),
        lambda a: a.transpose(2, 0, 1).copy(),
        Node("Transpose", {"perm": [2, 0, 1]}),
    )
    margins = Node("Pad", {}, ([1, 1, 1, 1],))
    yield Case("pad", (x,), lambda a: kiln.pad(a, (1, 1), (1, 1)), lambda a: np.pad(a, 1), margins)
    yield Case(
        "concat", (x, x), lambda *a: kiln.concat(a, 1), lambda *a: np.hstack(a), Node("Concat", {"axis": 1})
    )


def layouts(data: Data) -> Iterator[Case]:
    x, f, g = data("float32"), np.asfortranarray(data("float32")), np.asfortranarray(data("float32"))
    yield Case("add, both in Fortran order", (f, g), kiln.add, np.add, Node("Add"))
    yield Case("add, one in Fortran order", (x, f), kiln.add, np.add, Node("Add"))
    yield Case("mul Fortran order by a number", (f, 2), kiln.mul, np.multiply, Node("Mul"))
    yield Case("exp in Fortran order", (f,), kiln.exp, np.exp, Node("Exp"))
    for axis in (0, 1):
        own, peer = partial(kiln.reduce_sum, axis=axis), partial(np.sum, axis=axis)
        yield Case(f"reduce_sum in Fortran order along {axis}", (f,), own, peer)
    yield Case("add every other column", (x[:, ::2], x[:, ::2]), kiln.add, np.add, Node("Add"))
    yield Case("add every other row", (x[::2], x[::2]), kiln.add, np.add, Node("Add"))


def onnx_call(case: Case, expected: Array) -> Callable[[], Any] | None:
    if case.node is None:
        return None
    helper, dtype_of = onnx.helper, onnx.helper.np_dtype_to_tensor_dtype
    feeds = {
        f"x{i}": np.asarray(x, getattr(x, "dtype", case.operands[0].dtype))
        for i, x in enumerate(case.operands)
    }
    constants = [
        onnx.numpy_helper.from_array(np.array(c), f"c{i}") for i, c in enumerate(case.node.constants)
    ]
    names = [*feeds, *(constant.name for constant in constants)]
    graph = helper.make_graph(
        [helper.make_node(case.node.type, names, ["y"], **(case.node.attributes or {}))],
        "call",
        [helper.make_tensor_value_info(name, dtype_of(x.dtype), x.shape) for name, x in feeds.items()],
        [helper.make_tensor_value_info("y", dtype_of(expected.dtype), expected.shape)],
        constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except (errors.InvalidGraph, errors.NotImplemented):
        return None
    call = partial(session.run, None, feeds)
    return call if agrees(call()[0], expected) else None


def agrees(actual: Array, expected: Array) -> bool:
    if actual.dtype != expected.dtype or actual.shape != expected.shape:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, rtol=2e-3 if expected.dtype == np.float16 else 2e-5, atol=1e-7)


def measure(case: Case, seconds: float) -> dict[str, Any]:
    calls: dict[str, Callable[[], Any]] = {
        "kiln_us": partial(case.kiln, *case.operands),
        "numpy_us": partial(case.numpy, *case.operands),
    }
    expected = np.asarray(calls["numpy_us"]())
    if not agrees(np.asarray(calls["kiln_us"]()), expected):
        raise SystemExit(f"{case.name}: Kiln's result differs from NumPy's")
    if call := onnx_call(case, expected):
        calls["onnxruntime_us"] = call
    best = dict.fromkeys(calls, math.inf)
    turns = 3
    for name, call in [*calls.items()] * turns:
        deadline = time.perf_counter() + seconds / turns / len(calls)
        while (start := time.perf_counter()) < deadline:
            call()
            best[name] = min(best[name], (time.perf_counter() - start) * 1e6)
    ratio = best["kiln_us"] / min(us for name, us in best.items() if name != "kiln_us")
    return {"name": case.name, **{name: round(us, 1) for name, us in best.items()}, "ratio": round(ratio, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=(1000, 1000), metavar=("ROWS", "COLUMNS"))
    parser.add_argument("--match", default="", help="only the calls whose names match this expression")
    parser.add_argument("--seconds", type=float, default=0.1, help="the time to spend on each call")
    options = parser.parse_args()

    kiln.set_default_runtime(kiln.Runtime("cpu", threads=1))
    data = Data(*options.shape)
    ratios = []
    for group in (arithmetic, functions, casts, reductions, moves, layouts):
        for case in group(data):
            if re.search(options.match, case.name):
                row = measure(case, options.seconds)
                ratios.append(row["ratio"])
                print(json.dumps(row), flush=True)
    slow = sum(ratio > 2 for ratio in ratios)
    mean = round(statistics.geometric_mean(ratios), 2)
    print(json.dumps({"calls": len(ratios), "over_twice": slow, "geometric_mean": mean}))


if __name__ == "__main__":
    main()
