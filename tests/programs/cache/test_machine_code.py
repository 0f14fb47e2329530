"""A driver whose binaries are PTX has its machine code stored, where that loads."""

from pathlib import Path

import pytest


@pytest.fixture
def with_assembler(app):
    Path("libnvidia-ptxjitcompiler.so.1").symlink_to(app.environment["LD_PRELOAD"])
    app.environment["LD_LIBRARY_PATH"] = str(Path.cwd())


def loaded_by_a_hit(app, fault):
    assert app.run(FAULT_PTX=fault)["stderr"] == ""
    assert app.hits(FAULT_PTX=fault, FAULT_LOADS="loads.txt")
    return Path("loads.txt").read_text().split()


def test_machine_code_is_stored(app, with_assembler):
    assert loaded_by_a_hit(app, "fine") == ["code"]


@pytest.mark.parametrize("fault", ["fail_assembly", "reject_code", "fail_launch"])
def test_ptx_stays_where_machine_code_fails(app, with_assembler, fault):
    assert loaded_by_a_hit(app, fault) == ["ptx"]


def test_ptx_stays_without_an_assembler(app):
    assert loaded_by_a_hit(app, "fine") == ["ptx"]
    assert app.hits(FAULT_PTX="fine")
