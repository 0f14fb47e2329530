"""Kiln's errors. Each is also the built-in one that Python code would expect."""


class Error(Exception):
    """The base of Kiln's errors. By itself, it means a fault in Kiln."""


class InvalidArgumentError(Error, ValueError):
    """A bad descriptor, tensor, option or file."""


class UnsupportedError(Error, NotImplementedError):
    """Well formed, but beyond this build or this device."""


class IndexOutOfRangeError(Error, IndexError):
    """A kernel met a bad `index`, along an axis of the extent `bound`."""

    def __init__(self, message: str, index: int, bound: int) -> None:
        super().__init__(message, index, bound)
        self.index = index
        self.bound = bound

    def __str__(self) -> str:
        return str(self.args[0])


class DeviceError(Error, RuntimeError):
    """The driver failed, or the device is out of memory."""


class DeviceNotFoundError(DeviceError):
    """The device that was asked for is not there."""


class StorageError(Error, OSError):
    """A file or a remote could not be read or written."""


class NotCachedError(Error, LookupError):
    """The op needs a compile, and compiling is turned off."""


class CancelledError(Error):
    """The runtime went before a background compile had its turn."""


class KilnWarning(RuntimeWarning):
    """Trouble that does not fail an op, such as a cache that cannot be written."""


_BY_CODE: dict[str, type[Error]] = {
    "invalid_argument": InvalidArgumentError,
    "unsupported": UnsupportedError,
    "index_out_of_range": IndexOutOfRangeError,
    "device": DeviceError,
    "device_not_found": DeviceNotFoundError,
    "io": StorageError,
    "not_cached": NotCachedError,
    "cancelled": CancelledError,
    "internal": Error,
}


def make_error(code: str, message: str, details: tuple[int, ...]) -> Error:
    return _BY_CODE[code](message, *details)
