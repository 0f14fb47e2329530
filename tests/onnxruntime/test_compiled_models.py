"""Models with EPContext nodes."""

import subprocess
from pathlib import Path

import kiln.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
from provider_sessions import NO_FALLBACK, X, assert_runs, dense, in_own_process, open_session
from small_models import Weights, model_of
from test_fallback import BRANCHES

BUILD = Path(__file__).parents[2] / "build"
WRITES = {"ep.context_enable": "1", "ep.context_file_path": "compiled.onnx"}
ALONE = {"use_disk_cache": False, "may_compile": False}


def write(model, device="opencl", config=NO_FALLBACK, **settings):
    assert open_session(model, device, config | WRITES, log_level=3, **settings)
    return onnx.load("compiled.onnx")


def test_it_starts_with_no_cache_and_no_compile(device):
    assert [node.op_type for node in write(dense(), device, precision="f16").graph.node] == ["EPContext"]
    for runs_on in {device, "cpu"}:
        assert_runs(open_session("compiled.onnx", runs_on, **ALONE), dense(), X, 1e-2)


def test_the_model_compiler_writes_one_with_external_weights():
    options = onnxruntime.SessionOptions()
    kiln.onnxruntime.add_provider(options, device="opencl")
    compiler = onnxruntime.ModelCompiler(
        options,
        dense().SerializeToString(),
        external_initializers_file_path="weights.bin",
        external_initializers_size_threshold=64,
    )
    compiler.compile_to_file("compiled.onnx")
    assert Path("weights.bin").stat().st_size > 4000
    assert_runs(open_session("compiled.onnx", "opencl", **ALONE), dense(), X)


def test_it_may_hold_other_nodes():
    text = "(float[n, 2, 2] x) => (float[n] y) { p = MatMul (x, w) d = Det (p) y = Exp (d) }"
    model = model_of(text, w=Weights()(2, 2))
    assert [node.op_type for node in write(model, "cpu", {}).graph.node] == ["EPContext", "Det", "EPContext"]
    assert_runs(open_session("compiled.onnx", "cpu", {}), model, {"x": Weights()(3, 2, 2)})


@pytest.mark.xfail(
    onnxruntime.__version__.startswith("1.24."),
    reason="it writes branches' initializers wrongly",
    strict=True,
)
@pytest.mark.parametrize("config", [{}, NO_FALLBACK], ids=["left", "taken"])
def test_it_may_hold_branches(config):
    text = (
        BRANCHES.replace("a = MatMul (x, w)", "e = Erf (x) a = Tanh (e)")
        .replace("e = Add", "f = Add")
        .replace("512] e)", "512] f)")
    )
    model = model_of(text, w=Weights()(512, 512, terms=512))
    assert len(write(model, "cpu", config).graph.node) == (1 if config else 3)
    session = open_session("compiled.onnx", "cpu", config)
    for wide in (True, False):
        assert_runs(session, model, {"x": Weights()(2, 512), "wide": np.array(wide)})


def test_under_another_driver_it_rebuilds_unless_compiling_is_off():
    write(dense())
    script = """
        try:
            open_session("compiled.onnx", "opencl", log_level=4, may_compile=False)
        except Exception as error:
            print(error)
        assert_runs(open_session("compiled.onnx", "opencl"), dense(), X)
    """
    done = in_own_process(script, LD_PRELOAD=str(BUILD / "tests/libfault-layer.so"), FAULT_DRIVER="next")
    assert done.returncode == 0 and "compiling is turned off" in done.stdout, done.stderr


def test_its_kernels_must_bear_a_trusted_signature():
    for name in ("ours", "theirs"):
        subprocess.run([BUILD / "tools/kiln", "keygen", "--output", name], check=True, capture_output=True)
    for key in (None, "theirs.key"):
        write(dense(), sign_key=key)
        with pytest.raises(Exception, match="compiling is turned off"):
            open_session("compiled.onnx", "opencl", log_level=4, trust_keys=["ours.pub"], **ALONE)
        Path("compiled.onnx").unlink()
    write(dense(), sign_key="ours.key")
    assert_runs(open_session("compiled.onnx", "opencl", trust_keys=["ours.pub"], **ALONE), dense(), X)


def test_damage_is_named():
    compiled = write(dense())
    (content,) = [each for each in compiled.graph.node[0].attribute if each.name == "ep_cache_context"]
    whole = content.s
    for content.s in [whole[:-1], whole[:99] + b"?" + whole[100:], b""]:
        with pytest.raises(Exception, match="is damaged"):
            open_session(compiled, "opencl", log_level=4)
    content.s = whole
    compiled.graph.node[0].input.pop()
    with pytest.raises(Exception, match="not those that it was compiled with"):
        open_session(compiled, "opencl", log_level=4)


def test_writing_one_needs_a_cache():
    with pytest.raises(Exception, match="made from the cache"):
        write(dense(), use_disk_cache=False)
