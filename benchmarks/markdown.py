"""Markdown tables, and figures written to three significant digits."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table whose first column is aligned left and the others right."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def number(value: float) -> str:
    """Write a figure: 0.0123, 1.20 or 1,230."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def duration(seconds: float) -> str:
    """Write a time in the unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{number(seconds * scale)} {unit}"


def size(n_bytes: float) -> str:
    """Write an amount of memory."""
    return f"{number(n_bytes / 1e6)} MB"


def times(ratio: float | None) -> str:
    """Write a ratio, with a further digit just above 1, or a dash where there is none."""
    if ratio is None:
        return "–"
    return f"{ratio:.3f}×" if 1 <= ratio < 1.1 else f"{number(ratio)}×"
