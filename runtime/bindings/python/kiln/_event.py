"""The handles of launches."""

from collections.abc import Iterable

from . import _core, _opencl


class Event:
    """The handle of one launch. Dropping it cancels nothing."""

    __slots__ = ("_handle",)

    def __init__(self, handle: _core.Event) -> None:
        self._handle = handle

    def wait(self) -> None:
        """Blocks until the launch ends. Raises IndexOutOfRangeError if it met a bad index."""
        self._handle.wait()

    def done(self) -> bool:
        """Whether `wait` would return, or raise, at once."""
        return self._handle.done()

    def to_pyopencl(self) -> _opencl.ClEvent | None:
        """The same event as a pyopencl.Event, or None if there is nothing for a queue to wait for."""
        address = self._handle.native()
        return _opencl.pyopencl().Event.from_int_ptr(address, retain=True) if address else None


def event_handles(runtime: _core.Runtime, events: Iterable[Event | _opencl.ClEvent]) -> list[_core.Event]:
    if not hasattr(events, "__iter__"):
        raise TypeError(f"after must be a list of events, not a {type(events).__name__}")
    handles = []
    for event in events:
        if isinstance(event, Event):
            handles.append(event._handle)
        elif _opencl.is_event(event):
            handles.append(runtime._wrap_event(event.int_ptr))
        else:
            raise TypeError(f"expected a kiln.Event or a pyopencl.Event, not a {type(event).__name__}")
    return handles
