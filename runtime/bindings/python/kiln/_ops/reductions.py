"""Reductions and normalizations."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from .._apply import Array, apply
from .._runtime import Runtime
from .axis import one_axis

_Axes: TypeAlias = int | Sequence[int] | None


def _reduction(type: str, axis: _Axes, keepdims: bool) -> dict[str, Any]:
    is_one = axis is None or isinstance(axis, int) or getattr(axis, "ndim", None) == 0
    return {"type": type, "axis" if is_one else "axes": axis, "keep_dims": keepdims}


def reduce_max(
    x: Array,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The maximum along one axis, several, or by default all. NaN wins."""
    return apply(_reduction("reduce_max", axis, keepdims), (x,), out, runtime)


def reduce_min(
    x: Array,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The minimum along one axis, several, or by default all. NaN wins."""
    return apply(_reduction("reduce_min", axis, keepdims), (x,), out, runtime)


def reduce_sum(
    x: Array,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The sum along one axis, several, or by default all. Integers keep their dtype, and wrap."""
    return apply(_reduction("reduce_sum", axis, keepdims), (x,), out, runtime)


def reduce_mean(
    x: Array,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The mean along one axis, several, or by default all. Integers keep their dtype, and truncate."""
    return apply(_reduction("reduce_mean", axis, keepdims), (x,), out, runtime)


def reduce_prod(
    x: Array,
    axis: _Axes = None,
    *,
    keepdims: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """The product along one axis, several, or by default all. Integers keep their dtype, and wrap."""
    return apply(_reduction("reduce_prod", axis, keepdims), (x,), out, runtime)


def arg_max(
    x: Array,
    axis: int,
    *,
    keepdims: bool = False,
    select_last_index: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Where the maximum is along the axis, as int64: the first NaN, or else the first of a tie."""
    op = {
        "type": "arg_max",
        "axis": one_axis(axis),
        "keep_dims": keepdims,
        "select_last_index": select_last_index,
    }
    return apply(op, (x,), out, runtime)


def arg_min(
    x: Array,
    axis: int,
    *,
    keepdims: bool = False,
    select_last_index: bool = False,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """Where the minimum is along the axis, as int64: the first NaN, or else the first of a tie."""
    op = {
        "type": "arg_min",
        "axis": one_axis(axis),
        "keep_dims": keepdims,
        "select_last_index": select_last_index,
    }
    return apply(op, (x,), out, runtime)


def softmax(x: Array, axis: int = -1, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """exp(x) over its sum along the axis."""
    return apply({"type": "softmax", "axis": one_axis(axis)}, (x,), out, runtime)


def log_softmax(x: Array, axis: int = -1, *, out: object = None, runtime: Runtime | None = None) -> Array:
    """The logarithm of softmax."""
    return apply({"type": "log_softmax", "axis": one_axis(axis)}, (x,), out, runtime)


def layer_norm(
    x: Array,
    gamma: object,
    beta: object = None,
    axis: int = -1,
    *,
    epsilon: float = 1e-5,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """(x - mean) / sqrt(variance + epsilon) * gamma + beta, over the axis and all after it."""
    inputs = (x, gamma) if beta is None else (x, gamma, beta)
    return apply({"type": "layer_norm", "axis": one_axis(axis), "epsilon": epsilon}, inputs, out, runtime)


def rms_norm(
    x: Array,
    gamma: object,
    axis: int = -1,
    *,
    epsilon: float = 1e-5,
    out: object = None,
    runtime: Runtime | None = None,
) -> Array:
    """x / sqrt(mean(x * x) + epsilon) * gamma, over the axis and all after it."""
    return apply({"type": "rms_norm", "axis": one_axis(axis), "epsilon": epsilon}, (x, gamma), out, runtime)
