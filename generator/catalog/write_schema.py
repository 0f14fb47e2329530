#!/usr/bin/env python3
"""Prints the descriptors' JSON Schema: write_schema.py OPS.json FRAME.json

The frame has what all ops share, the few rules that tie an op's keys together, and under an attribute's name
any further rule for it.
"""

import json
import sys
from pathlib import Path
from typing import Any

from definitions import Attribute, Op, load_ops


def rule_for(attribute: Attribute, frame: dict[str, Any]) -> dict[str, Any]:
    bounds = {"minimum": attribute.least, "maximum": attribute.most}
    number = {key: bound for key, bound in bounds.items() if bound is not None}
    listed = {"type": "array", "maxItems": attribute.longest}
    rules: dict[str, dict[str, Any]] = {
        "flag": {"type": "boolean"},
        "integer": {"type": "integer", **number},
        "integers": listed | {"items": {"type": "integer", **number}},
        "extents": listed | {"items": {"$ref": "#/$defs/extent", **number}},
        "real": {"type": "number", **number},
        "reals": listed | {"items": {"type": "number"}},
        "element": {"$ref": "#/$defs/stored_value"},
        "choice": {"enum": attribute.choices},
        "dtype": {"$ref": "#/$defs/dtype"},
    }
    rule = {"description": attribute.doc} | rules[attribute.kind]
    if attribute.name in frame["$defs"]:
        rule["$ref"] = f"#/$defs/{attribute.name}"
    if (attribute.name, attribute.kind) == ("axis", "integers"):
        rule["type"] = ["integer", "array"]
    return rule if attribute.default is None else rule | {"default": attribute.default}


def attributes_of(op: Op, frame: dict[str, Any]) -> dict[str, Any]:
    return {
        "if": {"properties": {"type": {"const": op.name}}},
        "then": {
            "description": op.doc,
            "required": [each.name for each in op.attributes if each.is_required],
            "properties": {each.name: rule_for(each, frame) for each in op.attributes},
        },
    }


def main() -> None:
    ops = load_ops(sys.argv[1])
    schema = json.loads(Path(sys.argv[2]).read_text("utf-8"))
    schema["$defs"] |= {
        "op_type": {"enum": [op.name for op in ops if op.inputs]},
        "core_type": {"enum": [op.name for op in ops if op.is_core]},
        "source_type": {"enum": [op.name for op in ops if not op.inputs]},
        "attributes": {"allOf": [attributes_of(op, schema) for op in ops if op.inputs]},
        "source_attributes": {"allOf": [attributes_of(op, schema) for op in ops if not op.inputs]},
    }
    print(json.dumps(schema, indent=2))


if __name__ == "__main__":
    main()
