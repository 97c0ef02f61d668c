"""A model as the commands apply it. Predicting needs no scikit-learn, which is slow to import."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import bagwood

from .. import exports
from ..checks import is_whole, require
from ..data.arrays import Floats
from ..engine.survival import mean_curves
from ..engine.threads import count_threads
from ..format.model_file import SavedModel
from ..format.versions import reporting_damage
from ..model import uncertainty
from ..model.fitted import Fitted
from ..model.parts import Blend, Calibration, Quantiles
from ..tables.features import FeatureReader, column_names, saved_labels
from ..tables.messages import Note
from ..tables.options import ReadOptions
from ..tables.paths import TABLE_SUFFIXES
from ..tasks import Classification, Embedding, Isolation

# Up to this many rows times trees, counting the cores takes longer than one thread does.
_SMALL_JOB = 500_000


def check_order(command: str, model: Path, files: Sequence[Path]) -> None:
    if model.suffix.lower() in TABLE_SUFFIXES and files[0].suffix == ".bagwood":
        raise ValueError(f"The model comes first: bagwood {command} {files[0]} {model}")


@dataclass(frozen=True)
class Predictor:
    """`estimator` is there only where it was at hand or asked for."""

    name: str
    fitted: Fitted
    n_jobs: int | None
    estimator: Any = None

    @classmethod
    def of(cls, model: Any) -> "Predictor":
        from ..estimators.base import fitted_of

        return cls(type(model).__name__, fitted_of(model), getattr(model, "n_jobs", None), model)

    @classmethod
    def open(cls, path: Path, with_estimator: bool) -> "Predictor":
        model = cls.of(bagwood.load(path)) if with_estimator else cls._read(path)
        if model.fitted.task.count > 1:
            raise ValueError("This model has several targets. Use its predict method in Python.")
        if isinstance(model.fitted.task, Embedding):
            raise ValueError(f"{model.name} predicts nothing. Use its transform method in Python.")
        # The reader of files has then matched the spellings, as its options ask.
        fitted = replace(model.fitted, schema=replace(model.fitted.schema, spellings={}))
        if with_estimator:
            from ..estimators.base import adopt

            adopt(model.estimator, fitted)
        return replace(model, fitted=fitted)

    @classmethod
    def _read(cls, path: Path) -> "Predictor":
        saved = SavedModel.read(path)
        with reporting_damage(str(path)):
            n_jobs = saved.parameters.get("n_jobs")
            require(saved.name in exports.ESTIMATORS, "its class is unknown")
            require(n_jobs is None or is_whole(n_jobs), "n_jobs is not a whole number")
        return cls(saved.name, saved.fitted, n_jobs)

    @property
    def columns(self) -> list[str]:
        return column_names(self.fitted.schema)

    @property
    def classes(self) -> list[Any]:
        """Empty for a regressor."""
        task = self.fitted.task
        return task.classes[0].tolist() if isinstance(task, Classification) else []

    @property
    def is_calibrated(self) -> bool:
        fitted = self.fitted
        shaped = self.classes or fitted.find(Quantiles) or fitted.find(Blend)
        return bool(fitted.find(Calibration) and shaped)

    @property
    def has_intervals(self) -> bool:
        """A forest with no out-of-bag rows has a calibration, but nothing in it."""
        return self.is_calibrated and len(self.fitted[Calibration].scores) > 0

    @property
    def training(self) -> dict[str, Any]:
        """What `train` recorded. Nothing, for a model that was fitted in Python."""
        return dict(self.fitted.notes.get("training", {}))

    @property
    def labels(self) -> dict[str, str]:
        """The training file's columns that held the truth, by their flags' names."""
        return saved_labels(self.fitted.notes)

    def reader(self, options: ReadOptions, note: Note) -> FeatureReader:
        """What reads new files as this model needs them."""
        fitted = self.fitted
        rare = isinstance(fitted.task, Isolation)
        unseen = "count as rare" if rare else "go the way of the majority"
        return FeatureReader(fitted.schema, fitted.notes, options, note, self.classes, unseen)

    def table(self, X: pl.DataFrame) -> Any:
        """The model's columns as its estimator takes them."""
        return X if self.fitted.schema.names is not None else X.to_numpy()

    def read(self, X: pl.DataFrame) -> Any:
        """Rows in the form that the methods below take."""
        return self.fitted.read(self.table(X), self.name, n_jobs=self._threads(len(X)))

    def scores(self, rows: Any) -> Floats:
        return self.fitted.scores(rows, self._threads(len(rows)))

    def predict(self, rows: Any) -> Floats:
        """Each row's value, or its probability of each class."""
        scores = self.scores(rows)
        return self.fitted.combine.link(scores) if self.classes else self.fitted.task.decide(scores)

    def intervals(self, rows: Any, coverage: float) -> Floats:
        return uncertainty.predict_interval(self.fitted, rows, coverage, self._threads(len(rows)))

    def sets(self, rows: Any, coverage: float) -> NDArray[np.bool_]:
        return uncertainty.predict_set(self.fitted, rows, coverage, self._threads(len(rows)))

    def survival(self, rows: Any, times: Floats) -> Floats:
        """Each row's chance of no event by each of these ascending times."""
        return mean_curves(self.fitted.trees, rows, times, self._threads(len(rows)), survival=True)

    def _threads(self, n_rows: int) -> int:
        return 1 if n_rows * len(self.fitted.members) <= _SMALL_JOB else count_threads(self.n_jobs)
