"""The time to an event, which may be censored: known only to be later than some time.

A target is the time, with a minus sign if it is censored. A score is a risk: the cumulative hazard,
summed over the training data's distinct event times.
"""

import re
import sys
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..checks import State, array, require, within
from ..data.arrays import Floats
from ..data.frames import as_frame, collect
from ..data.labels import as_numbers, as_table
from ..data.tables import as_values
from ..engine.curves import Curves
from ..engine.survival import Keys, Pairs, time_keys
from ..engine.trees import Trees
from .metric import Measure, Metric
from .task import Task

_FORM = "a structured array, or a table of two columns, that holds (event, time) for each row"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NO_EVENT = re.compile(
    r"\b(is|was|has|right|still)?(cens|cens[ou]r\w*|cnsr|alive|living|lived|surviv(ed|es|or|ing))"
    r"(flag|ind)?\b|^surv(ival|ive)?$|\b(event|disease|progression|relapse) ?free$"
    r"|\b(no|not|non) ?(event|dead|death|died|failed|observed)\b"
    r"|(?<!\bnot )(?<!\bnon )(?<!\blonger )\b(is|still)?(active|retained|renewed|subscribed|ongoing"
    r"|continuing|running|working|operational|stay(s|ed)|remain(s|ed)|in ?service|at ?risk)\b"
    r"|\bstill\b|\blost ?(to ?)?(follow ?up|fu)\b|\bltfu?\b"
)
_NEGATION = re.compile(r"\b(not|non|un) (cens|alive|living|surviv)\w*")
_MOST_CODES = 9


class Concordance(Metric):
    """The share of comparable pairs that are in order. A risk is right or wrong only beside
    another, so a row has no loss of its own."""

    name = "concordance"
    title = "Harrell's C"

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        pairs = Pairs(time_keys(targets)[1], weights)
        return lambda risks: pairs.concordance(risks[:, 0])

    def guess(self, targets: Floats, weights: Floats | None) -> Floats:
        return np.zeros((1, 1))


@dataclass(frozen=True, eq=False)
class Survival(Task):
    name = "survival"
    criteria = ("logrank",)
    metric = Concordance()
    score_range = (0, sys.float_info.max)
    leaf_data = (Curves,)
    leaf_source = Curves

    times: Floats  # distinct and ascending
    event_times: Floats  # those of them at which an event was seen

    @cached_property
    def is_event(self) -> NDArray[np.bool_]:
        return np.isin(self.times, self.event_times)

    @staticmethod
    def as_table(y: Any, n_rows: int, *, multiple: bool = True, warn: bool = True) -> NDArray[Any]:
        """(rows, 2), from a structured array too."""
        y = collect(y)
        names = frame.labels if (frame := as_frame(y)) else ()
        if y is not None and (fields := (y := as_values(y)).dtype.names):
            names = list(fields)
            columns = [y[name] for name in names]
            if any(column.dtype.kind not in "biuf" for column in columns):
                columns = [np.fromiter(column, object) for column in columns]
            y = np.column_stack(columns)
        if (table := as_table(y, n_rows, warn=False)).shape[1] != 2:
            raise ValueError(f"y must be {_FORM}, but it has {table.shape[1]} column(s).")
        if any(_says_no_event(str(name)) for name in names):
            at = _event_column(numbers := _as_columns(table))
            check_event(str(names[at]), numbers[at])
        return table

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        return cls._of(targets := cls.encode(table)), targets

    @classmethod
    def learn_part(cls, table: NDArray[Any]) -> Self:
        """Another partition may have only times of 0 and 1, and would take them for the events."""
        task = super().learn_part(table)
        if not np.isin(as_numbers(table[:, 0]), (0, 1)).all():
            raise ValueError("With a Dask table, the event must be the first column of y.")
        return task

    @classmethod
    def _of(cls, targets: Floats) -> Self:
        return cls(1, np.unique(np.abs(targets)), np.unique(targets[~np.signbit(targets)]))

    @staticmethod
    def encode(table: NDArray[Any]) -> Floats:
        """The event may come second, if the first column cannot be it."""
        columns = _as_columns(table)
        event, time = columns[::-1] if _event_column(columns) else columns
        check_event("", event)
        if len(negative := np.flatnonzero(time < 0)):
            raise ValueError(
                f"y holds negative times in {len(negative):,} row(s), first {time[negative[0]]:g} "
                f"in row {negative[0]}. A time must be 0 or more."
            )
        return np.copysign(time, event - 0.5)[:, None]

    def decode(self, targets: Floats) -> NDArray[Any]:
        y = np.empty(len(targets), [("event", bool), ("time", float)])
        y["event"], y["time"] = ~np.signbit(targets[:, 0]), np.abs(targets[:, 0])
        return y

    def among(self, targets: Floats, weights: Floats | None) -> Self:
        return self if weights is None else self._of(targets[weights > 0])

    def merge(self, other: Self) -> Self:
        times = np.union1d(self.times, other.times)
        return type(self)(1, times, np.union1d(self.event_times, other.event_times))

    def for_kernel(self, targets: Floats, weights: Floats | None) -> Floats:
        """Each row's log-rank score among all the rows, and its key."""
        times, keys = time_keys(targets)
        if not (hazards := _hazards(len(times), keys, weights)).any():
            raise ValueError("y has no events: every time is censored, so nothing can be learnt.")
        ranks, is_censored = np.divmod(keys, 2)
        passed = np.cumsum(hazards > 0)  # only event times matter, and fewer keys sort sooner
        scores = 1 - is_censored - np.cumsum(hazards)[ranks]
        return np.column_stack([scores, 2 * passed[ranks] + is_censored])

    def as_numbers(self, targets: Floats, weights: Floats | None) -> Floats:
        if np.signbit(targets[slice(None) if weights is None else weights > 0]).all():
            return np.zeros_like(targets)  # no events
        return self.for_kernel(targets, weights)[:, :1]

    def set_leaf_values(self, trees: Trees) -> Trees:
        """The trees, with leaves that hold their curves' risks over this task's event times."""
        risks = trees.get(Curves).sums(self.event_times)
        nodes = trees.nodes.copy()
        np.copyto(nodes["threshold"], risks, where=nodes["left"] == 0)
        return replace(trees, nodes=nodes)

    def take_over(self, trees: Trees, theirs: Self) -> Trees:
        """Trees of another survival task, with their risks on this one's scale."""
        if np.array_equal(self.event_times, theirs.event_times):
            return trees
        if not trees.find(Curves):
            raise ValueError(
                "Forests with low_memory=True can be merged only if they have the same event "
                "times, since their risks are sums over those."
            )
        return self.set_leaf_values(trees)

    def decide(self, scores: Floats) -> NDArray[Any]:
        return scores[:, 0]

    def pack(self) -> State:
        return super().pack() | {"times": self.times, "is_event": self.is_event}

    @classmethod
    def unpack(cls, state: State) -> Self:
        times = within(array(state["times"], "times", float, None), "a time", 0, sys.float_info.max)
        is_event = array(state["is_event"], "is_event", bool, len(times)).view(np.uint8) > 0
        require(is_event.any() and (times[1:] > times[:-1]).all(), "the times are unsound")
        return cls(1, times, times[is_event])


def check_event(name: str, codes: Floats) -> None:
    """Refuse a column of events whose name or codes say that 1 and 0 would be misread."""
    subject = f"The event column {name!r}" if name else "The event column of y"
    found = set() if np.isin(codes, (0, 1)).all() else set(np.unique(codes).tolist())
    if found:
        advice = (
            "If these are kinds of event, count them all, as in `status > 0`, for the time to the "
            "first of any kind. Competing risks are not modelled: to censor one kind would "
            "overstate the risk of the others."
        )
        if found == {1, 2}:
            advice = f"If 1 means censored, as it can in R, subtract 1. {advice}"
        listed = ", ".join(f"{code:g}" for code in sorted(found)[: _MOST_CODES + 1])
        raise ValueError(
            f"{subject} holds {listed}, but must be 1 where an event was seen and 0 where the time "
            f"is censored. {advice}"
        )
    if _says_no_event(name):
        raise ValueError(
            f"{subject} is named as if True or 1 meant that no event was seen, but that must mark "
            "the event. Reverse the column if so, and in either case rename it, to 'event' say."
        )


def _says_no_event(name: str) -> bool:
    words = " ".join(_WORD.findall(name)).lower()
    return bool(_NO_EVENT.search(_NEGATION.sub("event", words)))


def _as_columns(table: NDArray[Any]) -> Floats:
    for value in table[0]:
        if isinstance(value, str | date | timedelta | np.datetime64 | np.timedelta64):
            raise ValueError(
                f"y holds {value!r}. Its events must be True or False, and its times numbers, "
                "such as days."
            )
    return as_numbers(table).T


def _event_column(columns: Floats) -> int:
    """The first of 0 and 1, or else the one with fewer small codes."""
    for at, column in enumerate(columns):
        if np.isin(column, (0, 1)).all():
            return at
    coded = [at for at in (0, 1) if np.isin(columns[at], range(_MOST_CODES + 1)).all()]
    if not coded:
        raise ValueError(
            f"y must be {_FORM}, but neither column is an event: True or 1 where it was seen, "
            "and False or 0 where the time is censored."
        )
    return min(coded, key=lambda at: columns[at].max())


def kaplan_meier(targets: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct times, and the share of the rows that have had no event by each."""
    times, keys = time_keys(targets)
    return times, np.cumprod(1 - _hazards(len(times), keys, weights), dtype=float)


def _hazards(n_times: int, keys: Keys, weights: Floats | None) -> Floats:
    """By time: the share of the rows at risk that have the event."""
    events, censored = np.bincount(keys, weights, 2 * n_times).reshape(-1, 2).T
    at_risk = np.cumsum((events + censored)[::-1])[::-1]
    return np.asarray(events / np.where(at_risk > 0, at_risk, 1))
