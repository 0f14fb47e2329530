"""A command that copies or lists entries does so for all of them, or it fails."""

import os
import signal
from pathlib import Path

import pytest
from servers import wait_until


def start_loading(app, command):
    """Returns the process, and the id of the one that waits in the driver with a marked binary."""
    if command == "run":
        process = app.start_run(FAULT_BINARY="wait")
    else:
        process = app.start(command, app.manifest(1), FAULT_BINARY="wait")
    note = Path("loading")
    return process, int(wait_until(lambda: note.exists() and note.read_text()))


@pytest.mark.parametrize(
    ("command", "number", "reaches_worker"),
    [
        ("prewarm", signal.SIGINT, True),
        ("prewarm", signal.SIGTERM, False),
        ("prewarm", signal.SIGKILL, False),
        ("selftest", signal.SIGTERM, False),
        ("run", signal.SIGTERM, False),
    ],
)
def test_an_interrupt_during_a_load_is_no_crash_of_the_binary(app, command, number, reaches_worker):
    app.kiln("prewarm", app.manifest(1))
    process, loader = start_loading(app, command)
    if reaches_worker:
        process.send_signal(signal.SIGSTOP)
        os.kill(loader, number)
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    process.communicate(timeout=60)
    assert process.returncode != 0
    assert app.hits(1)


def test_a_binary_whose_loader_was_killed_is_tried_again_and_exported(app):
    app.kiln("prewarm", app.manifest(1, 2), "--batch", 1)
    app.start_run(FAULT_BINARY="crash").wait()
    for fault, cause in [("crash", "Killed"), ("reject", "the driver rejects it")]:
        error = app.kiln("cache", "export", "app.kiln", status=1, FAULT_BINARY=fault)["stderr"]
        assert f"it fails again ({cause})" in error and not Path("app.kiln").exists()
    elsewhere = app.kiln("cache", "export", "app.kiln", FAULT_NAME="Other")
    assert elsewhere["plans"] == 2 and "not here to try it again" in elsewhere["stderr"]
    assert app.kiln("cache", "export", "app.kiln")["stderr"] == ""
    assert app.cached_columns("app.kiln") == [1, 2]
    assert app.hits(1)


DAMAGE = {
    "binary": "UPDATE blobs SET bytes = substr(bytes, 2) WHERE key = (SELECT blob_key FROM plans WHERE {})",
    "lost binary": "DELETE FROM blobs WHERE key = (SELECT blob_key FROM plans WHERE {})",
    "plan": "UPDATE plans SET plan = '' WHERE {}",
    "descriptor": "UPDATE plans SET descriptor = '' WHERE {}",
}


@pytest.mark.parametrize("part", DAMAGE)
def test_damage_fails_what_it_would_cut_short(app, fleet, part):
    app.kiln("prewarm", app.manifest(1, 2), "--batch", 1)
    app.kiln("cache", "export", "app.kiln")
    whole = Path("app.kiln").read_bytes()
    app.sql(DAMAGE[part].format("descriptor LIKE '%[1,5]%'"))
    assert "plans lost: 1" in app.kiln("cache", "export", "app.kiln", status=1)["stderr"]
    assert Path("app.kiln").read_bytes() == whole
    assert "plans lost: 1" in fleet.push(fleet.nginx().url, status=1, KILN_CACHE=app.cache)["stderr"]
    if "binary" not in part:
        assert len(app.kiln("cache", "list", status=1)) == 1

    # Nobody can tell which op a damaged descriptor was.
    status = 1 if part == "descriptor" else 0
    app.kiln("cache", "export", "other.kiln", "--manifest", app.manifest(2), status=status)
    assert app.kiln("cache", "export", "other.kiln", KILN_SYSTEM_CACHE="app.kiln")["plans"] == 2
    assert len(app.kiln("prewarm", "--from-cache", status=status)["errors"]) == status
    app.kiln("cache", "prune")
    assert app.kiln("cache", "export", "app.kiln")["plans"] == 2 - status
