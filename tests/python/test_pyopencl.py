import gc
import threading
import weakref

import kiln
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools
import pytest
from arrays import BAD_IDS, GATHER, IDS, TABLE, assert_same

COMPLETE = cl.command_execution_status.COMPLETE


@pytest.fixture(scope="module")
def queue(opencl):
    """On a context that is PyOpenCL's own."""
    return cl.CommandQueue(cl.Context([opencl.queue.device]))


@pytest.fixture
def gate(queue):
    """An event that holds up whatever waits for it."""
    event = cl.UserEvent(queue.context)
    yield event
    if event.command_execution_status != COMPLETE:
        event.set_status(COMPLETE)


def test_arrays_go_in_and_come_out_on_their_own_queue(queue):
    padded = cl_array.to_device(queue, np.vstack([TABLE[:1], TABLE]))
    rows = kiln.gather(padded[1:], cl_array.to_device(queue, IDS))
    assert (type(rows), rows.queue) == (cl_array.Array, queue)
    assert_same(rows.get(), TABLE[IDS])
    kiln.gather(TABLE, IDS, out=padded[2:])
    assert_same(padded.get(), np.vstack([TABLE[[0, 0]], TABLE[IDS]]))
    assert kiln.gather(padded[1:], cl_array.empty(queue, 0, np.int32)).shape == (0, 3)


def test_no_array_is_given_what_depends_on_a_bad_index(queue):
    runtime = kiln.Runtime(queue)
    plan, ids = runtime.compile(GATHER), runtime.upload(BAD_IDS)
    table, rows = cl_array.to_device(queue, TABLE), cl_array.empty(queue, (3, 3), np.float32)
    bad, exported = kiln.gather(runtime.wrap(table), ids), runtime.empty((3, 3))
    earlier_view = exported[:]
    exported.to_pyopencl()
    for call in [
        lambda: kiln.gather(table, BAD_IDS, runtime=runtime),
        lambda: kiln.gather(table, ids, out=rows),
        lambda: kiln.relu(bad, out=runtime.wrap(rows)),
        lambda: kiln.relu(bad, out=earlier_view),
        lambda: plan.enqueue([table, ids], [rows]),
        kiln.Replay(runtime, [(plan, [table, ids], [rows])]).enqueue,
        bad[1:].to_pyopencl,
    ]:
        with pytest.raises(kiln.IndexOutOfRangeError):
            call()
    rows.set(TABLE[:3])
    assert_same(kiln.relu(rows, runtime=runtime).get(), TABLE[:3])


def test_buffers_and_views_are_shared_both_ways(queue):
    runtime = kiln.Runtime(queue)
    assert runtime.queue == queue
    array = cl_array.to_device(queue, TABLE)
    runtime.wrap(array[1:, ::2]).write(np.zeros((3, 2), np.float32))
    assert_same(array.get()[1], np.float32([0, 4, 0]))
    raw = runtime.wrap(array.base_data)
    assert_same(raw.view(kiln.TensorType(2), 4).numpy(), np.float32([1, 2]))
    assert raw.to_pyopencl().base_data is array.base_data


def test_pyopencl_runs_on_kilns_own_context(opencl):
    tensor = opencl.upload(TABLE)
    view = tensor[2:].to_pyopencl()
    assert tensor[:, 1].to_pyopencl().strides == (12,)
    view.set(-TABLE[2:])
    assert_same(tensor.numpy()[2:], -TABLE[2:])
    del tensor
    assert_same(view.get(), -TABLE[2:])


@pytest.mark.parametrize("how", ["op", "plan", "replay"])
def test_an_arrays_events_are_awaited_and_added_to(queue, gate, how):
    runtime, other = kiln.Runtime(queue), cl.CommandQueue(queue.context)
    plan = runtime.compile({"type": "neg", "dtype": "f32", "dims": [4, 3]})
    table, negated = cl_array.to_device(other, 0 * TABLE), cl_array.empty(other, (4, 3), np.float32)
    replay = kiln.Replay(runtime, [(plan, [table], [negated])])
    table.add_event(cl.enqueue_copy(other, table.data, TABLE, wait_for=[gate], is_blocking=False))
    if how == "op":
        kiln.neg(table, out=negated, runtime=runtime)
    elif how == "plan":
        plan.enqueue([table], [negated])
    else:
        replay.enqueue()
    assert negated.events[-1].command_execution_status != COMPLETE
    gate.set_status(COMPLETE)
    assert_same(negated.get(), -TABLE)


def test_what_is_pending_is_kept_with_the_buffer(queue, gate):
    runtime, other = kiln.Runtime(queue), cl.CommandQueue(queue.context)
    plan = runtime.compile({"type": "neg", "dtype": "f32", "dims": [4, 3]})
    table, negated = runtime.upload(TABLE), runtime.upload(0 * TABLE)
    earlier_view = negated[1:]
    plan.enqueue([table], [negated], queue=other, after=[gate])
    assert table.ready.done() and not earlier_view.ready.done()
    assert any(event.command_queue == other for event in table.to_pyopencl().events)
    threading.Timer(0.05, gate.set_status, [COMPLETE]).start()
    table.write(0 * TABLE)
    assert_same(earlier_view.numpy(), -TABLE[1:])


@pytest.mark.parametrize("how", ["op", "run", "enqueue", "replay"])
def test_borrowed_host_memory_outlives_its_launch(queue, gate, how):
    runtime = kiln.Runtime(queue)
    plan, ids, rows = runtime.compile(GATHER), runtime.upload(IDS), runtime.empty((3, 3))
    host = TABLE.copy()
    alive = weakref.ref(host)
    table = runtime.wrap(cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host))
    table = table.view(kiln.TensorType((4, 3)))
    replay = kiln.Replay(runtime, [(plan, [table, ids], [rows])], use_command_buffers=False)
    cl.enqueue_barrier(queue, wait_for=[gate])
    if how == "op":
        kiln.gather(table, ids, out=rows)
    elif how == "replay":
        replay.enqueue()
    else:
        getattr(plan, how)([table, ids], [rows])
    del host, table, replay
    gc.collect()
    assert alive() is not None
    gate.set_status(COMPLETE)
    runtime.finish()
    assert alive() is None
    assert_same(rows.numpy(), TABLE[IDS])


def test_a_plan_takes_a_queue_and_events(queue, gate):
    runtime, other = kiln.Runtime(queue), cl.CommandQueue(queue.context)
    table = cl_array.to_device(
        queue, TABLE, allocator=cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    )
    rows = runtime.empty((3, 3))
    done = runtime.compile(GATHER).run([table, runtime.upload(IDS)], [rows], queue=other, after=[gate])
    assert not done.done()
    assert done.to_pyopencl().command_queue == other
    gate.set_status(COMPLETE)
    assert_same(rows.numpy(), TABLE[IDS])


@pytest.mark.parametrize("how", ["op", "plan", "replay"])
def test_an_op_waits_for_a_launch_that_wrote_its_tensor_on_another_queue(queue, gate, how):
    runtime, other = kiln.Runtime(queue), kiln.Runtime(cl.CommandQueue(queue.context))
    plan, operands = runtime.compile(GATHER), [runtime.upload(TABLE), runtime.upload(IDS)]
    rows = runtime.upload(np.zeros((3, 3), np.float32))
    kiln.identity(rows).numpy()  # So that no compile hides the race.
    replay = kiln.Replay(runtime, [(plan, operands, [rows])], queue=other.queue, use_command_buffers=False)
    other.compile(GATHER)
    theirs = [other.upload(TABLE), other.upload(IDS)]
    cl.enqueue_barrier(other.queue, wait_for=[gate])
    if how == "op":
        kiln.gather(*theirs, out=rows)
    elif how == "plan":
        plan.run(operands, [rows], queue=other.queue)
    else:
        replay.run()
    opener = threading.Timer(0.05, gate.set_status, [COMPLETE])
    opener.start()
    copy = kiln.identity(rows).numpy()
    opener.join()
    assert_same(copy, TABLE[IDS])


def test_what_cannot_be_shared_is_refused(queue, cpu, opencl):
    array = cl_array.to_device(queue, TABLE)
    for call, error, words in [
        (lambda: opencl.wrap(array), ValueError, "another context"),
        (lambda: opencl.wrap(TABLE), ValueError, "upload"),
        (lambda: cpu.wrap(array), ValueError, "CPU back end"),
        (lambda: cpu.queue, kiln.UnsupportedError, "CPU back end"),
        (lambda: kiln.neg(array[::-1]), ValueError, "forwards"),
        (lambda: kiln.neg(array.with_queue(None)), ValueError, "no queue"),
        (lambda: kiln.Runtime(queue.context), TypeError, "device"),
        (lambda: opencl.compile(GATHER).run([], [], queue=queue.context), TypeError, "CommandQueue"),
        (lambda: opencl.compile(GATHER).run([], [], after=[queue]), TypeError, "Event"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert_same(cpu.upload(array).numpy(), TABLE)
