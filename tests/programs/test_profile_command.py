"""`kiln profile` on descriptors."""

import json
from pathlib import Path

import numpy as np
import pytest

BAG = {
    "type": "graph",
    "inputs": [
        {"name": "table", "dtype": "f32", "dims": [100, 8]},
        {"name": "ids", "dtype": "i32", "dims": ["bags", 4]},
    ],
    "nodes": [
        {"type": "gather", "name": "lookup", "in": ["table", "ids"], "out": ["rows"]},
        {"type": "reduce_sum", "axis": 1, "in": ["rows"], "out": ["y"]},
    ],
    "outputs": ["y"],
}
FILES = ["-i", "table.npy", "-i", "ids.npy"]


@pytest.fixture(autouse=True)
def bag(shell):
    shell.write("bag.json", BAG)
    np.save("table.npy", np.ones((100, 8), "float32"))
    np.save("ids.npy", np.zeros((3, 4), "int32"))


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_random_inputs_and_files_give_the_same_work_compiled_or_cached(shell, device):
    for source in (["--dim", "bags=3"], FILES):
        result = shell.json("kiln", "profile", "bag.json", *source, "--trace", "t.json", KILN_DEVICE=device)
        (launch,) = result["launches"]
        assert launch["kernel"].startswith("gather_reduce_sum_")
        assert (launch["nodes"], launch["positions"]) == (["lookup", "reduce_sum"], [0, 1])
        assert (launch["bytes"], launch["operations"]) == (4 * (12 + 12 * 8 + 3 * 8), 12 * 8)
        assert json.loads(Path("t.json").read_text())["traceEvents"][-1]["dur"] == result["us"]
    table = shell.run("kiln", "profile", "bag.json", *FILES, KILN_DEVICE=device).stdout.splitlines()
    assert table[1].endswith("lookup, reduce_sum") and table[2].startswith("1 launch in")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "pass --dim bags=N"),
        (["--dim", "bag=3"], "no extent of that name"),
        ([*FILES, "--dim", "bags=4"], "files make it 3"),
        (FILES[:2], "needs 2 --input files, not 1"),
        (["-i", "ids.npy", "-i", "table.npy"], "wrong dtype"),
        ([*FILES, "--runs", 0], "--runs"),
        ([*FILES, "--trace", "bag.json"], "a file that this command reads"),
    ],
)
def test_bad_arguments_are_refused(shell, arguments, complaint):
    assert complaint in shell.refusal(2, "kiln", "profile", "bag.json", *arguments)
