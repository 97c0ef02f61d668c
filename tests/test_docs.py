"""The manual's examples run, its links lead somewhere, and the public names are documented."""

import inspect
import re
import runpy
from functools import cached_property
from pathlib import Path

import pytest
from support import run_python

import bagwood
import bagwood.cli
from bagwood.analysis.compare import Comparison, ModelScores
from bagwood.analysis.dependence import PartialDependence
from bagwood.analysis.diversity import Diversity
from bagwood.analysis.importance import Importance
from bagwood.analysis.neighbors import Neighbors
from bagwood.analysis.shap import ShapInteractionValues, ShapValues
from bagwood.estimators.structure import TreeStructure

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_are_short(page):
    assert len(page.read_text("utf-8").splitlines()) <= 200


MODULES = [bagwood, bagwood.theory, bagwood.plot, bagwood.dask, bagwood.cli]
PUBLIC = [getattr(module, name) for module in MODULES for name in module.__all__]
RESULTS = [Comparison, ModelScores, Diversity, Importance, Neighbors, ShapValues, TreeStructure]
RESULTS += [PartialDependence, ShapInteractionValues]


def section(thing, title):
    """The names that one section of a NumPy-style docstring describes, or None if it is absent."""
    found = re.search(rf"(?ms)^(?:{title})\n-+\n(.*?)(?=\n\n|\Z)", inspect.getdoc(thing) or "")
    return found and set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\S[^:\n]*", found[1]))))


def check_docstring(function):
    """A summary is enough for a method that takes nothing."""
    signature = inspect.signature(function)
    assert inspect.getdoc(function), function
    if names := set(signature.parameters) - {"self"}:
        assert section(function, "Parameters") == names, function
        if signature.return_annotation not in (None, "None"):
            assert section(function, "Returns|Yields"), function


@pytest.mark.parametrize("thing", PUBLIC + RESULTS, ids=lambda thing: thing.__name__)
def test_public_names_have_numpy_style_docstrings(thing):
    if thing in PUBLIC:
        check_docstring(thing)
    if not inspect.isclass(thing):
        return
    attributes = section(thing, "Attributes")
    assert attributes
    for name, member in inspect.getmembers(thing):
        if name.startswith("_"):
            continue
        if inspect.isfunction(member) and member.__module__.startswith("bagwood"):
            check_docstring(member)
        elif isinstance(member, property | cached_property):
            assert member.__doc__ or name in attributes, name


def test_the_api_reference_has_every_public_name_and_result():
    sections = runpy.run_path(ROOT / "docs/site/api_reference.py")["contents"]()
    assert {thing for part in sections.values() for thing in part.values()} >= {*PUBLIC, *RESULTS}


def test_fitting_loads_no_optional_library():
    loaded = run_python("""
        import sys, bagwood
        bagwood.RandomForestClassifier(2).fit([[0], [1]], [0, 1])
        print(*sys.modules)
    """)
    assert not {"typer", "matplotlib", "jinja2", "dask", "onnx", "polars"} & set(loaded.split())
