"""`kiln extract`, and `kiln prewarm` on a model."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_same, normal, reference, run_stages, save_model

PRODUCT = "com.example.Product"
LAYER = """
    p{i} = {product} (h{i}, w{i})
    a{i} = Add (p{i}, b{i})
    g{i} = Relu (a{i})
    q{i} = {product} (g{i}, w{i})
    r{i} = Add (q{i}, h{i})
    h{j} = LayerNormalization (r{i}, b{i})
"""


@pytest.fixture
def encoder(shell):
    return save_model(
        """(int64[batch, length] ids) => (float[] h2)
        <float[batch, length, 4] p0, float[batch, length, 4] q0,
         float[batch, length, 4] p1, float[batch, length, 4] q1> {
            shape = Shape (ids)
            length = Gather (shape, one)
            places = Range (zero, length, one)
            words = Gather (table, ids)
            positions = Gather (table, places)
            h0 = Add (words, positions)"""
        + LAYER.format(i=0, j=1, product=PRODUCT)
        + LAYER.format(i=1, j=2, product=PRODUCT)
        + "}",
        zero=0,
        one=1,
        table=normal(9, 4),
        w0=normal(4, 4),
        w1=-normal(4, 4),
        b0=normal(4),
        b1=-normal(4),
    )


DIMS = ["--dim", "batch=2", "--dim", "length=3"]


def extract(shell, *flags):
    return shell.json("kiln", "extract", "model.onnx", *flags)


def names(tensors):
    return [tensor["name"] for tensor in tensors]


@pytest.mark.parametrize("flags", [DIMS, DIMS[:2], []])
def test_a_runtime_can_run_the_model_from_the_stages(shell, encoder, flags):
    ids = np.array([[1, 8, 0], [4, 4, 2]])
    extraction = extract(shell, *flags, "--constants", "constants")
    assert [stage.get("subgraph") for stage in extraction["stages"]] == [0, *[None, 1, None, 2] * 2]
    outputs = run_stages(shell, encoder, extraction, [ids], {"batch": 2, "length": 3})
    assert_same(outputs, reference(encoder, [ids]))


def test_the_manifest_has_equal_subgraphs_once_and_the_rest_is_listed(shell, encoder):
    process = shell.run("kiln", "extract", "model.onnx", *DIMS)
    assert [graph["outputs"] for graph in json.loads(process.stdout)] == [["h0"], ["g0"], ["h1"]]
    assert process.stderr.splitlines() == [
        "subgraphs: 5 (3 distinct); nodes: 10 in subgraphs, 4 folded, 4 left out",
        "left out 4 com.example.Product: the op is not supported",
    ]
    assert shell.run("kiln", "extract", "model.onnx", *DIMS, "-o", "manifest.json").stdout == ""
    assert Path("manifest.json").read_text() == process.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--dim batch=1 --dim lenght=2", '"length"'),
        ("--dim batch", "such as batch=1"),
        ("--dim batch=-1", "such as batch=1"),
        ("--dim batch=1 --dim batch=2", "twice"),
        ("--dim batch=1 --dim length=10", 'cannot fold "positions"'),
        ("--dim batch=1 --dim length=2 --constants folder", "needs --json"),
        ("--dim batch=1 --dim length=2 --output model.onnx", "the model itself"),
    ],
)
def test_bad_flags_are_refused(shell, encoder, flags, words):
    assert words in shell.refusal(2, "kiln", "extract", "model.onnx", *flags.split())


def test_a_dim_may_be_a_sum_or_have_no_name(shell):
    save_model('(float[?, "2*past + 1"] x) => (float[] y) { y = Neg (x) }')
    assert extract(shell)["names"] == {"x.0": "x:0", "_2_past_plus_1": "2*past + 1"}
    assert extract(shell, "--dim", "x.0=4")["outputs"][0]["dims"] == [4, "_2_past_plus_1"]
    assert "twice" in shell.refusal(2, "kiln", "extract", "model.onnx", "--dim=x.0=1", "--dim=x:0=1")
    assert extract(shell, "--dim", "x:0=4", "--dim", "past=3")["outputs"][0]["dims"] == [4, 7]


@pytest.mark.parametrize(
    ("node", "dims"),
    [
        ("Det (m)", [4]),
        ("RandomNormalLike (x)", [1, 2, 5, 6]),
        ("MaxRoiPool <pooled_shape = [3, 1]> (x, boxes)", [7, 2, 3, 1]),
        ("Swish <gamma = 1.0> (x)", [1, 2, 5, 6]),
    ],
)
def test_shapes_pass_through_what_is_left_out(shell, node, dims):
    weights = {"m": normal(4, 7, 7), "boxes": normal(7, 5)}
    save_model(f"(float[1, 2, 5, 6] x) => (float[] y) {{ t = {node} y = Relu (t) }}", 29, **weights)
    assert extract(shell)["subgraphs"][0]["inputs"] == [{"name": "t", "dtype": "f32", "dims": dims}]


def test_shapes_come_from_value_info_where_there_is_no_rule(shell):
    body = "{ t = com.example.Op (x) u = Relu (t) y = Neg (u) }"
    save_model("(float[n] x) => (float[] y) " + body)
    process = shell.run("kiln", "extract", "model.onnx", "--dim", "n=2")
    assert json.loads(process.stdout) == []
    assert "left out 1 Neg, 1 Relu: shapes are unknown after the com.example.Op node" in process.stderr
    save_model("(float[n] x) => (float[] y) <float[n, 5] t> " + body)
    assert extract(shell, "--dim", "n=2")["subgraphs"][0]["inputs"][0]["dims"] == [2, 5]


@pytest.mark.parametrize(
    "body",
    [
        "c = Cast <to = 1> (w) y = com.example.Op (c, axis)",
        "n = Neg (w) c = Identity (n) y = com.example.Op (c, axis)",
        """t = If (yes) <then_branch = a () => (float[] c) { c = Identity (w) },
                         else_branch = b () => (float[] v) { v = Neg (w) }>
           c = Cast <to = 1> (t) y = com.example.Op (c, axis)""",
        """y = If (yes) <then_branch = a () => (float[3] u) { c = Cast <to = 1> (w)
                                                               u = com.example.Op (c, axis) },
                         else_branch = b () => (float[] v) { v = Neg (w) }>""",
        """c = Cast <to = 1> (w)
           y = If (x) <then_branch = a () => (float[3] u) { u = com.example.Op (c, axis) },
                       else_branch = b () => (float[3] v) { v = Neg (c) }>""",
    ],
)
def test_a_node_that_is_left_out_lists_its_inputs_by_the_names_that_it_reads(shell, body):
    w = normal(3)
    save_model(f"(bool x) => (float[] y) {{ {body} }}", w=w, axis=0, yes=True)
    (stage,) = [each for each in extract(shell, "--constants", "folder")["stages"] if "left_out" in each]
    inputs = {tensor["name"]: tensor for tensor in stage["inputs"]}
    assert set(inputs) - {"x"} == {"c", "axis"}
    assert_same([np.load(inputs["c"]["file"])], [-w if "n = Neg" in body else w])


def test_what_a_branch_reads_is_an_output_of_its_subgraph(shell):
    save_model(
        """(float[3] x, bool c) => (float[] y) {
            a = Neg (x)
            b = Abs (a)
            t = If (c) <then_branch = g () => (float[3] u) { u = Relu (a) },
                        else_branch = h () => (float[3] v) { v = Relu (x) }>
            y = Add (t, b)
        }"""
    )
    first, branch, last = extract(shell)["stages"]
    assert (names(first["outputs"]), last["ops"]) == (["a", "b"], ["Add"])
    assert sorted(names(branch["inputs"])) == ["a", "c", "x"]


def test_a_constant_that_grows_large_is_left_to_the_kernels(shell):
    text = "(float[n, 2] x) => (float[] y) { s = Shape (x) e = Expand (w, s) y = Add (x, e) }"
    save_model(text, w=normal(2))
    assert names(extract(shell, "--dim", "n=4")["stages"][0]["inputs"]) == ["x", "e"]
    assert names(extract(shell, "--dim", "n=1000000")["stages"][0]["inputs"]) == ["w", "x"]


@pytest.mark.parametrize("seed", range(20))
def test_subgraphs_of_a_random_graph_can_run_in_order_and_none_could_grow(shell, seed):
    generator = random.Random(seed)
    lines = [
        f"t{i} = {generator.choice(['Add', 'Add', 'Mul', PRODUCT])} "
        f"(t{generator.randrange(max(i - 6, 0), i)}, t{generator.randrange(i)})"
        for i in range(1, 40)
    ]
    outputs = ", ".join(f"float[2, 2] t{i}" for i in range(1, 40))
    save_model(f"(float[2, 2] t0) => ({outputs}) {{ {' '.join(lines)} }}")
    stages = extract(shell)["stages"]
    assert sum(len(stage["ops"]) for stage in stages) == len(lines)
    writers, ancestors = {}, []
    for index, stage in enumerate(stages):
        sources = {writers[name] for name in names(stage["inputs"]) if name != "t0"}
        indirect = set().union(*(ancestors[source] for source in sources))
        if "subgraph" in stage:
            assert PRODUCT not in stage["ops"]
            assert not any("subgraph" in stages[source] for source in sources - indirect)
        ancestors.append(sources | indirect)
        writers |= dict.fromkeys(names(stage["outputs"]), index)


@pytest.mark.parametrize("node", ["Gather (t, i)", "GatherND (t, i)", "OneHot (i, two, values)"])
def test_a_result_of_too_high_a_rank_leaves_out_only_its_node(shell, node):
    inputs = "float[2, 2, 2] x, int64[1, 1, 1, 1, 1, 1, 1, 1] i"
    save_model(f"({inputs}) => (float[] t, float[] y) {{ t = Neg (x) y = {node} }}", two=2, values=normal(2))
    taken, left = extract(shell)["stages"]
    assert (taken["subgraph"], taken["ops"]) == (0, ["Neg"])
    assert "over the limit of 8" in left["left_out"]


@pytest.mark.parametrize(
    ("operand", "outputs", "lengths"),
    [("weight", 1, [4095, 905]), ("scalar", 1, [5000]), ("scalar", 5000, [4096, 904])],
)
def test_a_subgraph_is_cut_at_the_limit_on_tensors(shell, operand, outputs, lengths):
    chain = " ".join(f"t{i + 1} = Add (t{i}, w{i})" for i in range(5000))
    results = ", ".join(f"float[] t{5000 - i}" for i in range(outputs))
    weights = {f"w{i}": normal(2) if operand == "weight" else np.float32(i) for i in range(5000)}
    save_model(f"(float[2] t0) => ({results}) {{ {chain} }}", **weights)
    stages = extract(shell)["stages"]
    assert [len(stage["ops"]) for stage in stages] == lengths
    assert f"t{lengths[0]}" in names(stages[0]["outputs"])


def test_a_subgraph_is_cut_at_the_limit_on_nodes(shell):
    terms = ", ".join(["t{i}"] * 4001)
    chain = " ".join(f"t{i + 1} = Sum ({terms.format(i=i)})" for i in range(26))
    save_model(f"(float[2] t0) => (float[] t26) {{ {chain} }}")
    assert [len(stage["ops"]) for stage in extract(shell)["stages"]] == [25, 1]


def test_a_deep_model_needs_no_recursion(shell):
    layers = (
        f"p{i} = {PRODUCT} (h{i}, h0) a{i} = Relu (p{i}) h{i + 1} = Add (a{i}, h{i})" for i in range(5_000)
    )
    products = ", ".join(f"float[2, 2] p{i}" for i in range(5_000))
    save_model(f"(float[2, 2] h0) => (float[] h5000) <{products}> {{ {' '.join(layers)} }}")
    process = shell.run("kiln", "extract", "model.onnx")
    assert process.stderr.startswith("subgraphs: 5000 (1 distinct)")


def test_prewarming_a_model_caches_its_manifest(shell, encoder):
    assert shell.json("kiln", "prewarm", "model.onnx", *DIMS)["compiled"] == 3
    extract(shell, *DIMS, "--output", "manifest.json")
    assert shell.run("kiln", "prewarm", "manifest.json", "--check").returncode == 0
    shell.json("kiln", "cache", "export", "model.kiln", "--manifest", "model.onnx", *DIMS)
    assert len(shell.json("kiln", "cache", "list", "model.kiln")) == 3
    assert (
        shell.run("kiln", "prewarm", "model.onnx", "--check", "--dim=batch=1", "--dim=length=3").returncode
        == 1
    )
    assert "needs a .onnx model" in shell.refusal(2, "kiln", "prewarm", "manifest.json", *DIMS)


def test_prewarming_does_not_pass_on_a_model_with_nothing_to_compile(shell):
    save_model("(float[2, 2] x) => (float[] y) { y = Det (x) }")
    assert "no supported subgraphs" in shell.refusal(2, "kiln", "prewarm", "model.onnx")
