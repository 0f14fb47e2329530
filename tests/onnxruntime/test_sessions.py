"""Whole models, settings and errors."""

import concurrent.futures

import kiln
import kiln.onnxruntime
import numpy as np
import onnxruntime
import pytest
from provider_sessions import X, assert_runs, dense, in_own_process, open_session
from small_models import convolutional, encoder, images, model_of, sentences


def test_each_device_is_listed():
    assert kiln.onnxruntime.ep_device("cpu").ep_metadata["device"] == "cpu"
    offers = [each for each in onnxruntime.get_ep_devices() if each.ep_name == "KilnExecutionProvider"]
    assert [each.ep_metadata["name"] for each in offers] == [each.name for each in kiln.devices()]


def test_a_model_runs_whole_at_any_size(device):
    session = open_session(encoder(layers=1), device)
    assert session.get_providers()[0] == "KilnExecutionProvider"
    for batch, length in [(1, 7), (3, 12)]:
        assert_runs(session, encoder(layers=1), sentences(batch, length))


def test_half_precision_changes_only_the_last_bits():
    model, inputs = convolutional(), images(2)
    half, full = (open_session(model, "cpu", precision=precision) for precision in ("f16", "f32"))
    assert_runs(half, model, inputs, 1e-2)
    assert_runs(full, model, inputs)
    assert not np.array_equal(half.run(None, inputs), full.run(None, inputs))


def test_threads_share_sessions(device):
    sessions = [open_session(dense(), device) for _ in range(2)]
    batches = [np.tile(X["x"], (1 + i % 3, 1)) + i for i in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: assert_runs(sessions[i % 2], dense(), {"x": batches[i]}), range(60)))


def test_sizes_may_be_zero_or_depend_on_data(device):
    model = model_of("(float[n] x) => (int64[1, m] y, float[n] z) { y = NonZero (x) z = Neg (x) }")
    session = open_session(model, device)
    for x in [[0, 2, 0, 3], [0, 0], []]:
        assert_runs(session, model, {"x": np.float32(x)})


def test_an_initializer_may_be_overridden():
    model = model_of("(float[2] x, float[2] b) => (float[2] y) { y = Add (x, b) }", b=np.float32([1, 2]))
    session = open_session(model, "cpu", log_level=3)
    for more in [{}, {"b": np.float32([5, 6])}]:
        assert_runs(session, model, {"x": np.float32([10, 20])} | more)


def test_a_bad_index_is_a_status_and_the_session_goes_on(device):
    model = model_of("(int64[n] i) => (float[n] y) { y = Gather (table, i) }", table=np.float32([5, 6, 7]))
    session = open_session(model, device, log_level=4)
    with pytest.raises(Exception, match="index 9 is out of range"):
        session.run(None, {"i": np.int64([0, 9])})
    assert_runs(session, model, {"i": np.int64([2, 1])})


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"precison": "f16"}, 'no option "precison".*precision'),
        ({"precision": "f8"}, "f32 or f16"),
        ({"threads": "2x"}, "threads must be a whole number"),
        ({"may_compile": "perhaps"}, "may_compile"),
        ({"may_compile": "0", "use_disk_cache": "0"}, "compiling is turned off"),
    ],
)
def test_a_bad_setting_is_named(settings, complaint):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([kiln.onnxruntime.ep_device("opencl")], settings)
    with pytest.raises(Exception, match=complaint):
        onnxruntime.InferenceSession(dense().SerializeToString(), options, enable_fallback=False)


def test_a_machine_without_a_driver_has_the_cpu(tmp_path):
    script = """
        assert_runs(open_session(dense(), None), dense(), X)
        print([each.id for each in kiln.devices()], flush=True)
        open_session(dense(), "opencl")
    """
    done = in_own_process(script, OCL_ICD_VENDORS=str(tmp_path))
    assert done.stdout == "['cpu']\n" and "no OpenCL device was found" in done.stderr


def test_the_library_may_be_unregistered_and_used_again():
    script = """
        for _ in range(2):
            assert_runs(open_session(dense(), "opencl"), dense(), X)
            onnxruntime.unregister_execution_provider_library(kiln.onnxruntime.NAME)
    """
    done = in_own_process(script)
    assert (done.returncode, done.stderr) == (0, "")


def test_sessions_and_runs_leave_no_memory_behind(device):
    script = f"""
        def resident_after(count):
            for _ in range(count):
                session = open_session(model, "{device}")
                for batch in range(1, 4):
                    session.run(None, {{"x": x[:batch]}})
            return int(open("/proc/self/statm").read().split()[1]) * 4096

        model = model_of("(float[n, 1] x) => (y) {{ y = Mul (x, w) }}", w=Weights()(1 << 20))
        x, kept = Weights()(3, 1), open_session(dense(), "{device}")
        before = resident_after(10)
        print(resident_after(30) - before)
    """
    done = in_own_process(script, MALLOC_MMAP_THRESHOLD_="65536")
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 16 << 20
