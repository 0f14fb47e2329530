"""What ops take and give: layouts, dtypes, literals and `out`."""

import array
import sys
import tracemalloc

import kiln
import ml_dtypes
import numpy as np
import pytest
from arrays import BAD_IDS, IDS, TABLE, assert_same

BIG = np.arange(8 * 6, dtype=np.float32).reshape(8, 6)


def misaligned(values):
    result = np.empty(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    result[...] = values
    return result


def in_records(values):
    records = np.zeros(values.shape, [("value", values.dtype), ("tag", np.uint8)])
    records["value"] = values
    return records["value"]


NEED_A_COPY = {
    "backwards": lambda: BIG.copy()[::-2, ::-2],
    "misaligned": lambda: misaligned(TABLE),
    "odd strides": lambda: in_records(TABLE),
    "byte-swapped": lambda: TABLE.astype(">f4"),
}
SHAREABLE = {
    "sliced": lambda: BIG.copy()[1::2, 1::2],
    "Fortran": lambda: np.asfortranarray(TABLE),
}
LAYOUTS = NEED_A_COPY | SHAREABLE


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read_and_written(runtime, layout):
    table = LAYOUTS[layout]()
    assert_same(kiln.gather(table, IDS, runtime=runtime), table.astype(np.float32)[IDS])
    expected = table.copy()
    expected[:3] = TABLE[IDS]
    kiln.gather(TABLE, IDS, out=table[:3], runtime=runtime)
    assert_same(table, expected)


@pytest.mark.parametrize("rows", [2, 500])
def test_an_elementwise_result_keeps_its_operands_order(cpu, rows):
    pixels = np.arange(rows * 12, dtype=np.float32).reshape(rows, 1, 4, 3)
    for x in [np.asfortranarray(pixels), pixels.transpose(0, 3, 1, 2)]:
        for result, expected in [
            (kiln.add(x, x), x + x),
            (kiln.less(x, x[:1]), x < x[:1]),
            (kiln.mul(x, 2), 2 * x),
        ]:
            assert_same(result, expected)
            assert result.squeeze().strides == np.empty_like(x, result.dtype).squeeze().strides
        for dense in [
            kiln.identity(x),
            kiln.add(x, x.copy()),
            kiln.neg(x[..., ::2]),
            kiln.neg(cpu.wrap(x)).numpy(),
        ]:
            assert dense.flags.c_contiguous


def test_out_leaves_the_gaps_of_a_view_alone():
    whole = np.full((8, 6), -1, np.float32)
    kiln.identity(TABLE, out=whole[::2, 1:4])
    assert_same(whole[::2, 1:4], TABLE)
    assert (whole == -1).sum() == whole.size - TABLE.size


def test_results_of_any_size_are_writable_and_outlive_everything():
    for rows in [1, 10_000]:
        result = kiln.gather(TABLE, np.ones(rows, np.int8), runtime=kiln.Runtime("cpu"))
        result[0, 0] += 1
        assert result.sum() == 12 * rows + 1


def test_the_cpu_copies_no_input():
    table = np.zeros((2000, 1000), np.float32)
    table.flags.writeable = False
    for view, copies in [(table, False), (table.T[::2], False), (table[::-1], True)]:
        tracemalloc.start()
        kiln.gather(view, IDS)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (peak > table.nbytes / 4) == copies
    # No machine could hold a copy of this.
    assert_same(kiln.gather(np.broadcast_to(TABLE[1], (2**50, 3)), IDS), TABLE[[1, 1, 1]])


@pytest.mark.parametrize("dtype", [*"?BbHhIiLlQqefd", ml_dtypes.bfloat16])
def test_every_dtype_moves(dtype):
    table = TABLE.astype(dtype)
    assert_same(kiln.gather(table, IDS), table[IDS])


def test_bfloat16_arithmetic():
    halves = kiln.cast(TABLE, "bf16")
    assert_same(halves, TABLE.astype(ml_dtypes.bfloat16))
    for number in [1.00390625, 1.01171875, 3.3, -np.inf]:
        assert_same(kiln.add(halves[0, :1], number), np.array([number], ml_dtypes.bfloat16))


def test_bfloat16_without_ml_dtypes_says_what_to_do(python):
    script = """
        import sys
        sys.modules["ml_dtypes"] = None
        try:
            kiln.cast(np.ones(2, np.float32), "bf16")
        except kiln.UnsupportedError as error:
            print("ml_dtypes" in str(error))
    """
    assert python(script) == ["True"]


@pytest.mark.parametrize("count", [3, 5000])
def test_16_bit_floats_need_no_conversion(count, monkeypatch):
    monkeypatch.delattr(kiln._apply, "_apply_slowly")
    monkeypatch.setattr(kiln._default, "host_runtime", kiln.Runtime("cpu"))
    for dtype in [ml_dtypes.bfloat16, np.float16]:
        values = np.full(2 * count, 3, dtype)[::2]
        assert_same(kiln.add(kiln.mul(values, 0.5), values), np.full(count, 4.5, dtype))


def test_rank_0_and_empty_arrays(runtime):
    assert_same(kiln.gather(TABLE[1], np.int32(2), runtime=runtime), TABLE[1, 2])
    assert_same(kiln.gather(TABLE, IDS[:0], runtime=runtime), TABLE[:0])


def test_literals_follow_their_peers():
    assert_same(kiln.sub(1, TABLE.astype(np.float16)), 1 - TABLE.astype(np.float16))
    assert_same(kiln.mul(TABLE, 1 / np.sqrt(4)), TABLE / 2)
    assert_same(kiln.add(IDS, [1, 2, 3]), IDS + np.int32([1, 2, 3]))
    assert_same(kiln.add(1, 0.5), np.float32(1.5))
    assert_same(kiln.where([True, False], 1, 2), np.int64([1, 2]))
    assert_same(kiln.gather(TABLE, [3, 1]), TABLE[[3, 1]])
    assert_same(kiln.gather(TABLE, []), TABLE[:0])
    assert_same(kiln.gather([0.5, 1.5], 1), np.float32(1.5))
    assert_same(kiln.neg(array.array("h", [1, 2])), np.int16([-1, -2]))


@pytest.mark.parametrize("dtype", "BbHhIiLl")
def test_a_whole_number_must_fit_its_peer_on_either_side(dtype):
    limits, values = np.iinfo(dtype), np.array([1, 2], dtype)
    for number in [limits.min, limits.max]:
        assert_same(kiln.sub(values, number), values - number)
        assert_same(kiln.sub(number, values), number - values)
    for number in [limits.min - 1, limits.max + 1]:
        with pytest.raises((ValueError, TypeError), match=r"is not a value of|64 bits"):
            kiln.sub(values, number)


def test_only_a_binary_ops_number_follows_the_other_operand():
    assert_same(kiln.sub(2**24 + 1, TABLE), 2**24 + 1 - TABLE)
    assert_same(kiln.gather(TABLE, 1), TABLE[1])


def test_large_literals_are_not_rounded():
    hashes = [2**63 + 1, 1, 2**64 - 1]
    assert_same(kiln.identity(hashes), np.array(hashes, np.uint64))
    assert_same(kiln.add(np.zeros(3, np.uint64), hashes), np.array(hashes, np.uint64))
    assert_same(kiln.add(np.zeros(2, np.int64), [2**53 + 1, 1]), np.int64([2**53 + 1, 1]))
    assert_same(kiln.default_runtime().upload([2**53 + 1, 1.0], "int64").numpy(), np.int64([2**53 + 1, 1]))
    assert_same(kiln.identity([1e20, 1]), np.float32([1e20, 1]))
    assert_same(kiln.identity(np.float64(0.1)), np.float64(0.1))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: kiln.default_runtime().upload(0.5, "int32"), ValueError, "0.5 is not a value of int32"),
        (lambda: kiln.add(IDS.astype(np.uint8), -1), ValueError, "-1 is not a value of uint8"),
        (lambda: kiln.identity([2**63, -1]), ValueError, "-1 is not a value of uint64"),
        (
            lambda: kiln.default_runtime().upload([2**60, 0.5], "int64"),
            ValueError,
            "0.5 is not a value of int64",
        ),
        (lambda: kiln.default_runtime().upload([np.inf], "int64"), ValueError, "inf is not a value of int64"),
        (lambda: kiln.arg_max(TABLE), TypeError, "axis"),
        (lambda: kiln.split(TABLE, count=2, out=[]), ValueError, "out is empty"),
        (lambda: kiln.add(IDS, 2**70), TypeError, "64 bits"),
        (lambda: kiln.add(TABLE, [None]), TypeError, "numbers"),
        (lambda: kiln.neg(None), TypeError, "NoneType"),
        (lambda: kiln.neg("1"), TypeError, "str"),
        (lambda: kiln.neg(np.ones(2, np.complex64)), kiln.UnsupportedError, "complex64"),
        (lambda: kiln.neg(np.ma.masked_less(TABLE, 2)), TypeError, "mask"),
        (lambda: kiln.neg(np.ones([1] * 9, np.float32)), ValueError, "rank 9"),
        (lambda: kiln.neg(TABLE, out=TABLE), ValueError, "read-only"),
        (lambda: kiln.neg(IDS, out=[0, 0, 0]), TypeError, "out must be an array"),
        (lambda: kiln.neg(TABLE, out=np.empty((3, 4), np.float32)), ValueError, "wrong dims"),
        (lambda: kiln.cast(TABLE, "f16", out=np.empty((4, 3), np.float32)), ValueError, "wrong dtype"),
        (lambda: kiln.transpose(square := np.eye(3), out=square), ValueError, "overlaps"),
    ],
)
def test_a_wrong_operand_names_its_fault(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_an_elementwise_op_runs_in_place():
    values = TABLE.copy()
    kiln.add(values, values, out=values)
    assert_same(values, 2 * TABLE)


def test_a_bad_index_raises_at_once_for_host_arrays(runtime):
    with pytest.raises(IndexError) as caught:
        kiln.gather(TABLE, BAD_IDS, runtime=runtime)
    assert (caught.value.index, caught.value.bound) == (7, 4)
    with pytest.raises(kiln.IndexOutOfRangeError):
        kiln.gather(TABLE, BAD_IDS, out=np.empty((3, 3), np.float32), runtime=runtime)
    with pytest.raises(kiln.IndexOutOfRangeError):
        runtime.finish()
    runtime.finish()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_wrap_shares_or_refuses(cpu, layout):
    table = LAYOUTS[layout]()
    if layout in SHAREABLE:
        assert cpu.wrap(table).numpy().__array_interface__ == table.__array_interface__
    else:
        with pytest.raises(ValueError, match="needs a copy"):
            cpu.wrap(table)


def test_calls_leak_no_references(cpu):
    tensor, backwards, out = cpu.upload(TABLE), TABLE[::-1], np.empty_like(TABLE)
    watched = [TABLE, tensor, backwards, out, cpu, kiln.Tensor, TABLE.dtype]

    def counts_after_calls():
        for first in [TABLE, tensor, backwards]:
            kiln.add(first, TABLE, runtime=cpu)
            kiln.add(first, 2, out=out, runtime=cpu)
        tensor.numpy()
        return [sys.getrefcount(each) for each in watched]

    assert counts_after_calls() == counts_after_calls()
