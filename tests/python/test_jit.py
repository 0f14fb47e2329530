"""kiln.jit."""

import collections
import copy
import gc
import operator
import weakref
from concurrent.futures import ThreadPoolExecutor

import kiln
import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((6, 8), "f4")


def assert_close(got, want):
    np.testing.assert_allclose(np.asarray(got), want, rtol=1e-5, atol=1e-6, strict=True)


def overlaps(boxes, library):
    low = library.maximum(boxes[:, None, :2], boxes[:, :2])
    high = library.minimum(boxes[:, None, 2:], boxes[:, 2:])
    shared = library.maximum(high - low, 0).prod(-1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(-1)
    return shared / (areas[:, None] + areas - shared)


def test_the_same_code_runs_on_numpy_and_as_a_graph(runtime):
    boxes = np.hstack([X[:, :2], X[:, :2] + 1 + abs(X[:, 2:4])])
    result = kiln.jit(runtime=runtime)(overlaps)(boxes, kiln)
    assert type(result) is np.ndarray
    assert_close(result, overlaps(boxes, np))


def test_a_chain_is_one_launch_and_a_second_process_compiles_nothing(python, tmp_path):
    script = """
        runtime = kiln.Runtime("opencl")
        norm = kiln.jit(lambda x: (x - x.mean(-1, keepdims=True)) * 2 + kiln.exp(x))
        x = runtime.upload(np.zeros((4, 64), "f4"))
        print(norm(x).sum().item(), runtime.counters().compiled)
        print(runtime.compile(norm.descriptor(x)).launch_count())
    """
    first, second = (python(script, KILN_CACHE=str(tmp_path / "kernels.db")) for _ in range(2))
    assert first[1] != "0" and second == ["256.0", "0", "1"]


def test_it_traces_once_for_each_shape_dtype_and_baked_argument(cpu):
    traced = []

    @kiln.jit(runtime=cpu)
    def scale(x, by=2):
        traced.append((x.shape, x.dtype))
        return x * by

    for _ in range(2):
        assert_close(scale(X), X * 2)
        assert_close(scale(X[:3]), X[:3] * 2)
        assert_close(scale(X, by=3), X * 3)
        assert scale(X.astype("i4"), 1).dtype == "i4" and scale(X.astype("i4"), 1.0).dtype == "f4"
        assert np.signbit(scale(abs(X), -0.0)).all() and not np.signbit(scale(abs(X), 0.0)).any()
    assert len(traced) == 7
    for by in (4, 5):
        assert_close(scale(X, np.float32(by)), X * by)
    assert len(traced) == 8


def test_a_number_that_keeps_changing_gets_a_warning(cpu):
    scale = kiln.jit(lambda x, by: x * by)
    with pytest.warns(kiln.KilnWarning, match=r"np\.float32"):
        for by in range(40):
            scale(cpu.upload(X), by)


@pytest.mark.parametrize(
    "array",
    [
        X.T,
        X[::2, 1:],
        X[::-1],
        X.astype("f8"),
        X.astype(">f4"),
        X[:0],
        X[0, 0],
        np.broadcast_to(X, (2, 6, 8)),
    ],
)
def test_it_takes_arrays_however_they_lie(runtime, array):
    assert_close(kiln.jit(runtime=runtime)(lambda x: x + 1)(array), np.asarray(array + 1, "f4"))


def test_it_captures_tensors_as_they_are_and_host_arrays_as_they_were(runtime):
    weights, bias = X.T.copy(), runtime.upload(np.ones(6, "f4"))
    layer = kiln.jit(lambda x: x @ weights + bias)
    assert_close(layer(X), X @ X.T + 1)
    weights[:] = 0
    bias.write(np.full(6, 2, "f4"))
    assert_close(layer(X), X @ X.T + 2)
    layer.clear()
    assert_close(layer(X), np.full((6, 6), 2, "f4"))


def test_a_host_array_is_read_when_it_is_used(cpu):
    mask = np.zeros(3, "f4")

    @kiln.jit(runtime=cpu)
    def running_sums(x, weight):
        mask[:] = 0
        sums = []
        for i in range(3):
            mask[i] = weight
            sums.append((x * mask).sum())
        return sums

    assert running_sums(np.float32([1, 2, 3]), 1) == [1, 3, 6]
    assert running_sums(np.float32([1, 2, 3]), 2) == [2, 6, 12]


def test_a_captured_tensor_can_be_reshaped_and_bound_a_clip(cpu):
    bias = cpu.upload(np.float32([1, 2, 3, 4, 5, 6, 7]))
    shift = kiln.jit(lambda x, bound: kiln.clip(x + bias.reshape(1, -1, 1), -bound, bound))
    assert shift(cpu.upload([-4.0]), np.float32(2)).flatten().tolist() == [-2, -2, -1, 0, 1, 2, 2]


def test_an_update_in_place_reaches_every_name_of_a_value(cpu):
    def double_each(x):
        parts, total = [x + 1, x + 2], x.sum()
        for part in parts:
            part *= 2
            total += part[0, 1]
        return [*parts, total]

    for got, want in zip(kiln.jit(double_each)(cpu.upload(X)), double_each(X), strict=True):
        assert_close(got, want)


def test_scalars_and_views_of_temporaries_update_as_in_numpy(cpu):
    def accumulate(x, rate):
        rate *= 2
        total, sums = x[0, 0], []
        for i in range(1, 4):
            total += x[0, i] * rate
            sums.append(total)
        rows = (x * 2).reshape(4, -1)
        first = rows[0, 0]
        rows += 1
        return [*sums, rows * first]

    rate = np.float32(0.5)
    for got, want in zip(kiln.jit(accumulate)(cpu.upload(X), rate), accumulate(X, rate), strict=True):
        assert_close(got, want)


def test_a_jitted_method_is_a_bound_method(cpu):
    class Scale:
        by = 2

        @kiln.jit(runtime=cpu)
        def apply(self, x):
            """Scales."""
            return x * self.by

    scale = Scale()
    scale.alias = scale.apply
    assert scale.alias == scale.apply and scale.apply.__doc__ == "Scales."
    assert_close(scale.apply(X), X * 2)
    other = copy.deepcopy(scale)
    other.by, scale.by = 3, 4
    assert_close(other.alias(X), X * 3)
    Scale.apply.clear()
    assert_close(scale.apply(X), X * 4)


def test_a_plain_out_takes_the_stored_values_of_a_quantized_result(cpu):
    quantize = kiln.jit(runtime=cpu)(lambda x: kiln.quantize(x, 0.5, 0, dtype="int8"))
    assert quantize(np.float32([1, 2]), out=np.zeros(2, "i1")).tolist() == [2, 4]


def test_out_may_have_another_dtype_but_not_another_shape(cpu):
    step = kiln.jit(lambda weights, rate: weights - rate)
    weights = cpu.upload(np.float16([1, 2]))
    assert step(weights, np.float32(0.5), out=weights).tolist() == [0.5, 1.5]
    for out in cpu.empty(3), cpu.empty(2, "int32"), cpu.empty(2, "bool"):
        with pytest.raises(kiln.InvalidArgumentError, match="cannot be written to"):
            step(weights, np.float32(0.5), out=out)


def test_traces_keep_neither_an_instance_nor_a_runtime_alive():
    class Layer:
        def __init__(self, weights):
            self.weights = weights

        @kiln.jit
        def forward(self, x):
            return x * self.weights

    for weight in range(5):
        runtime = kiln.Runtime("cpu")
        x = runtime.upload([1.0, 2.0])
        layer = Layer(x * weight)
        assert layer.forward(x).sum().item() == 5 * weight
        references = [weakref.ref(layer), weakref.ref(runtime)]
        del runtime, x, layer
        gc.collect()
        assert [reference() for reference in references] == [None, None]


def test_arguments_and_results_may_be_nested(cpu):
    pair = collections.namedtuple("pair", "low high")

    @kiln.jit(runtime=cpu)
    def split(data):
        x, y = data["xs"]
        return {"ends": pair(x.min(), x.max()), "same": [x, x], "sum": x + y, "rank": x.ndim}

    result = split({"xs": [X, X[0]]})
    assert (result["ends"].low, result["ends"].high, result["rank"]) == (X.min(), X.max(), 2)
    assert_close(result["sum"], X + X[0])
    assert_close(result["same"], np.stack([X, X]))


def test_a_jitted_function_or_method_joins_the_graph_that_calls_it(cpu):
    class Layer:
        shift = X[0]

        @kiln.jit
        def __call__(self, x):
            return kiln.relu(x + self.shift)

    layer = Layer()
    twice = kiln.jit(lambda x: layer(layer(x)))
    x = cpu.upload(X)
    assert_close(twice(x), np.maximum(np.maximum(X + X[0], 0) + X[0], 0))
    assert cpu.compile(twice.descriptor(x)).launch_count() == 1


def test_an_output_may_replace_an_input_of_an_elementwise_chain(runtime):
    x, y = runtime.upload(X), runtime.upload(X[0])
    assert kiln.jit(lambda x, y: kiln.relu(x * 2 + y) - x)(x, y, out=x) is x
    assert_close(x, np.maximum(X * 2 + X[0], 0) - X)


def test_out_takes_host_arrays_call_after_call(runtime):
    both = kiln.jit(runtime=runtime)(lambda x, by: (x * by, x.sum(0)))
    for by in (2, 3):
        out = np.empty((8, 6), "f4").T, np.empty(8, "f4")
        assert all(map(operator.is_, both(X, by=np.float32(by), out=out), out))
        assert_close(out[0], X * by)
        assert_close(out[1], X.sum(0))


@pytest.mark.parametrize("function", [lambda x: x.T + 1, lambda x: x[::-1] + x, lambda x: x @ x + x])
def test_replacing_an_input_that_is_read_out_of_place_is_still_right(runtime, function):
    square = X[:, :6].copy()
    x = runtime.upload(square)
    kiln.jit(function)(x, out=x)
    assert_close(x, function(square))


def with_a_change_through_a_view(x):
    y = x + 1
    top = y[:1]
    top *= 0
    return y


def with_a_stale_view(x):
    y = x + 1
    top = y[:1]
    y += 1
    return top


@pytest.mark.parametrize("use", [bool, float, np.sqrt, lambda flag: flag.write(1.0)])
def test_a_captured_tensors_values_cannot_be_baked_in(cpu, use):
    flag = cpu.upload(1.0)
    with pytest.raises(TypeError, match="only once"):
        kiln.jit(lambda x: (x, use(flag)))(X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "no data to branch on"),
        (lambda x: x * float(x[0, 0]), "no data yet"),
        (lambda x: np.exp(x), r"kiln\.exp"),
        (lambda x: x.__setitem__(0, 1), "cannot be changed"),
        (lambda x: operator.iadd(x, 1), "input cannot be changed"),
        (lambda x: operator.iadd(x.T[:1], 1), "input cannot be changed"),
        (with_a_stale_view, "changed since"),
        (with_a_change_through_a_view, "changed since"),
        (lambda x: (x, {x}), "cannot return a set"),
        (lambda x: None, "must return an array"),
    ],
)
def test_what_cannot_be_traced_is_a_clear_error(cpu, function, message):
    with pytest.raises(TypeError, match=message):
        kiln.jit(function)(cpu.upload(X))
    assert_close(cpu.upload(X) + 1, X + 1)


def test_threads_trace_and_run_side_by_side(cpu):
    shift = kiln.jit(lambda x: x - x.max())

    def work(rows):
        x = cpu.upload(X[: rows % 6 + 1])
        assert_close(shift(x) + 1, X[: len(x)] - X[: len(x)].max() + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
