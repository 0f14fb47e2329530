"""What the operators and the methods of tensors and values do. One that takes several ops is one graph."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _core, _graph
from . import _op_functions as ops
from ._apply import apply
from ._errors import InvalidArgumentError
from ._graph import Value
from ._host import from_literal, natural_dtype
from ._jit import as_argument, jit
from ._literals import dtype_of, is_whole, may_store
from ._tensor import Tensor
from ._types import Dim, as_shape

_Binary = Callable[[Any, Any], Any]


def _number_dtype(number: float, peer: str) -> str:
    if peer.startswith(("float", "bfloat")) or isinstance(number, bool):
        return peer
    return "float32" if isinstance(number, float) else "int64" if peer == "bool" else peer


def as_operand(other: Any, peer: Tensor | Value) -> Any:
    """A number becomes a tensor of rank 0, and a list or a float64 array one that Kiln can compute on."""
    if type(other) in (float, int, bool):
        dtype = _number_dtype(other, peer.dtype)
        graph = peer._graph if isinstance(peer, Value) else _graph.tracing_graph()
        if graph is not None:
            return graph.constant(other, dtype)
        assert isinstance(peer, Tensor)
        return peer.runtime._number(other, math.copysign(1, other == 0 and other), dtype)
    if isinstance(other, list | tuple | range):
        sample = {"float32": 0.0, "bool": False}.get(natural_dtype(other), 0)
        host = from_literal(other, _number_dtype(sample, peer.dtype))
        return host.numpy()
    if isinstance(other, Tensor | Value):
        return other
    if isinstance(other, np.generic) and isinstance(peer, Value):
        return peer._graph.constant(other.item(), "float32" if other.dtype == np.float64 else other.dtype)
    return as_argument(other) if hasattr(other, "dtype") or hasattr(other, "__dlpack__") else None


def _alike(a: Any, b: Any) -> tuple[Any, Any]:
    dtype = _core.promote(dtype_of(a), dtype_of(b))
    return astype(a, dtype, False), astype(b, dtype, False)


def _if_bools(logical: _Binary, otherwise: _Binary) -> _Binary:
    return lambda a, b: (logical if dtype_of(a) == "bool" and dtype_of(b) == "bool" else otherwise)(a, b)


def _true_divide(a: Any, b: Any) -> Any:
    return apply({"type": "div"}, (a, b), None, None, (0, 1) if is_whole(a) and is_whole(b) else ())


@jit
def _power(a: Any, b: Any) -> Any:
    a, promoted = _alike(a, b)
    # An odd exponent must not be rounded to an even one.
    return ops.pow(a, b if is_whole(b) and not is_whole(a) else promoted)


@jit
def _not_equal(a: Any, b: Any) -> Any:
    return ~(a == b)


@jit
def _at_most(a: Any, b: Any) -> Any:
    return (a < b) | (a == b)


@jit
def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    """The quotient is rounded down, so the remainder has the divisor's sign."""
    a, b = _alike(a, b)
    if a.dtype in ("float16", "bfloat16"):
        quotient, rest = _divmod(a.astype("float32"), b.astype("float32"))
        return quotient.astype(a.dtype), rest.astype(a.dtype)
    if is_whole(a):
        quotient = ops.div(a, b)
        rest = ops.where(b == 0, 0, a - quotient * b)
    else:
        rest = ops.fmod(a, b)
        quotient = ops.where(b == 0, a / b, ops.round((a - rest) / b))
    is_off = (rest != 0) & (rest == rest) & ((rest < 0) != (b < 0))
    return ops.where(is_off, quotient - 1, quotient), ops.where(is_off, rest + b, rest)


BINARY: dict[str, _Binary] = {
    "add": _if_bools(ops.logical_or, ops.add),
    "sub": ops.sub,
    "mul": _if_bools(ops.logical_and, ops.mul),
    "truediv": _true_divide,
    "floordiv": jit(lambda a, b: _divmod(a, b)[0]),
    "mod": jit(lambda a, b: _divmod(a, b)[1]),
    "pow": _power,
    "matmul": ops.matmul,
    "and": _if_bools(ops.logical_and, ops.bitwise_and),
    "or": _if_bools(ops.logical_or, ops.bitwise_or),
    "xor": _if_bools(_not_equal, ops.bitwise_xor),
    "lshift": ops.left_shift,
    "rshift": ops.right_shift,
    "eq": ops.equal,
    "ne": _not_equal,
    "lt": ops.less,
    "gt": ops.greater,
    "le": _at_most,
    "ge": lambda a, b: _at_most(b, a),
}


def binary(name: str, own: Tensor | Value, other: Any, is_reflected: bool) -> Any:
    if type(other) is not type(own):
        # Integers divide as floats, so the number need not fit their dtype.
        other = as_operand(float(other) if name == "truediv" and type(other) is int else other, own)
        if other is None:
            return NotImplemented
    return BINARY[name](other, own) if is_reflected else BINARY[name](own, other)


@jit
def _updated(name: str, own: Any, other: Any) -> Any:
    result = BINARY[name](own, other)
    if result.shape != own.shape or not may_store(result, own.dtype):
        raise InvalidArgumentError(
            f"a result of {result.dtype}{list(result.shape)} cannot replace {own.dtype}{list(own.shape)}"
        )
    return astype(result, own.dtype, False)


def update(name: str, own: Tensor | Value, other: Any) -> Any:
    if (operand := as_operand(other, own)) is None:
        return NotImplemented
    if isinstance(own, Tensor):
        return _updated(name, own, operand, out=own)
    return own._updated_to(_updated(name, own, operand))


@jit
def _fitted(values: Any, shape: tuple[int, ...], dtype: str) -> Any:
    values = astype(values, dtype, False)
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    return ops.identity(values) if values.shape == shape else ops.broadcast(values, shape)


def assign(view: Tensor, values: Any) -> None:
    if "int" in view.dtype and isinstance(values, float | list | tuple | np.ndarray):
        given = np.asanyarray(values)
        # As float32, the numbers would lose digits that the integers can hold.
        if type(given) is np.ndarray and given.dtype == np.float64 and (abs(given) < 2**53).all():
            values = given.clip(np.iinfo(view.dtype).min, np.iinfo(view.dtype).max).astype(view.dtype)
    if (operand := as_operand(values, view)) is None:
        raise TypeError(f"expected numbers or an array, not a {type(values).__name__}")
    _fitted(operand, view.shape, view.dtype, out=view)


def invert(x: Any) -> Any:
    return ops.logical_not(x) if x.dtype == "bool" else ops.bitwise_not(x)


def astype(x: Any, dtype: str, copy: bool) -> Any:
    return x if x.dtype == dtype and not copy else ops.cast(x, dtype)


def _one_list(items: tuple[Any, ...]) -> Sequence[Any]:
    """For what takes a list, or its items as arguments."""
    is_list = len(items) == 1 and isinstance(items[0], tuple | list | range | np.ndarray)
    return items[0] if is_list else items


def transpose(x: Any, given: tuple[Any, ...]) -> Any:
    rank = x.ndim
    axes = [axis + rank if axis < 0 else axis for axis in _one_list(given)] or list(reversed(range(rank)))
    if sorted(axes) != list(range(rank)):
        raise InvalidArgumentError(f"the axes {list(_one_list(given))} are not an order of all {rank}")
    if isinstance(x, Value):
        return x._shown_by(ops.transpose(x, axes)) if axes else x
    return x._permuted(axes)


def reshape(x: Any, given: tuple[Any, ...]) -> Any:
    shape = tuple(_one_list(given))
    if isinstance(x, Value):
        return x._shown_by(ops.reshape(x, as_shape(shape)))
    view = x._reshaped(_reshaped_dims(x.shape, *shape))
    return ops.reshape(x, as_shape(shape)) if view is None else view


@functools.lru_cache(maxsize=256, typed=True)
def _reshaped_dims(dims: tuple[int, ...], *shape: Dim) -> Any:
    """The op's own rule finds the -1, and refuses a wrong size."""
    return ops.reshape(_graph.Graph().input(dims, "uint8"), as_shape(shape)).shape


def _widened(x: Any) -> Any:
    """Sums of narrow integers would soon wrap."""
    return astype(x, "uint64" if x.dtype.startswith("uint") else "int64", False) if is_whole(x) else x


def _real(x: Any) -> Any:
    return astype(x, "float32", False) if is_whole(x) else x


def _variance(x: Any, axis: Any, keepdims: bool, ddof: float = 0) -> Any:
    """In float32, as the squares would soon leave float16's range."""
    x = astype(x, "float32", False)
    centred = x - ops.reduce_mean(x, axis, keepdims=True)
    variance = ops.reduce_mean(centred * centred, axis, keepdims=keepdims)
    if ddof == 0:
        return variance
    count = ops.reduce_sum(x._graph.constant(1, "int64", x.shape), axis, keepdims=keepdims)
    return variance * (count / ops.maximum(count - float(ddof), 0))


def _along_one_axis(op: Callable[..., Any]) -> Callable[..., Any]:
    def along(x: Any, axis: Any, keepdims: bool) -> Any:
        if axis is not None:
            return op(x, axis, keepdims=keepdims)
        return ops.reshape(op(ops.reshape(x, -1), 0), (1,) * x.ndim if keepdims else ())

    return along


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda x, axis, keepdims: ops.reduce_sum(_widened(x), axis, keepdims=keepdims),
    "prod": lambda x, axis, keepdims: ops.reduce_prod(_widened(x), axis, keepdims=keepdims),
    "mean": lambda x, axis, keepdims: ops.reduce_mean(_real(x), axis, keepdims=keepdims),
    "max": ops.reduce_max,
    "min": ops.reduce_min,
    "argmax": _along_one_axis(ops.arg_max),
    "argmin": _along_one_axis(ops.arg_min),
    "any": lambda x, axis, keepdims: astype(x, "bool", False).sum(axis, keepdims=keepdims) > 0,
    "all": lambda x, axis, keepdims: (~astype(x, "bool", False)).sum(axis, keepdims=keepdims) == 0,
    "var": lambda x, **options: astype(_variance(x, **options), _real(x).dtype, False),
    "std": lambda x, **options: astype(ops.sqrt(_variance(x, **options)), _real(x).dtype, False),
}


@jit
def reduce(name: str, x: Any, axis: Any, keepdims: bool, **options: Any) -> Any:
    if isinstance(axis, tuple | list) and not axis:
        # A descriptor would read no axes as all of them.
        x, axis, keepdims = x[None], 0, False
    return _REDUCTIONS[name](x, axis=axis, keepdims=keepdims, **options)


@jit
def cumsum(x: Any, axis: int | None) -> Any:
    return ops.cumsum(_widened(x.reshape(-1) if axis is None else x), axis or 0)
