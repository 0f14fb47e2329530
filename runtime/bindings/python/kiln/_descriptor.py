"""Validated ops with their types."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from . import _core
from ._errors import Error
from ._json import spell
from ._types import TensorType, require_type, whole_sizes


class Descriptor:
    """A validated op or graph with its input and output types. It is immutable and needs no device.

    It is made from JSON text, or from a dict of the same, in which a TensorType may stand for a tensor.
    """

    __slots__ = ("_handle",)
    _handle: _core.Descriptor

    def __init__(self, source: str | bytes | Mapping[str, Any]) -> None:
        text = spell(source) if isinstance(source, Mapping) else source
        if not isinstance(text, str | bytes):
            raise TypeError(f"a descriptor is made from JSON text or a dict, not a {type(source).__name__}")
        self._handle = _core.parse_descriptor(text.encode() if isinstance(text, str) else text)

    @property
    def type(self) -> str:
        """The op's name, or "graph"."""
        return self._handle.type()

    @property
    def inputs(self) -> list[TensorType]:
        """In NumPy's order, whatever the descriptor's `dim_order` was."""
        return self._handle.inputs()

    @property
    def outputs(self) -> list[TensorType]:
        """As inferred from the inputs."""
        return self._handle.outputs()

    @property
    def names(self) -> list[str]:
        """The named extents. One plan serves all their values."""
        return self._handle.names()

    def json(self) -> str:
        """The canonical form: every spelling of an op gives the same text."""
        return self._handle.json()

    def with_outputs(self, outputs: Iterable[TensorType]) -> Descriptor:
        """The same op writing into views. The types are checked against the inferred ones."""
        return descriptor_on(self._handle.with_outputs(list(map(require_type, outputs))))

    def sizes_of(self, inputs: Iterable[TensorType]) -> dict[str, int]:
        """The values that tensors of these types give the names."""
        return self._handle.sizes_of(list(map(require_type, inputs)))

    def bind(self, sizes: Mapping[str, int]) -> Descriptor:
        """The same op with these values baked in. Other names stay."""
        return descriptor_on(self._handle.bind(whole_sizes(sizes)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Descriptor) and self.json() == other.json()

    def __hash__(self) -> int:
        return hash(self.json())

    def __reduce__(self) -> tuple[Any, ...]:
        return Descriptor, (self.json(),)

    def __repr__(self) -> str:
        return f"<kiln.Descriptor {self.type}: {self.inputs} -> {self.outputs}>"


DescriptorLike: TypeAlias = Descriptor | str | bytes | Mapping[str, Any]


def descriptor_on(handle: _core.Descriptor) -> Descriptor:
    descriptor = Descriptor.__new__(Descriptor)
    descriptor._handle = handle
    return descriptor


def as_descriptor(source: DescriptorLike) -> Descriptor:
    return source if isinstance(source, Descriptor) else Descriptor(source)


def as_descriptors(sources: Iterable[DescriptorLike]) -> list[Descriptor]:
    if isinstance(sources, Descriptor | str | bytes | Mapping | os.PathLike):
        raise TypeError("expected a list of descriptors; kiln.load_manifest reads one from a file")
    return [as_descriptor(source) for source in sources]


def load_manifest(path: str | os.PathLike[str]) -> list[Descriptor]:
    """Reads a file that holds a JSON array of descriptors, or JSON Lines."""
    text = Path(path).read_bytes()
    try:
        return [descriptor_on(handle) for handle in _core.parse_manifest(text)]
    except Error as error:
        raise type(error)(f"{os.fspath(path)}: {error}") from None
