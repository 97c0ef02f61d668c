"""ForestSelector. `fitting/selection.py` has the algorithm."""

import warnings
from datetime import date, timedelta
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..checks import State
from ..data.calendar import Calendar
from ..data.frames import collect
from ..data.labels import MOST_CLASS_CODES
from ..data.raw import arrange, take_columns
from ..data.schema import Schema
from ..data.tables import as_values
from ..engine.threads import count_threads
from ..fitting.selection import Search, choose
from ..format.selection import Selection
from ..model.training import Reader
from ..tasks import Classification, Regression, Survival, Task
from .docstrings import documented
from .parameters import RULES, check_parameters, draw_seed, number, one_of
from .standalone import Standalone

_TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "survival": Survival,
}
_RULES = RULES | {
    "fdr": number("between 0 and 1", lambda x: 0 < x < 1),
    "task": one_of("auto", *_TASKS),
}


@documented(
    """
    p_values_ : ndarray of shape (n_features,)
        The chance of so much evidence for a column if it were of no use at all. They make no
        allowance for the number of columns, and are most precise near the line that `fdr` draws.
    n_estimators_ : int
        The number of trees that were grown. None is kept.
    """,
    fdr=("float", "The share of the chosen columns that may be expected to be useless."),
    task=(
        '"auto", "classification", "regression" or "survival"',
        '"auto" takes text for classes, and a structured array, or a column of events beside\n'
        "one of times, for survival. It tests 3 to 20 distinct whole numbers both as classes\n"
        "and as values, each at half of `fdr`.",
    ),
)
class ForestSelector(SelectorMixin, Standalone[Selection]):
    """Keep every column that tells something about the target, at a stated false discovery rate.

    Each column is tested for a trend, and its splits are tested on the rows that their trees left
    out. Trees are added until more would hardly change the choice. A proxy of a useful column is
    useful too.
    """

    _rules, _derived = _RULES, ("p_values_", "n_estimators_")

    def __init__(
        self,
        fdr: float = 0.05,
        *,
        task: str = "auto",
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.fdr, self.task, self.categorical_features = fdr, task, categorical_features
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        """Test each column.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Text, categories, dates and missing values need no preprocessing.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Classes, values, or each row's (event, time).
        groups : array-like of shape (n_rows,), optional
            For rows that are not independent, such as those of one patient.
        """
        check_parameters(self, _RULES)
        y = collect(y)
        tasks = _possible_tasks(y) if self.task == "auto" else [_TASKS[self.task]]
        seed, threads = draw_seed(self.random_state), count_threads(self.n_jobs)
        X, found, n_trees = collect(X), [], 0
        for task in tasks:  # they share the error rate
            reader = Reader(task, True, self.categorical_features, expand=(Calendar,))
            data = reader.read(X, y, None)
            search = Search(data, groups, self.fdr / len(tasks), seed, threads)
            found.append(len(tasks) * search.p_values())
            n_trees += search.n_trees
        p_values = np.min(found, axis=0, initial=1)
        columns = Schema(data.schema.names, tuple("number" for _ in p_values))
        self._adopt(Selection(columns, p_values, n_trees))
        return self

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns, as they are. If there are none, it warns.

        Parameters
        ----------
        X : frame, array-like or sparse matrix of shape (n_rows, n_features)
            Named columns are matched by name.

        Returns
        -------
        frame, ndarray or sparse matrix
            A table of the same kind as X, with its columns in the order of the fit.
        """
        chosen = self.get_support(indices=True)
        X = arrange(X, self._learnt.columns, type(self).__name__)
        if len(chosen) == 0:
            warnings.warn(
                # It begins as scikit-learn's does, for the filters that users have written.
                f"No features were selected: at fdr={self.fdr}, none of the {self.n_features_in_:,}"
                f" columns is more than chance. The least p-value is {self.p_values_.min():.2g}.",
                stacklevel=3,
            )
        return self._as_output(take_columns(X, chosen))

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        check_parameters(self, _RULES)
        return choose(self.p_values_, self.fdr)

    def _describe(self, learnt: Selection) -> tuple[Schema, tuple[Any, ...]]:
        return learnt.columns, (learnt.p_values.copy(), learnt.n_trees)

    def _pack(self, learnt: Selection, for_file: bool = False) -> State:
        return learnt.pack()

    def _unpack(self, state: State) -> Selection:
        return Selection.unpack(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _possible_tasks(y: Any) -> list[type[Task]]:
    """A y that suits no task is left for the nearest to refuse."""
    values = as_values(y)
    if values.dtype.names or _has_events_and_times(values):
        return [Survival]
    if values.dtype.kind in "USTc" or (
        values.dtype == object and any(isinstance(x, str | bytes) for x in values.flat)
    ):
        return [Classification]
    try:
        distinct = np.unique(values.astype(float))
    except (TypeError, ValueError):
        return [Classification]
    if len(distinct) > MOST_CLASS_CODES or (distinct != distinct.round()).any():
        return [Regression]
    # A few whole numbers may be codes, or counts or ratings, whose order tells much.
    return [Classification] if len(distinct) <= 2 else [Classification, Regression]


def _has_events_and_times(values: NDArray[Any]) -> bool:
    """Whether just one of two columns is of 0 and 1, and the other could be of times."""
    if values.shape[1:] != (2,):
        return False
    others = [column for column in values.T if not set(column.tolist()) <= {0, 1}]
    return len(others) == 1 and all(
        isinstance(x, date | timedelta) or (isinstance(x, Real) and float(x) >= 0)
        for x in others[0].tolist()
    )
