"""What the commands ask of a kind of model. `predict` uses it, so it imports no scikit-learn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from ...assessment.predictor import Facts, Predictor
from ...data.arrays import Indices, Matrix
from ...tables.dataset import Dataset, OwnLabels
from ...tables.features import FeatureReader
from ...tables.messages import Note
from ...tables.options import ReadOptions, Roles

if TYPE_CHECKING:
    from ...assessment.validation import Fit
    from ...estimators.base import Model


@dataclass(frozen=True)
class PredictFlags:
    """What to write beside the prediction."""

    keep: Sequence[str]
    explain: int  # how many reasons
    probabilities: bool
    interval: float | None
    threshold: float | None
    positive: str | None
    at: Sequence[float] | None
    to_sheet: bool = False  # where kept text that spells numbers becomes numbers


class ModelKind(ABC):
    """Its *labels* are the columns that hold the truth, by their role: {"target": "days"}."""

    title: ClassVar[str]  # ends "--at does not go with …"
    estimator: ClassVar[str | None] = None  # the name of its class, if it has only one
    roles: ClassVar[tuple[str, ...]]  # of the labels that it cannot be scored without
    flags: ClassVar[tuple[str, ...]]  # those that it takes, of the ones that not every kind does
    hints: ClassVar[Mapping[str, str]] = {}  # what to do in place of a flag that it does not take
    unseen_levels: ClassVar[str] = "go the way of the majority"  # ends "The rows with new levels …"
    effect_sign: ClassVar[int] = 1  # from SHAP values to the effects that `predict` writes
    no_evaluation: ClassVar[str | None] = None  # why new rows cannot score it

    # Reading

    def label_reader(self, trained: Mapping[str, str]) -> OwnLabels | None:
        """None reads an ordinary target. `trained` are a saved model's labels."""
        return None

    def feature_reader(self, model: Predictor, options: ReadOptions, note: Note) -> FeatureReader:
        schema, notes = model.fitted.schema, model.fitted.notes
        return FeatureReader(schema, notes, options, note, model.classes, self.unseen_levels)

    def check_labels(self, data: Dataset) -> None:  # noqa: B027
        """Refuse what only the whole table shows to be wrong."""

    def fit(self, fit: "Fit", model: "Model", data: Dataset, roles: Roles, note: Note) -> "Model":
        """A kind whose labels are not all of y passes the others to `fit` by name."""
        return fit(model, data)

    # Printing

    @abstractmethod
    def show_training(self, model: Predictor, facts: Facts) -> None:
        """For `train` and `inspect`."""

    def show_evaluation(self, model: Predictor, facts: Facts, where: str) -> None:
        """`where` is such as "80 rows of new.csv". Every kind has it, or has `no_evaluation`."""
        raise NotImplementedError

    # Predicting

    @abstractmethod
    def check_predict_flags(self, model: Predictor, flags: PredictFlags, note: Note) -> None:
        """Refuse what this model cannot give, and say what the rest will mean."""

    @abstractmethod
    def predict(self, model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
        """The output's columns, of which the first is "prediction"."""

    def explained_classes(
        self, model: Predictor, prediction: pl.Series, flags: PredictFlags
    ) -> Indices | None:
        """The class that each row's effects are for, if there are classes."""
        return None
