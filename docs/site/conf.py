"""Sphinx's settings for `make docs`. The source folder is the root of the repository, so that a
link means the same on the site as in a clone."""

import re
import sys
from pathlib import Path

from sphinx.addnodes import pending_xref

import bagwood

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(HERE))

project = html_title = "bagwood"
release = bagwood.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README*.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*.rst"]
exclude_patterns = [".*", "build", "dist"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4  # GitHub's names for headings
default_role = "literal"  # docstrings put code in single backticks
smartquotes = False  # people copy "auto" into their code
add_module_names = False
autodoc_typehints = "none"  # the docstrings give the types
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = False
html_copy_source = False
html_static_path = ["tables.css"]
html_css_files = ["tables.css"]


def add_menu(app, name, source):
    """List every page: first those that the README's tables name, in its order, then the rest."""
    if name != root_doc:
        return
    named = re.findall(r"\]\((docs/[\w-]+\.md)", "".join(re.findall(r"(?m)^\|.*", source[0])))
    found = [f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md"))]
    translations = [
        f"{page.suffixes[0][1:]} <{page.name}>" for page in sorted(ROOT.glob("README.*.md"))
    ]
    pages = dict.fromkeys([*named, *found, "CHANGELOG.md", "docs/reference/index", *translations])
    source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "```\n"])


def link_only_classes(app, doctree):
    """A type such as "estimator" is a plain word, and not the attribute of that name."""
    for node in list(doctree.findall(pending_xref)):
        if node.get("refdomain") == "py" and not node["reftarget"][:1].isupper():
            node.replace_self(node.children)


def setup(app):
    import api_reference

    api_reference.write(ROOT / "docs/reference")
    app.connect("source-read", add_menu)
    app.connect("doctree-read", link_only_classes)
