"""Small models that ask for much, or that ONNX's own library cannot cope with."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_same, normal, run, save_model

HUGE = 2**34
NUMBERS = {"zero": 0, "one": 1, "end": HUGE, "huge": [HUGE], "ones": [1]}


def extract_in_little_memory(shell, status=0):
    process = subprocess.run(
        [shell.kiln, "extract", "model.onnx", "--json"],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20)),
    )
    assert process.returncode == status, process.stderr
    return json.loads(process.stdout)["stages"] if status == 0 else process.stderr.decode()


HUGE_VALUES = [
    "t = ConstantOfShape <value = int64[1] {1}> (huge)",
    "t = Range (zero, end, one)",
    "t = Expand (one, huge)",
    "t0 = Identity (ones) "
    + " ".join(f"t{i + 1} = Concat <axis = 0> (t{i}, t{i})" for i in range(34))
    + " t = Identity (t34)",
]


@pytest.mark.parametrize("making", HUGE_VALUES, ids=["fill", "range", "expand", "doubling"])
def test_a_huge_constant_is_left_to_the_kernels_although_its_result_is_small(shell, making):
    body = f"{making} m = ReduceMax (t) y = Add (x, m) z = Tile (x, m)"
    save_model(f"(int64[3] x) => (int64[] y, int64[] z) {{ {body} }}", **NUMBERS)
    computed, left_out = extract_in_little_memory(shell)
    assert computed["ops"][-2:] == ["ReduceMax", "Add"]
    assert "not known until the model runs" in left_out["left_out"]


def test_a_huge_mask_takes_no_table(shell):
    save_model(f"(bool[1, {HUGE}] x) => (bool[] y) {{ y = Trilu (x) }}")
    assert [tensor["name"] for tensor in extract_in_little_memory(shell)[0]["inputs"]] == ["x"]


def test_a_long_range_is_right(shell):
    body = "r = Range (start, end, step) a = ReduceMin (r) b = ReduceMax (r) y = Concat <axis = 0> (a, b)"
    save_model(
        f"() => (int32[] y) {{ {body} }}", start=np.int32(7), end=np.int32(-(2**26)), step=np.int32(-3)
    )
    assert_same(run(shell, []), [np.int32([range(7, -(2**26), -3)[-1], 7])])


def test_weights_fold_whatever_their_size(shell):
    save_model(
        "(float[4096, 1024] x) => (float[] y) { t = Transpose (w) y = Add (x, t) }", w=normal(1024, 4096)
    )
    assert [stage["ops"] for stage in extract_in_little_memory(shell)] == [["Add"]]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Range (half, far, half)", "more than 16777216 floats"),
        ("t = ConstantOfShape <value = double[1] {1}> (huge) y = Cast <to = 1> (t)", "not known until"),
        ("t = Tile (ones, nine) y = Expand (x, t)", "rank 9 is over the limit of 8"),
        (f"y = Concat <axis = 0> ({', '.join(['x'] * 4097)})", "more inputs than 4096"),
    ],
    ids=["range", "f64", "rank", "inputs"],
)
def test_a_node_past_a_limit_is_left_out(shell, body, words):
    others = {"half": np.float32(0.5), "far": np.float32(1e12), "nine": [9]}
    save_model(f"(float[3] x) => (float[] y) {{ {body} }}", **NUMBERS, **others)
    assert words in extract_in_little_memory(shell)[0]["left_out"]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("t = Concat <axis = 0> (huge, huge) y = ConstantOfShape (t)", "63 bits"),
        ("y = Range (zero, x, one)", "one dtype"),
    ],
)
def test_a_node_that_cannot_be_is_refused(shell, body, words):
    save_model(f"(float x) => (float[] y) {{ {body} }}", **NUMBERS)
    assert words in extract_in_little_memory(shell, status=2)


@pytest.mark.parametrize("node", ["GatherND <batch_dims = -9> (text, text)", "ConstantOfShape (list)"])
def test_a_node_that_breaks_onnxs_inference_stops_only_its_own_shapes(shell, node):
    body = f"t = {node} y = Relu (t) u = RandomNormalLike (x) z = Relu (u)"
    save_model(
        f"(float[2, 2] x, string[2, 2] text, string[{HUGE}] list) => (float[] y, float[] z) {{ {body} }}", 17
    )
    _, after_broken, _, after_sound = extract_in_little_memory(shell)
    assert "ONNX's shape inference broke down on it" in after_broken["left_out"]
    assert after_sound["outputs"][0]["dims"] == [2, 2]


@pytest.mark.parametrize(
    ("first", "second"), [(b"\xff" * 6, b"\xfe" * 6), (b'*/"\n\\\n', b"../x/y")], ids=["not UTF-8", "signs"]
)
def test_names_may_hold_any_bytes(shell, first, second):
    body = "name_2 = Neg (w) y = Sub (name_1, name_2)"
    model = save_model(f"(float[name_1] name_1) => (float[] y) {{ {body} }}", w=normal(3))
    Path("model.onnx").write_bytes(
        model.SerializeToString().replace(b"name_1", first).replace(b"name_2", second)
    )
    assert_same(run(shell, [normal(3)], device="opencl"), [2 * normal(3)])
    shell.json("kiln", "extract", "model.onnx", "--constants", "folder")
    assert [path.name for path in Path("folder").iterdir()] == ["0.npy"]
