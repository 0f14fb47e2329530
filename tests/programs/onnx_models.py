"""Small ONNX models, written in ONNX's text syntax."""

import numpy as np
import onnx
import onnx.parser
from onnx.reference import ReferenceEvaluator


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
        return ReferenceEvaluator(model).run(None, dict(zip(names, inputs, strict=True)))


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
