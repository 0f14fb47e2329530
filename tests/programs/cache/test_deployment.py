import json
import os
import pty
import shutil
from pathlib import Path

import pytest

MAXIMUM = {"type": "reduce_max", "axis": 1, "dims": [4, 3], "dtype": "f32"}
NO_DRIVER = {"OCL_ICD_FILENAMES": "", "OCL_ICD_VENDORS": "/nonexistent"}


def write(name, *lines):
    Path(name).write_text(
        "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    )
    return name


def test_record_prewarm_export_and_run_without_compiling(app):
    for columns in (1, 2, 1):
        app.run(columns, KILN_RECORD="ops.jsonl", KILN_DEVICE="cpu")
    assert len(Path("ops.jsonl").read_text().splitlines()) == 2
    assert app.kiln("prewarm", "ops.jsonl")["compiled"] > 0
    assert app.kiln("cache", "export", "app.kiln")["binaries"] == 1

    Path("image").mkdir()
    Path("app.kiln").rename("image/app.kiln")
    Path("image").chmod(0o555)
    device = {
        "KILN_SYSTEM_CACHE": "image",
        "KILN_CACHE": "image/k.db",
        "KILN_NO_COMPILE": 1,
        "prefix": app.unprivileged,
    }
    assert app.hits(1, **device)
    assert app.hits(2, **device | {"KILN_CACHE": None, "HOME": None, "XDG_CACHE_HOME": None})
    assert "compiling is turned off" in app.finish(app.start_run(3, **device), 1)["stderr"]
    assert os.listdir("image") == ["app.kiln"]
    Path("image").chmod(0o755)


def test_recording_mends_a_cut_line_and_spares_other_files(app):
    Path("ops.jsonl").write_text(json.dumps(app.op(2)) + '\n{"type": "spl')
    app.run(1, KILN_RECORD="ops.jsonl")
    result = app.kiln("prewarm", "ops.jsonl", status=2)
    assert (result["descriptors"], result["missing"]) == (3, [2])
    assert "entry 2: invalid JSON at line 2" in result["stderr"]
    assert "other than JSON Lines" in app.run(KILN_RECORD=write("array.json", [MAXIMUM]))["stderr"]
    assert json.loads(Path("array.json").read_text()) == [MAXIMUM]
    assert "cannot record" in app.run(KILN_RECORD="absent/ops.jsonl")["stderr"]


def test_prewarm_goes_on_past_bad_entries(app):
    manifest = write("m.json", [app.op(1), {"type": "splat"}, 7, app.op(2), app.op(1)])
    result = app.kiln("prewarm", manifest, status=2)
    assert result["missing"] == [2, 3]
    assert "m.json: entry 2: " in result["stderr"]
    assert app.cached_columns() == [1, 2]
    assert "invalid JSON at line 2" in app.kiln("prewarm", write("cut.json", "[{}"), status=2)["stderr"]
    assert "no descriptors" in app.kiln("prewarm", write("empty.json", []), status=2)["stderr"]


@pytest.mark.parametrize(("fault", "cause"), [("refuse", "could not compile"), ("crash", "died")])
def test_an_op_that_breaks_the_compiler_costs_only_itself(app, fault, cause):
    manifest = write("m.jsonl", app.op(1), MAXIMUM, app.op(2))
    result = app.kiln("prewarm", manifest, status=1, FAULT_SOURCE=fault, FAULT_SOURCE_WITH="reduce_max_")
    assert result["missing"] == [2]
    assert cause in result["errors"][0]["error"]
    assert app.cached_columns() == [1, 2]


def test_an_interrupted_prewarm_resumes(app):
    manifest = write("m.jsonl", app.op(1), MAXIMUM)
    one_by_one = ["prewarm", manifest, "--jobs", 1, "--batch", 1]
    process = app.start(*one_by_one, FAULT_SOURCE="slow", FAULT_SOURCE_WITH="reduce_max_", KILN_LOG=1)
    while "reduce_max" not in process.stderr.readline():
        assert process.poll() is None
    process.terminate()
    process.communicate()
    assert app.kiln("prewarm", manifest, "--check", status=1)["missing"] == [2]
    assert app.kiln("prewarm", manifest)["compiled"] == 1


def test_prewarm_allocates_no_tensors_and_batches_ops(app):
    petabyte = MAXIMUM | {"dims": [1 << 24, 1 << 24]}
    result = app.kiln("prewarm", write("m.jsonl", petabyte, app.op(1), app.op(2)), "--jobs", 1)
    assert (result["missing"], result["stderr"]) == ([], "")
    assert app.kiln("cache", "stats")["binaries"] == 1
    assert app.hits(2)


def test_the_progress_bar_shows_on_a_terminal(app):
    ours, theirs = pty.openpty()
    app.finish(app.start("prewarm", app.manifest(1, 2), "--json", stderr=theirs, TERM="xterm"))
    assert b"] 2/2 ops" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_a_bundle_of_two_devices_is_checked_on_a_machine_with_neither(app):
    for name, columns in {"Alpha": (1, 2), "Beta": (1,)}.items():
        own = {"FAULT_NAME": name, "KILN_CACHE": f"{name}.db"}
        app.kiln("prewarm", app.manifest(*columns), **own)
        app.kiln("cache", "export", f"{name}.kiln", **own)
        write(f"{name}.json", app.kiln("devices", **own))
        app.kiln("cache", "import", f"{name}.kiln", **NO_DRIVER)
    assert app.kiln("cache", "export", "both.kiln", **NO_DRIVER)["devices"] == 2
    app.kiln("cache", "export", "again.kiln", KILN_CACHE="none.db", KILN_SYSTEM_CACHE="both.kiln")
    assert Path("again.kiln").read_bytes() == Path("both.kiln").read_bytes()
    assert Path("both.kiln").stat().st_size < app.cache.stat().st_size

    check = ["prewarm", app.manifest(1, 2), "--check", "--fingerprint"]
    assert app.kiln(*check, "Alpha.json", "--bundle", "both.kiln", **NO_DRIVER)["device"] == "Alpha"
    assert app.kiln(*check, "Beta.json", "--bundle", "both.kiln", status=1, **NO_DRIVER)["missing"] == [2]
    assert app.kiln(*check, "Alpha.json", "--bundle", "Beta.kiln", status=1)["missing"] == [1, 2]
    write("fleet.json", [*(json.loads(Path(f"{name}.json").read_text())[0] for name in ("Alpha", "Beta"))])
    assert "choose one" in app.kiln(*check, "fleet.json", status=2)["stderr"]
    app.kiln(*check, "fleet.json", "--device", "opencl:alpha")
    assert "kiln devices --json" in app.kiln(*check, "ops.jsonl", status=2)["stderr"]
    assert app.hits(FAULT_NAME="Beta", KILN_CACHE="none.db", KILN_SYSTEM_CACHE="Alpha.kiln:both.kiln")


def test_export_chooses_and_replaces_only_bundles(app):
    assert "nothing to export" in app.kiln("cache", "export", "app.kiln", status=1)["stderr"]
    app.kiln("prewarm", app.manifest(1))
    app.run(2)
    for choice, columns in [([], [1, 2]), (["--pinned"], [1]), (["--manifest", app.manifest(2)], [2])]:
        app.kiln("cache", "export", "app.kiln", *choice)
        assert app.cached_columns("app.kiln") == columns
    assert (
        "entry 1"
        in app.kiln("cache", "export", "app.kiln", "--manifest", app.manifest(3), status=1)["stderr"]
    )
    assert "not a bundle" in app.kiln("cache", "export", app.cache, status=2)["stderr"]
    assert "it is a cache" in app.kiln("cache", "import", app.cache, status=2)["stderr"]
    assert app.cached_columns() == [1, 2]


def test_a_damaged_bundle_costs_a_compile_and_is_reported(app):
    app.run(1)
    app.run(2)
    app.kiln("cache", "export", "app.kiln")
    Path("cut.kiln").write_bytes(Path("app.kiln").read_bytes()[:3000])
    app.sql("UPDATE blobs SET bytes = substr(bytes, 2) WHERE rowid = 1", "app.kiln")
    assert len(app.kiln("cache", "verify", "app.kiln", status=1)["faults"]) == 1
    result = app.kiln("cache", "import", "app.kiln", status=1, KILN_CACHE="merged.db")
    assert (result["plans"], result["damaged"]) == (1, 1)
    for bundle in ("cut.kiln", "absent.kiln"):
        assert bundle in app.run(KILN_SYSTEM_CACHE=bundle, KILN_CACHE=f"{bundle}.db")["stderr"]
        app.kiln("cache", "import", bundle, status=2)


def test_after_a_driver_update(app):
    app.kiln("prewarm", app.manifest(1), FAULT_DRIVER="1.0")
    app.run(2, FAULT_DRIVER="1.0")
    app.environment["FAULT_DRIVER"] = "2.0"
    (reason,) = app.kiln("cache", "explain", app.manifest(1))["reasons"]
    assert (reason["part"], reason["stored"], reason["wanted"]) == ("driver", "1.0", "2.0")
    assert app.kiln("prewarm", "--from-cache")["descriptors"] == 2
    assert app.hits(1, KILN_NO_COMPILE=1)
    assert app.hits(2, KILN_NO_COMPILE=1)
    pinned = [row for row in app.kiln("cache", "list") if row["pinned"]]
    assert [(row["device"]["driver"], row["descriptor"]["sizes"][0]) for row in pinned] == [("2.0", 1)]
    assert app.kiln("cache", "prune", "--stale", status=1, **NO_DRIVER)
    assert app.kiln("cache", "prune", "--stale")["removed"] == 2
    assert app.hits(1)


def test_explain_names_what_differs(app):
    def reasons(op, **options):
        return [
            reason["message"]
            for reason in app.kiln("cache", "explain", write("op.json", op), **options)["reasons"]
        ]

    assert "never been compiled" in reasons(app.op(1))[0]
    app.run(1)
    assert app.kiln("cache", "explain", app.manifest(1))["hit"]
    assert "the descriptor's inputs[0].dims differs: [4,6] is stored, and [5,6] is wanted" in reasons(
        app.op(1) | {"dims": [5, 6]}
    )
    assert reasons(app.op(1), FAULT_NAME="Other")[0].startswith("the device differs")
    app.sql("DELETE FROM blobs")
    assert "binary is missing" in reasons(app.op(1))[0]
    app.sql("UPDATE plans SET plan = ''")
    assert "fails its checksum" in reasons(app.op(1))[0]


def test_the_cap_evicts_the_least_recently_used_and_spares_pins(app):
    app.kiln("prewarm", app.manifest(1))
    for columns in (2, 3, 4, 2):
        app.run(columns)
    size = app.cache.stat().st_size
    app.run(5, KILN_CACHE_MAX_SIZE=size)
    assert app.cache.stat().st_size <= size
    assert {1, 2, 5} <= set(app.cached_columns()) <= {1, 2, 4, 5}
    assert app.kiln("cache", "prune", "--older-than", 1)["removed"] == 0
    assert app.kiln("cache", "prune", "--max-size", 0)["freed_bytes"] > 0
    assert app.cached_columns() == [1]
    assert "past its cap" in app.kiln("prewarm", app.manifest(2), "--max-size", "1K")["stderr"]
    assert app.kiln("cache", "prune", "--unpin", "--older-than", 0)["plans"] == 0


def test_prewarming_pins_what_was_already_there(app):
    app.run()
    result = app.kiln("prewarm", app.manifest(1), status=1, FAULT_FULL_AT_WRITE=1)
    assert "could not be pinned" in result["errors"][0]["error"]
    assert app.kiln("prewarm", app.manifest(1))["compiled"] == 0
    assert app.kiln("cache", "stats")["pinned"] == 1


def test_verify_prune_and_clear(app):
    app.kiln("prewarm", app.manifest(1, 2), "--batch", 1)
    app.sql("UPDATE blobs SET bytes = substr(bytes, 2) WHERE rowid = 1")
    assert not app.kiln("cache", "verify", status=1)["sound"]
    assert app.kiln("cache", "prune")["plans"] == 1
    assert app.kiln("cache", "verify")["sound"]
    assert app.kiln("cache", "clear")["removed"] == 1
    assert app.kiln("cache", "stats")["binaries"] == 0
    app.cache.write_bytes(app.cache.read_bytes()[:5000])
    assert not app.kiln("cache", "verify", status=1)["sound"]
    app.kiln("cache", "clear")
    assert not list(Path().glob("*.db")) + list(Path().glob("*.damaged"))


@pytest.mark.parametrize(
    ("text", "size"),
    [("4096", 4096), ("2k", 2048), ("1.5 GiB", 3 << 29), ("3MB", 3_000_000), ("unlimited", None)],
)
def test_sizes(app, text, size):
    assert app.kiln("cache", "stats", "--max-size", text)["max_bytes"] == size
    assert app.kiln("cache", "stats", KILN_CACHE_MAX_SIZE=text)["max_bytes"] == size


@pytest.mark.parametrize("text", ["-1", "big", "1,5G", "5 bits", "nan", "1e3", "99999999T"])
def test_bad_settings_are_named(app, text):
    for variable in ("KILN_CACHE_MAX_SIZE", "KILN_NO_COMPILE"):
        assert variable in app.kiln("cache", "stats", status=2, **{variable: text})["stderr"]


@pytest.mark.parametrize(
    ("name", "variable"), [("kernels.db", "KILN_CACHE"), ("app.kiln", "KILN_SYSTEM_CACHE")]
)
def test_files_of_format_1_open_and_rebuild(app, name, variable):
    shutil.copyfile(app.fixtures / name, "old")
    assert app.kiln("cache", "verify", "old")["sound"]
    assert app.cached_columns("old") == [1, 2]
    assert app.kiln("cache", "export", "copy.kiln", **{variable: "old"})["plans"] == 2
    app.environment |= {variable: "old", "FAULT_NAME": "Example GPU"}
    export = ("cache", "export", "new.kiln", "--manifest", app.manifest(1))
    assert "for this version of Kiln" in app.kiln(*export, status=1)["stderr"]
    assert app.kiln("prewarm", "--from-cache")["compiled"] > 0
    app.kiln(*export)
    assert app.hits(1, KILN_NO_COMPILE=1) and app.hits(2, KILN_NO_COMPILE=1)
    pins = {
        (row["descriptor"]["sizes"][0], "chip" in row["device"])
        for row in app.kiln("cache", "list")
        if row["pinned"]
    }
    assert pins == ({(1, True)} if name == "kernels.db" else {(1, True), (2, True)})
