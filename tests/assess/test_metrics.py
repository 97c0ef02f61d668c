"""Each task's `Metric`, against scikit-learn and against the spread over fresh samples."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, r2_score

from bagwood.tasks import Classification, Regression, Survival


def classes(rng, n):
    scores = rng.dirichlet([1, 2, 3], n)
    y = (rng.random((n, 1)) > scores.cumsum(axis=1)).sum(axis=1, keepdims=True)
    return Classification.of((np.arange(3),)), scores, y.astype(float)


def quantities(rng, n):
    scores = rng.normal(5, 1, (n, 2))
    return Regression(2), scores, scores + rng.normal(0, [0.5, 1.5], (n, 2))


def times(rng, n):
    risks = rng.normal(size=n)
    event, watched = rng.exponential(np.exp(-risks)), rng.exponential(2, n)
    task, targets = Survival.learn(np.column_stack([event < watched, np.minimum(event, watched)]))
    return task, risks[:, None], targets


@pytest.mark.parametrize("weighted", [False, True])
def test_values_and_baselines_are_scikit_learns(weighted):
    rng = np.random.default_rng(0)
    weights = rng.random(200) if weighted else None
    task, scores, y = quantities(rng, 200)
    y[:, 1] = 7  # which does not vary
    assert task.metric.value(scores, y, weights) == pytest.approx(
        r2_score(y[:, 0], scores[:, 0], sample_weight=weights) / 2
    )
    task, scores, y = quantities(rng, 200)
    assert task.metric.value(scores, y, weights) == r2_score(y, scores, sample_weight=weights)
    assert task.metric.baseline(task.metric.guess(y, weights), y, weights) == 0

    task, scores, y = classes(rng, 200)
    y[:10] = -1  # a class that the task does not know
    expected = accuracy_score(y, scores.argmax(axis=1), sample_weight=weights)
    assert task.metric.value(scores, y, weights) == expected
    commonest = accuracy_score(y, [2] * 200, sample_weight=weights)
    assert task.metric.baseline(task.metric.guess(y, weights), y, weights) == commonest

    task, _, y = times(rng, 200)
    assert task.metric.baseline(task.metric.guess(y, weights), y, weights) == 0.5


@pytest.mark.parametrize("draw", [classes, quantities, times])
@pytest.mark.parametrize("copies", [1, 3])
def test_the_standard_error_is_the_spread_over_samples(draw, copies):
    rng = np.random.default_rng(0)
    groups = np.arange(200).repeat(copies)
    values, errors = [], []
    for _ in range(400):
        task, scores, y = draw(rng, 200)
        rows = scores[groups], y[groups], rng.uniform(0.2, 1, len(groups))
        values.append(task.metric.value(*rows))
        errors.append(task.metric.standard_error(*rows, groups if copies > 1 else None))
    assert np.mean(errors) == pytest.approx(np.std(values), rel=0.1)
