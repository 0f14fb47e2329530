"""Ops whose indices are data."""

from typing import Literal, TypeAlias

import numpy as np

from .._apply import Array, apply
from .._json import quantization_keys
from .._runtime import Runtime
from .._types import DTypeLike, Quantization, dtype_name
from .axis import one_axis

_OutOfRange: TypeAlias = Literal["error", "zero", "clamp"]
_NUMBERS = (type(None), int, float, np.generic)


def gather(
    data: Array,
    indices: object,
    axis: int = 0,
    *,
    out_of_range: _OutOfRange = "error",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The slices of `data` at integer `indices` along the axis, as numpy.take gives them.

    A negative index wraps once. One out of range raises IndexOutOfRangeError, gives zeros, or is clamped.
    """
    return apply(
        {"type": "gather", "axis": one_axis(axis), "out_of_range": out_of_range},
        (data, indices),
        out,
        runtime,
    )


def gather_elements(
    data: Array,
    indices: object,
    axis: int = 0,
    *,
    out_of_range: _OutOfRange = "error",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """As numpy.take_along_axis. Indices are treated as in `gather`."""
    return apply(
        {"type": "gather_elements", "axis": one_axis(axis), "out_of_range": out_of_range},
        (data, indices),
        out,
        runtime,
    )


def gather_nd(
    data: Array,
    indices: object,
    *,
    batch_dims: int = 0,
    out_of_range: _OutOfRange = "error",
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The slices of `data` at the coordinates along the last axis of `indices`."""
    return apply(
        {"type": "gather_nd", "batch_dims": batch_dims, "out_of_range": out_of_range},
        (data, indices),
        out,
        runtime,
    )


def one_hot(
    indices: Array,
    depth: int,
    axis: int = -1,
    *,
    on: object = None,
    off: object = None,
    dtype: DTypeLike = None,
    negative: Literal["wrap", "off"] = "wrap",
    quantization: Quantization | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """A new axis of the extent `depth`, which holds `on` (1) at each index and `off` (0) elsewhere.

    The two are numbers of `dtype` (float32), or arrays of one element. An index outside the depth gives only
    off values, and so does a negative one if `negative` is "off".
    """
    op: dict[str, object] = {"type": "one_hot", "depth": depth, "axis": one_axis(axis), "negative": negative}
    if dtype is not None or quantization is not None:
        op["output"] = {
            "dtype": None if dtype is None else dtype_name(dtype),
            **quantization_keys(quantization),
        }
    inputs: tuple[object, ...] = (indices,)
    if isinstance(on, _NUMBERS) and isinstance(off, _NUMBERS):
        op["on"], op["off"] = on, off
    else:
        inputs += (1 if on is None else on,) + (() if off is None else (off,))
    return apply(op, inputs, out, runtime)
