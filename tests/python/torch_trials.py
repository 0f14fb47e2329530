"""PyTorch's tensors, for `tools/test torch`."""

import kiln
import pytest
import torch
from arrays import IDS, TABLE

T = torch.tensor(TABLE)
ROWS = torch.tensor(IDS).long()
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()


def assert_equal(actual, expected):
    assert type(actual) is torch.Tensor
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_as_a_tensor(runtime, dtype):
    table = T.to(getattr(torch, dtype))
    assert_equal(kiln.gather(table, ROWS, runtime=runtime), table[ROWS])
    assert kiln.TensorType(1, table.dtype).dtype == dtype


@pytest.mark.parametrize("view", [T.T, T[1:, ::2], T[1, 1], T[:0], T[0].expand(5000, 3)])
def test_views(view):
    assert_equal(kiln.neg(view), -view)
    assert_equal(kiln.mul(view.bfloat16(), 0.5), view.bfloat16() * 0.5)
    assert_equal(kiln.add(view, view.numpy()), 2 * view)


def test_out_and_sharing(runtime, cpu):
    whole = torch.zeros(3, 6)
    kiln.gather(T, ROWS, out=whole[:, ::2], runtime=runtime)
    assert_equal(whole[:, ::2], T[ROWS])
    assert not whole[:, 1::2].any()
    assert torch.from_dlpack(cpu.wrap(whole)).data_ptr() == whole.data_ptr()
    assert_equal(kiln.gather(T[1].expand(2**50, 3), ROWS), T[[1, 1, 1]])


def test_what_cannot_be_read_plainly_is_refused():
    for tensor in [T.clone().requires_grad_(), T.to_sparse(), T.to("meta"), T.to(torch.complex64)]:
        with pytest.raises((BufferError, kiln.Error)):
            kiln.neg(tensor)


@pytest.mark.parametrize(
    "negated", [torch.complex(T, T).conj().imag, T.clone()._neg_view(), T.clone()._neg_view()[1]]
)
def test_a_lazily_negated_view_is_not_misread(runtime, cpu, negated):
    for call in [
        lambda: kiln.identity(negated, runtime=runtime),
        lambda: kiln.add(negated, 1, runtime=runtime),
        lambda: kiln.identity(negated.resolve_neg(), out=negated, runtime=runtime),
        lambda: runtime.upload(negated),
        lambda: cpu.wrap(negated),
    ]:
        with pytest.raises(ValueError, match="resolve_neg"):
            call()


def test_a_float_beside_integer_tensors():
    assert_equal(kiln.div(ROWS, 2.0), ROWS / 2.0)
    assert_equal(kiln.clip(ROWS, 0.5), ROWS.clip(0.5))


def test_writing_what_a_backward_pass_needs_is_noticed(cpu):
    plan = cpu.compile({"type": "neg", "dtype": "f32", "dims": [4, 3]})

    def gather_badly(out):
        with pytest.raises(IndexError):
            kiln.gather(T, [0, 1, 2, 9], out=out)

    for write in [
        lambda out: kiln.neg(T, out=out),
        lambda out: kiln.split(T, count=1, out=[out]),
        lambda out: kiln.neg(T[0], out=cpu.wrap(out)[1]),
        lambda out: cpu.wrap(out).write(T),
        lambda out: plan.run([T], [out]),
        lambda out: plan.enqueue([T], [cpu.wrap(out)]),
        lambda out: kiln.Replay(cpu, [(plan, [T], [out])]).enqueue(),
        gather_badly,
    ]:
        saved = T.clone()
        loss = (T.clone().requires_grad_() * saved).sum()
        plan.run([saved], [T.clone()])
        loss.backward(retain_graph=True)
        write(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    with torch.inference_mode():
        assert_equal(kiln.neg(T, out=T.clone()), -T)
