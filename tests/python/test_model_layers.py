"""Attention, packed weights, recurrent layers and the other composed ops, against ONNX Runtime."""

import json

import kiln
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

random = np.random.default_rng(5)


def normal(*dims):
    return random.standard_normal(dims, "f4")


def nibbles(*dims):
    return random.integers(0, 256, dims, "u1")


def model_of(nodes, inputs, outputs, constants):
    def declared(name, array):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    graph = helper.make_graph(
        nodes,
        "layer",
        [declared(name, array) for name, array in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def assert_runs_as_the_peer(model, inputs, runtime, **options):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(model, settings).run(None, inputs)
    loaded = kiln.Model(model, runtime=runtime, **options)
    tolerance = 2e-2 if options else 1e-4
    for actual, wanted in zip(loaded.run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)
    return loaded


class Constant:
    def __init__(self, array):
        self.array = np.asarray(array)


def check_node(runtime, op, operands, outputs=1, **attributes):
    """An operand is an array, a Constant or None. An op that starts with a dot is ONNX Runtime's own."""
    names = ["" if each is None else f"x{i}" for i, each in enumerate(operands)]
    given = dict(zip(names, operands, strict=True))
    inputs = {name: each for name, each in given.items() if isinstance(each, np.ndarray)}
    constants = {name: each.array for name, each in given.items() if isinstance(each, Constant)}
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(
        op.lstrip("."), names, results, domain="com.microsoft" * (op[0] == "."), **attributes
    )
    assert_runs_as_the_peer(model_of([node], inputs, filter(None, results), constants), inputs, runtime)


TABLES = [Constant(f(normal(40, 8))) for f in (np.cos, np.sin)]


@pytest.mark.parametrize(
    ("past", "length", "totals", "more"),
    [
        (0, 5, [5, 5], {}),
        (6, 1, [7, 4], {"rotary_interleaved": 1}),
        (6, 3, [9], {"local_window_size": 4, "softcap": 2.0}),
    ],
)
def test_grouped_attention_with_a_past(runtime, past, length, totals, more):
    batch = len(totals)
    pasts = [normal(batch, 2, past, 16) for _ in range(2)]
    lengths = [np.int32(totals) - 1, Constant(np.int32(past + length))]
    operands = [normal(batch, length, 8 * 16), None, None, *pasts, *lengths, *TABLES]
    check_node(runtime, ".GroupQueryAttention", operands, 3, num_heads=4, kv_num_heads=2, do_rotary=1, **more)


def test_grouped_attention_ignores_the_unused_part_of_a_cache(cpu):
    keys, values = normal(2, 1, 2, 8, 16)
    keys[:, :, 3:] = values[:, :, 3:] = np.nan
    operands = [normal(1, 1, 8 * 16), None, None, keys, values, np.int32([3]), Constant(np.int32(4))]
    check_node(cpu, ".GroupQueryAttention", operands, 3, num_heads=4, kv_num_heads=2)


def test_grouped_attention_takes_one_bias_for_the_batch(cpu):
    lengths = [np.int32([2, 2]), Constant(np.int32(3))]
    operands = [normal(2, 3, 8 * 16), *[None] * 4, *lengths, *[None] * 3, normal(1, 4, 3, 3)]
    check_node(cpu, ".GroupQueryAttention", operands, 3, num_heads=4, kv_num_heads=2)


FLAGS = np.int32([[1, 1, 1, 1, 0], [1, 1, 0, 0, 0]])
X, GAIN, IDS = normal(2, 5, 16), Constant(normal(16)), np.int32([[3, 1, 4, 1, 5], [2, 6, 0, 3, 5]])
RECURRENT = {
    gates: [Constant(normal(2, 3 * gates, n)) for n in (16, 3)] + [Constant(normal(2, 6 * gates))]
    for gates in (1, 3, 4)
}
BOTH_WAYS = {"hidden_size": 3, "direction": "bidirectional"}
LENGTHS = np.int32([2, 1, 2, 1, 2])
IMAGE, GRID = normal(2, 3, 5, 6), 0.8 * normal(2, 4, 7, 2)
BOXES = np.float32([[0.5, 1, 4, 3.5], [-2, 0, 9, 2]])
NODES = [
    (
        ".MultiHeadAttention",
        [X, normal(2, 5, 16), normal(2, 5, 8), Constant(normal(40)), FLAGS],
        1,
        {"num_heads": 2},
    ),
    (
        ".Attention",
        [X, Constant(normal(16, 48)), Constant(normal(48)), np.int32([4, 2])],
        1,
        {"num_heads": 4},
    ),
    (".RotaryEmbedding", [X, IDS.astype("i8"), *TABLES], 1, {}),
    (".SkipLayerNormalization", [X, -2 * X + 1, GAIN, GAIN, GAIN], ["y", "", "", "sum"], {}),
    (".SkipSimplifiedLayerNormalization", [X, X * X, GAIN], ["y", "", "", "sum"], {"epsilon": 0.5}),
    ("SimplifiedLayerNormalization", [X, GAIN], 1, {}),
    (
        ".EmbedLayerNormalization",
        [IDS, FLAGS, *(Constant(normal(7, 16)) for _ in range(3)), GAIN, GAIN, FLAGS],
        2,
        {},
    ),
    (".BiasGelu", [X, GAIN], 1, {}),
    (".FastGelu", [X, GAIN], 1, {}),
    (".QuickGelu", [X], 1, {}),
    (".FusedMatMul", [X, normal(2, 3, 16)], 1, {"transB": 1, "alpha": 0.5}),
    (
        ".MatMulNBits",
        [normal(3, 80), *map(Constant, [nibbles(7, 3, 16), normal(7, 3), nibbles(7, 2)])],
        1,
        {"K": 80, "N": 7, "bits": 4, "block_size": 32},
    ),
    (
        ".MatMulNBits",
        [normal(1, 32), *map(Constant, [nibbles(5, 2, 16), normal(10) / 99])],
        1,
        {"K": 32, "N": 5, "bits": 8, "block_size": 16},
    ),
    (".GatherBlockQuantized", [Constant(nibbles(7, 16)), IDS, Constant(normal(7, 2))], 1, {"block_size": 16}),
    ("RNN", [X, *RECURRENT[1], LENGTHS], 2, BOTH_WAYS),
    ("GRU", [X, *RECURRENT[3], LENGTHS], 2, BOTH_WAYS),
    ("GRU", [X, *RECURRENT[3]], 2, BOTH_WAYS | {"linear_before_reset": 1}),
    (
        "LSTM",
        [X, *RECURRENT[4], LENGTHS, normal(2, 5, 3), normal(2, 5, 3), Constant(normal(2, 9))],
        3,
        BOTH_WAYS,
    ),
    ("RNN", [X, *RECURRENT[1]], 2, BOTH_WAYS | {"activations": ["Relu", "Tanh"]}),
    (
        "LSTM",
        [X, *RECURRENT[4]],
        3,
        BOTH_WAYS
        | {"activations": ["HardSigmoid", "ScaledTanh", "Softsign", "Sigmoid", "LeakyRelu", "Affine"]}
        | {"activation_alpha": [0.25, 2.0, 0.125, 0.5], "activation_beta": [0.375, 0.75, 0.25]},
    ),
    (
        "MaxPool",
        [IMAGE.round()],
        2,
        {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1},
    ),
    ("MaxPool", [IMAGE], 2, {"kernel_shape": [2, 2], "dilations": [2, 1], "storage_order": 1}),
    ("Einsum", [X, normal(2, 7, 16)], 1, {"equation": "...qd, ...kd -> ...kq"}),
    ("Einsum", [normal(3, 3, 4), normal(4, 2), normal(2, 5)], 1, {"equation": "iij,jk,kb"}),
    ("GridSample", [IMAGE, GRID], 1, {}),
    ("GridSample", [IMAGE, GRID], 1, {"mode": "nearest", "padding_mode": "border"}),
    ("GridSample", [IMAGE, GRID], 1, {"mode": "cubic", "padding_mode": "reflection", "align_corners": 1}),
    (
        "RoiAlign",
        [IMAGE, BOXES, np.int64([1, 0])],
        1,
        {"output_height": 2, "output_width": 3, "sampling_ratio": 2},
    ),
    ("DFT", [normal(2, 6, 2)], 1, {"inverse": 1}),
    ("STFT", [normal(1, 30, 1), Constant(np.int64(4)), Constant(normal(8))], 1, {}),
    ("NonZero", [FLAGS], 1, {}),
    ("Compress", [X, FLAGS[0] > 0], 1, {"axis": 1}),
    (
        "NonMaxSuppression",
        [normal(2, 9, 4), normal(2, 3, 9), Constant([3]), Constant(np.float32([0.1]))],
        1,
        {},
    ),
    ("TopK", [X, Constant([3])], 2, {"axis": 1, "largest": 0}),
    ("ReverseSequence", [X, LENGTHS.astype("i8")], 1, {}),
    ("Hardmax", [X], 1, {"axis": 1}),
    ("Shrink", [X], 1, {"bias": 0.25}),
    ("EyeLike", [X[0]], 1, {"k": 2}),
    ("LRN", [IMAGE], 1, {"size": 3, "alpha": 0.5}),
    ("LpPool", [IMAGE], 1, {"kernel_shape": [2, 3], "p": 3, "pads": [1, 0, 0, 1]}),
    ("MeanVarianceNormalization", [IMAGE], 1, {}),
    ("CenterCropPad", [IMAGE, Constant([2, 9])], 1, {"axes": [2, 3]}),
]


@pytest.mark.parametrize("node", NODES, ids=lambda node: node[0])
def test_a_composed_op(cpu, node):
    check_node(cpu, *node[:3], **node[3])


SPELLED = """
    wide_k = Unsqueeze (k, two) many_k = Expand (wide_k, shares) all_k = Reshape (many_k, heads)
    wide_v = Unsqueeze (v, two) many_v = Expand (wide_v, shares) all_v = Reshape (many_v, heads)
    turned = Transpose <perm = [0, 1, 3, 2]> (all_k) small_q = Mul (q, half)
    products = MatMul (small_q, turned) scores = Div (products, three) masked = Add (mask, scores)
    weights = Softmax (masked) is_nan = IsNaN (weights) kept = Where (is_nan, zero, weights)
    y = MatMul (kept, all_v)
"""


@pytest.mark.parametrize(
    "rest",
    [
        "y = MatMul (weights, v)",
        "is_nan = IsNaN (weights) kept = Where (is_nan, zero, weights) y = MatMul (kept, v)",
    ],
    ids=["no guard", "a guard that adds an axis"],
)
def test_spelled_attention_keeps_its_meaning(cpu, rest):
    inputs = {"q": normal(1, 2, 3, 4), "k": normal(1, 2, 4, 5), "v": normal(1, 2, 5, 4), "mask": normal(3, 5)}
    inputs["mask"][1] = -np.inf
    body = f"scores = MatMul (q, k) masked = Add (scores, mask) weights = Softmax (masked) {rest}"
    nodes = onnx.parser.parse_graph(f"g () => () {{ {body} }}").node
    assert_runs_as_the_peer(model_of(nodes, inputs, ["y"], {"zero": np.zeros([1] * 5, "f4")}), inputs, cpu)


def test_a_length_past_its_sequence_is_reported(cpu):
    inputs = {"x": X, "lengths": LENGTHS + 1}
    constants = {name: each.array for name, each in zip("wrb", RECURRENT[1], strict=True)}
    node = helper.make_node("RNN", ["x", *constants, "lengths"], ["y"], **BOTH_WAYS)
    with pytest.raises(IndexError, match="3"):
        kiln.Model(model_of([node], inputs, ["y"], constants), runtime=cpu).run(inputs)


@pytest.mark.parametrize(
    ("outputs", "options", "fuses"),
    [(["y"], {}, True), (["y"], {"precision": "f16"}, True), (["y", "weights"], {}, False)],
)
def test_spelled_attention_is_one_op_unless_its_weights_are_wanted(runtime, outputs, options, fuses):
    inputs = {"q": normal(1, 4, 5, 8), "k": normal(1, 2, 9, 8), "v": normal(1, 2, 9, 8), "mask": normal(5, 9)}
    inputs["mask"][1] = inputs["mask"][:, 2] = -np.inf
    inputs["q"][0, 1, 3, 2], inputs["mask"][4, 0] = np.nan, np.inf
    constants = {"two": np.int64([2]), "shares": np.int64([1, 2, 2, 9, 8]), "heads": np.int64([1, 4, 9, 8])}
    constants |= {"half": np.array(0.5, "f4"), "three": np.array(3, "f4"), "zero": np.array(0, "f4")}
    nodes = onnx.parser.parse_graph(f"g () => () {{ {SPELLED} }}").node
    model = model_of(nodes, inputs, outputs, constants)
    loaded = assert_runs_as_the_peer(model, inputs, runtime, **options)
    ops = {node["type"] for node in json.loads(loaded.descriptors[0].json())["nodes"]}
    assert ("attention" in ops, "softmax" in ops, "broadcast" in ops) == (fuses, not fuses, not fuses)


def four_bits(name, levels, is_signed):
    element = onnx.TensorProto.INT4 if is_signed else onnx.TensorProto.UINT4
    return helper.make_tensor(name, element, levels.shape, (levels - 8 * is_signed).ravel())


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("kind", "dims", "scales", "attributes"),
    [
        ("int4", (64, 6), (2, 6), {"axis": 0, "block_size": 32}),
        ("uint4", (64, 6), (4, 6), {"axis": 0, "block_size": 16}),
        ("uint4", (6, 64), (6, 2), {"axis": 1, "block_size": 32}),
        ("int4", (35, 3), (3, 3), {"axis": 0, "block_size": 16}),
        ("uint4", (8, 5), (5,), {"axis": 1}),
        ("int8", (64, 6), (2, 6), {"axis": 0, "block_size": 32}),
    ],
)
def test_stored_levels_are_dequantized(cpu, kind, dims, scales, attributes, has_zero_points):
    def stored(name, shape):
        levels = random.integers(0, 16, shape)
        if kind == "int8":
            return numpy_helper.from_array((levels * 9 - 70).astype("i1"), name)
        return four_bits(name, levels, kind == "int4")

    nodes = [
        helper.make_node("DequantizeLinear", ["w", "s", "z"][: 2 + has_zero_points], ["d"], **attributes),
        helper.make_node("MatMul", ["x", "d"], ["y"]),
    ]
    inputs = {"x": normal(2, dims[0])}
    model = onnx.load_from_string(model_of(nodes, inputs, ["y"], {"s": normal(*scales) / 20}))
    model.graph.initializer.extend([stored("w", dims), stored("z", scales)])
    assert_runs_as_the_peer(model.SerializeToString(), inputs, cpu)


@pytest.mark.parametrize("is_signed", [False, True])
@pytest.mark.parametrize("operands", [3, 4])
def test_rows_of_four_bits_are_gathered(cpu, is_signed, operands):
    names, inputs = ["w", "i", "s", "z"][:operands], {"i": np.int64([4, 0, 4])}
    node = helper.make_node("GatherBlockQuantized", names, ["y"], domain="com.microsoft", block_size=16)
    model = onnx.load_from_string(model_of([node], inputs, ["y"], {"s": normal(5, 2)}))
    for name, dims in [("w", (5, 32)), ("z", (5, 2))]:
        model.graph.initializer.append(four_bits(name, random.integers(0, 16, dims), is_signed))
    assert_runs_as_the_peer(model.SerializeToString(), inputs, cpu)


def test_regions_take_as_many_samples_as_their_size_needs(cpu):
    regions = np.float32([[0, 0, 9, 7], [2, 1, 3.5, 2], [4, 4, 4, 4], [-3, 1, 6, 12]])
    operands = [normal(2, 3, 8, 10), regions, np.int64([0, 1, 1, 0])]
    check_node(cpu, "RoiAlign", operands, output_height=2, output_width=3)
