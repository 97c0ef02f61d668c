"""Progress bars, for a terminal or a notebook."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from importlib import import_module

Progress = Callable[[int], None]
"""Takes the number of steps done so far."""

REDRAW_SECONDS = 0.1


@contextmanager
def progress_bar(description: str, total: int | None, show: bool) -> Iterator[Progress]:
    if not show:
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    if (console := Console(stderr=True)).is_jupyter:
        yield from _notebook_bar(description, total)
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)


def _notebook_bar(description: str, total: int | None) -> Iterator[Progress]:
    """One output that is updated in place. rich's own bar would need ipywidgets."""
    start = drawn = time.monotonic()
    latest = 0

    def picture(ended: bool = False) -> dict[str, str]:
        count = f"{latest}/{total or '?'}, {time.monotonic() - start:.0f} s"
        most = total or (max(latest, 1) if ended else None)
        size = f' value="{latest}" max="{most}"' if most else ""
        return {
            "text/plain": f"{description} {count}",
            "text/html": f"{escape(description)} <progress{size}></progress> {count}",
        }

    def update(done: int) -> None:
        nonlocal latest, drawn
        latest = done
        if time.monotonic() - drawn >= REDRAW_SECONDS:
            output.update(picture(), raw=True)
            drawn = time.monotonic()

    output = import_module("IPython.display").display(picture(), raw=True, display_id=True)
    try:
        yield update
    finally:
        output.update(picture(ended=True), raw=True)
