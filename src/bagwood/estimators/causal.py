"""The causal forest. `fitting/causal` has the method."""

import warnings
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from .. import limits
from ..checks import require
from ..data.arrays import Floats
from ..data.tables import as_values
from ..engine.links import IDENTITY
from ..fitting.causal.recipe import fit_causal
from ..fitting.plan import Make
from ..model.effect_intervals import predict_interval
from ..model.effects import AverageEffect, Heterogeneity, Scores
from ..model.fitted import Fitted
from ..model.parts import Additive, Blend, Study
from ..tasks import Effect
from .auto import AutoForest
from .base import Model, adopt, annotate, fitted_of, read_rows, threads_of
from .docstrings import documented
from .parameters import RULES, check_parameters, draw_seed, whole

_NO_OVERLAP = "No effect can be estimated without overlap, so these predictions mean nothing."
_ATTRIBUTES = """
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's effect, by models that have not seen it. NaN for a weight of zero.
    propensity_ : ndarray of shape (n_rows,)
        Each training row's chance of treatment, or its expected amount: out of bag, or as given.
    overlap_ : ndarray of bool, of shape (n_rows,)
        The training rows like which both treated and untreated ones were seen.
    treatments_ : tuple or None
        The untreated and the treated value. None for an amount.
    outcomes_ : tuple or None
        The labels of a y of two classes. Effects are on the chance of the second.
    components_ : dict of ndarray
        Each component's `name`, its `weight` as a share of the blend, and its own `oob_loss`.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the variation in the predicted effect.
"""


@documented(
    _ATTRIBUTES,
    n_estimators=(
        "int",
        "The trees of the honest forest, rounded down to fill teams of one size. More give\n"
        "steadier intervals.",
    ),
    treated=(
        "label or None",
        'Which of two values is the treatment. By default it is the larger number, "yes",\n'
        '"treated" or the like, or the one that is not "control", "placebo", "none" or the like.\n'
        "Otherwise it is the last in the alphabet, and a warning says so.",
    ),
)
class CausalForest(Model):
    """The effect of a treatment on an outcome, for each row and on average.

    It assumes that X holds everything that influenced both the treatment and the outcome, and
    nothing that the treatment changed. A randomised trial ensures the first.

    The model is a blend of an honest forest and some simpler models, which `shap_values` explains
    exactly.
    """

    __metadata_request__fit = {"groups": False}  # noqa: RUF012

    _task = Effect
    _rules = RULES | {"n_estimators": whole(4, limits.MEMBERS)}
    _parts = (Additive, Blend, Study)
    _multiple_outputs = False

    n_estimators: int
    treated: Any
    random_state: Any
    verbose: int

    components_ = AutoForest.components_

    def __init__(
        self,
        n_estimators: int = 400,
        *,
        treated: Any = None,
        categorical_features: Any = "from_dtype",
        date_features: str = "calendar",
        handle_unknown: str = "ignore",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any,
        sample_weight: Any = None,
        groups: Any = None,
        propensity: Any = None,
    ) -> Self:
        """Learn how the treatment changes the outcome.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            What was known before the treatment. Text, categories, dates and missing values need
            no preprocessing.
        y : array-like of shape (n_rows,)
            The outcome: numbers, or two classes.
        treatment : array-like of shape (n_rows,)
            Two values, or an amount, whose effect is then that of one more unit.
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights, as in a survey. Rows of weight zero are absent.
        groups : array-like of shape (n_rows,), optional
            Rows that belong together, such as the pupils of a school. They are left out together,
            and standard errors allow for them.
        propensity : float or array-like of shape (n_rows,), optional
            The chance of treatment, or the expected amount, where it is known, as in a trial.
        """
        fit_effects(self, X, y, treatment, sample_weight, groups, propensity)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict each row's effect: its outcome with the treatment, less that without.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        if fitted_of(self)[Study].least_balance == np.inf:
            warnings.warn(_NO_OVERLAP, stacklevel=2)
        return super().predict(X)

    def predict_interval(self, X: Any, coverage: float = 0.95) -> Floats:
        """Predict a confidence interval for the average effect of rows with each row's columns.

        It is centred on the prediction. It is wider for a row with little overlap, and unbounded
        for such a row if the training rows had too little for an average.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
        coverage : float, default=0.95
            The share of rows whose interval should hold their true effect.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and upper ends.
        """
        return predict_interval(*read_rows(self, X), coverage, threads_of(self))

    def average_effect(self, among: Any = "all") -> AverageEffect:
        """Estimate the average effect among the training rows, from doubly robust scores.

        Where too many of them lack overlap there is no estimate, and a warning says for whom one
        can be given.

        Parameters
        ----------
        among : {"all", "treated", "untreated", "overlap"} or array-like of bool, default="all"
            "overlap" weights each row by how uncertain its treatment was. A mask has a value for
            each training row, and should follow from X. For the rows of the largest predicted
            effects, see `heterogeneity`.

        Returns
        -------
        AverageEffect
            With `estimate`, `std_error`, `lower`, `upper`, `p_value`, `contrast` and `caveat`.
        """
        found = Scores.of(fitted_of(self)).average(among)
        if found.caveat:
            warnings.warn(found.caveat, stacklevel=2)
        return found

    def heterogeneity(self) -> Heterogeneity:
        """Test whether effects differ, and whether treating the top rows first would pay.

        Returns
        -------
        Heterogeneity
            With `p_value`, the estimates `calibration` and `rank_weighted`, and the curve of the
            top rows: `shares`, `effects`, `lower` and `upper`.
        """
        return Scores.of(fitted_of(self)).heterogeneity()

    @property
    def oob_prediction_(self) -> Floats:
        study = fitted_of(self)[Study]
        return study.by_user_row(study.effects)

    @property
    def propensity_(self) -> Floats:
        study = fitted_of(self)[Study]
        return study.by_user_row(study.propensity)

    @property
    def overlap_(self) -> NDArray[np.bool_]:
        scores = Scores.of(fitted_of(self))
        return scores.study.by_user_row(scores.overlap.rows.astype(float)) == 1

    @property
    def treatments_(self) -> tuple[Any, ...] | None:
        return cast(Effect, fitted_of(self).task).treatments or None

    @property
    def outcomes_(self) -> tuple[Any, ...] | None:
        return cast(Effect, fitted_of(self).task).outcomes or None

    def _check_loaded(self, fitted: Fitted) -> None:
        super()._check_loaded(fitted)
        require(fitted[Additive].link is IDENTITY and fitted.trees.scalar, "an effect is no number")


def fit_effects(
    model: CausalForest,
    X: Any,
    y: Any,
    treatment: Any,
    sample_weight: Any = None,
    groups: Any = None,
    propensity: Any = None,
    make: Make | None = None,
) -> None:
    check_parameters(model, model._rules)
    data = model._reader().read(X, y, sample_weight)
    n_rows = len(data.targets)
    task, amounts = cast(Effect, data.task).learn_treatment(treatment, n_rows, model.treated)
    data = replace(data, task=task)
    if propensity is not None:
        propensity = _read_propensity(propensity, n_rows, bool(task.treatments))
    settings = model.n_estimators, draw_seed(model.random_state), threads_of(model)
    fitted = fit_causal(data, amounts, propensity, groups, *settings, bool(model.verbose), make)
    adopt(model, fitted)
    annotate(model, **data.fingerprint().as_notes())
    if caveat := Scores.of(fitted).average("all").caveat:
        warnings.warn(caveat, stacklevel=3)


def _read_propensity(propensity: Any, n_rows: int, is_chance: bool) -> Floats:
    try:
        values = np.broadcast_to(as_values(propensity).astype(float), n_rows)
    except (TypeError, ValueError):
        raise ValueError("propensity must be a number, or have one for each row.") from None
    require(np.abs(values).max() < 1e100, "propensity has a missing or infinite value.")
    if is_chance and not (values.min() >= 0 and values.max() <= 1):
        raise ValueError("propensity is the chance of treatment, and must lie from 0 to 1.")
    return values
