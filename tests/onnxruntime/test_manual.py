"""The examples in docs/onnxruntime.md."""

import os
import re
import subprocess
from pathlib import Path

import kiln.onnxruntime
import onnx
import pytest
from provider_sessions import dense, in_own_process

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def model(folder):
    onnx.save(dense(), "model.onnx")


def examples(language):
    return "".join(
        re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/onnxruntime.md").read_text(), re.DOTALL)
    )


def test_python():
    done = in_own_process(examples("python") + "assert_runs(session, dense(), X)", KILN_DEVICE="opencl")
    assert (done.returncode, done.stderr) == (0, "")


def test_cpp():
    prefix, library = ROOT / "build-onnxruntime", kiln.onnxruntime.library_path()
    Path("main.cpp").write_text(examples("cpp").replace(library.name, str(library)))
    flags = [f"-I{prefix}/include/onnxruntime/core/session", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    subprocess.run(["c++", "-std=c++17", "main.cpp", *flags, "-lonnxruntime"], check=True)
    done = subprocess.run(
        "./a.out", capture_output=True, text=True, env=os.environ | {"KILN_LOG": "1", "KILN_CACHE": "new.db"}
    )
    assert done.returncode == 0 and "kiln: compiled" in done.stderr and '"f16"' in done.stderr
