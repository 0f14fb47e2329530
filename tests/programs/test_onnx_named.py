"""Models whose named dims stay named."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, evaluate, file_flags, normal, reference, run, run_stages, save_model

NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "minus": -1, "minus2": -2}
LISTS = {f"{name}_": [number] for name, number in NUMBERS.items()}
CONSTANTS = (
    NUMBERS
    | LISTS
    | {"end_": [2**63 - 1], "start_": [-(2**63)], "pairs": [-1, 2], "zeros": [0, 0], "table": normal(9, 4)}
    | {"fzero": np.float32(0), "fone": np.float32(1), "half": np.float32(0.5)}
    | {"doubling": np.float32([1, 2, 1]), "stretching": np.float32([1, 1.5, 1]), "gamma": normal(4)}
)
EXTENTS = """
    shape = Shape (x)
    n = Gather (shape, zero)
    m = Gather (shape, one)
    n_ = Unsqueeze (n, zero_)
    m_ = Slice (shape, one_, two_)
"""


def model_of(body, inputs="float[n, m, 4] x"):
    """Every tensor whose name starts with y is an output."""
    model = save_model(f"({inputs}) => () {{ {EXTENTS} {body} }}", **CONSTANTS)
    written = [name for node in model.graph.node for name in node.output]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in written if name.startswith("y"))
    onnx.save(model, "model.onnx")
    return model


def check_run(shell, model, inputs, device="cpu"):
    """Gives what `kiln run` printed."""
    count = len(model.graph.output)
    process = shell.run("kiln", "run", "model.onnx", "--device", device, *file_flags(inputs, count))
    assert process.returncode == 0, process.stderr
    assert_same([np.load(f"out{i}.npy") for i in range(count)], reference(model, inputs))
    return process.stderr


def extract(shell, *flags):
    return shell.json("kiln", "extract", "model.onnx", *flags)


ANY_SIZES = [(2, 5), (1, 1), (7, 2), (0, 3), (3, 0)]
CASES = {
    "arithmetic": """
        d = Sub (n, m) y0 = Div (d, two) y1 = Div (d, minus2) y2 = Mod (d, three) y3 = Mod (m, three)
        y4 = Abs (d) y5 = Max (d, one) y6 = Min (shape, m) y7 = ReduceProd (shape) y8 = Size (x)
        y10 = ReduceMax (shape) y11 = Cast <to = 6> (shape) y12 = Sign (d) y13 = Clip (d, minus, two)
        y9 = Neg (shape) short = Sub (three, y3) y14 = Mod (short, three) y15 = Mod (y9, three_)
        y16 = Mod (d, minus2) y17 = Mod <fmod = 1> (d, three) next = Add (m, one) y18 = Mod (n, next)""",
    "logic": """
        y0 = Equal (n, one) y1 = LessOrEqual (n, m) y2 = Xor (y0, y1) y3 = Where (y2, shape, two)
        y4 = Cast <to = 9> (m) y5 = Not (y4) y6 = Greater (shape, two) y7 = Cast <to = 7> (y6)""",
    "moved shapes": """
        twice = Tile (shape, two_) grid = Reshape (twice, pairs) y0 = Transpose (grid)
        y1 = Slice (shape, minus_, start_, zero_, minus_) y2, y3 = Split <num_outputs = 2> (shape)
        y4 = Add (grid, pairs) y5 = Gather (shape, pairs)""",
    "extents as data": """
        f = Cast <to = 1> (m) root = Sqrt (f) y0 = Mul (x, root) y1 = Gather (table, shape)""",
    "ranges": """
        y0 = Range (zero, m, one) y1 = Range (n, m, two) y2 = Range (m, minus, minus2)
        f = Cast <to = 1> (m) y3 = Range (fone, f, fone) next = Add (n, one) y4 = Range (n, next, one)""",
    "masks": """
        square = Concat <axis = 0> (m_, m_) ones = ConstantOfShape <value = float[1] {1}> (square)
        y0 = Trilu <upper = 0> (ones, n) wanted = Concat <axis = 0> (n_, minus_, m_)
        rank = Shape (wanted) kept = ConstantOfShape <value = int64[1] {1}> (rank) open = Mul (kept, minus)
        is_open = Equal (wanted, open) target = Where (is_open, kept, wanted) y1 = Expand (y0, target)""",
    "slices": """
        y0 = Slice (table, zero_, m_) y1 = Slice (x, n_, end_, one_) y2 = Slice (x, minus_, end_, one_)
        last = Sub (m_, one_) y3 = Slice (x, zero_, last, one_, two_) repeats = Concat <axis = 0> (m_, two_)
        y4 = Tile (table, repeats) both = Concat <axis = 0> (x, x) sizes = Concat <axis = 0> (n_, n_)
        y5, y6 = Split (both, sizes)""",
    "pads": """
        d = Sub (n_, m_) pads = Concat <axis = 0> (m_, d, zero_, one_, zero_, n_) y = Pad (x, pads, half)""",
    "upsampling": 'y0 = Resize (x, "", doubling) y1 = Resize <mode = "linear"> (x, "", stretching)',
}


@pytest.mark.parametrize("case", CASES)
def test_one_form_serves_every_size(shell, case):
    model = model_of(CASES[case])
    # ONNX's evaluator cannot crop or resize nothing.
    sizes = {"pads": [(2, 2), (5, 1), (3, 0)], "upsampling": ANY_SIZES[:3]}.get(case, ANY_SIZES)
    for n, m in sizes:
        assert "baked" not in check_run(shell, model, [normal(n, m, 4)])


def test_a_pad_that_turns_out_negative_crops(shell):
    model_of("d = Sub (n_, m_) pads = Concat <axis = 0> (d, one_) y = Pad (x, pads, half, one_)")
    x = normal(2, 5, 4)
    assert_same(run(shell, [x]), [np.pad(x[:, 3:], [(0, 0), (0, 1), (0, 0)], constant_values=0.5)])


HEADS = """
    places = Range (zero, m, one)
    positions = Gather (table, places)
    sum = Add (x, positions)
    target = Concat <axis = 0> (n_, m_, minus_, two_)
    heads = Reshape (sum, target)
    f = Cast <to = 1> (m)
    y = Mul (heads, f)
"""


def test_another_size_compiles_nothing(shell):
    model = model_of(HEADS)
    assert " 0 compiled" not in check_run(shell, model, [normal(2, 5, 4)], "opencl")
    assert " 0 compiled" in check_run(shell, model, [normal(1, 9, 4)], "opencl")


def test_a_run_after_prewarming_compiles_nothing(shell):
    model = model_of("y0 = Neg (x) y1 = Identity (shape)")
    shell.json("kiln", "prewarm", "model.onnx")
    assert " 0 compiled" in check_run(shell, model, [normal(3, 2, 4)], "opencl")
    shell.json("kiln", "cache", "export", "model.kiln", "--manifest", "model.onnx")
    assert len(shell.json("kiln", "cache", "list", "model.kiln")) == 1


def test_a_run_finds_what_was_prewarmed_with_the_same_dim(shell):
    model = model_of("y0 = Neg (x)")
    shell.json("kiln", "prewarm", "model.onnx", "--dim", "n=3")
    flags = ["run", "model.onnx", *file_flags([inputs := normal(3, 2, 4)], 1), "--dim"]
    assert shell.json("kiln", *flags, "n=3", KILN_NO_COMPILE="1")["compiled"] == 0
    assert_same([np.load("out0.npy")], reference(model, [inputs]))
    assert "must be f32[4, m, 4]" in shell.refusal(2, "kiln", *flags, "n=4")


def test_stages_show_formulas_and_serve_every_size(shell):
    model = model_of(
        """rows = Flatten <axis = 2> (x) turned = Transpose (table)
        product = com.example.Product (rows, turned)
        target = Concat <axis = 0> (n_, m_, minus_) back = Reshape (product, target) y0 = Relu (back)
        y1 = com.example.Product (shape, shape) y2 = Mul (n_, m_)"""
    )
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("product", 1, ["m*n", 9]))
    model.graph.output[1].CopyFrom(onnx.helper.make_tensor_value_info("y1", 7, []))
    onnx.save(model, "model.onnx")
    extraction = extract(shell, "--constants", "constants")
    _, product, last, total = extraction["stages"]
    assert product["outputs"][0]["dims"] == ["m*n", 9]
    assert [(tensor["source"], tensor["dims"]) for tensor in last["inputs"]] == [
        ("computed", ["m*n", 9]),
        ("empty", ["m", 0]),
        ("empty", ["n", 0]),
    ]
    assert total["inputs"][0]["elements"] == ["n", "m", 4]
    assert [condition["holds"] for condition in extraction["conditions"]] == ["1 <= m"]
    for n, m in ANY_SIZES[:2]:
        inputs = [normal(n, m, 4)]
        assert_same(run_stages(shell, model, extraction, inputs, {"n": n, "m": m}), reference(model, inputs))


@pytest.mark.parametrize(
    "node",
    [
        "Conv <strides = [2, 3], pads = [1, 0, 1, 2], dilations = [1, 2]> (x, w)",
        'Conv <auto_pad = "SAME_UPPER"> (x, w)',
        "ConvTranspose <strides = [2, 3], pads = [1, 0, 1, 2], output_padding = [1, 0]> (x, w)",
        "MaxPool <kernel_shape = [3, 2], strides = [2, 3], ceil_mode = 1> (x)",
        "AveragePool <kernel_shape = [3, 3], strides = [2, 1], pads = [1, 1, 1, 1]> (x)",
        'Resize <mode = "cubic"> (x, "", scales)',
        "MatMul (x, turned)",
        'Einsum <equation = "ncij,ncjk->nik"> (x, turned)',
        "RandomNormalLike (x)",
    ],
)
def test_formulas_pass_through_windows_and_what_is_left_out(shell, node):
    model = save_model(
        f"(float[n, 2, h, v] x) => (float[] y) {{ turned = Transpose <perm = [0, 1, 3, 2]> (x) y = {node} }}",
        w=normal(2, 2, 3, 3),
        scales=np.float32([1, 1, 2, 0.5]),
    )
    dims = extract(shell)["outputs"][0]["dims"]
    for n, h, v in [(1, 3, 4), (2, 6, 5), (1, 7, 6)]:
        expected = reference(model, [normal(n, 2, h, v)])[0].shape
        assert tuple(evaluate(dim, {"n": n, "h": h, "v": v}) for dim in dims) == expected


@pytest.mark.parametrize(
    "body",
    [
        'pads = Concat <axis = 0> (m_, zero_) y = Pad <mode = "edge"> (x, pads, "", two_)',
        "t = Transpose <perm = [0, 2, 1]> (x)\n"
        'y = MaxPool <kernel_shape = [2], strides = [2], auto_pad = "SAME_UPPER"> (t)',
        "y = Range (zero, three, m)",
        "column = ReduceMax (x, zero_) y = Squeeze (column)",
        "values = Gather (gamma, pairs) y = OneHot (zeros, m, values)",
        "f = Cast <to = 1> (m_) h = Mul (f, half) end = Cast <to = 7> (h) y = Slice (x, zero_, end, one_)",
        """single = Equal (m, one) y = If (single) <then_branch = a () => (float[] u) { u = Neg (x) },
                                                    else_branch = b () => (float[] v) { v = Abs (x) }>""",
    ],
)
def test_a_node_that_needs_a_number_names_the_dim_and_run_bakes_only_that(shell, body):
    model = model_of(body)
    assert "depends on m; --dim m=N fixes that" in extract(shell)["stages"][-1]["left_out"]
    assert all("subgraph" in stage for stage in extract(shell, "--dim", "m=2")["stages"])
    assert "model.onnx: baked m=2: " in check_run(shell, model, [normal(3, 2, 4)])


@pytest.mark.parametrize("body", ["y = Add (x, z)", "sum = Add (z, x) y = Shape (sum)"])
def test_run_bakes_the_sizes_at_which_a_named_dim_broadcasts(shell, body):
    model = model_of(body, "float[n, m, 4] x, float[k, 1] z")
    assert [condition["holds"] for condition in extract(shell)["conditions"]] in (["k == m"], ["m == k"])
    assert "baked" not in check_run(shell, model, [normal(2, 3, 4), normal(3, 1)])
    assert "baked" in check_run(shell, model, [normal(2, 3, 4), normal(1, 1)])
    flags = file_flags([normal(2, 3, 4), normal(2, 1)], 1)
    assert "do not broadcast" in shell.refusal(2, "kiln", "run", "model.onnx", "--device", "cpu", *flags)


def test_a_formula_that_is_0_in_a_reshape_copies_the_extent(shell):
    model = model_of("target = Concat <axis = 0> (m_, n_, zero_) y = Reshape (x, target)", "float[n, m, k] x")
    assert "baked" in check_run(shell, model, [normal(2, 0, 0)])
    assert np.load("out0.npy").shape == (2, 2, 0)


def test_a_mask_may_be_longer_than_the_formula_that_its_exporter_wrote(shell):
    model = model_of(
        "all = Concat <axis = 1> (past, x) y = Mul (all, mask)",
        'float[n, m, 4] x, float[n, past, 4] past, float[n, "past + 1", ?] mask',
    )
    for past, m in [(0, 3), (3, 1)]:
        inputs = [normal(2, m, 4), normal(2, past, 4), normal(2, past + m, 4)]
        assert "baked" not in check_run(shell, model, inputs)


def test_names_that_differ_only_in_signs_stay_apart(shell):
    save_model('(float["a b", "a-b", a_b] x) => (float[] y) <float["2*a_b"] y> { y = com.example.Op (x) }')
    extraction = extract(shell)
    assert extraction["names"] == {"a_b": "a_b", "a_b_2": "a b", "a_b_3": "a-b"}
    assert extraction["outputs"][0]["dims"] == ["2*a_b"]


def test_a_name_keeps_its_letters_and_loses_its_signs_in_any_script(shell):
    save_model('(float["größe\u00d72"] x) => (float[] y) { y = Neg (x) }')
    assert extract(shell)["names"] == {"größe_2": "größe\u00d72"}


def test_more_names_than_a_graph_holds_are_cut_or_baked(shell):
    inputs = ", ".join(f"float[?] x{i}" for i in range(40))
    chain = " ".join(f"t{i} = Concat <axis = 0> ({f't{i - 1}' if i else 'x0'}, x{i})" for i in range(40))
    model = save_model(f"({inputs}) => (float[] t39) {{ {chain} }}")
    stages = extract(shell)["stages"]
    assert len(stages[0]["ops"]) == 32
    assert "over the limit of 32" in stages[1]["left_out"]
    assert "baked" in check_run(shell, model, [normal(i % 3) for i in range(40)])


def test_an_output_that_cannot_have_its_declared_dims_gets_a_warning(shell):
    model = save_model("(float[n, 3] x) => (float[1, 3] y, float[n, 4] z) { y = Neg (x) z = Abs (x) }")
    warnings = [line for line in check_run(shell, model, [normal(2, 3)]).splitlines() if "warning" in line]
    assert warnings == [
        'kiln: warning: model.onnx: the output "z" is declared as f32[n, 4], but has the dims [n, 3]'
    ]


@pytest.mark.parametrize(("device", "rows"), [("cpu", "n"), ("cpu", 1), ("opencl", "n"), ("opencl", 1)])
def test_graphs_turn_extents_into_data(shell, device, rows):
    graph = {
        "type": "graph",
        "inputs": [{"name": "x", "dtype": "f32", "dims": [rows]}],
        "nodes": [
            {"type": "iota", "dims": [rows, 19], "axis": -1, "out": ["columns"]},
            {"type": "iota", "dims": [rows, 2], "out": ["rows"]},
            {"type": "extents", "sizes": [f"{rows} - 3", -7, rows], "out": ["sizes"]},
        ],
        "outputs": ["columns", "rows", "sizes"],
    }
    for n in [1, 0, 5] if rows == "n" else [1]:
        outputs = run(shell, [normal(n)], 3, shell.write("graph.json", graph), device)
        assert_same(outputs, [np.indices((n, 19))[1], np.indices((n, 2))[0], np.array([n - 3, -7, n])])
