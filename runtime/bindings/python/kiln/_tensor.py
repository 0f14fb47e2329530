"""Data that stays on a device."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, final

import numpy as np
from numpy.typing import NDArray

import kiln

from . import _core, _opencl
from ._array import ArrayMethods
from ._errors import InvalidArgumentError
from ._event import Event
from ._graph import tracing_graph
from ._host import HostArray, numpy_dtype, to_host
from ._printing import describe, readable
from ._types import TensorType, require_type, whole

_DLPACK_CPU = (1, 0)
_DLPACK_OPENCL = (4, 0)


if TYPE_CHECKING:

    class _Base(_core.Tensor, ArrayMethods): ...

else:
    # A compiled class can have no second base, so it gets copies of the methods.
    _Base = type(_core.Tensor)("_Base", (_core.Tensor,), dict(vars(ArrayMethods)))


@final
class Tensor(_Base):
    """A typed view of a device's memory, from an op or from a Runtime's `empty`, `upload` or `wrap`."""

    __slots__ = ()

    @property
    def type(self) -> TensorType:
        """The shape and dtype, with any strides and quantization."""
        return self._type()

    @property
    def shape(self) -> tuple[int, ...]:
        """In NumPy's order."""
        return tuple(self._shape())

    @property
    def dtype(self) -> str:
        """As NumPy spells it, such as "float32"."""
        return self._dtype()

    @property
    def ready(self) -> Event:
        """The launches so far that write these elements, through any view and on any queue."""
        return Event(self._ready())

    def numpy(self) -> NDArray[Any]:
        """Waits for the values. The array shares them on the CPU back end, and is a copy on any other."""
        return host_array(self).numpy()

    def write(self, values: object) -> None:
        """Copies in an array of the same shape and dtype, after the launches that use these elements."""
        _refuse_while_tracing()
        write_host(self, host_array(values, self.dtype))

    def view(self, type: TensorType, offset: int = 0) -> Tensor:
        """The same memory as another type, from `offset` bytes after this tensor's first element."""
        if whole(offset, "the offset") < 0:
            raise InvalidArgumentError(f"the offset must be 0 or more, not {offset}")
        return self._view(require_type(type), self._offset() + operator.index(offset))

    def item(self) -> Any:
        """Waits for the one element, and gives it as a Python number."""
        if self.size != 1:
            raise InvalidArgumentError(f"item needs one element, and the tensor has {self.size}")
        return self.reshape(()).tolist()

    def tolist(self) -> Any:
        """Waits for the values, and gives them as nested lists."""
        _refuse_while_tracing()
        return readable(self).tolist()

    def __setitem__(self, key: object, values: object) -> None:
        kiln._indexing.assign(self, key, values)

    def to_pyopencl(self) -> _opencl.ClArray:
        """A pyopencl.array.Array on the same buffer and the runtime's queue.

        PyOpenCL cannot report a bad index, so this waits if the values depend on indices that are unchecked.
        """
        queue, type, cl = self.runtime.queue, self._type(), _opencl.pyopencl()
        dtype = numpy_dtype(type.dtype)
        uses = Event(self._export())
        if 0 in type.shape:
            return cl.array.Array(queue, type.shape, dtype)
        # The lender's own object keeps its host memory, or its place in a pool.
        buffer = self._owner() or cl.Buffer.from_int_ptr(self._buffer(), retain=True)
        events = [event for event in (uses.to_pyopencl(), cl.enqueue_marker(queue)) if event is not None]
        queue.flush()
        strides = tuple(stride * dtype.itemsize for stride in self._strides())
        return cl.array.Array(
            queue, type.shape, dtype, data=buffer, offset=self._offset(), strides=strides, events=events
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self.runtime._is_cpu:
            return np.array(self.numpy(), dtype, copy=copy)
        if copy is False:
            raise InvalidArgumentError("the tensor is on an OpenCL device, so NumPy needs a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU if self.runtime._is_cpu else _DLPACK_OPENCL

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Shares on the CPU back end. From OpenCL it copies, and only if the CPU is asked for."""
        is_cpu = self.runtime._is_cpu
        if tuple(dl_device or self.__dlpack_device__()) != _DLPACK_CPU or (copy is False and not is_cpu):
            raise BufferError("DLPack shares only tensors on the CPU back end; use numpy() or to_pyopencl()")
        array = host_array(self).array
        source = _core.dlpack_source(array.copy() if copy and is_cpu else array, self._dtype())
        return source.__dlpack__(max_version=max_version)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __index__(self) -> int:
        if self.ndim or "int" not in self.dtype:
            raise TypeError("only an integer tensor of rank 0 is a whole number")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.copy()

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __repr__(self) -> str:
        return describe(self)


def _refuse_while_tracing() -> None:
    if tracing_graph():
        raise TypeError(
            "a traced function would read or write this tensor only once; use ops on it, or do that outside"
        )


def write_host(tensor: Tensor, host: HostArray) -> None:
    if (host.array.shape, host.dtype) != (tensor.shape, tensor.dtype):
        raise InvalidArgumentError(
            f"cannot write {host.dtype}{list(host.array.shape)} into {tensor.dtype}{list(tensor.shape)}"
        )
    tensor._write(host.dense())


def host_array(value: object, literal_dtype: str | None = None) -> HostArray:
    """As to_host, but it also reads what is on a device."""
    if isinstance(value, Tensor):
        _refuse_while_tracing()
        return HostArray(value._array(), value._dtype())
    return to_host(value.get() if _opencl.is_array(value) else value, literal_dtype)  # type: ignore[attr-defined]
