"""Ops that move data bit for bit. Each makes a copy; for a view of a Tensor, index it."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from .._apply import Array, apply, apply_all
from .._json import quantization_keys
from .._runtime import Runtime
from .._types import Dim, Quantization, ShapeLike
from .axis import one_axis

_WHOLE = (int, np.integer)


def _listed(shape: ShapeLike) -> object:
    return (shape,) if isinstance(shape, int | str) else shape


def identity(x: Array, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """A dense copy, or one into the layout of `out`."""
    return apply({"type": "identity"}, (x,), out, runtime)


def slice(
    x: Array,
    starts: Sequence[Dim],
    ends: Sequence[Dim],
    axes: Sequence[int] | None = None,
    steps: Sequence[int] | None = None,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`start:end:step` along each of `axes`, by default the first ones. Bounds are clamped."""
    op = {"type": "slice", "starts": starts, "ends": ends, "axes": axes, "steps": steps}
    return apply(op, (x,), out, runtime)


def transpose(
    x: Array, axes: Sequence[int] | None = None, *, out: object = None, runtime: Runtime | None = None
) -> Array:
    """The axes in this order, or by default reversed."""
    return apply({"type": "transpose", "perm": axes}, (x,), out, runtime)


def reshape(x: Array, shape: ShapeLike, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The same elements in another shape. One extent may be -1, and 0 means 0, as in NumPy."""
    return apply({"type": "reshape", "shape": _listed(shape), "allow_zero": True}, (x,), out, runtime)


def broadcast(x: Array, shape: ShapeLike, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """x repeated to the shape that it and `shape` broadcast to."""
    return apply({"type": "broadcast", "shape": _listed(shape)}, (x,), out, runtime)


def tile(x: Array, repeats: ShapeLike, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """x repeated this many times along each axis."""
    return apply({"type": "tile", "repeats": _listed(repeats)}, (x,), out, runtime)


def pad(
    x: Array,
    before: Sequence[int],
    after: Sequence[int],
    *,
    mode: Literal["constant", "edge", "reflect", "wrap"] = "constant",
    value: float | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Adds this many elements on each side of each axis; a negative number crops. `value` is 0 by default."""
    op = {"type": "pad", "before": before, "after": after, "mode": mode, "value": value}
    return apply(op, (x,), out, runtime)


def depth_to_space(
    x: Array,
    block_size: int,
    *,
    mode: Literal["dcr", "crd"] = "dcr",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Moves channels into square blocks of pixels, in NCHW."""
    return apply({"type": "depth_to_space", "block_size": block_size, "mode": mode}, (x,), out, runtime)


def space_to_depth(x: Array, block_size: int, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """Moves square blocks of pixels into channels, in NCHW."""
    return apply({"type": "space_to_depth", "block_size": block_size}, (x,), out, runtime)


def concat(
    pieces: Iterable[Array],
    axis: int = 0,
    *,
    quantization: Quantization | None = None,
    rounding: Literal["half_even", "half_away"] = "half_even",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Joins 1 to 4,096 pieces. Quantized ones are converted to `quantization`, by default the first's."""
    op: dict[str, object] = {"type": "concat", "axis": one_axis(axis), "rounding": rounding}
    if quantization is not None:
        op["output"] = quantization_keys(quantization)
    return apply(op, tuple(pieces), out, runtime)


def split(
    x: Array,
    sizes: Sequence[Dim] | None = None,
    axis: int = 0,
    *,
    count: int | None = None,
    out: Sequence[object] | None = None,
    runtime: Runtime | None = None,
) -> list[Array]:
    """Pieces of these extents, of which one may be -1; or else `count` pieces, the last one smaller."""
    if isinstance(sizes, _WHOLE):
        raise TypeError(f"sizes lists the extent of each piece; for that many pieces, pass count={sizes}")
    return apply_all(
        {"type": "split", "axis": one_axis(axis), "sizes": sizes, "count": count}, (x,), out, runtime
    )
