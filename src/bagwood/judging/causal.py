"""What `assess` gives for a causal forest."""

from typing import Any

import numpy as np

from ..analysis.tabular import Columns
from ..assessment.assessment import Request
from ..assessment.causal import CausalAssessment
from ..assessment.causal_wording import Wording
from ..assessment.predictor import Facts, Predictor
from ..model.parts import Study
from ..tables.dataset import Dataset
from .arguments import read_groups
from .summary import Summary


class EffectAssessment(Summary):
    """The outcome of `assess` for a `CausalForest`.

    Its table has the average effect of all rows, and of the segments of each column in which some
    clearly differ.

    Attributes
    ----------
    average_effect : AverageEffect
    heterogeneity : Heterogeneity
        As the model's methods give them.
    warnings : list of str
        Reasons to distrust the findings.
    """

    def __init__(self, found: CausalAssessment) -> None:
        self._found, self._caption = found, f"{found.model.name}: the effect of the treatment"
        self._lines, self._rows = found.wording.summary(), _rows_of(found.wording)
        self.average_effect = found.scores.average("all")
        self.heterogeneity = found.curves["raises"]
        self.warnings = [x for x in (self.average_effect.caveat, *found.warnings) if x]

    def _columns(self) -> Columns:
        names = ("column", "label", "rows", "estimate", "std_error", "lower", "upper")
        return [(name, [row[name] for row in self._rows]) for name in names]

    def _summary(self) -> list[tuple[str, str]]:
        return self._lines


def _rows_of(words: Wording) -> list[Facts]:
    rows = []
    if words.average:
        rows.append({"column": "", "label": f"all {words.rows}"} | words.average)
    for by in words.facts["differences"]:
        rows += [{"column": by["column"]} | part for part in by["segments"]]
    return rows


def assess_effects(
    model: Predictor, data: Dataset, time: str | None, groups: Any, metric: str | None
) -> EffectAssessment:
    """The model keeps its treatments, and its groups."""
    if time is not None or metric is not None:
        raise ValueError("assess takes no time or metric for a CausalForest, which has no score.")
    if groups is not None:
        study = model.fitted[Study]
        numbers = read_groups(data, groups).to_numpy()[study.present]
        if len(np.unique([numbers, study.units], axis=1).T) > len(np.unique(numbers)):
            raise ValueError("This CausalForest was fitted without these groups. Pass them to fit.")
    return EffectAssessment(CausalAssessment.of_training_rows(model, data, Request()))
