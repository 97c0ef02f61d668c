"""ForestSelector. benchmarks/selection has the larger simulations."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_zoo import assert_same, selector_of_table, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import pearsonr
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import bagwood as bw
from bagwood.fitting import selection
from bagwood.fitting.trends import trend_p_values
from bagwood.format import container
from bagwood.format.model_file import SavedModel


def selector(**params):
    return bw.ForestSelector(**{"n_jobs": 1, "random_state": 0} | params)


@pytest.fixture
def few_trees(monkeypatch):
    for name, count in [
        ("STUMPS_BY_FEATURE", [16]),
        ("GREEDY_TREES", [8]),
        ("EXPLAINING_TREES", 8),
    ]:
        monkeypatch.setattr(selection, name, count)


@pytest.mark.filterwarnings("ignore:No features were selected")
@estimator_checks.parametrize_with_checks([selector()])
def test_estimator_checks(estimator, check, few_trees):
    check(estimator)


def simulate(kind, seed):
    """Only the first two columns tell anything."""
    random = np.random.default_rng(seed)
    rows = 1000 if kind == "rare" else 200
    X, groups, params = random.normal(size=(rows, 8)), None, {}
    y = X[:, 0] + X[:, 1] + random.normal(size=rows)
    if kind == "classes":
        X[:, 2:] += 3 * random.normal(size=(rows, 1))
        y = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
    elif kind == "levels":
        X[:, 2:] = random.integers([2, 2, 10, 10, 60, 200], size=(rows, 6))
        params = {"categorical_features": [3, 4, 5, 6, 7]}
    elif kind == "outliers":
        X[0], y = 1e30, np.exp(3 * y)
    elif kind == "groups":
        groups = np.arange(rows) // 8
        X[:, 2:] = random.normal(size=(25, 6))[groups]
        y += 1.5 * random.normal(size=25)[groups]
    elif kind == "copies":
        X, y = X.repeat(3, axis=0), y.repeat(3)
    elif kind == "rare":
        X[:, 2:], y = X[:, 2:] > 2, y > 3
    elif kind == "survival":
        y = pd.DataFrame({"time": np.exp(y), "event": random.random(rows) < 0.7})
    elif kind == "outputs":
        y = X[:, :2] + random.normal(size=(rows, 2))
    elif kind == "labels":
        y = X[:, :2] + random.normal(size=(rows, 2)) > 0
    elif kind == "sparse":
        X = sparse.csc_array(X * (abs(X) > 1))
    return selector(**params).fit(X, y, groups=groups)


COLUMNS = ["levels", "outliers", "groups", "copies", "sparse"]
TARGETS = ["classes", "rare", "survival", "outputs", "labels"]


@pytest.mark.parametrize("kind", COLUMNS + TARGETS)
def test_signal_is_chosen_and_noise_keeps_its_level(kind):
    fitted = [simulate(kind, seed) for seed in range(2)]
    assert all(x.get_support()[:2].all() for x in fitted)
    noise = np.array([x.p_values_[2:] for x in fitted])
    assert np.count_nonzero(noise < 0.05) <= 2 and noise.min() > 0.001


def test_flags_of_noise_keep_their_level():
    """Even flags are the case with the least to spare."""
    random = np.random.default_rng(0)
    X, y = random.random((100, 800)) < 0.5, random.normal(size=100)
    assert 0.002 < np.mean(selector().fit(X, y).p_values_ < 0.05) < 0.05


def test_a_weak_column_is_found_beside_a_strong_one_and_a_pair_that_works_only_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 8))
    y = 20 * np.sign(X[:, 0]) + X[:, 1] + 2 * np.sign(X[:, 2] * X[:, 3]) + random.normal(size=600)
    assert selector().fit(X, y).get_support(indices=True).tolist() == [0, 1, 2, 3]


def test_a_few_whole_numbers_may_be_ratings_or_codes():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    ratings = (X[:, 0] + 3 * random.normal(size=300)).round().clip(-7, 7)
    assert selector().fit(X, ratings).p_values_[0] < 1e-4
    codes = np.where(X[:, 0] > 0, 1, random.choice([0, 2], 300))  # their mean is the same
    assert selector().fit(X, codes).p_values_[0] < 1e-9


def test_a_column_that_moves_only_the_spread_is_chosen_but_not_one_of_the_censoring():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y = np.exp(X[:, 0]) * random.normal(size=400)
    assert selector().fit(X, y).get_support().tolist() == [True, False, False]
    event, end = random.exponential(size=400), np.exp(X[:, 0])
    assert not selector().fit(X, np.c_[event < end, np.minimum(event, end)]).get_support().any()


def test_a_few_events_and_a_huge_group_still_show_a_clear_column():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 5))
    assert selector().fit(X, X[:, 0] > np.sort(X[:, 0])[-7]).get_support()[0]
    groups = np.maximum(np.arange(400) // 3 - 90, 0)
    X[:, 1:] = random.normal(size=(44, 4))[groups]
    y = 0.6 * X[:, 0] + random.normal(size=44)[groups]
    assert selector().fit(X, y, groups=groups).get_support(indices=True).tolist() == [0]


def test_a_trend_is_pearsons_test():
    random = np.random.default_rng(0)
    ranks, y = np.argsort(random.random((200, 30)), axis=0) * 1.0, random.normal(size=(200, 1))
    found = trend_p_values(ranks, y, np.ones(200), np.arange(200))[0]
    assert_allclose(found, [pearsonr(x, y[:, 0]).pvalue for x in ranks.T], atol=0.005)


@pytest.mark.parametrize("size", [1, 5, 20])
@pytest.mark.parametrize("share", [0.03, 0.5])
def test_trends_of_noise_keep_their_level_with_rare_flags_and_groups(size, share):
    random, units = np.random.default_rng(0), np.arange(400) // size
    flags, y = random.random((400, 2000)) < share, random.exponential(size=(400, 1)) ** 2
    found = trend_p_values(1.0 * flags[units], y[units], np.ones(400), units)
    assert np.mean(found < 0.01) < 0.013


def test_the_rule_spends_what_the_useful_columns_leave():
    """Four of six pass at once, and so the fifth has the error rate of just two columns."""
    p_values = np.array([0.001] * 4 + [0.049, 0.051])
    assert selection.choose(p_values, 0.05).tolist() == [True] * 5 + [False]
    assert not selection.choose(np.array([0.009] + [1] * 5), 0.05).any()


def test_doubt_takes_more_trees_and_the_seed_hardly_matters():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 60)), np.arange(100) % 2
    clear = selector().fit(X + 9 * y[:, None], y)
    X += y[:, None] * np.linspace(0, 1, 60)
    one, other = (selector(random_state=seed).fit(X, y) for seed in (1, 2))
    assert clear.get_support().all() and one.n_estimators_ > 2 * clear.n_estimators_
    assert 15 < one.get_support().sum() < 45
    assert np.count_nonzero(one.get_support() != other.get_support()) <= 4
    assert_array_equal(selector(random_state=1, n_jobs=3).fit(X, y).p_values_, one.p_values_)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_passes_raw_columns_on_unchanged(library):
    X, y = table(400)
    X, kept = X if library == "pandas" else pl.from_pandas(X), ["size", "town", "day"]
    model = make_pipeline(selector(), bw.RandomForestRegressor(5, random_state=0)).fit(X, y)
    assert model[0].get_feature_names_out().tolist() == model[1].feature_names_in_.tolist() == kept
    assert model[0].transform(X[list(X.columns)[::-1]]).equals(X[kept])
    assert model.score(X, y) > 0.8
    assert model[0].set_output(transform=library).transform(X).equals(X[kept])
    other, kind = ("polars", pl.DataFrame) if library == "pandas" else ("pandas", pd.DataFrame)
    converted = model[0].set_output(transform=other).transform(X)
    assert type(converted) is kind and list(converted.columns) == kept
    assert converted["day"].to_numpy().dtype.kind == "M"
    with pytest.raises(ValueError, match="town"):
        model[0].transform(X[["size", "day"]])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("y", [np.arange(40) % 2, np.full(40, 0.5)])
def test_choosing_nothing_is_said_clearly(form, y):
    X = form(np.random.default_rng(0).normal(size=(40, 3)))
    with pytest.warns(UserWarning, match="No features were selected: at fdr=0.05, none of the 3"):
        assert selector().fit_transform(X, y).shape[1] == 0


def test_files_and_pickles_keep_the_choice(tmp_path):
    fitted, path = selector_of_table(), tmp_path / "selector.bagwood"
    fitted.save(path)
    for twin in (bw.load(path), pickle.loads(pickle.dumps(fitted))):
        assert_same(twin, fitted)
        assert twin.transform(table()[0]).equals(fitted.transform(table()[0]))
    with pytest.raises(ValueError, match="holds a ForestSelector, which chooses columns"):
        SavedModel.read(path)
    for damaged in (np.full(6, np.nan), np.zeros(5)):
        content, file = container.read(path), io.BytesIO()
        content["state"]["selection"]["p_values"] = damaged
        container.write(file, content)
        with pytest.raises(ValueError, match="is damaged: the p-values"):
            bw.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    ("params", "changes", "message"),
    [
        ({"fdr": 1}, {}, "'fdr' parameter .* between 0 and 1"),
        ({"task": "classification"}, {}, "y is continuous"),
        ({"task": "survival"}, {}, r"holds \(event, time\)"),
        ({}, {"y": pd.DataFrame({"a": [1, 0, 1], "b": pd.to_timedelta([1, 2, 3], "D")})}, "days"),
        ({}, {"groups": [1]}, "groups has shape"),
        ({}, {"groups": [7, 7, 7]}, "just one group"),
        ({}, {"y": [1.5, None, 2]}, "missing value"),
        ({}, {"X": [[0, 1], [1, np.inf], [2, 2]]}, "Column 1 of X contains infinity"),
    ],
)
def test_bad_input_is_named(params, changes, message):
    with pytest.raises(ValueError, match=message):
        selector(**params).fit(**{"X": np.eye(3), "y": [0.5, 1, 2]} | changes)
