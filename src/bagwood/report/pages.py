"""Self-contained HTML pages. A template asks the modules of this package for what it shows.

Whatever shows a user's text is HTML, which Jinja escapes and the browser can wrap and set in
any script. Only charts of bare numbers are drawn by matplotlib.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jinja2

import bagwood

from ..assessment.assessment import Assessment
from ..atomic_write import replacing
from ..tables.dataset import Dataset
from ..tables.messages import are_options_flags, option
from . import charts, findings, segments, verdicts, wording
from .decisions import Decisions
from .reliability import CalibrationCheck
from .trials import advise
from .worst_rows import worst_rows

_QUOTED = r"""('([^'\\]|\\.)*'|"([^"\\]|\\.)*")"""
# The ways in which a note quotes a skipped row, or a word that shows the encoding.
_EXCERPT = re.compile(rf" \({_QUOTED}\)|(?<=\(){_QUOTED}; |, which gives text such as {_QUOTED}")


def write_report(path: Path, assessment: Assessment, notes: Sequence[str] = ()) -> None:
    """`notes` say how the rows were read."""
    facts = assessment.facts()
    write_page(path, assessment.template, assessment.data, notes, found=assessment, facts=facts)


def write_page(
    path: Path, template: str, data: Dataset, notes: Sequence[str], **values: object
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": wording.percent,
        "chance": wording.chance,
        "score": wording.score,
        "quoted": partial(wording.quoted, target=data.y.name),
        "count": "{:,}".format,
        "figure": wording.figure,
        "amount": wording.chance if data.classify else wording.figure,
    }
    environment.globals |= {"charts": charts, "findings": findings, "segments": segments}
    environment.globals |= {"verdicts": verdicts, "advise": advise, "worst_rows": worst_rows}
    environment.globals |= {"Decisions": Decisions, "CalibrationCheck": CalibrationCheck}
    environment.globals |= {"option": option, "setting": wording.setting}
    environment.globals["in_python"] = not are_options_flags()
    environment.globals["show"] = environment.get_template("macros.html").module
    page = environment.get_template(f"{template}.html").render(
        data=data,
        source=f" of {data.name}" if are_options_flags() else "",
        notes=_for_sharing(notes, data),
        version=bagwood.__version__,
        **values,
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _for_sharing(notes: Sequence[str], data: Dataset) -> list[str]:
    """The notes without cells that the model does not use. They could name someone."""
    of_left_out = tuple(f"In column {name!r}," for name in data.left_out)
    return [_EXCERPT.sub("", note) for note in notes if not note.startswith(of_left_out)]
