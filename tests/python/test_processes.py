"""Threads, fork and exit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import kiln
import numpy as np
import pyopencl as cl
import pytest
from arrays import GATHER, IDS, TABLE, assert_same


def lets_another_thread_run(call):
    """Nothing takes the GIL from this thread, so the other runs only if a call lets go of it."""
    start, ran = threading.Lock(), []
    start.acquire()
    thread = threading.Thread(target=lambda: ran.append(start.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        start.release()
        for _ in range(100_000):
            call()
            if ran:
                break
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_work_releases_the_gil(cpu, opencl):
    values = np.ones((256, 256), np.float32)
    descriptor = kiln.Descriptor({"type": "exp", "dims": values.shape, "dtype": "f32"})
    plan, tensor, gather = cpu.compile(descriptor), cpu.upload(values), kiln.Descriptor(GATHER)
    kiln.exp(values)
    assert not lets_another_thread_run(descriptor.json)
    assert lets_another_thread_run(lambda: kiln.exp(values))
    assert lets_another_thread_run(lambda: plan.run([tensor], [tensor]))
    assert lets_another_thread_run(lambda: opencl.compile(gather))


@pytest.mark.parametrize("how", ["wait", "numpy", "finish"])
def test_waits_release_the_gil(opencl, how):
    gate, rows = cl.UserEvent(opencl.queue.context), opencl.empty((3, 3))
    done = opencl.compile(GATHER).run([opencl.upload(TABLE), opencl.upload(IDS)], [rows], after=[gate])
    threading.Timer(0.02, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    {"wait": done.wait, "numpy": rows.numpy, "finish": opencl.finish}[how]()
    assert done.done()


def test_threads_get_their_own_results(runtime):
    def work(number):
        for _ in range(20):
            assert_same(kiln.gather(TABLE + number, IDS, runtime=runtime), TABLE[IDS] + number)
            assert_same(kiln.tile(IDS, number), np.tile(IDS, number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))


def test_a_forked_child_gets_a_new_default_and_an_error_from_the_rest(python):
    printed = python("""
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        ones = np.ones(1 << 20, np.float32)
        kiln.neg(ones)
        tensors = [kiln.Runtime(device).upload(ones) for device in ("cpu", "opencl")]
        if os.fork() == 0:
            print(int(kiln.reduce_sum(ones)))
            for tensor in tensors:
                try:
                    kiln.neg(tensor)
                except kiln.UnsupportedError as error:
                    print("fork" in str(error))
            sys.exit()
        print(os.wait()[1], tensors[1].numpy()[0])
    """)
    assert printed == ["1048576", "True", "True", "0", "1.0"]


def test_exit_amid_compiles_ops_and_waits_on_other_threads(python, tmp_path):
    script = """
        import itertools, threading, pyopencl as cl
        runtime = kiln.Runtime("opencl", on_log=lambda entry: None)
        op = lambda length: {"type": "neg", "dims": [length], "dtype": "i8"}
        future = runtime.compile_async(op(3))
        try:
            future.result(0)
        except TimeoutError:
            print("pending")
        ones, started = np.ones(8, np.float32), threading.Barrier(5)
        stuck = kiln.Runtime("opencl")
        gate = cl.UserEvent(stuck.queue.context)
        cl.enqueue_barrier(stuck.queue, wait_for=[gate])

        def repeat(call):
            started.wait()
            for count in itertools.count(4):
                call(count)

        for call in [
            lambda count: kiln.neg(ones),
            lambda count: kiln.default_runtime().wrap(ones[: count % 8]).shape,
            lambda count: runtime.compile(op(count)),
            lambda count: stuck.finish(),
        ]:
            threading.Thread(target=repeat, args=[call], daemon=True).start()
        started.wait()
        threading.Event().wait(0.05)
    """
    assert python(script, KILN_CACHE=str(tmp_path / "kernels.db"), POCL_KERNEL_CACHE="0") == ["pending"]


def test_numpy_arrays_need_neither_pyopencl_nor_a_driver(python, tmp_path):
    script = """
        import sys
        print(kiln.gather(np.arange(5), 3), len(kiln.devices()), "pyopencl" in sys.modules)
    """
    assert python(script, OCL_ICD_FILENAMES="", OCL_ICD_VENDORS=str(tmp_path)) == ["3", "1", "False"]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_plans_share_their_workspaces(python, device):
    script = """
        import resource
        runtime, graph = kiln.Runtime(), kiln.Graph()
        planes = kiln.transpose(kiln.reshape(graph.input(("n", 4096)), (-1, 64, 64)), (2, 0, 1))
        graph.output(kiln.softmax(kiln.reshape(planes, (-1, 4096))))
        data, result = runtime.upload(np.ones((520, 4096), "f4")), runtime.empty((520, 4096))
        # These are different plans with the same kernels.
        plans = [runtime.compile(graph.descriptor().json().replace('"n"', f'"n{i}"')) for i in range(12)]
        peaks = []
        for i, plan in enumerate(plans):
            plan.run([data[: 500 + i]], [result[: 500 + i]]).wait()
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10)
        print(plans[0].workspace_bytes({"n0": 500}), peaks[-1] - peaks[0])
    """
    workspace, growth = map(int, python(script, KILN_DEVICE=device))
    assert workspace > 4 << 20
    assert growth < 3 * workspace


def test_results_that_keep_growing_reuse_their_memory(python):
    script = """
        import resource
        runtime, x = kiln.Runtime("cpu"), np.ones(1400 * 512, "float32")
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        before = resident()
        for rows in range(1000, 1400):
            kiln.relu(x[: rows * 512], runtime=runtime)
        print(resident() - before)
    """
    assert int(python(script)[0]) < 100 << 20


def test_idle_workspaces_make_way_for_an_allocation(python):
    script = """
        import resource
        runtime, graph = kiln.Runtime("cpu", threads=1), kiln.Graph()
        graph.output(kiln.transpose(kiln.reshape(kiln.transpose(graph.input((9999, 4096))), (9999, 4096))))
        plan = runtime.compile(graph.descriptor())
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + plan.workspace_bytes() // 2,) * 2)
        print(len(runtime.empty(plan.workspace_bytes(), "uint8")) > 2**27)
    """
    assert python(script) == ["True"]
