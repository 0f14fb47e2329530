#!/usr/bin/env python3
"""Prints the tables of docs/performance.md from the output of `kiln bench --json` and of peers.py."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Column = tuple[str, Callable[[Row], float | None]]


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


def columns_for(size: str, device: str, peers: list[Row]) -> list[Column]:
    columns: list[Column] = [("Kiln µs", lambda row: row["us"])]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kiln", type=Path)
    parser.add_argument("peers", type=Path, nargs="*")
    args = parser.parse_args()
    rows = json.loads(args.kiln.read_text("utf-8-sig"))
    peers = [json.loads(line) for path in args.peers for line in path.read_text("utf-8-sig").splitlines()]
    for group, size in dict.fromkeys((row.get("group"), row["size"]) for row in rows):
        own = [row for row in rows if (row.get("group"), row["size"]) == (group, size)]
        names = [row["name"] for row in own]
        timed = [peer for peer in peers if peer["size"] == size and peer["name"] in names and "us" in peer]
        chosen = [
            row | {"peers": {peer["peer"]: peer for peer in timed if peer["name"] == row["name"]}}
            for row in own
        ]
        print(", ".join(filter(None, [group, size, own[0]["device"]])), end="\n\n")
        print_table(chosen, columns_for(size, own[0]["device"], timed))


if __name__ == "__main__":
    main()
