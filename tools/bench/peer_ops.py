"""The core ops written once, over the few calls in which array libraries differ."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

Descriptor = dict[str, Any]


def dtype_name(dtype: str) -> str:
    return {"f": "float", "i": "int", "u": "uint"}[dtype[0]] + dtype[1:]


def make_inputs(case: dict[str, Any]) -> list[Any]:
    random = np.random.default_rng(0)
    descriptor = case["descriptor"]
    index_position = {"gather": 1, "one_hot": 0}.get(descriptor["type"])
    arrays = []
    for position, tensor in enumerate(descriptor["inputs"]):
        dtype = np.dtype(dtype_name(tensor["dtype"]))
        if position == index_position:
            # PyTorch cannot index with u32; i32 has the same size.
            dtype = np.dtype("int32") if dtype == "uint32" else dtype
            arrays.append(random.integers(0, case["index_bound"], tensor["dims"], dtype))
        elif dtype.kind == "f":
            arrays.append(random.random(tensor["dims"], np.float32).astype(dtype, copy=False))
        else:
            limits = np.iinfo(dtype)
            arrays.append(random.integers(limits.min, limits.max, tensor["dims"], dtype, endpoint=True))
    return arrays


class NumpyOps:
    """Also serves jax.numpy."""

    def __init__(self, library: Any = np) -> None:
        self.library = library

    def cast(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype)

    def arange(self, count: int) -> Any:
        return self.library.arange(count, dtype="int32")

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        return self.library.take(x, indices, axis, mode="clip")

    def amax(self, x: Any, axes: tuple[int, ...]) -> Any:
        return x.max(axes)

    def concat(self, pieces: Sequence[Any], axis: int) -> Any:
        return self.library.concatenate(pieces, axis)

    def split(self, x: Any, sizes: list[int], axis: int) -> list[Any]:
        return list(self.library.split(x, list(accumulate(sizes))[:-1], axis))

    def one_hot(self, indices: Any, depth: int, axis: int, dtype: str) -> Any:
        shape = list(indices.shape)
        labels = self.arange(depth).reshape([depth] + [1] * (len(shape) - axis))
        return self.cast(indices.reshape([*shape[:axis], 1, *shape[axis:]]) == labels, dtype)


def requantize(ops: NumpyOps, x: Any, source: Descriptor, target: Descriptor) -> Any:
    dtype = dtype_name(source["dtype"])
    steps = (ops.cast(x, "float32") - source["zero_point"]) * source["scale"] / target["scale"]
    low = 0 if dtype == "uint8" else -128
    return ops.cast((steps.round() + target["zero_point"]).clip(low, low + 255), dtype)


def evaluate(ops: NumpyOps, descriptor: Descriptor, inputs: Sequence[Any]) -> list[Any]:
    kind, first = descriptor["type"], inputs[0]
    if kind == "gather":
        return [ops.take(first, inputs[1], descriptor["axis"])]
    if kind == "one_hot":
        axis = descriptor.get("axis", -1) % (len(first.shape) + 1)
        dtype = dtype_name(descriptor.get("output", {}).get("dtype", "f32"))
        return [ops.one_hot(first, descriptor["depth"], axis, dtype)]
    if kind == "reduce_max":
        return [ops.amax(first, tuple(descriptor.get("axes") or [descriptor["axis"]]))]
    if kind == "split":
        count = descriptor.get("count", 0)
        sizes = descriptor.get("sizes") or [first.shape[descriptor["axis"]] // count] * count
        return ops.split(first, sizes, descriptor["axis"])
    if kind != "concat":
        raise ValueError(f"no peer code for {kind}")
    if "output" in descriptor:
        sources = zip(inputs, descriptor["inputs"], strict=True)
        inputs = [requantize(ops, x, source, descriptor["output"]) for x, source in sources]
    return [ops.concat(inputs, descriptor["axis"])]
