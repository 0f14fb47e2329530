"""What a tensor holds, and how it is laid out."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from . import _core
from ._errors import InvalidArgumentError, UnsupportedError

# A name such as "int8", or a dtype of NumPy or PyTorch.
DTypeLike: TypeAlias = Any
# A number, a name such as "batch", or a formula such as "past + 1".
Dim: TypeAlias = int | str
ShapeLike: TypeAlias = Dim | Sequence[Dim]

_PYTHON_DTYPES = {bool: "bool", int: "int64", float: "float32"}


@functools.lru_cache(maxsize=128, typed=True)
def dtype_name(dtype: DTypeLike) -> str:
    if isinstance(dtype, str):
        return _dtype_of_text(dtype)
    if isinstance(dtype, type) and dtype in _PYTHON_DTYPES:
        return _PYTHON_DTYPES[dtype]
    name = np.dtype(dtype).name if isinstance(dtype, np.dtype | type) else str(dtype).rpartition(".")[2]
    if not name.isidentifier() and not isinstance(dtype, np.dtype | type):
        raise TypeError(f'expected a dtype such as "float32", not {dtype!r}')
    try:
        return _core.parse_dtype(name)
    except InvalidArgumentError:
        raise UnsupportedError(f"Kiln has no dtype like {name}") from None


def _dtype_of_text(text: str) -> str:
    """Kiln's names and NumPy's codes, unless the two disagree."""
    try:
        numpys = _core.parse_dtype(np.dtype(text).name)
    except (TypeError, ValueError, SyntaxError):
        return _core.parse_dtype(text)
    try:
        kilns = _core.parse_dtype(text)
    except InvalidArgumentError:
        return numpys
    if kilns != numpys:
        raise InvalidArgumentError(f'"{text}" is {kilns} to Kiln and {numpys} to NumPy; write one of those')
    return kilns


def whole(number: SupportsIndex, what: str, bits: int = 64) -> int:
    """The number as an int that C++ can hold."""
    value = operator.index(number)
    if not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
        raise InvalidArgumentError(f"{what} does not fit {bits} bits: {value}")
    return value


def as_shape(shape: ShapeLike) -> tuple[Dim, ...]:
    dims = shape if isinstance(shape, Iterable) and not isinstance(shape, str) else [shape]
    return tuple(dim if isinstance(dim, str) else whole(dim, "a dim") for dim in dims)


def whole_sizes(sizes: Mapping[str, int] | None) -> dict[str, int]:
    return {name: whole(size, name) for name, size in (sizes or {}).items()}


@dataclass(frozen=True, slots=True)
class Quantization:
    """A stored value q stands for `(q - zero_point) * scale`. The scale is rounded to float32."""

    scale: float
    zero_point: int = 0

    def __post_init__(self) -> None:
        if any(isinstance(number, bool | np.bool_) for number in (self.scale, self.zero_point)):
            raise TypeError("a scale and a zero point are numbers, not True or False")
        object.__setattr__(self, "scale", float(np.float32(self.scale)))
        object.__setattr__(self, "zero_point", whole(self.zero_point, "zero_point", 32))


@dataclass(frozen=True, slots=True, init=False, repr=False)
class TensorType:
    """A tensor without its data.

    In a descriptor or a graph, the shape may hold names and formulas. The dtype is spelled as NumPy's
    are, such as "float32". Strides are in elements, and None means dense.
    """

    shape: tuple[Any, ...]
    dtype: str
    strides: tuple[int, ...] | None
    quantization: Quantization | None

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike = "float32",
        *,
        strides: Sequence[int] | None = None,
        quantization: Quantization | None = None,
    ) -> None:
        steps = () if strides is None else tuple(whole(step, "a stride") for step in strides)
        if not isinstance(quantization, Quantization | None):
            raise TypeError(f"expected a kiln.Quantization, not a {type(quantization).__name__}")
        assign = object.__setattr__
        assign(self, "shape", as_shape(shape))
        assign(self, "dtype", dtype_name(dtype))
        assign(self, "strides", steps or None)
        assign(self, "quantization", quantization)

    def __repr__(self) -> str:
        extras = {"strides": self.strides, "quantization": self.quantization}
        keywords = "".join(f", {key}={value}" for key, value in extras.items() if value)
        return f"TensorType({self.shape}, {self.dtype!r}{keywords})"


def make_type(shape: list[Dim], dtype: str, strides: list[int], quantization: tuple[Any, ...]) -> TensorType:
    return TensorType(
        shape, dtype, strides=strides, quantization=Quantization(*quantization) if quantization else None
    )


def require_type(given: object) -> TensorType:
    if not isinstance(given, TensorType):
        raise TypeError(f"expected a kiln.TensorType, not a {type(given).__name__}")
    return given


def as_type(shape: ShapeLike | TensorType, dtype: DTypeLike) -> TensorType:
    """For what takes a shape and a dtype, or a whole type."""
    if not isinstance(shape, TensorType):
        return TensorType(shape, "float32" if dtype is None else dtype)
    if dtype is not None:
        raise TypeError("a TensorType has its own dtype")
    return shape
