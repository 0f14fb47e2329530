"""Convolutions, pools and resize in NumPy, against which the peers' results are checked."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Node = dict[str, Any]


def geometry(node: Node, axes: int) -> tuple[list[int], list[int], list[int]]:
    """The steps, dilations and padding. The peers take the same padding on both sides."""
    padding = node.get("before", [0] * axes)
    if node.get("after", [0] * axes) != padding or node.get("ceil_mode") or node.get("output_padding"):
        raise ValueError(f"no peer code for this padding of {node['type']}")
    return node.get("steps", [1] * axes), node.get("dilations", [1] * axes), padding


def taps(node: Node, x: Any, window: list[int]) -> Iterator[tuple[tuple[int, ...], Any]]:
    """For each place in the window, the view of a padded `x` that it passes over."""
    steps, dilations, _ = geometry(node, len(window))
    for tap in np.ndindex(*window):
        cuts = [
            slice(at * dilation, extent - (size - 1 - at) * dilation, step)
            for at, size, extent, step, dilation in zip(
                tap, window, x.shape[2:], steps, dilations, strict=True
            )
        ]
        yield tap, x[(..., *cuts)]


def padded(node: Node, x: Any, fill: float) -> Any:
    widths = [(width, width) for width in [0, 0, *geometry(node, x.ndim - 2)[2]]]
    return np.pad(x.astype("float32"), widths, constant_values=fill)


def mix_channels(matrices: Any, x: Any) -> Any:
    """`matrices` is [groups, outputs, inputs]."""
    groups, _, inputs = matrices.shape
    rows = x.reshape(len(x), groups, inputs, -1)
    return (matrices * rows if inputs == 1 else matrices @ rows).reshape(len(x), -1, *x.shape[2:])


def conv(node: Node, x: Any, weights: Any, bias: Any = 0) -> Any:
    window = list(weights.shape[2:])
    grouped = weights.astype("float32").reshape(node.get("groups", 1), -1, *weights.shape[1:])
    if node["type"] == "conv":
        y = sum(
            mix_channels(np.ascontiguousarray(grouped[(..., *tap)]), view)
            for tap, view in taps(node, padded(node, x, 0), window)
        )
    else:
        steps, dilations, padding = geometry(node, len(window))
        extents = (np.array(x.shape[2:]) - 1) * steps + (np.array(window) - 1) * dilations + 1
        y = np.zeros([len(x), len(grouped) * weights.shape[1], *extents], "float32")
        for tap, view in taps(node, y, window):
            view += mix_channels(grouped[(..., *tap)].swapaxes(1, 2).copy(), x.astype("float32"))
        y = y[tuple(map(slice, [0, 0, *padding], [None, None, *(extents - padding)]))]
    return (y + np.reshape(bias, [-1] + [1] * len(window))).astype(x.dtype)


def pool(node: Node, x: Any) -> Any:
    def views(data: Any, fill: float) -> list[Any]:
        return [view for _, view in taps(node, padded(node, data, fill), node["window"])]

    if node["type"] == "max_pool":
        return np.max(views(x, -np.inf), 0).astype(x.dtype)
    counts = np.sum(views(np.ones_like(x[:1, :1]), node.get("count_padding", False)), 0)
    return (np.sum(views(x, 0), 0) / counts).astype(x.dtype)


def resize_weights(mode: str, distances: Any) -> Any:
    if mode == "nearest":
        return (distances >= -0.5) & (distances < 0.5)
    d = np.abs(distances)
    if mode == "linear":
        return (1 - d).clip(0)
    return np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, np.where(d < 2, -0.75 * (d - 1) * (d - 2) ** 2, 0))


def resize(node: Node, x: Any) -> Any:
    """The first axis keeps its extent."""
    if node.get("coordinates", "half_pixel") != "half_pixel" or node.get("antialias"):
        raise ValueError("no peer code for this resize")
    y = x.astype("float32")
    for axis, (old, new) in enumerate(zip(x.shape[1:], node["shape"][1:], strict=True), 1):
        if old == new:
            continue
        places = np.arange(-2, old + 2)
        weights = resize_weights(node["mode"], places[:, None] - ((np.arange(new) + 0.5) * old / new - 0.5))
        y = np.moveaxis(np.tensordot(y.take(places, axis, mode="clip"), weights, (axis, 0)), -1, axis)
    return y.astype(x.dtype)
