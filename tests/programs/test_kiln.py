import json
import re
from pathlib import Path

import numpy as np
import pytest

TABLE = np.arange(12, dtype="float32").reshape(4, 3)
GATHER = {"type": "gather", "inputs": [{"dtype": "f32", "dims": [4, 3]}, {"dtype": "i32", "dims": [2]}]}
MAXIMUM = {"type": "reduce_max", "axis": 1, "dims": [4, 3], "dtype": "f32"}
RUN = "run op.json --input table.npy --input ids.npy --output rows.npy".split()


@pytest.fixture
def files(shell):
    shell.write("op.json", GATHER)
    np.save("table.npy", TABLE)
    np.save("ids.npy", np.array([3, -4], "int32"))


def test_a_second_process_compiles_nothing(shell, files):
    first, second = shell.json("kiln", *RUN), shell.json("kiln", *RUN)
    assert np.array_equal(np.load("rows.npy"), TABLE[[3, 0]])
    assert (first["compiled"], first["cache_hits"], first["launches"]) == (1, 0, 1)
    assert (second["compiled"], second["cache_hits"], second["launches"]) == (0, 1, 1)
    assert first["device"] in [device["name"] for device in shell.json("kiln", "devices")]


def test_pocl_generates_no_code_at_the_first_launch_of_a_cached_kernel(shell):
    """It has other code for a grid past 65,535."""
    cases = [
        {"name": str(rows), "descriptor": {"type": "concat", "axis": 0, "dims": [rows, 2], "dtype": "u8"}}
        for rows in (4, 70_000)
    ]
    bench = [
        "bench",
        shell.write("cases.json", cases),
        "--schedule",
        "skeleton=map,vector=2,items=1,group=64",
    ]

    def kernels_generated(run):
        process = shell.run(
            "kiln", *bench, "--device", "opencl:portable", POCL_DEBUG="llvm", POCL_CACHE_DIR=run
        )
        assert process.returncode == 0, process.stderr
        entries = [entry for entry in process.stderr.split("POCL:") if "llvm_codegen" in entry]
        return set(re.findall(r"concat_0\w*", " ".join(entries)))

    assert len(kernels_generated("first")) == 2, "the log must show a compile when there is one"
    assert not kernels_generated("second")


def test_bench_times_a_graph_beside_its_nodes(shell):
    graph = {
        "type": "graph",
        "inputs": [{"name": "x", "dtype": "f32", "dims": [8, 5]}],
        "nodes": [
            {"type": "constant", "dtype": "f32", "value": 3, "out": ["three"]},
            {"type": "mul", "in": ["x", "three"], "out": ["scaled"]},
            {"type": "reduce_max", "axis": 1, "in": ["scaled"], "out": ["y"]},
        ],
        "outputs": ["y"],
    }
    cases = [{"name": "graph", "descriptor": graph}, {"name": "op", "descriptor": MAXIMUM}]
    fused, single = shell.json(
        "kiln", "bench", shell.write("cases.json", cases), "--beside-unfused", "--device", "cpu"
    )
    assert fused["fused_us"] > 0 and fused["unfused_us"] > 0
    assert "unfused_us" not in single


def test_bench_counts_operations_and_checks_products_whose_inputs_repeat(shell):
    def case(kind, *shapes, **attributes):
        inputs = [{"dtype": "f32", "dims": dims} for dims in shapes]
        return {"name": kind, "descriptor": {"type": kind, "inputs": inputs, **attributes}}

    cases = [
        case("matmul", [2, 70, 5], [5, 3]),
        case("matmul", [1, 5], [5, 130]),
        case("conv", [4, 2, 100, 100], [6, 1, 3, 3], groups=2),
        case("max_pool", [70, 2, 5], window=[3]),
    ]
    rows = shell.json("kiln", "bench", shell.write("cases.json", cases), "--device", "cpu")
    assert [row["operations"] / 2 for row in rows] == [140 * 5 * 3, 5 * 130, 4 * 6 * 98 * 98 * 9, 0]
    assert [row["output_bytes"] / 4 for row in rows] == [140 * 3, 130, 4 * 6 * 98 * 98, 70 * 2 * 3]


@pytest.mark.parametrize("flag", ["--named-batch", "--named-innermost"])
def test_bench_times_a_named_form_beside_the_baked_one(shell, flag):
    cases = shell.write("cases.json", [{"name": "op", "descriptor": MAXIMUM}])
    (row,) = shell.json("kiln", "bench", cases, flag, "--device", "cpu")
    assert row["baked_us"] > 0 and row["named_us"] > 0


def test_files_hold_logical_arrays_whatever_the_layout(shell, files):
    views = {"dims": [3, 4], "strides": [2, 7], "output": {"strides": [3]}, "dim_order": "innermost_first"}
    shell.json(
        "kiln", "run", shell.write("op.json", MAXIMUM | views | {"axis": 0}), "-i", "table.npy", "-o", "y.npy"
    )
    assert np.array_equal(np.load("y.npy"), TABLE.max(1))
    shell.write("op.json", MAXIMUM | {"strides": [0, 1]})
    assert "share an element" in shell.refusal(2, "kiln", "run", "op.json", "-i", "table.npy", "-o", "y.npy")


def test_a_failed_run_leaves_earlier_output_alone(shell, files):
    np.save("ids.npy", np.array([0, 77], "int32"))
    Path("rows.npy").write_text("earlier")
    assert "index 77 is out of range" in shell.refusal(1, "kiln", *RUN)
    shell.write("op.json", {"type": "split", "count": 2, "dims": [4, 3], "dtype": "f32"})
    split = "run op.json -i table.npy -o rows.npy -o absent/y.npy".split()
    assert "cannot write absent/y.npy" in shell.refusal(1, "kiln", *split)
    assert Path("rows.npy").read_text() == "earlier"
    assert not list(Path().glob(".*"))


def test_outputs_keep_their_links_and_modes(shell, files):
    Path("rows.npy").symlink_to("real.npy")
    shell.json("kiln", *RUN)
    Path("real.npy").chmod(0o600)
    shell.json("kiln", *RUN)
    assert Path("rows.npy").is_symlink()
    assert Path("real.npy").stat().st_mode & 0o777 == 0o600
    assert np.array_equal(np.load("real.npy"), TABLE[[3, 0]])
    assert "/dev/stdout" in shell.refusal(2, "kiln", *RUN[:-1], "-")


def test_wrong_files_are_bad_input(shell, files):
    assert "needs 2 --input files, not 1" in shell.refusal(2, "kiln", *RUN[:4], *RUN[6:])
    np.save("ids.npy", np.array([0, 1], "int64"))
    assert "ids.npy: wrong dtype" in shell.refusal(2, "kiln", *RUN)


def test_a_missing_device_is_an_error(shell, files):
    assert "no device matches" in shell.refusal(1, "kiln", *RUN, KILN_DEVICE="opencl:absent")
    no_driver = {"OCL_ICD_FILENAMES": "", "OCL_ICD_VENDORS": str(shell.folder), "KILN_DEVICE": "auto"}
    assert "no OpenCL GPU" in shell.refusal(
        1, "kiln", "prewarm", shell.write("m.json", [GATHER]), **no_driver
    )
    assert "no OpenCL device" in shell.refusal(1, "kiln", *RUN, "--device", "opencl", **no_driver)


def test_auto_takes_the_cpu_back_end_where_there_is_no_driver(shell, files):
    no_driver = {
        "OCL_ICD_FILENAMES": "",
        "OCL_ICD_VENDORS": str(shell.folder),
        "KILN_DEVICE": "auto",
        "KILN_CPU_ISA": "scalar",
    }
    assert [device["id"] for device in shell.json("kiln", "devices", **no_driver)] == ["cpu"]
    result = shell.json("kiln", *RUN, "--threads", 2, **no_driver)
    assert (result["device"], result["compiled"]) == ("CPU (scalar)", 0)
    assert np.array_equal(np.load("rows.npy"), TABLE[[3, 0]])
    assert not Path("kernels.db").exists()


def test_prewarm_fills_the_cache_and_check_verifies_it(shell, files):
    Path("manifest.jsonl").write_text(f"{json.dumps(GATHER)}\n{json.dumps(MAXIMUM)}\n")
    check = shell.run("kiln", "prewarm", "manifest.jsonl", "--check", "--json")
    assert (check.returncode, json.loads(check.stdout)["missing"]) == (1, [1, 2])
    assert shell.json("kiln", "cache", "stats")["plans"] == 0
    assert shell.json("kiln", "prewarm", "manifest.jsonl")["compiled"] == 2
    assert shell.json("kiln", "prewarm", "manifest.jsonl", "--check")["compiled"] == 0
    assert shell.json("kiln", *RUN)["compiled"] == 0
    assert shell.json("kiln", "cache", "stats")["plans"] == 2
    assert [entry["descriptor"]["type"] for entry in shell.json("kiln", "cache", "list")] == [
        "gather",
        "reduce_max",
    ]


def test_prewarm_fails_if_nothing_can_be_stored(shell, files):
    process = shell.run("kiln", "prewarm", shell.write("m.json", [GATHER]), "--cache", "table.npy")
    assert process.returncode == 1
    assert "could not be stored" in process.stderr
    assert np.array_equal(np.load("table.npy"), TABLE)


def test_the_default_cache_follows_xdg(shell):
    stats = shell.json("kiln", "cache", "stats", KILN_CACHE="", XDG_CACHE_HOME=str(shell.folder))
    assert stats["file"] == str(shell.folder / "kiln" / "kernels.db")


def test_bench_reports_the_chosen_cases_with_their_bytes(shell):
    wide = {"type": "gather", "inputs": [{"dtype": "f32", "dims": [100, 16]}, {"dtype": "i32", "dims": [5]}]}
    cases = [
        {"name": "one_row", "group": "a", "size": "edge", "index_bound": 1, "descriptor": wide},
        {"name": "other", "group": "b", "size": "edge", "descriptor": MAXIMUM},
    ]
    (row,) = shell.json("kiln", "bench", shell.write("cases.json", cases), "--group", "a")
    assert (row["name"], row["size"], row["bytes"]) == ("one_row", "edge", 64 + 5 * 4 + 5 * 64)
    assert min(row["us"], row["copy_us"], row["empty_us"]) > 0
    assert "no case matches" in shell.refusal(2, "kiln", "bench", "cases.json", "--size", "large")
