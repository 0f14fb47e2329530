"""Whole ONNX models."""

import operator
import os
import weakref
from collections.abc import Mapping
from typing import Any, Literal

from . import _core, _default, _opencl
from ._descriptor import Descriptor, descriptor_on
from ._errors import InvalidArgumentError
from ._host import HostArray, to_host
from ._profile import Profile
from ._records import PathLike
from ._runtime import Runtime
from ._sharing import announce
from ._tensor import Tensor
from ._types import TensorType, whole, whole_sizes

# Models that were given no runtime share one while any lives, so that one's tensors can feed another.
_shared_runtimes: weakref.WeakValueDictionary[int, Runtime] = weakref.WeakValueDictionary()


class _Runner:
    """What a model and a state have in common."""

    def __init__(self, runtime: Runtime, handle: _core.Model | _core.State, model: _core.Model) -> None:
        self.runtime = runtime
        self._runner = handle
        self._input_dtypes = {_decoded(name): type.dtype for name, type, _ in model.inputs()}
        self._output_dtypes = [(_decoded(name), type.dtype) for name, type, _ in model.outputs()]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes the inputs and gives the outputs by name: arrays for arrays, and tensors for tensors.

        With tensors it does not wait. Lists and numbers take the dtype that the model declares.
        """
        values = _checked(inputs).values()
        try:
            if any(isinstance(value, Tensor) or _opencl.is_array(value) for value in values):
                results = self._run_on_tensors(inputs)
            else:
                results = self._run_on_arrays(inputs)
        finally:
            self.runtime._deliver_notices()
        return {name: result for (name, _), result in zip(self._output_dtypes, results, strict=True)}

    def profile(self, inputs: Mapping[str, Any], *, runs: int = 5) -> Profile:
        """Times each launch on these inputs, and names the model's nodes that it holds. It blocks.

        One run warms up, and of the next `runs` it reports the one of median length.
        """
        try:
            return Profile(self._runner.profile(self._tensors(_checked(inputs)), runs))
        finally:
            self.runtime._deliver_notices()

    def _host_array(self, name: str, value: object) -> HostArray:
        try:
            wanted = self._input_dtypes.get(name)
            host = to_host(value, wanted)
            if host.dtype == "float64" and wanted not in (None, host.dtype):
                raise InvalidArgumentError(f"it is float64, and must be {wanted}; convert it with astype")
            return host
        except (TypeError, ValueError) as error:
            error.args = (f'the input "{name}": {error}',)
            raise

    def _run_on_arrays(self, inputs: Mapping[str, Any]) -> list[Any]:
        hosts = {name: self._host_array(name, value) for name, value in inputs.items()}
        arrays = self._runner.run_on_arrays(
            {_encoded(name): (host.dense(), host.dtype == "bfloat16") for name, host in hosts.items()}
        )
        if not arrays:
            return []
        foreign = (value for value in inputs.values() if hasattr(value, "__dlpack__"))
        like = next((value for value in foreign if not isinstance(value, type(arrays[0]))), None)
        results = [
            HostArray(array, dtype) for array, (_, dtype) in zip(arrays, self._output_dtypes, strict=True)
        ]
        return [result.numpy() if like is None else result.like(like) for result in results]

    def _tensors(self, inputs: Mapping[str, Any]) -> dict[bytes, Tensor]:
        def placed(name: str, value: object) -> Tensor:
            if isinstance(value, Tensor):
                return value
            if _opencl.is_array(value):
                return self.runtime.wrap(value)
            return self.runtime.upload(self._host_array(name, value))

        return {_encoded(name): placed(name, value) for name, value in inputs.items()}

    def _run_on_tensors(self, inputs: Mapping[str, Any]) -> list[Any]:
        results = self._runner.run_on_tensors(self.runtime, self._tensors(inputs))
        if arrays := [value for value in inputs.values() if _opencl.is_array(value)]:
            announce(next((each for each in results if 0 not in each.shape), results[0]).ready, arrays)
        if any(isinstance(value, Tensor) for value in inputs.values()):
            return results
        return [result.to_pyopencl() for result in results]


class Model(_Runner):
    """An ONNX model with its weights on a device. Threads may share it.

    `source` is a file's path, or its content as bytes. By default it runs on the best GPU, or else on the
    CPU. Named dims take any size with no new compile, but for those that `dims` bakes in. With the precision
    "f16", weights and intermediates are stored in float16; sums, inputs and outputs stay as they are.
    `data_folder` holds its external data, by default beside the file. A `stateful` model keeps its KV cache
    in a State. With a `seed`, random ops give the same numbers at every load.
    """

    def __init__(
        self,
        source: PathLike | bytes | bytearray | memoryview,
        *,
        runtime: Runtime | None = None,
        dims: Mapping[str, int] | None = None,
        precision: Literal["f32", "f16"] = "f32",
        data_folder: PathLike | None = None,
        stateful: bool = False,
        seed: int | None = None,
    ) -> None:
        if not isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
            raise TypeError(f"expected a path or an ONNX file's bytes, not a {type(source).__name__}")
        if runtime is not None and not isinstance(runtime, Runtime):
            raise TypeError(f"runtime must be a kiln.Runtime, not a {type(runtime).__name__}")
        if precision not in ("f32", "f16"):
            raise InvalidArgumentError(f'the precision must be "f32" or "f16", not {precision!r}')
        runtime = runtime or _default.chosen_runtime or _shared_runtime()
        is_path = isinstance(source, str | os.PathLike)
        content = os.fsencode(source) if isinstance(source, str | os.PathLike) else bytes(source)
        options = whole_sizes(dims or {}), precision == "f16", os.fsencode(data_folder or "")
        bits = None if seed is None else operator.index(seed) % 2**64
        try:
            self._handle = _core.load_model(runtime, content, is_path, *options, bool(stateful), bits)
        finally:
            runtime._deliver_notices()
        super().__init__(runtime, self._handle, self._handle)

    @property
    def inputs(self) -> dict[str, TensorType | None]:
        """By name, in the model's order. An open extent is a name. None if the model declares no rank."""
        return _types_by_name(self._handle.inputs())

    @property
    def outputs(self) -> dict[str, TensorType | None]:
        """As `inputs`. An open extent may be a formula of their names."""
        return _types_by_name(self._handle.outputs())

    @property
    def descriptors(self) -> list[Descriptor]:
        """The graphs that it runs, as for `Runtime.prewarm`. There are none if they depend on the inputs."""
        return [descriptor_on(handle) for handle in self._handle.descriptors()]

    def __repr__(self) -> str:
        return f"<kiln.Model from {list(self.inputs)} to {list(self.outputs)} on {self.runtime.device.name}>"


class State(_Runner):
    """One conversation with a stateful model: its KV cache, which grows in place on the device.

    It has room for `capacity` tokens. Any other named dim of the cache, such as the batch, is 1 unless `dims`
    has it. `run` appends its tokens unless it raises, and `profile` appends none.
    """

    def __init__(self, model: Model, capacity: int, *, dims: Mapping[str, int] | None = None) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"model must be a kiln.Model, not a {type(model).__name__}")
        self.model = model
        self.capacity = whole(capacity, "the capacity")
        self._handle = model._handle.new_state(self.capacity, whole_sizes(dims))
        super().__init__(model.runtime, self._handle, model._handle)

    @property
    def length(self) -> int:
        """The tokens that it holds."""
        return self._handle.length()

    def rewind(self, length: int = 0) -> None:
        """Forgets all but the first so many tokens."""
        self._handle.rewind(whole(length, "the length"))

    def __repr__(self) -> str:
        return f"<kiln.State with {self.length} of {self.capacity} tokens on {self.runtime.device.name}>"


def _shared_runtime() -> Runtime:
    """Each process has its own, as a forked child cannot use its parent's."""
    return _shared_runtimes.get(os.getpid()) or _shared_runtimes.setdefault(os.getpid(), Runtime())


def _checked(inputs: Mapping[str, Any]) -> Mapping[str, Any]:
    if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
        raise TypeError('the inputs must be a dict by name, such as {"x": array}')
    return inputs


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _decoded(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _types_by_name(rows: list[tuple[bytes, TensorType, bool]]) -> dict[str, TensorType | None]:
    return {_decoded(name): type if has_dims else None for name, type, has_dims in rows}
