"""A bagged model's members, each with the training rows that it left out."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, cast

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from ..data.arrays import Floats, Indices
from ..data.raw import take_rows
from ..engine.bags import Bags, unpack
from ..engine.batches import batches
from ..engine.node_estimates import MemberPrediction, leave_one_out
from ..engine.oob_leaves import OobLeaves
from ..engine.trees import Trees
from ..estimators.averaging import AveragingEnsemble, spec_of
from ..estimators.base import fitted_of, read_rows, threads_of
from ..fitting.bagging import oob_rows
from ..fitting.scoring import score
from ..model.learners import map_with_config
from ..model.parts import Draws
from ..model.training import Training

Conversion = Callable[[Floats], Floats]
"""What is wanted of (rows, width) scores. A tree applies it to its leaves, not to every row."""


def unchanged(scores: Floats) -> Floats:
    return scores


def read_training(model: Any, X: Any, y: Any, sample_weight: Any) -> Training:
    """The data, if it is what the model was fitted on and some of it is out of bag."""
    if not isinstance(model, AveragingEnsemble):
        raise TypeError(
            "OutOfBag needs one of bagwood's forests or Bagging models, not "
            f"{type(model).__module__.partition('.')[0]}'s {type(model).__name__}."
        )
    draws = fitted_of(model)[Draws]
    if draws.bags is None or draws.fingerprint is None:
        raise ValueError(
            "This model does not know its bootstrap samples, or they are not all of the same "
            "data: it came from another library, was fitted on Dask blocks, had its data or "
            "sampling changed in a warm start, or has estimators that were fitted on other data."
        )
    if not draws.bags.random:
        raise ValueError(
            "Every estimator was fitted on all rows, so no row is out of bag. Fit with "
            "bootstrap=True, or max_samples below the number of rows."
        )
    fitted, rows = read_rows(model, X)
    data = spec_of(model).reader.read_again(fitted.schema, fitted.task, rows, y, sample_weight)
    if difference := draws.fingerprint.difference(data.fingerprint(), data.schema):
        raise ValueError(
            f"This is not the data that the model was fitted on: {difference}. OutOfBag needs "
            "the X, y and sample_weight that were passed to fit."
        )
    return data


class OobData:
    def __init__(self, model: AveragingEnsemble, data: Training) -> None:
        self.model, self.data = copy(model), data  # a later fit must not reach us
        fitted = fitted_of(self.model)
        bags = fitted[Draws].bags
        assert bags is not None
        self.bags: Bags = bags
        self.members, self.threads = fitted.voters, threads_of(model)
        self.task, self.targets, self.n_rows = data.task, data.targets, len(data.targets)
        self.acting = fitted.acting  # a threshold is for the ensemble, not for its members
        given = data.weights
        self.weights = np.ones(self.n_rows) if given is None else given / given.max()
        # For the rows of one member, among which heavy ones are rare if bags were drawn by weight.
        self.member_weights = cast(Floats, bags.oob_weights(self.weights))
        self.masks = bags.masks(range(len(self)), self.threads)
        self.has_oob_leaves = fitted.members.find(OobLeaves) is not None

    def __len__(self) -> int:
        return len(self.members)

    def left_out(self, t: int) -> Indices:
        return np.flatnonzero(unpack(self.masks[t], self.n_rows))

    def predictions(self, convert: Conversion = unchanged) -> Iterator[MemberPrediction]:
        """Each member's, in order."""
        if self.has_oob_leaves:
            fitted = fitted_of(self.model)
            oob = oob_rows(spec_of(self.model), self.data, self.bags, self.threads, fitted.trees)
            for rows, scores, counted in leave_one_out(fitted.trees, oob, hard=fitted.hard):
                yield MemberPrediction(rows, convert(scores), counted)
            return
        for rows, scores in self._in_bag_predictions(convert):
            yield MemberPrediction(rows, scores, np.ones(len(rows), bool))

    def scored_predictions(
        self, convert: Conversion = unchanged
    ) -> Iterator[tuple[Indices, Floats]]:
        """The rows on which each member is itself scored, and its scores for them."""
        for rows, scores, counted in self.predictions(convert):
            kept = counted & (self.weights[rows] > 0)
            yield (rows, scores) if kept.all() else (rows[kept], scores[kept])

    def is_default(self, scoring: Any) -> bool:
        return scoring is None or scoring == self.task.metric.name

    def score(self, scoring: Any, scores: Floats, rows: Indices | slice = slice(None)) -> float:
        """Of all rows, or of one member's."""
        weights = self.data.weights
        if not isinstance(rows, slice) and self.bags.unit_weights is not None:
            weights = self.member_weights
        weights = None if weights is None else weights[rows]
        task = self.acting if isinstance(rows, slice) else self.task
        return score(scoring, task, self.targets[rows], scores, weights)

    def score_if_defined(
        self, scoring: Any, scores: Floats, rows: Indices | slice = slice(None)
    ) -> float:
        """NaN where these rows are too few for a scorer that is known to suit all of them."""
        try:
            return self.score(scoring, scores, rows)
        except ValueError:
            return np.nan

    def _in_bag_predictions(self, convert: Conversion) -> Iterator[tuple[Indices, Floats]]:
        members, X, width = self.members, self.data.X, self.task.width
        if not isinstance(members, Trees):

            def predict(t: int) -> tuple[Indices, Floats]:
                if len(rows := self.left_out(t)) == 0:
                    return rows, convert(np.empty((0, width)))
                return rows, convert(members.predict(t, take_rows(X, rows)))

            for batch in batches(len(self), self.n_rows * width, least=self.threads):
                yield from map_with_config(predict, range(len(self))[batch], self.threads)
            return
        for batch in batches(len(self), self.n_rows):
            found = members[batch].leaves(X, self.threads, self.masks[batch])
            for t, nodes in enumerate(found, batch.start):
                rows = self.left_out(t)
                table, place = leaf_table(members, t)
                yield rows, convert(table).take(place.take(nodes[rows]), axis=0)


def leaf_table(trees: Trees, t: int) -> tuple[Floats, Indices]:
    """The scores of tree t's leaves, and the place among them of each node that is a leaf."""
    tree = trees[t : t + 1]
    return tree.leaf_values(), np.cumsum(tree.nodes["left"] == 0) - 1


@contextmanager
def scoring_few_rows() -> Iterator[None]:
    """A member's few rows may lack a class. The scorer would say so once for each member."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.metrics")
        yield
