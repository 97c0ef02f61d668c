"""Rows that sum up other rows. A label alone never makes one, since "Average" can be a category."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .rows import holds_values

_LABEL = (
    r"(?i)(?:^|\s)((?:grand |sub-?)?totals?|tota(?:le|al)|sum|suma|somme|(?:zwischen)?summe"
    r"|(?:ins)?gesamt\w*|ergebnis|razem|toplam|итого|всего|[合总總小][计計]|합계|^all$|overall"
    r"|average|avg|mean|median|mittelwert|moyenne|平均|^(?:min|max|std|sd|count)$)(?:$|[\s:])"
)
_LABEL_COLUMNS = 3
_NUMBER_COLUMNS = 20

Mask = NDArray[np.bool_]


class Totals:
    """Finds the totals in each batch. `levels` has the values that are known to be data."""

    def __init__(self, levels: Mapping[str, Collection[str]]) -> None:
        self._levels = levels
        self._data_words: set[tuple[str, str]] = set()

    def find(self, frame: pl.DataFrame, short: Mask) -> Mask:
        """`short` marks the rows that have too few cells."""
        totals = np.zeros(frame.height, bool)
        for name in frame.columns[: min(_LABEL_COLUMNS, frame.width - 1)]:
            rows = frame[name].str.contains(_LABEL).arg_true()
            labels = frame[name].gather(rows)
            words = labels.str.extract(_LABEL).str.to_lowercase()
            settled = [word for column, word in self._data_words if column == name]
            known = labels.str.to_lowercase().is_in(list(self._levels.get(name, ())))
            in_doubt = ~(known | words.is_in(settled))
            if not in_doubt.any():
                continue
            rows, words = rows.filter(in_doubt), words.filter(in_doubt)
            at = rows.to_numpy().astype(np.intp)
            shown = short[at] | _cannot_be_data(frame, name, at) | _add_up(frame, at)
            # One row may add up by chance, so the rows of one word are judged together.
            for word in words.unique():
                own = (words == word).to_numpy()
                share = (shown[own] | _add_up(frame, at[own])).mean()
                if share > 2 / 3 or word.startswith(("grand", "sub")):
                    totals[at[own]] = True
                elif own.sum() > 3:
                    self._data_words.add((name, word))
        return totals


def _cannot_be_data(frame: pl.DataFrame, name: str, at: NDArray[np.intp]) -> Mask:
    """Whether a label stands among numbers, or its row has a gap where no other row has one."""
    others = frame.filter(~pl.int_range(pl.len()).is_in(at.tolist()))
    if holds_values(others[name].head(50)):
        # Further right, a word among numbers is a dirty cell, unless it opens its row.
        before = frame[at, : frame.columns.index(name) + 1].to_numpy()[:, :-1]
        return (before == "").all(axis=1)
    others = others.filter(pl.sum_horizontal(pl.all() != "") > 1)
    full = [column.name for column in others if len(column) > 4 and (column != "").all()]
    return (frame[at].select(full).to_numpy() == "").any(axis=1) if full else at < 0


def _add_up(frame: pl.DataFrame, at: NDArray[np.intp]) -> Mask:
    """Whether each of these rows has the sum or the mean of its group, or of all the others."""
    found = np.zeros(len(at), bool)
    starts, ends = np.append(0, at[:-1] + 1), np.append(at[1:], frame.height)
    columns = (column for column in frame[:, -_NUMBER_COLUMNS:] if holds_values(column.head(50)))
    for column in columns:
        for decimal in ".,":
            text = column.str.replace_all(rf"[^\d{decimal}-]", "").str.replace(",", ".")
            values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
            own = values[at]
            values[at] = np.nan
            if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
                continue
            places = text.gather(at).str.extract(r"\.(\d+)").str.len_chars().fill_null(0)
            rounding = 0.5 * 0.1 ** places.to_numpy() * (places.to_numpy() > 0) + 1e-9 * abs(own)
            sums = np.append(0, np.nancumsum(values))
            counts = np.append(0, np.cumsum(~np.isnan(values)))
            for first, last in (starts, at), (at, ends), (0, frame.height):
                total, n = sums[last] - sums[first], counts[last] - counts[first]
                found |= (n > 1) & (own != 0) & (abs(own - total) <= rounding * np.sqrt(n))
                found |= (n > 4) & (abs(own - total / np.maximum(n, 1)) <= rounding)
            # A total at the foot also counts earlier batches, and rows that were withheld.
            found |= (
                (counts[at] > 9)
                & (counts[at] == counts[-1])
                & (own > sums[-1])
                & (sums[-1] > np.nanmax(values))
            )
    return found
