import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from pages import ROOT


def figures(*arguments):
    command = [sys.executable, ROOT / "tools/bench/figures.py", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def test_the_manual_has_the_committed_figures():
    checked = figures("--check")
    assert checked.returncode == 0, checked.stderr


def test_new_times_reach_the_tables_and_the_chart(copy):
    times = {"resnet50:1": [1.0, 2.0, 8.0, 1.0, 3.0], "minilm:1": [2.0, 16.0, 4.0, 1.0, 3.0]}
    rows = [
        {"case": case, "peer": peer, "device": "A & B", "ms": ms}
        for case, each in times.items()
        for peer, ms in zip(["kiln", "graph", "mnn", "kiln-f16", "graph-f16"], each, strict=True)
    ]
    write_rows(copy / "docs/figures/gpu-models.jsonl", rows)
    assert "README.md does not match" in figures("--root", copy, "--check").stderr

    assert figures("--root", copy).returncode == 0
    assert "on an A & B, in f32 | 4.0 times the speed of MNN" in (copy / "README.md").read_text("utf-8")
    assert "| MiniLM | 2.00 | 4.00 | 16.0 | 1.00 | 3.00 |" in (copy / "docs/performance.md").read_text(
        "utf-8"
    )
    picture = ElementTree.parse(copy / "docs/figures/models.svg")
    widths = [float(bar.get("width")) for bar in picture.iter("{http://www.w3.org/2000/svg}rect")][-6:]
    assert [width / max(widths) for width in widths] == [1 / 8, 1 / 4, 1, 1 / 8, 1, 1 / 4]


def test_each_op_meets_its_fastest_peer_that_was_right(copy):
    case = {"group": "core", "size": "large", "copy_us": 10.0}
    rows = [case | {"name": "a", "us": 10.0}, case | {"name": "b", "us": 40.0}]
    (copy / "docs/figures/gpu-ops.json").write_text(json.dumps(rows))
    peers = [
        {"name": "a", "peer": "eager", "us": 90.0},
        {"name": "a", "peer": "jax", "us": 70.0, "queued_us": 80.0},
        {"name": "a", "peer": "jax", "size": "edge", "us": 1.0},
        {"name": "b", "peer": "compile", "us": 20.0},
        {"name": "b", "peer": "jax", "error": "wrong result"},
    ]
    write_rows(copy / "docs/figures/gpu-ops-peers.jsonl", [case | peer for peer in peers])
    assert figures("--root", copy).returncode == 0
    assert "| `core` | 2 | 0.50 | 2.00 |  | 0.50 |" in (copy / "docs/performance.md").read_text("utf-8")
