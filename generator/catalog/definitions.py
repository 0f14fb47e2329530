"""The ops' definitions, as print_ops.cpp lists them."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str
    doc: str
    default: bool | float | str | None
    choices: list[str]
    is_required: bool
    least: int | None
    most: int | None
    longest: int


@dataclass(frozen=True)
class Op:
    name: str
    group: str
    doc: str
    aliases: list[str]
    is_core: bool
    is_elementwise: bool
    inputs: list[str]
    optional_inputs: int
    attributes: list[Attribute]

    def is_optional(self, position: int) -> bool:
        return position >= len(self.inputs) - self.optional_inputs


def load_ops(path: str) -> list[Op]:
    return [
        Op(**op | {"attributes": [Attribute(**each) for each in op["attributes"]]})
        for op in json.loads(Path(path).read_text("utf-8"))
    ]
