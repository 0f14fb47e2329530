"""Keeps the user's settings and cache out of the tests of the Python package."""

import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("KILN_")]:
            patch.delenv(name)
        patch.setenv("KILN_CACHE", str(tmp_path_factory.mktemp("cache") / "kernels.db"))
        yield
