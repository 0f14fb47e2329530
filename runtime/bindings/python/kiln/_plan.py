"""Compiled ops, and recorded sequences of them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from . import _core, _opencl
from ._descriptor import Descriptor
from ._errors import InvalidArgumentError
from ._event import Event, event_handles
from ._profile import Profile
from ._sharing import announce, as_operands, await_array, share
from ._tensor import Tensor
from ._types import whole_sizes

_After: TypeAlias = Iterable[Event | _opencl.ClEvent]
# The PyOpenCL arrays among a launch's operands, each with the tensor that stands for it.
_Arrays: TypeAlias = list[tuple[Tensor, _opencl.ClArray]]


def _tensors(runtime: _core.Runtime, values: Sequence[object], what: str, arrays: _Arrays) -> list[Tensor]:
    """It adds to `arrays`."""
    tensors = list(as_operands(values, what))
    for place, value in enumerate(tensors):
        if not isinstance(value, Tensor):
            tensors[place] = share(runtime, value)
            if _opencl.is_array(value):
                arrays.append((tensors[place], value))
    return tensors


def _launch_among(arrays: _Arrays, launch: Callable[[], _core.Event]) -> _core.Event:
    """Launches after PyOpenCL's earlier work on the arrays, and before its later work."""
    for tensor, array in arrays:
        await_array(tensor, array)
    event = launch()
    announce(Event(event), (array for _, array in arrays))
    return event


class Plan:
    """A compiled op, from Runtime.compile. Threads may share it."""

    __slots__ = ("_descriptor", "_handle", "_runtime")

    def __init__(self, handle: _core.Plan, descriptor: Descriptor, runtime: _core.Runtime) -> None:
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
        It starts on `queue` or else the runtime's, after the events in `after` and after the earlier launches
        that write its operands or read its outputs. Without a `workspace` of `workspace_bytes()`, it uses the
        runtime's. If another library shares an output, a bad index is waited for and raised here.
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

    def profile(self, inputs: Sequence[object], *, runs: int = 5) -> Profile:
        """Times each launch on these inputs, which are as for `run`, with outputs of its own. It blocks.

        One run warms up, and of the next `runs` it reports the one of median length.
        """
        arrays: _Arrays = []
        tensors = _tensors(self._runtime, inputs, "the inputs", arrays)
        for tensor, array in arrays:
            await_array(tensor, array)
        return Profile(self._handle.profile(self._runtime, tensors, runs, self._descriptor._handle))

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
        arrays: _Arrays = []
        arguments = (
            runtime,
            _tensors(runtime, inputs, "the inputs", arrays),
            _tensors(runtime, outputs, "the outputs", arrays),
            [] if workspace is None else _tensors(runtime, [workspace], "the workspace", arrays),
            _opencl.queue_address(queue),
            event_handles(runtime, after),
        )
        if arrays:
            return _launch_among(arrays, lambda: self._handle.run(*arguments, True))
        return self._handle.run(*arguments, wants_event)


class PlanFuture:
    """A plan that may still be compiling, from Runtime.compile_async or Runtime.compile_all."""

    __slots__ = ("_deliver_notices", "_descriptor", "_handle", "_runtime")

    def __init__(
        self,
        handle: _core.PlanFuture,
        descriptor: Descriptor,
        runtime: _core.Runtime,
        deliver_notices: Callable[[], None],
    ) -> None:
        self._deliver_notices = deliver_notices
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
        self._deliver_notices()
        return Plan(self._handle.get(), self._descriptor, self._runtime)


def _bound(
    runtime: _core.Runtime, step: Any, arrays: _Arrays
) -> tuple[_core.Plan, list[Tensor], list[Tensor]]:
    match step:
        case (Plan() as plan, inputs, outputs):
            return (
                plan._handle,
                _tensors(runtime, inputs, "the inputs", arrays),
                _tensors(runtime, outputs, "the outputs", arrays),
            )
    raise TypeError("each step must be a kiln.Plan, its inputs and its outputs")


class Replay:
    """Runs of plans that are checked and bound to their tensors once, and then repeated at little cost.

    Each step is a plan of the runtime, its inputs and its outputs, as for Plan.run. Making it runs nothing.
    By default, it uses `cl_khr_command_buffer` only if a short trial finds that faster.
    """

    __slots__ = ("_arrays", "_handle", "_runtime")

    def __init__(
        self,
        runtime: _core.Runtime,
        steps: Iterable[tuple[Plan, Sequence[object], Sequence[object]]],
        *,
        queue: _opencl.ClQueue | None = None,
        use_command_buffers: bool | None = None,
    ) -> None:
        if not isinstance(runtime, _core.Runtime):
            raise TypeError(f"expected a kiln.Runtime, not a {type(runtime).__name__}")
        self._arrays: _Arrays = []
        bound = [_bound(runtime, step, self._arrays) for step in steps]
        self._handle = _core.Replay(runtime, bound, _opencl.queue_address(queue), use_command_buffers)
        self._runtime = runtime

    def run(self, *, after: _After = ()) -> Event:
        """Starts the steps, after `after` and after its last run. They see what the tensors hold then."""
        return Event(self._launch(after, True))

    def enqueue(self, *, after: _After = ()) -> None:
        """As `run`, but spares the driver an event. Runtime.check and Runtime.finish report a bad index."""
        self._launch(after, False)

    def launch_count(self) -> int:
        """The kernels that one run starts."""
        return self._handle.launch_count()

    @property
    def uses_command_buffers(self) -> bool:
        """Whether the driver takes many launches in one call."""
        return self._handle.uses_command_buffers()

    def _launch(self, after: _After, wants_event: bool) -> _core.Event:
        events = event_handles(self._runtime, after)
        if self._arrays:
            return _launch_among(self._arrays, lambda: self._handle.run(self._runtime, events, True))
        return self._handle.run(self._runtime, events, wants_event)
