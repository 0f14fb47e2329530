"""Small ONNX models, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class Product(OpRun):
    """A matrix product that Kiln leaves out."""

    op_domain = "com.example"

    def _run(self, left, right):
        return (left @ right,)


def save_model(text, opset=21, **initializers):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.example" : 1]> model '
    model = onnx.parser.parse_model(header + text)
    for name, array in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, "model.onnx")
    return model


def file_flags(inputs, output_count):
    flags = []
    for position, array in enumerate(inputs):
        np.save(f"in{position}.npy", array)
        flags += ["--input", f"in{position}.npy"]
    for position in range(output_count):
        flags += ["--output", f"out{position}.npy"]
    return flags


def run(shell, inputs, output_count=1, path="model.onnx", device="cpu"):
    shell.json("kiln", "run", path, "--device", device, *file_flags(inputs, output_count))
    return [np.load(f"out{position}.npy") for position in range(output_count)]


def reference(model, inputs):
    names = [info.name for info in model.graph.input]
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model, new_ops=[Product]).run(None, dict(zip(names, inputs, strict=True)))


def evaluate(formula, sizes):
    return eval(str(formula), {"div": lambda dividend, divisor: max(dividend, 0) // max(divisor, 1)}, sizes)


def run_stages(shell, model, extraction, inputs, sizes):
    """As a runtime would, with ONNX's evaluator for the nodes that are left out."""
    tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    tensors |= {info.name: array for info, array in zip(model.graph.input, inputs, strict=True)}
    assert all(evaluate(condition["holds"], sizes) for condition in extraction["conditions"])

    def dims(tensor):
        return tuple(evaluate(dim, sizes) for dim in tensor["dims"])

    def value(tensor):
        if tensor["source"] in ("formulas", "empty"):
            elements = [evaluate(element, sizes) for element in tensor.get("elements", [])]
            return np.array(elements, {"i64": "int64", "u8": "uint8"}[tensor["dtype"]]).reshape(dims(tensor))
        return np.load(tensor["file"]) if tensor["source"] == "constant" else tensors[tensor["name"]]

    for stage in extraction["stages"]:
        arrays = [value(tensor) for tensor in stage["inputs"]]
        written = [tensor["name"] for tensor in stage["outputs"]]
        if "subgraph" in stage:
            path = shell.write("graph.json", extraction["subgraphs"][stage["subgraph"]])
            outputs = run(shell, arrays, len(written), path)
        else:
            node = next(node for node in model.graph.node if list(node.output) == written)
            outputs = ReferenceEvaluator(node, new_ops=[Product]).run(
                None, dict(zip(node.input, arrays, strict=True))
            )
        assert [output.shape for output in outputs] == [dims(tensor) for tensor in stage["outputs"]]
        tensors |= dict(zip(written, outputs, strict=True))
    return [value(tensor) for tensor in extraction["outputs"]]


def assert_same(actual, expected):
    for position, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        wanted = np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"output {position}"
        if got.dtype.kind == "f":
            tolerance = 2e-3 if got.dtype == "float16" else 1e-5
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=f"output {position}")
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=f"output {position}")


def normal(*dims, dtype="float32"):
    return (2 * np.random.default_rng(dims).standard_normal(dims)).astype(dtype)
