#!/usr/bin/env python3
"""Prints tables of times and ratios from the output of `kiln bench --json` and of peers.py."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Column = tuple[str, Callable[[Row], float | None]]

# The groups for which a share of copy says nothing.
BOUND_BY_SUMS = ("matmul", "conv")


def load_cases(kiln: Path, peer_files: list[Path]) -> list[Row]:
    """Kiln's rows, each with those of the `peers` that got its case right."""
    rows: list[Row] = json.loads(kiln.read_text("utf-8-sig"))
    peers = [json.loads(line) for path in peer_files for line in path.read_text("utf-8-sig").splitlines()]
    for row in rows:
        same_case = [peer for peer in peers if (peer["name"], peer["size"]) == (row["name"], row["size"])]
        row["peers"] = {peer["peer"]: peer for peer in same_case if "us" in peer}
    return rows


def print_table(rows: list[Row], columns: list[Column]) -> None:
    def cell(value: float | None) -> str:
        return (
            "" if value is None else f"{value:.2f}" if value < 4 else f"{value:.{1 if value < 1000 else 0}f}"
        )

    print("| case |", " | ".join(title for title, _ in columns), "|")
    print("|---|" + "---:|" * len(columns))
    for row in rows:
        print(f"| `{row['name']}` |", " | ".join(cell(value(row)) for _, value in columns), "|")
    series = [[number for row in rows if (number := value(row))] for _, value in columns]
    means = [geometric_mean(numbers) if len(numbers) == len(rows) else None for numbers in series]
    print("| geometric mean |", " | ".join(map(cell, means)), "|\n")


def peer_time(peer: str) -> Column:
    return peer, lambda row: row["peers"].get(peer, {}).get("us")


def against_best(key: str) -> Callable[[Row], float | None]:
    def ratio(row: Row) -> float | None:
        times = [peer[key] for peer in row["peers"].values() if key in peer]
        return row["us"] / min(times) if times else None

    return ratio


def columns_for(rows: list[Row], peers: list[Row]) -> list[Column]:
    size, device = rows[0]["size"], rows[0]["device"]
    columns: list[Column] = [("Kiln µs", lambda row: row["us"])]
    if any(row.get("operations") for row in rows):
        columns.append(("T operations/s", lambda row: row["operations"] / row["us"] / 1e6))
    if size == "large":
        columns.append(("share of copy", lambda row: row["copy_us"] / row["us"]))
    elif not device.startswith("CPU ("):  # The CPU back end launches no kernels.
        columns.append(("× empty", lambda row: row["us"] / row["empty_us"] if row.get("empty_us") else None))
        columns.append(
            ("with an event", lambda row: row["event_us"] / row["empty_us"] if row.get("empty_us") else None)
        )
    columns += map(peer_time, dict.fromkeys(peer["peer"] for peer in peers))
    if peers:
        columns.append(("Kiln ÷ best", against_best("us")))
    if any("queued_us" in peer for peer in peers):
        columns.append(("Kiln ÷ best, both queued", against_best("queued_us")))
    return columns


def speed_over(*names: str) -> Callable[[Row], float | None]:
    """Kiln's speed over that of the best of these peers, or of all, with the gaps between their kernels."""

    def ratio(row: Row) -> float | None:
        chosen = [peer for name, peer in row["peers"].items() if name in names or not names]
        return min((peer.get("queued_us", peer["us"]) / row["us"] for peer in chosen), default=None)

    return ratio


def print_summary(rows: list[Row]) -> None:
    """A line for each group and yardstick, over both sizes."""
    on_cpu = rows[0]["device"].startswith("CPU (")
    yardsticks: list[Column] = [
        ("the best peer", speed_over()) if on_cpu else ("PyTorch", speed_over("eager", "compile", "graph")),
        ("CLBlast", speed_over("clblast")),
        (
            "a copy",
            lambda row: None if row["group"].startswith(BOUND_BY_SUMS) else row["copy_us"] / row["us"],
        ),
    ]
    print("| group | cases | Kiln's speed over | geometric mean | lowest | in |")
    print("|---|---:|---|---:|---:|---|")
    for group in dict.fromkeys(row["group"] for row in rows):
        own = [row for row in rows if row["group"] == group]
        for title, value in yardsticks:
            if ratios := {row["name"]: ratio for row in own if (ratio := value(row))}:
                count = len(own) if len(ratios) == len(own) else f"{len(ratios)} of {len(own)}"
                lowest = min(ratios, key=ratios.__getitem__)
                figures = f"{geometric_mean(ratios.values()):.2f} | {ratios[lowest]:.2f}"
                print(f"| `{group}` | {count} | {title} | {figures} | `{lowest}` |")
    shares = [row["workspace_bytes"] / max(row["output_bytes"], 16 << 20) for row in rows]
    print(f"\nThe largest workspace is {max(shares):.2f} of its output's size, or of 16 MiB if that is more.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kiln", type=Path)
    parser.add_argument("peers", type=Path, nargs="*")
    parser.add_argument("--summary", action="store_true", help="only a line for each group and peer")
    args = parser.parse_args()
    rows = load_cases(args.kiln, args.peers)
    if args.summary:
        print_summary(rows)
        return
    for group, size in dict.fromkeys((row.get("group"), row["size"]) for row in rows):
        own = [row for row in rows if (row.get("group"), row["size"]) == (group, size)]
        print(", ".join(filter(None, [group, size, own[0]["device"]])), end="\n\n")
        print_table(own, columns_for(own, [peer for row in own for peer in row["peers"].values()]))


if __name__ == "__main__":
    main()
