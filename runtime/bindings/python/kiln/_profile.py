"""Where a plan's time goes, launch by launch."""

from dataclasses import dataclass
from pathlib import Path

from . import _core
from ._records import PathLike


@dataclass(frozen=True, slots=True)
class LaunchProfile:
    """One kernel, or on the CPU back end one stage."""

    kernel: str
    nodes: list[str]  # Those that it holds a part of, by their names or else their types.
    positions: list[int]  # For a graph, their positions in it.
    start_us: float
    us: float
    bytes: int  # Read and written, with each element once.
    operations: int  # A multiply-add counts as two.


class Profile:
    """The launches of one run, from Plan.profile or Model.profile. It prints as a table."""

    __slots__ = ("_handle", "device", "launches", "us")

    def __init__(self, handle: _core.Profile) -> None:
        self._handle = handle
        self.device: str = handle.device()
        self.launches: list[LaunchProfile] = [LaunchProfile(*row) for row in handle.launches()]
        self.us: float = handle.us()  # From the start of the first launch to the end of the last.

    def __str__(self) -> str:
        return self._handle.table().removesuffix("\n")

    def __repr__(self) -> str:
        return f"<kiln.Profile: {len(self.launches)} launches in {self.us:.1f} us on {self.device}>"

    def trace(self) -> str:
        """JSON in the Trace Event Format, which Perfetto opens."""
        return self._handle.trace()

    def save_trace(self, path: PathLike) -> None:
        """Writes `trace()` to a file."""
        Path(path).write_text(self.trace(), encoding="utf-8")
