"""What all pictures share: axes, colours, and users' text drawn as it is written."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes

from ..data.to_html import one_line

GREEN, GREY, ORANGE = "#1f6f54", "#6f7874", "#c8641e"
LONGEST_LABEL = 44  # in narrow characters


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or those of a new figure of this many inches."""
    if ax is None:
        from matplotlib import pyplot  # which a server that brings its own axes never needs

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, got {type(ax).__name__}.")
    return ax


def named_rows(ax: Axes | None, names: Sequence[str]) -> Axes:
    """Axes with a row for each name, from the top down."""
    labels = [shortened(one_line(name)) for name in names]
    width = 5 + 0.08 * max(map(text_width, labels))
    ax = axes_or_new(ax, width, 1.2 + 0.25 * max(len(names), 4))
    ax.set_yticks(range(len(labels)), labels, **literal(labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.set_axisbelow(True)
    ax.grid(axis="x", alpha=0.3)
    return ax


def text_width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shortened(text: str, room: int = LONGEST_LABEL) -> str:
    """Long text loses its middle, as names tend to differ at their ends."""
    if text_width(text) <= room:
        return text
    keep = room // 2
    while text_width(short := f"{text[:keep]}…{text[-keep:]}") > room:
        keep -= 1
    return short


def name_lines(ax: Axes, lines: Sequence[Any], names: Sequence[str]) -> None:
    """Draw a legend. The names are put in afterwards, since it would drop one like "_name"."""
    for text, name in zip(ax.legend(lines, ["."] * len(lines)).get_texts(), names, strict=True):
        text.update({"text": name, **literal([name])})


def literal(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties under which `$` is no maths, and every character has a glyph if any
    installed font has one."""
    default_font = font_manager.findfont(font_manager.FontProperties())
    lacking = _lacking(default_font, frozenset("".join(texts)) - {"\n"})
    families = [*matplotlib.rcParams["font.family"], *_fallbacks(lacking)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def _lacking(font_path: str, characters: frozenset[str]) -> frozenset[str]:
    font = font_manager.get_font(font_path)
    return frozenset(c for c in characters if not font.get_char_index(ord(c)))


def _fallbacks(lacking: frozenset[str]) -> list[str]:
    chosen = []
    for family, path in _installed() if lacking else ():
        if (rest := _lacking(path, lacking)) != lacking:
            chosen.append(family)
            if not (lacking := rest):
                break
    return chosen


@cache
def _installed() -> list[tuple[str, str]]:
    """Upright text fonts and their files, the plainest first."""
    paths = {
        font.name: font.fname
        for font in font_manager.fontManager.ttflist
        # The Last Resort font claims every character, and draws it as a box.
        if font.style == "normal" and font.weight in range(300, 501)
        if not font.name.replace(" ", "").lstrip(".").startswith("LastResort")
    }
    order = sorted(paths, key=lambda x: ("Sans" not in x, "Mono" in x, " SC" not in x, x))
    return [(family, paths[family]) for family in order]
