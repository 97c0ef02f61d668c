"""Self-contained HTML pages for `train` and `compare`.

Whatever shows a user's text is HTML, which Jinja escapes and the browser can wrap and set in
any script. Only charts of bare numbers are drawn by matplotlib.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

import bagwood

from ...format.atomic_write import replacing
from ..assessment import Assessment
from ..dataset import Dataset
from .findings import class_errors, folds, growth, importance_bars, value_errors


def write_training_report(
    path: Path, summary: dict[str, Any], data: Dataset, assessment: Assessment, notes: Sequence[str]
) -> None:
    """Write how good a model is, where it errs and what it goes by."""
    classes = summary.get("classes")
    errors = (
        class_errors(data, assessment.prediction, classes)
        if classes
        else value_errors(data, assessment.prediction)
    )
    _write(
        path,
        "train.html",
        summary=summary,
        data=data,
        notes=notes,
        assessment=assessment,
        errors=errors,
        growth=growth(assessment.curve, data.classify),
        importance=importance_bars(assessment.importance),
    )


def write_comparison_report(
    path: Path, summary: dict[str, Any], data: Dataset, notes: Sequence[str]
) -> None:
    """Write how each model did, fold by fold."""
    _write(path, "compare.html", summary=summary, data=data, notes=notes, **folds(summary))


def _write(path: Path, template: str, *, data: Dataset, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": _percent,
        "score": _percent if data.classify else "{:.3f}".format,
        "count": "{:,}".format,
        "figure": _figure,
    }
    page = environment.get_template(template).render(
        data=data, version=bagwood.__version__, **values
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _percent(share: float, decimals: int = 1) -> str:
    return f"{share:.{decimals}%}"


def _figure(value: float) -> str:
    """Four significant digits, with no exponent at everyday sizes."""
    return f"{value:,.0f}" if 1000 <= np.abs(value) < 1e15 else f"{value:.4g}"
