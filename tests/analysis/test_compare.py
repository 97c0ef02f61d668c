import json
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold, cross_val_score

from bagwood import DecisionTreeClassifier, RandomForestClassifier, compare
from bagwood.cli import main

X, y = make_classification(n_samples=80, n_features=5, random_state=0)


def test_scores_are_those_of_repeated_stratified_folds():
    models = {"linear": LogisticRegression(), "guess": DummyClassifier()}
    comparison = compare(X, y, models)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=1)
    for result, (name, model) in zip(comparison, models.items(), strict=True):
        expected = cross_val_score(model, X, y, cv=folds)
        np.testing.assert_array_equal(result.scores, expected)
        assert (result.name, result.n_estimators) == (name, 1)
        assert (result.mean, result.std) == (expected.mean(), expected.std())
    assert (comparison.metric, comparison.best.name) == ("accuracy", "linear")
    assert f"{comparison.best.mean:.3f} ± " in repr(comparison)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("cv", [None, 4])
def test_a_copy_stays_in_the_fold_of_its_twin(form, cv):
    tree = [DecisionTreeClassifier(random_state=0)]
    once, twice = (compare(form(np.tile(X, (n, 1))), np.tile(y, n), tree, cv) for n in (1, 2))
    np.testing.assert_allclose(twice.best.scores, once.best.scores)


def test_an_oversampled_class_is_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    rows = np.append(np.arange(200), rng.integers(160, 200, 120))
    noise, tree = rng.normal(size=(200, 4)), DecisionTreeClassifier(random_state=0)
    assert compare(noise[rows], rows >= 160, [tree]).best.mean < 0.6


def test_a_fold_of_equal_values_earns_nothing():
    claims = np.append(np.zeros(78), [2.5, 7.5])
    assert compare(X, claims, [DummyRegressor(strategy="median")]).best.scores.max() == 0


def test_cells_may_hold_what_only_another_library_reads():
    frame = pd.DataFrame({"tags": [["a", "b"]] * len(y), "size": X[:, 0]})
    assert compare(frame, y, [DummyClassifier()], 2).best.mean == 0.5


def test_models_share_the_folds_of_an_unseeded_splitter():
    X, y = make_regression(n_samples=60, n_features=3, noise=30, random_state=0)
    first, second = compare(X, y, [LinearRegression()] * 2, KFold(3, shuffle=True))
    np.testing.assert_array_equal(first.scores, second.scores)
    assert first.name == "LinearRegression"


@pytest.mark.parametrize(("target", "metric"), [(y, "accuracy"), (X[:, 0], "r2")])
def test_default_models_follow_the_target(target, metric):
    comparison = compare(X, target, cv=2)
    assert comparison.metric == metric
    assert [(result.name, result.n_estimators) for result in comparison] == [
        ("tree", 1),
        ("bagging", 10),
        ("bagging", 100),
        ("random-forest", 10),
        ("random-forest", 100),
        ("extra-trees", 100),
        ("adaboost", 50),
    ]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_tiny_frame_with_text_gets_fewer_folds(library):
    frame = library.DataFrame({"colour": ["red", "blue"] * 6})
    labels = library.Series(["ripe", "unripe"] * 6)
    (result,) = compare(frame, labels, [RandomForestClassifier(15, random_state=0)])
    assert result.scores.tolist() == [1.0] * 18


@pytest.mark.parametrize(
    ("target", "models", "message"),
    [
        (y, [LogisticRegression(), LinearRegression()], "not both"),
        (y, {"mine": LogisticRegression(C=-1)}, "Model 'mine' failed"),
        (y, [], "one or more"),
        (np.where(y, np.nan, 1), None, "missing"),
        (pd.Series(["a", None] * 40, dtype="string"), None, "missing"),
        (np.arange(80).astype(str), None, "Too few rows"),
    ],
)
def test_bad_requests_are_refused(target, models, message):
    with pytest.raises(ValueError, match=message):
        compare(X, target, models)


def test_x_and_y_are_read_as_fit_reads_them():
    models = [RandomForestClassifier(2, random_state=0)]
    assert compare(pl.LazyFrame(X), y, models, 2).best.mean == compare(X, y, models, 2).best.mean
    with pytest.raises(ValueError, match=r"missing value .* first in row 7"):
        compare(X, np.ma.array(y, mask=np.arange(len(y)) == 7), models, 2)


def test_a_model_may_leave_its_size_open():
    class Open(DummyClassifier):
        n_estimators = None

    assert repr(compare(X, y, [Open()], 2)).split("\n")[1].split()[:2] == ["Open", "1"]


class Spy(DummyRegressor):
    """Keeps the rows that it was fitted on, for a scorer to look at."""

    def fit(self, X, y, groups=None):
        assert list(X.columns) == ["day", "own"] and (groups is None or len(groups) == len(y))
        self.seen_ = X
        return super().fit(X, y)


def days_ahead(model, X, y):
    return (pd.to_datetime(X.day).min() - pd.to_datetime(model.seen_.day).max()).days


def groups_shared(model, X, y):
    return len(set(X.own) & set(model.seen_.own))


@pytest.mark.parametrize("text", [False, True])
def test_time_and_groups_shape_the_folds(text):
    days = pd.date_range("2024-01-01", periods=60, tz="Europe/Paris")
    table = pd.DataFrame({"day": days.strftime("%Y-%m-%d") if text else days, "own": range(60)})
    table = table.assign(own=table.own // 4).sample(frac=1, random_state=0)
    named, target = table.assign(shop=table.own.astype(str)), np.arange(60.0)

    def scores(X, **options):
        return compare(X, target, [Spy()], **options).best.scores.tolist()

    assert scores(table, time="day", scoring=days_ahead) == [1] * 5
    assert scores(table, time=table.day, cv=3, scoring=days_ahead) == [1] * 3
    assert min(scores(table, cv=3, scoring=groups_shared)) > 0
    assert scores(named, groups="shop", cv=3, scoring=groups_shared) == [0] * 3
    assert scores(table, groups=table.own, time="day", scoring=groups_shared) == [0] * 5
    assert scores(table, groups=table.own, cv=GroupKFold(2), scoring=groups_shared) == [0] * 2
    for options, message in [
        ({"time": "when"}, "time='when' is not the name"),
        ({"time": ["a", "b"] * 30}, "dates or numbers"),
        ({"time": [1, 2]}, "time has shape"),
        ({"time": np.ones(60)}, "too few different values"),
        ({"time": "day", "cv": KFold()}, "cv must be a number"),
        ({"groups": table.own, "cv": [(range(30), range(30, 60))]}, "splits some of the groups"),
        ({"scoring": "best"}, "scoring='best'"),
    ]:
        with pytest.raises(ValueError, match=message):
            scores(table, **options)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_a_rare_event_is_compared_by_its_ranking():
    rare = X[:, 0] > np.sort(X[:, 0])[-7]
    labels, model = np.where(rare, "yes", "no"), LogisticRegression()
    found = compare(X, labels, [model, DummyClassifier()])
    assert found.metric == "roc_auc" and found.results[1].mean == 0.5
    assert len(found.best.scores) == 18 and found.best.mean > 0.9  # the folds with a rare row
    folds = list(RepeatedStratifiedKFold(n_splits=3, n_repeats=1, random_state=1).split(X, rare))
    for scoring in ("recall", "average_precision", "neg_brier_score"):
        expected = cross_val_score(model, X, rare * 1, cv=folds, scoring=scoring)
        found = compare(X, labels, [model], folds, scoring=scoring)
        np.testing.assert_allclose(found.best.scores, expected)


@pytest.mark.parametrize("scoring", [None, "recall"])
def test_the_command_gives_the_same_scores(scoring, tmp_path, capsys):
    table = pd.DataFrame(X.round(3)).add_prefix("x").assign(shop=np.arange(80) % 8)
    labels = np.where(X[:, 0] + X[:, 1] > np.quantile(X[:, 0] + X[:, 1], 0.85), "yes", "no")
    table.assign(y=labels).to_csv(path := tmp_path / "table.csv", index=False)
    flags = ["--group", "shop", "--folds", "2", "--repeats", "1", "--model", "adaboost", "--json"]
    with suppress(SystemExit):
        main(["compare", str(path), *flags, *(["--metric", scoring] if scoring else [])])
    facts = json.loads(capsys.readouterr().out)
    tree = DecisionTreeClassifier(random_state=0)
    found = compare(table, labels, [tree], 2, groups="shop", scoring=scoring)
    assert facts["metric"] == found.metric == (scoring or "roc_auc")
    assert facts["baseline_score"] == (0 if scoring else 0.5)
    assert facts["results"][0]["scores"] == pytest.approx(found.best.scores)
