"""The CPU peers. Both use every core that the process may, and write into outputs allocated beforehand."""

import os
from typing import Any

import numpy as np
from peer_frameworks import Call, Peer
from peer_ops import Descriptor, NumpyOps, evaluate

THREADS = len(os.sched_getaffinity(0))


class CpuPeer(Peer):
    device = f"CPU, {THREADS} threads"
    uses_cuda = False

    def wait(self, result: Any) -> None:
        """Calls return when they are done."""

    def to_numpy(self, output: Any) -> Any:
        return np.asarray(output)


def empty_outputs(descriptor: Descriptor, arrays: list[Any]) -> list[Any]:
    return [np.zeros(output.shape, output.dtype) for output in evaluate(NumpyOps(), descriptor, arrays)]


def reduced_axes(descriptor: Descriptor) -> list[int]:
    return list(descriptor.get("axes") or [descriptor["axis"]])


class TorchCpu(CpuPeer):
    def __init__(self) -> None:
        import torch

        torch.set_num_threads(THREADS)
        self.torch = torch

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        inputs = [self.torch.from_numpy(array).clone() for array in arrays]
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


class OnnxRuntime(CpuPeer):
    def __init__(self) -> None:
        import onnx
        import onnxruntime

        self.onnx, self.runtime = onnx, onnxruntime

    def nodes(
        self, descriptor: Descriptor, ins: list[str], outs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Returns the graph's nodes and its constants."""
        node, kind, axis = self.onnx.helper.make_node, descriptor["type"], descriptor.get("axis", -1)
        names, first = list(outs), next(iter(outs.values()))
        if kind == "gather":
            return [node("Gather", ins, names, axis=axis)], {}
        if kind == "reduce_max":
            return [node("ReduceMax", [*ins, "axes"], names, keepdims=0)], {
                "axes": np.array(reduced_axes(descriptor))
            }
        if kind == "split":
            sizes = np.array([piece.shape[axis] for piece in outs.values()])
            return [node("Split", [*ins, "sizes"], names, axis=axis)], {"sizes": sizes}
        if kind == "one_hot":
            # Its OneHot takes few type combinations; this one needs no casts for i32 indices and f32 values.
            hot = [node("OneHot", [*ins, "depth", "values"], ["hot"], axis=axis)]
            cast = node("Cast", ["hot"], names, to=self.onnx.helper.np_dtype_to_tensor_dtype(first.dtype))
            return [*hot, cast], {
                "depth": np.array(descriptor["depth"], "float32"),
                "values": np.array([0, 1], "float32"),
            }
        if "output" not in descriptor:
            return [node("Concat", ins, names, axis=axis)], {}
        constants = {}
        arguments: list[str] = []
        for name, scheme in zip(["", *ins], [descriptor["output"], *descriptor["inputs"]], strict=True):
            constants[f"{name}scale"] = np.array(scheme["scale"], "float32")
            constants[f"{name}zero"] = np.array(scheme["zero_point"], first.dtype)
            arguments += filter(None, [name, f"{name}scale", f"{name}zero"])
        return [node("QLinearConcat", arguments, names, axis=axis, domain="com.microsoft")], constants

    def prepare(self, descriptor: Descriptor, arrays: list[Any]) -> Call:
        helper = self.onnx.helper
        ins = {f"x{i}": array for i, array in enumerate(arrays)}
        outs = {f"y{i}": array for i, array in enumerate(empty_outputs(descriptor, arrays))}

        def declared(named: dict[str, Any]) -> list[Any]:
            return [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for name, x in named.items()
            ]

        nodes, constants = self.nodes(descriptor, list(ins), outs)
        initializers = [self.onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
        graph = helper.make_graph(nodes, "case", declared(ins), declared(outs), initializers)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = THREADS
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
        session = self.runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        binding = session.io_binding()
        for bind, named in ((binding.bind_input, ins), (binding.bind_output, outs)):
            for name, x in named.items():
                bind(name, "cpu", 0, x.dtype.type, x.shape, x.ctypes.data)
        outputs = list(outs.values())

        def call() -> list[Any]:
            session.run_with_iobinding(binding)
            return outputs

        return call
