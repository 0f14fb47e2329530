"""Shapes that depend on data, and random ops."""

import kiln
import numpy as np
import onnxruntime
import pytest
from onnx_models import assert_same, normal, save_model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def expected(inputs):
    return onnxruntime.InferenceSession("model.onnx").run(None, inputs)


COUNT = "m = Greater (x, zero) c = Cast <to = 7> (m) k = ReduceSum (c) n = Squeeze (k)"
CONSTANTS = {"zero": np.float32(0), "one": np.float32(1), "first": [0], "three": [3], "start": 2, "step": 3}
BODIES = {
    "NonZero": "y = NonZero (m)",
    "Compress": "a = Compress (x, m) b = Mul (a, a) p = Greater (b, one) y = Compress (a, p)",
    "Range": "y = Range (start, n, step)",
    "Range of floats": "f = Cast <to = 1> (n) y = Range (zero, f, one)",
    "Expand": "s = Concat <axis = 0> (k, three) r = Expand (one, s) t = ReduceMax (x) y = Add (r, t)",
    "ConstantOfShape": "y = ConstantOfShape (k)",
    "Slice": "a = Exp (x) b = Slice (a, first, k) y = Concat <axis = 0> (b, a)",
    "Tile": "y = Tile (x, k)",
    "TopK": "y, i = TopK (x, k)",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES.keys())
def test_a_size_is_read_and_nothing_is_made_again(cpu, body):
    save_model(f"(float[length] x) => (y) {{ {COUNT} {body} }}", **CONSTANTS)
    model = kiln.Model("model.onnx", runtime=cpu)
    assert len(model.descriptors) > 1 and "size." in str(model.outputs["y"].shape)
    for x in [normal(9), normal(30), -abs(normal(4)), np.float32([2])]:
        assert_same([model.run({"x": x})["y"]], expected({"x": x}))


def test_a_device_compiles_for_no_size(opencl, kiln_program):
    save_model(f"(float[length] x) => (y) {{ {COUNT} {BODIES['Compress']} }}", **CONSTANTS)
    model = kiln.Model("model.onnx", runtime=opencl)
    compiled = opencl.counters().compiled
    for x in [normal(9), normal(300), -abs(normal(4))]:
        assert_same([model.run({"x": opencl.upload(x)})["y"].numpy()], expected({"x": x}))
    assert opencl.counters().compiled == compiled
    assert any(
        "Compress" in node for launch in model.profile({"x": normal(8)}).launches for node in launch.nodes
    )
    assert "1 of 1" in kiln_program("selftest", "model.onnx", "--dim", "length=9", "--device", "opencl")


@pytest.mark.parametrize(
    "body",
    ["e = Neg (k) y = Slice (x, first, e)", "a = Compress (x, m) y = Add (a, x)"],
    ids=["below 0", "a 1"],
)
def test_a_size_that_no_name_can_stand_for_is_baked(cpu, body):
    save_model(f"(float[4] x) => (y) {{ {COUNT} {body} }}", **CONSTANTS)
    x = np.float32([-1, 5, -2, -3])
    assert_same([kiln.Model("model.onnx", runtime=cpu).run({"x": x})["y"]], expected({"x": x}))


def drawn(runtime, node, seed=1, x=None, runs=1):
    x = np.zeros((1, 100_000), "f4") if x is None else x
    save_model(f"(float[rows, n] x) => (y) {{ y = {node} }}")
    model = kiln.Model("model.onnx", runtime=runtime, seed=seed)
    assert list(model.inputs) == ["x"]
    return np.concatenate([model.run({"x": x})["y"] for _ in range(runs)])


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomNormalLike <mean = 2.0, scale = 3.0> (x)", 2, 3),
        ("RandomNormal <shape = [1, 100000]> ()", 0, 1),
        ("RandomUniformLike <low = 1.0, high = 4.0> (x)", 2.5, 0.75**0.5),
        ("RandomUniform <shape = [1, 100000], dtype = 10> ()", 0.5, 12**-0.5),
    ],
)
def test_random_numbers_have_their_distribution(runtime, node, mean, deviation):
    first, second = (drawn(runtime, node, runs=2).astype("f8") - mean) / deviation
    moments = [first.mean(), first.std() - 1, (first < 0).mean() - 0.5]
    correlations = [(first * second).mean(), (first[1:] * first[:-1]).mean()]
    np.testing.assert_allclose(moments + correlations, 0, atol=0.015)


def test_draws_follow_their_chances(cpu):
    chances = np.float32([0, 0.1, 0.3, 0.6])
    flips = drawn(cpu, "Bernoulli (x)", x=np.tile(chances, (50_000, 1)))
    with np.errstate(divide="ignore"):
        classes = drawn(cpu, "Multinomial <sample_size = 50000> (x)", x=np.log(chances[None]))
    for shares in [flips.mean(0), np.bincount(classes[0]) / 50_000]:
        assert shares[0] == 0
        np.testing.assert_allclose(shares, chances, atol=0.01)


def test_a_seed_repeats_the_numbers(cpu, opencl):
    plain, own = "RandomUniformLike (x)", "RandomUniformLike <seed = 5.0> (x)"
    np.testing.assert_array_equal(drawn(cpu, plain), drawn(opencl, plain))
    np.testing.assert_array_equal(drawn(cpu, own, None), drawn(cpu, own, None))
    for seeds in [(1, 2), (None, None)]:
        assert (drawn(cpu, plain, seeds[0]) != drawn(cpu, plain, seeds[1])).mean() > 0.99
    save_model("(float[n] x) => (y) { a = RandomNormalLike (x) b = RandomNormalLike (x) y = Sub (a, b) }")
    assert kiln.Model("model.onnx", runtime=cpu).run({"x": normal(100)})["y"].all()
