"""What is over a limit is refused by name, in little memory and time."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

MIB = 1 << 20
TENSOR = {"dtype": "u8", "dims": [2]}


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (400 * MIB, 400 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def refusal(shell, *arguments):
    command = [shell.kiln, *arguments, "--device", "cpu"]
    process = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap_memory_and_time)
    assert process.returncode == 2 and len(process.stderr) < 1000, process.stderr[:1000]
    return process.stderr


def listed(item, count):
    return "[" + (json.dumps(item) + ",") * (count - 1) + json.dumps(item) + "]"


def op(kind, dims=(2,), **attributes):
    return json.dumps({"type": kind, "dtype": "u8", "dims": dims} | attributes)


def chain(count, dims, **node):
    nodes = [node | {"in": [str(i)], "out": [str(i + 1)]} for i in range(count)]
    inputs = [{"name": "0", "dtype": "u8", "dims": dims}]
    return json.dumps({"type": "graph", "inputs": inputs, "nodes": nodes, "outputs": [str(count)]})


def power(formula, exponent):
    return "*".join([f"({formula})"] * exponent)


def long_function(i):
    return f"max({power('a+b+c+d', 7)}-{i}*e,0)"


OVER_A_LIMIT = {
    "rank": (lambda: op("neg", [1] * 9), "rank 9 is over the limit of 8"),
    "rank of a result": (lambda: op("one_hot", [1] * 8, depth=2), "rank 9 is over the limit of 8"),
    "rank of a shape": (lambda: op("reshape", shape=[1] * 9), "over the limit of 8 on the rank"),
    "giant rank": (lambda: f'{{"dims": {listed(1, 20_000_000)}}}', "rank 20000000 is over the limit of 8"),
    "rank of long formulas": (lambda: op("neg", [power("a+b+c+d", 12)] * 50_000), "over the limit of 8"),
    "many ranks": (
        lambda: f'{{"inputs": {listed({"dims": [1] * 5000}, 4000)}}}',
        "line 1, column 22: rank 5000 is over the limit of 8",
    ),
    "inputs": (
        lambda: json.dumps({"type": "concat", "axis": 0, "inputs": [TENSOR] * 4097}),
        "4097 inputs are over the limit of 4096",
    ),
    "giant inputs": (lambda: f'{{"inputs": {listed({}, 8_000_000)}}}', "inputs are over the limit of 4096"),
    "outputs": (lambda: op("split", [5000], sizes=[1] * 5000), "over the limit of 4096"),
    "giant count": (lambda: op("split", [2**40], count=2**40), "from 1 to 4096"),
    "nodes": (lambda: chain(100_001, [2], type="neg"), "100001 nodes are over the limit of 100000"),
    "wide nodes": (
        lambda: f'{{"nodes": {listed({"in": ["a"] * 80}, 100_001)}}}',
        "100001 nodes are over the limit of 100000",
    ),
    "values": (
        lambda: f'{{"a": {listed([[]] * 50_000, 300)}}}',
        "15000303 keys and values are over the limit of 8000000",
    ),
    "keys in all": (
        lambda: f'{{"a": {listed([{"b": {"c": {}}}] * 50_000, 40)}}}',
        "10000043 keys and values are over the limit of 8000000",
    ),
    "keys": (lambda: json.dumps(dict.fromkeys(range(300_000), 0)), "keys are over the limit of 256"),
    "depth": (lambda: '{"dims":' + "[" * 64 + "]" * 64 + "}", "deeper than the limit of 64"),
    "giant depth": (lambda: "[" * (30 * MIB), "deeper than the limit of 64"),
    "depth at the end": (
        lambda: f'{{"a": {listed([[]] * 50_000, 200)}, "b": {"[" * 64}',
        "deeper than the limit of 64",
    ),
    "byte size": (lambda: op("neg", [2**32, 2**31]), "overflows 63 bits"),
    "giant extent": (lambda: op("neg", [10**30]), "within 63 bits"),
    "byte size of a one-hot": (lambda: op("one_hot", depth=2**62), "overflows 63 bits"),
    "byte size of a tile": (lambda: op("tile", repeats=[2**62]), "overflows 63 bits"),
    "byte size of a pad": (
        lambda: op("pad", before=[2**62], after=[2**62], mode="wrap"),
        "overflows 63 bits",
    ),
    "doubling": (lambda: chain(100, [2], type="tile", repeats=[2]), "overflows 63 bits"),
    "names": (lambda: op("neg", ["+".join(f"n{i}" for i in range(33))]), "over the limit of 32"),
    "terms": (lambda: op("neg", [power("a+b+c+d+e+f", 60)]), "over the limit of 1024 terms"),
    "long formula": (lambda: op("neg", ["n+" * MIB + "n"]), "over the limit of 32768 characters"),
    "deep formula": (lambda: op("neg", ["(" * 30_000]), "over the limit of 512 deep"),
    "powers of long functions": (
        lambda: op("neg", [power("+".join(map(long_function, (1, 2, 3))), 43)]),
        "over the limit of 1048576 characters",
    ),
    "slices of slices": (
        lambda: chain(1000, ["n"], type="slice", starts=[-500], ends=[-1]),
        "over the limit of 16384 characters",
    ),
}


@pytest.mark.parametrize("case", OVER_A_LIMIT)
def test_a_descriptor_over_a_limit(shell, case):
    text, cause = OVER_A_LIMIT[case]
    Path("op.json").write_text(text())
    assert cause in refusal(shell, "run", "op.json", "-o", "y.npy")
    Path("op.json").unlink()


def sparse_file(name, start, size):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)
    return name


@pytest.mark.parametrize(
    "command", [["run", "-o", "y.npy"], ["prewarm"], ["bench"]], ids=lambda words: words[0]
)
def test_huge_and_endless_json(shell, command):
    for file in sparse_file("huge.json", b"[", 8 << 30), "/dev/zero":
        assert "larger than the limit of 64 MiB" in refusal(shell, command[0], file, *command[1:])
    Path("huge.json").unlink()


def test_a_manifest_of_countless_bad_entries(shell):
    Path("ops.json").write_text(listed({}, 5_000_000))
    assert "bad entries are over the limit of 1000; the first is entry 1" in refusal(
        shell, "prewarm", "ops.json"
    )


def test_arrays_that_claim_or_hold_too_much(shell):
    def refusal_of(array, dims=(2**40,)):
        Path("op.json").write_text(op("neg", dims))
        return refusal(shell, "run", "op.json", "-i", array, "-o", "y.npy")

    def header(shape):
        with open("x.npy", "wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "|u1", "fortran_order": True, "shape": shape}
            )
        return Path("x.npy").read_bytes()

    assert f"takes {2**40} bytes, and it has 8" in refusal_of(sparse_file("x.npy", header((2**40,)), 128 + 8))
    assert "overflows 63 bits" in refusal_of(sparse_file("x.npy", header((2**40, 2**40)), 128))
    assert "wrong dims" in refusal_of(sparse_file("x.npy", header((2**33,)), 128 + 2**33), [2])
    assert "over the limit of 1 MiB" in refusal_of(
        sparse_file("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff", 2**33)
    )
    assert "not a .npy file" in refusal_of("/dev/zero")
    Path("x.npy").unlink()
