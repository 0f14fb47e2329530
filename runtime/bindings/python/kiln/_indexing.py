"""NumPy's subscripts: whole numbers, slices, None, `...`, and one array of indices."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from . import _op_functions as ops
from . import _operators
from ._errors import InvalidArgumentError
from ._graph import Value
from ._literals import dtype_of
from ._tensor import Tensor

_END = 2**63 - 1


class _Key(NamedTuple):
    """An entry for each axis, and None for each new one. The array's axis has a whole slice."""

    entries: list[int | slice | None]
    array: Any = None
    # The array's axis in the result of the entries, and whether its dims then go to the front.
    axis: int = 0
    leads: bool = False


def _is_array(index: object) -> bool:
    return isinstance(index, list | np.ndarray | Tensor | Value) or hasattr(index, "__dlpack__")


def _read_key(key: Any, rank: int) -> _Key:
    given = list(key) if isinstance(key, tuple) else [key]
    for index in given:
        if isinstance(index, bool | np.bool_) or (_is_array(index) and dtype_of(index) == "bool"):
            raise TypeError("a mask would give a shape that depends on data; see kiln.where")
        if not (
            index is None or index is ... or isinstance(index, slice | int | np.integer) or _is_array(index)
        ):
            raise TypeError(
                f"an index is a whole number, a slice, None, ... or an array, not a {type(index).__name__}"
            )
    gaps = [place for place, index in enumerate(given) if index is ...]
    taken = sum(index is not None and index is not ... for index in given)
    if len(gaps) > 1 or taken > rank:
        raise IndexError(
            "there is more than one ..."
            if gaps[1:]
            else f"there are {taken} indices for a tensor of rank {rank}"
        )
    if sum(map(_is_array, given)) > 1:
        raise TypeError("only one index may be an array; see kiln.gather_nd")
    # To NumPy, numbers beside an array are arrays too, and any entry between two moves them to the front.
    picks = [
        place for place, index in enumerate(given) if isinstance(index, int | np.integer) or _is_array(index)
    ]
    gap = gaps[0] if gaps else len(given)
    given[gap : gap + 1] = [slice(None)] * (rank - taken)
    entries = [int(index) if isinstance(index, int | np.integer) else index for index in given]
    for place, index in enumerate(entries):
        if _is_array(index):
            entries[place] = slice(None)
            axis = sum(not isinstance(entry, int) for entry in entries[:place])
            return _Key(entries, index, axis, picks[-1] - picks[0] >= len(picks))
    return _Key(entries)


def _view(tensor: Tensor, key: _Key) -> tuple[Tensor, list[int]]:
    """A view that runs forwards, and its axes that should have run backwards."""
    found = tensor._subscript(tuple(key.entries))
    assert found is not None
    return found


def _bound(given: Any, otherwise: int) -> Any:
    if given is None or isinstance(given, str):
        return otherwise if given is None else given
    return max(-_END, min(operator.index(given), _END))


def _sliced(value: Value, entries: list[int | slice | None]) -> Value:
    cuts = []
    for axis, index in enumerate(entry for entry in entries if entry is not None):
        extent = value.shape[axis]
        if isinstance(index, int):
            if isinstance(extent, int) and not -extent <= index < extent:
                raise IndexError(f"index {index} is out of range for an extent of {extent}")
            cuts.append((index, index + 1 or _END, axis, 1))
        elif index != slice(None):
            step = _bound(index.step, 1)
            start, end = (0, _END) if step > 0 else (-1, -_END)
            # NumPy takes nothing from before the first element, where ONNX takes that one.
            is_before = step < 0 and isinstance(extent, int) and _bound(index.start, -1) < -extent
            cuts.append(
                (0, 0, axis, 1)
                if is_before
                else (_bound(index.start, start), _bound(index.stop, end), axis, step)
            )
    if cuts:
        value = ops.slice(value, *zip(*cuts, strict=True))
    extents = iter(value.shape)
    shape = [(1 if index is None else next(extents), index) for index in entries]
    kept = tuple(extent for extent, index in shape if not isinstance(index, int))
    return value if kept == value.shape else ops.reshape(value, kept)


def get(x: Any, subscript: object) -> Any:
    if type(x) is Tensor and (found := x._subscript(subscript)) and not found[1]:
        return found[0]
    key = _read_key(subscript, x.ndim)
    if isinstance(x, Value):
        x = x._shown_by(_sliced(x, key.entries))
    else:
        x, backwards = _view(x, key)
        if count := len(backwards):
            x = ops.slice(x, [-1] * count, [-_END] * count, backwards, [-1] * count)
            # In NumPy this is a view, so a write to the copy would be lost.
            if isinstance(x, Tensor):
                x._freeze()
    if key.array is None:
        return x
    picked = ops.gather(x, key.array, key.axis)
    own = range(key.axis, key.axis + picked.ndim - x.ndim + 1)
    order = [*own, *(axis for axis in range(picked.ndim) if axis not in own)]
    return picked.transpose(order) if key.leads and key.axis > 0 else picked


def assign(tensor: Tensor, subscript: object, values: Any) -> None:
    if (found := tensor._subscript(subscript)) is None:
        key = _read_key(subscript, tensor.ndim)
        if key.array is not None:
            raise TypeError("an array of indices cannot be assigned through; see kiln.scatter_nd")
        found = _view(tensor, key)
    view, backwards = found
    if backwards:
        raise InvalidArgumentError("a slice that is assigned to must run forwards; reverse the values")
    _operators.assign(view, values)
