"""The dtypes of Python's numbers and lists, where they are an op's operands."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ._host import LITERALS, natural_dtype, to_host
from ._types import dtype_name

# In other ops, all operands have one dtype. In these, only those from this position on.
_FIRST_PEER = {"where": 1, "one_hot": 1, "gather": 1, "gather_elements": 1, "gather_nd": 1}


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


def typed_by_peers(op: str, operands: Sequence[object]) -> list[object]:
    """Each literal takes the dtype of its peers."""
    first = _FIRST_PEER.get(op, 0)
    peers = operands[first:]
    for peer in peers:
        if not isinstance(peer, LITERALS):
            shared = dtype_of(peer)
            break
    else:
        own = {dtype_of(peer) for peer in peers}
        shared = next((dtype for dtype in ("float32", "float64", "uint64", "int64") if dtype in own), "bool")
    loners = [typed(each, dtype_of(each)) for each in operands[:first]]
    return loners + [typed(peer, shared) for peer in peers]
