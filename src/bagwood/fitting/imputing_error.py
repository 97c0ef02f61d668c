"""An imputer's error, measured by hiding known cells and filling them as `transform` would.

A forest's own out-of-bag error is far too low for this. It lets a row keep the columns that go
missing with the one being judged, and the row's other gaps were filled with that value's help.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Floats, Indices
from ..engine.batches import BATCH
from ..engine.trees import Trees
from ..model.imputation import Cells, Imputation, Predictor
from ..model.oob import OobSums
from ..tasks import Regression
from .column_forests import Table
from .gaps import missing_with
from .spec import BaggingSpec

_MOST_ROWS = 1000  # that are judged for a column
_GAPS_A_COLUMN = 8  # a row with so many gaps is hardly changed by one more
_WEIGHING_TREES = range(10)


@dataclass(frozen=True, eq=False, repr=False)
class _Trial:
    """Copies of some rows, in which some columns are hidden."""

    columns: list[int]
    rows: Indices
    cells: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Judge:
    table: Table
    left_out: Mapping[Trees, Cells]  # (trees, rows) for each forest
    weigher: BaggingSpec  # of the forests that tell rows with a gap from the others
    random: np.random.Generator

    def errors(self, imputation: Imputation) -> Floats:
        """By column. No tree fills a row that it grew from."""
        errors = np.full(len(imputation.forms), np.nan)
        left_out = dict(self.left_out)
        for j, trees in imputation.draft_forests.items():
            left_out[trees] = left_out[imputation.forests[j]][: len(trees)]

        def predictor(rows: Indices) -> Predictor:
            table = self.table
            return Predictor(table.schema, table.threads, lambda x, at: left_out[x][:, rows[at]])

        for trials in _batched(self._trials(list(imputation.forests))):
            drafts = np.concatenate([trial.cells for trial in trials])
            imputation.draft(drafts, predictor(np.concatenate([trial.rows for trial in trials])))
            ends = np.cumsum([len(trial.rows) for trial in trials])
            for trial, draft in zip(trials, np.split(drafts, ends[:-1]), strict=True):
                for j in trial.columns:
                    trees = imputation.forests[j]
                    judged = ~self.table.gaps[trial.rows, j]
                    judged &= left_out[trees][:, trial.rows].any(axis=0)
                    predictor(trial.rows).fill(draft, judged, j, trees)
                    found = imputation.forms[j].nearest(draft[judged, j])
                    errors[j] = self._error(j, trial.rows[judged], trial.cells[judged], found)
        return errors

    def _trials(self, columns: list[int]) -> Iterator[_Trial]:
        """One for each column. Where rows have many gaps to fill, several columns share one."""
        gaps, random = self.table.gaps, self.random
        for incomplete in (True, False):
            alike = [
                j for j in random.permutation(columns).tolist() if gaps[:, j].any() == incomplete
            ]
            size = 1 + int(min(gaps.sum() / len(gaps), len(alike))) // _GAPS_A_COLUMN
            for first in range(0, len(alike), size):
                chosen, shuffled = alike[first : first + size], random.permutation(len(gaps))
                known = [shuffled[~gaps[shuffled, j]][:_MOST_ROWS] for j in chosen]
                rows = np.unique(np.concatenate(known))
                cells = self.table.given[rows]
                for j in chosen:
                    cells[missing_with(gaps, j, len(rows), random)] = np.nan
                cells[:, chosen] = np.nan
                yield _Trial(chosen, rows, cells)

    def _error(self, j: int, rows: Indices, cells: Floats, found: Floats) -> float:
        if not len(rows):
            return math.nan
        table = self.table
        return table.distance(j, rows, found, table.given[rows, j], self._odds(j, rows, cells))

    def _odds(self, j: int, rows: Indices, cells: Floats) -> Floats | float:
        """Weights under which the judged rows stand for those that really lack column j.

        Gaps may be commoner in rows that are harder to fill, so a small forest tells the two apart.
        """
        table = self.table
        lacking = self.random.permutation(np.flatnonzero(table.gaps[:, j]))[:_MOST_ROWS]
        if len(lacking) < self.weigher.learner.min_samples_leaf:
            return 1.0
        both = np.concatenate([rows, lacking])
        lacks = table.gaps[both, j].astype(float)
        cells = np.vstack([cells, table.given[lacking]])
        plan = table.plan(self.weigher, j, both, cells, lacks, Regression(1))
        trees = plan.make(_WEIGHING_TREES, table.threads)
        masks = plan.bags.masks(_WEIGHING_TREES, table.threads)
        oob = OobSums.masked(trees, plan.data.X, masks, table.threads)
        # A part of a vote for the overall share keeps every chance away from 0 and 1.
        chances = (oob.sums[: len(rows), 0] + lacks.mean() / 4) / (oob.counts[: len(rows)] + 1 / 4)
        return chances / (1 - chances)


def _batched(trials: Iterator[_Trial]) -> Iterator[list[_Trial]]:
    """Runs that are drafted at once, which takes fewer calls."""
    batch, size = [], 0
    for trial in trials:
        batch.append(trial)
        size += trial.cells.size
        if size > BATCH // 2:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
