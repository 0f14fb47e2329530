"""A Llama-like decoder with random weights, as ONNX Runtime's model builder writes one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
EPSILON = 1e-5


@dataclass(frozen=True)
class Config:
    layers: int
    hidden: int
    inner: int
    heads: int
    kv_heads: int
    vocabulary: int
    dtype: str = "float32"
    bits: Literal[4] | None = None
    positions: int = 4096

    @property
    def head_size(self) -> int:
        return self.hidden // self.heads


class Decoder:
    """`weights` has a matrix as [inputs, outputs], or with 4 bits as levels and scales for each output."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.weights: dict[str, Any] = {}
        self._nodes: list[Any] = []
        self._random = np.random.default_rng(0)
        angles = np.outer(range(config.positions), 1e4 ** -np.arange(0, 1, 2 / config.head_size))
        self.weights |= {
            "cos": np.cos(angles).astype(config.dtype),
            "sin": np.sin(angles).astype(config.dtype),
        }
        self.weights |= {"ones": np.array([1], np.int64), "one": np.int64(1)}
        self.weights["table"] = self._normal(1, config.vocabulary, config.hidden)
        held = self._add("ReduceSum", ["attention_mask", "ones"], keepdims=0)
        self._last = self._add("Cast", [self._add("Sub", [held, "one"])], to=TensorProto.INT32)
        total = self._add("Gather", [self._add("Shape", ["attention_mask"]), "one"])
        self._total = self._add("Cast", [total], to=TensorProto.INT32)
        x = self._add("Gather", ["table", "input_ids"])
        for layer in range(config.layers):
            x = self._layer(x, layer)
        head = self._product(self._norm(x, "norm"), "head", config.hidden, config.vocabulary)
        self._nodes.append(helper.make_node("Cast", [head], ["logits"], to=TensorProto.FLOAT))

    def model(self) -> onnx.ModelProto:
        config = self.config
        element = helper.np_dtype_to_tensor_dtype(np.dtype(config.dtype))

        def cache(kind: str, length: str) -> list[Any]:
            dims: list[str | int] = ["batch", config.kv_heads, length, config.head_size]
            names = [f"{kind}.{layer}.{part}" for layer in range(config.layers) for part in "kv"]
            return [helper.make_tensor_value_info(name, element, dims) for name in names]

        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "seq"])
        mask = helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch", "total"])
        logits = helper.make_tensor_value_info(
            "logits", TensorProto.FLOAT, ["batch", "seq", config.vocabulary]
        )
        inputs, outputs = [ids, mask, *cache("past", "past")], [logits, *cache("present", "total")]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self._nodes, "decoder", inputs, outputs)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        for name, array in self.weights.items():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return model

    def _normal(self, deviation: float, *dims: int) -> Any:
        """A long run of numbers repeats, since drawing billions would take minutes."""
        run = self._random.standard_normal(min(int(np.prod(dims)), 1_000_003), "f4") * np.float32(deviation)
        return np.resize(run.astype(self.config.dtype), dims)

    def _add(self, op: str, inputs: list[str], more: tuple[str, ...] = (), **attributes: Any) -> str:
        name = f"{op}_{len(self._nodes)}"
        domain = "com.microsoft" if op in ("GroupQueryAttention", "MatMulNBits") else ""
        self._nodes.append(helper.make_node(op, inputs, [name, *more], name, domain=domain, **attributes))
        return name

    def _norm(self, x: str, name: str) -> str:
        self.weights[name] = 1 + self._normal(0.1, self.config.hidden)
        return self._add("SimplifiedLayerNormalization", [x, name], axis=-1, epsilon=EPSILON)

    def _product(self, x: str, name: str, inputs: int, outputs: int) -> str:
        if self.config.bits is None:
            self.weights[name] = self._normal(inputs**-0.5, inputs, outputs)
            return self._add("MatMul", [x, name])
        self.weights[name] = self._random.integers(0, 256, (outputs, inputs // BLOCK, BLOCK // 2), "u1")
        self.weights[f"{name}.scales"] = self._normal(inputs**-0.5 / 5, outputs, inputs // BLOCK)
        return self._add("MatMulNBits", [x, name, f"{name}.scales"], K=inputs, N=outputs, block_size=BLOCK)

    def _layer(self, x: str, layer: int) -> str:
        config = self.config
        width = (config.heads + 2 * config.kv_heads) * config.head_size
        packed = self._product(self._norm(x, f"{layer}.first"), f"{layer}.qkv", config.hidden, width)
        attended = self._add(
            "GroupQueryAttention",
            [packed, "", "", f"past.{layer}.k", f"past.{layer}.v", self._last, self._total, "cos", "sin"],
            (f"present.{layer}.k", f"present.{layer}.v"),
            num_heads=config.heads,
            kv_num_heads=config.kv_heads,
            do_rotary=1,
        )
        x = self._add("Add", [x, self._product(attended, f"{layer}.out", config.hidden, config.hidden)])
        normal = self._norm(x, f"{layer}.second")
        gate = self._product(normal, f"{layer}.gate", config.hidden, config.inner)
        up = self._product(normal, f"{layer}.up", config.hidden, config.inner)
        inner = self._add("Mul", [self._add("Mul", [gate, self._add("Sigmoid", [gate])]), up])
        return self._add("Add", [x, self._product(inner, f"{layer}.down", config.inner, config.hidden)])
