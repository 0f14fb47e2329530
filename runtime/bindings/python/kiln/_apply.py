"""Running an op on any operands. The compiled module takes those that need no conversion."""

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _default, _opencl
from ._descriptor import DescriptorLike, as_descriptor
from ._errors import IndexOutOfRangeError, InvalidArgumentError
from ._graph import Graph, Value, tracing, tracing_graph
from ._host import LITERALS, HostArray, from_literal, note_written, to_host
from ._json import plain
from ._literals import Typed, typed, typed_by_peers
from ._runtime import Runtime
from ._sharing import announce, as_operands, share_host
from ._tensor import Tensor, host_array
from ._types import TensorType

# Results are of the operands' kind. Any stands for other libraries' arrays, and for lists.
Array = TypeVar("Array", Any, NDArray[Any], Tensor, Value)
_Op: TypeAlias = dict[str, Any] | _core.Descriptor

_apply_directly = _core.apply


def apply(
    op: dict[str, Any],
    inputs: tuple[object, ...],
    out: object,
    runtime: Runtime | None,
    to_float: tuple[int, ...] = (),
) -> Any:
    """For an op with one output. Integers and bools at the positions in `to_float` are cast to float32."""
    if tracing and tracing_graph():
        return _apply_slowly(op, inputs, () if out is None else (out,), runtime, to_float)[0]
    if out is not None:
        return _apply_into(op, inputs, (out,), runtime, to_float)[0]
    results = _apply_directly(op, inputs, (), runtime, _default.host_runtime, to_float)
    return (results or _apply_slowly(op, inputs, (), runtime, to_float))[0]


def apply_all(
    op: _Op, inputs: tuple[object, ...], out: Sequence[object] | None, runtime: Runtime | None
) -> list[Any]:
    if tracing and tracing_graph():
        return list(_apply_slowly(op, inputs, tuple(out or ()), runtime, ()))
    if out is None:
        results = _apply_directly(op, inputs, (), runtime, _default.host_runtime, ())
        return list(_apply_slowly(op, inputs, (), runtime, ()) if results is None else results)
    if not (outputs := as_operands(out, "out")):
        raise InvalidArgumentError("out is empty; it must hold an array for each output, or be None")
    return list(_apply_into(op, inputs, outputs, runtime, ()))


def run(
    descriptor: DescriptorLike,
    inputs: Sequence[Array],
    *,
    out: Sequence[object] | None = None,
    runtime: Runtime | None = None,
) -> list[Array]:
    """Runs any descriptor, such as a graph's, as the other ops run. Named extents follow the inputs."""
    return apply_all(as_descriptor(descriptor)._handle, as_operands(inputs, "the inputs"), out, runtime)


def _apply_into(
    op: _Op,
    inputs: tuple[object, ...],
    outputs: tuple[Any, ...],
    runtime: Runtime | None,
    to_float: tuple[int, ...],
) -> tuple[Any, ...]:
    try:
        if _apply_directly(op, inputs, outputs, runtime, _default.host_runtime, to_float) is None:
            _apply_slowly(op, inputs, outputs, runtime, to_float)
    except IndexOutOfRangeError:
        note_written(outputs)  # The op has run to its end.
        raise
    note_written(outputs)
    return outputs


def _apply_slowly(
    op: _Op,
    inputs: Sequence[Any],
    outputs: tuple[Any, ...],
    runtime: Runtime | None,
    to_float: tuple[int, ...],
) -> tuple[Any, ...]:
    graph = next((operand._graph for operand in inputs if isinstance(operand, Value)), tracing_graph())
    has_literals = any(isinstance(operand, (*LITERALS, np.floating)) for operand in inputs)
    if has_literals and isinstance(op, dict):
        inputs, promoted = typed_by_peers(op, inputs)
        to_float = promoted or to_float
    elif has_literals and not isinstance(op, dict):
        inputs = _typed_by(op, inputs)

    if graph is not None:
        if outputs or runtime is not None or not isinstance(op, dict):
            raise TypeError("a graph's values take only single ops, with no out or runtime")
        return graph._apply(op, [_in_graph(graph, each) for each in inputs], to_float)

    if has_literals:
        inputs = [_materialized(each) if isinstance(each, Typed) else each for each in inputs]
        if results := _apply_directly(op, tuple(inputs), outputs, runtime, _default.host_runtime, to_float):
            return results
    return _apply_to_tensors(op, inputs, outputs, choose_runtime(runtime, [*inputs, *outputs]), to_float)


def _typed_by(op: _core.Descriptor, inputs: Sequence[object]) -> list[object]:
    types = op.inputs()
    if len(inputs) != len(types):
        raise InvalidArgumentError(f"{op.type()}: takes {len(types)} inputs, not {len(inputs)}")
    return [typed(operand, type.dtype) for operand, type in zip(inputs, types, strict=True)]


def _in_graph(graph: Graph, operand: Any) -> object:
    is_scalar = isinstance(operand, np.generic)
    if is_scalar or isinstance(operand, Typed):
        return graph._literal(operand if is_scalar else operand.value, operand.dtype)
    return operand


def _materialized(literal: Typed) -> object:
    host = from_literal(*literal)
    return host if host.dtype == "bfloat16" else host.array


def choose_runtime(asked: object, operands: Sequence[Any]) -> Runtime:
    if isinstance(asked, Runtime):
        return asked
    if asked is not None:
        raise TypeError(f"runtime must be a kiln.Runtime, not a {type(asked).__name__}")
    for operand in operands:
        if isinstance(operand, Tensor):
            return operand.runtime
    queues = [operand.queue for operand in operands if _opencl.is_array(operand)]
    if queues and not any(queues):
        raise InvalidArgumentError("the PyOpenCL array has no queue; give it one, or pass a runtime")
    return _default.default_runtime(next(filter(None, queues), None))


def _apply_to_tensors(
    op: _Op, inputs: Sequence[Any], outputs: Sequence[Any], runtime: Runtime, to_float: tuple[int, ...]
) -> tuple[Any, ...]:
    wanted_inputs, wanted_outputs = ([], []) if isinstance(op, dict) else (op.inputs(), op.outputs())
    read = [_place(runtime, each, wanted_inputs[i : i + 1], False)[0] for i, each in enumerate(inputs)]
    places = [_place(runtime, each, wanted_outputs[i : i + 1], True) for i, each in enumerate(outputs)]
    arguments = tuple(read), tuple(tensor for tensor, _ in places), runtime, None, to_float
    results = _apply_directly(op, *arguments)
    if results is None and isinstance(op, dict):
        results = _apply_directly(plain(op), *arguments)
    assert results is not None

    for tensor, destination in places:
        if destination is not None:
            np.copyto(destination.array, tensor._array())
    if arrays := [each for each in (*inputs, *outputs) if _opencl.is_array(each)]:
        announce(next((each for each in results if 0 not in each.shape), results[0]).ready, arrays)
    return tuple(outputs) or like_inputs(inputs, results)


def _place(
    runtime: Runtime, operand: Any, wanted: list[TensorType], is_written: bool
) -> tuple[Tensor, HostArray | None]:
    """The tensor that stands for an operand, and the host array that it is a copy of, if any.

    `wanted` holds the type that a descriptor has for it, if there is one.
    """
    if isinstance(operand, Tensor):
        return operand, None
    if _opencl.is_array(operand) or _opencl.is_buffer(operand):
        return runtime.wrap(operand), None
    if is_written and not (isinstance(operand, np.ndarray) or hasattr(operand, "__dlpack__")):
        raise TypeError(f"out must be an array or a tensor, not a {type(operand).__name__}")
    host = to_host(operand)
    if is_written and not host.array.flags.writeable:
        raise InvalidArgumentError("out is read-only")
    shared = share_host(runtime, host)
    if shared is not None and not (wanted and shared.type.strides != wanted[0].strides):
        return shared, None
    strides = wanted[0].strides if wanted and len(wanted[0].shape) == host.array.ndim else None
    copy = runtime._empty(TensorType(host.array.shape, host.dtype, strides=strides))
    if not is_written:
        copy._write(host.dense())
    return copy, host


def like_inputs(inputs: Sequence[object], results: tuple[Tensor, ...]) -> tuple[Any, ...]:
    if any(isinstance(each, Tensor) for each in inputs):
        return results
    if any(_opencl.is_array(each) for each in inputs):
        return tuple(result.to_pyopencl() for result in results)
    model = next(
        (each for each in inputs if hasattr(each, "__dlpack__") and not isinstance(each, np.ndarray)), None
    )
    return tuple(host_array(result).like(model) for result in results)
