"""Compiled ops, and recorded sequences of them."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _core, _opencl
from ._descriptor import Descriptor
from ._errors import InvalidArgumentError
from ._event import Event, event_handles
from ._tensor import Tensor
from ._types import whole_sizes

if TYPE_CHECKING:
    from ._runtime import Runtime

_After: TypeAlias = Iterable[Event | _opencl.ClEvent]
_LISTS = (list, tuple)


def as_operands(values: Sequence[object], what: str) -> tuple[Any, ...]:
    """An array is a sequence too, and would be taken apart."""
    if not isinstance(values, _LISTS):
        raise TypeError(f"{what} must be a list or a tuple, not a {type(values).__name__}")
    return tuple(values)


def _tensors(runtime: Runtime, values: Sequence[object], what: str) -> list[Tensor]:
    return [
        value if isinstance(value, Tensor) else runtime._share(value) for value in as_operands(values, what)
    ]


class Plan:
    """A compiled op, from Runtime.compile. Threads may share it."""

    __slots__ = ("_descriptor", "_handle", "_runtime")

    def __init__(self, handle: _core.Plan, descriptor: Descriptor, runtime: Runtime) -> None:
        self._handle = handle
        self._descriptor = descriptor
        self._runtime = runtime

    @property
    def descriptor(self) -> Descriptor:
        """What it was compiled from."""
        return self._descriptor

    def run(
        self,
        inputs: Sequence[object],
        outputs: Sequence[object],
        *,
        queue: _opencl.ClQueue | None = None,
        after: _After = (),
        workspace: Tensor | None = None,
    ) -> Event:
        """Starts the op without waiting. It never compiles or copies.

        The operands are tensors, or what Runtime.wrap takes, in exactly the descriptor's layouts.
        It starts after the events in `after`, on `queue` or else the runtime's. Without a `workspace` of
        `workspace_bytes()`, it uses its own.
        """
        return Event(self._launch(inputs, outputs, queue, after, workspace, True))

    def enqueue(
        self,
        inputs: Sequence[object],
        outputs: Sequence[object],
        *,
        queue: _opencl.ClQueue | None = None,
        after: _After = (),
        workspace: Tensor | None = None,
    ) -> None:
        """As `run`, but spares the driver an event. Runtime.check and Runtime.finish report a bad index."""
        self._launch(inputs, outputs, queue, after, workspace, False)

    def workspace_bytes(self, sizes: Mapping[str, int] | None = None) -> int:
        """The scratch that one run needs. `sizes` gives the value of each named extent."""
        return self._handle.workspace_bytes(whole_sizes(sizes))

    def launch_count(self, sizes: Mapping[str, int] | None = None) -> int:
        """The kernels that one run starts."""
        return self._handle.launch_count(whole_sizes(sizes))

    def _launch(
        self,
        inputs: Sequence[object],
        outputs: Sequence[object],
        queue: _opencl.ClQueue | None,
        after: _After,
        workspace: Tensor | None,
        wants_event: bool,
    ) -> _core.Event:
        runtime = self._runtime
        read, written = _tensors(runtime, inputs, "the inputs"), _tensors(runtime, outputs, "the outputs")
        scratch = [] if workspace is None else _tensors(runtime, [workspace], "the workspace")
        # On OpenCL, these are PyOpenCL's.
        foreign: list[Any] = (
            [] if runtime._is_cpu else [each for each in (*inputs, *outputs) if not isinstance(each, Tensor)]
        )
        arrays = list(filter(_opencl.is_array, foreign))
        events = event_handles(runtime, after)
        for array in arrays:
            events += event_handles(runtime, array.events)
        event = self._handle.run(
            runtime, read, written, scratch, _opencl.queue_address(queue), events, wants_event or bool(arrays)
        )
        if arrays and (done := Event(event).to_pyopencl()) is not None:
            for array in arrays:
                array.add_event(done)
        return event


class PlanFuture:
    """A plan that may still be compiling, from Runtime.compile_async or Runtime.compile_all."""

    __slots__ = ("_descriptor", "_handle", "_runtime")

    def __init__(self, handle: _core.PlanFuture, descriptor: Descriptor, runtime: Runtime) -> None:
        self._handle = handle
        self._descriptor = descriptor
        self._runtime = runtime

    def done(self) -> bool:
        """Whether `result` would return, or raise, at once."""
        return self._handle.wait_for(0)

    def result(self, timeout: float | None = None) -> Plan:
        """Waits, and raises what compiling raised, or TimeoutError after that many seconds."""
        if timeout is not None and not timeout >= 0:
            raise InvalidArgumentError(f"the timeout must be 0 or more, not {timeout}")
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        # In short waits, between which Ctrl-C is heard.
        while not self._handle.wait_for(max(0, min(0.1, deadline - time.monotonic()))):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"the {self._descriptor.type} is still compiling")
        self._runtime._deliver_notices()
        return Plan(self._handle.get(), self._descriptor, self._runtime)


def _bound(runtime: Runtime, step: Any) -> tuple[_core.Plan, list[Tensor], list[Tensor]]:
    match step:
        case (Plan() as plan, inputs, outputs):
            return (
                plan._handle,
                _tensors(runtime, inputs, "the inputs"),
                _tensors(runtime, outputs, "the outputs"),
            )
    raise TypeError("each step must be a kiln.Plan, its inputs and its outputs")


class Replay:
    """Runs of plans that are checked and bound to their tensors once, and then repeated at little cost.

    Each step is a plan of the runtime, its inputs and its outputs, as for Plan.run. Making it runs nothing.
    By default, it uses `cl_khr_command_buffer` only if a short trial finds that faster.
    """

    __slots__ = ("_handle", "_runtime")

    def __init__(
        self,
        runtime: Runtime,
        steps: Iterable[tuple[Plan, Sequence[object], Sequence[object]]],
        *,
        queue: _opencl.ClQueue | None = None,
        use_command_buffers: bool | None = None,
    ) -> None:
        if not isinstance(runtime, _core.Runtime):
            raise TypeError(f"expected a kiln.Runtime, not a {type(runtime).__name__}")
        bound = [_bound(runtime, step) for step in steps]
        self._handle = _core.Replay(runtime, bound, _opencl.queue_address(queue), use_command_buffers)
        self._runtime = runtime

    def run(self, *, after: _After = ()) -> Event:
        """Starts the steps, after `after` and after its last run. They see what the tensors hold then."""
        return Event(self._handle.run(self._runtime, event_handles(self._runtime, after), True))

    def enqueue(self, *, after: _After = ()) -> None:
        """As `run`, but spares the driver an event. Runtime.check and Runtime.finish report a bad index."""
        self._handle.run(self._runtime, event_handles(self._runtime, after), False)

    def launch_count(self) -> int:
        """The kernels that one run starts."""
        return self._handle.launch_count()

    @property
    def uses_command_buffers(self) -> bool:
        """Whether the driver takes many launches in one call."""
        return self._handle.uses_command_buffers()
