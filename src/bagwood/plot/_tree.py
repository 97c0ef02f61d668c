"""A tree as boxes, from left to right, since that leaves room for long names."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from ..analysis.rules import Rule, Rules
from ..data.arrays import Floats
from ._canvas import GREEN, GREY, LONGEST_LABEL, axes_or_new, literal, shortened, text_width

MOST_LEAVES, MOST_DEPTH = 256, 24
# The layout is in points at this font size. Other axes scale the layout and the font alike.
FONT, LINE, PADDING, ACROSS, BETWEEN = 9, 12.5, 5, 22, 6
MARGINS = 6  # that matplotlib's layout leaves around the axes


def tree(
    tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 3,
    digits: int | None = 4,
    max_levels: int | None = 4,
    show_missing: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw a tree. Each box has the rule that leads to it, its prediction and its training rows.

    The colour is the class, paler where it is less sure; in regression, deeper for higher values.

    Parameters
    ----------
    tree : fitted decision tree
        Or one of an ensemble's `estimators_`.
    feature_names, class_names, max_depth, digits, max_levels, show_missing
        As in `bagwood.export_text`, with defaults that suit a picture.
    ax : matplotlib Axes, optional
        By default, those of a new figure that fits the tree.

    Returns
    -------
    Axes
    """
    rules = Rules(tree, feature_names, class_names, digits, max_levels, show_missing)
    boxes = list(islice(rules.walk(max_depth), 2 * MOST_LEAVES))
    depths = np.array([box.depth for box in boxes])
    if len(boxes) == 2 * MOST_LEAVES or depths.max() > MOST_DEPTH:
        raise ValueError(
            f"A picture holds at most {MOST_LEAVES} leaves and a depth of {MOST_DEPTH}. Lower "
            "max_depth, or use bagwood.export_text."
        )
    captions = [_caption(rules, box) for box in boxes]
    style = literal(line for caption in captions for line in caption)

    font = FontProperties(family=style["fontfamily"], size=FONT)
    widths = np.zeros(depths.max() + 1)
    np.maximum.at(widths, depths, [_width(caption, font) for caption in captions])
    lefts = np.cumsum(widths + ACROSS) - widths - ACROSS
    heights = np.array([len(caption) * LINE + PADDING for caption in captions])
    pitch = heights.max() + BETWEEN
    middles = {node: row * pitch for node, row in _rows(rules, boxes).items()}
    size = np.array([lefts[-1] + widths[-1] + 2 * BETWEEN, max(middles.values()) + pitch])

    ax = axes_or_new(ax, *(size + MARGINS) / 72)
    ax.set(xlim=(-BETWEEN, size[0] - BETWEEN), ylim=(size[1] - pitch / 2, -pitch / 2), aspect=1)
    ax.set_axis_off()

    edges = []
    colours = _colours(rules, [box.node for box in boxes], tree.n_outputs_)
    for box, caption, height, colour in zip(boxes, captions, heights, colours, strict=True):
        x, y = lefts[box.depth], middles[box.node]
        corner = (x, y - height / 2)
        look = {"facecolor": colour, "edgecolor": GREY, "linewidth": 0.7}
        ax.add_patch(
            FancyBboxPatch(corner, widths[box.depth], height, "round,pad=0,rounding_size=3", **look)
        )
        text = _Caption(x + PADDING, y, "\n".join(caption), va="center", color="black", **style)
        ax.add_artist(text).set_in_layout(False)
        if box.depth:
            above, bend = middles[rules.parent[box.node]], x - ACROSS / 2
            edges.append([(x - ACROSS, above), (bend, above), (bend, y), (x, y)])
    ax.add_collection(LineCollection(edges, colors=GREY, linewidths=0.8), autolim=False)
    return ax


class _Caption(Text):
    """Text that keeps to the size of its box, however the axes are laid out, resized or zoomed."""

    def draw(self, renderer: Any) -> None:
        origin, unit = self.get_transform().transform([(0, 0), (1, 0)])[:, 0]
        self.get_fontproperties().set_size(FONT * (unit - origin) / renderer.points_to_pixels(1))
        super().draw(renderer)


def _caption(rules: Rules, box: Rule) -> list[str]:
    """The lines of a box. A long rule is folded, never cut, except within one long word."""
    lines = [shortened(box.column) or "All rows"]
    for word in box.test.split(" ") if box.depth else ():
        if text_width(lines[-1]) + text_width(word) < LONGEST_LABEL:
            lines[-1] += f" {word}"
        else:
            lines.append(shortened(word))
    return [*lines, f"→ {shortened(rules.answer(box.node))}", rules.size(box)]


def _width(caption: list[str], font: FontProperties) -> float:
    widest = max(text_to_path.get_text_width_height_descent(x, font, False)[0] for x in caption)
    return 1.05 * widest + 2 * PADDING  # hinting makes text on a screen a little wider


def _rows(rules: Rules, boxes: list[Rule]) -> dict[int, float]:
    """Leaves take a row each, and a parent stands midway between its children."""
    rows = {box.node: float(row) for row, box in enumerate(box for box in boxes if box.ends)}
    for box in reversed(boxes):
        if not box.ends:
            left = rules.table.left[box.node]
            rows[box.node] = (rows[left] + rows[left + 1]) / 2
    return rows


def _colours(rules: Rules, nodes: list[int], n_outputs: int) -> Floats:
    values = rules.table.value[nodes]
    if n_outputs > 1:  # no one colour stands for several answers
        hues, depth = np.array(to_rgb(GREEN)), np.full(len(nodes), 0.2)
    elif rules.class_names:
        palette = matplotlib.colormaps["tab10"]
        hues, chance = palette(values.argmax(axis=1) % palette.N)[:, :3], 1 / values.shape[1]
        depth = (values.max(axis=1) - chance) / (1 - chance or 1)
    else:
        hues, depth = np.array(to_rgb(GREEN)), (values[:, 0] - values.min()) / (np.ptp(values) or 1)
    return np.clip(1 - (1 - hues) * (0.05 + 0.45 * depth[:, None]), 0, 1)
