#!/usr/bin/env python3
"""Prints the Python package's functions for the ops: write_python.py OPS.json BY_HAND.py

An op that has a function in BY_HAND.py, because its arguments need more than passing on, keeps that one.
"""

import ast
import dataclasses
import json
import sys
from pathlib import Path

from definitions import Attribute, Op, load_ops

HEAD = '''"""One function for each op. The build makes this file from the ops' definitions."""

from collections.abc import Sequence
from typing import Literal

from ._apply import Array, apply
from ._op_wrappers import {by_hand}, one_axis
from ._runtime import Runtime
from ._types import DTypeLike, ShapeLike

__all__ = {names}

# By their names in descriptors.
ELEMENTWISE_OPS = frozenset({elementwise})'''

FUNCTION = '''def {name}({parameters}, out: object = None, runtime: Runtime | None = None) -> Array:
    """{doc}"""
    return apply({{{keys}}}, {inputs}, out, runtime)'''

# These are NumPy's names, for ops and for attributes.
RENAMED = {"min": "minimum", "max": "maximum", "not": "logical_not", "and": "logical_and", "or": "logical_or"}
RENAMED_KEYS = {"keep_dims": "keepdims", "perm": "axes"}
ANNOTATIONS = {
    "flag": "bool",
    "integer": "int",
    "integers": "int | Sequence[int]",
    "extents": "ShapeLike",
    "real": "float",
    "reals": "float | Sequence[float]",
    "element": "float",
    "dtype": "DTypeLike",
}


def python_attributes(op: Op) -> list[Attribute]:
    if op.name.startswith("arg_"):
        # Without an axis, NumPy would search the flattened array.
        return [dataclasses.replace(each, is_required=each.name == "axis") for each in op.attributes]
    has_axis = any(each.name == "axis" for each in op.attributes)
    return [each for each in op.attributes if each.name != "axes" or not has_axis]


def input_parameter(op: Op, position: int) -> str:
    name = op.inputs[position]
    if op.is_optional(position):
        return f"{name}: object = None"
    if op.is_elementwise and len(op.inputs) > 1 and name != "condition":
        return f"{name}: Array | float"
    return f"{name}: {'Array' if position == 0 else 'object'}"


def attribute_parameter(attribute: Attribute) -> str:
    annotation = (
        f"Literal{json.dumps(attribute.choices)}" if attribute.choices else ANNOTATIONS[attribute.kind]
    )
    declared = f"{RENAMED_KEYS.get(attribute.name, attribute.name)}: {annotation}"
    if attribute.is_required:
        return declared
    return f"{declared} | None = None" if attribute.default is None else f"{declared} = {attribute.default!r}"


def function_for(op: Op) -> str:
    attributes = python_attributes(op)
    parameters = [attribute_parameter(each) for each in attributes]
    # From the first of these on, a bare argument would not explain itself.
    keywords = [each.kind in ("flag", "choice", "real", "reals") for each in attributes]
    parameters.insert([*keywords, True].index(True), "*")
    keys, lines = [f'"type": "{op.name}"'], []
    for each in attributes:
        name = RENAMED_KEYS.get(each.name, each.name)
        keys.append(
            f'"{each.name}": ' + ("one_axis(axis)" if (name, each.kind) == ("axis", "integer") else name)
        )
        lines.append(f"    {name}: {each.doc}\n")
    inputs = f"({', '.join(op.inputs)},)"
    for count in reversed(range(len(op.inputs) - op.optional_inputs, len(op.inputs))):
        absent = " and ".join(f"{name} is None" for name in op.inputs[count:])
        inputs = f"({', '.join(op.inputs[:count])},) if {absent} else {inputs}"
    return FUNCTION.format(
        name=RENAMED.get(op.name, op.name),
        parameters=", ".join([input_parameter(op, i) for i in range(len(op.inputs))] + parameters),
        doc=f"{op.doc}\n\n{''.join(lines)}    " if lines else op.doc,
        keys=", ".join(keys),
        inputs=inputs,
    )


def main() -> None:
    ops = [op for op in load_ops(sys.argv[1]) if op.inputs]
    module = ast.parse(Path(sys.argv[2]).read_text("utf-8"))
    written = {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    head = HEAD.format(
        by_hand=", ".join(op.name for op in ops if op.name in written),
        elementwise=json.dumps([op.name for op in ops if op.is_elementwise]),
        names=json.dumps(sorted(RENAMED.get(op.name, op.name) for op in ops)),
    )
    print("\n\n\n".join([head, *(function_for(op) for op in ops if op.name not in written)]))


if __name__ == "__main__":
    main()
