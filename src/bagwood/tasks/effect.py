"""The effect of a treatment. Targets are outcomes, and a score is a change in the outcome."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..checks import State, require
from ..data.arrays import Floats
from ..data.columns import factorize
from ..data.labels import as_numbers
from ..data.tables import as_values
from .regression import Regression
from .task import Task

# Labels that say which of two is the treatment, or the outcome that is counted.
_FIRST = "control ctrl placebo untreated unexposed holdout baseline none no n false off old 0"
_USUAL = "sham standard usual comparison"  # the control, unless the other label is one of _FIRST
_SECOND = "treated treatment treat exposed intervention test variant yes y true on new 1"


@dataclass(frozen=True, eq=False)
class Effect(Task):
    name = "causal"
    criteria = ("causal",)
    score_range = Regression.score_range

    outcomes: tuple[Any, ...] = ()  # two labels, or none; effects are on the chance of the second
    treatments: tuple[Any, ...] = ()  # untreated and treated, or none for an amount

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        labels = _labels(table[:, 0], "y")
        if _are_numbers(labels):
            return cls(1), as_numbers(table)
        if len(labels) != 2:
            raise ValueError(f"y must hold numbers or two classes, not {len(labels):,} labels.")
        task = cls(1, tuple(sorted(labels, key=_place)))
        return task, task.encode(table)

    def encode(self, table: NDArray[Any]) -> Floats:
        if not self.outcomes:
            return as_numbers(table)
        return _is_second(table[:, 0], self.outcomes, "y")[:, None]

    def decode(self, targets: Floats) -> NDArray[Any]:
        y = super().decode(targets)
        return np.array(self.outcomes)[y.astype(np.intp)] if self.outcomes else y

    def decide(self, scores: Floats) -> Floats:
        return scores[:, 0]

    def learn_treatment(self, treatment: Any, n_rows: int, treated: Any) -> tuple[Self, Floats]:
        """The task with its two treatments, if there are two, and the treatment as numbers."""
        values = _as_column(treatment, n_rows)
        labels = _labels(values, "treatment")
        if len(labels) == 1:
            raise ValueError(
                f"The treatment is {labels[0]!r} in every row, so there is nothing to compare."
            )
        if len(labels) > 2 and not _are_numbers(labels):
            raise ValueError(
                f"The treatment must have two values or be an amount, but it has {len(labels):,} "
                "labels. Fit one model for each treatment, on its rows and the untreated ones."
            )
        if treated is not None and (len(labels) > 2 or treated not in labels):
            raise ValueError(f"treated={treated!r} is not one of two values of the treatment.")
        task = self if len(labels) > 2 else replace(self, treatments=_in_order(labels, treated))
        return task, task.encode_treatment(values, n_rows)

    def encode_treatment(self, treatment: Any, n_rows: int) -> Floats:
        """1 for the treated and 0 for the others, or else the amounts."""
        values = _as_column(treatment, n_rows)
        if self.treatments:
            return _is_second(values, self.treatments, "treatment")
        amounts = values.astype(float)
        require(np.abs(amounts).max() < 1e100, "The treatment has a missing or infinite value.")
        return amounts

    @property
    def contrast(self) -> str:
        """What is compared, as in "the effect of ..."."""
        on = f", on the chance of {self.outcomes[1]!r}" if self.outcomes else ""
        if not self.treatments:
            return f"one more unit of the treatment{on}"
        return f"treatment {self.treatments[1]!r} in place of {self.treatments[0]!r}{on}"

    def pack(self) -> State:
        return super().pack() | {"outcomes": self.outcomes, "treatments": self.treatments}

    @classmethod
    def unpack(cls, state: State) -> Self:
        pairs = state["outcomes"], state["treatments"]
        require(all(type(x) is tuple and len(x) in (0, 2) for x in pairs), "labels are no pair")
        return cls(super().unpack(state).count, *pairs)


def _as_column(treatment: Any, n_rows: int) -> NDArray[Any]:
    if treatment is None or isinstance(treatment, str):
        raise ValueError(
            f"treatment must have a value for each row, not be {treatment!r}. If it is a column "
            "of the table, take it out of X and pass its values."
        )
    values = as_values(treatment)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"treatment has shape {values.shape}, but X has {n_rows} rows.")
    if values.dtype.kind in "cMm":
        raise ValueError(f"treatment holds values of type {values.dtype}. Convert it to numbers.")
    return values.ravel()


def _labels(values: NDArray[Any], name: str) -> list[Any]:
    if values.dtype.kind in "biufmM":
        distinct, missing = np.unique(values).tolist(), values != values
    else:
        levels = factorize(values)
        distinct, missing = list(levels.distinct), levels.codes < 0
    if missing.any():
        raise ValueError(
            f"{name} is missing (NaN) in {missing.sum():,} rows, first in row {missing.argmax()}. "
            "Drop those rows."
        )
    return [x.item() if isinstance(x, np.generic) else x for x in distinct]


def _are_numbers(labels: list[Any]) -> bool:
    return not any(isinstance(x, str | bytes) for x in labels)


def _place(label: Any) -> tuple[int, str]:
    words = set(str(label).lower().replace("_", " ").replace("-", " ").split())
    if words & {"not", "non", *_FIRST.split()}:  # as in "no treatment"
        return -2, str(label)
    if words & set(_USUAL.split()):
        return -1, str(label)
    return int(bool(words & set(_SECOND.split()))), str(label)


def _in_order(labels: list[Any], treated: Any) -> tuple[Any, ...]:
    if treated is not None:
        return tuple(sorted(labels, key=lambda label: bool(label == treated)))
    if _are_numbers(labels):
        return tuple(sorted(labels))
    first, second = sorted(labels, key=_place)
    if _place(first)[0] == _place(second)[0]:
        warnings.warn(
            f"Effects are those of {second!r} in place of {first!r}, by the order of the "
            f"alphabet. Say which is the treatment with treated={second!r} or treated={first!r}.",
            stacklevel=5,
        )
    return first, second


def _is_second(values: NDArray[Any], pair: tuple[Any, ...], name: str) -> Floats:
    if others := [x for x in _labels(values, name) if x not in pair]:
        raise ValueError(f"{name} holds {others[0]!r}, but the model knows only {pair}.")
    return (values == pair[1]).astype(float)
