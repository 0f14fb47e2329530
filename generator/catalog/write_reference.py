#!/usr/bin/env python3
"""Prints the manual's op reference: write_reference.py OPS.json"""

import itertools
import json
import sys

from definitions import Attribute, Op, load_ops

HEAD = """# Op reference

<!-- The build makes this page from the definitions in generator/ops. Change those, and copy it here. -->

Meanings follow ONNX, with its constant inputs as attributes. [Ops](ops.md) has the rules that they share.
An op's inputs come before the semicolon, and its attributes after it. Those in brackets may be left out."""

# The other kinds show in an attribute's default or its meaning.
KINDS = {"integers": "list", "reals": "list", "extents": "list of extents"}


def op_item(op: Op) -> str:
    inputs = [f"[{name}]" if op.is_optional(i) else name for i, name in enumerate(op.inputs)]
    arguments = "; ".join(filter(None, map(", ".join, [inputs, map(with_default, op.attributes)])))
    aliases = f" Also {', '.join(f'`{alias}`' for alias in op.aliases)}." if op.aliases else ""
    return f"- **`{op.name}`**`({arguments})`: {op.doc}{aliases}"


def with_default(attribute: Attribute) -> str:
    if attribute.default is None:
        return attribute.name if attribute.is_required else f"[{attribute.name}]"
    return attribute.name + "=" + json.dumps(attribute.default).strip('"')


def attribute_item(attribute: Attribute) -> str:
    holds = ", ".join(f"`{choice}`" for choice in attribute.choices) or KINDS.get(attribute.kind)
    return f"  - `{attribute.name}`{f' ({holds})' if holds else ''}: {attribute.doc}"


def main() -> None:
    lines = [HEAD]
    for title, group in itertools.groupby(load_ops(sys.argv[1]), lambda op: op.group):
        lines += ["", f"## {title}", ""]
        # An attribute that means the same as in an op above is explained only there.
        explained: set[str] = set()
        for op in group:
            items = [attribute_item(each) for each in op.attributes]
            lines += [op_item(op), *(item for item in items if item not in explained)]
            explained.update(items)
    print("\n".join(lines))


if __name__ == "__main__":
    main()
