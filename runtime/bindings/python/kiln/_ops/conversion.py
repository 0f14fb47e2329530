"""Ops that change the dtype."""

from typing import Any

import numpy as np

from .._apply import Array, apply
from .._json import quantization_keys
from .._literals import dtype_of, typed
from .._runtime import Runtime
from .._types import DTypeLike, Quantization, dtype_name


def cast(x: Array, dtype: DTypeLike, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """Integers wrap. A float truncates and saturates to an integer, and NaN gives 0."""
    return apply({"type": "cast", "to": dtype_name(dtype)}, (x,), out, runtime)


def quantize(
    x: Array,
    scale: Any,
    zero_point: Any = None,
    *,
    dtype: DTypeLike = None,
    axis: int | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`round(x / scale) + zero_point`, saturated to `dtype`: by default the zero point's, or else uint8.

    If the two are numbers, a resulting Tensor or Value remembers them. Arrays run along `axis` (1).
    """
    if dtype is None and hasattr(zero_point, "dtype"):
        dtype = zero_point.dtype
    stored = dtype_name("uint8" if dtype is None else dtype)
    output: dict[str, object] = {"dtype": stored}
    inputs: tuple[object, ...] = (x,)
    if isinstance(scale, int | float | np.number) and isinstance(zero_point, int | np.integer | None):
        output |= quantization_keys(Quantization(float(scale), int(zero_point or 0)))
    else:
        inputs += _scheme(scale, zero_point, stored)
    return apply({"type": "quantize", "axis": axis, "output": output}, inputs, out, runtime)


def dequantize(
    x: Array,
    scale: object = None,
    zero_point: object = None,
    *,
    dtype: DTypeLike = None,
    axis: int | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`(x - zero_point) * scale`, as `dtype`: by default the scale's, or else float32.

    A quantized Tensor or Value brings its own two. Arrays run along `axis` (1).
    """
    if scale is None and zero_point is not None:
        raise TypeError("a zero point needs a scale")
    op = {
        "type": "dequantize",
        "axis": axis,
        "output": None if dtype is None else {"dtype": dtype_name(dtype)},
    }
    return apply(op, (x,) if scale is None else (x, *_scheme(scale, zero_point, dtype_of(x))), out, runtime)


def _scheme(scale: object, zero_point: object, stored: str) -> tuple[object, ...]:
    return (typed(scale, "float32"),) + (() if zero_point is None else (typed(zero_point, stored),))
