"""The published schema against the parser, which tells its types, keys and choices when it refuses others."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "build/generator/catalog/descriptor.schema.json").read_text())
DEFINITIONS = SCHEMA["$defs"]
VALIDATOR = Draft202012Validator(SCHEMA)
STRANGE = "qqqqqqqqqqqq"

X, SCALES = {"dtype": "f32", "dims": [1, 4, 2, 2]}, {"dtype": "f32", "dims": [4]}
IDS, MASK = {"dtype": "i32", "dims": [1, 1, 1, 1]}, {"dtype": "bool", "dims": [2]}
# Valid inputs and the keys that must be given, for the ops that need more than X.
NEEDS = {
    "gather gather_elements gather_nd": ([X, IDS], {}),
    "one_hot": ([IDS], {"depth": 3}),
    "concat": ([X], {"axis": 0}),
    "split": ([X], {"count": 1}),
    "slice": ([X], {"starts": [0], "ends": [1]}),
    "reshape broadcast": ([X], {"shape": X["dims"]}),
    "tile": ([X], {"repeats": [1, 1, 1, 2]}),
    "pad": ([X], {"before": [0, 0, 1, 1]}),
    "depth_to_space space_to_depth": ([X], {"block_size": 2}),
    "max_pool average_pool": ([X], {"window": [2, 2]}),
    "matmul conv": ([X, X], {}),
    "conv_transpose": ([X, X | {"dims": [4, 1, 2, 2]}], {}),
    "resize": ([X], {"shape": [1, 4, 3, 3]}),
    "matmul_integer conv_integer": ([X | {"dtype": "u8"}, X | {"dtype": "i8"}], {}),
    "layer_norm rms_norm prelu add sub mul div pow fmod min max equal less greater": ([X, X], {}),
    "bitwise_and bitwise_or bitwise_xor left_shift right_shift": ([IDS, IDS], {}),
    "bitwise_not": ([IDS], {}),
    "attention": ([X, X, X], {}),
    "top_k": ([X], {"k": [1]}),
    "scatter_elements": ([X, IDS, IDS | {"dtype": "f32"}], {}),
    "scatter_nd": ([X, IDS | {"dims": [1, 1]}, X], {}),
    "non_max_suppression": (
        [X | {"dims": [1, 2, 4]}, X | {"dims": [1, 1, 2]}, IDS, X | {"dims": []}],
        {},
    ),
    "bit_cast": ([X], {"to": "i32"}),
    "not": ([MASK], {}),
    "and or": ([MASK, MASK], {}),
    "where": ([MASK, X, X], {}),
    "cast": ([X], {"to": "i8"}),
    "quantize": ([X, SCALES], {}),
    "dequantize": ([X | {"dtype": "i8"}, SCALES], {}),
    "constant": ([], {"dtype": "f32", "value": 1}),
    "iota": ([], {"dims": [3]}),
    "extents": ([], {"sizes": [3]}),
}
# A valid value for each other key that has no default.
SAMPLES = {"axis": 1, "axes": [1], "steps": [1], "perm": [3, 2, 1, 0], "after": [0, 0, 0, 1], "sizes": [1]}
SAMPLES |= {"score_scale": 0.5, "block_size": 2, "bits": 4}
SAMPLES |= {"dims": [2], "off": "-inf", "value": "nan", "min": 0.5, "max": "inf"}
SAMPLES |= {"scales": [1, 1, 2, 0.5], "roi": [0.25, 1], "extrapolation_value": "nan"}
# A window's lists have an entry for each of its axes.
WINDOW_SAMPLES = {"steps": [1, 2], "dilations": [1, 1], "before": [0, 1], "after": [1, 0]}
WINDOW_SAMPLES |= {"output_padding": [0, 1]}
# The keys that take the place of the required ones, where a key does not go with those.
BESIDE = {
    ("split", "sizes"): {},
    ("resize", "scales"): {},
    ("quantize", "block_size"): {"inputs": [X, X | {"dims": [1, 2, 2, 2]}]},
    ("dequantize", "block_size"): {"inputs": [X | {"dtype": "i8"}, X | {"dims": [1, 2, 2, 2]}]},
    ("dequantize", "bits"): {"inputs": [X | {"dtype": "u8"}, SCALES]},
    ("resize", "axes"): {"shape": [3]},
    ("resize", "roi"): {"shape": [3], "axes": [2], "coordinates": "tf_crop_and_resize"},
}
SOURCES = DEFINITIONS["source_type"]["enum"]
OPS = DEFINITIONS["op_type"]["enum"]


def needs_of(kind):
    return next((needs for kinds, needs in NEEDS.items() if kind in kinds.split()), ([X], {}))


def lone_op(kind, keys=None):
    inputs, required = needs_of(kind)
    return {"type": kind, "inputs": inputs} | (required if keys is None else keys)


def graph_of(kind, keys=None):
    inputs, required = needs_of(kind)
    named = [tensor | {"name": str(i)} for i, tensor in enumerate(inputs)]
    results = ["y", "indices"] if kind in ("sort", "top_k") else ["y"]
    node = {"type": kind, "in": [tensor["name"] for tensor in named], "out": results}
    nodes = [node | (required if keys is None else keys)]
    return {"type": "graph", "inputs": named, "nodes": nodes, "outputs": ["y"]}


def parts_of(schema, instance):
    """The schema, and all that it applies to the same instance."""
    yield schema
    parts = list(schema.get("allOf", []))
    if "$ref" in schema:
        parts.append(DEFINITIONS[schema["$ref"].split("/")[-1]])
    if "if" in schema:
        parts.append(
            schema.get("then" if VALIDATOR.evolve(schema=schema["if"]).is_valid(instance) else "else", {})
        )
    for part in parts:
        yield from parts_of(part, instance)


def keys_of(schema, instance):
    return {
        key: rule for part in parts_of(schema, instance) for key, rule in part.get("properties", {}).items()
    }


def attributes_of(kind):
    return keys_of({"allOf": [DEFINITIONS["attributes"], DEFINITIONS["source_attributes"]]}, {"type": kind})


def choices_of(rule):
    return next((part["enum"] for part in parts_of(rule, "") if "enum" in part), None)


@pytest.fixture
def parser(shell):
    """Gives the parser's error for each descriptor, or None."""

    def errors_of(descriptors):
        check = shell.run("kiln", "prewarm", shell.write("all.json", descriptors), "--check", "--json")
        errors = {each["entry"] - 1: each["error"] for each in json.loads(check.stdout)["errors"]}
        return [errors[i] if errors[i].startswith("line ") else None for i in range(len(descriptors))]

    return errors_of


def expected_in(error):
    return set(re.search("expected one of: (.*)", error)[1].split(", "))


def test_the_manuals_op_reference_is_the_one_that_the_definitions_give():
    built = ROOT / "build/generator/catalog/op-reference.md"
    assert (ROOT / "docs/op-reference.md").read_text() == built.read_text(), f"copy {built} to docs/"


def test_it_is_a_schema_that_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    for kind in [*OPS, *SOURCES]:
        keys = keys_of(SCHEMA, {"type": kind}) | keys_of(DEFINITIONS["node"], {"type": kind})
        assert all("description" in rule for rule in keys.values()), kind


def test_both_know_the_same_types(parser):
    as_op, as_node = parser([lone_op(STRANGE), graph_of(STRANGE)])
    assert expected_in(as_op) == {*OPS, "graph"}
    assert expected_in(as_node) == {*OPS, *SOURCES}


def test_both_know_the_same_keys_in_every_place(parser):
    strange = {STRANGE: 1}
    graph, in_graph = graph_of("neg"), DEFINITIONS["graph"]["properties"]
    in_op = keys_of(SCHEMA, lone_op("neg"))
    places = [(lone_op(kind) | strange, SCHEMA, {"type": kind}) for kind in OPS]
    places += [(graph_of(kind, strange), DEFINITIONS["node"], {"type": kind}) for kind in [*OPS, *SOURCES]]
    places += [
        (graph | strange, SCHEMA, graph),
        (graph | {"inputs": [X | {"name": "0"} | strange]}, in_graph["inputs"]["items"], {}),
        (graph | {"outputs": [{"name": "y"} | strange]}, in_graph["outputs"]["items"], {}),
        (lone_op("neg", {"inputs": [X | strange]}), in_op["inputs"]["items"], {}),
        (lone_op("neg", {"output": strange}), in_op["output"], {}),
        (lone_op("neg", {"outputs": [strange]}), in_op["outputs"]["items"], {}),
    ]
    for (descriptor, schema, instance), error in zip(
        places, parser([each[0] for each in places]), strict=True
    ):
        assert expected_in(error) == set(keys_of(schema, instance)), descriptor
        assert not VALIDATOR.is_valid(descriptor), descriptor


def one_of_each_kind():
    """One type for each set of attributes, with the function that makes its descriptors."""
    kinds = {json.dumps(attributes_of(kind)): kind for kind in [*OPS, *SOURCES]}
    return [(kind, graph_of if kind in SOURCES else lone_op) for kind in kinds.values()]


def test_both_know_the_same_choices_and_defaults(parser, shell):
    choices = [
        (lone_op("neg", {"inputs": [X | {"dtype": STRANGE}]}), DEFINITIONS["dtype"]["enum"]),
        (lone_op("gather", {"dim_order": STRANGE}), keys_of(SCHEMA, lone_op("gather"))["dim_order"]["enum"]),
    ]
    for kind, make in one_of_each_kind():
        rules, required = attributes_of(kind), needs_of(kind)[1]
        choices += [
            (make(kind, required | {key: STRANGE}), choices_of(rules[key]))
            for key in rules
            if choices_of(rules[key])
        ]
        if defaults := {key: rule["default"] for key, rule in rules.items() if "default" in rule}:
            absent, given = (
                shell.json("gen-kernel", shell.write("op.json", make(kind, required | keys)))["descriptor"]
                for keys in ({}, defaults)
            )
            assert absent == given, kind
            VALIDATOR.validate(given)
    for (descriptor, listed), error in zip(choices, parser([each[0] for each in choices]), strict=True):
        assert expected_in(error) == set(listed), descriptor


def test_both_take_and_refuse_the_same_values(parser):
    good = [lone_op(kind) for kind in OPS] + [graph_of(kind) for kind in [*OPS, *SOURCES]]
    good += [
        {"$schema": "descriptor.schema.json", "type": "neg", "dtype": "f32", "dims": ["n", "n + 1", 3.0]},
        graph_of("neg") | {"$schema": "", "outputs": [{"name": "y", "strides": [32, 8, 4, 1]}]},
        lone_op("concat") | {"inputs": [IDS | {"scale": 0.5, "zero_point": 3}], "output": {"scale": 2}},
    ]
    bad = [
        lone_op("neg", {"inputs": [X | keys]})
        for keys in ({"dims": [1] * 9}, {"dims": [-1]}, {"zero_point": 1})
    ]
    bad += [lone_op("neg", X), {"type": "neg"}, X, lone_op("constant"), graph_of("graph")]
    bad += [lone_op("reduce_sum", {"axis": 0, "axes": [0]}), graph_of("neg") | {"outputs": []}]
    bad += [lone_op("transpose", {"perm": [0, 0, 1, 2]}), lone_op("split", {"sizes": []})]
    bad += [lone_op("slice", {"starts": [0], "ends": [1], "steps": [0]}), lone_op("softmax", {"axis": 8})]
    for kind, make in one_of_each_kind():
        required = needs_of(kind)[1]
        bad += [make(kind, {key: required[key] for key in required if key != absent}) for absent in required]
        for key, rule in attributes_of(kind).items():
            others = BESIDE.get((kind, key), required)
            samples = SAMPLES | (WINDOW_SAMPLES if "dilations" in attributes_of(kind) else {}) | required
            sample = rule["default"] if "default" in rule and key not in required else samples[key]
            good += [make(kind, others | {key: value}) for value in rule.get("enum", [sample])]
            holds_reals = rule.get("items") == {"type": "number"}
            wrong = [
                {},
                [STRANGE if holds_reals else 0.5],
                STRANGE,
                *([rule["minimum"] - 1] if "minimum" in rule else []),
            ]
            bad += [make(kind, others | {key: value}) for value in wrong]
    for descriptor, error in zip(good + bad, parser(good + bad), strict=True):
        is_good = any(descriptor is each for each in good)
        assert (error is None, VALIDATOR.is_valid(descriptor)) == (is_good, is_good), (descriptor, error)


def test_the_benchmarks_descriptors_are_a_valid_manifest():
    cases = json.loads((ROOT / "tools/bench/cases.json").read_text())
    VALIDATOR.validate([case["descriptor"] for case in cases])
    assert not VALIDATOR.is_valid(cases)
