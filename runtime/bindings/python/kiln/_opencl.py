"""PyOpenCL's objects. It is imported only when one of them is asked for."""

import sys
from typing import Any, TypeAlias

from ._errors import InvalidArgumentError
from ._types import TensorType

# So that the types need no PyOpenCL.
ClArray: TypeAlias = Any
ClEvent: TypeAlias = Any
ClQueue: TypeAlias = Any


def _is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_array(value: object) -> bool:
    return _is_instance(value, "pyopencl.array", "Array")


def is_buffer(value: object) -> bool:
    return _is_instance(value, "pyopencl", "MemoryObjectHolder")


def is_event(value: object) -> bool:
    return _is_instance(value, "pyopencl", "Event")


def is_queue(value: object) -> bool:
    return _is_instance(value, "pyopencl", "CommandQueue")


def queue_address(queue: ClQueue | None) -> int:
    if queue is not None and not is_queue(queue):
        raise TypeError(f"expected a pyopencl.CommandQueue, not a {type(queue).__name__}")
    return 0 if queue is None else int(queue.int_ptr)


def pyopencl() -> Any:
    import pyopencl.array

    return pyopencl


def array_type(array: ClArray) -> TensorType:
    size = array.dtype.itemsize
    if array.size == 0:
        return TensorType(array.shape, array.dtype)
    if not is_buffer(array.base_data):
        raise InvalidArgumentError("the PyOpenCL array must lie in a buffer, not in shared virtual memory")
    steps = [step if extent > 1 else 0 for extent, step in zip(array.shape, array.strides, strict=True)]
    if not array.dtype.isnative or any(step < 0 or step % size for step in steps):
        raise InvalidArgumentError(
            "the PyOpenCL array must have the host's byte order and run forwards in whole elements; "
            f"it is {array.dtype} with the strides {array.strides}"
        )
    return TensorType(array.shape, array.dtype, strides=[step // size for step in steps])
