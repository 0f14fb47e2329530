"""Models of which Kiln takes a part."""

import numpy as np
import onnx
import pytest
from provider_sessions import assert_runs, open_session
from small_models import Weights, model_of

draw = Weights()


def run_with_fallback(capfd, model, device, *input_sets):
    """Returns the log."""
    session = open_session(model, device, {}, log_level=1)
    for inputs in input_sets:
        assert_runs(session, model, inputs, 1e-4)
    return capfd.readouterr().err


def test_an_op_that_kiln_lacks_runs_between_its_subgraphs(device, capfd):
    text = """(float[batch, 512] x) => (float[batch, 512] y) {
        p = MatMul (x, w) m = Reshape (p, squares) [odd] d = Det (m) s = MatMul (d, v) r = MatMul (s, w)
        y = Add (r, p) }"""
    model = model_of(text, w=draw(512, 512, terms=512), v=draw(128, 512), squares=np.int64([0, 128, 2, 2]))
    log = run_with_fallback(capfd, model, device, {"x": draw(1, 512)}, {"x": draw(5, 512)})
    assert "subgraphs: 2" in log and 'Det node "odd": the op is not supported' in log
    with pytest.raises(Exception, match="fallback"):
        open_session(model, device, log_level=4)


@pytest.mark.parametrize(("device", "subgraphs"), [("cpu", 1), ("opencl", 0)])
def test_light_work_is_not_sent_to_a_device(device, subgraphs, capfd):
    model = model_of("(float[n, 2, 2] x) => (float[n] y) { d = Det (x) y = Relu (d) }")
    log = run_with_fallback(capfd, model, device, {"x": draw(9, 2, 2)})
    assert f"subgraphs: {subgraphs}" in log and ("would cost more than it saves" in log) == (subgraphs == 0)


@pytest.mark.parametrize(
    ("text", "more", "reason"),
    [
        (
            "(float[n] x, int64[2] s) => (y) { a = Exp (x) y = Reshape (a, s) }",
            {"s": [2, 3]},
            "for each value",
        ),
        ("(float[n] x) => (y) { a = Ceil (x) t = Cast <to = 8> (a) y = Cast <to = 1> (t) }", {}, "string"),
        ("(float[n] x, double[n] d) => (y, z) { y = Exp (x) z = Sqrt (d) }", {"d": np.ones(6)}, "f64"),
        (
            "(float[n] x) => (y) { a = Exp (x) s = SequenceConstruct (a) y = SequenceLength (s) }",
            {},
            "the op",
        ),
        ("(float[n] x, float[] r) => (y, z) { y = Exp (x) z = Neg (r) }", {"r": draw(2)}, "rank"),
    ],
)
def test_the_log_says_why_a_node_is_left(text, more, reason, capfd):
    inputs = {"x": draw(6)} | {name: np.asarray(value) for name, value in more.items()}
    log = run_with_fallback(capfd, model_of(text), "cpu", inputs)
    assert "subgraphs: 1" in log and reason in log.partition("It leaves")[2]


BRANCHES = """(float[n, 512] x, bool wide) => (float[n, 512] y) { a = MatMul (x, w)
    y = If (wide) <then_branch = g () => (float[n, 512] t) { t = MatMul (a, w) },
                   else_branch = h () => (float[n, 512] e) <float[1] own = {3}> { e = Add (a, own) }> }"""


def test_an_if_runs_by_its_branches_or_whole(device, capfd):
    model = model_of(BRANCHES, w=draw(512, 512, terms=512))
    input_sets = [{"x": draw(2, 512), "wide": np.array(wide)} for wide in (True, False)]
    assert "Kiln takes 1 of 1" in run_with_fallback(capfd, model, device, *input_sets)
    whole = open_session(model, device)
    for inputs in input_sets:
        assert_runs(whole, model, inputs)


def test_the_body_of_a_loop_runs_on_kiln(device, capfd):
    text = """(float[n, 512] x, int64 count) => (float[n, 512] y) {
        y = Loop (count, , x) <body = g (int64 i, bool go, float[n, 512] h)
            => (bool more, float[n, 512] next) {
            more = Identity (go) p = MatMul (h, w) next = Tanh (p) }> }"""
    model = model_of(text, w=draw(512, 512, terms=512))
    log = run_with_fallback(capfd, model, device, {"x": draw(2, 512), "count": np.array(3)})
    assert "subgraphs: 0" in log and ("subgraphs: 1" in log or "subgraphs: 2" in log)


def test_a_models_own_function_and_external_data_are_taken():
    function = (
        '<domain: "local", opset_import: ["" : 17]> Layer (a, b) => (c) { p = MatMul (a, b) c = Relu (p) }'
    )
    model = model_of("(float[n, 64] x) => (y) { y = local.Layer (x, w) }", functions=function, w=draw(64, 64))
    onnx.save(onnx.ModelProto.FromString(model.SerializeToString()), "model.onnx", save_as_external_data=True)
    assert_runs(open_session("model.onnx", "cpu"), model, {"x": draw(2, 64)})


@pytest.mark.parametrize(
    "text",
    [
        "(float[n, 2, 2] x) => (y) { y = Relu (x) unused = Exp (x) }",
        "(float[n, 2, 2] x) => (y) { y = Det (x) unused = Exp (x) }",
        "(float[n, 2, 2] x) => (y) <float[1] stale> { stale = Det (x) y = Relu (stale) }",
        """(float[n, 2, 2] x) => (y) <float[3] stale> {
            s = SequenceConstruct (x) stale = ConcatFromSequence <axis = 0> (s) y = Relu (stale) }""",
    ],
)
def test_unused_nodes_and_stale_shapes_do_no_harm(text, capfd):
    run_with_fallback(capfd, model_of(text), "cpu", {"x": draw(3, 2, 2)}, {"x": draw(1, 2, 2)})
