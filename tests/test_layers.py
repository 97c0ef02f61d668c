"""Imports and includes run one way, as docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
PACKAGE, KERNEL = SOURCE / "bagwood", SOURCE / "core"

# What each may use directly. It may also use whatever those may.
PACKAGES = {
    "data": ["limits", "checks", "exports"],
    "tables": ["data", "progress", "atomic_write"],
    "engine": ["data"],
    "tasks": ["engine"],
    "model": ["tasks"],
    "fitting": ["model", "progress"],
    "format": ["model", "atomic_write", "__version__"],
    "estimators": ["fitting", "format"],
    "interop": ["estimators"],
    "analysis": ["estimators", "theory"],
    "dask": ["estimators", "tables"],
    "plot": ["analysis"],
    "assessment": ["analysis", "tables"],
    "report": ["assessment", "plot"],
    "judging": ["report"],
    "cli": ["interop", "dask", "report"],
}
FOLDERS = {
    "base": [],
    "data": ["base"],
    "objective": ["data"],
    "split": ["objective"],
    "grow": ["split"],
    "boost": ["data"],
    "predict": ["data"],
    "analysis": ["predict"],
    "python": ["grow", "boost", "analysis"],
}


def allowed(table, name):
    return {name}.union(*(allowed(table, other) for other in table.get(name, ())))


def module_name(path):
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in PACKAGE.glob("*/**/*.py")}
TREES = {name: ast.parse(path.read_text("utf-8")) for name, path in MODULES.items()}


def imported(module):
    """The full names that a module imports from bagwood, for typing or in a function too."""
    package = module_name(MODULES[module].with_name("__init__.py"))
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name for name in names if name.startswith("bagwood."))


def package_of(name):
    return name.split(".")[1]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_imports_run_down_and_few_modules_see_the_kernel():
    for module in MODULES:
        own = package_of(module)
        sees_kernel = own == "engine" or module == "bagwood.data.columns"
        may = allowed(PACKAGES, own) | ({"_core"} if sees_kernel else set())
        assert set(map(package_of, imported(module))) <= may, module


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        module: {name if name in MODULES else name.rpartition(".")[0] for name in imported(module)}
        for module in MODULES
    }
    assert set(TopologicalSorter(graph).static_order()) >= MODULES.keys()  # or CycleError


def test_no_package_uses_the_private_names_of_another():
    defined = {package: set() for package in map(package_of, MODULES)}
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(getattr(node, "ctx", None), ast.Store) or hasattr(node, "body"):
                defined[package_of(module)] |= {
                    getattr(node, x, "") for x in ("name", "attr", "id")
                }
    for module, tree in TREES.items():
        own = package_of(module)
        for name in imported(module):
            if package_of(name) not in (own, "_core"):
                assert not any(map(is_private, name.split("."))), (module, name)
        foreign = set().union(*defined.values()) - defined[own]
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and is_private(node.attr):
                assert node.attr not in foreign, (module, node.attr)


@pytest.fixture(scope="module")
def includes():
    return {
        path.relative_to(KERNEL).as_posix(): re.findall(r'#include "(.+)"', path.read_text("utf-8"))
        for path in KERNEL.glob("*/**/*.[ch]pp")
    }


def test_includes_run_down(includes):
    assert {file.split("/")[0] for file in includes} == FOLDERS.keys()
    for file, others in includes.items():
        folders = {other.split("/")[0] for other in others}
        assert folders <= allowed(FOLDERS, file.split("/")[0]), file


def test_no_files_include_each_other_in_a_circle(includes):
    assert set(TopologicalSorter(includes).static_order()) == includes.keys()  # or CycleError
