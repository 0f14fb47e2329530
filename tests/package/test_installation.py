"""What `meson install` gives."""

import json
import re

import numpy as np


def exported(installed):
    lines = installed.run("nm", "-DC", "--defined-only", installed.libraries / "libkiln.so").splitlines()
    return {line.split(maxsplit=2)[2] for line in lines}


def declarations(installed):
    text = "\n".join(header.read_text() for header in (installed.prefix / "include/kiln").iterdir())
    return re.sub(r"//.*|(?s:/\*.*?\*/)", "", text)


def test_the_shared_library_is_versioned(installed, version):
    assert (installed.libraries / "libkiln.so").resolve().name == f"libkiln.so.{version}"
    assert "soname: [libkiln.so.0]" in installed.run("readelf", "-d", installed.libraries / "libkiln.so.0")


def test_only_the_public_api_is_exported(installed):
    words = set(re.findall(r"\w+", declarations(installed))) - {"detail"}
    symbols = {
        symbol for symbol in exported(installed) if "built_with_the_same_standard_library" not in symbol
    }
    assert "kiln::devices()" in symbols
    for symbol in symbols:
        name = re.sub(r"^(typeinfo|typeinfo name|vtable) for |\[abi:\w+\]|\(.*", "", symbol)
        assert re.match(r"kiln(::|_)", name) and set(re.findall(r"\w+", name)) <= words, symbol


def test_every_free_function_is_exported(installed):
    # Members are marked with their class. A declaration at the start of a line needs its own mark.
    functions = set(
        re.findall(r"^(?!typedef|using|inline)\w[^(){};=\n]*?[ *&](\w+)\(", declarations(installed), re.M)
    )
    assert {"parse_dtype", "gather", "version"} <= functions
    assert functions <= {
        re.search(r"(\w+)(\[abi:\w+\])?(\(|$)|$", symbol)[1] for symbol in exported(installed)
    }


def test_an_application_pulls_in_no_compiler_protobuf_server_or_opencl(installed):
    needed = {name.split(".so")[0] for name in installed.needed(installed.libraries / "libkiln.so")}
    runtime = {"libc", "libm", "libdl", "libpthread", "libgcc_s", "libstdc++"}
    own = {name for name in needed - runtime if not name.startswith("ld-linux")}
    assert own == {"libfmt", "libsqlite3", "libxxhash", "libzstd"}


def test_each_header_compiles_by_itself(installed):
    headers = sorted((installed.prefix / "include/kiln").iterdir())
    assert len(headers) > 10
    for header in headers:
        (installed.folder / f"{header.stem}.cpp").write_text(f"#include <kiln/{header.name}>\n")
    sources = [f"{header.stem}.cpp" for header in headers]
    installed.run("c++", "-std=c++20", "-fsyntax-only", f"-I{installed.prefix}/include", *sources)


def test_everything_gives_one_version(installed, version):
    assert installed.run("kiln", "--version") == f"kiln {version}\n"
    assert installed.run("gen-kernel", "--version") == f"gen-kernel {version}\n"
    assert installed.run("pkg-config", "--modversion", "kiln") == f"{version}\n"
    assert ".".join(re.findall(r"KILN_VERSION_\w+ (\d+)", declarations(installed))) == version


def test_no_file_names_the_checkout(installed, checkout):
    files = [path for path in installed.prefix.rglob("*") if path.is_file()]
    assert [path for path in files if bytes(checkout) + b"/" in path.read_bytes()] == []


def test_the_programs_run_from_where_they_are(installed):
    assert "__kernel" in installed.run("gen-kernel", *"reduce_max --axis 1 --dims 4x64 --dtype f32".split())

    np.save(installed.folder / "x.npy", np.float32([1, -2, 3]))
    report = installed.run("kiln", *"run m.onnx --input x.npy --output y.npy --json".split())
    assert json.loads(report)["launches"] == 1
    assert np.load(installed.folder / "y.npy").tolist() == [-1, 2, -3]
