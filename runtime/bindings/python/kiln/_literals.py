"""The dtypes of Python's numbers and lists, where they are an op's operands."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._host import LITERALS, natural_dtype, to_host
from ._types import dtype_name

# In other ops, all operands have one dtype. In these, only those from this position on.
_FIRST_PEER = {"where": 1, "one_hot": 1, "gather": 1, "gather_elements": 1, "gather_nd": 1}
# A float among the operands of these does not make the integers and bools float32.
_KEEP_INTEGERS = ("and", "or", "quantize", "dequantize")
_FLOATS = (float, np.floating)
_LISTS = (list, tuple)
_FLOAT_DTYPES = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}  # With their significant bits.


class Typed(NamedTuple):
    """A literal whose dtype is settled."""

    value: Any
    dtype: str


def dtype_of(operand: Any) -> str:
    if isinstance(operand, LITERALS) and not isinstance(operand, Typed):
        return natural_dtype(operand)
    return dtype_name(operand.dtype) if hasattr(operand, "dtype") else to_host(operand).dtype


def typed(operand: object, dtype: str) -> object:
    return (
        Typed(operand, dtype) if isinstance(operand, LITERALS) and not isinstance(operand, Typed) else operand
    )


def is_whole(operand: Any) -> bool:
    """Integers and bools. A quantized tensor stands for other values than it holds."""
    quantization = getattr(getattr(operand, "type", None), "quantization", None)
    return dtype_of(operand) not in _FLOAT_DTYPES and quantization is None


def may_store(result: Any, dtype: str) -> bool:
    """As in NumPy, an update casts its result, but not from floats to integers or from those to bools."""
    if dtype in _FLOAT_DTYPES or result.dtype == dtype:
        return True
    return dtype != "bool" and is_whole(result)


def is_float_literal(value: object) -> bool:
    """A float of Python's or NumPy's, or a list that holds one."""
    if type(value) in _LISTS:
        return natural_dtype(value) in _FLOAT_DTYPES
    return isinstance(value, _FLOATS)


def typed_by_peers(op: Mapping[str, Any], operands: Sequence[object]) -> tuple[list[object], tuple[int, ...]]:
    """Each literal takes the dtype of its peers, but a float beside integers makes them all float32.

    It also returns the positions of the operands that must then be cast.
    """
    first = _FIRST_PEER.get(op["type"], 0)
    peers = operands[first:]
    arrays = [peer for peer in peers if not isinstance(peer, LITERALS) and not is_float_literal(peer)]
    promotes = (
        op["type"] not in _KEEP_INTEGERS
        and "output" not in op
        and any(map(is_whole, arrays))
        and any(map(is_float_literal, peers))
    )
    shared = "float32" if promotes else _shared_dtype(peers)
    result = [typed(each, dtype_of(each)) for each in operands[:first]]
    result += [
        Typed(peer, shared) if promotes and is_float_literal(peer) else typed(peer, shared) for peer in peers
    ]
    to_float = tuple(range(first, len(operands))) if promotes else ()
    if op["type"] == "pow":
        # An exponent may have a dtype of its own, and an odd one must not be rounded to an even one.
        return [result[0], _typed_exponent(operands[1], shared)], to_float[:1]
    return result, to_float


def _shared_dtype(peers: Sequence[object]) -> str:
    for peer in peers:
        if not isinstance(peer, LITERALS):
            return dtype_of(peer)
    own = {dtype_of(peer) for peer in peers}
    return next((dtype for dtype in ("float32", "float64", "uint64", "int64") if dtype in own), "bool")


def _typed_exponent(exponent: Any, base: str) -> object:
    if not isinstance(exponent, LITERALS):
        return exponent
    if is_float_literal(exponent):
        return Typed(exponent, "float32")
    if base == "bool" or (isinstance(exponent, int) and exponent.bit_length() > 64):
        return Typed(exponent, base)
    limit = 2 ** _FLOAT_DTYPES.get(base, 0)
    low, high = (-limit, limit) if base in _FLOAT_DTYPES else (np.iinfo(base).min, np.iinfo(base).max)
    values = np.asarray(exponent)
    return Typed(exponent, base if ((low <= values) & (values <= high)).all() else natural_dtype(exponent))
