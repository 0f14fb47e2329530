"""Plans whose kernels are compiled as several programs."""

import json
import os
import pty
from pathlib import Path

import pytest

KERNELS = 17


@pytest.fixture(autouse=True)
def large_graph(app):
    """Each length is another kernel, and is launched twice."""
    lengths = [*range(2, KERNELS + 2)] * 2
    graph = {
        "type": "graph",
        "inputs": [{"name": f"x{i}", "dtype": "i32", "dims": [length]} for i, length in enumerate(lengths)],
        "nodes": [],
        "outputs": [],
    }
    for i in range(len(lengths)):
        # A bound that the maximum before it gives keeps the launches apart.
        bound = f"y{i - 1}" if i else "x0"
        graph["nodes"] += [
            {"type": "min", "in": [f"x{i}", bound], "out": [f"low{i}"]},
            {"type": "reduce_max", "in": [f"low{i}"], "out": [f"y{i}"]},
        ]
        graph["outputs"].append(f"y{i}")
    Path("large.json").write_text(json.dumps(graph))
    app.environment["POCL_EXTRA_BUILD_FLAGS"] = "-cl-opt-disable"


def test_the_programs_do_not_depend_on_the_cores_and_a_bar_counts_their_kernels(app):
    ours, theirs = pty.openpty()
    cold = app.kiln("prewarm", "large.json", FAULT_SOURCES="all.cl", stderr=theirs, TERM="xterm")
    os.close(theirs)
    assert f"0/1 ops, 0/{cold['compiled']} kernels".encode() in os.read(ours, 4096)
    os.close(ours)
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    app.kiln("prewarm", "large.json", prefix=one_core, FAULT_SOURCES="one.cl", KILN_CACHE="other.db")
    on_all, on_one = (
        sorted(Path(name).read_text().split("// Generated")[1:]) for name in ("all.cl", "one.cl")
    )
    assert on_all == on_one and len(on_one) == 3


def test_a_bundle_and_a_server_carry_it_and_loading_launches_each_kernel_once(app, fleet):
    served = app.kiln("prewarm", "large.json", **fleet.device(fleet.serve().url))
    assert (served["compiled"], served["stderr"]) == (0, "")
    app.kiln("cache", "verify")
    assert app.kiln("cache", "export", "large.kiln")["binaries"] == 1
    shipped = {"KILN_CACHE": "new.db", "KILN_SYSTEM_CACHE": "large.kiln", "KILN_NO_COMPILE": 1}
    launches = app.kiln("profile", "large.json", "--runs", 1, FAULT_LAUNCHES="log.txt", **shipped)["launches"]
    assert KERNELS <= served["remote_hits"] < len(launches)
    assert len(Path("log.txt").read_text().splitlines()) == served["remote_hits"] + 2 * len(launches)


def test_a_program_that_does_not_compile_fails_the_plan(app):
    result = app.kiln("prewarm", "large.json", status=1, FAULT_SOURCE="refuse", FAULT_SOURCE_WITH="_max_7_")
    assert "could not compile" in result["errors"][0]["error"]
    assert app.kiln("cache", "stats")["binaries"] == 0


def test_groups_that_are_too_large_are_halved_and_the_stored_plan_is_still_explained(app):
    tight = {"FAULT_SMALL": 1, "FAULT_LARGEST_GROUP": 32}
    app.kiln("prewarm", "large.json", **tight)
    assert "adjustments" in app.sql("SELECT plan FROM plans")[0][0]
    launches = app.kiln("profile", "large.json", "--runs", 1, KILN_NO_COMPILE=1, **tight)["launches"]
    assert launches[-1]["nodes"] == ["min", "reduce_max"]


def test_a_long_compile_has_not_hung_while_its_kernels_keep_coming(app):
    # Each of the three programs takes 4 s more.
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    result = app.kiln("selftest", "large.json", "--timeout", 12, prefix=one_core, FAULT_SOURCE="slow")
    assert result["passed"] == 1
