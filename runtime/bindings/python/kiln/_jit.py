"""Tracing a function into one graph."""

from __future__ import annotations

import enum
import functools
import inspect
import threading
import types
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

import numpy as np

from . import _core, _default, _opencl
from ._apply import apply, apply_all, choose_runtime, like_inputs
from ._capture import HostCopy, TracedGraph, without_doubles
from ._descriptor import Descriptor
from ._errors import InvalidArgumentError, KilnWarning
from ._graph import Graph, Value, tracing, tracing_graph
from ._host import to_host
from ._literals import may_store
from ._runtime import Runtime
from ._sharing import announce, share_host
from ._tensor import Tensor
from ._trees import map_leaves
from ._types import TensorType

_Result = TypeVar("_Result")

_MOST_TRACES = 1024
_TRACES_TO_WARN_OF = 32


def as_argument(value: Any) -> Any:
    """Any array as one that Kiln reads where it lies, with float64 as float32. All else stays as it is."""
    value = np.asarray(value) if isinstance(value, np.generic) else value
    if not _is_numpy_or_dlpack(value) or isinstance(value, Tensor) or _core.signature((value,), {})[1]:
        return value
    host = without_doubles(to_host(value))
    return host._replace(array=host.dense()).numpy()


@dataclass(eq=False)
class _Upload:
    """The traces that captured equal host arrays share one."""

    tensor: Tensor


@dataclass(slots=True)
class _Trace:
    descriptor: Descriptor
    # Only what a function captures keeps a runtime open.
    runtime: weakref.ref[Runtime]
    captured: tuple[Tensor, ...]
    # The results, with an _Output for each array; or None if they are one array.
    results: Any
    keeps: list[object]
    follows_default: bool
    # The arrays in the call's `out`, which come last in its signature.
    out_count: int

    def unflatten(self, outputs: Any) -> Any:
        if self.results is None:
            return outputs[0]
        return map_leaves(lambda leaf: outputs[leaf] if type(leaf) is _Output else leaf, self.results)


class _Output(int):
    """A place among a graph's outputs."""


class Jitted(Generic[_Result]):
    """A function that runs as one graph; see kiln.jit."""

    def __init__(self, function: Callable[..., _Result], runtime: Runtime | None) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._runtime = runtime
        self._traces: dict[object, _Trace] = {}
        self._uploads: weakref.WeakValueDictionary[object, _Upload] = weakref.WeakValueDictionary()
        self._counts: dict[int, int] = {}
        self._lock = threading.RLock()
        self._of_instances: dict[int, _Method] = {}

    def __get__(self, instance: object, owner: object = None) -> Any:
        if instance is None:
            return self
        return types.MethodType(
            self._method_of(instance) if type(instance).__weakrefoffset__ else self, instance
        )

    def __call__(self, *arguments: Any, **named: Any) -> _Result:
        if tracing and (graph := tracing_graph()):
            return self._inline(graph, arguments, named)
        key, arrays, is_plain = _core.signature(arguments, named)
        trace = self._traces.get(key) if is_plain else None
        runtime = trace and trace.runtime()
        if trace and runtime and not (trace.follows_default and runtime is not _default.host_runtime):
            handle, count = trace.descriptor._handle, trace.out_count
            outputs = (
                _run_into(handle, arrays[:-count] + trace.captured, arrays[-count:], runtime)
                if count
                else _core.run_traced(handle, arrays, trace.captured, runtime)
            )
            if outputs is not None:
                return outputs[0] if trace.results is None else trace.unflatten(outputs)  # type: ignore[no-any-return]
        return self._call_slowly(arguments, named)  # type: ignore[no-any-return]

    def descriptor(self, *arguments: Any, **named: Any) -> Descriptor:
        """The graph for such arguments. Its inputs are their arrays, and then those that it captures."""
        arguments, named = map_leaves(self._placed, (arguments, named))
        return self._trace_for(arguments, named, None)[0].descriptor

    def clear(self) -> None:
        """Forgets the traces, so that the next call reads anew all that the function uses."""
        self._traces.clear()
        for method in list(self._of_instances.values()):
            method.clear()

    def _method_of(self, instance: object) -> _Method:
        """Each instance has its own traces, which go when it does."""
        if (found := self._of_instances.get(key := id(instance))) is not None:
            return found
        reference = weakref.ref(instance, lambda _: self._of_instances.pop(key, None))

        @functools.wraps(self._function)
        def bound(*arguments: Any, **named: Any) -> _Result:
            return self._function(reference(), *arguments, **named)

        return self._of_instances.setdefault(key, _Method(self, Jitted(bound, self._runtime)))

    @functools.cached_property
    def _has_own_out(self) -> bool:
        return "out" in inspect.signature(self._function).parameters

    def _inline(self, graph: Graph, arguments: tuple[Any, ...], named: dict[str, Any]) -> _Result:
        if "out" in named and not self._has_own_out:
            raise TypeError("a traced function cannot write into an array; return the new values")
        if isinstance(graph, TracedGraph):
            arguments, named = map_leaves(
                lambda leaf: graph.value_of(leaf) if _is_array(leaf) else leaf, (arguments, named)
            )
        return self._function(*arguments, **named)

    def _placed(self, leaf: Any) -> Any:
        return (
            choose_runtime(self._runtime, [leaf]).wrap(leaf) if _opencl.is_array(leaf) else as_argument(leaf)
        )

    def _call_slowly(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        given: list[Any] = []
        map_leaves(given.append, (arguments, named))
        if graph := next((leaf._graph for leaf in given if isinstance(leaf, Value)), None):
            return self._inline(graph, arguments, named)
        out = None if self._has_own_out else named.pop("out", None)
        outs = _listed(out)
        if any(isinstance(each, np.ndarray) and each.dtype == np.float64 for each in outs):
            raise InvalidArgumentError("out is float64, which Kiln does not compute; make it float32")
        arguments, named = map_leaves(self._placed, (arguments, named))
        trace, arrays = self._trace_for(arguments, named, out)
        runtime, graph_handle = trace.runtime(), trace.descriptor._handle
        assert runtime is not None
        if outs:
            return trace.unflatten(_run_into(graph_handle, arrays + trace.captured, outs, runtime))
        outputs = _core.run_traced(graph_handle, arrays, trace.captured, runtime)
        if outputs is None:
            tensors = tuple(_on(runtime, array) for array in arrays)
            outputs = (
                _core.run_traced(graph_handle, tensors + trace.captured, (), runtime) if tensors else None
            )
            outputs = outputs or tuple(apply_all(graph_handle, trace.captured, None, runtime))
        if borrowed := [leaf for leaf in given if _opencl.is_array(leaf)]:
            announce(outputs[0].ready, borrowed)
        if isinstance(outputs[0], Tensor):
            outputs = like_inputs([leaf for leaf in given if _is_array(leaf)], outputs)
        return trace.unflatten(outputs)

    def _trace_for(
        self, arguments: tuple[Any, ...], named: dict[str, Any], out: Any
    ) -> tuple[_Trace, tuple[Any, ...]]:
        key, arrays, _ = _core.signature(arguments, named)
        if outs := _listed(out):
            key = _core.signature(arguments, named | {"out": map_leaves(self._placed, out)})[0]
        try:
            trace = self._traces.get(key)
        except TypeError as error:
            raise TypeError(
                f"an argument of a jitted function is an array or must be hashable: {error}"
            ) from None
        if trace is None or (trace.follows_default and trace.runtime() is not _default.default_runtime()):
            trace = self._trace(arguments, named, arrays, outs)
            self._keep(key, trace, (*arrays, *outs))
        return trace, arrays

    def _keep(self, key: object, trace: _Trace, arrays: tuple[Any, ...]) -> None:
        """The key holds the addresses of runtimes, which others may take, so the trace goes with them."""
        own = weakref.ref(self)

        def forget(_: object) -> None:
            if (jitted := own()) is not None:
                jitted._traces.pop(key, None)

        runtimes = {trace.runtime(), *(each.runtime for each in arrays if isinstance(each, Tensor))}
        trace.keeps += [weakref.ref(each, forget) for each in runtimes]
        with self._lock:
            for oldest in list(self._traces)[: 1 - _MOST_TRACES]:
                self._traces.pop(oldest, None)
            self._traces[key] = trace

    def _trace(
        self,
        arguments: tuple[Any, ...],
        named: dict[str, Any],
        arrays: tuple[Any, ...],
        outs: tuple[Any, ...],
    ) -> _Trace:
        graph = TracedGraph()
        place = next((each for each in (*arrays, *outs) if isinstance(each, Tensor)), None)
        values = [graph.argument(array, _type_of(array)) for array in arrays]
        supply = iter(values)
        arguments, named = map_leaves(
            lambda leaf: next(supply) if _is_array(leaf) else leaf, (arguments, named)
        )
        thread, outer = threading.get_ident(), tracing_graph()
        tracing[thread] = graph
        try:
            returned = self._function(*arguments, **named)
        finally:
            if outer is None:
                del tracing[thread]
            else:
                tracing[thread] = outer

        outputs: list[Value] = []

        def note(leaf: Any) -> Any:
            if leaf is None or type(leaf) in (bool, int, float, str) or isinstance(leaf, enum.Enum):
                return leaf
            if not (isinstance(leaf, Value) or _is_array(leaf)):
                raise TypeError(
                    f"a jitted function cannot return a {type(leaf).__name__}; use a tuple, a list or a dict"
                )
            outputs.append(graph.value_of(leaf))
            return _Output(len(outputs) - 1)

        results = map_leaves(note, returned)
        if not outputs:
            raise TypeError("a jitted function must return an array, or a tuple, a list or a dict of them")
        if outs and len(outs) != len(outputs):
            raise InvalidArgumentError(f"out has {len(outs)} arrays, and the function gives {len(outputs)}")
        for position, value in enumerate(outputs):
            if outs:
                _output_as(graph, value, _type_of(self._placed(outs[position])))
            else:
                graph.output(value)

        captured = graph.take_captured()
        tensors = [each for each in (place, *captured) if isinstance(each, Tensor)]
        runtime = choose_runtime(self._runtime, tensors)
        held = [each if isinstance(each, Tensor) else self._upload(runtime, each) for each in captured]
        self._count_trace(arrays)
        return _Trace(
            graph.descriptor(),
            weakref.ref(runtime),
            tuple(each if isinstance(each, Tensor) else each.tensor for each in held),
            None if type(results) is _Output else results,
            list(held),
            self._runtime is None and not tensors,
            len(outs),
        )

    def _upload(self, runtime: Runtime, copy: HostCopy) -> _Upload:
        with self._lock:
            if (upload := self._uploads.get((runtime, copy.key))) is None:
                upload = self._uploads[runtime, copy.key] = _Upload(runtime.upload(copy.host))
        return upload

    def _count_trace(self, arrays: tuple[Any, ...]) -> None:
        if str(getattr(self._function, "__module__", "")).startswith("kiln."):
            return
        shapes = hash(_core.signature(arrays, {})[0])
        if len(self._counts) > _MOST_TRACES:
            self._counts.clear()
        self._counts[shapes] = self._counts.get(shapes, 0) + 1
        if self._counts[shapes] == _TRACES_TO_WARN_OF:
            warnings.warn(
                f"{self._function!r} has been traced {_TRACES_TO_WARN_OF} times for the same arrays, as its "
                "other arguments are baked in; pass a number that changes as np.float32(x) or the like",
                KilnWarning,
                stacklevel=6,
            )


class _Method:
    """The function under one instance's bound method. A deep copy binds it to another instance."""

    def __init__(self, shared: Jitted[Any], own: Jitted[Any]) -> None:
        functools.update_wrapper(self, shared._function)
        self._shared, self._own = shared, own
        self.clear, self.descriptor = own.clear, own.descriptor

    def __call__(self, instance: object, /, *arguments: Any, **named: Any) -> Any:
        return self._shared._method_of(instance)._own(*arguments, **named)


def _output_as(graph: Graph, value: Value, out: TensorType) -> None:
    has_other_scale = out.quantization not in (None, value.type.quantization)
    if value.shape != out.shape or has_other_scale or not may_store(value, out.dtype):
        raise InvalidArgumentError(f"a result of {value.type} cannot be written to {out}")
    graph.output(value.astype(out.dtype, copy=False), strides=out.strides or ())


def _listed(out: Any) -> tuple[Any, ...]:
    return () if out is None else tuple(out) if isinstance(out, list | tuple) else (out,)


def _run_into(
    graph: _core.Descriptor, inputs: tuple[Any, ...], outs: tuple[Any, ...], runtime: Runtime
) -> list[Any]:
    try:
        return apply_all(graph, inputs, outs, runtime)
    except InvalidArgumentError:
        # An output that overlaps an input is written from a copy, as in NumPy. Any other fault comes again.
        spares = [runtime._empty(type) for type in graph.outputs()]
    apply_all(graph, inputs, spares, runtime)
    return [
        apply({"type": "identity"}, (spare,), out, runtime) for spare, out in zip(spares, outs, strict=True)
    ]


def _is_numpy_or_dlpack(leaf: object) -> bool:
    is_array = isinstance(leaf, np.ndarray | np.generic) or hasattr(leaf, "__dlpack__")
    return is_array and not isinstance(leaf, type)


def _is_array(leaf: object) -> bool:
    return _is_numpy_or_dlpack(leaf) or _opencl.is_array(leaf)


def _type_of(array: Any) -> TensorType:
    if isinstance(array, Tensor):
        return array.type
    return _core.host_type(array)


def _on(runtime: Runtime, array: Any) -> Tensor:
    """With the strides that the array has, which are the graph's."""
    if isinstance(array, Tensor):
        return array
    host = to_host(array)
    if (tensor := share_host(runtime, host)) is None:
        tensor = runtime._empty(_type_of(array))
        tensor._write(host.dense())
    return tensor


@overload
def jit(function: Callable[..., _Result], /) -> Jitted[_Result]: ...
@overload
def jit(*, runtime: Runtime | None = None) -> Callable[[Callable[..., _Result]], Jitted[_Result]]: ...
def jit(function: Callable[..., Any] | None = None, /, *, runtime: Runtime | None = None) -> Any:
    """Makes a function run as one fused graph. It is traced once for each shape, and cached as any op is.

    Arrays among its arguments become inputs, also inside tuples, lists and dicts. All other arguments are
    baked in. So is whatever else the function reads while it is traced, host arrays too, until `clear()`.
    Only a Tensor's elements are read at each call. A call takes `out`, as an op does. It runs on `runtime`,
    or else where its tensors lie, or else on default_runtime().
    """
    if function is None:
        return functools.partial(Jitted, runtime=runtime)
    if not callable(function):
        raise TypeError(f"kiln.jit takes a function, not a {type(function).__name__}")
    return Jitted(function, runtime)
