"""kiln.Model as its users meet it."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import kiln
import ml_dtypes
import numpy as np
import onnx
import pyopencl.array
import pytest
from small_models import Weights, assert_close, convolutional, encoder, expected, images, model_of, sentences

SCALED = "(float[n, 3] x, float[n, 3] z) => (float[n, 3] y) { t = Mul (x, w) y = Add (t, z) }"
W = np.float32([1, 2, 3])
X = Weights()(2, 3)


def load(model, runtime, **options):
    return kiln.Model(model.SerializeToString(), runtime=runtime, **options)


@pytest.mark.parametrize(
    ("model", "cases"),
    [
        (convolutional(), [images(1), images(3, 9, 33), images(0)]),
        (encoder(), [sentences(1, 16), sentences(3, 7), sentences(1, 1)]),
    ],
    ids=["convolutional", "encoder"],
)
def test_a_model_runs_at_any_size_with_no_new_compile(runtime, model, cases):
    loaded = load(model, runtime)
    compiled = runtime.counters().compiled
    for inputs in cases:
        assert_close(loaded.run(inputs), expected(model, inputs))
    assert runtime.counters().compiled == compiled


def test_it_tells_its_inputs_and_outputs(cpu):
    model = load(encoder(), cpu, dims={"batch": 2})
    assert model.inputs == dict.fromkeys(["ids", "mask"], kiln.TensorType((2, "seq"), "int64"))
    assert model.outputs == {"logits": kiln.TensorType((2, "seq", 50), "float32")}
    assert model.descriptors[0].names == ["seq"]


def test_it_needs_neither_its_file_nor_its_bytes_after_loading(cpu, tmp_path):
    model = model_of(SCALED, w=W)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    content = bytearray((tmp_path / "model.onnx").read_bytes())
    with pytest.raises(kiln.InvalidArgumentError, match="needs a data_folder"):
        kiln.Model(content, runtime=cpu)
    loaded = [
        kiln.Model(tmp_path / "model.onnx", runtime=cpu),
        kiln.Model(content, runtime=cpu, data_folder=tmp_path),
    ]
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    for each in loaded:
        # These sizes need another form, and so the weight once more.
        with pytest.warns(kiln.KilnWarning, match="baked"):
            assert_close(each.run({"x": X, "z": X[:1]}), {"y": X * W + X[:1]})


def test_another_form_shares_the_large_weights(runtime):
    """The host keeps no copy of this weight, so the second form can only have it from the first."""
    w = Weights()(200, 200)
    model = model_of(
        """(float[n, 200] x, float[m, 200] z) => (float[] y) {
            p = MatMul (x, w)  t = Mul (p, g)  y = Add (t, z) }""",
        w=w,
        g=w[0],
    )
    loaded = load(model, runtime)
    inputs = {"x": w[:3], "z": w[:1]}
    with pytest.warns(kiln.KilnWarning, match="baked m=1"):
        assert_close(loaded.run(inputs), {"y": w[:3] @ w * w[0] + w[:1]})


def test_results_are_of_the_inputs_kind(runtime):
    model = load(model_of(SCALED, w=W), runtime)
    wanted = {"y": X * W + X}
    strided = runtime.upload(np.repeat(X, 2, 1))[:, ::2]
    outputs = model.run({"x": strided, "z": X})
    assert isinstance(outputs["y"], kiln.Tensor)
    assert_close({"y": outputs["y"].numpy()}, wanted)
    outputs = model.run({"x": np.asfortranarray(X), "z": X.tolist()})
    assert outputs["y"].flags.writeable
    assert_close(outputs, wanted)


def test_pyopencl_arrays_give_pyopencl_arrays(opencl):
    x = pyopencl.array.to_device(opencl.queue, X)
    outputs = load(model_of(SCALED, w=W), opencl).run({"x": x, "z": x})
    assert_close({"y": outputs["y"].get()}, {"y": X * W + X})


def test_bfloat16_goes_in_and_out(runtime):
    x = X.astype(ml_dtypes.bfloat16)
    model = load(model_of("(bfloat16[2, 3] x) => (bfloat16[2, 3] y) { y = Add (x, x) }"), runtime)
    np.testing.assert_array_equal(model.run({"x": x})["y"], x + x, strict=True)


def test_a_result_outlives_the_next_run_and_the_model(runtime):
    model = load(model_of(SCALED, w=W), runtime)
    first = model.run({"x": X, "z": X})
    model.run({"x": -X, "z": X})
    del model
    gc.collect()
    assert_close(first, {"y": X * W + X})


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": X}, 'the input "z" is missing'),
        ({"x": X, "zz": X}, 'no input named "zz"'),
        ({"x": X, "z": X.astype("float16")}, r'"z" has the wrong dtype: it is f16\[2, 3\]'),
        ({"x": X.T, "z": X}, r'"x" has the wrong dims: it is f32\[3, 2\], and must be f32\[n, 3\]'),
        ({"x": X, "z": X[0]}, '"z" has the wrong dims'),
        ({"x": X, "z": np.tile(X, (2, 1))}, r'"z" is f32\[4, 3\], .* "x" gives n = 2'),
    ],
)
def test_a_bad_input_is_named(cpu, inputs, words):
    model = load(model_of(SCALED, w=W), cpu)
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        model.run(inputs)
    assert_close(model.run({"x": X, "z": X}), {"y": X * W + X})


def test_a_tensor_of_another_device_is_named(cpu, opencl):
    with pytest.raises(kiln.InvalidArgumentError, match='"x" belongs to another'):
        load(model_of(SCALED, w=W), opencl).run({"x": cpu.upload(X), "z": X})


def test_a_bad_index_fails_only_its_own_run(runtime):
    model = load(model_of("(int64[n] i) => (float[n] y) { y = Gather (w, i) }", w=W), runtime)
    with pytest.raises(kiln.IndexOutOfRangeError):
        model.run({"i": [0, 3]})
    assert model.run({"i": [2, 0]})["y"].tolist() == [3, 1]
    with pytest.raises(kiln.IndexOutOfRangeError):
        runtime.finish()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"dims": {"m": 1}}, kiln.InvalidArgumentError, 'no dim named "m"'),
        ({"dims": {"n": -1}}, kiln.InvalidArgumentError, "cannot be -1"),
        ({"precision": "int8"}, kiln.InvalidArgumentError, '"f32" or "f16"'),
    ],
)
def test_bad_options_are_refused(cpu, options, error, words):
    with pytest.raises(error, match=words):
        load(model_of(SCALED, w=W), cpu, **options)


def test_every_unsupported_op_is_named_at_load(cpu):
    model = model_of(
        """(float[2, 2] x, bool c) => (float[] y) {
            a = Det (x) unused = Unique (x) b = com.microsoft.Inverse (a)
            y = If (c) <then_branch = t () => (float[] u) { u = StringNormalizer (b) },
                        else_branch = e () => (float[] v) { v = Neg (b) }>
        }"""
    )
    with pytest.raises(
        kiln.UnsupportedError, match=r"(?s)Det.*com.microsoft.Inverse.*StringNormalizer"
    ) as caught:
        load(model, cpu)
    assert "Unique" not in str(caught.value)


def test_weights_that_the_device_has_no_room_for_are_refused_before_they_are_read(runtime):
    model = model_of("(int64[1] i) => (float[] y) { y = Gather (w, i) }", w=W)
    model.graph.initializer[0].dims[:] = [2**40, 4]
    with pytest.raises(kiln.DeviceError, match=f"its weights need {2**44} bytes"):
        load(model, runtime)


def test_threads_share_a_model(runtime):
    model = encoder(1)
    loaded = load(model, runtime)
    cases = [sentences(1 + i % 3, 2 + i % 5) for i in range(15)]
    with ThreadPoolExecutor(4) as pool:
        for inputs, outputs in zip(cases, pool.map(loaded.run, cases), strict=True):
            assert_close(outputs, expected(model, inputs))


def test_a_profile_names_the_nodes_of_its_own_model(runtime):
    first, second = convolutional(), convolutional()
    for node in second.graph.node:
        node.name = node.name.upper()
    second.graph.node.reverse()
    models = [load(model, runtime) for model in (first, second)]
    lower, upper = (model.profile(images(1), runs=1).launches for model in models)
    assert {"block", "norm"} <= next(set(each.nodes) for each in lower if "block" in each.nodes)
    assert "stem" in lower[0].nodes and "head" in lower[-1].nodes
    assert "STEM" in upper[0].nodes and "HEAD" in upper[-1].nodes
    assert lower[0].operations >= 2 * 8 * 10 * 10 * 27


def test_a_hot_size_is_baked_in_the_background(tmp_path):
    log = []
    runtime = kiln.Runtime("opencl", cache=tmp_path / "kernels.db", on_log=log.append)
    model = load(model_of(SCALED, w=W), runtime)
    deadline = time.monotonic() + 120
    while runtime.counters().background_compiles == 0 and time.monotonic() < deadline:
        assert_close(model.run({"x": X, "z": X}), {"y": X * W + X})
    for _ in range(3):
        assert_close(model.run({"x": X, "z": X}), {"y": X * W + X})
    runtime.finish()
    compiled = [(entry.descriptor.names, entry.in_background) for entry in log if entry.kind == "compiled"]
    assert compiled == [(["n"], False), ([], True)]


def test_a_model_with_no_runtime_takes_the_default_device(python, tmp_path):
    onnx.save(model_of(SCALED, w=W), tmp_path / "model.onnx")
    script = f"""
        first, second = (kiln.Model({str(tmp_path / "model.onnx")!r}) for _ in range(2))
        print(first.runtime.device.id, first.runtime is second.runtime)
        print(*first.run({{"x": [[1, 1, 1]], "z": [[0, 0, 1]]}})["y"][0])
    """
    assert python(script, KILN_DEVICE="cpu") == ["cpu", "True", "1.0", "2.0", "4.0"]


def test_no_copy_of_the_weights_stays_on_the_host(python, tmp_path):
    layers = " ".join(f"h{i + 1} = MatMul (h{i}, w{i})" for i in range(32))
    weights = {f"w{i}": np.full((1024, 1024), 1 / 1024, "float32") for i in range(32)}
    onnx.save(
        model_of(f"(float[1, 1024] h0) => (float[] h32) {{ {layers} }}", **weights), tmp_path / "m.onnx"
    )
    script = f"""
        def peak():
            return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) >> 10
        before = peak()
        model = kiln.Model({str(tmp_path / "m.onnx")!r}, runtime=kiln.Runtime("cpu"))
        print(model.run({{"h0": np.ones((1, 1024), "float32")}})["h32"].mean(), peak() - before)
    """
    mean, mebibytes = python(script)
    assert mean == "1.0"
    assert 128 <= int(mebibytes) < 160


def test_a_model_takes_the_chosen_runtime_and_says_how_to_convert_doubles(cpu):
    source = model_of("(float[2] x) => (float[2] y) { y = Neg (x) }").SerializeToString()
    kiln.set_default_runtime(cpu)
    try:
        model = kiln.Model(source)
    finally:
        kiln.set_default_runtime(None)
    assert model.runtime is cpu
    with pytest.raises(kiln.InvalidArgumentError, match=r'"x": it is float64.*astype'):
        model.run({"x": np.ones(2)})
