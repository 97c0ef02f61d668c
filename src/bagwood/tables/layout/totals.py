"""Rows that sum up other rows. A label alone never makes one, since "Average" can be a category."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .rows import holds_values

_SUM = (
    r"(?:grand |sub-?)?totals?|tota(?:le|al)|sum|suma|somme|(?:zwischen)?summe|(?:ins)?gesamt"
    r"|gesamt(?:summe|betrag|wert|zahl|ergebnis)|ergebnis|razem|toplam|итого|всего|[合总總小][计計]|합계"
)
_OTHER = r"average|avg|mean|median|mittelwert|moyenne|平均|overall|^(?:all|min|max|std|sd|count)$"
_LABEL = rf"(?i)(?:^|\s)({_SUM}|{_OTHER})(?:$|[\s:])"
# Less evidence will do for these than for "Average" or "Total Recall".
_PLAIN_SUM = rf"(?i)^(?:{_SUM})(?::| \(.*\))?$"
_LABEL_COLUMNS = 3
_NUMBER_COLUMNS = 20
_JUDGED_ROWS = 50
_WITHHELD = 0.25  # the share of a total that may come from rows that are not shown

Mask = NDArray[np.bool_]


class Totals:
    """Finds the totals in each batch. `levels` has the values that are known to be data."""

    def __init__(self, levels: Mapping[str, Collection[str]]) -> None:
        self._levels = levels
        self._is_total: dict[tuple[str, str], bool] = {}  # for a column and a frequent word

    def find(self, frame: pl.DataFrame, short: Mask) -> Mask:
        """`short` marks the rows that have too few cells."""
        totals = np.zeros(frame.height, bool)
        for name in frame.columns[: min(_LABEL_COLUMNS, frame.width - 1)]:
            rows = self._rows_in_doubt(frame[name])
            words = frame[name].gather(rows).str.extract(_LABEL).str.to_lowercase()
            at = rows.to_numpy().astype(np.intp)
            # One row may add up by chance, so the rows of one word are judged together.
            for word in words.unique(maintain_order=True):
                own = (words == word).to_numpy()
                end = at[own][_JUDGED_ROWS] if own.sum() > _JUDGED_ROWS else frame.height
                labelled = at[at < end]
                share = _share_shown(frame.head(end), name, labelled, own[at < end], short)
                below_total = totals[at[own] - 1].all() and at[own].min() > 0
                is_total = share > 2 / 3 or below_total
                if own.sum() > 3 or (name, word) in self._is_total:
                    is_total = self._is_total.setdefault((name, word), is_total)
                totals[at[own]] |= is_total
        return totals

    def _rows_in_doubt(self, column: pl.Series) -> pl.Series:
        """The rows with a label that is not yet known to be data."""
        labels = column.filter(column.str.contains(_LABEL)).unique()
        data = [x for (name, x), sums in self._is_total.items() if name == column.name and not sums]
        known = labels.str.to_lowercase().is_in(list(self._levels.get(column.name, ())))
        known |= labels.str.extract(_LABEL).str.to_lowercase().is_in(data)
        return column.is_in(labels.filter(~known).implode()).arg_true()


def _share_shown(
    frame: pl.DataFrame, name: str, at: NDArray[np.intp], own: Mask, short: Mask
) -> float:
    """Of the labelled rows `at`, `own` marks those of one word. How many of them show a total?"""
    shown = (short[at] | _add_up(frame, name, at))[own]
    if not own.all():  # The rows of the other words may be data that this one sums up.
        shown |= _add_up(frame, name, at[own])
    labels = frame[name].gather(at)
    is_plain = labels.str.contains(_PLAIN_SUM).to_numpy()
    is_named = labels.str.contains(r"(?i)(?:grand |sub-?)total").to_numpy()
    hinted = _stand_among_values(frame, name, at)
    hinted |= is_plain & (is_named | _have_odd_gaps(frame, at))
    # A word that recurs and seldom adds up is a category, whatever else hints at a total.
    either = (hinted | is_named)[own]
    if either.any() and (
        shown.mean() > 1 / 4 or _add_up(frame, name, at, _WITHHELD)[own].mean() > 2 / 3
    ):
        shown |= either
    elif own.sum() < 3:
        shown |= hinted[own]
    return float(shown.mean())


def _stand_among_values(frame: pl.DataFrame, name: str, at: NDArray[np.intp]) -> Mask:
    """Whether each label opens its row, in a column of numbers or dates."""
    before = frame[at, : frame.columns.index(name) + 1].to_numpy()[:, :-1]
    others = frame[name].clone().scatter(at, "")
    return (before == "").all(axis=1) & holds_values(others.head(50))


def _have_odd_gaps(frame: pl.DataFrame, at: NDArray[np.intp]) -> Mask:
    """Whether each of these rows has a gap where no other row has one."""
    others = frame.filter(~pl.int_range(pl.len()).is_in(at.tolist()))
    full = [column.name for column in others if len(column) > 9 and (column != "").all()]
    return (frame[at].select(full).to_numpy() == "").any(axis=1) if full else at < 0


def _add_up(frame: pl.DataFrame, name: str, at: NDArray[np.intp], slack: float = 0) -> Mask:
    """Whether each of these rows has sums in half of its numbers, or sums or means in all."""
    labels = frame[name].gather(at)
    is_sum = labels.str.contains(rf"(?i){_SUM}|all$").to_numpy()
    is_plain = labels.str.contains(_PLAIN_SUM).to_numpy()
    n_numbers, n_sums, n_either, n_long = np.zeros((4, len(at)), int)
    for column in frame[:, -_NUMBER_COLUMNS:]:
        if holds_values(column.head(50)):
            found = _compare(column, at, ".", slack) | _compare(column, at, ",", slack)
            sums, means, exceeds, long = found
            sums = (sums & is_sum) | (exceeds & is_plain)
            n_numbers += column.gather(at).str.contains("[1-9]").to_numpy()
            n_sums += sums
            n_either += sums | means
            n_long += long | means | exceeds
    # One cell is the sum of a few others by chance too often.
    enough = (n_numbers > 0) & ((n_long > 0) | (n_either.sum() > 1))
    return enough & ((2 * n_sums >= n_numbers) | (n_either == n_numbers))


def _compare(column: pl.Series, at: NDArray[np.intp], decimal: str, slack: float) -> Mask:
    """Whether each cell is a sum of others, a mean, beyond the sum of all, or a sum of many."""
    text = column.str.replace_all(rf"[^\d{decimal}-]", "").str.replace(",", ".")
    values = text.cast(pl.Float64, strict=False).to_numpy(writable=True)
    own = values[at]
    values[at] = np.nan
    found = np.zeros((4, len(at)), bool)
    if np.isnan(values).all():
        return found
    places = text.gather(at).str.extract(r"\.(\d+)").str.len_chars().fill_null(0).to_numpy()
    rounding = 0.5 * 0.1**places * (places > 0) + 1e-9 * abs(own)
    sums = np.append(0, np.nancumsum(values))
    counts = np.append(0, np.cumsum(~np.isnan(values)))
    starts, ends = np.append(0, at[:-1] + 1), np.append(at[1:], len(column))
    # The group above, the group below, and all the rows.
    for first, last in (starts, at), (at, ends), (0, len(column)):
        total, n = sums[last] - sums[first], counts[last] - counts[first]
        is_sum = abs(own - total) <= rounding * np.sqrt(n) + slack * abs(own)
        found[0] |= (n > 1) & is_sum
        found[3] |= (n > 4) & is_sum
        found[1] |= (n > 4) & (abs(own - total / np.maximum(n, 1)) <= rounding)
    # A value that most rows have is close to any mean.
    median = np.nanmedian(values)
    found[1] &= (own != median) | (2 * (values == median).sum() < counts[-1])
    # A total at either end may also count other batches, and rows that were withheld.
    if counts[-1] > 9 and sums[-1] > np.nanmax(values):
        found[2] = ((counts[at] == 0) | (counts[at] == counts[-1])) & (own > sums[-1])
    return found & (own != 0)
