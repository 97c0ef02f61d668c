"""The `Assessment` that users get. It keeps plain figures, so that its pickle holds no rows."""

import math
from functools import cached_property
from typing import Any

from ..analysis.importance import Importance
from ..analysis.tabular import Columns
from ..assessment import assessment
from ..assessment.plain import PlainAssessment
from ..assessment.thresholds import Reliability, check_miss_cost
from ..checks import State
from ..tables.messages import count
from .summary import Summary

_WHERE = {
    "score": "on these rows",
    "oob_score": "out of bag",
    "cv_score": "cross-validated",
    "future_score": "on the latest rows",
    "group_score": "on new groups",
}


class Assessment(Summary):
    """The outcome of `assess` or `evaluate`.

    Attributes
    ----------
    metric : str
        The name of the metric of the next four. Higher is always better.
    score, baseline_score : float
        The score to expect in use, and that of giving every row the same answer.
    std_error : float
        Of `score`, from the draw of the rows that it was measured on.
    oob_score, future_score : float or None
        Out of bag, and on the latest fifth of the rows, where these were measured.
    scores : dict
        The usual metrics for the task, by the names of scikit-learn's scorers, on the same rows.
    warnings : list of str
        Reasons to distrust the model or a score.
    importance : Importance
        The most important column comes first.
    """

    _found: assessment.SupervisedAssessment

    def __init__(self, found: assessment.Assessment) -> None:
        assert isinstance(found, assessment.SupervisedAssessment)
        self._found = found
        self.metric = found.metric.name
        self.score, self.baseline_score = found.score, found.baseline_score
        self.std_error = found.headline.std_error
        self.scores = dict(found.scores)
        self.warnings = list(found.warnings)
        known = {key: x for key, x in found.validations.items() if not math.isnan(x.score)}
        self.oob_score = known["oob_score"].score if "oob_score" in known else None
        self.future_score = known["future_score"].score if "future_score" in known else None

        self._caption = f"{found.model.name}: {found.metric.heading}"
        self._n_classes = len(found.model.classes)
        self._tests = []
        for key, test in ({found.lead: found.headline} | known).items():
            where = _WHERE[key]
            if key == "future_score" and test.data.time is not None:
                where += f" by {test.data.time.name}"
            elif key != "group_score" and test.data.groups is not None:
                where += ", on new groups"
            figures = test.score, test.std_error, test.baseline_score
            self._tests.append((where, len(test.held_out.targets), *figures))

    @cached_property
    def importance(self) -> Importance:
        return self._found.validation.importance

    @cached_property
    def _reliability(self) -> tuple[Any, ...]:
        found = self._found
        if isinstance(found, PlainAssessment) and self._n_classes == 2:
            return tuple(found.reliability)
        return ()

    def best_threshold(self, miss_cost: float) -> float:
        """Find the `threshold_` that costs least, for a classifier of two classes.

        It goes by how often the second class really occurs at each of its probabilities, so these
        need not be calibrated.

        Parameters
        ----------
        miss_cost : float
            How many false alarms cost as much as one miss. A miss is of the second class, or of the
            first if that is text and has under a fifth of the rows, as "fraud" beside "ok".

        Returns
        -------
        float
        """
        check_miss_cost(miss_cost, self._n_classes)
        return Reliability(*self._reliability).threshold(miss_cost)

    def __getstate__(self) -> State:
        lazy = {"importance": self.importance, "_reliability": self._reliability}
        return super().__getstate__() | lazy

    def _columns(self) -> Columns:
        names = ("tested", "rows", "score", "std_error", "baseline_score")
        columns = zip(names, map(list, zip(*self._tests, strict=True)), strict=True)
        return [("metric", [self.metric]), *columns]

    def _summary(self) -> list[tuple[str, str]]:
        lines: list[tuple[str, str]] = []
        for where, n_rows, score, error, baseline in self._tests:
            rows = count(n_rows, "row")
            figures = f"{score:z.3f} ± {error:.3f} ({rows}; a blind guess has {baseline:z.3f})"
            lines.append(
                (where[0].upper() + where[1:], figures + ("" if lines else ", the score to expect"))
            )
        return lines + [("Warning", warning) for warning in self.warnings]
