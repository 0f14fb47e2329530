"""How Kiln finds OpenCL at run time."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest

BUILD = Path(__file__).parents[2] / "build"
WRAPPER = BUILD / "tests/opencl/libmock-wrapper.so"
NAMES = [
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libmali.so",
    "libPVROCL.so",
]
RUN = "run op.json --input x.npy --output y.npy".split()


def real_loader():
    ctypes.CDLL("libOpenCL.so.1")
    return re.search(r"/\S*/libOpenCL\.so\S*", Path("/proc/self/maps").read_text())[0]


@pytest.fixture
def hidden(shell):
    """An environment in which each of the usual names finds an empty file in lib/."""
    shell.write("op.json", {"type": "reduce_max", "dims": [3], "dtype": "i32"})
    np.save("x.npy", np.array([4, 9, 2], "int32"))
    Path("lib").mkdir()
    for name in NAMES:
        Path("lib", name).touch()
    return {"LD_LIBRARY_PATH": str(shell.folder / "lib"), "MOCK_REAL": real_loader()}


def ids(shell, **environment):
    return [device["id"] for device in shell.json("kiln", "devices", **environment)]


@pytest.mark.parametrize("file", ["tools/kiln", "runtime/package/libkiln.so", "runtime/package/libkiln.a"])
def test_nothing_needs_or_defines_opencl(file):
    listing = subprocess.check_output(
        ["readelf", "--wide", "--dynamic", "--symbols", BUILD / file], text=True
    )
    assert "_ZN4kiln2cl" in listing
    assert not re.search(r"\[libOpenCL| cl[A-Z]\w+| _ZNK?2cl", listing)


def test_without_a_library_there_is_only_the_cpu(shell, hidden):
    assert ids(shell, **hidden) == ["cpu"]
    assert shell.json("kiln", *RUN, "--device", "auto", **hidden)["device"].startswith("CPU (")
    assert np.load("y.npy") == 9
    error = shell.refusal(1, "kiln", *RUN, "--device", "opencl", **hidden)
    assert all(f"{name}: file too short" in error for name in NAMES), error


@pytest.mark.parametrize("name", NAMES)
def test_each_vendors_name_is_tried(shell, hidden, name):
    shutil.copy(real_loader(), f"lib/{name}")
    assert "opencl:0" in ids(shell, **hidden)


def test_a_pixels_wrapper_with_only_opencl_1_2_runs_ops(shell, hidden):
    shutil.copy(WRAPPER, "lib/libOpenCL-pixel.so")
    assert shell.json("kiln", *RUN, **hidden)["compiled"] == 1
    assert np.load("y.npy") == 9


def test_a_library_that_lacks_a_function_is_passed_over(shell, hidden):
    shutil.copy(WRAPPER, "lib/libOpenCL.so")
    old = hidden | {"MOCK_LACKS": "clRetainDevice"}
    assert "libOpenCL.so: it lacks clRetainDevice" in shell.refusal(1, "kiln", *RUN, **old)
    shutil.copy(real_loader(), "lib/libmali.so")
    assert "opencl:0" in ids(shell, **old)


@pytest.mark.parametrize("variable", ["OCL_ICD_VENDORS", "POCL_DEVICES"], ids=["no platform", "an empty one"])
def test_a_loader_without_a_device_does_not_end_the_search(shell, hidden, variable):
    shutil.copy(real_loader(), "lib/libOpenCL.so.1")
    no_driver = hidden | {"OCL_ICD_FILENAMES": "", "OCL_ICD_VENDORS": "pocl.icd"} | {variable: "absent"}
    assert "libOpenCL.so.1: it has no device" in shell.refusal(1, "kiln", *RUN, **no_driver)
    # Oclgrind's is a whole driver, as a phone's is.
    shutil.copy("/usr/lib/oclgrind/liboclgrind-rt.so", "lib/libGLES_mali.so")
    assert shell.json("kiln", "devices", **no_driver)[0]["platform"] == "Oclgrind"


def test_the_programs_own_opencl_comes_first(shell, hidden):
    assert "opencl:0" in ids(shell, **hidden, LD_PRELOAD=str(WRAPPER))


def test_a_preloaded_layer_need_not_link_opencl(shell):
    layer = BUILD / "tests/opencl/libbare-layer.so"
    assert shell.json("kiln", "devices", LD_PRELOAD=str(layer))[0]["compute_units"] == 777


def test_the_setting_names_any_library(shell, hidden):
    assert "opencl:0" in ids(shell, **hidden, KILN_OPENCL_LIBRARY=str(WRAPPER))


@pytest.mark.parametrize(
    "library, cause", [("absent.so", "No such file"), ("./op.json", "too short"), ("libm.so.6", "it lacks")]
)
def test_a_setting_that_fails_is_an_error_even_beside_a_good_library(shell, hidden, library, cause):
    setting = {"KILN_OPENCL_LIBRARY": library, "LD_PRELOAD": real_loader()}
    for command in (["devices"], [*RUN, "--device", "auto"]):
        error = shell.refusal(1, "kiln", *command, **setting)
        assert f"KILN_OPENCL_LIBRARY: {library}" in error and cause in error
    shell.json("kiln", *RUN, "--device", "cpu", **setting)


def in_python(statements, **environment):
    """Runs them in a new process, in which each library is loaded privately, as Python's modules are."""
    start = f"from ctypes import *\nkiln = CDLL({str(BUILD / 'runtime/package/libkiln.so')!r})\n"
    subprocess.run(
        [sys.executable, "-c", start + dedent(statements)], env=os.environ | environment, check=True
    )


def test_a_loader_that_a_plug_in_brings_is_found_even_late(hidden):
    shutil.copy(WRAPPER, "libOpenCL-1ef0e16e.so.1.0.0")
    statements = """
        runtime = c_void_p()
        assert kiln.kiln_runtime_create(None, byref(runtime)) == 4
        CDLL("./libOpenCL-1ef0e16e.so.1.0.0")
        assert kiln.kiln_runtime_create(None, byref(runtime)) == 0
    """
    in_python(statements, **hidden, KILN_DEVICE="opencl", KILN_CACHE="kernels.db")


def test_a_queue_from_another_loader_can_be_adopted(hidden):
    shutil.copy(real_loader(), "second.so")
    statements = """
        import os
        cl = CDLL(os.environ["MOCK_REAL"])
        cl.clCreateContext.restype = cl.clCreateCommandQueue.restype = c_void_p
        platform, device, runtime, op, plan = (c_void_p() for _ in range(5))
        cl.clGetPlatformIDs(1, byref(platform), None)
        cl.clGetDeviceIDs(platform, c_uint64(0xFFFFFFFF), 1, byref(device), None)
        context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
        queue = c_void_p(cl.clCreateCommandQueue(context, device, c_uint64(0), None))

        os.environ["OCL_ICD_VENDORS"] = "lib"
        assert kiln.kiln_runtime_adopt(queue, None, byref(runtime)) == 0
        kiln.kiln_runtime_device.restype = POINTER(c_char_p)
        assert kiln.kiln_runtime_device(runtime)[0] == b"opencl", "the second loader must not know the device"
        text = open("op.json", "rb").read()
        assert kiln.kiln_descriptor_parse(text, c_size_t(len(text)), byref(op)) == 0
        assert kiln.kiln_runtime_compile(runtime, op, byref(plan)) == 0
    """
    in_python(statements, **hidden, KILN_OPENCL_LIBRARY="./second.so", KILN_CACHE="kernels.db")


def test_the_c_api_cuts_a_long_error_between_characters():
    statements = """
        assert kiln.kiln_devices_list(byref(c_void_p())) == 4
        kiln.kiln_last_error.restype = c_char_p
        message = kiln.kiln_last_error()
        assert 4000 < len(message) < 4096 and message.decode().endswith("\u20ac...")
    """
    for start in ("", "a", "ab"):
        in_python(statements, KILN_OPENCL_LIBRARY=start + "\u20ac" * 2000)
