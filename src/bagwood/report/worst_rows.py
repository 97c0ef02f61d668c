"""The rows that a model got most wrong, each with the reasons for its answer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..analysis.compare import make_model
from ..assessment.held_out import HeldOut
from ..assessment.predictor import Label, Predictor
from ..assessment.reasons import (
    MOST_QUOTED,
    QuotedRow,
    effects_of,
    free_texts,
    obstacle,
    quote_rows,
)
from ..assessment.validation import FIRST_TREES, LARGE_ROWS, OutOfBagValidation, Validation
from ..data.arrays import Floats, Indices
from ..engine.bags import unpack
from ..estimators.base import adopt
from ..model.fitted import Fitted
from ..model.parts import Draws
from ..tables.dataset import Dataset
from .decisions import rare_class


class Mistake(NamedTuple):
    row: QuotedRow
    recorded: Label
    answer: Label
    chance: float  # of a rare class, or else of the answer


def worst_rows(validation: Validation) -> Iterator[Mistake]:
    model, held_out = validation.model, validation.held_out
    rare = rare_class(held_out)
    rows = _worst(held_out, rare)
    if len(rows) == 0:
        return iter(())
    worst = held_out.data.take(rows)
    scores = held_out.scores[rows]
    shown = scores.argmax(axis=1) if rare is None else np.full(len(rows), rare)
    toward = shown if model.classes else None
    if obstacle(model):
        effects = np.zeros(worst.X.shape)
    elif isinstance(validation, OutOfBagValidation):
        effects = _out_of_bag_effects(model, worst, toward)
    else:
        effects = effects_of(model, worst.X, toward)
    answers = model.task.decide(scores).tolist()
    chances = scores[np.arange(len(rows)), shown]
    quoted = quote_rows(worst, effects, free_texts(model, held_out.data))
    return map(Mistake, quoted, worst.y, answers, chances)


def _worst(held_out: HeldOut, rare: int | None) -> Indices:
    """Of a rare class, the loudest false alarms and the deepest misses, which would drown them."""
    if rare is not None:
        order = np.argsort(held_out.scores[:, rare], kind="stable")
        is_rare = held_out.truth[order] == rare
        loud = held_out.scores[order, rare] > held_out.mean(held_out.truth == rare)
        alarms, misses = order[~is_rare & loud][::-1], order[is_rare & (held_out.errors[order] > 0)]
        return np.concatenate([alarms[: MOST_QUOTED // 2], misses[: MOST_QUOTED // 2]])
    wrongness = held_out.errors
    if held_out.model.classes:
        confidence = held_out.scores.max(axis=1)
        wrongness = wrongness * (confidence - held_out.chance_of_truth) * (confidence > 0.5)
    rows = np.argsort(-wrongness, kind="stable")[:MOST_QUOTED]
    return rows[wrongness[rows] > 0]


def _out_of_bag_effects(model: Predictor, part: Dataset, toward: Indices | None) -> Floats:
    """By the trees that left each row out. The others have learnt its answer by heart."""
    fitted = model.fitted
    bags = fitted[Draws].bags
    assert bags is not None
    sums = np.zeros(part.X.shape)
    counts = np.zeros((len(sums), 1))
    tree = make_model("tree", bool(model.classes))
    for t in range(len(fitted.trees))[: 2 * FIRST_TREES if bags.n_rows > LARGE_ROWS else None]:
        left_out = unpack(bags.masks(range(t, t + 1), 1)[0], bags.n_rows)
        if len(rows := np.flatnonzero(left_out[part.rows])):
            one = Fitted(fitted.schema, fitted.task, fitted.trees[t : t + 1], hard=fitted.hard)
            adopt(tree, one)
            classes = None if toward is None else toward[rows]
            sums[rows] += effects_of(Predictor.of(tree), part.X[rows], classes)
            counts[rows] += 1
    return sums / np.maximum(counts, 1)
