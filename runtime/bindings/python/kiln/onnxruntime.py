"""Kiln as an execution provider for ONNX Runtime 1.24 and later."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import numpy.typing as npt
import onnxruntime

from ._errors import UnsupportedError
from ._records import PathLike
from ._runtime import find_device

NAME = "KilnExecutionProvider"
_registering = threading.Lock()


def library_path() -> Path:
    """The provider's shared library, for an application that registers it by itself."""
    path = Path(__file__).with_name("libkiln_onnxruntime.so")
    if not path.exists():
        raise UnsupportedError("this build of Kiln has no provider; build it with ONNX Runtime's headers")
    return path


def ep_device(device: str | None = None) -> Any:
    """The onnxruntime.OrtEpDevice for a choice as a Runtime takes it. This registers the library."""
    wanted = find_device(device).id
    with _registering:
        offers = _offers()
    if wanted not in offers:
        raise UnsupportedError(f"ONNX Runtime has no room for {wanted}; it lists {', '.join(offers)}")
    return offers[wanted]


def add_provider(
    options: onnxruntime.SessionOptions,
    *,
    device: str | None = None,
    precision: Literal["f32", "f16"] = "f32",
    seed: int | None = None,
    cache: PathLike | None = None,
    use_disk_cache: bool | None = None,
    cache_max_bytes: int | None = None,
    bundles: Sequence[PathLike] | None = None,
    may_compile: bool | None = None,
    remote: str | None = None,
    trust_keys: Sequence[PathLike] | None = None,
    sign_key: PathLike | None = None,
    allow_unsigned: bool | None = None,
    threads: int | None = None,
) -> None:
    """Makes sessions with these options run on Kiln, by default on the best GPU, or else on the CPU.

    The keywords are those of Model and Runtime. `threads` is by default the options' `intra_op_num_threads`.
    """
    settings = {
        "precision": precision,
        "seed": seed,
        "cache": cache,
        "use_disk_cache": use_disk_cache,
        "cache_max_bytes": cache_max_bytes,
        "bundles": _joined("bundles", bundles),
        "may_compile": may_compile,
        "remote": remote,
        "trust_keys": _joined("trust_keys", trust_keys),
        "sign_key": sign_key,
        "allow_unsigned": allow_unsigned,
        "threads": options.intra_op_num_threads if threads is None else threads,
    }
    texts = {name: str(value) for name, value in settings.items() if value is not None}
    options.add_provider_for_devices([ep_device(device)], texts)


def empty(shape: Sequence[int], dtype: npt.DTypeLike, device: str | None = None) -> onnxruntime.OrtValue:
    """A tensor for I/O binding in the device's memory, with undefined content."""
    return onnxruntime.OrtValue.ortvalue_from_shape_and_type(
        list(shape), np.dtype(dtype), *_memory_of(device)
    )


def to_device(array: npt.NDArray[Any], device: str | None = None) -> onnxruntime.OrtValue:
    """The same with a copy of the array. Its `numpy()` copies it back."""
    return onnxruntime.OrtValue.ortvalue_from_numpy(np.array(array, order="C"), *_memory_of(device))


def _memory_of(device: str | None) -> tuple[str, int, int]:
    offer = ep_device(device)
    on_host = offer.ep_metadata["device"] == "cpu"
    return ("cpu", 0, -1) if on_host else ("gpu", offer.device.device_id, offer.device.vendor_id)


def _joined(name: str, paths: Sequence[PathLike] | None) -> str | None:
    if isinstance(paths, str | os.PathLike):
        raise TypeError(f"{name} must be a list")
    if paths is not None and any(":" in os.fspath(path) for path in paths):
        raise UnsupportedError(f"a colon separates the paths in {name}, so none of them may hold one")
    return None if paths is None else ":".join(os.fspath(path) for path in paths)


def _offers() -> dict[str, Any]:
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 24):
        raise UnsupportedError(
            f"the provider needs ONNX Runtime 1.24 or later, not {onnxruntime.__version__}"
        )
    if all(offer.ep_name != NAME for offer in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(NAME, str(library_path()))
    return {
        offer.ep_metadata["device"]: offer for offer in onnxruntime.get_ep_devices() if offer.ep_name == NAME
    }
