"""Which date, if any, says when each row came about. A date of birth or of hiring does not."""

import re

import numpy as np
import polars as pl

from ..tables.dataset import Dataset
from ..tables.identifiers import words_of
from ..tables.row_roles import as_floats
from .predictor import Predictor
from .validation import most_used

_LEAST_ROWS, _LEAST_DATES = 50, 5  # for a score that nobody asked for
_IN_ORDER, _IN_STEP = 0.9, 0.8
_GENERATION = 20 * 365.25 * 86_400e6  # in microseconds

_BIRTH = re.compile(
    r"birth|\b(dob|d o b|born|bday|bdate)\b|geb(urt|oren|oorte)|naiss|nacim|nascim|nascit|urodz"
    r"|f[öø]d(else|sel)|рожд|出生|生日|生年|생년"
)
# Such a date describes a person or a thing, unless the file is kept in its order.
_ATTRIBUTE = re.compile(
    r"\b(hir(e|ed|ing)|join|sign(ed)? ?up|regist|enrol|member|since|found|establ|incorporat"
    r"|buil[dt]|construct|renovat|manufact|install|licen[cs]|open|graduat|marri|releas|launch|expir"
    r"|matur|due|valid|renew|retire|death|first|last|prev|prior|earliest|latest|next)"
)


def is_birth_date(name: str) -> bool:
    return bool(_BIRTH.search(words_of(name)))


def time_of_rows(model: Predictor, data: Dataset) -> pl.Series | None:
    """One of the model's dates, or else one that it was not given, such as a frame's index."""
    own = [data.X[name] for name, dtype in data.X.schema.items() if dtype == pl.Datetime]
    if (time := _likeliest(model, own)) is not None:
        return time
    unused = [name for name, why in data.left_out.items() if why in ("drop", "index")]
    return _likeliest(model, [_as_dates(data.cell_column(name)) for name in unused])


def _as_dates(cells: pl.Series) -> pl.Series:
    """Empty unless they are dates, or text that begins with one in ISO's form."""
    if cells.dtype == pl.String:
        cells = cells.str.slice(0, 10).str.to_date("%F", strict=False)
    return cells.cast(pl.Datetime("us")) if cells.dtype in (pl.Date, pl.Datetime) else cells.clear()


def _likeliest(model: Predictor, dates: list[pl.Series]) -> pl.Series | None:
    """The date that the rows are sorted by, or else the likely one that the model uses most."""
    if not (dates := [x for x in dates if not is_birth_date(x.name) and _has_enough(x)]):
        return None
    if order_of(best := max(dates, key=order_of)) >= _IN_ORDER:
        return best
    dates = [x for x in dates if not (_ATTRIBUTE.search(words_of(x.name)) or _spans_lives(x))]
    dates = [x for x in dates if not any(_is_long_before(x, other) for other in dates)]
    place = {name: k for k, name in enumerate(most_used(model))}
    return min(dates, key=lambda x: place.get(x.name, len(place)), default=None)


def _has_enough(dates: pl.Series) -> bool:
    return dates.count() >= max(_LEAST_ROWS, len(dates) / 2) and (
        dates.drop_nulls().n_unique() >= _LEAST_DATES
    )


def order_of(dates: pl.Series) -> float:
    """From about 0 in random order, to 1 if sorted: up or down, roughly or in blocks."""
    known = dates.drop_nulls()
    steps = np.sign(np.diff(as_floats(known)))
    in_blocks = max((steps > 0).sum(), (steps < 0).sum()) / np.count_nonzero(steps)
    roughly = np.corrcoef(known.rank().to_numpy(), np.arange(len(known)))[0, 1]
    # Each block ends in one step back. With enough steps, blocks of five dates beat chance.
    in_blocks += 0.1 * (np.count_nonzero(steps) >= 100)
    return float(max(in_blocks, abs(roughly)))


def _spans_lives(dates: pl.Series) -> bool:
    """Whether they are strewn over decades, as births are. A series that long keeps a rhythm."""
    times = as_floats(dates.drop_nulls())
    if np.ptp(np.quantile(times, [0.05, 0.95])) < _GENERATION:
        return False
    distinct, counts = np.unique(times, return_counts=True)
    sizes = (np.diff(distinct), counts)
    return any(np.isclose(x, np.median(x), rtol=0.1).mean() < 0.7 for x in sizes)


def _is_long_before(dates: pl.Series, later: pl.Series) -> bool:
    """Whether they lie in each row's past, and do not move with its later date."""
    pairs = np.array([as_floats(dates), as_floats(later)])
    first, second = pairs[:, ~np.isnan(pairs).any(axis=0)]
    if len(first) < _LEAST_ROWS or (first < second).mean() < 0.9:
        return False
    return bool(np.ptp(first) and np.ptp(second) and np.corrcoef(first, second)[0, 1] < _IN_STEP)
