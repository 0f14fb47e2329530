#!/usr/bin/env python3
"""Writes the manual's tables of figures and its chart, from the benchmarks' output in docs/figures.

A table stands below a line `<!-- figures: NAME -->`, where NAME is a key of TABLES.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

import chart
from report import BOUND_BY_SUMS, Row, load_cases, speed_over

Table = list[Sequence[str | float | None]]

TITLES = {
    "resnet50:1": "ResNet-50",
    "resnet50:32": "ResNet-50, batch 32",
    "mobilenetv3:1": "MobileNetV3-small",
    "vit_tiny:1": "ViT-tiny",
    "minilm:1": "MiniLM",
    "minilm:32": "MiniLM, batch 32",
    "smollm2-f32": "SmolLM2-135M, f32",
    "smollm2-f16": "SmolLM2-135M, f16",
    "smollm2-q4": "SmolLM2-135M, 4 bits",
    "wide-f16": "6 layers of an 8B model, f16",
    "wide-q4": "12 such layers, 4 bits",
}
TABLE_UNDER_MARK = re.compile(r"(<!-- figures: (\S+) -->)\n\n?(?:\|.*\n)*")


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text("utf-8-sig").splitlines()]


def model_times(folder: Path, *peers: str) -> dict[str, list[float]]:
    times = {(row["case"], row["peer"]): row["ms"] for row in read_rows(folder / "gpu-models.jsonl")}
    return {TITLES[case]: [times[case, peer] for peer in peers] for case, _ in times}


def model_speed(folder: Path, own: str, peer: str) -> float:
    return geometric_mean(theirs / ours for ours, theirs in model_times(folder, own, peer).values())


def gpu_models(folder: Path) -> Table:
    times = model_times(folder, "kiln", "mnn", "graph", "kiln-f16", "graph-f16")
    f32 = [model_speed(folder, "kiln", peer) for peer in ("mnn", "graph")]
    table: Table = [["ms a run", "Kiln", "MNN", "CUDA graph", "Kiln, f16", "CUDA graph, f16"]]
    for title, each in times.items():
        table.append([title, *each])
    table.append(
        ["Kiln's speed over the peer's", None, *f32, None, model_speed(folder, "kiln-f16", "graph-f16")]
    )
    return table


def gpu_decoders(folder: Path) -> Table:
    rows = [row for row in read_rows(folder / "gpu-language.jsonl") if "launches" in row]
    keys = ["launches", "ms", "graph_ms", "share_of_copy"]
    return [
        ["ms a token", "launches", "Kiln", "CUDA graph", "share of copy"],
        *([TITLES[row["case"]], *(row[key] for key in keys)] for row in rows),
    ]


def gpu_attention(folder: Path) -> Table:
    rows = read_rows(folder / "gpu-language.jsonl")
    table: Table = [["Kiln's speed over PyTorch's", "mean", "lowest", "highest"]]
    for dtype in ("float16", "float32"):
        speeds = [row["torch_ms"] / row["ms"] for row in rows if row["case"].startswith(f"attention-{dtype}")]
        table.append([f"attention in {dtype}", geometric_mean(speeds), min(speeds), max(speeds)])
    return table


def cpu_speed(folder: Path) -> float:
    return 1 / geometric_mean(row["ratio"] for row in read_rows(folder / "cpu-models.jsonl"))


def cpu_models(folder: Path) -> Table:
    rows = read_rows(folder / "cpu-models.jsonl")
    return [
        ["ms a run", "Kiln", "ONNX Runtime", "Kiln's speed over it"],
        *([f"`{row['case']}`", row["ms"], row["peer_ms"], 1 / row["ratio"]] for row in rows),
        ["mean", None, None, cpu_speed(folder)],
    ]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value]
    return geometric_mean(known) if known else None


def ops(folder: Path, device: str) -> Table:
    rows = load_cases(folder / f"{device}-ops.json", [folder / f"{device}-ops-peers.jsonl"])
    speed = speed_over()
    rows = [row for row in rows if row["peers"]]
    table: Table = [["group", "cases", "share of copy", "speed, large", "speed, batch 1", "lowest speed"]]
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        large, edge = ([row for row in own if row["size"] == size] for size in ("large", "edge"))
        share = None if group.startswith(BOUND_BY_SUMS) else mean(row["copy_us"] / row["us"] for row in large)
        lowest = min(filter(None, map(speed, own)), default=None)
        table.append([f"`{group}`", len(own), share, mean(map(speed, large)), mean(map(speed, edge)), lowest])
    return table


def camera(folder: Path) -> Table:
    keys = ["ms", "opencv_ms", "colours_last_ms"]
    return [
        ["ms a frame", "Kiln", "OpenCV", "OpenCV, colours last"],
        *([row["case"], *(row[key] for key in keys)] for row in read_rows(folder / "cpu-camera.jsonl")),
    ]


def python_calls(folder: Path) -> Table:
    rows = read_rows(folder / "cpu-python-calls.jsonl")
    table: Table = [["operands", "calls", "Kiln, µs", "PyTorch, µs"]]
    for kind in dict.fromkeys(row["operands"] for row in rows):
        own = [row for row in rows if row["operands"] == kind]
        table.append([f"`{kind}`", len(own), *(mean(row[key] for row in own) for key in ("us", "torch_us"))])
    return table


def first_seconds(folder: Path) -> list[float]:
    """From source, and from the cache."""
    seconds = {row["compiled"] > 0: row["first_ms"] / 1000 for row in read_rows(folder / "gpu-start.jsonl")}
    return [seconds[True], seconds[False]]


def starts(folder: Path) -> Table:
    parts = {row["part"]: row for row in read_rows(folder / "pocl-start.jsonl")}
    prewarm, warm = parts["prewarm"], parts["warm"]
    cold, cached = first_seconds(folder)
    return [
        ["seconds", "from source", "`kiln prewarm`", "from Kiln's cache", "from PyOpenCL's cache"],
        ["ResNet-50 on the GPU", cold, None, cached, None],
        [
            "44 ops on PoCL",
            prewarm["one_at_a_time_s"],
            prewarm["prewarm_s"],
            warm["kiln_s"],
            warm["pyopencl_s"],
        ],
    ]


def gpu_name(folder: Path) -> str:
    return str(read_rows(folder / "gpu-models.jsonl")[0]["device"])


def headlines(folder: Path) -> Table:
    mnn, graph = (model_speed(folder, "kiln", peer) for peer in ("mnn", "graph"))
    cold, cached = first_seconds(folder)
    half = model_speed(folder, "kiln-f16", "graph-f16")
    return [
        ["measured", "result"],
        [
            f"Whole models on an {gpu_name(folder)}, in f32",
            f"{mnn:.1f} times the speed of MNN's OpenCL back end",
        ],
        [
            "The same, beside PyTorch's CUDA graph",
            f"{graph:.1f} times its speed without TF32, and {half:.1f} in f16",
        ],
        ["ResNet-50's first result there", f"{cached:.2f} s from the cache, and {cold:.0f} s from source"],
        ["Whole models on 2 x86 cores", f"{cpu_speed(folder):.2f} times the speed of ONNX Runtime"],
    ]


TABLES: dict[str, Callable[[Path], Table]] = {
    "headlines": headlines,
    "gpu-models": gpu_models,
    "gpu-decoders": gpu_decoders,
    "gpu-attention": gpu_attention,
    "cpu-models": cpu_models,
    "gpu-ops": lambda folder: ops(folder, "gpu"),
    "cpu-ops": lambda folder: ops(folder, "cpu"),
    "camera": camera,
    "python-calls": python_calls,
    "starts": starts,
}


def markdown(table: Table) -> str:
    def cell(value: str | float | None) -> str:
        if isinstance(value, float):
            return f"{value:.{2 if value < 10 else 1}f}"
        return "" if value is None else str(value)

    head, *body = ([cell(value) for value in row] for row in table)
    rule = "".join("---|" if isinstance(value, str) else "---:|" for value in table[1])
    return f"| {' | '.join(head)} |\n|{rule}\n" + "".join(f"| {' | '.join(row)} |\n" for row in body)


def wanted_texts(root: Path) -> dict[Path, str]:
    folder = root / "docs/figures"
    texts = {
        page: TABLE_UNDER_MARK.sub(
            lambda mark: f"{mark[1]}\n\n{markdown(TABLES[mark[2]](folder))}", page.read_text("utf-8")
        )
        for page in (root / "README.md", root / "docs/performance.md")
    }
    texts[folder / "models.svg"] = chart.draw(
        f"One run of a model in f32 on an {gpu_name(folder)} (shorter is better)",
        ["Kiln, on OpenCL", "PyTorch's CUDA graph", "MNN, on OpenCL"],
        model_times(folder, "kiln", "graph", "mnn"),
    )
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[2], help="the checkout")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a file is outdated")
    arguments = parser.parse_args()
    for path, text in wanted_texts(arguments.root).items():
        if not arguments.check:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path.name} does not match docs/figures; run tools/bench/figures.py")


if __name__ == "__main__":
    main()
