"""The CPU peers. Both use every core that the process may, and pay for no fresh memory in a call."""

import ctypes
import os
from typing import Any

import numpy as np
from peer_frameworks import Call, Peer, TorchEagerOps
from peer_onnx import OPSET, OnnxGraph
from peer_ops import CORE_OPS, Descriptor, NumpyOps, as_graph, evaluate, reduced_axes

THREADS = len(os.sched_getaffinity(0))


class CpuPeer(Peer):
    device = f"CPU, {THREADS} threads"
    uses_cuda = False

    def wait(self, result: Any) -> None:
        """Calls return when they are done."""

    def to_numpy(self, output: Any) -> Any:
        return np.asarray(output)


def empty_outputs(descriptor: Descriptor, arrays: list[Any]) -> list[Any]:
    return [
        np.zeros(output.shape, output.dtype) for output in evaluate(NumpyOps(), as_graph(descriptor), arrays)
    ]


def keep_freed_memory() -> None:
    """Many PyTorch ops take no `out`. With these glibc settings, their results reuse mapped pages."""
    trim_threshold, most_mappings = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(most_mappings, 0)


class TorchCpu(CpuPeer):
    def __init__(self) -> None:
        import torch

        torch.set_num_threads(THREADS)
        self.torch = torch
        keep_freed_memory()

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        inputs = [self.torch.from_numpy(array).clone() for array in arrays]
        if descriptor["type"] not in CORE_OPS:
            ops, graph = TorchEagerOps(self.torch), as_graph(descriptor)
            return lambda: evaluate(ops, graph, inputs)
        outputs = [self.torch.from_numpy(array).clone() for array in empty_outputs(descriptor, arrays)]
        action = self.action(descriptor, inputs, outputs)

        def call() -> list[Any]:
            action()
            return outputs

        return call

    def action(self, descriptor: Descriptor, inputs: list[Any], outputs: list[Any]) -> Any:
        torch, kind, axis = self.torch, descriptor["type"], descriptor.get("axis", -1)
        x, y = inputs[0], outputs[0]
        if kind == "gather":
            indices = inputs[1].reshape(-1)
            rows = y.view(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
            return lambda: torch.index_select(x, axis, indices, out=rows)
        if kind == "one_hot":
            places = x.long().unsqueeze(axis)
            return lambda: y.zero_().scatter_(axis, places, 1)
        if kind == "reduce_max":
            axes = reduced_axes(descriptor)
            return lambda: torch.amax(x, axes, out=y)
        if kind == "split":
            sizes = [piece.shape[axis] for piece in outputs]
            return lambda: torch.split_with_sizes_copy(x, sizes, axis, out=outputs)
        if "output" not in descriptor:
            return lambda: torch.cat(inputs, axis, out=y)

        def quantized(tensor: Any, scheme: Descriptor) -> Any:
            return torch._make_per_tensor_quantized_tensor(tensor, scheme["scale"], scheme["zero_point"])

        pieces = list(map(quantized, inputs, descriptor["inputs"]))
        outputs[0] = quantized(y, descriptor["output"])
        return lambda: torch.ops.quantized.cat_out(pieces, axis, outputs[0])

    def to_numpy(self, output: Any) -> Any:
        return (output.int_repr() if output.is_quantized else output).numpy()


class OpenBlas(CpuPeer):
    """NumPy's wheels multiply with OpenBLAS, which takes a transposed matrix as it lies."""

    def takes(self, descriptor: Descriptor) -> bool:
        graph = as_graph(descriptor)
        kinds = [node["type"] for node in graph["nodes"]]
        return kinds in (["matmul"], ["transpose", "matmul"]) and graph["inputs"][0]["dtype"] == "f32"

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        graph = as_graph(descriptor)
        values = {tensor["name"]: x for tensor, x in zip(graph["inputs"], arrays, strict=True)}
        *transposes, product = graph["nodes"]
        for node in transposes:
            values[node["out"][0]] = values[node["in"][0]].transpose(node.get("perm"))
        a, b = (values[name] for name in product["in"])
        output = a @ b
        # With one matrix of weights, a batch is one product.
        rows, target = (a, output)
        if a.ndim > 2 and b.ndim == 2:
            rows, target = a.reshape(-1, a.shape[-1]), output.reshape(-1, b.shape[-1])

        def call() -> list[Any]:
            np.matmul(rows, b, out=target)
            return [output]

        return call


class OnnxRuntime(CpuPeer):
    def __init__(self) -> None:
        import onnx
        import onnxruntime

        self.onnx, self.runtime = onnx, onnxruntime

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        helper = self.onnx.helper
        case = OnnxGraph(self.onnx, descriptor)
        ins = dict(zip(case.inputs, arrays, strict=True))
        weights = [self.onnx.numpy_helper.from_array(ins.pop(name), name) for name in case.weights]
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in ins.items()
        ]
        results = list(map(helper.make_empty_tensor_value_info, case.outputs))
        graph = helper.make_graph(case.nodes, "case", declared, results, case.constants + weights)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = THREADS
        model = helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()
        session = self.runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        outs = dict(zip(case.outputs, session.run(None, ins), strict=True))
        binding = session.io_binding()
        for bind, named in ((binding.bind_input, ins), (binding.bind_output, outs)):
            for name, x in named.items():
                bind(name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
        outputs = list(outs.values())

        def call() -> list[Any]:
            session.run_with_iobinding(binding)
            return outputs

        return call
