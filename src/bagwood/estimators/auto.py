"""AutoForest: the most accurate model, with nothing to tune. `fitting/auto` has the method."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from ..checks import require
from ..data.arrays import Floats
from ..engine.links import LOG
from ..fitting.auto.problem import loss_for
from ..fitting.auto.recipe import fit_auto
from ..model.fitted import Fitted
from ..model.parts import Additive, Blend, Calibration, ErrorSizes, Part
from .base import Classifier, Model, Regressor, adopt, annotate, fitted_of, threads_of
from .calibrated import PredictsIntervals, PredictsSets
from .docstrings import documented
from .parameters import RULES, check_parameters, draw_seed, number, one_of

_ATTRIBUTES = """
    components_ : dict of ndarray
        Each component's `name`, its `weight` as a share of the blend, and its own `oob_loss`: the
        Brier score, squared error or deviance. ``pandas.DataFrame`` makes a table of it.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the variation in the components' scores, weighted as they are.
    oob_score_ : float
        The accuracy or R² on rows that neither the components nor their weights were fitted to.
    oob_decision_function_, oob_prediction_ : ndarray
        A classifier's probabilities or a regressor's values for the training rows, out of bag.
        NaN for a row that was never left out, as most are not in a table of over 6,000 rows.
"""


class AutoForest(Model):
    # Routed groups are for the splitter, as in scikit-learn, unless set_fit_request asks for them.
    __metadata_request__fit = {"groups": False}  # noqa: RUF012

    _parts: ClassVar[tuple[type[Part], ...]] = (Additive, Blend, Calibration)
    _multiple_outputs = False

    monotonic_cst: Any
    random_state: Any
    text_features: Any
    verbose: int

    def __init__(
        self,
        *,
        categorical_features: Any = "from_dtype",
        date_features: str = "calendar",
        text_features: Any = "auto",
        handle_unknown: str = "ignore",
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit each component on samples of the rows, and blend them by out-of-bag predictions.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights, for the components, the blend and the out-of-bag score. Rows of weight
            zero are ignored.
        groups : array-like of shape (n_rows,), optional
            Samples take whole groups. Pass them if rows repeat or belong together, or the blend
            will favour the components that memorise.
        """
        check_parameters(self, self._rules)
        data = replace(self._reader(), text=self.text_features).read(X, y, sample_weight)
        seed = draw_seed(self.random_state)
        threads, verbose = threads_of(self), bool(self.verbose)
        adopt(
            self, *fit_auto(data, groups, seed, threads, verbose, self._power(), self.monotonic_cst)
        )
        annotate(self, **data.fingerprint().as_notes())
        return self

    def _power(self) -> float:
        """Of the Tweedie deviance that is minimised, or 0."""
        return 0

    @property
    def components_(self) -> dict[str, NDArray[Any]]:
        blend = fitted_of(self)[Blend]
        names = np.array(blend.names, dtype=object)
        return {"name": names, "weight": blend.shares.copy(), "oob_loss": blend.losses.copy()}

    def _check_loaded(self, fitted: Fitted) -> None:
        super()._check_loaded(fitted)
        loss = loss_for(fitted.task)
        links = (loss.link,) if loss.classifies else (loss.link, LOG)
        require(fitted[Additive].link in links, "the link does not suit the outputs")
        require(fitted.trees.width == loss.width, "the trees do not suit the outputs")


@documented(_ATTRIBUTES)
class AutoForestClassifier(Classifier, AutoForest, PredictsSets):
    """A blend of bagged boosters, a network and a logistic model, with nothing to tune.

    Each component predicts its own out-of-bag rows, and those predictions decide the weights. The
    result is one additive model of the log-odds, which `shap_values` explains.
    """

    def decision_function(self, X: Any) -> Floats:
        """Predict the log-odds.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, the log-odds of the second. For more, scores whose softmax is
            `predict_proba`.
        """
        scores = self._scores(X)[1]
        return scores if scores.shape[1] > 2 else scores[:, -1].copy()


@documented(
    _ATTRIBUTES,
    loss=(
        '"squared_error", "poisson", "gamma" or "tweedie"',
        "The last three are deviances: for counts, for amounts above 0, and for amounts that are "
        "often 0. With exposure, give the rate as y, and the exposure as `sample_weight`.",
    ),
    power=(
        "float from 1 to 2",
        'The power of the "tweedie" loss. 1 is "poisson", and 2 is "gamma".',
    ),
)
class AutoForestRegressor(Regressor, AutoForest, PredictsIntervals):
    """A blend of bagged boosters, a network and a ridge model, with nothing to tune.

    Each component predicts its own out-of-bag rows, and those predictions decide the weights. The
    result is one additive model, which `shap_values` explains. Under a deviance, it is a
    model of the prediction's logarithm.
    """

    _parts = (*AutoForest._parts, ErrorSizes)
    _rules = RULES | {
        "loss": one_of("squared_error", "poisson", "gamma", "tweedie"),
        "power": number("from 1 to 2", lambda x: 1 <= x <= 2),
    }

    loss: str
    power: float

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        power: float = 1.5,
        categorical_features: Any = "from_dtype",
        date_features: str = "calendar",
        text_features: Any = "auto",
        handle_unknown: str = "ignore",
        monotonic_cst: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared_error"
        return tags

    def _power(self) -> float:
        if self.loss != "tweedie" and self.power != 1.5:
            raise ValueError(f'power={self.power} needs loss="tweedie", not "{self.loss}".')
        return {"squared_error": 0, "poisson": 1, "gamma": 2}.get(self.loss, float(self.power))
