"""A chart of how many times as long as bagwood each peer takes."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.results import OURS, Sets, lead

PANELS = {"fit": "Fit", "predict": "Batch prediction", "one_row": "One row"}
STYLES = {
    "scikit-learn": ("#e69f00", "o"),
    "oneDAL": ("#0072b2", "s"),
    "YDF": ("#cc79a7", "^"),
    "LightGBM": ("#56b4e9", "D"),
}


def draw(sets: Sets, path: Path) -> None:
    """Save the chart as SVG and PNG, beside `path`."""
    chart = Figure(figsize=(10, 1.5 + 0.26 * len(sets)), layout="constrained")
    panels = chart.subplots(1, len(PANELS), sharey=True)
    legend = {}
    for axes, (figure, title) in zip(panels, PANELS.items(), strict=True):
        legend[OURS] = axes.axvline(1, color="#007a55", linewidth=2)
        for peer, (color, marker) in STYLES.items():
            ratios = [lead(entry, figure, [peer]) for entry in sets.values()]
            if points := [(ratio, row) for row, ratio in enumerate(ratios) if ratio]:
                (legend[peer],) = axes.plot(*zip(*points, strict=True), marker, color=color)
        axes.set(title=title, xscale="log")
        narrow = axes.get_xlim()[1] < 100
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(sets)), list(sets))
    panels[0].invert_yaxis()
    chart.legend(legend.values(), legend, loc="outside upper center", ncols=5, frameon=False)
    chart.supxlabel("Time over bagwood's: right of the line, bagwood is faster", fontsize="medium")
    for suffix in (".svg", ".png"):
        chart.savefig(path.with_suffix(suffix), dpi=130)
