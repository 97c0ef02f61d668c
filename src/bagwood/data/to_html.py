"""A table for a notebook, in which users' text stays text."""

import unicodedata
from collections.abc import Iterable, Sequence
from html import escape


def to_html(caption: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = f"<thead>{_row('th', header)}</thead>" if header else ""
    body = "".join(_row("td", row) for row in rows)
    # The classes keep MathJax from reading "$" in a name as the start of a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>{escape(one_line(caption))}</caption>{head}<tbody>{body}</tbody></table>"
    )


def one_line(text: object) -> str:
    """Text with its line breaks and other control characters spelled out."""
    breaking = ("Cc", "Cs", "Zl", "Zp")
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in breaking else c for c in str(text))


def _row(tag: str, texts: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(one_line(x))}</{tag}>" for x in texts) + "</tr>"
