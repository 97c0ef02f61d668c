"""What every outcome of `assess` and `evaluate` can do: show itself, and write its report."""

import os
import textwrap
from pathlib import Path

from ..analysis.tabular import Tabular
from ..assessment.assessment import Assessment
from ..checks import State
from ..data.to_html import one_line, to_html


class Summary(Tabular):
    _found: Assessment  # which holds the rows, and any second models
    _caption: str

    def _summary(self) -> list[tuple[str, str]]:
        """Headings, each with its text."""
        raise NotImplementedError

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML page that `bagwood train --report` or `evaluate --report` would.

        Parameters
        ----------
        path : str or path
            By custom a name ends in ``.html``.
        """
        if "_found" not in vars(self):
            raise ValueError(
                "A report needs the rows and the model, which a pickle or copy of an Assessment "
                "does not hold. Call assess or evaluate again."
            )
        from ..report.pages import write_report  # matplotlib is slow to import

        write_report(Path(path), self._found)

    def __getstate__(self) -> State:
        return {name: x for name, x in vars(self).items() if name != "_found"}

    def __repr__(self) -> str:
        lines = [f"{heading}: {text}" for heading, text in self._summary()]
        wrapped = (textwrap.fill(one_line(x), 100, subsequent_indent="  ") for x in lines)
        return "\n".join([f"Assessment of {self._caption}", *wrapped])

    def _repr_html_(self) -> str:
        return to_html(self._caption, (), self._summary())
