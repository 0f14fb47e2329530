"""Plain data that goes into a runtime, or comes out of one."""

import os
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, TypeAlias

from ._descriptor import Descriptor

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    """A device. Its `id`, such as "opencl:0" or "cpu", selects it."""

    id: str
    name: str
    kind: Literal["gpu", "cpu", "accelerator"]
    vendor: str
    platform: str
    version: str
    driver: str
    compute_units: int
    memory_bytes: int
    chip: str  # What tells apart chips of one name.
    address_bits: int
    process_bits: int
    has_compiler: bool
    unusable: str  # Why Kiln cannot use it. Empty if it can.


@dataclass(frozen=True, slots=True)
class Counters:
    """What a runtime has done so far."""

    compiled: int  # Kernels built from source.
    cache_hits: int  # Kernels taken from stored binaries.
    memory_hits: int  # Plans that the runtime already had.
    launches: int
    cache_misses: int  # Plans that were not in the cache, in a bundle or at the remote.
    compile_seconds: float
    load_seconds: float
    blocking_compiles: int  # Ops that a calling thread built from source.
    background_compiles: int  # Ops that the runtime's own thread did.
    remote_hits: int


@dataclass(frozen=True, slots=True)
class LogEntry:
    """What became of one op that the runtime did not have in memory."""

    kind: Literal["cache_hit", "bundle_hit", "miss", "compiled", "remote_hit"]
    descriptor: Descriptor
    kernels: int
    seconds: float
    in_background: bool


@dataclass(frozen=True, slots=True)
class TuneResult:
    """What `Runtime.tune` made of one op."""

    status: Literal["tuned", "default", "kept", "skipped", "failed"]
    default_us: float  # A call under the default schedule.
    us: float  # A call under the stored one.
    gain: float
    schedule: str  # Empty for the default.
    is_finished: bool  # The search ran out of candidates, not of time.
    candidates: int
    rejected: dict[str, str]  # The schedules that were wrong or failed, with the reasons.
    error: str


@dataclass(frozen=True, slots=True)
class Remote:
    """A store or a `kiln serve` to ask before compiling.

    Times are in seconds. What is None comes from the environment, as for the C++ RemoteOptions.
    """

    url: str | None = None
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    token_file: PathLike | None = None
    ca_file: PathLike | None = None
    timeout: float | None = None
    compile_timeout: float | None = None
    pause: float | None = None
    uploads: bool | None = None
    allow_plain_http: bool | None = None
    s3_endpoint: str | None = None
    s3_region: str | None = None
    s3_access_key_id: str | None = None
    s3_secret_access_key: str | None = field(default=None, repr=False)
    s3_session_token: str | None = field(default=None, repr=False)
