"""The parallel family: independent members on their own bags, judged by the rows they left out."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import get_scorer_names

from ..data.targets import Floats
from ..engine.bags import Bags, count_judges
from ..progress import progress_bar
from .base import Members
from .ensemble import Ensemble
from .parameters import draw_seed
from .recipe import ColumnDraw, LearnerRecipe, Recipe, TreeRecipe
from .sampling import plan_bags
from .scoring import score
from .settings import resolve, weigh_classes
from .training import Fingerprint, Training

ATTRIBUTES = """
    estimators_ : list of estimators
        The members. Trees are light views, made on demand.
    estimators_samples_ : list of ndarray
        The rows of each member's bag, with their repeats.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the impurity that the trees removed.
    oob_score_ : float
        With `oob_score`, the score of the out-of-bag predictions.
    oob_decision_function_, oob_prediction_ : ndarray
        With `oob_score`, a classifier's probabilities or a regressor's values for the training
        rows; NaN for a row that no member left out.
"""


class Bagged(Ensemble):
    """A fit is three steps, so that the middle one can run anywhere: `_plan`, the recipe's `make`
    for a range of members, and `_finish`."""

    oob_score: Any
    warm_start: bool

    # Both are None where members came from more than one recipe, or from another library.
    _bags: Bags | None
    _fingerprint: Fingerprint | None
    _seed: int
    _column_draw: ColumnDraw | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Grow each tree on its own bag.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights, for the splits, the leaves and the out-of-bag score. Rows of weight
            zero are absent.
        groups : array-like of shape (n_rows,), optional
            Bags draw whole groups, which keeps out-of-bag estimates honest for repeated rows.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, {})

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        members = range(len(self._fitted()))
        if self._bags is None:
            raise AttributeError("This model's members were not all drawn from the same rows.")
        return [self._bags.rows(t) for t in members]

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, params: Mapping[str, Any]
    ) -> Self:
        with self._fitting():
            recipe = self._plan(X, y, sample_weight, groups, params)
            wanted = self._members_wanted()
            with progress_bar("Fitting", len(wanted), bool(self.verbose)) as progress:
                parts = [recipe.make(wanted, self._threads(), progress)] if wanted else []
                progress(len(wanted))
            self._finish(recipe, parts)
        return self

    def _continues(self) -> bool:
        return bool(self.warm_start) and self.__sklearn_is_fitted__()

    def _plan(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, params: Mapping[str, Any]
    ) -> Recipe:
        if isinstance(self.oob_score, str) and self.oob_score not in get_scorer_names():
            raise ValueError(
                f"oob_score={self.oob_score!r} is not among sklearn.metrics.get_scorer_names()."
            )
        learner, again = self._learner(), self._continues()
        data = self._read(X, y, sample_weight, again=again)
        seed = self._seed if again else draw_seed(self.random_state)
        columns = self._plan_columns(seed, len(data.schema.kinds))
        if again and columns != self._column_draw:
            raise ValueError("max_features and bootstrap_features cannot change in a warm start.")

        by_bag = isinstance(weighting := getattr(learner, "class_weight", None), str)
        by_bag = by_bag and weighting == "balanced_subsample"
        weights = data.weights
        if data.encoded and not by_bag:
            weights = weigh_classes(learner, data, weights)
        bags = plan_bags(self, data, weights, groups, seed)
        if self.oob_score and not bags.random:
            raise ValueError(
                "Out of bag estimation needs bags that leave rows out: set bootstrap=True, or "
                "max_samples below the number of rows."
            )
        if not data.encoded:
            return LearnerRecipe(data, bags, columns, learner, params)
        settings = resolve(learner, data, columns.size if columns else None)
        varied = bags.random or settings.random_cuts
        settings = replace(settings, shuffle_levels=varied, balance_classes=by_bag)
        return TreeRecipe(data, bags, columns, weights, settings)

    def _plan_columns(self, seed: int, n_columns: int) -> ColumnDraw | None:
        return None

    def _members_wanted(self) -> range:
        have = len(self._members) if self._continues() else 0
        if self.n_estimators < have:
            raise ValueError(
                f"n_estimators={self.n_estimators} must be at least the {have} members already "
                "fitted when warm_start=True."
            )
        if self.n_estimators == have:
            warnings.warn(
                "Warm-start fitting without increasing n_estimators does not fit new trees.",
                stacklevel=4,
            )
        return range(have, self.n_estimators)

    def _finish(self, recipe: Recipe, parts: Sequence[Members]) -> None:
        """Become the model of these members, in order, after any that a warm start keeps."""
        data = recipe.data
        fingerprint, consistent = data.fingerprint(), True
        if self._continues():
            parts = [self._members, *parts]
            consistent = self._same_draws(recipe.bags, fingerprint)
            if self.oob_score and not consistent:
                raise ValueError("oob_score needs a warm start to keep the same data and sampling.")
        self._adopt(data.schema, data.outputs, type(parts[0]).join(parts))  # type: ignore[arg-type]
        self._seed, self._column_draw = recipe.bags.seed, recipe.column_draw
        self._bags, self._fingerprint = (recipe.bags, fingerprint) if consistent else (None, None)
        if self.oob_score:
            self._record_oob(data, self._out_of_bag(data, recipe.bags))

    def _same_draws(self, bags: Bags, fingerprint: Fingerprint) -> bool:
        if self._bags is None or self._fingerprint is None:
            return False
        same_data = self._fingerprint.difference(fingerprint, self._schema) is None
        return same_data and np.array_equal(self._bags.counts(0), bags.counts(0))

    def _out_of_bag(self, data: Training, bags: Bags) -> Floats:
        """(rows, width): prediction with a mask. NaN where no member left the row out."""
        masks = bags.masks(range(len(self._members)), self._threads())
        sums = self._voters(self._members).sums(data.X, self._threads(), masks)
        with np.errstate(invalid="ignore"):
            return sums / count_judges(masks, bags.n_rows)[:, None]

    def _record_oob(self, data: Training, predictions: Floats) -> None:
        if gaps := np.count_nonzero(np.isnan(predictions[:, 0])):
            warnings.warn(
                f"{gaps:,} of {len(predictions):,} rows were in every bag. They get NaN and stay "
                "out of the out-of-bag score; more members would judge them.",
                stacklevel=5,
            )
        outputs = data.outputs
        self.oob_score_ = score(self.oob_score, outputs, data.targets, predictions, data.weights)
        if not outputs.classes:
            self.oob_prediction_ = outputs.decide(predictions)
        elif outputs.count == 1:
            self.oob_decision_function_ = predictions
        else:
            self.oob_decision_function_ = outputs.by_output(predictions).transpose(0, 2, 1)

    def _member_columns(self) -> Sequence[NDArray[Any]] | None:
        draw = self._column_draw
        return list(draw.draw(range(len(self._members)))) if draw else None

    def _voters(self, members: Members) -> Members:
        return members.hard if getattr(self, "voting", "soft") == "hard" else members

    def _predictions(self, rows: Any) -> Floats:
        sums = self._voters(self._members).sums(rows, self._threads())
        sums /= len(self._members)
        return sums
