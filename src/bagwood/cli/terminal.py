"""Results on standard output and notes on standard error. Users' text is never markup."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ..tables.messages import for_terminal


def note(message: str) -> None:
    print(for_terminal(message), file=sys.stderr)


def say(message: str = "", style: str = "") -> None:
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text(for_terminal(message), style))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    """Print a table. `align` has "l" or "r" for each column; empty headings are not shown."""
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, show_header=any(headings), header_style="dim", pad_edge=False)
    for heading, side in zip(headings, align, strict=True):
        justify: Any = "right" if side == "r" else "left"
        table.add_column(Text(for_terminal(heading)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(for_terminal(cell)) for cell in row))
    # A file or a pipe has no edge to fold long names at.
    console = Console() if sys.stdout.isatty() else Console(width=200)
    with console.capture() as drawn:
        console.print(Padding(table, (0, 0, 0, 2), expand=False))
    print(*map(str.rstrip, drawn.get().splitlines()), sep="\n")


def show_figures(title: str, figures: Iterable[tuple[float, str]], form: str = ".3f") -> None:
    """Print a heading, and under it some figures, each with what it means."""
    say(title, "bold")
    show_table(("", ""), [(format(figure, form), meaning) for figure, meaning in figures], "rl")


def show_json(result: dict[str, Any]) -> None:
    """Print strict JSON, in which a figure that could not be computed is null."""
    loose = json.dumps(result, default=lambda v: v.tolist() if hasattr(v, "tolist") else repr(v))
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2))


class Notes:
    """Prints each note once, and keeps them for the report."""

    def __init__(self) -> None:
        self.said: list[str] = []

    def __call__(self, message: str) -> None:
        if message not in self.said:
            self.said.append(message)
            note(message)
