"""Python's values as the plain data of an op or a descriptor."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._types import Quantization, TensorType, dtype_name


def quantization_keys(quantization: Quantization | None) -> dict[str, float]:
    return {"scale": quantization.scale, "zero_point": quantization.zero_point} if quantization else {}


def plain(value: Any) -> Any:
    """With only dicts, lists, numbers and strings."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, TensorType):
        keys = {"dtype": value.dtype, "dims": value.shape, "strides": value.strides}
        return plain(keys | quantization_keys(value.quantization))
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if isinstance(value, Mapping):
        return {key: plain(member) for key, member in value.items() if member is not None}
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    raise TypeError(f"an op's attribute cannot be a {type(value).__name__}")


def spell(op: Mapping[str, Any]) -> str:
    # JSON holds an infinity or a NaN only in quotes.
    return json.dumps(json.loads(json.dumps(plain(op)), parse_constant=str))
