"""The ops whose arguments need more than passing on. The build makes the others from their definitions."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from ._apply import Array, apply, apply_all
from ._graph import Value
from ._json import quantization_keys
from ._literals import dtype_of, is_float_literal, typed
from ._runtime import Runtime
from ._tensor import Tensor
from ._types import Dim, DTypeLike, Quantization, ShapeLike, dtype_name

_NUMBERS = (type(None), int, float, np.generic)
_WHOLE = (int, np.integer)


def one_axis(axis: int) -> int:
    # To NumPy, None means all axes. To a descriptor, it would mean the default.
    if axis is None:
        raise TypeError("this op takes one axis, not None; reshape to one axis first")
    return axis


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


def reshape(x: Array, shape: ShapeLike, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The same elements in another shape. One extent may be -1, and 0 means 0, as in NumPy."""
    return apply({"type": "reshape", "shape": shape, "allow_zero": True}, (x,), out, runtime)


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


def top_k(
    x: Array,
    k: Dim,
    axis: int = -1,
    *,
    largest: bool = True,
    out: Sequence[object] | None = None,
    runtime: Runtime | None = None,
) -> tuple[Array, Array]:
    """The first k elements of `sort`, and their int64 indices."""
    op = {"type": "top_k", "k": [k], "axis": one_axis(axis), "largest": largest}
    values, indices = apply_all(op, (x,), out, runtime)
    return values, indices


def sort(
    x: Array,
    axis: int = -1,
    *,
    largest: bool = False,
    out: Sequence[object] | None = None,
    runtime: Runtime | None = None,
) -> tuple[Array, Array]:
    """The values in order, and their int64 indices. Of equal ones the lower index is first."""
    values, indices = apply_all(
        {"type": "sort", "axis": one_axis(axis), "largest": largest}, (x,), out, runtime
    )
    return values, indices


def clip(
    x: Array,
    min: Any = None,
    max: Any = None,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Holds x between two numbers or arrays. If they cross, `max` wins. A float makes integers float32."""
    if any(
        isinstance(bound, Tensor | Value | list | tuple) or getattr(bound, "ndim", 0) for bound in (min, max)
    ):
        if max is None:
            return apply({"type": "max"}, (x, min), out, runtime)
        raised = x if min is None else apply({"type": "max"}, (x, min), None, runtime)
        return apply({"type": "min"}, (raised, max), out, runtime)
    to_float = (0,) if is_float_literal(min) or is_float_literal(max) else ()
    return apply({"type": "clip", "min": min, "max": max}, (x,), out, runtime, to_float)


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
    block_size: int | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`round(x / scale) + zero_point`, saturated to `dtype`: by default the zero point's, or else uint8.

    If the two are numbers, a resulting Tensor or Value remembers them. Arrays run along `axis` (1), or
    with `block_size`, have x's rank and an element for each block along it.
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
    return apply(
        {"type": "quantize", "axis": axis, "block_size": block_size, "output": output}, inputs, out, runtime
    )


def dequantize(
    x: Array,
    scale: object = None,
    zero_point: object = None,
    *,
    dtype: DTypeLike = None,
    axis: int | None = None,
    block_size: int | None = None,
    bits: Literal[4] | None = None,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`(x - zero_point) * scale`, as `dtype`: by default the scale's, or else float32.

    A quantized Tensor or Value brings its own two. Arrays run along `axis` (1), or as in `quantize`, over
    blocks. With `bits`, each uint8 holds two values of the last axis, and the default zero point is 8.
    """
    if scale is None and zero_point is not None:
        raise TypeError("a zero point needs a scale")
    op = {
        "type": "dequantize",
        "axis": axis,
        "block_size": block_size,
        "bits": bits,
        "output": None if dtype is None else {"dtype": dtype_name(dtype)},
    }
    return apply(op, (x,) if scale is None else (x, *_scheme(scale, zero_point, dtype_of(x))), out, runtime)


def matmul_integer(
    a: Array,
    b: object,
    a_zero_point: object = None,
    b_zero_point: object = None,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`(a - a_zero_point) @ (b - b_zero_point)` of uint8 or int8, in int32.

    A zero point is a number, or an array with one for each row of a or each column of b.
    """
    return apply(
        {"type": "matmul_integer"}, _with_zero_points(a, b, a_zero_point, b_zero_point), out, runtime
    )


def conv_integer(
    x: Array,
    w: object,
    x_zero_point: object = None,
    w_zero_point: object = None,
    steps: int | Sequence[int] | None = None,
    dilations: int | Sequence[int] | None = None,
    before: int | Sequence[int] | None = None,
    after: int | Sequence[int] | None = None,
    groups: int = 1,
    *,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """`conv` of uint8 or int8 less their zero points, in int32. w may have one for each output channel."""
    op = {
        "type": "conv_integer",
        "steps": steps,
        "dilations": dilations,
        "before": before,
        "after": after,
        "groups": groups,
    }
    return apply(op, _with_zero_points(x, w, x_zero_point, w_zero_point), out, runtime)


def _with_zero_points(left: object, right: object, of_left: object, of_right: object) -> tuple[object, ...]:
    if of_left is None and of_right is None:
        return left, right
    inputs = left, right, typed(0 if of_left is None else of_left, dtype_of(left))
    return inputs if of_right is None else (*inputs, typed(of_right, dtype_of(right)))


def _scheme(scale: object, zero_point: object, stored: str) -> tuple[object, ...]:
    return (typed(scale, "float32"),) + (() if zero_point is None else (typed(zero_point, stored),))
