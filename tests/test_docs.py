"""The manual's examples run, its links lead somewhere, and the public names are documented."""

import inspect
import re
from pathlib import Path

import pytest
from support import run_python

import bagwood

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_public_names_have_docstrings():
    modules = [bagwood, bagwood.theory, bagwood.plot, bagwood.dask]
    for thing in [getattr(module, name) for module in modules for name in module.__all__]:
        assert "Parameters\n----------" in inspect.getdoc(thing), thing
        for name, method in inspect.getmembers(thing, inspect.isfunction):
            assert name[0] == "_" or inspect.getdoc(method), (thing, name)


def test_fitting_loads_no_optional_library():
    loaded = run_python("""
        import sys, bagwood
        bagwood.RandomForestClassifier(2).fit([[0], [1]], [0, 1])
        print(*sys.modules)
    """)
    assert not {"typer", "matplotlib", "jinja2", "dask", "onnx", "polars"} & set(loaded.split())
