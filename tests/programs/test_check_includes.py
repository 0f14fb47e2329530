"""The linter's check of include directions can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "tools/check_includes.py"
HEADERS = [
    "cache/store.h",
    "generator/generate.h",
    "generator/emit/text.h",
    "generator/include/kiln/types.h",
    "runtime/core/backend.h",
    "runtime/include/kiln/plan.h",
    "tools/common/npy.h",
]


def check(root, file, include):
    for name, text in {**dict.fromkeys(HEADERS, ""), file: f"// A file.\n#include {include}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "include", "cause"),
    [
        ("generator/a.cpp", '"cache/store.h"', "generator/ may not use cache/store.h"),
        ("generator/a.cpp", "<kiln/plan.h>", "generator/ may not use runtime/include"),
        ("generator/a.cpp", "<CL/cl.h>", "only runtime/opencl/"),
        ("generator/ir/a.cpp", '"generator/emit/text.h"', "generator/ir/ may not use generator/emit"),
        ("generator/ir/a.cpp", '"generator/generate.h"', "generator/ir/ may not use"),
        ("cache/a.h", "<kiln/types.h>", "cache/ may not use generator/include"),
        ("cache/a.h", '"../runtime/backend.h"', "named from the root"),
        ("runtime/a.cpp", '"tools/common/npy.h"', "runtime/ may not use tools"),
        ("runtime/a.cpp", "<sqlite3.h>", "only cache/"),
        ("runtime/bindings/python/a.cpp", '"runtime/core/backend.h"', "runtime/bindings/python/ may not use"),
        ("runtime/include/kiln/a.h", '"generator/generate.h"', "runtime/include/ may not use"),
        ("runtime/include/kiln/a.h", "<fmt/format.h>", "only the standard library"),
        ("tools/cli/a.cpp", "<clang-c/Index.h>", "only tools/gen_kernel/"),
    ],
)
def test_an_include_against_the_direction_is_refused(tmp_path, file, include, cause):
    process = check(tmp_path, file, include)
    assert process.returncode == 1
    assert process.stderr.startswith(f"{file}:2: ") and cause in process.stderr


def test_an_include_along_the_direction_passes(tmp_path):
    process = check(tmp_path, "runtime/a.cpp", '"cache/store.h"')
    assert (process.returncode, process.stderr) == (0, "")
