"""What pip installed, for `tools/test wheel`."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import kiln


def test_it_is_the_installed_package():
    assert Path(kiln.__file__).is_relative_to(sys.prefix)
    assert kiln.__version__ == importlib.metadata.version("kiln")


def test_it_holds_only_the_package():
    files = [path for path in importlib.metadata.files("kiln") if not path.parts[0].endswith(".dist-info")]
    assert {path.parts[0] for path in files} == {"kiln"}
    assert {path.suffix for path in files} - {".pyc"} == {".py", ".pyi", ".typed", ".so"}
    libraries = {path.name for path in files if path.suffix == ".so"}
    assert libraries - {"libkiln_onnxruntime.so"} == {Path(kiln._core.__file__).name}


def test_it_links_no_opencl_libkiln_or_onnx():
    libraries = subprocess.check_output(["ldd", kiln._core.__file__], text=True)
    assert "libc.so" in libraries
    assert not any(name in libraries for name in ["libOpenCL", "libkiln", "onnx", "protobuf", "not found"])
