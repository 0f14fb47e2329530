"""Each ONNX op, against ONNX's own evaluator, or against NumPy where that mistakes an old version."""

import math
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, normal, reference, run, save_model

INPUTS = {
    "x": normal(2, 4, 2, 6),
    "c": normal(4),
    "r": normal(6),
    "s": np.array(0.75, "float32"),
    "h": normal(3, 5, dtype="float16"),
    "odd": np.array([np.nan, np.inf, -np.inf, 0, -3, 100], "float32"),
    "i": np.array([[-7, 7, -6, 0], [5, -5, 9, 1]], "int64"),
    "j": np.array([3, -3, 2, -4], "int64"),
    "k": np.array([[1, 0], [0, -1]], "int64"),
    "q": np.array([[0, 7, 200, 255]], "uint8"),
}


def ints(*numbers):
    return f"Constant <value = int64[{len(numbers)}] {{{', '.join(map(str, numbers))}}}> ()"


def floats(*numbers):
    return f"Constant <value = float[{len(numbers)}] {{{', '.join(map(str, numbers))}}}> ()"


def each(ops, operands):
    return [f"y{op} = {op} ({operands})" for op in ops.split()]


def model_of(lines, opset):
    """Every tensor whose name starts with y is an output."""
    model = save_model("() => () {" + "\n".join(lines) + "}", opset)
    read = {name for node in model.graph.node for name in node.input}
    for name, array in INPUTS.items():
        if name in read:
            element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
    written = [name for node in model.graph.node for name in node.output]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in written if name.startswith("y"))
    onnx.save(model, "model.onnx")
    return model, [INPUTS[info.name] for info in model.graph.input]


REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"
CASES = {
    "unary": each(
        "Abs Neg Relu Ceil Floor Round Erf Exp Log Sqrt Sigmoid Tanh Reciprocal Sign Identity", "x"
    ),
    "binary": each("Add Sub Mul Div Pow Equal Less Greater PRelu", "x, r"),
    "integers": [
        *each("Add Mul Max Mod", "i, j"),
        "y = Mod <fmod = 1> (i, j)",
        "y1 = Sign (i)",
        "y2 = Sign (q)",
    ],
    "variadic": [*each("Min Max Sum Mean", "x, r, s"), "y = Max (x)"],
    "not finite": [
        *each("GreaterOrEqual LessOrEqual", "odd, odd"),
        *each("IsNaN IsInf", "odd"),
        "y = IsInf <detect_negative = 0> (odd)",
    ],
    "logic": [
        "a = Less (x, r)",
        "b = Less (s, r)",
        *each("And Or Xor", "a, b"),
        "n = Not (a)",
        "y = Where (n, x, r)",
    ],
    "activations": each(
        "Celu Elu Selu HardSigmoid HardSwish LeakyRelu Mish Softplus Softsign Swish Gelu", "x"
    ),
    "activations with attributes": [
        *(
            f"y{op} = {op} <alpha = 0.3> (x)"
            for op in "Celu Elu Selu LeakyRelu Swish ThresholdedRelu".split()
        ),
        "y = HardSigmoid <alpha = 0.3, beta = 0.1> (x)",
        'y1 = Gelu <approximate = "tanh"> (x)',
        "y2, y3 = Dropout (x)",
    ],
    "half precision": each("LeakyRelu HardSwish Softplus ReduceL2 Softmax", "h"),
    "clip": [
        "n = Neg (s)",
        "y = Clip (x, n, s)",
        "y1 = Clip (x, s, n)",
        'y2 = Clip (x, "", s)',
        "y3 = Clip (x)",
    ],
    "reductions": [f"a = {ints(1, -2)}", *each(REDUCTIONS + " ReduceSum", "x, a")],
    "reductions without their dims": [
        f"a = {ints(0, 2)}",
        *(f"y{op} = {op} <keepdims = 0> (x, a)" for op in REDUCTIONS.split()),
    ],
    "reductions of all or nothing": [
        "y = ReduceSum (x)",
        "y1 = ReduceMax <noop_with_empty_axes = 1> (x)",
        "m = Abs (x)",
        "y2 = ReduceLogSum (m)",
        *each("GlobalAveragePool GlobalMaxPool ArgMax", "x"),
        "y3 = ArgMin <axis = -1, keepdims = 0, select_last_index = 1> (x)",
    ],
    "normalization": [
        *each("Softmax LogSoftmax LpNormalization", "x"),
        "y, y1, y2 = LayerNormalization <axis = -2, epsilon = 0.1> (x, r, r)",
        "y3 = RMSNormalization (x, r)",
        "v = Abs (c)",
        "n = Neg (c)",
        "y4 = BatchNormalization (x, c, v, n, v)",
        "y5 = InstanceNormalization <epsilon = 0.1> (x, c, v)",
    ],
    "shapes": [
        f"a = {ints(-1, 0)}",
        "y = Unsqueeze (x, a)",
        "y1 = Squeeze (y)",
        f"b = {ints(-1)}",
        "y2 = Squeeze (y, b)",
        "y3 = Flatten <axis = -1> (x)",
        "y4 = Flatten <axis = 4> (x)",
        "y5 = Reshape (x, a)",
        "y6 = Shape <start = 1, end = -1> (x)",
        "y7 = Size (x)",
        "y8 = ConstantOfShape <value = int32[1] {7}> (y6)",
    ],
    "movement": [
        f"a = {ints(2, 1)}",
        f"b = {ints(-1, 0)}",
        f"d = {ints(-100, 9)}",
        f"e = {ints(-2, 1)}",
        "y = Expand (r, a)",
        "y1 = Tile (i, a)",
        "y2 = Slice (x, b, d, b, e)",
        "y3 = Transpose (x)",
        "y4 = Transpose <perm = [1, 0, 3, 2]> (x)",
        "y5 = Concat <axis = 0> (r, c)",
        "y6, y7, y8 = Split <axis = 1, num_outputs = 3> (h)",
        "y9, y10 = Split (h, a)",
        'y11 = DepthToSpace <blocksize = 2, mode = "CRD"> (x)',
        "y12 = SpaceToDepth <blocksize = 2> (x)",
    ],
    "pad": [
        f"p = {ints(2, 0, 1, 3)}",
        f"a = {ints(-1, 1)}",
        "v = Constant <value_float = 1.5> ()",
        *(f'y{mode} = Pad <mode = "{mode}"> (x, p, "", a)' for mode in "constant edge reflect wrap".split()),
        "y = Pad (x, p, v, a)",
        "y1 = Pad (x, p, s, a)",
    ],
    "indexing": [
        "y = Gather <axis = 3> (x, j)",
        "y1 = GatherElements <axis = 1> (i, k)",
        "y2 = GatherND (x, k)",
        "depth = Constant <value_float = 4.0> ()",
        f"values = {floats(-1, 5)}",
        "f = Cast <to = 1> (k)",
        "y3 = OneHot <axis = 1> (f, depth, values)",
        "one = Constant <value_int = 1> ()",
        "y4 = Trilu (x, one)",
        "y5 = Trilu <upper = 0> (i)",
    ],
    "resize": [
        f"twice = {floats(1, 1, 2, 3)}",
        f"sizes = {ints(2, 4, 5, 4)}",
        'y = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, "", twice)',
        'y1 = Resize (x, "", "", sizes)',
        'y2 = Resize <mode = "linear"> (x, "", twice)',
        'y3 = Resize <mode = "linear", coordinate_transformation_mode = "align_corners"> (x, "", "", sizes)',
        'y6 = Resize <mode = "cubic"> (x, "", "", sizes)',
        'y7 = Resize <mode = "linear", antialias = 1> (x, "", "", sizes)',
        f"box = {ints(3, 9)}",
        """y4 = Resize <axes = [1, 3], keep_aspect_ratio_policy = "not_larger"> (x, "", "", box)""",
        """y5 = Resize <axes = [1, 2], keep_aspect_ratio_policy = "not_smaller", mode = "linear">
            (x, "", "", box)""",
    ],
    "conversion": [
        "y = Cast <to = 6> (x)",
        "y1 = CastLike (x, h)",
        "y2 = QuantizeLinear (x, s)",
        "zero = Constant <value = int8[4] {1, -2, 3, 0}> ()",
        "scale = Abs (c)",
        "y3 = QuantizeLinear (x, scale, zero)",
        "y4 = DequantizeLinear (q, scale)",
        "y5, y6, y7 = DynamicQuantizeLinear (x)",
        "wide = Constant <value = double {0.1}> ()",
        "y8 = Cast <to = 1> (wide)",
    ],
    "products": [
        "t = Transpose <perm = [0, 1, 3, 2]> (x)",
        "y = MatMul (x, t)",
        "y1 = MatMul (x, r)",
        "m = Flatten <axis = 2> (x)",
        "y2 = Gemm <transB = 1, alpha = 0.5, beta = 2.0> (m, m, s)",
        "y3 = Gemm <transA = 1> (m, m)",
        "y4 = MatMul (k, i)",
        "y5 = MatMul (i, j)",
    ],
    "windows": [
        f"dims = {ints(6, 2, 2, 4)}",
        "w = Reshape (x, dims)",
        "y = Conv <group = 2, pads = [1, 0, 2, 1], strides = [1, 2], dilations = [2, 1]> (x, w, r)",
        'y1 = Conv <group = 2, strides = [2, 4], auto_pad = "SAME_LOWER"> (x, w)',
        f"other = {ints(4, 6, 2, 2)}",
        "v = Reshape (x, other)",
        "y2 = ConvTranspose <strides = [2, 3], pads = [1, 0, 0, 1], output_padding = [1, 0]> (x, v, r)",
        'y3 = ConvTranspose <strides = [2, 2], auto_pad = "SAME_UPPER"> (x, v)',
        "y4 = MaxPool <kernel_shape = [2, 3], strides = [1, 2], ceil_mode = 1> (x)",
        'y5 = MaxPool <kernel_shape = [2, 3], strides = [2, 2], auto_pad = "SAME_UPPER"> (x)',
        "y6 = AveragePool <kernel_shape = [2, 3], pads = [1, 1, 0, 1], count_include_pad = 1> (x)",
        "y7 = AveragePool <kernel_shape = [2, 3], pads = [1, 1, 0, 1]> (x)",
    ],
    "integer products": [
        "scale = Constant <value = float {0.05}> ()",
        "zero = Constant <value = uint8 {120}> ()",
        "a = QuantizeLinear (x, scale, zero)",
        "b = Transpose <perm = [0, 1, 3, 2]> (a)",
        "y = MatMulInteger (a, b, zero)",
        "y1 = ConvInteger <pads = [1, 1, 1, 1]> (a, a, zero, zero)",
        "y2 = QLinearMatMul (a, scale, zero, b, scale, zero, s, zero)",
        "bias = Constant <value = int32[2] {700, -900}> ()",
        "y3 = QLinearConv <pads = [0, 1, 0, 1]> (a, scale, zero, a, scale, zero, s, zero, bias)",
    ],
    "range": [
        "a = Constant <value_int = 10> ()",
        "b = Constant <value_int = -3> ()",
        "y = Range (a, b, b)",
        "y1 = Range (b, a, b)",
        "end = Constant <value_float = 4.0> ()",
        "y2 = Range (s, end, s)",
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_ops_agree_with_the_onnx_evaluator(shell, name):
    model, inputs = model_of(CASES[name], 24)
    assert_same(run(shell, inputs, len(model.graph.output)), reference(model, inputs))


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


def group_norm(x, groups):
    rows = x.reshape(x.shape[0], groups, -1)
    return ((rows - rows.mean(2, keepdims=True)) / np.sqrt(rows.var(2, keepdims=True) + 1e-5)).reshape(
        x.shape
    )


X, C = INPUTS["x"], INPUTS["c"].reshape(4, 1, 1)
PAIRS = np.array([2, 2, 3, 3], "float32").reshape(4, 1, 1)
LARGEST = np.finfo("float32").max
ONE_HOT = ["n = Constant <value = int64 {2}> ()", f"v = {ints(0, 1)}", "y = OneHot (k, n, v)"]
VERSIONS = [
    (11, ["y = Softmax (x)"], softmax(X, (1, 2, 3))),
    (12, ["y = LogSoftmax <axis = -2> (x)"], np.log(softmax(X, (2, 3)))),
    (13, ["y = Softmax <axis = 1> (x)"], softmax(X, 1)),
    (11, ["y = ReduceSum <axes = [1], keepdims = 0> (x)"], X.sum(1)),
    (17, ["y = ReduceMean <axes = [-1]> (x)"], X.mean(-1, keepdims=True)),
    (11, ["u = Unsqueeze <axes = [0, 2]> (r)", "y = Squeeze <axes = [0]> (u)"], INPUTS["r"][:, None]),
    (11, ["a, y = Split <axis = 1, split = [1, 3]> (x)"], X[:, 1:]),
    (9, ["y = Slice <starts = [1], ends = [-1], axes = [3]> (x)"], X[..., 1:-1]),
    (10, ["y = Pad <pads = [1, 2], value = 3.0> (r)"], np.pad(INPUTS["r"], (1, 2), constant_values=3)),
    (13, [f"p = {ints(-8, 5)}", "y = Pad (r, p)"], np.zeros(3, "float32")),
    (6, ["y = Clip <min = -1.0> (odd)"], np.clip(INPUTS["odd"], -1, LARGEST)),
    (13, [f"b = {floats(0.5)}", "y = Clip (s, b, b)"], np.float32(0.5)),
    (13, [f"b = {floats(0.25)}", "y = QuantizeLinear (s, b)"], np.uint8(3)),
    (
        10,
        ["y = Pad <pads = [1, 0, 0, 0], value = -1e9> (h)"],
        np.pad(INPUTS["h"], [(1, 0), (0, 0)], constant_values=-np.inf),
    ),
    (7, ["y = Upsample <scales = [1.0, 1.0, 2.0, 3.0]> (x)"], X.repeat(2, 2).repeat(3, 3)),
    (
        9,
        [f"f = {floats(2)}", 'y = Upsample <mode = "linear"> (r, f)'],
        np.interp(np.arange(12) / 2, np.arange(6), INPUTS["r"]).astype("float32"),
    ),
    (10, [f"f = {floats(0.6)}", "y = Resize (r, f)"], INPUTS["r"][[0, 2, 4]]),
    (
        11,
        [
            f"f = {floats(0.5)}",
            'y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">'
            "(r, f, f)",
        ],
        INPUTS["r"][1::2],
    ),
    (9, ONE_HOT, np.array([[[0, 1], [1, 0]], [[1, 0], [0, 0]]])),
    (11, ONE_HOT, np.array([[[0, 1], [1, 0]], [[1, 0], [0, 1]]])),
    (
        18,
        [f"g = {floats(2, 3)}", "y = GroupNormalization <num_groups = 2> (x, g, g)"],
        (group_norm(X, 2) + 1) * PAIRS,
    ),
    (21, ["y = GroupNormalization <num_groups = 2> (x, c, c)"], (group_norm(X, 2) + 1) * C),
]


@pytest.mark.parametrize(("opset", "lines", "expected"), VERSIONS)
def test_an_op_means_what_it_meant_in_the_models_opset(shell, opset, lines, expected):
    _, inputs = model_of(lines, opset)
    assert_same(run(shell, inputs), [expected])


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_cast_of_an_f64_constant_overflows_to_infinity(shell, dtype):
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    tie = {"float16": 65520.0, "float32": 2.0**128 - 2.0**103}[dtype]
    model = save_model(
        f"() => (float[] y) {{ y = Cast <to = {element}> (w) }}", w=[-1e300, tie, np.nextafter(tie, 0), 1]
    )
    model.graph.output[0].type.tensor_type.elem_type = element
    onnx.save(model, "model.onnx")
    assert_same(run(shell, []), [np.array([-np.inf, np.inf, np.finfo(dtype).max, 1], dtype)])


def resized(shell, attributes, cases):
    """The places that a nearest Resize picks, for each length and its size or f32 scale."""
    constants, lines = {}, []
    for i, (length, target) in enumerate(cases):
        is_size = isinstance(target, int)
        constants[f"x{i}"] = np.arange(length, dtype="int32")
        constants[f"t{i}"] = np.array([target], "int64" if is_size else "float32")
        lines.append(f"y{i} = Resize <{attributes}> (x{i}, " + '"", ' * (1 + is_size) + f"t{i})")
    outputs = ", ".join(f"int32[] y{i}" for i in range(len(cases)))
    save_model(f"() => ({outputs}) {{ {' '.join(lines)} }}", **constants)
    return [y.tolist() for y in run(shell, [], len(cases))]


@pytest.mark.parametrize("mapping", ["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"])
@pytest.mark.parametrize("side", ["floor", "ceil"])
def test_a_nearest_resize_breaks_exact_ties_as_its_mode_says(shell, mapping, side):
    half = Fraction(1, 2)

    def place(i, old, new):
        x = {"asymmetric": Fraction(i * old, new), "align_corners": Fraction(i * (old - 1), new - 1)}.get(
            mapping, (i + half) * old / new - half
        )
        return min(max(math.ceil(x - half) if side == "floor" else math.floor(x + half), 0), old - 1)

    cases = [(14, 19), (26, 11), (22, 41), (13, 22), (21, 26), (300, 1001), (1001, 602)]
    modes = f'coordinate_transformation_mode = "{mapping}", nearest_mode = "round_prefer_{side}"'
    assert resized(shell, modes, cases) == [[place(i, a, b) for i in range(b)] for a, b in cases]


def test_a_resize_that_floors_or_has_scales_works_in_f32(shell):
    cases = [(26, 22), (14, 46), (10, 0.7), (10, 1.2)]
    scales = np.float32([22 / 26, 46 / 14, 0.7, 1.2])
    places = [np.arange(n, dtype="float32") / s for n, s in zip([22, 46, 7, 12], scales, strict=True)]
    modes = 'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'
    assert resized(shell, modes, cases) == [np.floor(x).tolist() for x in places]


RANGES = [
    ("float32", 0, 1, 0.01, 101),
    ("float32", 0, 0.3, 0.1, 4),
    ("float32", 1, 0, -0.1, 10),
    ("float64", 0, 1, 0.01, 100),
    ("int64", 0, 2**60 + 1, 2**58, 5),
    ("int64", 2**63 - 1, -(2**63), -(2**62), 4),
]


@pytest.mark.parametrize(("dtype", "start", "limit", "delta", "count"), RANGES)
def test_the_length_of_a_range_is_not_rounded_to_its_dtype(shell, dtype, start, limit, delta, count):
    a, b, d = np.array([start, limit, delta], dtype)
    element = {"float32": "float", "float64": "double"}.get(dtype, dtype)
    save_model(f"() => ({element}[] y) {{ y = Range (a, b, d) }}", a=a, b=b, d=d)
    expected = np.array([a.item() + i * d.item() for i in range(count)], dtype)
    np.testing.assert_array_equal(run(shell, [])[0], expected, strict=True)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_quantizing_divides_in_the_scales_dtype_or_the_one_asked_for(shell, device):
    save_model(
        """(float[n] x) => (int16[] a, int16[] b, int16[] c, int16[] d) {
            h = Cast <to = 10> (x)
            a = QuantizeLinear (h, narrow, zero)
            b = QuantizeLinear (x, narrow, zero)
            c = QuantizeLinear <precision = 10> (x, wide, zero)
            d = QuantizeLinear <precision = 1> (x, narrow, zero)
        }""",
        23,
        narrow=np.float16(0.1),
        wide=np.float32(0.1),
        zero=np.int16(0),
    )
    x = 20 * normal(500)
    in_f16 = np.rint(x.astype("float16") / np.float16(0.1)).astype("int16")
    in_f32 = np.rint(x / np.float32(np.float16(0.1))).astype("int16")
    assert (in_f16 != in_f32).any()
    assert_same(run(shell, [x], 4, device=device), [in_f16, in_f16, in_f16, in_f32])


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_activations_keep_their_small_results(shell, device):
    save_model(
        """(float[n] x) => (float[] a, float[] b, float[] c, float[] d) {
            a = Softplus (x) b = Mish (x) c = Elu (x) d = Celu <alpha = 1000.0> (x)
        }"""
    )
    inputs = -np.geomspace(1e-9, 80, 2000).astype("float32")
    x = inputs.astype("float64")
    softplus = np.log1p(np.exp(x))
    expected = [softplus, x * np.tanh(softplus), np.expm1(x), 1000 * np.expm1(x / 1000)]
    np.testing.assert_allclose(run(shell, [inputs], 4, device=device), expected, rtol=5e-6)
