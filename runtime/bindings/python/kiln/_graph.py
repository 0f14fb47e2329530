"""Building graphs, which Kiln fuses into as few kernels as pay."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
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
    refuse_comparison,
    whole,
)


class Value:
    """A tensor of a Graph. An op on values adds a node to their graph, and returns values."""

    __slots__ = ("_graph", "_handle")

    def __init__(self, handle: _core.Value, graph: Graph) -> None:
        self._handle = handle
        self._graph = graph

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

    def __eq__(self, other: object) -> Any:
        return refuse_comparison(other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("a graph's value has no data to branch on; see kiln.where")

    def __repr__(self) -> str:
        return f"<kiln.Value {self.type}>"


class Graph:
    """Builds a graph's descriptor. A call that is wrong raises at once, and leaves the graph usable."""

    __slots__ = ("_handle",)

    def __init__(self) -> None:
        self._handle = _core.Graph()

    def input(self, shape: ShapeLike | TensorType, dtype: DTypeLike = None) -> Value:
        """The next input, float32 by default. Weights are inputs too. The shape may hold names."""
        return Value(self._handle.input(as_type(shape, dtype)), self)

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

    def _apply(self, op: Mapping[str, Any], inputs: Sequence[object]) -> tuple[Value, ...]:
        handles = self._handle.apply(plain(op), [self._own(value) for value in inputs])
        return tuple(Value(handle, self) for handle in handles)

    def _own(self, value: object) -> _core.Value:
        if not isinstance(value, Value):
            raise TypeError(f"a graph holds no data, so this {type(value).__name__} must be a Graph.input")
        if value._graph is not self:
            raise InvalidArgumentError("the value belongs to another graph")
        return value._handle
