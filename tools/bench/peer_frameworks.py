"""How each GPU framework runs a case. A framework is imported only when it is asked for."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from peer_ops import Descriptor, NumpyOps, as_graph, evaluate, split_sizes
from peer_windows import geometry

Call = Callable[[], list[Any]]


class Peer(ABC):
    device: str
    uses_cuda = True
    repeats = 1  # How often one call runs the case.

    def takes(self, descriptor: Descriptor) -> bool:
        return True

    @abstractmethod
    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        """Uploads the inputs. The result starts one call and returns its outputs."""

    @abstractmethod
    def wait(self, result: Any) -> None: ...

    @abstractmethod
    def to_numpy(self, output: Any) -> Any: ...

    def occupy(self) -> Any:
        """Starts one long kernel, behind which calls can queue up."""
        raise NotImplementedError


class TorchOps(NumpyOps):
    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.library, dtype))

    def arange(self, count: int) -> Any:
        return self.library.arange(count, dtype=self.library.int32, device="cuda")

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        rows = x.index_select(axis, indices.reshape(-1))
        return rows.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])

    def take_along(self, x: Any, indices: Any, axis: int) -> Any:
        return x.gather(axis, indices)

    def flip(self, x: Any, axis: int) -> Any:
        return x.flip(axis)

    def reduce(self, kind: str, x: Any, axes: tuple[int, ...], keeps: bool) -> Any:
        return getattr(x, "amax" if kind == "max" else kind)(axes, keeps)

    def split(self, x: Any, sizes: list[int], axis: int) -> list[Any]:
        return list(x.split(sizes, axis))

    def transpose(self, x: Any, perm: list[int]) -> Any:
        return x.permute(perm)

    def pad(self, x: Any, before: list[int], after: list[int], mode: str) -> Any:
        first = min(axis for axis in range(len(before)) if before[axis] or after[axis])
        widths = [side[axis] for axis in reversed(range(first, len(before))) for side in (before, after)]
        return self.library.nn.functional.pad(x, widths, mode)

    def sigmoid(self, x: Any) -> Any:
        return x.sigmoid()

    def rsqrt(self, x: Any) -> Any:
        return x.rsqrt()

    def gelu(self, x: Any, approximate: str) -> Any:
        return self.library.nn.functional.gelu(x, approximate=approximate)

    def softmax(self, x: Any, axis: int, takes_log: bool) -> Any:
        return x.log_softmax(axis) if takes_log else x.softmax(axis)

    def norm(self, x: Any, gamma: Any, beta: Any, epsilon: float) -> Any:
        if beta is None:
            return self.library.nn.functional.rms_norm(x, gamma.shape, gamma, epsilon)
        return self.library.nn.functional.layer_norm(x, gamma.shape, gamma, beta, epsilon)

    def matmul(self, a: Any, b: Any) -> Any:
        return self.library._int_mm(a, b) if a.dtype == self.library.int8 else a @ b

    def conv(self, node: Descriptor, *inputs: Any) -> Any:
        axes = inputs[0].dim() - 2
        steps, dilations, padding = geometry(node, axes)
        function = getattr(self.library.nn.functional, f"{node['type']}{axes}d")
        return function(
            *inputs, stride=steps, padding=padding, dilation=dilations, groups=node.get("groups", 1)
        )

    def pool(self, node: Descriptor, x: Any) -> Any:
        axes, functions = x.dim() - 2, self.library.nn.functional
        steps, dilations, padding = geometry(node, axes)
        if node["type"] == "max_pool":
            return getattr(functions, f"max_pool{axes}d")(x, node["window"], steps, padding, dilations)
        counts_padding = node.get("count_padding", False)
        return getattr(functions, f"avg_pool{axes}d")(
            x, node["window"], steps, padding, False, counts_padding
        )

    def resize(self, node: Descriptor, x: Any) -> Any:
        mode = {"nearest": "nearest-exact", "linear": "bilinear", "cubic": "bicubic"}[node["mode"]]
        return self.library.nn.functional.interpolate(x, node["shape"][2:], mode=mode)

    def dense(self, x: Any) -> Any:
        return x.contiguous()

    def whole_graph(self, graph: Descriptor, inputs: Sequence[Any]) -> list[Any] | None:
        node = graph["nodes"][0]
        if len(graph["nodes"]) > 1 or node["type"] != "split":
            return None
        pieces = inputs[0].split(split_sizes(node), node["axis"])  # Even a dense piece must be copied.
        return [piece.clone(memory_format=self.library.contiguous_format) for piece in pieces]


class TorchEagerOps(TorchOps):
    """Without a compiler, these are the faster ways."""

    def one_hot(self, indices: Any, depth: int, axis: int, dtype: str) -> Any:
        shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
        zeros = self.library.zeros(shape, dtype=getattr(self.library, dtype), device="cuda")
        return zeros.scatter_(axis, indices.long().unsqueeze(axis), 1)

    def whole_graph(self, graph: Descriptor, inputs: Sequence[Any]) -> list[Any] | None:
        x, steps = inputs[0], [(node["type"], node.get("axis")) for node in graph["nodes"]]
        if steps == [("gather", 0), ("reduce_sum", 1)] and x.dim() == inputs[1].dim() == 2:
            return [self.library.nn.functional.embedding_bag(inputs[1], x, mode="sum")]
        if len(steps) > 1 or steps[0][0] != "split":
            return None
        sizes, axis = split_sizes(graph["nodes"][0]), steps[0][1]
        pieces = [x.new_empty((*x.shape[:axis], size, *x.shape[axis + 1 :])) for size in sizes]
        self.library.split_with_sizes_copy(x, sizes, axis, out=pieces)
        return pieces


class Torch(Peer):
    def __init__(self, compiles: bool) -> None:
        import torch

        self.torch, self.compiles = torch, compiles
        self.device = torch.cuda.get_device_name()
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        # Tensors cross as bytes, since PyTorch does not know NumPy's bf16.
        inputs = [
            self.torch.from_numpy(array.view("uint8")).cuda().view(getattr(self.torch, array.dtype.name))
            for array in arrays
        ]
        ops = (TorchOps if self.compiles else TorchEagerOps)(self.torch)
        graph = as_graph(descriptor)

        def function(*tensors: Any) -> list[Any]:
            return evaluate(ops, graph, tensors)

        if not self.compiles:
            return lambda: function(*inputs)
        self.torch.compiler.reset()
        compiled = self.torch.compile(function, dynamic=False, fullgraph=True)
        return lambda: compiled(*inputs)

    def wait(self, result: Any) -> None:
        self.torch.cuda.synchronize()

    def to_numpy(self, output: Any) -> Any:
        raw = output.reshape(-1).view(self.torch.uint8).cpu().numpy()
        return raw.view(str(output.dtype).removeprefix("torch.")).reshape(output.shape)

    def occupy(self) -> Any:
        self.torch.cuda._sleep(40_000_000)


class TorchGraph(Torch):
    """Replays eager calls from a CUDA graph, which leaves out Python's time and most of each launch's."""

    uses_cuda = False  # A replay keeps the queue full, so the wall clock serves at both sizes.
    repeats = 10

    def __init__(self) -> None:
        super().__init__(compiles=False)

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        eager = super().prepare(descriptor, arrays)
        self.wait(eager())  # cuDNN cannot time its algorithms during a capture.
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            for _ in range(self.repeats - 1):
                eager()
            outputs = eager()
        self.inputs = eager  # The graph does not keep them alive.

        def replay() -> list[Any]:
            graph.replay()
            return outputs

        return replay


class JaxOps(NumpyOps):
    def __init__(self, jax: Any) -> None:
        super().__init__(jax.numpy)
        self.nn = jax.nn

    def sigmoid(self, x: Any) -> Any:
        return self.nn.sigmoid(x)

    def gelu(self, x: Any, approximate: str) -> Any:
        return self.nn.gelu(x, approximate=approximate == "tanh")

    def softmax(self, x: Any, axis: int, takes_log: bool) -> Any:
        return (self.nn.log_softmax if takes_log else self.nn.softmax)(x.astype("float32"), axis).astype(
            x.dtype
        )


class Jax(Peer):
    def __init__(self) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.4")  # PyTorch shares the card.
        import jax

        jax.config.update("jax_enable_x64", True)
        self.jax = jax
        self.device = jax.devices("gpu")[0].device_kind
        self.square = jax.numpy.ones((8192, 8192), "float32")
        self.product = jax.jit(lambda x: jax.numpy.dot(x, x, precision="highest"))

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        inputs = self.jax.block_until_ready([self.jax.device_put(array) for array in arrays])
        compiled = self.jax.jit(lambda *tensors: evaluate(JaxOps(self.jax), as_graph(descriptor), tensors))
        return lambda: compiled(*inputs)

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def to_numpy(self, output: Any) -> Any:
        return np.asarray(output)

    def occupy(self) -> Any:
        return self.product(self.square)


class TinygradOps(NumpyOps):
    def cast(self, x: Any, dtype: str) -> Any:
        return x.cast(dtype)

    def arange(self, count: int) -> Any:
        return self.library.arange(count)

    def take(self, x: Any, indices: Any, axis: int) -> Any:
        return x[(slice(None),) * axis + (indices,)]

    def concat(self, pieces: Sequence[Any], axis: int) -> Any:
        return self.library.cat(*pieces, dim=axis)

    def split(self, x: Any, sizes: list[int], axis: int) -> list[Any]:
        return list(x.split(sizes, axis))


class Tinygrad(Peer):
    """Runs the core ops on the first OpenCL platform. It is timed on the wall clock at both sizes."""

    uses_cuda = False

    def __init__(self) -> None:
        os.environ["DEV"] = "CL"
        import tinygrad

        self.tinygrad = tinygrad
        self.backend = tinygrad.Device["CL"]
        self.device = self.backend.device_name

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        tensor = self.tinygrad.Tensor
        inputs = [tensor(array).realize() for array in arrays]

        def function(*tensors: Any) -> list[Any]:
            outputs = [y.contiguous() for y in evaluate(TinygradOps(tensor), as_graph(descriptor), tensors)]
            tensor.realize(*outputs)
            return outputs

        compiled = self.tinygrad.TinyJit(function)
        return lambda: compiled(*inputs)

    def wait(self, result: Any) -> None:
        self.backend.synchronize()

    def to_numpy(self, output: Any) -> Any:
        return output.numpy()
