"""Whether a column tells anything about the target, by rows that a model has not seen.

The fall in a score cannot say. Shuffling one of several correlated columns makes unusual rows,
which are predicted badly even if all those columns are noise. So the evidence is a covariance with
the target, which for a column of noise is zero on average, whatever the model has learnt from it.

Each test is taken twice: of the targets, and of random noise in their place. The rows alone can
hide how far the evidence varies, as when a rare flag happens never to meet a rare event.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from ..data.arrays import Floats, Indices, Matrix
from ..engine.bags import Masks, stream
from ..engine.batches import batches
from ..engine.oob import JudgingRows, add_split_evidence
from ..engine.trees import Trees
from ..tasks import Task

TEST_FOLDS = 256  # enough to reach far into the tail
FOLDING = 2**61  # flipped in a seed, for a stream of its own


def deal(units: Indices, seed: int) -> Indices:
    """A fold for each row, which it shares with its unit."""
    return stream(seed ^ FOLDING, 0).permutation(units.max() + 1)[units] % TEST_FOLDS


class Tally:
    """A sum for each column, in parts by folds of the rows, and averaged over members."""

    def __init__(self, n_columns: int, n_folds: int) -> None:
        self.parts, self.shares = np.zeros((n_columns, n_folds)), np.zeros(n_folds)
        self.squares, self.members = np.zeros(n_columns), 0

    def add(self, columns: Indices, parts: Floats, shares: Floats) -> None:
        """One member's: by listed column and fold, and each fold's share of the weight."""
        self.parts[columns] += parts
        self.squares[columns] += parts.sum(axis=1) ** 2
        self.shares += shares
        self.members += 1

    @np.errstate(invalid="ignore", divide="ignore")
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The means, and their variances as the members show them and as the folds do."""
        n = self.members
        means, shares = self.parts.sum(axis=1) / n, self.shares / n
        from_members = np.maximum(self.squares / n - means**2, 0) / (n - 1 or np.nan)
        used = self.parts.any(axis=1)  # of a very wide table, few
        deviations = self.parts[used] / n - means[used, None] * shares
        from_folds = np.zeros(len(means))
        from_folds[used] = _dot(deviations, deviations) / (1 - (shares**2).sum())
        return means, from_members, from_folds


def p_values(tallies: Sequence[Tally], trained: bool) -> Floats:
    """Of finding evidence in any test. Each has two tallies: of the targets, then of noise."""
    pairs = zip(tallies[::2], tallies[1::2], strict=True)
    tests = [_student(observed, by_chance, float(trained))[0] for observed, by_chance in pairs]
    return np.minimum(len(tests) * np.min(tests, axis=0), 1)


@np.errstate(invalid="ignore", divide="ignore")
def _student(observed: Tally, by_chance: Tally, twice: float | Floats) -> tuple[Floats, Floats]:
    """P-values, which are 1 where there is no evidence, and the members' share of the variance.

    The test is Student's, since the folds may be a few groups. If other members were trained on
    these rows, a row acts both as a test and through what they learnt, but the folds see only the
    first. So some share of the rows' variance counts `twice`. The members' own part is there once,
    and alone shrinks with their number.
    """
    means, from_members, variance = observed.moments()
    from_members, variance = np.nan_to_num(from_members), np.fmax(variance, by_chance.moments()[2])
    variance = np.maximum(variance + twice * np.maximum(variance - from_members, 0), from_members)
    folds = observed.shares.sum() ** 2 / (observed.shares**2).sum()
    found = stdtr(folds - 1, -means / np.sqrt(variance))
    return np.nan_to_num(found, nan=1), np.nan_to_num(from_members / variance, nan=1)


class Witness:
    """Gives evidence from some of these targets' rows, whose weights add up to 1."""

    SHUFFLE_TALLIES = 4

    def __init__(self, task: Task, targets: Floats, weights: Floats, units: Indices) -> None:
        self.task, self.responses, self.scale = task, targets, np.ones(1)
        if task.classifies:
            example = 1.0 * (targets[:, 0] == task.metric.guess(targets, weights).argmax())
        else:
            values = task.as_numbers(targets, weights)
            values = values - values[weights.argmax()]  # equal values then have no spread at all
            values -= np.average(values, axis=0, weights=weights)
            spread = np.sqrt(np.average(values**2, axis=0, weights=weights))
            self.scale = 1 / np.where(spread > 0, spread, np.inf)
            self.responses = values * self.scale
            example = self.responses[:, 0]
        self.weights, self.units = weights, units
        self.noise = noise_like(example, weights, units)

    def of_shuffle(
        self, scores: Floats, new: Floats, donors: Indices, rows: Indices, weights: Floats
    ) -> Floats:
        """(SHUFFLE_TALLIES, rows), for any model. Each row took the column's value from its donor.

        The first test asks whether a value brings its donor's target with it. The second finds
        columns that work only with others: it asks that the predictions lose their agreement with
        the targets by over half as much as they would if all their movement were signal.
        """
        truth = self.responses.take(rows, axis=0)
        if self.task.classifies:
            truth = (truth[:, :, None] == np.arange(self.task.width)).sum(axis=1)
        usual = np.average(truth, axis=0, weights=weights)
        truth, change = truth - usual, (new - scores) * self.scale
        brought = np.bincount(donors, _dot(truth[donors], change), len(rows))
        spread = (scores - np.average(scores, axis=0, weights=weights)) * self.scale
        variance = (weights * _dot(spread, spread)).sum()
        slope = abs((weights * _dot(truth, spread)).sum()) / variance if variance > 0 else 0
        moved = _dot(change, change)
        lost = -_dot(truth, change) - slope * moved / 4

        # How far a change would agree with a random target, and which way it points.
        if self.task.classifies:
            moved = _dot(change**2, usual[None]) - _dot(change, usual[None]) ** 2
        ways = np.sign(_dot(change, np.arange(1.0, change.shape[1] + 1)[None]))
        reach, noise = ways * np.sqrt(np.maximum(moved, 0)), self.noise.take(rows)
        lent = np.bincount(donors, reach, len(rows))
        return np.array([brought, lent * noise, lost, reach * noise]) * weights


class SplitTest:
    """Adds up how far the splits on each set of features hold for the rows that trees left out."""

    def __init__(self, witness: Witness, X: Matrix, unseen_weights: Floats, sets: Indices) -> None:
        self.witness, self.X, self.sets = witness, X, sets
        folds = deal(witness.units, 0).astype(np.uint32)
        weights, noise = witness.weights, witness.noise
        self.rows = JudgingRows(witness.responses, weights, unseen_weights, noise, folds)
        shape = sets.max() + 1, int(folds.max()) + 1
        self.observed, self.by_chance = Tally(*shape), Tally(*shape)
        self.totals = np.zeros((shape[0], 2))
        self.observed.squares, self.apparent = self.totals.T
        self.by_chance.shares = self.observed.shares

    def add(self, trees: Trees, masks: Masks, threads: int) -> None:
        sums = self.observed.parts, self.by_chance.parts, self.totals, self.observed.shares
        # Dense leaf values dwarf the trees that they come from, so few are held at once.
        size = len(self.rows.weights) + 8 * int(trees.node_count.max()) * trees.width
        for batch in batches(len(trees), size, least=threads):
            part = trees.bare()[batch]
            values = part.leaf_values()
            if not self.witness.task.classifies:
                values = (values - trees[:1].leaf_values()[0]) * self.witness.scale
            add_split_evidence(
                part, values, self.X, masks[batch], self.rows, self.sets, sums, threads
            )
            del values  # before the next are made
        self.observed.members = self.by_chance.members = round(self.observed.shares.sum())

    @np.errstate(invalid="ignore", divide="ignore")
    def outcome(self) -> tuple[Floats, Floats]:
        """The p-values, and the share of each test's variance that more trees would remove.

        A split's evidence on all rows, its own bag included, is real or else overfitted. Only the
        overfitted share rests on single rows, and so counts twice. That is all of it where a column
        can be cut in many ways, and little where the trees agree on one way.
        """
        real = self.observed.parts.sum(axis=1) / np.maximum(self.apparent, 0)
        overfitted = np.where(self.apparent > 0, 1 - np.clip(real, 0, 1), 1)
        return _student(self.observed, self.by_chance, overfitted)


def noise_like(values: Floats, weights: Floats, units: Indices) -> Floats:
    """Random signs, as alike within a unit as the values are. Their size allows for weights that go
    with the values, as when all the rare rows are sampled and the others weigh more."""
    values = values - np.average(values, weights=weights)
    weighed = weights * values
    if not (squares := (weighed**2).sum()) > 0:
        return values
    sizes = np.bincount(units, weights > 0)
    pairs = max((sizes * (sizes - 1)).sum() / sizes.sum(), 1e-9)  # for each row
    alike = np.clip(((np.bincount(units, weighed) ** 2).sum() / squares - 1) / pairs, 0, 1)
    shared, own = stream(0, 0).choice([-1.0, 1.0], (2, max(len(values), len(sizes))))
    size = np.sqrt(squares / (weights**2).sum() / np.average(values**2, weights=weights))
    return size * (np.sqrt(alike) * shared[units] + np.sqrt(1 - alike) * own[: len(values)])


def _dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("ik,ik->i", first, second)
