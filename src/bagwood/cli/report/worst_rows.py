"""The rows that a model got most wrong, each with the reasons for its answer."""

from typing import Any

import numpy as np

from ...analysis.compare import make_model
from ...data.arrays import Floats, Indices
from ...engine.bags import unpack
from ...estimators.base import adopt
from ...model.fitted import Fitted
from ...model.parts import Draws
from ..assessment import FIRST_TREES, LARGE_ROWS
from ..held_out import HeldOut
from ..predictor import Predictor
from ..reasons import effects_of, obstacle, strongest

MOST_ROWS, REASONS = 10, 3


def worst_rows(held_out: HeldOut, model: Predictor, out_of_bag: bool) -> list[dict[str, Any]]:
    data, prediction, truth = held_out.data, held_out.prediction, held_out.truth
    wrongness, answers = held_out.errors, None
    if held_out.classes:
        own = np.where(truth < 0, 0, prediction[np.arange(len(truth)), truth])
        wrongness = (prediction.max(axis=1) - own) * (prediction.max(axis=1) > 0.5)
    rows = np.argsort(-wrongness, kind="stable")[:MOST_ROWS]
    rows = rows[wrongness[rows] > 0]
    if held_out.classes:
        answers = prediction[rows].argmax(axis=1)
    worst = data.take(rows)
    reasons: list[tuple[Any, ...]] = [()] * len(rows)
    if len(rows) and not obstacle(model):
        assert worst.rows is not None
        table = model.table(worst.X)
        effects = (
            _out_of_bag_effects(model, table, worst.rows, answers)
            if out_of_bag
            else effects_of(model.estimator, table, answers)
        )
        reasons = strongest(worst.X, effects, REASONS).rows()
    names = [name for name, why in data.left_out.items() if why in ("identifier", "group")]
    return [
        {
            "place": worst.place(at),
            "identifier": {name: worst.cell_column(name)[at] for name in names[:1]},
            "recorded": worst.y[at],
            "answer": prediction[row] if answers is None else held_out.classes[answers[at]],
            "confidence": prediction[row].max(),
            "reasons": [x for x in zip(reasons[at][::2], reasons[at][1::2], strict=True) if x[1]],
        }
        for at, row in enumerate(rows)
    ]


def _out_of_bag_effects(model: Predictor, X: Any, rows: Indices, toward: Indices | None) -> Floats:
    """By the trees that left each row out. The others have learnt its answer by heart."""
    fitted, bags = model.fitted, model.fitted[Draws].bags
    assert bags is not None
    sums, counts = np.zeros(X.shape), np.zeros((len(rows), 1))
    tree = make_model("tree", bool(model.classes))
    for t in range(len(fitted.trees))[: 2 * FIRST_TREES if bags.n_rows > LARGE_ROWS else None]:
        own = np.flatnonzero(unpack(bags.masks(range(t, t + 1), 1)[0], bags.n_rows)[rows])
        if len(own):
            adopt(
                tree, Fitted(fitted.schema, fitted.task, fitted.trees[t : t + 1], hard=fitted.hard)
            )
            sums[own] += effects_of(tree, X[own], None if toward is None else toward[own])
            counts[own] += 1
    return sums / np.maximum(counts, 1)
