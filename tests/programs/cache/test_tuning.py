import json
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, save

OP = {"type": "concat", "axis": 1, "inputs": [{"dtype": "f32", "dims": [256, 512]}] * 2}
# Every other kernel seems to take a second, so no outcome depends on the machine's speed or load.
ONE_IS_FAST = "fine:vector=8, slow:skeleton"


@pytest.fixture(autouse=True)
def quick_compiles(app):
    """Optimizing is most of PoCL's time for the many kernels here, and no outcome depends on it."""
    app.environment["POCL_EXTRA_BUILD_FLAGS"] = "-cl-opt-disable"


def write(name, *ops):
    Path(name).write_text(json.dumps(ops if len(ops) > 1 else ops[0]))
    return name


def tune(app, kernels, *options, ops=(OP,), **more):
    """So small a budget leaves the first four candidates of the first op."""
    return app.kiln(
        "tune", write("op.json", *ops), "--budget", 0.001, *options, FAULT_KERNELS=kernels, **more
    )


def run(app, **options):
    pieces = [np.random.default_rng(i).random((256, 512), "float32") for i in range(2)]
    for i, piece in enumerate(pieces):
        np.save(f"{i}.npy", piece)
    result = app.kiln("run", "op.json", "-i", "0.npy", "-i", "1.npy", "-o", "y.npy", **options)
    assert np.array_equal(np.load("y.npy"), np.concatenate(pieces, 1))
    return result


def stored(app, *file):
    return [row["tuning"] and row["tuning"]["schedule"] for row in app.kiln("cache", "list", *file)]


def test_candidates_that_are_wrong_crash_or_hang_cost_only_themselves(app):
    faults = "idle:items=262144, crash:items=4096, hang:skeleton=tile " + ONE_IS_FAST
    (result,) = tune(app, faults, "--timeout", 40)["results"]
    reasons = {row["schedule"]: row["reason"] for row in result["rejected"]}
    for schedule, reason in [("262144", "output 0 is wrong"), ("4096", "died"), ("tile", "within 40 s")]:
        assert [text for name, text in reasons.items() if schedule in name and reason in text], reasons
    assert (result["status"], result["candidates"], len(reasons)) == ("tuned", 4, 3)
    assert "vector=8," in result["schedule"]
    assert stored(app) == [result["schedule"]]


def test_a_suspension_neither_times_a_candidate_out_nor_makes_it_seem_slow(app):
    (result,) = tune(app, "slow_once:vector=8, slow:skeleton")["results"]
    assert "vector=8," in result["schedule"]


def test_a_candidate_that_is_slow_twice_is_not_timed(app):
    """It is the fastest from then on, so it would win."""
    (result,) = tune(app, "slow_twice:vector=8, slow:skeleton")["results"]
    assert "vector=8," not in result["schedule"]
    assert (result["candidates"], result["rejected"]) == (4, [])


def test_the_winner_is_an_ordinary_hit_and_travels_in_bundles(app):
    write("op.json", OP)
    run(app, KILN_CACHE="used.db")
    app.kiln("cache", "export", "plain.kiln", KILN_CACHE="used.db")
    (result,) = tune(app, ONE_IS_FAST)["results"]
    assert "vector=8," in result["schedule"]
    assert result["gain"] == pytest.approx(result["default_us"] / result["us"])
    winner = [result["schedule"]]
    assert run(app, KILN_NO_COMPILE=1)["cache_hits"] == 1
    tune(app, "fine:vector=16,group=1,items=32768, slow:skeleton", KILN_CACHE="dull.db")
    assert stored(app, "dull.db") == [""]
    app.kiln("cache", "export", "dull.kiln", KILN_CACHE="dull.db")
    app.kiln("cache", "import", "dull.kiln")
    app.kiln("prewarm", "op.json")
    app.kiln("cache", "import", "plain.kiln")
    assert stored(app) == winner
    assert not app.kiln("cache", "explain", "op.json", FAULT_DRIVER="9")["hit"]

    app.kiln("cache", "export", "app.kiln", "--manifest", "op.json")
    over_a_used_cache = {"KILN_CACHE": "dull.db", "KILN_SYSTEM_CACHE": "app.kiln"}
    assert "bundle" in run(app, KILN_LOG=1, KILN_NO_COMPILE=1, **over_a_used_cache)["stderr"]
    found = app.kiln("cache", "explain", "op.json", **over_a_used_cache)
    assert ("app.kiln" in found["source"], [found["tuning"]["schedule"]]) == (True, winner)
    app.kiln("cache", "export", "merged.kiln", **over_a_used_cache)
    assert stored(app, "merged.kiln") == winner

    # Without its binary, it is built again as it was tuned.
    shutil.copy(app.cache, "spare.db")
    app.sql("DELETE FROM blobs")
    assert run(app, FAULT_SOURCES="sources.cl")["compiled"] == 1
    assert winner[0] in Path("sources.cl").read_text()
    assert stored(app) == winner

    # Searching again drops a winner that no longer wins.
    tune(app, "slow:vector=8,", "--again", KILN_CACHE="spare.db")["results"]
    assert "vector=8," not in stored(app, "spare.db")[0]


def test_a_winner_that_is_wrong_off_alignment_is_not_stored(app):
    first, second = tune(app, "skewed:vector=8, slow:skeleton", ops=(OP, OP | {"axis": 0}))["results"]
    assert second["status"] == "skipped"
    assert [("vector=8," in row["schedule"], "wrong" in row["reason"]) for row in first["rejected"]] == [
        (True, True)
    ]
    assert "vector=8," not in stored(app)[0]


def test_nothing_is_stored_for_an_op_whose_default_is_wrong(app):
    result = tune(app, "idle:skeleton", ops=({"type": "gahter"}, OP), status=2)
    assert [row["status"] for row in result["results"]] == ["invalid", "failed"]
    assert "under the default schedule, output 0 is wrong" in result["stderr"]
    assert stored(app) == []


@pytest.mark.parametrize("command", ["tune", "selftest"])
def test_neither_passes_on_nothing(app, command):
    write("op.json", OP)
    assert (
        "no OpenCL GPU"
        in app.kiln(
            command, "op.json", KILN_DEVICE="auto", OCL_ICD_FILENAMES="", OCL_ICD_VENDORS=".", status=1
        )["stderr"]
    )
    assert "no kernels" in app.kiln(command, "op.json", KILN_DEVICE="cpu", status=2)["stderr"]
    assert "above 0" in app.kiln(command, "op.json", "--timeout", "nan", status=2)["stderr"]


def test_selftest_names_what_a_driver_gets_wrong_and_goes_on(app):
    faults = "idle:skeleton=reduce,vector=256 crash:skeleton=map"
    cases = ["--case", "serial_row", "--case", "map_broadcasts"]
    result = app.kiln("selftest", *cases, FAULT_KERNELS=faults, status=1)
    errors = {case["name"]: case.get("error") for case in result["cases"]}
    assert errors.pop("serial_rows") is None
    assert "is wrong" in errors.pop("serial_rows_of_lines")
    assert "died" in errors.pop("map_broadcasts")
    assert "no case" in app.kiln("selftest", "--case", "nothing", status=2)["stderr"]
    assert app.kiln("selftest", write("op.json", OP))["passed"] == 1


@pytest.mark.parametrize(
    ("fault", "prefix", "cause"),
    [("exit", [], "exit status 0"), ("crash", ["env", "--ignore-signal=CHLD"], "Killed")],
    ids=["with status 0", "where SIGCHLD was ignored"],
)
def test_a_driver_that_ends_its_process_is_noticed(app, fault, prefix, cause):
    for command in ("selftest", "tune", "prewarm"):
        result = app.kiln(command, write("op.json", OP), FAULT_SOURCE=fault, prefix=prefix, status=1)
        assert f"died: {cause}" in result["stderr"]


def test_the_cases_that_press_on_limits_pass_on_a_small_device(app):
    """`tools/test small` runs all the cases, and more."""
    names = ["tile_wide_rows", "map_chunks", "many_tables", "long_columns", "columns_held", "softmax"]
    result = app.kiln("selftest", *(f"--case={name}" for name in names), FAULT_SMALL=1, KILN_DEVICE="auto")
    assert (result["failed"], result["stderr"]) == ([], "")
    assert result["passed"] >= len(names)


def test_the_small_devices_limits_are_enforced(app):
    errors = app.kiln("selftest", "--case", "tile_wide_rows", FAULT_SMALL="secretly", status=1)["stderr"]
    assert "work-items a group" in errors
    assert "bytes of local memory" in errors


def test_a_tensor_too_large_for_a_small_device_is_refused(app):
    def hot(rows):
        return write("op.json", {"type": "one_hot", "depth": 1 << 20, "dims": [rows], "dtype": "i32"})

    error = app.kiln("prewarm", hot(1024), FAULT_SMALL=1, status=1)["errors"][0]["error"]
    assert "output 0 of this one_hot takes 4294967296 bytes, too many for the 32-bit addresses" in error
    np.save("ids.npy", np.zeros(100, "int32"))
    error = app.kiln("run", hot(100), "-i", "ids.npy", "-o", "y.npy", FAULT_SMALL=1, status=1)["stderr"]
    assert "cannot allocate 419430400 bytes: the device's largest buffer has 268435456" in error


def test_a_named_op_is_tuned_at_the_sizes_given_and_serves_others(app):
    named = OP | {"inputs": [{"dtype": "f32", "dims": ["batch", 512]}] * 2}
    assert "pass --dim batch=N" in tune(app, "", ops=(named,), status=2)["stderr"]
    assert "--dim rows" in tune(app, "", "--dim", "rows=1", ops=(named,), status=2)["stderr"]
    (result,) = tune(app, ONE_IS_FAST, "--dim", "batch=64", ops=(named,))["results"]
    assert (result["status"], result["dims"]) == ("tuned", "batch=64")
    assert run(app, KILN_NO_COMPILE=1)["cache_hits"] > 0


def test_an_equal_region_of_another_graph_shares_the_tuning(app):
    (winner,) = tune(app, ONE_IS_FAST)["results"]
    app.kiln("cache", "export", "app.kiln")
    graph = {
        "type": "graph",
        "inputs": [piece | {"name": name} for piece, name in zip(OP["inputs"], "ab", strict=True)]
        + [{"name": "c", "dtype": "u8", "dims": [5, 3]}],
        "nodes": [
            {"type": "reduce_max", "axis": 1, "in": ["c"], "out": ["z"]},
            {"type": "concat", "axis": 1, "in": ["a", "b"], "out": ["y"]},
        ],
        "outputs": ["z", "y"],
    }
    other_shape = OP | {"inputs": [{"dtype": "f32", "dims": [128, 512]}] * 2}
    for op, shares in [(graph, True), (other_shape, False)]:
        app.kiln("prewarm", write("op.json", op), KILN_CACHE=f"{shares}.db", KILN_SYSTEM_CACHE="app.kiln")
        ((plan,),) = app.sql("SELECT plan FROM plans", f"{shares}.db")
        assert (winner["schedule"] in plan) == shares


def test_a_region_that_was_searched_to_the_end_is_not_searched_again(app):
    ops = [{"type": "reduce_max", "dims": dims, "dtype": "u8"} for dims in ([2], [1, 2], [1, 1, 2])]
    first, second = app.kiln("tune", write("ops.json", *ops[:2]), "--budget", 1000, FAULT_KERNELS="")[
        "results"
    ]
    assert first["finished"] and second["finished"]
    assert first["candidates"] > 1 >= second["candidates"]
    (again,) = tune(app, "", "--again", ops=ops[2:])["results"]
    assert again["candidates"] > 1


def test_a_recorded_form_runs_at_the_largest_shape_that_was_recorded(app):
    ops = [{"type": "relu", "dtype": "f32", "dims": [rows, 4]} for rows in (9, 3, "n0")]
    ops += [
        {"type": "gather", "inputs": [{"dtype": "f32", "dims": ["n0", 4]}, {"dtype": "i32", "dims": ["n1"]}]}
    ]
    write("ops.json", *ops)
    assert app.kiln("selftest", "ops.json")["passed"] == 4
    assert [row["bytes"] for row in app.kiln("bench", "ops.json", KILN_DEVICE="cpu")][:3] == [288, 96, 288]
    results = tune(app, "", ops=(ops[2], ops[0], ops[3]))["results"]
    assert (results[0]["dims"], [row["status"] for row in results[1:]]) == ("n0=9", ["skipped"] * 2)


def test_a_search_that_was_cut_short_is_taken_up_again_and_a_finished_one_is_kept(app):
    ops = [{"type": "relu", "dims": [0], "dtype": "f32"}, {"type": "reduce_max", "dims": [], "dtype": "u8"}]

    def statuses(budget):
        result = app.kiln("tune", write("ops.json", *ops), "--budget", budget, KILN_NO_COMPILE=1)
        return [(row["status"] == "kept", row.get("finished")) for row in result["results"]]

    assert statuses(0.001) == [(False, True), (False, None)]
    assert statuses(1000) == [(True, True), (False, True)]
    assert "searches cut short: 1" in tune(app, ONE_IS_FAST)["stderr"]
    (result,) = tune(app, ONE_IS_FAST)["results"]
    assert (result["status"], result["candidates"], result["finished"]) == ("tuned", 5, False)


def test_a_model_is_tuned_in_the_form_that_run_uses(app):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["the batch", 64]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "relu.onnx")
    app.kiln("tune", "relu.onnx", "--dim", "the batch=4", "--budget", 0.001)
    np.save("x.npy", np.full((9, 64), -1, "float32"))
    app.kiln("run", "relu.onnx", "-i", "x.npy", "-o", "y.npy", KILN_NO_COMPILE=1)
    assert not np.load("y.npy").any()


def test_a_kernel_that_does_nothing_never_passes(app):
    products = [{"type": "reduce_prod", "axis": 1, "dims": [8, 4096], "dtype": t} for t in ("f32", "i32")]
    overflowing = {
        "type": "graph",
        "inputs": [{"name": "x", "dtype": "f32", "dims": [8, 4096]}],
        "nodes": [
            {"type": "exp", "in": ["x"], "out": ["e"]},
            {"type": "reduce_prod", "axis": 1, "in": ["e"], "out": ["y"]},
        ],
        "outputs": ["y"],
    }
    assert app.kiln("selftest", write("ops.json", *products))["passed"] == 2
    result = app.kiln("selftest", write("ops.json", *products, overflowing), FAULT_KERNELS="idle:", status=1)
    assert [case["error"][:18] for case in result["cases"]] == ["output 0 is wrong:"] * 2 + [
        "output 0 cannot be"
    ]


def test_an_interruption_leaves_nothing_behind(app):
    Path("tmp").mkdir()
    process = app.start(
        "tune",
        write("op.json", OP),
        "--timeout",
        1e6,
        FAULT_KERNELS="hang:",
        FAULT_SOURCES="sources.cl",
        TMPDIR="tmp",
    )
    while not Path("sources.cl").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in app.finish(process, status=1)["stderr"]
    assert not list(Path("tmp").glob("kiln-*")) and stored(app) == []
