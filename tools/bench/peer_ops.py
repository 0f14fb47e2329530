"""The ops of the benchmark cases, written once, over the few calls in which array libraries differ."""

import operator
from collections.abc import Sequence
from importlib import import_module
from itertools import accumulate
from typing import Any

import numpy as np
import peer_windows

Descriptor = dict[str, Any]

CORE_OPS = ("gather", "one_hot", "reduce_max", "concat", "split")
MOVES = [*CORE_OPS, "transpose", "reshape", "pad", "slice", "broadcast", "gather_elements"]
MOVES += ["depth_to_space", "space_to_depth"]
PRODUCTS = ("matmul", "conv", "conv_transpose")
# Each is a method of NumpyOps, which takes the node and its inputs.
WINDOW_OPS = {"conv": "conv", "conv_transpose": "conv", "max_pool": "pool", "average_pool": "pool"}
WINDOW_OPS |= {"resize": "resize"}
OPERATORS = ("neg", "abs", "add", "sub", "mul", "pow")


def dtype_name(dtype: str) -> str:
    named = {"bool": "bool", "bf16": "bfloat16"}
    return named.get(dtype) or {"f": "float", "i": "int", "u": "uint"}[dtype[0]] + dtype[1:]


def numpy_dtype(dtype: str) -> Any:
    return np.dtype(import_module("ml_dtypes").bfloat16 if dtype == "bf16" else dtype_name(dtype))


def reduced_axes(node: Descriptor) -> list[int]:
    """Empty if all are."""
    return [node["axis"]] if "axis" in node else node.get("axes", [])


def split_sizes(node: Descriptor) -> list[int]:
    if "sizes" in node:
        return list(node["sizes"])
    return [int(node["inputs"][0]["dims"][node["axis"]] // node["count"])] * int(node["count"])


def as_graph(descriptor: Descriptor) -> Descriptor:
    if descriptor["type"] == "graph":
        return descriptor
    inputs = [{"name": f"x{i}", **tensor} for i, tensor in enumerate(descriptor["inputs"])]
    outputs = [f"y{i}" for i in range(len(split_sizes(descriptor)) if descriptor["type"] == "split" else 1)]
    node = descriptor | {"in": [tensor["name"] for tensor in inputs], "out": outputs}
    return {"inputs": inputs, "nodes": [node], "outputs": outputs}


def make_inputs(case: dict[str, Any]) -> list[Any]:
    random = np.random.default_rng(0)
    graph = as_graph(case["descriptor"])
    indices = [node["in"][-1] for node in graph["nodes"] if node["type"].startswith(("gather", "one_hot"))]
    # Products of positive numbers alone would give a ReLU nothing to do.
    lowest = np.float32(-0.5 if any(node["type"] in PRODUCTS for node in graph["nodes"]) else 0)
    arrays = []
    for tensor in graph["inputs"]:
        dtype = numpy_dtype(tensor["dtype"])
        if tensor["name"] in indices:
            # PyTorch cannot index with u32; i32 has the same size.
            dtype = np.dtype("int32") if dtype == "uint32" else dtype
            arrays.append(random.integers(0, case["index_bound"], tensor["dims"], dtype))
        elif dtype.kind == "b":
            arrays.append(random.integers(0, 2, tensor["dims"], dtype))
        elif "float" in dtype.name:
            arrays.append((random.random(tensor["dims"], np.float32) + lowest).astype(dtype, copy=False))
        else:
            limits = np.iinfo(dtype)
            arrays.append(random.integers(limits.min, limits.max, tensor["dims"], dtype, endpoint=True))
    return arrays


class NumpyOps:
    """Mostly serves jax.numpy too."""

    def __init__(self, library: Any = np) -> None:
        self.library = library

    def cast(self, x: Any, dtype: str) -> Any:
        return x.astype(dtype)

    def arange(self, count: int) -> Any:
        return self.library.arange(count, dtype="int32")

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        return self.library.take(x, indices, axis, mode="clip")

    def take_along(self, x: Any, indices: Any, axis: int) -> Any:
        return self.library.take_along_axis(x, indices, axis)

    def flip(self, x: Any, axis: int) -> Any:
        return self.library.flip(x, axis)

    def reduce(self, kind: str, x: Any, axes: tuple[int, ...], keeps: bool) -> Any:
        return getattr(x, kind)(axes, keepdims=keeps)

    def concat(self, pieces: Sequence[Any], axis: int) -> Any:
        return self.library.concatenate(pieces, axis)

    def split(self, x: Any, sizes: list[int], axis: int) -> list[Any]:
        return list(self.library.split(x, list(accumulate(sizes))[:-1], axis))

    def one_hot(self, indices: Any, depth: int, axis: int, dtype: str) -> Any:
        shape = list(indices.shape)
        labels = self.arange(depth).reshape([depth] + [1] * (len(shape) - axis))
        return self.cast(indices.reshape([*shape[:axis], 1, *shape[axis:]]) == labels, dtype)

    def transpose(self, x: Any, perm: list[int]) -> Any:
        return x.transpose(perm)

    def pad(self, x: Any, before: list[int], after: list[int], mode: str) -> Any:
        return self.library.pad(x, list(zip(before, after, strict=True)), mode)

    def sigmoid(self, x: Any) -> Any:
        return 1 / (1 + self.library.exp(-x))

    def relu(self, x: Any) -> Any:
        return x.clip(0)

    def rsqrt(self, x: Any) -> Any:
        return 1 / self.library.sqrt(x)

    def gelu(self, x: Any, approximate: str) -> Any:
        """NumPy has no erf. The tanh form is within 0.0005, which is enough to check f16."""
        wide = x.astype("float32")
        return (wide / 2 * (1 + np.tanh(0.7978846 * (wide + 0.044715 * wide * wide * wide)))).astype(x.dtype)

    def softmax(self, x: Any, axis: int, takes_log: bool) -> Any:
        shifted = x.astype("float32") - x.max(axis, keepdims=True)
        weights = self.library.exp(shifted)
        total = weights.sum(axis, keepdims=True)
        return (shifted - self.library.log(total) if takes_log else weights / total).astype(x.dtype)

    def norm(self, x: Any, gamma: Any, beta: Any, epsilon: float) -> Any:
        """Over the last axis: layer norm, or RMS norm if beta is None."""
        wide = x.astype("float32")
        if beta is not None:
            wide = wide - wide.mean(-1, keepdims=True)
        scaled = wide * (1 / self.library.sqrt((wide * wide).mean(-1, keepdims=True) + epsilon)) * gamma
        return (scaled if beta is None else scaled + beta).astype(x.dtype)

    def matmul(self, a: Any, b: Any) -> Any:
        """BLAS has only f32 and f64. The latter holds sums of 8-bit products exactly."""
        wide, result = ("float64", "int32") if a.itemsize == 1 else ("float32", a.dtype)
        return (a.astype(wide, copy=False) @ b.astype(wide, copy=False)).astype(result, copy=False)

    def conv(self, node: Descriptor, *inputs: Any) -> Any:
        return peer_windows.conv(node, *inputs)

    def pool(self, node: Descriptor, x: Any) -> Any:
        return peer_windows.pool(node, x)

    def resize(self, node: Descriptor, x: Any) -> Any:
        return peer_windows.resize(node, x)

    def dense(self, x: Any) -> Any:
        """An output must be a tensor of its own, not a view."""
        return x

    def whole_graph(self, graph: Descriptor, inputs: Sequence[Any]) -> list[Any] | None:
        """The outputs, if the library has one call for all of the graph."""
        return None


def quantize(ops: NumpyOps, x: Any, target: Descriptor, dtype: str) -> Any:
    low = 0 if dtype == "u8" else -128
    steps = (x / target["scale"]).round() + target["zero_point"]
    return ops.cast(steps.clip(low, low + 255), dtype_name(dtype))


def concat(ops: NumpyOps, node: Descriptor, pieces: Sequence[Any]) -> Any:
    if "output" in node:
        pieces = [
            quantize(
                ops, (ops.cast(x, "float32") - old["zero_point"]) * old["scale"], node["output"], old["dtype"]
            )
            for x, old in zip(pieces, node["inputs"], strict=True)
        ]
    return ops.concat(pieces, node["axis"])


def sliced(ops: NumpyOps, node: Descriptor, x: Any) -> Any:
    """PyTorch has no negative steps, so those walk a flipped tensor."""
    steps = node.get("steps", [1] * len(node["axes"]))
    for axis, start, end, step in zip(node["axes"], node["starts"], node["ends"], steps, strict=True):
        cut = slice(start, end, step) if step > 0 else slice(-1 - start, -1 - end, -step)
        x = (x if step > 0 else ops.flip(x, axis))[(slice(None),) * axis + (cut,)]
    return x


def move_blocks(ops: NumpyOps, node: Descriptor, x: Any) -> Any:
    (batch, channels, height, width), size = x.shape, node["block_size"]
    if node["type"] == "space_to_depth":
        blocks = x.reshape(batch, channels, height // size, size, width // size, size)
        return ops.transpose(blocks, [0, 3, 5, 1, 2, 4]).reshape(batch, -1, height // size, width // size)
    if node.get("mode") == "crd":
        blocks = ops.transpose(x.reshape(batch, -1, size, size, height, width), [0, 1, 4, 2, 5, 3])
    else:
        blocks = ops.transpose(x.reshape(batch, size, size, -1, height, width), [0, 3, 4, 1, 5, 2])
    return blocks.reshape(batch, -1, height * size, width * size)


def evaluate_node(ops: NumpyOps, node: Descriptor, inputs: Sequence[Any]) -> Any:
    if node["type"] == "constant":
        return node["value"]
    kind, x = node["type"], inputs[0]
    if kind in OPERATORS:
        return getattr(operator, kind)(*inputs)
    if kind in ("sigmoid", "relu", "rsqrt"):
        return getattr(ops, kind)(x)
    if kind == "matmul":
        return ops.matmul(*inputs)
    if kind in WINDOW_OPS:
        return getattr(ops, WINDOW_OPS[kind])(node, *inputs)
    if kind == "gelu":
        return ops.gelu(x, node.get("approximate", "none"))
    if kind == "clip":
        return x.clip(node["min"], node["max"])
    if kind == "where":
        return ops.library.where(*inputs)
    if kind == "broadcast":
        return ops.library.broadcast_to(x, node["shape"])
    if kind == "slice":
        return sliced(ops, node, x)
    if kind in ("depth_to_space", "space_to_depth"):
        return move_blocks(ops, node, x)
    if kind == "gather_elements":
        return ops.take_along(x, inputs[1], node["axis"])
    if kind == "gather":
        return ops.take(x, inputs[1], node["axis"])
    if kind == "one_hot":
        dtype = dtype_name(node.get("output", {}).get("dtype", "f32"))
        return ops.one_hot(x, node["depth"], node.get("axis", -1) % (len(x.shape) + 1), dtype)
    if kind == "concat":
        return concat(ops, node, inputs)
    if kind in ("reduce_max", "reduce_sum", "reduce_mean"):
        axes = tuple(reduced_axes(node) or range(len(x.shape)))
        return ops.reduce(kind.removeprefix("reduce_"), x, axes, node.get("keep_dims", False))
    if kind == "arg_max":
        return x.argmax(node["axis"])
    if kind == "transpose":
        return ops.transpose(x, node["perm"])
    if kind == "reshape":
        return x.reshape(node["shape"])
    if kind == "pad":
        return ops.pad(x, node["before"], node["after"], node.get("mode", "constant"))
    if kind in ("softmax", "log_softmax"):
        return ops.softmax(x, node["axis"], kind == "log_softmax")
    if kind in ("layer_norm", "rms_norm") and node.get("axis", -1) == -1:
        return ops.norm(x, inputs[1], inputs[2] if kind == "layer_norm" else None, node.get("epsilon", 1e-5))
    if kind == "cast":
        return ops.cast(x, dtype_name(node["output"]["dtype"]))
    if kind == "quantize":
        return quantize(ops, x, node["output"], node["output"]["dtype"])
    raise ValueError(f"no peer code for {kind}")


def evaluate(ops: NumpyOps, graph: Descriptor, inputs: Sequence[Any]) -> list[Any]:
    """`graph` comes from as_graph."""
    if (outputs := ops.whole_graph(graph, inputs)) is not None:
        return outputs
    values = {tensor["name"]: x for tensor, x in zip(graph["inputs"], inputs, strict=True)}
    for node in graph["nodes"]:
        arguments = [values[name] for name in node.get("in", [])]
        if node["type"] == "split":
            results = ops.split(arguments[0], split_sizes(node), node["axis"])
        else:
            results = [evaluate_node(ops, node, arguments)]
        for name, result in zip(node["out"], results, strict=True):
            values[name] = result
    return [ops.dense(values[name]) for name in graph["outputs"]]
