"""Imports run one way, as docs/architecture.md says."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import bagwood

PACKAGE = Path(bagwood.__file__).parent
LAYERS = [  # each may import those before it
    {"limits", "progress", "theory", "__version__", "_core"},
    {"format"},
    {"storage", "data"},
    {"engine"},
    {"estimators"},
    {"analysis", "io", "dask"},
    {"plot"},
    {"cli"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def imported(path):
    """The parts of bagwood that a module imports."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("bagwood."))


def test_imports_run_down_and_only_the_engine_sees_the_kernel():
    for path in PACKAGE.glob("*/**/*.py"):
        own = path.relative_to(PACKAGE).parts[0]
        for other in set(imported(path)) - {own}:
            assert HEIGHT[other] < HEIGHT[own], (path, other)
            assert other != "_core" or own == "engine", path
