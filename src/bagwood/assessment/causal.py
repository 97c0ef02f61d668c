"""The assessment of a causal forest: how large the effect is, whether it differs, and for whom."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..model.effects import Estimate, Heterogeneity, Scores
from ..tables.dataset import Dataset
from ..tables.messages import count
from .assessment import Assessment, Request
from .causal_wording import LEVEL, NO_EVALUATION, Wording
from .predictor import Facts, Predictor
from .segments import segments

N_BINS, MOST_COLUMNS = 4, 4
LEAST_UNITS = 20  # rows or groups in a segment, and half as many with overlap for an average
TOP_SHARES = (0.1, 0.2, 0.5, 1)
MOST_UNLABELLED = 0.05

Mask = NDArray[np.bool_]


@dataclass
class CausalAssessment(Assessment):
    """Its masks are by training row of positive weight, as the arrays of a `Study` are."""

    template = "causal"

    @classmethod
    def of_training_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        found = cls(model, data, trained=True, request=request)
        if data.unlabelled > MOST_UNLABELLED * found.n_rows:
            found.warnings.append(
                f"{count(data.unlabelled, 'row')} with no outcome or treatment were left out. If "
                "the treatment affects which rows those are, the effect is biased."
            )
        return found

    @classmethod
    def of_new_rows(cls, model: Predictor, data: Dataset, request: Request) -> Self:
        raise ValueError(NO_EVALUATION)

    @cached_property
    def scores(self) -> Scores:
        return Scores.of(self.model.fitted)

    @property
    def score(self) -> float:
        return self.scores.average("all").estimate

    @property
    def baseline_score(self) -> float:
        return 0.0

    @cached_property
    def curves(self) -> dict[str, Heterogeneity]:
        """The rows ranked from either end, since the outcome may be wanted or unwanted."""
        scores, study = self.scores, self.scores.study
        opposite = replace(study, outcome=-study.outcome, effects=-study.effects)
        falls = Scores.of(self.model.fitted.with_parts(opposite))
        return {"raises": scores.heterogeneity(), "lowers": falls.heterogeneity()}

    @property
    def wording(self) -> Wording:
        return Wording(self.facts())

    def findings(self) -> Facts:
        return self._findings

    @cached_property
    def _findings(self) -> Facts:
        scores, task, y = self.scores, self.scores.task, self.data.y
        y = y.struct["target"] if y.dtype == pl.Struct else y
        average = self._average(np.ones_like(scores.overlap.rows))
        judged = scores.overlap.rows | (average is not None)
        curve = self.curves["raises"]
        differs = bool(curve.p_value < LEVEL)
        return {
            "metric": "average_effect",
            "treatments": list(task.treatments) or None,
            "treated_rows": int(scores.study.treatment.sum()) if task.treatments else None,
            "outcomes": list(task.outcomes) or ([0, 1] if _is_zero_or_one(y) else None),
            "average_effect": average,
            "overlap_share": float(np.average(scores.overlap.rows, weights=scores.study.weights)),
            "overlap_effect": None if average else self._average(judged),
            "overlap_by": None if average else self._overlap_by_column(),
            "heterogeneity_p_value": curve.p_value,
            "differs": differs,
            "differences": self._differences(judged) if differs else [],
            "top_rows": self._top_rows() if differs else {},
        }

    def _count_units(self, rows: Mask) -> int:
        return int(np.count_nonzero(np.bincount(self.scores.study.units[rows])))

    def _average(self, rows: Mask) -> Facts | None:
        if self._count_units(rows) < (2 if rows.all() else LEAST_UNITS // 2):
            return None
        found = self.scores.average(self.scores.study.by_user_row(rows.astype(float)) == 1)
        figures = ("estimate", "std_error", "lower", "upper", "p_value")
        facts = {"rows": int(rows.sum())} | {name: getattr(found, name) for name in figures}
        return None if found.caveat else facts

    def _segments(self, name: str, among: Mask) -> dict[str, Mask]:
        column, masks = self.data.X[name].filter(self.scores.study.present), {}
        for segment in segments(column, N_BINS):
            rows = among & (np.bincount(segment.rows, minlength=len(among)) > 0)
            if min(self._count_units(rows), self._count_units(among & ~rows)) >= LEAST_UNITS:
                masks[segment.label] = rows
        return masks

    def _differences(self, among: Mask) -> list[Facts]:
        """The columns with a segment that stands out, allowing for how many were tried."""
        p_values = {
            name: [self._against_rest(rows, among) for rows in self._segments(name, among).values()]
            for name in self.data.X.columns
        }
        level = LEVEL / max(sum(map(len, p_values.values())), 1)
        clear = [name for name, own in p_values.items() if min(own, default=1) < level]
        found = []
        for name in sorted(clear, key=lambda name: min(p_values[name]))[:MOST_COLUMNS]:
            parts = [
                {"label": label, "stands_out": p < level, **average}
                for (label, rows), p in zip(
                    self._segments(name, among).items(), p_values[name], strict=True
                )
                if (average := self._average(rows))
            ]
            if len(parts) > 1 and any(part["stands_out"] for part in parts):
                found.append({"column": name, "segments": parts})
        return found

    def _against_rest(self, rows: Mask, among: Mask) -> float:
        """The p-value of the gap between these rows' average effect and the others'."""
        study = self.scores.study
        scores = study.effects + self.scores.corrections
        gap, influences = 0.0, np.zeros(len(scores))
        for sign, side in ((1, rows), (-1, among & ~rows)):
            weights = study.weights * side / study.weights[side].sum()
            mean = float((weights * scores).sum())
            gap += sign * mean
            influences += sign * weights * (scores - mean)
        return Estimate.of(gap, influences, study).p_value

    def _top_rows(self) -> dict[str, list[Facts]]:
        """For each direction in which the treatment clearly moves some rows."""
        found = {}
        for direction, curve in self.curves.items():
            at = np.isin(curve.shares, TOP_SHARES)
            figures = np.column_stack([curve.shares, curve.effects, curve.lower, curve.upper])[at]
            if curve.lower[at][:-1].max() > 0:
                names = ("share", "estimate", "lower", "upper")
                found[direction] = [dict(zip(names, x, strict=True)) for x in figures.tolist()]
        return found

    def _overlap_by_column(self) -> Facts | None:
        """The column whose segments best tell the rows with overlap from the others."""
        has, best, found = self.scores.overlap.rows, 0.0, None
        for name in self.data.X.columns:
            parts = self._segments(name, np.ones_like(has))
            spread = sum(x.sum() * (has[x].mean() - has.mean()) ** 2 for x in parts.values())
            if spread > best:
                shares = [
                    {"label": label, "rows": int(x.sum()), "share": float(has[x].mean())}
                    for label, x in parts.items()
                ]
                best, found = spread, {"column": name, "segments": shares}
        return found


def _is_zero_or_one(y: pl.Series) -> bool:
    return y.dtype != pl.String and set(y.unique().cast(pl.Float64)) == {0, 1}
