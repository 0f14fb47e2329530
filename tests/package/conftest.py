import os
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest

CHECKOUT = Path(__file__).parents[2]


class Installation:
    """What `meson install` gave, moved away from its prefix, with a scratch folder to use it from."""

    def __init__(self, prefix, folder):
        self.prefix = prefix
        self.folder = folder
        self.libraries = next(prefix.rglob("libkiln.a")).parent
        self.environment = {
            "PATH": f"{prefix / 'bin'}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(self.libraries / "pkgconfig"),
            "KILN_CACHE": str(prefix.parent / "kernels.db"),
            "KILN_DEVICE": "opencl",
        }

    def attempt(self, *command, **environment):
        return subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=os.environ | self.environment | environment,
            capture_output=True,
            text=True,
            timeout=1200,
        )

    def run(self, *command, **environment):
        process = self.attempt(*command, **environment)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    def needed(self, file):
        lines = self.run("readelf", "--dynamic", file).splitlines()
        return {line.split("[")[1].rstrip("]") for line in lines if "(NEEDED)" in line}


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    root = tmp_path_factory.mktemp("installed")
    command = ["meson", "install", "-C", CHECKOUT / "build", "--no-rebuild", "--destdir", root / "staged"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return next(root.rglob("bin/kiln")).parents[1].rename(root / "moved")


@pytest.fixture
def installed(prefix, tmp_path):
    shutil.copytree(Path(__file__).parent / "consumer", tmp_path, dirs_exist_ok=True)
    text = '<ir_version: 8, opset_import: ["": 17]> negate (float[3] x) => (float[3] y) { y = Neg (x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    return Installation(prefix, tmp_path)


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT


@pytest.fixture(scope="session")
def version():
    """As the root meson.build has it."""
    return (CHECKOUT / "meson.build").read_text().split("version: '")[1].split("'")[0]
