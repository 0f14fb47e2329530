"""Which devices Kiln takes, and which of them share entries."""

import json
from pathlib import Path

import pytest

# OpenCL's numbers for the queries that these tests answer.
TYPE, VENDOR_ID, ADDRESS_BITS, FLOATS, MEMORY = "0x1000", "0x1001", "0x100D", "0x101B", "0x101F"
LITTLE_ENDIAN, AVAILABLE, COMPILER, PROFILE, LANGUAGE = "0x1026", "0x1027", "0x1028", "0x102E", "0x103D"
UNITS, INTEL_IP, INTEL_ID, AMD_ID, NVIDIA_MINOR, NVIDIA_BUS = (
    "0x1002",
    "0x4250",
    "0x4251",
    "0x4034",
    "0x4001",
    "0x4008",
)
GPU = f"{TYPE}=4"

FLAWS = {
    f"{PROFILE}=EMBEDDED_PROFILE": "no 64-bit integers",
    f"{LANGUAGE}=OpenCL C 1.1 Mesa": "only OpenCL C 1.1",
    f"{LITTLE_ENDIAN}=0": "big-endian",
    f"{FLOATS}={0b1010}": "round only to zero",
    f"{FLOATS}={0b0100}": "no infinities",
    f"{AVAILABLE}=0": "not available",
    f"{MEMORY}=fail": "its driver fails",
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_an_unusable_gpu_is_passed_over_unless_it_is_named(app, flaw):
    app.environment["FAULT_INFO"] = f"{GPU};{flaw}"
    assert app.run(KILN_DEVICE="auto")["device"].startswith("CPU (")
    assert FLAWS[flaw] in app.finish(app.start_run(KILN_DEVICE="opencl:0"), 2)["stderr"]
    assert FLAWS[flaw] in app.kiln("devices")[0]["unusable"]
    assert FLAWS[flaw] in app.start("devices").communicate()[0]


@pytest.mark.parametrize("choice", ["auto", "opencl"])
def test_the_next_usable_gpu_is_taken(app, choice):
    app.environment["POCL_DEVICES"] = "basic pthread"
    names = [device["name"] for device in app.kiln("devices") if "Portable" in device["platform"]]
    for bad, good in (names, reversed(names)):
        flaws = f"{GPU};{bad[:3]}:{LITTLE_ENDIAN}=0;{bad[:3]}:{UNITS}=9999;{good[:3]}:{UNITS}=999"
        answer = app.kiln("cache", "explain", app.manifest(1), KILN_DEVICE=choice, FAULT_INFO=flaws)
        assert answer["device"] == good


def test_a_gpu_that_does_not_open_is_passed_over_unless_it_is_named(app):
    app.environment |= {"POCL_DEVICES": "pthread", "FAULT_INFO": GPU, "FAULT_BUSY": "pthread"}
    answer = app.run(KILN_DEVICE="auto")
    assert answer["device"].startswith("CPU (") and "CL_DEVICE_NOT_AVAILABLE" in answer["stderr"]
    assert "CL_DEVICE_NOT_AVAILABLE" in app.finish(app.start_run(KILN_DEVICE="opencl:0"), 1)["stderr"]
    app.environment |= {"POCL_DEVICES": "basic pthread", "FAULT_INFO": f"{GPU};pthread:{UNITS}=9999"}
    assert app.run(KILN_DEVICE="auto")["device"].startswith("basic")


@pytest.mark.parametrize("call", ["clGetPlatformIDs", "clCreateContext"])
def test_an_exit_waits_for_a_driver_that_is_starting(app, call):
    assert app.finish(app.start_run(FAULT_EXIT_IN=call))["stderr"] == "started, destroyed"


def test_a_gpu_without_a_compiler_serves_only_where_nothing_is_compiled(app):
    device = app.run(FAULT_INFO=GPU)["device"]
    app.environment["FAULT_INFO"] = f"{GPU};{COMPILER}=0"
    assert app.run(KILN_DEVICE="auto")["device"].startswith("CPU (")
    assert app.run(KILN_DEVICE="auto", KILN_NO_COMPILE=1)["device"] == device
    assert app.hits(1)
    assert "has no compiler" in app.finish(app.start_run(2), 1)["stderr"]


@pytest.mark.parametrize("query", [VENDOR_ID, INTEL_ID, INTEL_IP, AMD_ID, NVIDIA_MINOR, ADDRESS_BITS])
def test_chips_of_one_name_have_their_own_entries(app, query):
    app.run(FAULT_INFO=f"{query}=64")
    assert app.hits(FAULT_INFO=f"{query}=64;{NVIDIA_BUS}=7;{UNITS}=3"), "an equal card in another slot"
    (reason,) = app.kiln("cache", "explain", app.manifest(1), FAULT_INFO=f"{query}=32")["reasons"]
    assert reason["part"] == ("address_bits" if query == ADDRESS_BITS else "chip")


def test_a_saved_device_names_its_chip_and_word_size(app):
    app.run()
    saved = app.kiln("devices")[0]

    def check(device, status):
        Path("device.json").write_text(json.dumps([device]))
        return app.kiln("prewarm", app.manifest(1), "--check", "--fingerprint", "device.json", status=status)

    check(saved, 0)
    check(saved | {"process_bits": 96 - saved["process_bits"]}, 1)
    older = {key: saved[key] for key in ("id", "name", "kind", "platform", "version", "driver")}
    assert "save `kiln devices --json` again" in check(older, 2)["stderr"]


def test_a_server_compiles_only_for_its_own_chip(app, fleet):
    server = fleet.serve(FAULT_INFO=f"{INTEL_ID}=1")
    assert "does not have this device" in fleet.falls_back(server.url, FAULT_INFO=f"{INTEL_ID}=2")
    assert server.compile(app.op(), device=server.device | {"process_bits": 16})[0] == 409
    older = {key: server.device[key] for key in ("name", "platform", "version", "driver")}
    assert server.compile(app.op(), device=older, abi=1)[0] == 409
    assert fleet.fetches(server.url, FAULT_INFO=f"{INTEL_ID}=1")


def test_a_rebuild_leaves_the_pins_of_another_chip(app):
    app.kiln("prewarm", app.manifest(1), FAULT_INFO=f"{INTEL_ID}=1")
    app.kiln("prewarm", "--from-cache", FAULT_INFO=f"{INTEL_ID}=2")
    assert app.kiln("cache", "stats")["pinned"] == 2
