"""ForestSelector. benchmarks/selection has the larger simulations."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_zoo import assert_same, selector_of_table, table
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import bagwood as bw
from bagwood.fitting import selection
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
    elif kind == "sparse":
        X = sparse.csc_array(X * (abs(X) > 1))
    return selector(**params).fit(X, y, groups)


@pytest.mark.parametrize(
    "kind",
    ["classes", "levels", "outliers", "groups", "copies", "rare", "survival", "outputs", "sparse"],
)
def test_signal_is_chosen_and_noise_keeps_its_level(kind):
    fitted = [simulate(kind, seed) for seed in range(2)]
    assert all(x.get_support()[:2].all() for x in fitted)
    noise = np.array([x.p_values_[2:] for x in fitted])
    assert np.mean(noise < 0.05) < 0.15 and noise.min() > 0.001


def test_flags_of_noise_keep_their_level():
    """A flag has one cut, whose direction is learnt: the case with the least to spare."""
    random = np.random.default_rng(0)
    X, y = random.random((100, 800)) < 0.5, random.normal(size=150)
    assert 0.002 < np.mean(selector().fit(X, y).p_values_ < 0.05) < 0.05


def test_a_weak_column_is_found_beside_a_strong_one_and_a_pair_that_works_only_together():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 8))
    y = 20 * np.sign(X[:, 0]) + X[:, 1] + 2 * np.sign(X[:, 2] * X[:, 3]) + random.normal(size=600)
    assert selector().fit(X, y).get_support(indices=True).tolist() == [0, 1, 2, 3]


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
        ({}, {"groups": [1]}, "groups has shape"),
        ({}, {"y": [1.5, None, 2]}, "missing value"),
        ({}, {"X": [[0, 1], [1, np.inf], [2, 2]]}, "Column 1 of X contains infinity"),
    ],
)
def test_bad_input_is_named(params, changes, message):
    with pytest.raises(ValueError, match=message):
        selector(**params).fit(**{"X": np.eye(3), "y": [0.5, 1, 2]} | changes)
