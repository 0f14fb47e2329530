"""The graph that kiln.jit traces into, and the arrays that a function uses beside its arguments."""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import numpy as np

from . import _core, _opencl
from ._apply import choose_runtime
from ._graph import Graph, Value
from ._host import HostArray, from_literal, to_host
from ._tensor import Tensor
from ._types import TensorType


def without_doubles(host: HostArray) -> HostArray:
    if host.dtype != "float64":
        return host
    with np.errstate(over="ignore"):
        return HostArray(host.array.astype(np.float32), "float32")


class HostCopy(NamedTuple):
    """A host array as it was when the function used it. Equal arrays have one key."""

    key: tuple[object, ...]
    host: HostArray


def _copy_of(array: object) -> HostCopy:
    host = without_doubles(to_host(array))
    copy = host.dense().copy()
    return HostCopy((host.dtype, copy.shape, hashlib.sha256(copy.data).digest()), host._replace(array=copy))


class TracedGraph(Graph):
    """It takes the arrays that it meets as further inputs."""

    __slots__ = ("_captured", "_inputs")

    def __init__(self) -> None:
        super().__init__()
        self._captured: list[Tensor | HostCopy] = []
        # It holds each operand, so that no other gets its id.
        self._inputs: dict[object, tuple[object, Value]] = {}

    def argument(self, array: object, type: TensorType) -> Value:
        value = self.input(type)
        # `+=` on a NumPy scalar only gives its name a new one.
        value._is_input = bool(type.shape) or isinstance(array, Tensor)
        return value

    def value_of(self, operand: Any) -> Value:
        if isinstance(operand, Value):
            return operand
        copy = None if isinstance(operand, Tensor) or _opencl.is_array(operand) else _copy_of(operand)
        key = id(operand) if copy is None else copy.key
        if key not in self._inputs:
            if copy is not None:
                self._captured.append(copy)
                type = TensorType(copy.host.array.shape, copy.host.dtype)
            else:
                is_own = isinstance(operand, Tensor)
                tensor = operand if is_own else choose_runtime(None, [operand]).wrap(operand)
                self._captured.append(tensor)
                type = tensor.type
            self._inputs[key] = operand, self.input(type)
        return self._inputs[key][1]

    def take_captured(self) -> list[Tensor | HostCopy]:
        """The graph and its values form a cycle, which would hold the arrays until Python collects it."""
        captured, self._captured, self._inputs = self._captured, [], {}
        return captured

    def _literal(self, value: Any, dtype: str) -> Value:
        if isinstance(value, list | tuple | range):
            return self.value_of(from_literal(value, dtype))
        return self.constant(value, "float32" if dtype == "float64" else dtype)

    def _own(self, value: object) -> _core.Value:
        return super()._own(self.value_of(value))
