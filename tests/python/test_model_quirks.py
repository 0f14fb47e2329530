"""Models as exporters write them."""

import kiln
import numpy as np
import onnx
import pytest
from small_models import Weights, assert_close, convolutional, expected, images, model_of

X = Weights()(2, 3)


@pytest.fixture
def check(cpu):
    def run(model, *cases, tolerance=1e-5):
        loaded = kiln.Model(model.SerializeToString(), runtime=cpu)
        for inputs in cases:
            assert_close(loaded.run(inputs), expected(model, inputs), tolerance)
        return loaded

    return run


def test_nodes_may_come_in_any_order(check):
    model = convolutional()
    model.graph.node.reverse()
    check(model, images(2))


FUNCTIONS = """
    <domain: "local", opset_import: ["" : 17]>
    Leaky <slope: float = 0.5> (a, limit) => (b, same) {
        t = LeakyRelu <alpha: float = @slope> (a)
        b = Clip (t, "", limit)
        same = Identity (a)
    }
    <domain: "local", opset_import: ["" : 17, "local" : 1]>
    Twice <outer> (a) => (c) {
        t, unused = local.Leaky <slope: float = @outer> (a)
        c, also = local.Leaky (t)
    }
"""


def test_its_own_functions_are_expanded(cpu):
    body = "{ t = local.Twice <outer = 0.25> (x) y, z = local.Leaky (t, top) }"
    model = model_of(f"(float[n, 3] x) => (float[] y, float[] z) {body}", 17, FUNCTIONS, top=np.float32(0.2))
    z = np.where(X < 0, X / 8, X)
    outputs = kiln.Model(model.SerializeToString(), runtime=cpu).run({"x": X})
    assert_close(outputs, {"y": np.minimum(np.where(z < 0, z / 2, z), np.float32(0.2)), "z": z})


@pytest.mark.parametrize(("last", "words"), [("F0", "more than 32 deep"), ("F30", "over the limit")])
def test_functions_that_never_end_are_refused(cpu, last, words):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    callees = [f"F{i + 1}" for i in range(29)] + [last]
    functions = "".join(
        f"{header} F{i} (a) => (c) {{ b = local.{callee} (a) c = local.{callee} (b) }}"
        for i, callee in enumerate(callees)
    )
    model = model_of("(float x) => (float y) { y = local.F0 (x) }", 17, functions)
    with pytest.raises(kiln.InvalidArgumentError, match=words):
        kiln.Model(model.SerializeToString(), runtime=cpu)


def test_an_if_on_an_input_takes_either_branch(runtime):
    w = Weights()(160, 160)
    model = model_of(
        """(float[n, 160] x, int64 rate) => (float[] y) {
            is_fast = Equal (rate, fast)
            y = If (is_fast) <then_branch = a () => (float[] u) { u = MatMul (x, w) },
                              else_branch = b () => (float[] v) { v = Gemm <transB = 1, alpha = 2.0> (w, x) }>
        }""",
        fast=16000,
        w=w,
    )
    loaded = kiln.Model(model.SerializeToString(), runtime=runtime)
    assert loaded.descriptors == []
    for rate, rows in [(16000, 2), (8000, 2), (16000, 5), (8000, 1)]:
        inputs = {"x": w[:rows], "rate": np.array(rate)}
        assert_close(loaded.run(inputs), expected(model, inputs))
        on_device = loaded.run({name: runtime.upload(array) for name, array in inputs.items()})
        assert_close({"y": on_device["y"].numpy()}, expected(model, inputs))


def test_one_name_may_stand_for_two_lengths(check):
    model = model_of(
        "(float[n, length] a, float[n, length] b) => (float[] y) { t = Transpose (a) y = MatMul (t, b) }"
    )
    draw = Weights()
    check(model, *({"a": draw(2, i), "b": draw(2, j)} for i, j in [(3, 3), (3, 5), (4, 2), (6, 6)]))


def test_a_model_that_is_wrong_with_one_name_for_two_lengths_still_loads(check):
    model = model_of(
        """(float[length] past, float[length] mask) => (float[] y) {
            all = Concat <axis = 0> (past, one) y = Mul (all, mask) }""",
        one=np.float32([1]),
    )
    check(model, {"past": X[0], "mask": X.ravel()[:4]})


def test_an_input_may_declare_no_rank(check):
    model = model_of("(float[] x) => (float[] y) { y = Softmax (x) }")
    assert check(model, {"x": X}, {"x": X[0]}).inputs == {"x": None}


def test_f64_on_constants_is_exact_and_between_floats_is_f32(check):
    model = model_of(
        """(float[n, 3] x) => (float[] y, int64[] whole) {
            count = Size (x) real = Cast <to = 11> (count) root = Sqrt (real)
            wide = Cast <to = 11> (x) third = Reciprocal (three) scaled = Mul (wide, third)
            quotient = Div (scaled, root) y = Cast <to = 1> (quotient)
            big = Add (large, three) whole = Cast <to = 7> (big)
        }""",
        three=3.0,
        large=2.0**40,
    )
    loaded = check(model, {"x": X}, {"x": X[:1]}, tolerance=1e-6)
    assert loaded.run({"x": X})["whole"] == 2**40 + 3


@pytest.mark.parametrize(
    "text",
    [
        "(double[3] x) => (double[3] y) { y = Add (x, x) }",
        "(float[3] x) => (double[3] y) { t = Cast <to = 11> (x) y = Sqrt (t) }",
        "(int64[3] x) => (int64[3] y) { t = Cast <to = 11> (x) r = Sqrt (t) y = Cast <to = 7> (r) }",
    ],
)
def test_f64_whose_precision_would_show_is_refused(cpu, text):
    with pytest.raises(kiln.UnsupportedError, match="f64"):
        kiln.Model(model_of(text).SerializeToString(), runtime=cpu)


def test_a_dims_name_need_not_be_utf8_and_a_path_does_not_end_at_a_nul(cpu, tmp_path):
    content = model_of("(float[] x) => (float[QQQQ] y) { y = Neg (x) }").SerializeToString()
    (tmp_path / "model.onnx").write_bytes(content.replace(b"QQQQ", b"Q\xff\xfeQ"))
    assert kiln.Model(tmp_path / "model.onnx", runtime=cpu).outputs["y"].shape == (r"Q\xff\xfeQ",)
    with pytest.raises(kiln.InvalidArgumentError, match="NUL"):
        kiln.Model(f"{tmp_path}/model.onnx\0x", runtime=cpu)


def test_graphs_that_are_nested_very_deep_are_refused(cpu):
    model = onnx.ModelProto(opset_import=[onnx.helper.make_opsetid("", 17)])
    graph = model.graph
    for _ in range(40):
        node = graph.node.add(op_type="If", input=["c"], output=["y"])
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
    with pytest.raises(kiln.InvalidArgumentError, match="nested"):
        kiln.Model(model.SerializeToString(), runtime=cpu)
