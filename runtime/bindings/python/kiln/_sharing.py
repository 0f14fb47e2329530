"""Other libraries' memory as tensors, and keeping those libraries informed of launches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from . import _core, _opencl
from ._errors import InvalidArgumentError
from ._event import Event, event_handles
from ._host import LITERALS, HostArray, write_notifier
from ._tensor import Tensor, host_array


def as_operands(values: Sequence[object], what: str) -> tuple[Any, ...]:
    """Refuses a bare array, which is a sequence too and would be taken for its rows."""
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"{what} must be a list or a tuple, not a {type(values).__name__}")
    return tuple(values)


def share(runtime: _core.Runtime, array: Any) -> Tensor:
    """A tensor on the array's own memory."""
    if _opencl.is_buffer(array):
        return runtime._wrap_buffer(array.int_ptr, array)
    if _opencl.is_array(array):
        type = _opencl.array_type(array)
        return (
            share(runtime, array.base_data).view(type, array.offset) if array.size else runtime._empty(type)
        )
    if not runtime._is_cpu:
        raise InvalidArgumentError("an OpenCL device shares only PyOpenCL's memory; use Runtime.upload")
    if isinstance(array, LITERALS) or (isinstance(array, Tensor) and not array.runtime._is_cpu):
        raise InvalidArgumentError(f"this {array.__class__.__name__} cannot be shared; use Runtime.upload")
    tensor = array if isinstance(array, Tensor) else share_host(runtime, host_array(array))
    if tensor is None:
        raise InvalidArgumentError(
            "a backward, misaligned or byte-swapped array needs a copy; use Runtime.upload"
        )
    if (notify := write_notifier(array)) is not None:
        tensor._call_on_write(notify)
    return tensor


def share_host(runtime: _core.Runtime, host: HostArray) -> Tensor | None:
    """None if the runtime cannot use the array where it lies."""
    tensor = runtime._wrap_array(host.array) if runtime._is_cpu else None
    if tensor is not None and host.dtype == "bfloat16":
        return tensor.view(replace(tensor.type, dtype=host.dtype))
    return tensor


def await_array(tensor: Tensor, array: _opencl.ClArray) -> None:
    """Makes the tensor's later uses, on any queue, wait for what PyOpenCL is still doing to its array."""
    for event in event_handles(tensor.runtime, array.events):
        tensor._mark_written(event)


def announce(launch: Event, arrays: Iterable[_opencl.ClArray]) -> None:
    """Makes PyOpenCL's later work on these arrays, on any queue, wait for the launch."""
    if (done := launch.to_pyopencl()) is not None:
        for array in arrays:
            array.add_event(done)
