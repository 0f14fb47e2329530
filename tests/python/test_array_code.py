"""Operators, subscripts and methods, against NumPy's."""

import copy
import itertools
import operator

import kiln
import numpy as np
import pytest

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
BITWISE = ["and_", "or_", "xor"]
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"]
CUBE = np.arange(60, dtype="f4").reshape(3, 4, 5)


def assert_same(got, want, rtol=1e-6):
    """Where NumPy gives float64, Kiln gives float32."""
    want = np.asarray(want)
    want = want.astype("f4") if want.dtype == "f8" else want
    np.testing.assert_allclose(np.asarray(got), want, rtol=rtol, strict=True)


@pytest.fixture(params=["eager", "traced"])
def on_device(request, cpu):
    """Calls a function on tensors, or on the values that stand for them."""

    def call(function, *arrays):
        result = (kiln.jit(function) if request.param == "traced" else function)(*map(cpu.upload, arrays))
        assert isinstance(result, kiln.Tensor)
        return result

    return call


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_operators_take_tensors_and_numbers_on_either_side(on_device, name, dtype):
    op = getattr(operator, name)
    a, b = np.array([[-7], [-2], [2], [6]], dtype), np.array([-3, 2, 7], dtype)
    for function in [op, lambda a, _: op(a, 2), lambda _, b: op(-5, b), lambda a, _: op(a, 2.5)]:
        assert_same(on_device(function, a, b), function(a, b))


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_operators_treat_zeros_infinities_and_nans_as_numpy_does(on_device, name):
    edges = np.float32([0, -0.0, 1.5, -1.5, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        want = getattr(operator, name)(edges[:, None], edges)
    assert_same(on_device(getattr(operator, name), edges[:, None], edges), want)


@pytest.mark.parametrize("name", BITWISE)
@pytest.mark.parametrize("dtype", ["?", "u1", "i4"])
def test_bit_operators_are_logical_on_bools(on_device, name, dtype):
    a, b = np.array([0, 0, 5, 12]).astype(dtype), np.array([0, 3, 0, 10]).astype(dtype)
    assert_same(on_device(lambda a, b: ~getattr(operator, name)(a, b), a, b), ~getattr(operator, name)(a, b))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -(abs(+x - 7) ** 3),
        lambda x: 1.5**x,
        lambda x: (x.astype("int32") << 3) >> 1,
        lambda x: x @ x.transpose(0, 2, 1),
        lambda x: x.T,
        lambda x: x.T.reshape(-1, 6) + 1,
        lambda x: x.reshape((12, 5)).transpose(1, 0),
        lambda x: x.cumsum(1) + x.cumsum().reshape(x.shape),
        lambda x: x.var(1, ddof=1),
    ],
)
def test_methods_and_the_other_operators(on_device, function):
    assert_same(on_device(function, CUBE), function(CUBE), 1e-5)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "max", "min", "any", "all"])
@pytest.mark.parametrize("dtype", ["f4", "i1", "?"])
def test_reductions(on_device, name, dtype):
    x = (CUBE % 7 - 2).astype(dtype)[:2, :3, 1:].copy()
    for axis, keepdims in [(None, False), (1, True), ((0, -1), False), ((), False)]:
        reduce = operator.methodcaller(name, axis, keepdims=keepdims)
        assert_same(on_device(lambda x, reduce=reduce: reduce(x), x), reduce(x), 1e-5)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_argmax_counts_through_all_elements_without_an_axis(on_device, axis):
    x = np.random.default_rng(0).permuted(CUBE.ravel()).reshape(CUBE.shape)
    np.testing.assert_array_equal(on_device(lambda x: x.argmax(axis), x), x.argmax(axis))
    np.testing.assert_array_equal(
        on_device(lambda x: x.argmin(axis, keepdims=True), x), x.argmin(axis, keepdims=True)
    )


def test_random_subscripts(on_device):
    rng = np.random.default_rng(0)
    bounds = [None, -9, -2, 0, 1, 3, 9]
    slices = [slice(*each) for each in itertools.product(bounds, bounds, [None, 2, -1, -3])]
    for _ in range(150):
        key = [[0, -1, 2][rng.integers(3)] if rng.random() < 0.3 else rng.choice(slices) for _ in range(3)]
        if rng.random() < 0.3:
            key[rng.integers(3)] = np.array([[2, -1], [0, 1]])
        if rng.random() < 0.4:
            key[rng.integers(3)] = ...
        key.insert(rng.integers(4), None)
        key = tuple(key)
        np.testing.assert_array_equal(
            on_device(lambda x, key=key: x[key], CUBE), CUBE[key], str(key), strict=True
        )


def test_dtypes_promote_as_the_standard_says(cpu):
    for left, right in [*itertools.product(INTEGERS, repeat=2), ("float16", "float32"), ("bool", "int8")]:
        a, b = np.array([100], left), np.array([100], right)
        assert_same(cpu.upload(a) + cpu.upload(b), a + b)
        assert_same(kiln.maximum(a, b, runtime=cpu), np.maximum(a, b))
    halves, whole = cpu.upload(np.float16([1.5])), cpu.upload(np.int32([3]))
    assert (halves * whole).dtype == (halves * 2.0).dtype == "float16"
    assert (halves + halves.astype("bfloat16")).dtype == (whole / whole).dtype == "float32"
    with pytest.raises(kiln.InvalidArgumentError, match="u64"):
        whole + whole.astype("uint64")


def test_an_array_beside_a_tensor_goes_to_the_device(runtime):
    x = runtime.upload(CUBE)
    for result in [x + CUBE, CUBE + x, x + CUBE.astype("f8"), np.float64(2) * x, x * [2] * 1]:
        assert isinstance(result, kiln.Tensor) and result.runtime is runtime
        assert_same(result, 2 * CUBE)
    assert_same(np.sqrt(x), np.sqrt(CUBE))
    assert_same(np.sum(x), CUBE.sum())


def test_an_op_says_how_to_convert_float64(cpu):
    with pytest.raises(kiln.Error, match="float32"):
        kiln.softmax(np.ones(3), runtime=cpu)


def test_updates_write_through_views(runtime):
    x, want = runtime.upload(CUBE), CUBE.copy()
    for each in (x, want):
        row = each[1]
        row *= 2
        each[..., 0] = -1
        each[2, ::2] += np.float32([1, 2, 3, 4, 5])
        each[1:] = each[:-1]
        each += each[0]
    assert_same(x, want)


def test_a_write_that_would_be_lost_is_refused(cpu):
    x = cpu.upload(CUBE)
    with pytest.raises(kiln.InvalidArgumentError, match="read-only"):
        x[::-1][0] = 1
    whole = x.astype("int32")
    with pytest.raises(kiln.InvalidArgumentError, match="cannot replace int32"):
        whole /= 2
    with pytest.raises(kiln.InvalidArgumentError, match="cannot replace bool"):
        operator.iadd(x > 0, 1)
    with pytest.raises(TypeError, match=r"kiln\.where"):
        x[x > 0]
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x, 0)
    with pytest.raises(TypeError):
        np.add.at(x, [0], 1)
    assert_same(x, CUBE)


def test_copies_do_not_share_memory(cpu):
    x = cpu.upload([1, 2, 3])
    copies = [x.copy(), x.flatten(), copy.copy(x), copy.deepcopy(x)]
    x[0], x[1] = x[1].copy(), x[0].copy()
    last = x[2]
    last += 1
    assert x.tolist() == [2, 1, 4]
    assert [each.tolist() for each in copies] == [[1, 2, 3]] * 4


def test_a_reshape_is_a_view_wherever_numpys_is(cpu):
    cuts = [np.s_[:, :2, :4], np.s_[::2, :, 1:], np.s_[:2, None, :, ::4], np.s_[1:, 1, 1:], np.s_[..., 0]]
    shapes = [(-1,), (2, -1), (-1, 2), (2, 1, 2, -1), (1, -1, 4, 1)]
    for cut, shape, is_turned in itertools.product(cuts, shapes, (False, True)):
        x, want = cpu.upload(CUBE), CUBE.copy()
        results = [(each[cut].T if is_turned else each[cut]).reshape(shape) for each in (x, want)]
        assert_same(*results)
        for result in results:
            result[...] = -1
        assert_same(x, want)


def test_assignment_keeps_the_digits_of_a_double(cpu):
    x = cpu.upload([0, 0, 0])
    x[0] = 16777217.0
    x[1:] = np.array([[123456789.5, -2.5]])
    assert x.tolist() == [16777217, 123456789, -2]


def test_halves_divide_and_bools_multiply_as_in_numpy(on_device):
    halves = np.float16([10000, -10000, 0.5])
    assert_same(on_device(lambda x: x // 7, halves), halves // 7)
    a, b = np.array([[False], [True]]), np.array([False, True])
    assert_same(on_device(operator.mul, a, b), a * b)
    assert_same(on_device(operator.add, a, b), a + b)


def test_a_tensor_shows_and_gives_its_values(runtime):
    x = runtime.upload(np.float32([1.5, 2]))
    assert repr(x) == f"Tensor([1.5, 2. ], dtype=float32, device={runtime.device.id})"
    assert (x[0].item(), float(x[1]), int(x[1]), x.tolist()) == (1.5, 2.0, 2, [1.5, 2.0])
    assert (f"{x.sum():.2f}", "abc"[x.argmax()]) == ("3.50", "b")
    large = np.arange(4000, dtype="i4").reshape(40, 100)
    assert np.array2string(large, separator=", ", prefix="Tensor(") in repr(runtime.upload(large))
    with pytest.raises(kiln.InvalidArgumentError, match="one element"):
        x.item()


def test_a_graphs_values_keep_named_extents(cpu):
    graph = kiln.Graph()
    x = graph.input(("n", 4, 5), "float32")
    graph.output((x[:, None, 1, ::2] * 2 - x.mean((1, 2), keepdims=True)).mT)
    (y,) = kiln.run(graph.descriptor(), [CUBE], runtime=cpu)
    assert_same(y, (CUBE[:, None, 1, ::2] * 2 - CUBE.mean((1, 2), keepdims=True)).transpose(0, 2, 1))
