"""Building graphs, which Kiln fuses into as few kernels as pay."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from . import _core
from ._array import ArrayMethods
from ._descriptor import Descriptor, descriptor_on
from ._errors import InvalidArgumentError
from ._json import plain
from ._types import (
    Dim,
    DTypeLike,
    ShapeLike,
    TensorType,
    as_shape,
    as_type,
    dtype_name,
    whole,
)

# For each thread that is inside kiln.jit, the graph that gets all its ops.
tracing: dict[int, Graph] = {}


def tracing_graph() -> Graph | None:
    return tracing.get(threading.get_ident()) if tracing else None


class Value(ArrayMethods):
    """A tensor of a Graph. An op on values adds a node to their graph, and returns values."""

    __slots__ = ("_base", "_graph", "_handle", "_is_input", "_is_outdated")

    def __init__(self, handle: _core.Value, graph: Graph) -> None:
        self._handle = handle
        self._graph = graph
        self._is_input = False
        # Whether it has been changed through a view, which its node does not show.
        self._is_outdated = False
        # For what NumPy would make a view: the value that it shows, and that one's node at the time.
        self._base: tuple[Value, _core.Value] | None = None

    @property
    def type(self) -> TensorType:
        """As declared or inferred."""
        return self._handle.type()

    @property
    def shape(self) -> tuple[Dim, ...]:
        """Numbers, names and formulas."""
        return self.type.shape

    @property
    def dtype(self) -> str:
        """As NumPy spells it, such as "float32"."""
        return self.type.dtype

    def item(self) -> NoReturn:
        """It raises, as the value is not known until the graph runs."""
        raise TypeError("a traced value has no data yet; return it, and read the result")

    def __bool__(self) -> bool:
        raise TypeError(
            "a traced value has no data to branch on; use kiln.where, or branch on a shape or a Python number"
        )

    def __int__(self) -> int:
        self.item()

    def __float__(self) -> float:
        self.item()

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(
            "a traced value has no data for NumPy or a model; use its operators and methods, or an op such "
            "as kiln.exp or kiln.gather"
        )

    def __setitem__(self, key: object, values: object) -> NoReturn:
        raise TypeError("a traced value cannot be changed; use kiln.where, kiln.concat or kiln.scatter_nd")

    def __repr__(self) -> str:
        return f"<kiln.Value {self.type}>"

    def _shown_by(self, view: Value) -> Value:
        if view is not self and view.shape:
            view._base = self._base or (self, self._handle)
        return view

    def _updated_to(self, result: Value) -> Value:
        """What `+=` and its kin give. Every name of the value sees the change, unless it is a scalar."""
        whole = self._base[0] if self._base else self
        if whole._is_input:
            raise TypeError("a traced input cannot be changed in place; write x = x + y, and return that")
        if not self.shape:
            return result
        whole._is_outdated = whole is not self
        self._handle, self._base = result._handle, None
        return self

    def _node(self) -> _core.Value:
        whole, node = self._base or (self, self._handle)
        if whole._is_outdated or whole._handle is not node:
            raise TypeError("this traced value shares elements with one that changed since; write x = x + y")
        return self._handle


class Graph:
    """Builds a graph's descriptor. A call that is wrong raises at once, and leaves the graph usable."""

    __slots__ = ("_handle",)

    def __init__(self) -> None:
        self._handle = _core.Graph()

    def input(self, shape: ShapeLike | TensorType, dtype: DTypeLike = None) -> Value:
        """The next input, float32 by default. Weights are inputs too. The shape may hold names."""
        value = Value(self._handle.input(as_type(shape, dtype)), self)
        value._is_input = True
        return value

    def constant(self, value: float, dtype: DTypeLike = "float32", shape: ShapeLike = ()) -> Value:
        """The same number in every element, baked into the code."""
        number = value.item() if isinstance(value, np.generic) else value
        if not isinstance(number, int | float):
            raise TypeError(f"a graph's constant is one number, not a {type(value).__name__}; use an input")
        if isinstance(number, int):
            number = int(number) if -(2**63) <= number < 2**64 else float(number)
        return Value(self._handle.constant(number, dtype_name(dtype), as_shape(shape)), self)

    def iota(self, shape: ShapeLike, axis: int = 0) -> Value:
        """Each element's index along the axis, as int64."""
        return Value(self._handle.iota(as_shape(shape), whole(axis, "the axis", 32)), self)

    def extents(self, sizes: Sequence[Dim]) -> Value:
        """The values of these names, formulas and numbers, as int64 data."""
        return Value(self._handle.extents(as_shape(sizes)), self)

    def output(self, value: Value, *, strides: Sequence[int] = ()) -> None:
        """The next output. `strides`, in elements, make it a view."""
        self._handle.output(self._own(value), [whole(stride, "a stride") for stride in strides])

    def descriptor(self) -> Descriptor:
        """The graph so far, for kiln.run or Runtime.compile."""
        return descriptor_on(self._handle.descriptor())

    def _apply(
        self, op: Mapping[str, Any], inputs: Sequence[object], to_float: Sequence[int]
    ) -> tuple[Value, ...]:
        handles = self._handle.apply(plain(op), [self._own(value) for value in inputs], to_float)
        return tuple(Value(handle, self) for handle in handles)

    def _literal(self, value: Any, dtype: str) -> Value:
        return self.constant(value, dtype)

    def _own(self, value: object) -> _core.Value:
        if not isinstance(value, Value):
            raise TypeError(
                f"a graph holds no data, so this {type(value).__name__} needs Graph.input or kiln.jit"
            )
        if value._graph is not self:
            raise InvalidArgumentError("the value belongs to another graph")
        return value._node()
