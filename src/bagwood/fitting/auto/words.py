"""Turn each column of free text into scores, which the other components read as numbers.

A linear model of the terms is fitted in bags. A training row gets its scores from the bag that left
it out, and a new row from the mean of all. The bags leave out the same folds as the other
components' do, so no model is judged on a row whose scores knew its target.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...data.arrays import Floats, Indices
from ...data.schema import Schema
from ...data.terms import count_holders, count_terms
from ...data.threads import map_on_threads
from ...data.words import Words, as_text
from ...engine.bags import stream
from ...engine.growing import Grower
from ...model.parts import Linear
from ...model.training import Training
from .linear import fit_linear
from .problem import Problem
from .stages import Stage
from .word_model import Vector, WordModel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LEAST_HOLDERS = 5  # rows, or groups of them: a term with fewer may be someone's name
MOST_TERMS, MOST_WEIGHTS = 2**17, 2**20  # of a column; those with the most holders are kept
JUDGING_ROWS = 1500  # out of bag, which are enough to choose a penalty by
SURE = 1  # standard errors, by which the words must lower the out-of-bag loss
BLUR = 2  # times the spread of a repeated text's scores over the bags


def fit_words(data: Training, problem: Problem) -> tuple[Training, Problem, Stage]:
    """The data and the problem with the texts' scores as features, and the sum of those scores."""
    old = data.schema
    found = [_find_terms(x, problem) for x in old.expanders if isinstance(x, Words)]
    schema = _with_words(old, [words for words, _ in found])
    X = np.zeros((len(data.X), len(schema.features)), order="F")
    X[:, schema.features.places_of(old.features, np.arange(len(old.kinds)))] = data.X
    parts = np.array([schema.features.of([j])[1:] for j in schema.texts])  # (texts, width)
    X[:, parts.ravel()] = 0
    data = replace(data, schema=schema, X=X)

    bag_of_row, weights = _fit_bags(_reading(problem, data), [values for _, values in found])
    rows, fitted, scores = np.arange(len(bag_of_row)), [], []
    for (words, values), by_bag, features in zip(found, weights, parts, strict=True):
        all_scores = np.array([values @ of_bag for of_bag in by_bag], float)
        scores.append(all_scores[bag_of_row, rows])
        X[np.ix_(problem.rows, features)] = scores[-1] + _blur(all_scores, problem)
        mean = by_bag.mean(axis=0)
        used = mean.any(axis=1)
        terms, rarity = words.terms[used], words.rarity[used]
        fitted.append(Words.of(words.column, terms, rarity, mean[used].T.copy()))
    data = replace(data, schema=_with_words(schema, fitted))
    problem = _reading(problem, data)
    return data, problem, _sum_of_scores(problem, parts.ravel(), np.hstack(scores))


def _with_words(schema: Schema, texts: list[Words]) -> Schema:
    expanders = schema.features.expander_of | {words.column: words for words in texts}
    return replace(schema, expanders=tuple(expanders.values()))


def _reading(problem: Problem, data: Training) -> Problem:
    """The same problem, with the data's features."""
    X = data.X if len(problem.rows) == len(data.X) else data.X[problem.rows]
    y = problem.folds.y[:, None]
    best, random = (Grower(X, data.schema.n_levels, data.task, y) for _ in range(2))
    signs = problem.monotonic and tuple(problem.monotonic[j] for j in data.schema.features.columns)
    return replace(problem, X=X, growers=(best, random), monotonic=signs)


def _find_terms(words: Words, problem: Problem) -> tuple[Words, "csr_array"]:
    """A column's terms, with weights of 0, and its rows' TF-IDFs."""
    from scipy import sparse

    assert words.training is not None
    distinct = [*map(as_text, words.training.distinct), ""]
    texts = [distinct[k] for k in words.training.codes[problem.rows].tolist()]
    terms, holders = count_holders(texts, problem.units)
    width = problem.loss.width
    n_units = int(problem.units.max()) + 1
    kept = np.flatnonzero(holders >= min(LEAST_HOLDERS, n_units))
    most = min(MOST_TERMS, MOST_WEIGHTS // width)
    kept = np.sort(kept[np.argsort(-holders[kept], kind="stable")[:most]])
    sizes, places = np.unique(holders[kept], return_inverse=True)
    rarity = np.array([1 + math.log(n_units / x) for x in sizes], np.float32)[places]
    words = Words.of(words.column, terms[kept], rarity, np.zeros((width, len(kept)), np.float32))
    blocks = []
    for counts in count_terms(texts):
        text, places, values = words.tf_idf(counts)
        shape = len(texts[counts.texts]), len(kept)
        entries = values.astype(np.float32), (text.astype(np.int32), places.astype(np.int32))
        blocks.append(sparse.csr_array(entries, shape))
    return words, sparse.vstack(blocks, "csr")


def _fit_bags(problem: Problem, texts: list["csr_array"]) -> tuple[Indices, list[Vector]]:
    """The bag that leaves out each row, and each text's weights: (bags, terms, width)."""
    from scipy import sparse

    # Every row needs a bag that leaves it out, so where folds are many, a bag leaves out several.
    n_folds = int(problem.folds.fold.max()) + 1
    n_bags = n_folds if n_folds <= 6 else 4 if n_folds == 8 else 5
    folds = replace(problem.folds, fold=problem.folds.fold % n_bags, n_bags=n_bags)
    # The terms learn what the other columns leave, and are not misled by what those explain.
    others = fit_linear(replace(problem, folds=folds))[1]
    ones = sparse.csr_array(np.ones((len(folds.y), 1), np.float32))
    values = sparse.hstack([*texts, ones], "csr")
    models = [WordModel(problem, values, x, folds.fold != bag) for bag, x in enumerate(others)]
    found = _follow_penalties(models)
    weights = np.array(list(map(WordModel.weights_in, models, found)))
    # Words that tell nothing would only distract the other components.
    falls = [x.losses(x.start()) - x.losses(best) for x, best in zip(models, found, strict=True)]
    gains = np.bincount(problem.units, np.sum(falls, axis=0))
    if not gains.sum() > SURE * gains.std() * math.sqrt(len(gains)):
        weights[:] = 0
    ends = np.cumsum([x.shape[1] for x in texts])
    return folds.fold.astype(np.intp), np.split(weights, ends, axis=1)[:-1]


def _follow_penalties(models: list[WordModel]) -> list[Vector]:
    """Each bag's parameters. The penalty falls while the first bags' out-of-bag loss does."""
    problem = models[0].problem
    judges = models[: math.ceil(JUDGING_ROWS * len(models) / len(problem.rows))]

    def fit(l2: float, some: list[WordModel], starts: list[Vector]) -> list[Vector]:
        pairs = zip(some, starts, strict=True)
        return list(map_on_threads(lambda x: x[0].fit(l2, x[1]), pairs, problem.threads))

    unit = judges[0].mean_hessian * problem.dispersion
    found, least, chosen = [x.start() for x in judges], np.inf, unit
    for l2 in (unit * 81 / 3**step for step in range(10)):
        trial = fit(l2, judges, found)
        loss = sum(x.sum() for x in map(WordModel.losses, judges, trial))
        if not loss < least:
            break
        found, least, chosen = trial, loss, l2
    rest = models[len(judges) :]
    return found + fit(chosen, rest, [x.start() for x in rest])


def _blur(scores: Floats, problem: Problem) -> Floats:
    """Noise for the rows whose text comes again in another fold. `scores` is (bags, rows, width).

    Such a text scores lower in the folds where its targets are higher, as those were left out. A
    component that knew the text by another column could read the targets from the differences.
    """
    text = np.unique(scores[:, :, 0].sum(axis=0), return_inverse=True)[1]
    some_fold = np.empty(len(text), np.uint8)
    some_fold[text[::-1]] = problem.folds.fold[::-1]
    comes_again = np.bincount(text, problem.folds.fold != some_fold[text])[text] > 0
    noise = stream(problem.seed, 7).standard_normal(scores.shape[1:])[problem.units]
    return BLUR * scores.std(axis=0) * noise * comes_again[:, None]


def _sum_of_scores(problem: Problem, features: NDArray[np.uint32], scores: Floats) -> Stage:
    """A linear term that adds up the texts' scores, which are (rows, features) out of bag."""
    folds, width = problem.folds, problem.loss.width
    high = 4 * np.abs(scores).max(axis=0) + 1e-9  # far enough for no new row to be clipped
    means = np.average(scores, axis=0, weights=folds.weights)
    centre = (means + high) / (2 * high)
    slopes = np.tile(np.eye(width), (len(features) // width, 1)) * 2 * high[:, None]
    none = np.empty(0, np.uint32)
    linear = Linear(features, -high, high, centre, centre, slopes, none, none, np.empty((0, width)))
    variances = np.zeros(problem.X.shape[1])
    variances[features] = scores.var(axis=0)
    sums = (scores - means)[folds.oob_rows].reshape(len(folds.oob_rows), -1, width).sum(axis=1)
    return Stage(problem.prior + sums, problem.prior, linear=linear, variances=variances)
