"""The names, the docstrings and the stub."""

import ast
import inspect
import re
from pathlib import Path

import kiln

PACKAGE = Path(kiln.__file__).parent
SOURCE = Path(__file__).parents[2] / "runtime/bindings/python/kiln"


def test_the_version_is_the_librarys(kiln_program):
    assert kiln.__version__ in kiln_program("--version").split()


def test_the_built_package_has_every_source_file():
    def files(folder):
        return {
            path.relative_to(folder) for path in folder.rglob("*") if path.suffix in (".py", ".pyi", ".typed")
        }

    assert files(PACKAGE) == files(SOURCE) | {Path("_op_functions.py")}


def test_whatever_is_public_has_a_docstring():
    assert {name for name in vars(kiln) if not name.startswith("_")} == set(kiln.__all__)
    for name in kiln.__all__:
        item = getattr(kiln, name)
        assert item.__doc__, name
        for member, value in vars(item).items():
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                assert value.__doc__, f"{name}.{member}"


def test_the_stub_has_the_modules_names():
    def names(namespace):
        return {name for name in namespace if not name.startswith("__")}

    def declared(body):
        return {
            getattr(node, "name", None) or node.target.id: node
            for node in body
            if not isinstance(node, ast.Import | ast.ImportFrom)
        }

    stub = declared(ast.parse((PACKAGE / "_core.pyi").read_text()).body)
    assert set(stub) == names(vars(kiln._core))
    for name, node in stub.items():
        real = getattr(kiln._core, name)
        if isinstance(node, ast.FunctionDef):
            assert len(node.args.posonlyargs) == arity(real), name
        elif isinstance(node, ast.ClassDef):
            members = declared(node.body)
            assert names(members) == names(vars(real)), name
            for member, method in members.items():
                if not method.decorator_list:
                    count = len(method.args.posonlyargs + method.args.args)
                    assert count == arity(getattr(real, member)), f"{name}.{member}"


def arity(function):
    """From the signature that nanobind writes, whose types are not all valid Python."""
    signature = function.__nb_signature__[0][0]
    return len(re.findall(r"[( ](self|arg\d*)[:,)]", signature))
