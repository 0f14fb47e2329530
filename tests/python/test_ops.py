"""Each op's function, and each of its keywords, against NumPy."""

import math

import kiln
import numpy as np
import pytest
from arrays import IDS, TABLE, assert_same

random = np.random.default_rng(1)
X = random.uniform(-3, 3, (2, 3, 4)).astype(np.float32)
ROW = random.uniform(0.5, 2, 4).astype(np.float32)
PIXELS = np.arange(32, dtype=np.int16).reshape(1, 8, 2, 2)
BYTES = np.array([[0, 3, 255], [128, 7, 9]], np.uint8)
TIES = np.array([[1, 5, 5], [2, 0, 0]], np.int32)
SCALES = np.array([0.5, 2], np.float32)
erf = np.vectorize(math.erf, [np.float32])
centred = X - X.mean(-1, keepdims=True)


def f32(values):
    return np.asarray(values, np.float32)


def blocks(order):
    split = PIXELS.reshape((1, 2, 2, 2, 2, 2))
    return split.transpose(order).reshape(1, 2, 4, 4)


# The op, its array operands, its other arguments, its keywords, and its result.
CASES = [
    (kiln.gather, [TABLE, IDS], [], {}, TABLE[IDS]),
    (kiln.gather, [TABLE, IDS], [], {"axis": -1}, TABLE[:, IDS]),
    (kiln.gather, [ROW, np.array([9, 0])], [], {"out_of_range": "zero"}, f32([0, ROW[0]])),
    (kiln.gather_elements, [TABLE, IDS[None]], [], {}, np.take_along_axis(TABLE, IDS[None], 0)),
    (
        kiln.gather_elements,
        [TIES, TIES],
        [1],
        {"out_of_range": "clamp"},
        np.take_along_axis(TIES, TIES.clip(0, 2), 1),
    ),
    (kiln.gather_nd, [TABLE, np.array([[1, 2], [3, 0]])], [], {}, f32([5, 9])),
    (
        kiln.gather_nd,
        [TIES, np.array([[1], [8]])],
        [],
        {"batch_dims": 1, "out_of_range": "zero"},
        np.int32([5, 0]),
    ),
    (kiln.one_hot, [IDS], [4], {}, np.eye(4, dtype=np.float32)[IDS]),
    (
        kiln.one_hot,
        [IDS],
        [3, 0],
        {"on": 5, "off": -1, "dtype": np.int8, "negative": "off"},
        np.int8([[-1, 5, -1], [-1, -1, -1], [5, -1, -1]]),
    ),
    (kiln.identity, [X], [], {}, X),
    (kiln.slice, [X], [[3], [0], [2], [-2]], {}, X[:, :, 3:0:-2]),
    (kiln.slice, [X], [[1, 1], [2, 99]], {}, X[1:, 1:]),
    (kiln.transpose, [X], [], {}, X.T),
    (kiln.transpose, [X], [(1, 0, 2)], {}, X.transpose(1, 0, 2)),
    (kiln.reshape, [X], [(-1, 6)], {}, X.reshape(4, 6)),
    (kiln.reshape, [X], [-1], {}, X.ravel()),
    (kiln.reshape, [X[:, :0]], [(0, 5)], {}, np.empty((0, 5), np.float32)),
    (kiln.broadcast, [ROW], [(2, 4)], {}, np.broadcast_to(ROW, (2, 4))),
    (kiln.tile, [TIES], [(2, 3)], {}, np.tile(TIES, (2, 3))),
    (
        kiln.pad,
        [TABLE],
        [[1, 0], [0, 2]],
        {"value": -math.inf},
        np.pad(TABLE, [(1, 0), (0, 2)], constant_values=-np.inf),
    ),
    (kiln.pad, [TABLE], [[2, 1], [0, 2]], {"mode": "reflect"}, np.pad(TABLE, [(2, 0), (1, 2)], "reflect")),
    (kiln.depth_to_space, [PIXELS], [2], {}, blocks((0, 3, 4, 1, 5, 2))),
    (kiln.depth_to_space, [PIXELS], [2], {"mode": "crd"}, blocks((0, 1, 4, 2, 5, 3))),
    (kiln.space_to_depth, [blocks((0, 3, 4, 1, 5, 2))], [2], {}, PIXELS),
    (kiln.reduce_max, [X], [], {}, X.max()),
    (kiln.reduce_min, [X], [1], {"keepdims": True}, X.min(1, keepdims=True)),
    (kiln.reduce_sum, [X], [(0, -1)], {}, X.sum((0, -1))),
    (kiln.reduce_sum, [X], [()], {}, X),
    (kiln.reduce_mean, [X], [np.int64(2)], {}, X.mean(2)),
    (kiln.reduce_prod, [X], [np.array([0])], {}, X.prod(0)),
    (kiln.max_pool, [X], [[2]], {}, np.maximum(X[..., 1:], X[..., :-1])),
    (kiln.average_pool, [X], [[2]], {}, (X[..., 1:] + X[..., :-1]) / 2),
    (kiln.matmul, [X, ROW], [], {}, X @ ROW),
    (
        kiln.matmul_integer,
        [BYTES, BYTES.T, np.uint8([1, 7])],
        [],
        {},
        (BYTES - np.int32([[1], [7]])) @ BYTES.T,
    ),
    (
        kiln.matmul_integer,
        [BYTES, np.int8([1, -1, 2])],
        [],
        {"b_zero_point": -3},
        BYTES @ np.int32([4, 2, 5]),
    ),
    (kiln.conv, [X, X[:1, :, :1], ROW[:1]], [], {}, X[:1, :, 0] @ X + ROW[0]),
    (
        kiln.conv,
        [X, np.ones((3, 1, 2), np.float32)],
        [],
        {"dilations": 3, "groups": 3},
        X[..., :1] + X[..., 3:],
    ),
    (
        kiln.conv_integer,
        [BYTES[:, None], np.int8([[[-1, 2]]]), np.uint8([3])],
        [],
        {"steps": [2], "before": [1]},
        np.int32([[[-6, 504]], [[250, 8]]]),
    ),
    (kiln.conv_transpose, [X[:, :1], ROW[None, None]], [], {"steps": 4}, np.kron(X[:, :1], ROW)),
    (kiln.resize, [X], [(2, 6, 2)], {}, X.repeat(2, 1)[..., ::2]),
    (kiln.resize, [X], [], {"scales": [1, 1, 0.5], "mode": "linear"}, (X[..., ::2] + X[..., 1::2]) / 2),
    (kiln.resize, [X], [], {"scales": np.float32([2.5]), "axes": [0]}, X[[0, 0, 0, 1, 1]]),
    (kiln.arg_max, [TIES], [1], {}, TIES.argmax(1)),
    (kiln.arg_min, [TIES], [1], {"keepdims": True, "select_last_index": True}, np.int64([[0], [2]])),
    (kiln.softmax, [X], [], {}, np.exp(X) / np.exp(X).sum(-1, keepdims=True)),
    (kiln.log_softmax, [X], [0], {}, X - np.log(np.exp(X).sum(0))),
    (
        kiln.layer_norm,
        [X, ROW, -ROW],
        [],
        {"epsilon": 0.5},
        centred / np.sqrt(X.var(-1, keepdims=True) + 0.5) * ROW - ROW,
    ),
    (kiln.layer_norm, [X, ROW], [], {"axis": 0}, (X - X.mean()) / np.sqrt(X.var() + 1e-5) * ROW),
    (
        kiln.rms_norm,
        [X, ROW],
        [1],
        {"epsilon": 0.5},
        X / np.sqrt((X * X).mean((1, 2), keepdims=True) + 0.5) * ROW,
    ),
    (kiln.neg, [X], [], {}, -X),
    (kiln.abs, [X], [], {}, abs(X)),
    (kiln.relu, [X], [], {}, np.maximum(X, 0)),
    (kiln.exp, [X], [], {}, np.exp(X)),
    (kiln.log, [ROW], [], {}, np.log(ROW)),
    (kiln.sqrt, [ROW], [], {}, np.sqrt(ROW)),
    (kiln.rsqrt, [ROW], [], {}, ROW**-0.5),
    (kiln.erf, [X], [], {}, erf(X)),
    (kiln.tanh, [X], [], {}, np.tanh(X)),
    (kiln.sigmoid, [X], [], {}, 1 / (1 + np.exp(-X))),
    (kiln.floor, [X], [], {}, np.floor(X)),
    (kiln.ceil, [X], [], {}, np.ceil(X)),
    (kiln.round, [X], [], {}, np.round(X)),
    (kiln.prelu, [X, ROW], [], {}, np.where(X < 0, X * ROW, X)),
    (kiln.celu, [X], [], {"alpha": 2}, np.where(X < 0, 2 * np.expm1(X / 2), X)),
    (kiln.elu, [X], [], {"alpha": 2}, np.where(X < 0, 2 * np.expm1(X), X)),
    (kiln.selu, [X], [], {"alpha": 1, "gamma": 3}, 3 * np.where(X < 0, np.expm1(X), X)),
    (kiln.hard_sigmoid, [X], [], {"alpha": 0.25, "beta": 0.75}, (X / 4 + 0.75).clip(0, 1)),
    (kiln.hard_swish, [X], [], {}, X * (X / 6 + 0.5).clip(0, 1)),
    (kiln.leaky_relu, [X], [], {}, np.where(X < 0, X / 100, X)),
    (kiln.mish, [X], [], {}, X * np.tanh(np.log1p(np.exp(X)))),
    (kiln.softplus, [X], [], {}, np.log1p(np.exp(X))),
    (kiln.softsign, [X], [], {}, X / (1 + abs(X))),
    (kiln.swish, [X], [], {}, X / (1 + np.exp(-X))),
    (kiln.thresholded_relu, [X], [], {"alpha": 0.5}, X * (X > 0.5)),
    (kiln.gelu, [X], [], {}, X * (1 + erf(X * 0.5**0.5)) / 2),
    (
        kiln.gelu,
        [X],
        [],
        {"approximate": "tanh"},
        X * (1 + np.tanh((2 / math.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2,
    ),
    (kiln.clip, [X], [-1, 0.25], {}, X.clip(-1, 0.25)),
    (kiln.clip, [TIES], [], {"max": 3}, TIES.clip(None, 3)),
    (kiln.logical_not, [X > 0], [], {}, X <= 0),
    (kiln.add, [X, ROW], [], {}, X + ROW),
    (kiln.sub, [X, ROW], [], {}, X - ROW),
    (kiln.mul, [X], [0.5], {}, X * 0.5),
    (kiln.div, [X, ROW], [], {}, X / ROW),
    (kiln.pow, [ROW, X], [], {}, ROW**X),
    (kiln.minimum, [X, ROW], [], {}, np.minimum(X, ROW)),
    (kiln.maximum, [TIES], [2], {}, np.maximum(TIES, 2)),
    (kiln.equal, [TIES], [5], {}, TIES == 5),
    (kiln.less, [X, ROW], [], {}, X < ROW),
    (kiln.greater, [X, ROW], [], {}, X > ROW),
    (kiln.logical_and, [X > 0, X < 1], [], {}, (X > 0) & (X < 1)),
    (kiln.logical_or, [X < 0, X > 1], [], {}, (X < 0) | (X > 1)),
    (kiln.where, [X > 0, X], [-math.inf], {}, np.where(X > 0, X, -np.inf)),
    (kiln.cast, [X], [np.int8], {}, X.astype(np.int8)),
    (kiln.cast, [X], ["half"], {}, X.astype(np.float16)),
    (kiln.quantize, [X], [0.5, -3], {"dtype": "int8"}, (np.round(X * 2) - 3).astype(np.int8)),
    (kiln.quantize, [TABLE[:2], SCALES, np.int16([1, 2])], [], {"axis": 0}, np.int16([[1, 3, 5], [4, 4, 4]])),
    (kiln.dequantize, [BYTES], [0.5, 128], {"dtype": np.float16}, (BYTES.astype(np.float16) - 128) / 2),
    (kiln.dequantize, [BYTES, SCALES], [], {"axis": 0}, BYTES * SCALES[:, None]),
    *(
        (getattr(kiln, name), [X], [], {}, getattr(np, name)(X))
        for name in ("sin", "cos", "tan", "sinh", "cosh")
    ),
    *(
        (getattr(kiln, f"a{name}"), [X / 3], [], {}, getattr(np, f"arc{name}")(X / 3))
        for name in ("sin", "cos", "tan", "sinh", "tanh")
    ),
    (kiln.acosh, [ROW + 1], [], {}, np.arccosh(ROW + 1)),
    (kiln.fmod, [X, ROW], [], {}, np.fmod(X, ROW)),
    *(
        (getattr(kiln, name), [-TIES, TIES + 1], [], {}, getattr(np, name)(-TIES, TIES + 1))
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
    ),
    (kiln.bitwise_not, [BYTES], [], {}, ~BYTES),
    (kiln.bit_cast, [ROW], [np.int32], {}, ROW.view(np.int32)),
    (kiln.cumsum, [X], [2], {"reverse": True}, X[..., ::-1].cumsum(2)[..., ::-1]),
    (kiln.cumprod, [TIES], [1], {"exclusive": True}, np.int32([[1, 1, 5], [1, 2, 0]])),
    (
        kiln.scatter_elements,
        [TIES, np.array([[2, 2]]), np.int32([[3, 4]])],
        [1],
        {"reduction": "add"},
        np.int32([[1, 5, 12], [2, 0, 0]]),
    ),
    (kiln.scatter_nd, [TIES, np.array([[1], [7]]), TIES], [], {"out_of_range": "zero"}, TIES[[0, 0]]),
    (
        kiln.attention,
        [0 * X[None], X[None], X[None]],
        [],
        {"causal": True},
        X[None].cumsum(2) / f32([[1], [2], [3]]),
    ),
    (
        kiln.non_max_suppression,
        [f32([[[0, 0, 1, 1]] * 2]), f32([[[1, 2]]]), np.array(5), f32(0.5)],
        [],
        {},
        np.array([[[1, -1]]]),
    ),
    (
        kiln.dequantize,
        [BYTES[:1, :2], SCALES[None]],
        [],
        {"block_size": 2, "bits": 4},
        f32([[-4, -4, -10, -16]]),
    ),
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)


def assert_close(actual, expected):
    assert type(actual) is np.ndarray
    np.testing.assert_allclose(actual, np.asarray(expected), rtol=1e-5, atol=2e-6, strict=True)


def test_every_op_has_a_case():
    ops = {getattr(kiln, name) for name in kiln.__all__}
    ops = {op for op in ops if "_op_" in getattr(getattr(op, "__code__", None), "co_filename", "")}
    assert ops == {case[0] for case in CASES} | {kiln.concat, kiln.split, kiln.sort, kiln.top_k}


@each_case
def test_on_numpy_arrays(case):
    op, operands, arguments, keywords, expected = case
    assert_close(op(*operands, *arguments, **keywords), expected)
    out = np.empty_like(expected)
    assert op(*operands, *arguments, **keywords, out=out) is out
    assert_close(out, expected)


@each_case
def test_on_tensors_and_in_graphs(case, cpu):
    op, operands, arguments, keywords, expected = case
    assert_close(op(*map(cpu.upload, operands), *arguments, **keywords).numpy(), expected)
    graph = kiln.Graph()
    graph.output(op(*(graph.input(each.shape, each.dtype) for each in operands), *arguments, **keywords))
    assert_close(kiln.run(graph.descriptor(), operands)[0], expected)


def test_the_core_ops_on_each_back_end(runtime):
    assert_same(kiln.gather(TABLE, IDS, axis=0, runtime=runtime), TABLE[IDS])
    assert_same(kiln.one_hot(IDS, 4, runtime=runtime), np.eye(4, dtype=np.float32)[IDS])
    assert_same(kiln.reduce_max(TABLE, 1, runtime=runtime), TABLE.max(1))
    assert_same(kiln.concat([TABLE, TABLE[:1]], runtime=runtime), np.concatenate([TABLE, TABLE[:1]]))
    first, rest = kiln.split(TABLE, [1, -1], runtime=runtime)
    assert_same(first, TABLE[:1])
    assert_same(rest, TABLE[1:])


def test_sorts_give_values_and_indices(runtime):
    values, indices = kiln.top_k(TIES, 2, runtime=runtime)
    assert_same(values, np.int32([[5, 5], [2, 0]]))
    assert_same(indices, np.array([[1, 2], [0, 1]]))
    values, indices = kiln.sort(X, 0, runtime=runtime)
    assert_same(values, np.sort(X, 0))
    assert_same(indices, np.argsort(X, 0))


def test_split_by_count_into_given_arrays():
    out = [np.empty((4, 2), np.float32), np.empty((4, 1), np.float32)]
    pieces = kiln.split(TABLE, count=2, axis=1, out=out)
    assert pieces[0] is out[0] and pieces[1] is out[1]
    assert_same(np.hstack(out), TABLE)


def test_one_hot_takes_its_values_as_arrays_and_as_numbers_of_64_bits():
    hot = np.eye(3, dtype=bool)[IDS]
    assert_same(
        kiln.one_hot(IDS, 3, on=np.array([7], np.int16), off=-2), np.where(hot, 7, -2).astype(np.int16)
    )
    assert_same(kiln.one_hot(IDS, 3, off=np.array(3, np.uint8)), np.where(hot, 1, 3).astype(np.uint8))
    assert_same(kiln.one_hot(IDS, 3, on=2**64 - 1, dtype="u64"), hot * np.uint64(2**64 - 1))
    assert np.signbit(kiln.one_hot(IDS, 3, off=-0.0)[0, 0])


def test_quantized_tensors_carry_their_scale(cpu):
    halves = kiln.quantize(cpu.upload([1.0, -2.0]), 0.5, 10)
    assert halves.type == kiln.TensorType(2, "uint8", quantization=kiln.Quantization(0.5, 10))
    assert_same(kiln.dequantize(halves).numpy(), f32([1, -2]))
    quarters = cpu.wrap(np.uint8([2, 10]), quantization=kiln.Quantization(0.25))
    assert_same(kiln.concat([halves, quarters]).numpy(), np.uint8([12, 6, 11, 15]))
    whole = kiln.Quantization(1, 100)
    assert_same(kiln.concat([quarters], quantization=whole).numpy(), np.uint8([100, 102]))
    assert_same(
        kiln.concat([quarters], quantization=whole, rounding="half_away").numpy(), np.uint8([101, 103])
    )
    assert_same(kiln.one_hot(1, 2, dtype="uint8", quantization=whole), np.uint8([100, 1]))


def test_calls_that_differ_only_slightly_are_not_confused():
    for _ in range(2):
        assert_same(kiln.clip(TABLE, 1, 11), TABLE.clip(1, 11))
        assert_same(kiln.clip(TABLE, 11, 1), np.ones_like(TABLE))
        assert_same(kiln.clip(TABLE, 1.1), TABLE.clip(1.1))
        assert_same(kiln.neg(TABLE[:3]), -TABLE[:3])
        assert_same(kiln.neg(TABLE[:3].T), -TABLE[:3].T)
        assert_same(kiln.neg(TABLE[:3].view(np.int32)), -TABLE[:3].view(np.int32))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: kiln.gather(TABLE, IDS, axis=2), ValueError, "axis"),
        (lambda: kiln.gather(TABLE, IDS, axis=2**70), ValueError, "axis"),
        (lambda: kiln.gather(TABLE, IDS, axis=None), TypeError, "one axis"),
        (lambda: kiln.gather(TABLE, IDS, axis=object()), TypeError, "attribute"),
        (lambda: kiln.gather(TABLE, IDS, out_of_range='zero","axis":"1'), ValueError, "out_of_range"),
        (lambda: kiln.reshape(TABLE, [[4], 3]), ValueError, "lists"),
        (lambda: kiln.reshape(TABLE, [2.5, -1]), ValueError, "shape: expected a whole number"),
        (lambda: kiln.gather(TABLE, TABLE), ValueError, "indices"),
        (lambda: kiln.gather(TABLE, IDS, runtime="cpu"), TypeError, "kiln.Runtime"),
        (lambda: kiln.add(X, TABLE), ValueError, "broadcast"),
        (lambda: kiln.add(np.ones(2), np.ones(2)), kiln.Error, "f64"),
        (lambda: kiln.concat([]), ValueError, "input"),
        (lambda: kiln.split(TABLE, 2), TypeError, "count=2"),
        (lambda: kiln.split(TABLE, [1, 1]), ValueError, "sizes"),
        (lambda: kiln.split(TABLE, count=2, out=np.empty((2, 2, 3))), TypeError, "list"),
        (lambda: kiln.cast(X, "flaot32"), ValueError, "flaot32"),
        (lambda: kiln.dequantize(BYTES, zero_point=3), TypeError, "scale"),
    ],
)
def test_a_wrong_call_names_its_fault(call, error, words):
    with pytest.raises(error, match=words):
        call()
