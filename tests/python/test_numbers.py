"""A float beside integers makes the op float32, and no number is changed to suit a dtype."""

import kiln
import ml_dtypes
import numpy as np
import pytest
from arrays import assert_same

PIXELS = np.uint8([1, 200])
FLOATS = np.float32(PIXELS)
CALLS = {
    "div": (lambda x: kiln.div(x, 255.0), FLOATS / 255),
    "from the left": (lambda x: kiln.sub(0.5, x), 0.5 - FLOATS),
    "whole": (lambda x: kiln.mul(x, 2.0), 2 * FLOATS),
    "float64 scalar": (lambda x: kiln.div(x, np.float64(4)), FLOATS / 4),
    "float32 scalar": (lambda x: kiln.div(x, np.float32(4)), FLOATS / 4),
    "comparison": (lambda x: kiln.less(x, 1.5), FLOATS < 1.5),
    "base": (lambda x: kiln.pow(-1.0, x), np.float32([-1, 1])),
    "exponent": (lambda x: kiln.round(kiln.pow(x, 2.0)), FLOATS**2),
    "where": (lambda x: kiln.where(kiln.less(x, 2), x, -0.5), np.float32([1, -0.5])),
    "clip": (lambda x: kiln.clip(x, 1.5, 300), np.float32([1.5, 200])),
    "mask": (lambda x: kiln.mul(kiln.less(x, 2), -1e9), np.float32([-1e9, 0])),
}


def traced(call):
    graph = kiln.Graph()
    graph.output(call(graph.input(2, "uint8")))
    return kiln.run(graph.descriptor(), [PIXELS])[0]


@pytest.mark.parametrize("name", CALLS)
def test_a_float_beside_integers(cpu, name):
    call, expected = CALLS[name]
    assert_same(call(PIXELS), expected)
    assert_same(call(PIXELS[::-1].copy()[::-1]), expected)
    assert_same(call(cpu.upload(PIXELS)).numpy(), expected)
    assert_same(traced(call), expected)


def test_on_a_device_and_into_a_view(runtime):
    out = runtime.upload(np.zeros(4, np.float32))
    kiln.div(runtime.upload(PIXELS), 4.0, out=out[::2])
    assert_same(out.numpy(), np.float32([0.25, 0, 50, 0]))


def test_a_list_with_a_float_counts_as_one():
    assert_same(kiln.add(PIXELS, [1, 0.5]), np.float32([2, 200.5]))
    assert_same(kiln.concat([PIXELS, [0.5]]), np.float32([1, 200, 0.5]))


def test_floats_and_whole_numbers_change_no_other_dtype():
    assert_same(kiln.clip(PIXELS, 2, 100), np.uint8([2, 100]))
    assert_same(kiln.clip(np.float16([1, 9]), 1.5), np.float16([1.5, 9]))
    assert_same(kiln.pow(PIXELS, 1), PIXELS)
    assert_same(kiln.logical_and(PIXELS < 2, 1.0), PIXELS < 2)
    assert_same(kiln.dequantize(PIXELS, np.float32(0.5)), FLOATS / 2)
    assert_same(kiln.pad(PIXELS, [1], [0], value=114.0), np.uint8([114, 1, 200]))


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [
        (np.float32, 2**24 + 1),
        (np.float16, 2049),
        (ml_dtypes.bfloat16, 257),
        (np.float16, 2049.0),
        (np.int8, 201),
    ],
)
def test_an_odd_exponent_is_not_rounded(dtype, exponent):
    base = np.array([-1], dtype)
    assert_same(kiln.pow(base, exponent), base)
    assert_same(kiln.pow(base, [exponent]), base)


@pytest.mark.parametrize(
    "call",
    [
        lambda: kiln.pad(PIXELS, [1], [0], value=0.5),
        lambda: kiln.pad(PIXELS, [1], [0], value=256),
        lambda: kiln.one_hot(PIXELS, 2, on=0.5, dtype="int32"),
        lambda: kiln.where([True, False], PIXELS, 256),
        lambda: kiln.Graph().constant(0.5, "int32"),
        lambda: kiln.mul(PIXELS < 2, 2),
    ],
)
def test_a_number_that_cannot_be_kept_is_refused(call):
    with pytest.raises(kiln.InvalidArgumentError):
        call()
