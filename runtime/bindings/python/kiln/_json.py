"""Python's values as the JSON of a descriptor."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._types import Quantization, TensorType, dtype_name


def quantization_keys(quantization: Quantization | None) -> dict[str, float]:
    return {"scale": quantization.scale, "zero_point": quantization.zero_point} if quantization else {}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, TensorType):
        keys = {"dtype": value.dtype, "dims": value.shape, "strides": value.strides}
        return _plain(keys | quantization_keys(value.quantization))
    if isinstance(value, np.dtype | type):
        return dtype_name(value)
    if isinstance(value, Mapping):
        return {key: _plain(member) for key, member in value.items() if member is not None}
    if isinstance(value, Sequence):
        return [_plain(item) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    raise TypeError(f"an op's attribute cannot be a {type(value).__name__}")


def spell(op: Mapping[str, Any]) -> str:
    return json.dumps(_plain(op))
