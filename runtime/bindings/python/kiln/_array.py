"""The operators and the methods that tensors and a graph's values share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

# The modules that do the work need both classes, so they are looked up at each call.
import kiln

from ._types import DTypeLike, dtype_name

_Axes: TypeAlias = int | Sequence[int] | None

# NumPy's own operators call these, with an array of its own on the left.
_UFUNCS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.left_shift: "lshift",
    np.right_shift: "rshift",
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.greater: "gt",
    np.less_equal: "le",
    np.greater_equal: "ge",
}


def _operator(name: str, is_reflected: bool = False) -> Callable[[Any, Any], Any]:
    return lambda self, other: kiln._operators.binary(name, self, other, is_reflected)


def _in_place(name: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: kiln._operators.update(name, self, other)


def _on_the_host(value: object) -> object:
    if not isinstance(value, kiln.Tensor | kiln.Value):
        return value
    # A write would reach the tensor on the CPU back end, and be lost on any other.
    array = np.asarray(value).view()
    array.flags.writeable = False
    return array


class ArrayMethods:
    """They mean what NumPy's do."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[Any, ...]: ...

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", True)
    __lshift__, __rlshift__ = _operator("lshift"), _operator("lshift", True)
    __rshift__, __rrshift__ = _operator("rshift"), _operator("rshift", True)
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __lt__, __gt__ = _operator("lt"), _operator("gt")
    __le__, __ge__ = _operator("le"), _operator("ge")
    __hash__ = object.__hash__

    __iadd__ = _in_place("add")
    __isub__ = _in_place("sub")
    __imul__ = _in_place("mul")
    __itruediv__ = _in_place("truediv")
    __ifloordiv__ = _in_place("floordiv")
    __imod__ = _in_place("mod")
    __ipow__ = _in_place("pow")
    __iand__ = _in_place("and")
    __ior__ = _in_place("or")
    __ixor__ = _in_place("xor")
    __ilshift__ = _in_place("lshift")
    __irshift__ = _in_place("rshift")

    def __neg__(self: Any) -> Any:
        return kiln.neg(self)

    def __pos__(self: Any) -> Any:
        return kiln.identity(self)

    def __abs__(self: Any) -> Any:
        return kiln.abs(self)

    def __invert__(self) -> Any:
        return kiln._operators.invert(self)

    def __getitem__(self, key: object) -> Self:
        return kiln._indexing.get(self, key)  # type: ignore[no-any-return]

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a tensor of rank 0 has no length")
        if not isinstance(shape[0], int):
            raise TypeError(f'the length "{shape[0]}" is not known until the graph runs')
        return shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and ufunc in _UFUNCS and not options:
            is_reflected = inputs[0] is not self
            return kiln._operators.binary(_UFUNCS[ufunc], self, inputs[not is_reflected], is_reflected)  # type: ignore[arg-type]
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(each, kiln.Tensor | kiln.Value) for each in written):
            return NotImplemented
        return self.__array_function__(getattr(ufunc, method), (), inputs, options)

    def __array_function__(
        self, function: Callable[..., Any], types: object, inputs: Any, options: Any
    ) -> Any:
        """NumPy's functions get the values, and give NumPy's arrays."""
        inputs, options = kiln._trees.map_leaves(_on_the_host, (inputs, options))
        return function(*inputs, **options)

    @property
    def ndim(self) -> int:
        """The rank."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The count of elements."""
        if not all(isinstance(extent, int) for extent in self.shape):
            raise TypeError(f"the size of {self.shape} is not known until the graph runs")
        return int(math.prod(self.shape))

    @property
    def T(self) -> Self:
        """With the axes in reverse order. Of a tensor, it is a view."""
        return self.transpose()

    @property
    def mT(self) -> Self:
        """With the last two axes swapped."""
        return self.transpose(*range(self.ndim - 2), -1, -2)

    def transpose(self, *axes: int | Sequence[int]) -> Self:
        """With the axes in this order, or else reversed. Of a tensor, it is a view."""
        return kiln._operators.transpose(self, axes)  # type: ignore[no-any-return]

    def reshape(self, *shape: int | str | Sequence[int | str]) -> Self:
        """One extent may be -1. Of a tensor it is a view, if the strides allow that."""
        return kiln._operators.reshape(self, shape)  # type: ignore[no-any-return]

    def flatten(self) -> Self:
        """A copy with one axis."""
        return kiln.reshape(self, -1)  # type: ignore[no-any-return]

    def copy(self) -> Self:
        """A dense copy."""
        return kiln.identity(self)  # type: ignore[no-any-return]

    __copy__ = copy

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Self:
        """As kiln.cast. Without `copy`, it may be the tensor itself."""
        return kiln._operators.astype(self, dtype_name(dtype), copy)  # type: ignore[no-any-return]

    def sum(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Integers and bools give 64 bits."""
        return self._reduce("sum", axis, keepdims)

    def prod(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Integers and bools give 64 bits."""
        return self._reduce("prod", axis, keepdims)

    def mean(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Integers and bools give float32."""
        return self._reduce("mean", axis, keepdims)

    def var(self, axis: _Axes = None, *, keepdims: bool = False, ddof: float = 0) -> Self:
        """The sum of squared deviations, over the count less `ddof`."""
        return self._reduce("var", axis, keepdims, ddof=ddof)

    def std(self, axis: _Axes = None, *, keepdims: bool = False, ddof: float = 0) -> Self:
        """The root of `var`."""
        return self._reduce("std", axis, keepdims, ddof=ddof)

    def max(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """A NaN wins."""
        return self._reduce("max", axis, keepdims)

    def min(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """A NaN wins."""
        return self._reduce("min", axis, keepdims)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The first such place. Without an axis, it counts through all elements."""
        return self._reduce("argmax", axis, keepdims)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Self:
        """The first such place. Without an axis, it counts through all elements."""
        return self._reduce("argmin", axis, keepdims)

    def any(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Whether any element is not 0."""
        return self._reduce("any", axis, keepdims)

    def all(self, axis: _Axes = None, *, keepdims: bool = False) -> Self:
        """Whether no element is 0."""
        return self._reduce("all", axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Self:
        """Running sums. Without an axis, they run through all elements."""
        return kiln._operators.cumsum(self, axis)  # type: ignore[no-any-return]

    def _reduce(self, name: str, axis: _Axes, keepdims: bool, **options: float) -> Self:
        # A NumPy integer would be traced as an array.
        axes = kiln._trees.map_leaves(lambda each: int(each) if isinstance(each, np.integer) else each, axis)
        return kiln._operators.reduce(name, self, axes, bool(keepdims), **options)  # type: ignore[no-any-return]
