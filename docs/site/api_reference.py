"""The pages of the API reference: one for each public name, and for each class of result."""

import inspect
import re
import shutil
from functools import cached_property
from importlib import import_module

MODULES = ["bagwood", "bagwood.theory", "bagwood.plot", "bagwood.dask", "bagwood.cli"]
INHERITED = (
    "Estimators also have the methods that they inherit from scikit-learn: `get_params` and "
    "`set_params`, and where they apply `score`, `fit_predict` and `fit_transform`.\n"
)


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "bagwood"


def functions(thing):
    """{name: function} for a function, or for the public methods and properties that we wrote."""
    if not inspect.isclass(thing):
        return {thing.__name__: thing}
    found = {}
    for name, member in inspect.getmembers(thing):
        if isinstance(member, property | cached_property):
            member = member.fget if isinstance(member, property) else member.func
        if not name.startswith("_") and inspect.isfunction(member) and is_ours(member):
            found[name] = inspect.unwrap(member)
    return found


def results(thing):
    """The documented classes that its functions are annotated to return."""
    for function in functions(thing).values():
        names = function.__globals__
        returned = function.__annotations__.get("return")
        for kind in [returned, *map(names.get, re.findall(r"\w+", str(returned)))]:
            if inspect.isclass(kind) and is_ours(kind) and "Attributes\n" in (kind.__doc__ or ""):
                yield kind


def contents():
    """{section: {importable name: function or class}}."""
    sections = {}
    for module in map(import_module, MODULES):
        names = module.__all__
        sections[module.__name__] = {f"{module.__name__}.{n}": getattr(module, n) for n in names}
    things = [thing for section in sections.values() for thing in section.values()]
    sections["Results"] = {}
    for thing in things:  # which grows, since a result may return another
        for kind in results(thing):
            if kind not in things:
                things.append(kind)
                sections["Results"][f"{kind.__module__}.{kind.__name__}"] = kind
    return sections


def heading(title, rule):
    return f"{title}\n{rule * len(title)}\n"


def page(name, path, thing):
    title = heading(name.removeprefix("bagwood."), "=")
    if not inspect.isclass(thing):
        return f"{title}\n.. autofunction:: {path}\n"
    members = [member for member in functions(thing) if getattr(thing, member).__doc__]
    listed = f"   :members: {', '.join(members)}\n" if members else ""
    return f"{title}\n.. autoclass:: {path}\n{listed}"


def write(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    index = [heading("API reference", "="), INHERITED]
    for section, things in contents().items():
        index += [heading(section, "-"), ".. toctree::\n   :titlesonly:\n"]
        for path, thing in things.items():
            name = thing.__name__ if section == "Results" else path  # inner modules may move
            (folder / f"{name}.rst").write_text(page(name, path, thing), encoding="utf-8")
            index.append(f"   {name}")
        index.append("")
    (folder / "index.rst").write_text("\n".join(index), encoding="utf-8")
