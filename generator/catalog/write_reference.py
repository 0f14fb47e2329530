#!/usr/bin/env python3
"""Prints the manual's op reference: write_reference.py OPS.json"""

import itertools
import json
import sys

from definitions import Attribute, Op, load_ops

HEAD = """# Op reference

<!-- The build makes this page from the definitions in generator/ops. Change those, and copy it here. -->

Meanings follow ONNX, with its constant inputs as attributes. [Ops](ops.md) has what they share, and the
finer rules. Inputs in brackets may be left out."""

KINDS = {
    "flag": "flag",
    "integer": "integer",
    "integers": "integers",
    "extents": "numbers or [formulas](shapes.md)",
    "real": "number",
    "reals": "numbers",
    "element": "stored value",
    "dtype": "dtype",
}


def op_row(op: Op) -> list[str]:
    inputs = [f"[{name}]" if op.is_optional(i) else name for i, name in enumerate(op.inputs)]
    attributes = [f"`{each.name}`" for each in op.attributes]
    aliases = f" Also {', '.join(f'`{alias}`' for alias in op.aliases)}." if op.aliases else ""
    return [f"`{op.name}`", ", ".join(inputs), ", ".join(attributes), op.doc + aliases]


def attribute_row(attribute: Attribute) -> tuple[str, ...]:
    default = "" if attribute.default is None else "`" + json.dumps(attribute.default).strip('"') + "`"
    holds = ", ".join(f"`{choice}`" for choice in attribute.choices) or KINDS[attribute.kind]
    return f"`{attribute.name}`", holds, "required" if attribute.is_required else default, attribute.doc


def table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def main() -> None:
    parts = [HEAD]
    for title, group in itertools.groupby(load_ops(sys.argv[1]), lambda op: op.group):
        ops = list(group)
        parts += [f"## {title}", table(["type", "inputs", "attributes", "gives"], list(map(op_row, ops)))]
        users: dict[tuple[str, ...], list[str]] = {}
        for op in ops:
            for attribute in op.attributes:
                users.setdefault(attribute_row(attribute), []).append(f"`{op.name}`")
        rows = [[name, ", ".join(types), *rest] for (name, *rest), types in users.items()]
        parts.append(table(["attribute", "of", "holds", "default", "meaning"], rows))
    print("\n\n".join(parts))


if __name__ == "__main__":
    main()
