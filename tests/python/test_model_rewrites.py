"""What is done to a model as a whole: folding, joining, integer products and f16."""

import json

import kiln
import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from small_models import Weights, assert_close, convolutional, encoder, expected, images, model_of, sentences


def load(model, runtime, **options):
    return kiln.Model(model.SerializeToString(), runtime=runtime, **options)


def ops_of(loaded):
    return [node["type"] for node in json.loads(loaded.descriptors[0].json())["nodes"]]


def weight_bytes(loaded):
    weights = loaded.descriptors[0].inputs[len(loaded.inputs) :]
    return sum(np.prod(each.shape, dtype=int) * np.dtype(each.dtype).itemsize for each in weights)


def test_a_batch_norm_goes_into_the_weights(cpu):
    assert not {"sub", "mul", "rsqrt"} & set(ops_of(load(convolutional(), cpu)))


@pytest.mark.parametrize(
    "steps",
    [
        "a = Add (p, c) b = Div (a, c) y = Sub (b, s)",
        "a = Mul (s, p) y = Sub (c, a)",
        "a = Mul (p, c) b = Div (c, a) y = Add (a, b)",
        "a = Mul (p, c) b = MatMul (x, w) y = Add (a, b)",
        "a = Mul (p, rows) y = Add (a, c)",
        "a = Mul (p, deep) y = Add (a, c)",
        "a = Transpose (p) b = Mul (a, s) y = Add (b, c)",
        "a = Transpose (p) y = Mul (a, c)",
    ],
)
def test_steps_after_a_product_mean_the_same_folded_or_not(cpu, steps):
    draw = Weights()
    constants = {
        "w": draw(4, 4),
        "c": 2 + draw(4) / 4,
        "s": np.float32(3),
        "rows": draw(4, 1),
        "deep": draw(1, 1, 4),
    }
    model = model_of(f"(float[4, 4] x) => (float[] y) {{ p = MatMul (x, w) {steps} }}", **constants)
    inputs = {"x": draw(4, 4)}
    assert_close(load(model, cpu).run(inputs), expected(model, inputs))


def test_q_k_and_v_are_one_product_and_tied_weights_are_stored_once(runtime):
    model = encoder(2)
    loaded = load(model, runtime)
    assert ops_of(loaded).count("matmul") == 2 * 4 + 1
    assert ops_of(loaded).count("attention") == 2
    stored = sum(len(tensor.raw_data) for tensor in model.graph.initializer)
    assert weight_bytes(loaded) < 1.02 * stored


def test_a_matrix_of_weights_is_stored_along_its_sums(runtime):
    draw = Weights()
    model = model_of("(float[n, 300] x) => (float[] y) { y = MatMul (x, w) }", w=draw(300, 70))
    loaded = load(model, runtime)
    assert loaded.descriptors[0].inputs[1].shape == (70, 300)
    inputs = {"x": draw(5, 300)}
    assert_close(loaded.run(inputs), expected(model, inputs))


@pytest.mark.parametrize("dims", [{}, {"batch": 1, "seq": 128}])
def test_a_norm_that_is_spelled_out_is_one_launch_and_a_launch_lists_only_its_own_nodes(cpu, dims):
    launches = load(encoder(1, 384), cpu, dims=dims).profile(sentences(1, 128), runs=1).launches
    (norm,) = [launch for launch in launches if "reduce_mean" in launch.kernel]
    assert len(norm.nodes) == 9
    launches = load(convolutional(), cpu).profile(images(1), runs=1).launches
    assert sum("block" in launch.nodes for launch in launches) == 1


def test_a_named_batch_takes_no_more_workspace_than_a_baked_one(cpu):
    named = load(convolutional(16), cpu).descriptors[0]
    sizes = {"batch": 8, "height": 32, "width": 32}
    by_batch = cpu.compile(named.bind({"height": 32, "width": 32}))
    assert by_batch.workspace_bytes({"batch": 8}) <= 1.05 * cpu.compile(named.bind(sizes)).workspace_bytes()


def test_equal_layers_share_their_kernels(tmp_path):
    def kernels(layers):
        runtime = kiln.Runtime("opencl", cache=tmp_path / f"{layers}.db")
        load(encoder(layers), runtime, dims={"batch": 1, "seq": 8})
        return runtime.counters().compiled

    assert kernels(5) == kernels(2)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [(convolutional(16), images(2)), (encoder(), sentences(3, 8))],
    ids=["images", "text"],
)
def test_f16_halves_the_weights_and_keeps_the_types(runtime, model, inputs):
    if "mask" in inputs:
        inputs["mask"][2] = 0
    loaded = load(model, runtime, precision="f16")
    assert_close(loaded.run(inputs), expected(model, inputs), 1e-2)
    assert weight_bytes(loaded) < 0.52 * weight_bytes(load(model, kiln.Runtime("cpu")))


def test_f16_keeps_what_would_pass_its_range_in_f32(runtime):
    model = model_of(
        """(float[n, 64] x) => (float[] y, float[] large) {
            small = Div (x, million) p = MatMul (small, w) squares = Mul (p, p) large = ReduceSum (squares)
            mean = ReduceMean <axes = [-1]> (squares) safe = Add (mean, epsilon) root = Sqrt (safe)
            y = Div (p, root)
        }""",
        million=np.float32(1e6),
        epsilon=np.float32(1e-12),
        w=100 * Weights()(64, 64),
    )
    x = 1e6 * Weights(1)(3, 64)
    x[1] = 0
    assert_close(load(model, runtime, precision="f16").run({"x": x}), expected(model, {"x": x}), 2e-3)


@pytest.mark.parametrize(
    ("precision", "step", "number", "size"),
    [
        ("f16", "Mul", 32768, 0.01),
        ("f16", "Div", 65535, 1000),
        ("f16", "Mul", [1e-6] * 4, 1000),
        ("f32", "Div", [0, 1, 2, 3], 1),
    ],
)
def test_a_scale_that_would_take_the_weights_out_of_range_stays_a_step(cpu, precision, step, number, size):
    model = model_of(
        f"(float[3, 16] x) => (float[3, 4] y) {{ p = MatMul (x, w) s = {step} (p, c) y = Tanh (s) }}",
        w=np.abs(Weights()(16, 4)) * np.float32([3, -3, 1, -1]),
        c=np.float32(number),
    )
    inputs = {"x": size * Weights(1)(3, 16)}
    assert_close(load(model, cpu, precision=precision).run(inputs), expected(model, inputs), 3e-3)


def test_f16_takes_a_constant_that_is_small_only_in_f16(cpu):
    model = model_of(
        "(float[128, 200] x) => (float[128, 200] y) { e = Expand (c, s) t = Transpose (e) y = Add (x, t) }",
        c=Weights()(1, 128),
        s=[200, 128],
    )
    inputs = {"x": Weights(1)(128, 200)}
    assert_close(load(model, cpu, precision="f16").run(inputs), expected(model, inputs), 2e-3)


def test_f16_keeps_a_mask_that_is_looked_up_in_f32(cpu):
    model = model_of(
        """(float[2, 8] x, int64[2] i) => (float[2, 8] y) {
            m = Gather (masks, i) s = Add (x, m) y = Softmax (s) }""",
        masks=np.triu(np.full((4, 8), np.finfo("float32").min)),
    )
    inputs = {"x": Weights()(2, 8), "i": np.int64([0, 3])}
    assert_close(load(model, cpu, precision="f16").run(inputs), expected(model, inputs), 2e-3)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, *cases):
        self.cases = iter(cases)

    def get_next(self):
        return next(self.cases, None)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
@pytest.mark.parametrize(
    ("make", "inputs"), [(convolutional, images(2)), (lambda: encoder(1), sentences(1, 9))]
)
def test_a_quantized_model_multiplies_integers(cpu, tmp_path, make, inputs, form, per_channel):
    source, target = tmp_path / "real.onnx", tmp_path / "quantized.onnx"
    onnx.save(make(), source)
    if form == "dynamic":
        kind = quantization.QuantType.QInt8 if "ids" in inputs else quantization.QuantType.QUInt8
        quantization.quantize_dynamic(source, target, per_channel=per_channel, weight_type=kind)
    else:
        quantization.quantize_static(
            source,
            target,
            Calibration(inputs),
            quantization.QuantFormat[form],
            per_channel=per_channel,
            activation_type=quantization.QuantType.QUInt8,
        )
    loaded = kiln.Model(target, runtime=cpu)
    # One level that rounds the other way changes those after it.
    assert_close(loaded.run(inputs), expected(onnx.load(target), inputs), 0.05)
    ops = ops_of(loaded)
    assert "conv" not in ops
    # Dynamic quantization leaves the products of two computed tensors real: attention's, and the tied head.
    assert ops.count("matmul") == ops.count("attention") == (form == "dynamic" and "ids" in inputs)


def test_a_named_sum_that_would_wrap_in_integers_stays_real(cpu):
    model = model_of(
        """(uint8[1, n] a, uint8[n, 1] b) => (float[1, 1] y) {
            x = DequantizeLinear (a, scale)  w = DequantizeLinear (b, scale)  y = MatMul (x, w) }""",
        scale=np.float32(1 / 255),
    )
    loaded = load(model, cpu)
    assert "matmul_integer" in ops_of(loaded)
    full = np.full((1, 40000), 255, "uint8")
    assert_close(loaded.run({"a": full[:, :9], "b": full.T[:9]}), {"y": np.float32([[9]])})
    with pytest.warns(kiln.KilnWarning, match="baked n=40000"):
        assert_close(loaded.run({"a": full, "b": full.T}), {"y": np.float32([[40000]])}, 1e-3)
