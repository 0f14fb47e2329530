"""The runtimes for operands that bring none."""

import functools
import os

from . import _opencl
from ._runtime import Runtime

host_runtime: Runtime | None = None
# What set_default_runtime was given. Models take that too.
chosen_runtime: Runtime | None = None


def default_runtime(queue: _opencl.ClQueue | None = None) -> Runtime:
    """Where ops on host arrays run: the CPU back end, unless $KILN_DEVICE or set_default_runtime chose.

    With a pyopencl.CommandQueue, it is where ops on that queue's arrays run.
    """
    global host_runtime
    if _opencl.queue_address(queue):
        return _runtime_on(queue)
    if host_runtime is None:
        host_runtime = Runtime(os.environ.get("KILN_DEVICE") or "cpu")
    return host_runtime


def set_default_runtime(runtime: Runtime | None) -> None:
    """Chooses where models, and ops on host arrays, run, for all threads. None goes back to the default."""
    global host_runtime, chosen_runtime
    if runtime is not None and not isinstance(runtime, Runtime):
        raise TypeError(f"expected a kiln.Runtime, not a {type(runtime).__name__}")
    host_runtime = chosen_runtime = runtime


@functools.lru_cache(maxsize=16)
def _runtime_on(queue: _opencl.ClQueue) -> Runtime:
    return Runtime(queue)


# A forked child cannot use its parent's runtime, but can open the CPU back end anew.
os.register_at_fork(after_in_child=lambda: set_default_runtime(None))
