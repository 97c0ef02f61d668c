"""Classes. A row of scores holds each output's class shares in turn, and a target is the place of
the row's class among them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import limits
from ..checks import State, integer, require
from ..data.arrays import Floats, Indices
from ..data.labels import as_codes
from ..data.weights import check_weights
from ..engine.oob_leaves import OobLeaves
from ..engine.recoding import recode_classes
from ..engine.trees import Trees
from .metric import MeanLoss, Measure, mean_and_influences
from .task import Task


@dataclass(frozen=True, eq=False)
class Classification(Task):
    name = "classification"
    criteria = ("gini", "entropy")
    classifies = True
    oob_attribute = "oob_decision_function_"
    response_method = "predict_proba"
    score_range = (-1e-9, 1 + 1e-9)
    leaf_data = (OobLeaves,)

    classes: tuple[NDArray[Any], ...]
    threshold: float | None = None  # the second class's probability from which it is chosen

    @property
    def spans(self) -> list[slice]:
        """Where each output's classes are in a row of scores."""
        return [slice(*ends) for ends in pairwise(accumulate(self.class_counts, initial=0))]

    @property
    def score_names(self) -> list[str]:
        if self.count == 1:
            return [str(label) for label in self.classes[0]]
        return [f"y{k}={label}" for k, labels in enumerate(self.classes) for label in labels]

    @property
    def labels(self) -> NDArray[Any] | list[NDArray[Any]]:
        """As scikit-learn's `classes_`."""
        return self.classes[0] if self.count == 1 else list(self.classes)

    def numbered(self) -> Self:
        return self.of(tuple(map(np.arange, self.class_counts)))

    def usual_max_features(self, n_features: int) -> int:
        return math.isqrt(n_features)

    def strata(self, targets: Floats) -> Indices:
        return np.unique(targets, axis=0, return_inverse=True)[1].ravel()

    @classmethod
    def of(cls, classes: tuple[NDArray[Any], ...]) -> Self:
        task = cls(len(classes), classes)
        limits.check(task.width, limits.CLASSES * (1 + (task.count > 1)), "Classes of y")
        return task

    @classmethod
    def learn(cls, table: NDArray[Any]) -> tuple[Self, Floats]:
        classes, codes = zip(*map(as_codes, table.T), strict=True)
        cls(len(classes), classes).check_whole(len(table))
        task = cls.of(classes)
        return task, np.column_stack(codes) + [float(span.start) for span in task.spans]

    @classmethod
    def learn_part(cls, table: NDArray[Any]) -> Self:
        return cls.of(tuple(as_codes(labels)[0] for labels in table.T))

    def check_whole(self, n_rows: int) -> None:
        if (n_labels := max(self.class_counts)) > max(n_rows // 2, 1000):
            raise ValueError(
                f"y has {n_labels:,} distinct labels in {n_rows:,} rows, so it looks like an "
                "identifier or a continuous quantity. Use another target, or a regressor."
            )

    def encode(self, table: NDArray[Any]) -> Floats:
        self._check_outputs(table)
        targets = np.empty(table.shape)
        for k, (known, span) in enumerate(zip(self.classes, self.spans, strict=True)):
            labels, codes = as_codes(table[:, k])
            place = {label: i for i, label in enumerate(known.tolist(), span.start)}
            if new := [label for label in labels.tolist() if label not in place]:
                raise ValueError(f"y has the label {new[0]!r}, which the model was not fitted on.")
            targets[:, k] = np.array([place[label] for label in labels.tolist()])[codes]
        return targets

    def decode(self, targets: Floats) -> NDArray[Any]:
        return super().decode(np.concatenate(self.classes)[targets.astype(np.intp)])

    def merge(self, other: Self) -> Self:
        united = []
        for ours, theirs in zip(self.classes, other.classes, strict=True):
            if isinstance(ours[0], str) != isinstance(theirs[0], str):  # NumPy would make all text
                example = f"{ours.tolist()[0]!r} and {theirs.tolist()[0]!r}"
                raise ValueError(f"The classes mix text and other labels, such as {example}.")
            known = set(theirs.tolist()) <= set(ours.tolist())
            united.append(ours if known else np.union1d(ours, theirs))
        same = all(new is old for new, old in zip(united, self.classes, strict=True))
        return self if same else self.of(tuple(united))

    def take_over(self, trees: Trees, theirs: Self) -> Trees:
        places = []
        for old, labels, span in zip(theirs.classes, self.classes, self.spans, strict=True):
            place = {label: k for k, label in enumerate(labels.tolist(), span.start)}
            places += [place[label] for label in old.tolist()]
        return recode_classes(trees, np.array(places, np.intp), self.class_counts)

    def renamed(self, classes: Sequence[Any]) -> Self:
        """The same classes, in the same order, under other labels."""
        task = replace(self, classes=tuple(map(np.asarray, classes)))
        if [x.shape for x in task.classes] != [x.shape for x in self.classes] or any(
            len(set(labels.tolist())) < len(labels) for labels in task.classes
        ):
            counts = " and ".join(map(str, self.class_counts))
            raise ValueError(f"classes_ must hold {counts} distinct labels, one for each class.")
        return task

    def choose(self, scores: Floats) -> Floats:
        """Each output's first most likely class, unless there is a threshold."""
        if self.threshold is not None:
            return (scores[:, 1:] >= self.threshold).astype(float)
        best = [scores[:, span].argmax(axis=1) + float(span.start) for span in self.spans]
        return np.column_stack(best)

    def decide(self, scores: Floats) -> NDArray[Any]:
        if self.count == 1 and self.threshold is None:  # the same, sooner
            return self.classes[0].take(scores.argmax(axis=1))
        return super().decide(scores)

    def probabilities(self, scores: Floats) -> Any:
        """What `predict_proba` returns: an array, or a list with one for each output."""
        return scores if self.count == 1 else [scores[:, span] for span in self.spans]

    def by_output(self, scores: Floats) -> Floats:
        """With zeros where an output has fewer classes than another."""
        padded = np.zeros((len(scores), self.count, max(self.class_counts)))
        for k, span in enumerate(self.spans):
            padded[:, k, : span.stop - span.start] = scores[:, span]
        return padded

    def as_oob(self, scores: Floats) -> Floats:
        return scores if self.count == 1 else self.by_output(scores).swapaxes(1, 2)

    @property
    def metric(self) -> "Accuracy":
        return Accuracy(self)

    @property
    def proper_metric(self) -> "BrierSkill":
        return BrierSkill(self)

    def is_lopsided(self, targets: Floats, weights: Floats | None) -> bool:
        return self.count == 1 and bool(self.metric.guess(targets, weights).max() > 0.8)

    def loss(self, decisions: Floats, targets: Floats) -> Floats:
        """One column, which is 1 where any output's class is wrong."""
        return (decisions != targets).any(axis=1, keepdims=True).astype(float)

    def class_weights(self, class_weight: Any, targets: Floats, weights: Floats | None) -> Floats:
        """Each row's weight under scikit-learn's `class_weight`."""
        codes = targets.astype(np.intp)
        table = np.ones(self.width)
        if isinstance(class_weight, str):
            for column, span in zip(codes.T, self.spans, strict=True):
                totals = np.bincount(column, weights, self.width)[span]
                table[span] = totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)
            return table[codes].prod(axis=1)
        by_output = [class_weight] if isinstance(class_weight, Mapping) else class_weight
        if len(by_output) != self.count or not all(isinstance(x, Mapping) for x in by_output):
            raise ValueError(f"class_weight needs one dict for each of y's {self.count} outputs.")
        for given, classes, span in zip(by_output, self.classes, self.spans, strict=True):
            labels = classes.tolist()
            # A label that a fold happens to lack is harmless; a misspelt one leaves a class out.
            if (unknown := given.keys() - labels) and not given.keys() >= set(labels):
                raise ValueError(
                    f"class_weight names {unknown.pop()!r}, which is not a class of y."
                )
            table[span] = check_weights([given.get(label, 1) for label in labels], "class_weight")
        return table[codes].prod(axis=1)

    @classmethod
    def unpack(cls, state: State) -> Self:
        count = integer(state["count"], "the number of outputs", 1, limits.OUTPUTS)
        task = cls(count, tuple(map(np.asarray, state["classes"])))
        require(len(task.classes) == count, "classes are missing")
        integer(task.width, "the number of classes", 1, limits.CLASSES * 2)
        for labels in task.classes:
            distinct = labels.ndim == 1 and 0 < len(labels) == len(set(labels.tolist()))
            require(distinct, "a label repeats")
        return task


@dataclass(frozen=True)
class ClassMetric(MeanLoss):
    task: Classification

    def guess(self, targets: Floats, weights: Floats | None) -> Floats:
        """The share of each class. A target of -1 is a class that the task does not know."""
        codes = targets.astype(np.intp).T + 1
        totals = sum(np.bincount(column, weights, self.task.width + 1) for column in codes)
        return np.atleast_2d(totals)[:, 1:] * self.task.count / np.sum(totals)


class Accuracy(ClassMetric):
    """The share of rows in which every output's class is right."""

    name = title = "accuracy"

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        def of(scores: Floats) -> tuple[float, Floats]:
            right = (self.task.choose(scores) == targets).all(axis=1)
            return mean_and_influences(right, weights)

        return of


class BrierSkill(ClassMetric):
    """R² for probabilities: the share of a blind guess's Brier score that they remove."""

    name = "d2_brier_score"
    title = "Brier skill"
    least_rows = 2

    def measure(self, targets: Floats, weights: Floats | None) -> Measure:
        blind = self.errors(self.guess(targets, weights), targets)
        total = np.average(blind, weights=weights)

        def of(scores: Floats) -> tuple[float, Floats]:
            if not total > 1e-12:  # all rows have one class
                return np.nan, np.zeros(len(targets))
            errors = self.errors(scores, targets)
            unexplained = np.average(errors, weights=weights) / total
            by_row = (unexplained * blind - errors) / total
            return float(1 - unexplained), mean_and_influences(by_row, weights)[1]

        return of

    def loss_scale(self, targets: Floats, weights: Floats | None) -> Floats:
        blind = np.average(self.errors(self.guess(targets, weights), targets), weights=weights)
        return np.array([1 / blind if blind > 1e-12 else 0])

    def errors(self, scores: Floats, targets: Floats) -> Floats:
        """Each row's squared errors, added over the classes. One row of scores can serve all."""
        right = np.take_along_axis(scores, targets.astype(np.intp), axis=1) * (targets >= 0)
        return np.einsum("ik,ik->i", scores, scores) - 2 * right.sum(axis=1) + self.task.count
