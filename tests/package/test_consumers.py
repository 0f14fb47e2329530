"""Small programs outside the tree, built against Kiln in each way that it offers."""

import os

import pytest

LANGUAGES = {"app.cpp": ("c++", "-std=c++20", "CXX"), "app.c": ("cc", "-std=c99", "C")}


@pytest.fixture
def check(installed, version):
    def run(program, is_shared, device="opencl:0", **environment):
        assert ("libkiln.so.0" in installed.needed(program)) == is_shared
        output = installed.run(installed.folder / program, KILN_DEVICE=device, **environment)
        assert output.splitlines() == [version, device, "-3", "5", "6", "no row 7"]

    return run


@pytest.mark.parametrize("source", LANGUAGES)
def test_pkg_config(installed, check, source):
    compiler, standard, _ = LANGUAGES[source]
    # Nothing but Kiln's own files, as a user has no headers of its dependencies.
    alone = {"PKG_CONFIG_LIBDIR": os.devnull}
    flags = installed.run("pkg-config", "--cflags", "kiln", **alone).split()
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wsign-conversion", "-Wshadow", "-Werror"]
    installed.run(compiler, standard, *warnings, *flags, "-c", source)
    for package in ["kiln", "kiln-static"]:
        libraries = installed.run("pkg-config", "--libs", package, **alone).split()
        installed.run(compiler, "app.o", *libraries, "-o", package)
    check("kiln", is_shared=True, LD_LIBRARY_PATH=str(installed.libraries))
    check("kiln-static", is_shared=False)


def cmake(installed, source, wanted):
    settings = {
        "CMAKE_PREFIX_PATH": installed.prefix,
        "LANGUAGE": LANGUAGES[source][2],
        "SOURCE": source,
        "WANTED": wanted,
    }
    return ["cmake", "-S.", "-Bbuild", "-GNinja", *(f"-D{name}={value}" for name, value in settings.items())]


@pytest.mark.parametrize("source", LANGUAGES)
def test_cmake(installed, check, version, source):
    installed.run(*cmake(installed, source, "0.1"))
    installed.run("cmake", "--build", "build")
    check("build/app-shared", is_shared=True)
    check("build/app-static", is_shared=False)
    installed.run("cmake", "--install", "build", "--prefix", "shipped")
    check("shipped/bin/app-shared", is_shared=True, LD_LIBRARY_PATH="shipped/lib")
    for program in ["older-c", "older-c_static"] if source == "app.cpp" else []:
        assert installed.run(installed.folder / "build" / program).split() == [version, "201103"]


@pytest.mark.parametrize("wanted", ["99", "0.0.1...<0.1"])
def test_cmake_refuses_a_version_that_was_not_asked_for(installed, version, wanted):
    process = installed.attempt(*cmake(installed, "app.c", wanted))
    assert process.returncode != 0
    assert f"version: {version}" in process.stderr


def test_meson_finds_the_installation(installed, check):
    installed.run("meson", "setup", "build")
    installed.run("ninja", "-C", "build")
    check("build/app", is_shared=True)


def test_meson_subproject(installed, check, checkout):
    (installed.folder / "subprojects").mkdir()
    (installed.folder / "subprojects/kiln").symlink_to(checkout)
    # Meson's defaults compile each file by itself, which takes minutes.
    is_whole = os.environ.get("KILN_TEST_WHOLE_SUBPROJECT") == "1"
    quick = ["-Dkiln:opencl=disabled", "-Dkiln:default_library=static", "-Dunity=on", "-Dunity_size=100"]
    options = [] if is_whole else [*quick, "-Dbuildtype=plain"]
    installed.run("meson", "setup", "build", "--force-fallback-for=kiln", *options)
    installed.run("ninja", "-C", "build")
    check("build/app", is_shared=is_whole, device="opencl:0" if is_whole else "cpu")
    assert not {"tools", "tests"} & set(os.listdir(installed.folder / "build/subprojects/kiln"))
