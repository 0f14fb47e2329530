"""A case as ONNX nodes and their constants."""

from typing import Any

import numpy as np
from peer_ops import Descriptor, as_graph, dtype_name, reduced_axes, split_sizes

OPSET = 23
NAMES = {
    "broadcast": "Expand",
    "layer_norm": "LayerNormalization",
    "rms_norm": "RMSNormalization",
    "quantize": "QuantizeLinear",
    "matmul": "MatMul",
}
SHARED_ATTRIBUTES = ("axis", "perm", "epsilon", "mode", "approximate")
WINDOW_ATTRIBUTES = {
    "window": "kernel_shape",
    "steps": "strides",
    "dilations": "dilations",
    "groups": "group",
    "count_padding": "count_include_pad",
}


class OnnxGraph:
    def __init__(self, onnx: Any, descriptor: Descriptor) -> None:
        self.onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        graph = as_graph(descriptor)
        self.inputs = [tensor["name"] for tensor in graph["inputs"]]
        self.outputs = graph["outputs"]
        self.dtype = graph["inputs"][0]["dtype"]
        # A model's weights are constants, which ONNX Runtime packs once. A batch of matrices is no weight.
        kinds = {node["type"] for node in graph["nodes"]}
        has_weights = kinds & {"conv", "conv_transpose"} or (
            "matmul" in kinds and len(graph["inputs"][1]["dims"]) == 2
        )
        self.weights = self.inputs[1:] if has_weights else []
        for node in graph["nodes"]:
            self.translate(node)

    def constant(self, value: Any, dtype: str = "int64") -> str:
        name = f"constant {len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def scheme(self, tensor: Descriptor, dtype: str) -> list[str]:
        return [
            self.constant(tensor["scale"], "float32"),
            self.constant(tensor["zero_point"], dtype_name(dtype)),
        ]

    def add(self, kind: str, ins: list[str], outs: list[str], **attributes: Any) -> None:
        self.nodes.append(self.onnx.helper.make_node(kind, ins, outs, **attributes))

    def cast(self, ins: list[str], outs: list[str], dtype: str) -> None:
        self.add("Cast", ins, outs, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype_name(dtype))))

    def translate(self, node: Descriptor) -> None:
        kind, ins, outs = node["type"], list(node.get("in", [])), node["out"]
        attributes = {key: node[key] for key in SHARED_ATTRIBUTES if key in node}
        if kind == "constant":
            value = np.full(node.get("dims", ()), float(node["value"]), dtype_name(node["dtype"]))
            return self.add("Constant", [], outs, value=self.onnx.numpy_helper.from_array(value))
        if kind == "cast":
            return self.cast(ins, outs, node["output"]["dtype"])
        if kind == "rsqrt":
            self.add("Sqrt", ins, ["root"])
            return self.add("Reciprocal", ["root"], outs)
        if kind == "one_hot":
            # Its OneHot takes few type combinations; this one needs no casts for i32 indices and f32 values.
            values = [self.constant(node["depth"], "float32"), self.constant([0, 1], "float32")]
            self.add("OneHot", ins + values, ["hot"], **attributes)
            return self.cast(["hot"], outs, node.get("output", {}).get("dtype", "f32"))
        if kind == "concat" and "output" in node:
            dtype = node["inputs"][0]["dtype"]
            arguments = self.scheme(node["output"], dtype)
            for name, tensor in zip(ins, node["inputs"], strict=True):
                arguments += [name, *self.scheme(tensor, dtype)]
            return self.add("QLinearConcat", arguments, outs, domain="com.microsoft", **attributes)
        if kind.startswith("reduce_"):
            attributes = {"keepdims": int(node.get("keep_dims", False))}
            if axes := reduced_axes(node):
                ins.append(self.constant(axes))
        elif kind == "arg_max":
            attributes["keepdims"] = 0
        elif kind == "split":
            ins.append(self.constant(split_sizes(node)))
        elif kind in ("reshape", "broadcast"):
            ins.append(self.constant(node["shape"]))
        elif kind == "slice":
            ins += [
                self.constant(node[key]) if key in node else "" for key in ("starts", "ends", "axes", "steps")
            ]
        elif kind == "clip":
            ins += [self.constant(node[key], dtype_name(self.dtype)) for key in ("min", "max")]
        elif "block_size" in node:
            attributes = {"blocksize": node["block_size"]} | {
                key: text.upper() for key, text in attributes.items()
            }
        elif kind == "pad":
            ins.append(self.constant(node["before"] + node["after"]))
        elif kind in ("conv", "conv_transpose", "max_pool", "average_pool"):
            attributes = {name: node[key] for key, name in WINDOW_ATTRIBUTES.items() if key in node}
            if "before" in node:
                attributes["pads"] = node["before"] + node["after"]
        elif kind == "resize":
            ins += ["", "", self.constant(node["shape"])]
        elif kind == "matmul" and self.dtype in ("u8", "i8"):
            return self.add("MatMulInteger", ins, outs)
        elif kind == "quantize":
            ins += self.scheme(node["output"], node["output"]["dtype"])
        return self.add(NAMES.get(kind, kind.title().replace("_", "")), ins, outs, **attributes)
