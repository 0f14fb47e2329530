import os
import subprocess
import sys
import textwrap
from pathlib import Path

import kiln
import pytest
from environment import own_environment  # noqa: F401


@pytest.fixture(scope="session")
def cpu():
    return kiln.Runtime("cpu")


@pytest.fixture(scope="session")
def opencl():
    return kiln.Runtime("opencl")


@pytest.fixture(params=["cpu", "opencl"])
def runtime(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def python():
    """Runs a script in a process of its own, which must end cleanly, and gives what it printed."""

    def run(script, **environment):
        source = "import kiln, numpy as np\n" + textwrap.dedent(script)
        done = subprocess.run(
            [sys.executable, "-c", source],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return run


@pytest.fixture
def kiln_program():
    program = Path(__file__).parents[2] / "build/tools/kiln"
    return lambda *arguments: subprocess.check_output([program, *arguments], text=True)
