"""Profiles of plans."""

import json

import kiln
import numpy as np
import pytest


def layer(name):
    return kiln.Descriptor(
        {
            "type": "graph",
            "inputs": [
                {"name": "x", "dtype": "f32", "dims": ["rows", 16]},
                {"name": "w", "dtype": "f32", "dims": [16, 24]},
            ],
            "nodes": [
                {"type": "matmul", "name": name, "in": ["x", "w"], "out": ["sums"]},
                {"type": "relu", "in": ["sums"], "out": ["y"]},
            ],
            "outputs": ["y"],
        }
    )


@pytest.fixture
def inputs(runtime):
    return [runtime.upload(np.ones(shape, np.float32)) for shape in [(8, 16), (16, 24)]]


def test_a_profile_has_launches_a_table_and_a_trace(runtime, inputs, tmp_path):
    runtime.compile(layer("a graph with the same plan"))
    profile = runtime.compile(layer("größe")).profile(inputs, runs=2)
    (launch,) = profile.launches
    assert (launch.nodes, launch.positions, launch.operations) == (["größe", "relu"], [0, 1], 33 * 8 * 24)
    assert (profile.device, profile.us) == (runtime.device.name, launch.us)
    assert str(profile).splitlines()[1].endswith("größe, relu")
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert (events[-1]["name"], events[-1]["args"]["nodes"]) == (launch.kernel, launch.nodes)


def test_wrong_arguments_are_refused(runtime, inputs):
    plan = runtime.compile(layer("product"))
    with pytest.raises(kiln.InvalidArgumentError, match="1 run or more"):
        plan.profile(inputs, runs=0)
    with pytest.raises(kiln.InvalidArgumentError, match="input"):
        plan.profile(inputs[::-1])
