"""Whatever lies in host memory, seen as a NumPy array."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidArgumentError, UnsupportedError
from ._types import dtype_name

# Python's numbers and sequences, which have no dtype of their own.
LITERALS = (float, int, list, tuple, range)

_NATURAL_DTYPES = {"b": "bool", "i": "int64", "u": "uint64", "f": "float32"}


class HostArray(NamedTuple):
    array: NDArray[Any]  # With bfloat16 as uint16.
    dtype: str

    def dense(self) -> NDArray[Any]:
        """In C order, aligned and in the host's byte order; a copy only if need be."""
        return np.require(self.array, self.array.dtype.newbyteorder("="), ["C", "A"])

    def numpy(self) -> NDArray[Any]:
        return self.array.view(numpy_dtype(self.dtype)) if self.dtype == "bfloat16" else self.array

    def like(self, model: object) -> Any:
        """As an array of the library that `model` is from, or else of NumPy."""
        namespace = getattr(model, "__array_namespace__", None)
        libraries = [namespace()] if namespace else []
        libraries += [sys.modules.get(base.__module__.partition(".")[0]) for base in type(model).__mro__]
        library = next((found for found in libraries if hasattr(found, "from_dlpack")), np)
        return self.numpy() if library in (np, None) else library.from_dlpack(_core.dlpack_source(*self))


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    if dtype != "bfloat16":
        return np.dtype(dtype)
    try:
        import ml_dtypes
    except ImportError:
        raise UnsupportedError("NumPy has no bfloat16; install ml_dtypes, or cast to float32") from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def natural_dtype(value: object) -> str:
    """The dtype of a literal with no typed peer. An empty list most often holds indices."""
    if isinstance(value, np.float64):  # It is a float too.
        return "float64"
    array = _numbers(value)
    exact = _unrounded(value, array)
    if exact is not None and all(isinstance(number, int | np.integer) for number in exact.flat):
        return "uint64" if array.max() >= 2**63 else "int64"
    return _NATURAL_DTYPES[array.dtype.kind] if array.size else "int64"


def from_literal(value: object, dtype: str) -> HostArray:
    if dtype == "bfloat16":
        singles = _numbers(value).astype(np.float32)
        bits = singles.view(np.uint32).astype(np.uint64)
        rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return HostArray(np.where(np.isnan(singles), 0x7FC0, rounded).astype(np.uint16), dtype)
    if dtype.startswith("float"):
        return HostArray(np.array(value if isinstance(value, float | int) else _numbers(value), dtype), dtype)
    given = _numbers(value)
    if dtype.endswith("int64") and (exact := _unrounded(value, given)) is not None:
        limits = np.iinfo(dtype)
        for number in exact.flat:
            if not (
                math.isfinite(number) and number == int(number) and limits.min <= int(number) <= limits.max
            ):
                raise InvalidArgumentError(f"{number} is not a value of {dtype}")
        return HostArray(exact.astype(dtype), dtype)
    with np.errstate(invalid="ignore"):
        converted = given.astype(dtype)
    changed = converted != given
    if changed.any():
        raise InvalidArgumentError(f"{given[changed].flat[0]} is not a value of {dtype}")
    return HostArray(converted, dtype)


def to_host(value: Any, literal_dtype: str | None = None) -> HostArray:
    """It copies only literals, and what NumPy cannot view."""
    if isinstance(value, HostArray):
        return value
    if isinstance(value, LITERALS):
        return from_literal(value, literal_dtype or natural_dtype(value))
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        if hasattr(value, "is_neg") and value.is_neg():
            raise InvalidArgumentError("DLPack would lose this tensor's sign; call resolve_neg() first")
        try:
            capsule = value.__dlpack__(max_version=(1, 0))
        except TypeError:  # The library predates DLPack 1.
            capsule = value.__dlpack__()
        return HostArray(*_core.open_capsule(capsule))
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):
        raise TypeError("Kiln would ignore this array's mask; call filled() first")
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        raise TypeError(f"expected an array of numbers, not this {type(value).__name__}")
    dtype = dtype_name(array.dtype)
    return HostArray(array.view(np.uint16) if dtype == "bfloat16" else array, dtype)


def write_notifier(array: object) -> Callable[[], object] | None:
    """What to call after a write, so that PyTorch refuses a backward pass that needs the old values."""
    torch: Any = sys.modules.get("torch")
    if not isinstance(array, getattr(torch, "Tensor", ())):
        return None
    return functools.partial(torch.autograd.graph.increment_version, array)


def note_written(outputs: Iterable[object]) -> None:
    for output in outputs:
        if type(output) is not np.ndarray and (notify := write_notifier(output)) is not None:
            notify()


def _unrounded(value: object, array: NDArray[Any]) -> NDArray[Any] | None:
    """The numbers themselves, if `array` may have rounded some: NumPy makes floats of [2**63 + 1, 1]."""
    may_be_rounded = array.dtype == np.float64 and (np.abs(array) >= 2**53).any()
    return np.array(value, object) if may_be_rounded else None


def _numbers(value: object) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype.kind not in _NATURAL_DTYPES:
        raise TypeError(f"expected numbers of at most 64 bits, not this {type(value).__name__}")
    return array
