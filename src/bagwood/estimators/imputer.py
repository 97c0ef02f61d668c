"""ForestImputer. `fitting/imputing.py` has the algorithm."""

from typing import Any, Self

from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..checks import State
from ..data.schema import Schema
from ..engine.storing import shrink
from ..engine.threads import count_threads
from ..fitting.imputing import ImputingSpec, fit_imputation
from ..format.imputation import pack_imputation, unpack_imputation
from ..model.imputation import Imputation
from .averaging import spec_of
from .docstrings import documented
from .forest import RandomForestClassifier, RandomForestRegressor
from .parameters import BOOLEAN, NONE, RULES, check_parameters, draw_seed, whole
from .standalone import Standalone

_RULES = RULES | {
    "max_iter": whole(1, 1000),
    "min_samples_leaf": RULES["min_samples_leaf"] | NONE,
    "skip_complete": BOOLEAN,
}
_OF_FORESTS = ("max_features", "max_depth", "max_samples", "categorical_features")


@documented(
    """
    oob_error_ : ndarray of shape (n_features,)
        Each column's error on known cells that were hidden in the pattern of its missing values,
        and filled by trees that left their rows out. For categories and booleans it is the share
        that is wrong. For the rest it is the root mean squared error over the standard deviation,
        so that the mean would score 1. NaN for a column that has no forest.
    n_iter_ : int
        The number of rounds that were run.
    """,
    n_estimators=(
        "int",
        "The number of trees for each column. Rounds before the last grow at most 10.",
    ),
    max_iter=(
        "int",
        "The maximum number of rounds. Once the values stop converging, one last round is run.",
    ),
    min_samples_leaf=(
        "int, float or None",
        "The minimum number, or fraction, of distinct rows in a leaf. None means 1 for "
        "categories and booleans, and 3 for the rest.",
    ),
    skip_complete=(
        "bool",
        "Whether to skip columns that have no missing values in training, which saves time and "
        "memory. In new rows, their missing values then get the mean or the most frequent "
        "category.",
    ),
)
class ForestImputer(OneToOneFeatureMixin, TransformerMixin, Standalone[Imputation]):
    """Impute the missing values of a table, by missForest (Stekhoven and Bühlmann, 2012).

    A random forest predicts each column from the others, in rounds. The result is a
    table of the kind that was given, with the same column types and the same observed cells.
    """

    _auto_request_sample_weight = True  # routed unasked, as to scikit-learn's own from 1.10 on

    _rules, _derived = _RULES, ("oob_error_", "n_iter_")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_iter: int = 2,
        max_features: int | float | str | None = "sqrt",
        min_samples_leaf: int | float | None = None,
        max_depth: int | None = None,
        max_samples: int | float | None = None,
        skip_complete: bool = False,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators, self.max_iter, self.max_features = n_estimators, max_iter, max_features
        self.min_samples_leaf, self.max_depth = min_samples_leaf, max_depth
        self.max_samples, self.skip_complete = max_samples, skip_complete
        self.categorical_features = categorical_features
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow a forest for each column.

        Parameters
        ----------
        X : frame or array-like of shape (n_rows, n_features)
            NaN, None, NaT and null are missing values. Each column needs an observed value.
        y : None
            Not used, so that no target leaks into the features of a pipeline.
        sample_weight : array-like of shape (n_rows,), optional
            Relative weights, by which bootstrap samples are drawn and errors are averaged. Rows of
            weight zero are ignored.
        """
        check_parameters(self, _RULES)
        shared, leaf = {name: getattr(self, name) for name in _OF_FORESTS}, self.min_samples_leaf
        spec = ImputingSpec(
            spec_of(RandomForestRegressor(**shared, min_samples_leaf=leaf or 3)),
            spec_of(RandomForestClassifier(**shared, min_samples_leaf=leaf or 1)),
            spec_of(RandomForestRegressor(max_features=0.7, max_depth=3, min_samples_leaf=25)),
            self.n_estimators,
            self.max_iter,
            self.skip_complete,
        )
        seed, threads = draw_seed(self.random_state), count_threads(self.n_jobs)
        self._adopt(fit_imputation(spec, X, sample_weight, seed, threads, bool(self.verbose)))
        return self

    def transform(self, X: Any) -> Any:
        """Impute the missing values of any rows. Nothing is refitted, and X is not changed.

        Whole numbers, decimals and dates are rounded to the precision that they had in training.
        A column with two values, or with up to 20 and ten rows for each, gets the nearest of them.
        Text that holds numbers or dates is written in the same format as in training, and text
        that looks like numeric codes, such as postcodes, gets the most likely code.

        Parameters
        ----------
        X : frame or array-like of shape (n_rows, n_features)
            Named columns are matched by name.

        Returns
        -------
        frame or ndarray
            The training columns, in their order, in a table of the same kind as X.
        """
        check_is_fitted(self)
        filled = self._learnt.fill(X, type(self).__name__, count_threads(self.n_jobs))
        return self._as_output(filled)

    def _describe(self, learnt: Imputation) -> tuple[Schema, tuple[Any, ...]]:
        return learnt.schema, (learnt.errors.copy(), learnt.n_rounds)

    def _pack(self, learnt: Imputation, for_file: bool = False) -> State:
        return pack_imputation(learnt, shrink if for_file else dict)

    def _unpack(self, state: State) -> Imputation:
        return unpack_imputation(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
