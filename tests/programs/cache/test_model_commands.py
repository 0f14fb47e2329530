"""The commands on whole models."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from small_models import Weights, assert_close, expected, model_of

X = Weights()(3, 24)
FILES = ["-i", "x.npy", "-o", "y.npy"]


def save(seed=0):
    draw = Weights(seed)
    model = model_of(
        """(float[batch, 24] x) => (float[batch, 8] y) {
            [first] p = MatMul (x, w) [active] a = Relu (p) [share] s = Softmax (a) [last] y = MatMul (s, v)
        }""",
        w=draw(24, 40),
        v=draw(40, 8),
    )
    onnx.save(model, "model.onnx")
    return model


@pytest.fixture(autouse=True)
def model(app):
    np.save("x.npy", X)
    return save()


@pytest.mark.parametrize("options", [[], ["--dim", "batch=3", "--precision", "f16"]])
def test_a_bundle_serves_the_model_even_with_other_weights(app, options):
    assert app.kiln("prewarm", "model.onnx", *options)["descriptors"] == 1
    app.kiln("cache", "export", "app.kiln", "--manifest", "model.onnx", *options)
    retrained = save(seed=1)
    device = {"KILN_CACHE": "new.db", "KILN_SYSTEM_CACHE": "app.kiln", "KILN_NO_COMPILE": 1}
    assert app.kiln("run", "model.onnx", *FILES, *options, **device)["compiled"] == 0
    assert_close({"y": np.load("y.npy")}, expected(retrained, {"x": X}), 1e-2 if options else 1e-5)


def test_a_server_compiles_the_model(app, fleet):
    result = app.kiln("run", "model.onnx", *FILES, "--dim", "batch=3", **fleet.device(fleet.serve().url))
    assert result["compiled"] == 0 and result["remote_hits"] > 0


def test_bench_times_only_a_right_result(app):
    result = app.kiln("bench", "model.onnx", "--dim", "batch=3")
    assert result["launches"] == 3 and 0 < result["us"] < 1000 * result["first_ms"]
    assert "pass --dim batch=N" in app.kiln("bench", "model.onnx", status=2)["stderr"]
    wrong = app.kiln(
        "bench", "model.onnx", "--dim", "batch=3", FAULT_KERNELS="idle:", KILN_CACHE="b.db", status=1
    )
    assert 'the output "y" is wrong' in wrong["stderr"]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_profile_names_the_nodes(app, device):
    for source in (["--dim", "batch=3"], FILES[:2]):
        result = app.kiln("profile", "model.onnx", *source, "--trace", "t.json", KILN_DEVICE=device)
        nodes = [launch["nodes"] for launch in result["launches"]]
        assert nodes == [["first", "active"], ["share"], ["last"]]
        assert result["launches"][2]["operations"] == 2 * 3 * 40 * 8
        assert json.loads(Path("t.json").read_text())["traceEvents"][-1]["args"]["nodes"] == ["last"]


def test_the_selftest_names_the_first_layer_that_differs(app):
    assert app.kiln("selftest", "model.onnx", "--dim", "batch=32")["passed"] == 1
    broken = {"FAULT_KERNELS": "idle:softmax_", "KILN_CACHE": "other.db"}
    (case,) = app.kiln("selftest", "model.onnx", "--dim", "batch=32", status=1, **broken)["cases"]
    assert 'the first layer to differ is the softmax of "share"' in case["error"]


def test_a_tuned_model_runs_from_the_cache(app, model):
    (result,) = app.kiln("tune", "model.onnx", "--dim", "batch=3", "--budget", 0.001)["results"]
    assert result["status"] in ("tuned", "default")
    assert app.kiln("run", "model.onnx", *FILES)["compiled"] == 0
    assert_close({"y": np.load("y.npy")}, expected(model, {"x": X}))


def test_gen_kernel_prints_the_kernels(app):
    process = app.start(
        "model.onnx", "--dim", "batch=3", "--precision", "f16", "--check", program="gen-kernel"
    )
    source, errors = process.communicate()
    assert process.returncode == 0, errors
    assert "void matmul_" in source and "half" in source


def test_a_model_whose_kernels_depend_on_its_inputs_is_recorded_instead(app):
    onnx.save(model_of("(float[] x) => (float[] y) { y = Softmax (x) }"), "model.onnx")
    assert "its kernels depend on its inputs" in app.kiln("prewarm", "model.onnx", status=2)["stderr"]
    app.kiln("run", "model.onnx", *FILES, KILN_DEVICE="cpu", KILN_RECORD="ops.jsonl")
    app.kiln("prewarm", "ops.jsonl")
    assert app.kiln("run", "model.onnx", *FILES)["compiled"] == 0


def test_a_model_that_needs_numbers_is_taken_whole_or_not_at_all(app):
    text = """(float[1, 2, h] x) => (float[] y) {
        r = Relu (x) y = Conv <strides = [2], auto_pad = "SAME_UPPER"> (r, w) }"""
    onnx.save(model_of(text, w=Weights()(3, 2, 3)), "model.onnx")
    for command in ("prewarm", "selftest"):
        assert "--dim h=N" in app.kiln(command, "model.onnx", status=2)["stderr"]
    assert app.kiln("selftest", "model.onnx", "--dim", "h=8")["passed"] == 1
    failed = app.kiln("selftest", "model.onnx", "--dim", "h=8", FAULT_KERNELS="idle:conv", status=1)
    assert "conv" in failed["cases"][0]["error"]


def test_prewarming_with_all_dims_stores_the_plan_of_a_hot_size(app):
    text = """(float[seq, 4] x) => (float[seq, 4] y) {
        s = Shape (x) n = Gather (s, zero) r = Range (zero, n, one) p = Gather (places, r) y = Add (x, p) }"""
    onnx.save(model_of(text, places=Weights()(32, 4), zero=np.int64(0), one=np.int64(1)), "model.onnx")
    np.save("x.npy", Weights()(8, 4))
    app.kiln("run", "model.onnx", *FILES, KILN_DEVICE="cpu", KILN_RECORD="named.jsonl")
    Path("hot.json").write_text(Path("named.jsonl").read_text().replace('"seq"', "8").replace('"n0"', "8"))
    app.kiln("prewarm", "model.onnx", "--dim", "seq=8")
    assert app.kiln("prewarm", "hot.json")["compiled"] == 0


def test_a_deep_model_is_tuned_on_its_own_weights(app):
    layers = " ".join(f"p{i} = MatMul (h{i}, w) h{i + 1} = Sin (p{i})" for i in range(12))
    mean = "n = Shape <end = 1> (h0) c = Cast <to = 1> (n) y = Div (h12, c)"
    text = f"(float[batch, 24] h0) => (float[batch, 24] y) {{ {layers} {mean} }}"
    onnx.save(model_of(text, w=Weights()(24, 24, terms=24)), "model.onnx")
    (result,) = app.kiln("tune", "model.onnx", "--dim", "batch=3", "--budget", 0.001)["results"]
    assert result["status"] in ("tuned", "default")
