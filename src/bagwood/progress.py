"""Progress bars, for a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int], None]
"""Takes the number of steps done so far."""


@contextmanager
def progress_bar(description: str, total: int | None, show: bool) -> Iterator[Progress]:
    if not show:
        yield lambda done: None
        return
    from rich import progress
    from rich.console import Console

    if (console := Console(stderr=True)).is_jupyter:
        from tqdm import tqdm  # Rich's bar, and that of tqdm.auto, would need ipywidgets

        with tqdm(desc=description, total=total, file=sys.stdout) as text_bar:
            yield lambda done: text_bar.update(done - text_bar.n)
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
