"""A device with its queue and caches."""

import functools
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal, TypeAlias

from . import _core, _opencl
from ._descriptor import DescriptorLike, as_descriptor, as_descriptors, descriptor_on
from ._errors import Error, InvalidArgumentError, KilnWarning, UnsupportedError
from ._host import from_literal
from ._plan import Plan, PlanFuture
from ._records import Counters, DeviceInfo, LogEntry, PathLike, Remote, TuneResult
from ._sharing import await_array, share
from ._tensor import Tensor, host_array, write_host
from ._types import DTypeLike, Quantization, TensorType, as_type, dtype_name, whole_sizes

_Priority: TypeAlias = Literal["background", "normal", "urgent"]
_PRIORITIES = ("background", "normal", "urgent")
_PREWARM_STEP = 24  # Two of the compiler's batches.


def devices() -> list[DeviceInfo]:
    """The OpenCL devices, and last the CPU back end."""
    return [DeviceInfo(*fields) for fields in _core.devices()]


def find_device(choice: str | None = None) -> DeviceInfo:
    """The device that a Runtime would take for this choice. It opens none."""
    return DeviceInfo(*_core.find_device(choice or ""))


class Runtime(_core.Runtime):
    """A device with its queue and caches. Threads may share it; a forked child may not use it.

    `device` is "auto" (the best GPU, else the CPU), "cpu", "opencl", "opencl:" with an index or part of a
    name, or a pyopencl.CommandQueue to adopt. The keywords are those of the C++ RuntimeOptions. What is None
    comes from the environment, such as $KILN_DEVICE and $KILN_CACHE, or else has its default.

    `on_log` hears of each hit, miss and compile, and trouble with the cache is a KilnWarning. Both arrive on
    a calling thread, as an op, a compile, `finish` or a future's `result` returns.
    """

    def __init__(
        self,
        device: str | _opencl.ClQueue | None = None,
        *,
        cache: PathLike | None = None,
        use_disk_cache: bool = True,
        cache_max_bytes: int | None = None,
        bundles: Sequence[PathLike] | None = None,
        may_compile: bool | None = None,
        always_specialize: bool | None = None,
        max_variants: int | None = None,
        max_variant_bytes: int | None = None,
        record: PathLike | None = None,
        on_log: Callable[[LogEntry], object] | None = None,
        threads: int | None = None,
        remote: str | Remote | None = None,
        trust_keys: Sequence[PathLike] | None = None,
        sign_key: PathLike | None = None,
        allow_unsigned: bool | None = None,
    ) -> None:
        queue = device if _opencl.is_queue(device) else None
        if on_log is not None and not callable(on_log):
            raise TypeError("on_log must be callable")
        if isinstance(trust_keys, str | os.PathLike):
            raise TypeError("trust_keys must be a list")
        options: dict[str, object] = {
            "device": device if queue is None else None,
            "cache": cache,
            "use_disk_cache": use_disk_cache,
            "cache_max_bytes": cache_max_bytes,
            "bundles": bundles,
            "may_compile": may_compile,
            "always_specialize": always_specialize,
            "max_variants": max_variants,
            "max_variant_bytes": max_variant_bytes,
            "record": record,
            "on_log": on_log,
            "threads": threads,
            "trust_keys": None if trust_keys is None else [os.fspath(key) for key in trust_keys],
            "sign_key": None if sign_key is None else os.fspath(sign_key),
            "allow_unsigned": allow_unsigned,
            **(asdict(remote) if isinstance(remote, Remote) else {"url": remote}),
        }
        super().__init__(options, _opencl.queue_address(queue))
        self._on_log = on_log
        self._deliver_notices()

    @property
    def device(self) -> DeviceInfo:
        """Where it runs."""
        return DeviceInfo(*self._device())

    @functools.cached_property
    def queue(self) -> _opencl.ClQueue:
        """Its queue as a pyopencl.CommandQueue, which also gives its context."""
        if self._is_cpu:
            raise UnsupportedError("the CPU back end has no OpenCL objects")
        return _opencl.pyopencl().CommandQueue.from_int_ptr(self._queue(), retain=True)

    @functools.cached_property
    def _number(self) -> Callable[[float, float, str], Tensor]:
        """An upload waits for the queue, so a loop's numbers stay on the device. A sign tells -0 from 0."""
        keep = functools.lru_cache(maxsize=256, typed=True)
        return keep(lambda number, _sign, dtype: self.upload(from_literal(number, dtype)))

    def counters(self) -> Counters:
        """What it has compiled, loaded and launched so far."""
        return Counters(*self._counters())

    def empty(self, shape: int | Sequence[int] | TensorType, dtype: DTypeLike = None) -> Tensor:
        """A tensor in a new buffer, with undefined content. The dtype is float32 by default."""
        return self._empty(as_type(shape, dtype))

    def upload(
        self, values: object, dtype: DTypeLike = None, *, quantization: Quantization | None = None
    ) -> Tensor:
        """A dense copy of any array or tensor. `dtype` is for lists and numbers; it converts nothing else."""
        wanted = None if dtype is None else dtype_name(dtype)
        host = host_array(values, wanted)
        if isinstance(values, Tensor):
            quantization = quantization or values.type.quantization
        tensor = self._empty(TensorType(host.array.shape, wanted or host.dtype, quantization=quantization))
        write_host(tensor, host)
        return tensor

    def wrap(self, array: object, *, quantization: Quantization | None = None) -> Tensor:
        """A tensor that shares the array's memory, and keeps it alive. It never copies.

        The CPU back end takes NumPy arrays and DLPack tensors. OpenCL takes PyOpenCL's arrays, whose events
        the tensor's uses then wait for, and buffers, which come as bytes for Tensor.view.
        """
        tensor = share(self, array)
        if _opencl.is_array(array):
            await_array(tensor, array)
        return (
            tensor if quantization is None else tensor.view(replace(tensor.type, quantization=quantization))
        )

    def compile(self, descriptor: DescriptorLike) -> Plan:
        """Looks in memory, the cache, the bundles and the remote, and compiles only after those."""
        op = as_descriptor(descriptor)
        handle = self._compile(op._handle)
        self._deliver_notices()
        return Plan(handle, op, self)

    def compile_async(self, descriptor: DescriptorLike, priority: _Priority = "normal") -> PlanFuture:
        """As `compile`, on the runtime's own thread."""
        return self.compile_all([descriptor], priority)[0]

    def compile_all(
        self, descriptors: Iterable[DescriptorLike], priority: _Priority = "normal"
    ) -> list[PlanFuture]:
        """As `compile_async` for each. Ops that wait together are compiled together, which is much faster."""
        if priority not in _PRIORITIES:
            raise InvalidArgumentError(f"the priority must be one of {_PRIORITIES}, not {priority!r}")
        ops = as_descriptors(descriptors)
        handles = self._compile_all([op._handle for op in ops], _PRIORITIES.index(priority))
        return [
            PlanFuture(handle, op, self, self._deliver_notices)
            for handle, op in zip(handles, ops, strict=True)
        ]

    def prewarm(self, descriptors: Iterable[DescriptorLike]) -> None:
        """Puts the ops in the cache and pins them. It tries all, and then raises for the first failure."""
        ops = [op._handle for op in as_descriptors(descriptors)]
        try:
            # One call for all names a failure by its place in the list, and restores a damaged cache.
            if len(ops) <= _PREWARM_STEP or not self._prewarm_in_steps(ops):
                self._prewarm(ops)
        finally:
            self._deliver_notices()

    def tune(
        self,
        descriptors: Iterable[DescriptorLike],
        *,
        budget: float = 0,
        sizes: Mapping[str, int] | None = None,
        again: bool = False,
    ) -> list[TuneResult]:
        """Searches for faster kernels, and pins the best in the cache. Call it before the ops first run.

        `budget` is in seconds for all ops together, and 0 gives each 10. `sizes` are the values at which to
        time named extents. `again` also takes the ops whose search has finished.
        """
        ops = [op._handle for op in as_descriptors(descriptors)]
        is_main_thread = threading.current_thread() is threading.main_thread()
        try:
            rows = _core.tune(self, ops, budget, whole_sizes(sizes or {}), bool(again), is_main_thread)
        finally:
            self._deliver_notices()
        return [TuneResult(*row) for row in rows]

    def is_cached(self, descriptor: DescriptorLike) -> bool:
        """Whether the cache or a bundle holds the op for this device. Always true on the CPU back end."""
        return self._is_cached(as_descriptor(descriptor)._handle)

    def add_bundle(self, bundle: bytes | PathLike) -> None:
        """Takes a bundle's bytes, or its file, to look in after the others."""
        self._add_bundle(bundle if isinstance(bundle, bytes) else Path(bundle).read_bytes())
        self._deliver_notices()

    def check(self) -> None:
        """Raises IndexOutOfRangeError if a finished launch has met a bad index since the last check."""
        self._check()

    def finish(self) -> None:
        """Waits for the runtime's queue, then checks."""
        self._finish()
        self._deliver_notices()

    def __repr__(self) -> str:
        return f"<kiln.Runtime on {self.device.name}>"

    def _prewarm_in_steps(self, ops: list[_core.Descriptor]) -> bool:
        """Ctrl-C and `on_log` are heard between the steps. It returns whether all ops are now cached."""
        for first in range(0, len(ops), _PREWARM_STEP):
            try:
                self._prewarm(ops[first : first + _PREWARM_STEP])
            except Error:
                return False
            self._deliver_notices()
        return all(map(self._is_cached, ops))

    def _deliver_notices(self) -> None:
        while (notice := self._take_notice()) is not None:
            if isinstance(notice, bytes):
                warnings.warn(notice.decode(errors="replace"), KilnWarning, stacklevel=3)
            elif self._on_log is not None:
                kind, descriptor, *rest = notice
                self._on_log(LogEntry(kind, descriptor_on(descriptor), *rest))
