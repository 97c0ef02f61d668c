"""A model applied to Polars frames. It needs no scikit-learn, which is slow to import."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..data.arrays import Floats, Matrix
from ..data.tables import count_rows
from ..engine.links import LOG, Softmax
from ..engine.threads import count_threads
from ..model import uncertainty
from ..model.fitted import Fitted
from ..model.parts import Calibration
from ..tables.features import header_names
from ..tables.given import native
from ..tasks import Metric, Task

if TYPE_CHECKING:
    from ..estimators.base import Model

Facts = dict[str, Any]
"""Plain values, for JSON and the model file."""

Label = str | int | float | bool

# Up to this many rows times trees, counting the cores takes longer than one thread does.
_SMALL_JOB = 500_000


@dataclass(frozen=True)
class Predictor:
    name: str
    fitted: Fitted
    n_jobs: int | None
    _estimator: "Model | None" = None
    scoring: str | None = None  # the metric that it is judged by, if not the task's own
    positive: int = 1  # of two classes, the one that recall and the cost of a miss are of
    names: list[str] | None = None  # for the columns of an array
    verbose: bool = False  # whether slow steps in judging it show a progress bar

    @classmethod
    def of(cls, estimator: "Model") -> Self:
        from ..estimators.base import fitted_of

        n_jobs = getattr(estimator, "n_jobs", None)
        return cls(type(estimator).__name__, fitted_of(estimator), n_jobs, estimator)

    @property
    def estimator(self) -> "Model":
        assert self._estimator is not None, "this model was opened only to predict"
        return self._estimator

    @property
    def task(self) -> Task:
        return self.fitted.acting

    @cached_property
    def metric(self) -> Metric:
        from .metrics import find_metric

        return find_metric(self.scoring or self.task.metric.name, self.task, self.positive)

    def judged_by(self, scoring: str) -> Self:
        return self if scoring == self.metric.name else replace(self, scoring=scoring)

    def with_threshold(self, threshold: float | None) -> Self:
        return replace(self, fitted=self.fitted.with_threshold(threshold))

    @property
    def columns(self) -> list[str]:
        return self.names or header_names(self.fitted.schema)

    @property
    def texts(self) -> list[str]:
        """The columns that it reads as words."""
        return [self.columns[j] for j in self.fitted.schema.texts]

    @property
    def classes(self) -> list[Label]:
        """Empty unless it is a classifier."""
        return self.task.classes[0].tolist() if self.task.classes else []

    @property
    def is_calibrated(self) -> bool:
        return self.fitted.find(Calibration) is not None

    @property
    def has_log_link(self) -> bool:
        """Whether it predicts counts or amounts, by a Poisson, gamma or Tweedie loss."""
        return self.fitted.combine.link is LOG

    @property
    def scale_of_effects(self) -> str:
        """A sentence to add, unless SHAP values are in the units of the prediction."""
        if not (self.has_log_link or isinstance(self.fitted.combine.link, Softmax)):
            return ""
        what = "the odds" if self.classes else "the prediction"
        return f" Effects are logarithms: 0.1 multiplies {what} by about 1.1."

    @property
    def training(self) -> Facts:
        """What `bagwood train` recorded. Nothing, for a model that was fitted in Python."""
        return dict(self.fitted.notes.get("training", {}))

    def encode(self, y: pl.Series) -> Floats:
        """The task's targets. A class that the model does not know is -1."""
        if not self.classes:
            return self.task.encode(self.task.as_table(y.to_numpy(), len(y)))
        names = pl.Series(self.classes).cast(pl.String)
        codes = y.cast(pl.String).replace_strict(names, range(len(names)), default=-1)
        return codes.cast(pl.Float64).to_numpy()[:, None]

    def table(self, X: pl.DataFrame) -> Any:
        """The model's columns as its estimator takes them."""
        is_nameless = isinstance(X, pl.DataFrame) and self.fitted.schema.names is None
        return X.to_numpy() if is_nameless else native(X)

    def read(self, X: pl.DataFrame) -> Matrix:
        """Rows in the form that the methods below take."""
        return self.fitted.read(self.table(X), self.name, n_jobs=self.threads(len(X)))

    def scores(self, rows: Matrix) -> Floats:
        """(rows, width): each row's value, or its probability of each class."""
        scores = self.fitted.scores(rows, self.threads(count_rows(rows)))
        return self.fitted.combine.link(scores) if self.classes else scores

    def intervals(self, rows: Matrix, coverage: float) -> Floats:
        threads = self.threads(rows.shape[0])
        return uncertainty.predict_interval(self.fitted, rows, coverage, threads)

    def sets(self, rows: Matrix, coverage: float) -> NDArray[np.bool_]:
        return uncertainty.predict_set(self.fitted, rows, coverage, self.threads(rows.shape[0]))

    def threads(self, n_rows: int) -> int:
        return 1 if n_rows * len(self.fitted.members) <= _SMALL_JOB else count_threads(self.n_jobs)
