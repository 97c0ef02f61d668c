"""Tables as they come: every library, every kind of column, every memory layout."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import ALL, TREES, answers, make, sample

from bagwood import DecisionTreeClassifier, DecisionTreeRegressor
from bagwood.engine import growing
from bagwood.estimators.base import fitted_of


def mixed(n=200):
    rng = np.random.default_rng(0)

    def gaps(values):
        return [None if rng.random() < 0.1 else value for value in values]

    days = rng.integers(0, 900, n).tolist()
    columns = {
        "size": gaps(rng.normal(size=n).tolist()),
        "count": gaps(rng.integers(0, 9, n).tolist()),
        "town": gaps(rng.choice(["Ulm", "西安", "", "Oslo"], n).tolist()),
        "paid": gaps((rng.random(n) < 0.5).tolist()),
        "day": gaps([dt.date(2020, 1, 1) + dt.timedelta(day) for day in days]),
        "seen": gaps([dt.datetime(2020, 1, 1) + dt.timedelta(hours=day) for day in days]),
        "wait": gaps([dt.timedelta(seconds=day) for day in rng.integers(0, 99, n).tolist()]),
        "price": gaps([Decimal(day) / 4 for day in rng.integers(0, 99, n).tolist()]),
    }
    return columns, rng.normal(size=n) + [town == "Ulm" for town in columns["town"]]


CONTAINERS = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas category": lambda c: pd.DataFrame(c).astype({"town": "category", "seen": "M8[ns]"}),
    "pandas zone": lambda c: pd.DataFrame(c).assign(
        seen=lambda f: f.seen.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "polars category": lambda c: pl.DataFrame(c).cast({"town": pl.Categorical}),
    "polars enum": lambda c: pl.DataFrame(c).cast(
        {"town": pl.Enum(["西安", "unused", "Oslo", "Ulm", ""]), "seen": pl.Datetime("ms")}
    ),
    "arrow": pa.table,
    "arrow dictionary": lambda c: pa.table(c | {"town": pa.array(c["town"]).dictionary_encode()}),
    "objects": lambda c: np.array(list(c.values()), dtype=object).T,
    "lists": lambda c: [list(row) for row in zip(*c.values(), strict=True)],
}


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_does_not_matter(container):
    columns, y = mixed()
    usual, other = pl.DataFrame(columns), CONTAINERS[container](columns)
    model = make("RandomForestRegressor").fit(usual, y)
    kinds = ("number", "number", "category", "number", "date", "date", "duration", "number")
    assert fitted_of(model).schema.kinds == kinds
    expected = model.predict(usual)
    assert_array_equal(model.predict(other), expected)
    assert_array_equal(make("RandomForestRegressor").fit(other, y).predict(usual), expected)


@pytest.mark.parametrize("name", ALL)
def test_one_row_is_predicted_as_in_a_batch(name):
    columns, y = mixed()
    frame = pd.DataFrame(columns)
    model = make(name).fit(frame, y > 0 if name.endswith("Classifier") else y)
    singly = [
        answers(model, pd.DataFrame({k: v[i : i + 1] for k, v in columns.items()}))
        for i in range(12)
    ]
    assert_array_equal(np.concatenate(singly), answers(model, frame)[:12])


def test_columns_are_matched_by_name():
    columns, y = mixed()
    frame = pd.DataFrame(columns)
    model = make("RandomForestRegressor").fit(frame, y)
    shuffled = frame[frame.columns[::-1]].assign(extra="unused")
    assert_array_equal(model.predict(shuffled), model.predict(frame))
    with pytest.raises(ValueError, match=r"lacks columns .*'town'"):
        model.predict(frame.drop(columns="town"))


def test_a_stump_parts_levels_as_sets():
    soil = pd.DataFrame({"soil": list("abcdef") * 10})
    y = soil.soil.isin(list("ade"))
    tree = DecisionTreeClassifier(max_depth=1).fit(soil, y)
    assert_array_equal(tree.predict(soil), y)
    assert tree.tree_.left_levels(0) == list("bcf")


def test_levels_are_ordered_by_the_main_contrast_of_many_classes():
    level = np.repeat(np.arange(6), [40, 40, 5, 5, 40, 40])
    y = np.array([0, 1, 2, 3, 1, 0])[level]
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(level[:, None], y)
    assert_array_equal(tree.predict(level[:, None])[y < 2], y[y < 2])


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_thousands_of_levels_are_told_apart(splitter):
    rng = np.random.default_rng(0)
    level = rng.integers(0, 1500, 6000)
    y, frame = rng.normal(size=1500)[level], pl.DataFrame({"code": level.astype(str)})
    tree = DecisionTreeRegressor(splitter=splitter, categorical_features=["code"])
    assert_array_equal(tree.fit(frame, y).predict(frame), y)


def test_an_unseen_level_follows_the_larger_child_and_not_the_missing_values():
    train = pd.DataFrame({"soil": ["clay"] * 20 + ["sand"] * 3 + [None] * 3})
    tree = DecisionTreeRegressor().fit(train, [1.0] * 20 + [9.0] * 6)
    assert_array_equal(tree.predict(pd.DataFrame({"soil": ["chalk", None, "sand"]})), [1, 9, 9])


@pytest.mark.parametrize("chosen", [["code"], [0], [True]])
def test_numbers_can_be_named_as_categories(chosen):
    frame = pd.DataFrame({"code": [1, 2, 3] * 5})
    tree = DecisionTreeClassifier(max_depth=1, categorical_features=chosen)
    assert tree.fit(frame, frame.code == 2).score(frame.astype(float), frame.code == 2) == 1


@pytest.mark.parametrize("side", [0, 1])
def test_the_side_for_missing_values_is_learned(side):
    X = np.array([[0.0]] * 9 + [[1.0]] * 5 + [[np.nan]] * 3)
    y = [0] * 9 + [1] * 5 + [side] * 3
    assert DecisionTreeClassifier(max_depth=1).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("name", [name for name in ALL if name.endswith("Classifier")])
@pytest.mark.parametrize("value", [3.0, "text"])
def test_being_missing_is_itself_a_signal(name, value):
    y = np.arange(40) % 2
    X = pd.DataFrame({"x": [None if label else value for label in y]})
    assert_array_equal(make(name).fit(X, y).predict(X), y)


NEIGHBOURS = {
    "seconds": 1_700_000_000 + np.arange(30),
    "nanoseconds": 1_700_000_000_000_000_000 + np.arange(30),
    "unsigned": np.uint64(2**64 - 40) + np.arange(30, dtype=np.uint64),
    "adjacent floats": 1 + np.arange(30) * 2.0**-52,
    "subnormal": np.arange(30) * 5e-324,
    "huge": np.linspace(-1.7, 1.7, 30) * 1e308,
}


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("values", NEIGHBOURS)
def test_any_two_different_numbers_can_be_parted(values, wrap, splitter):
    X, y = wrap(NEIGHBOURS[values][:, None]), np.arange(30) % 3
    assert_array_equal(DecisionTreeClassifier(splitter=splitter).fit(X, y).predict(X), y)


@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda a: np.frombuffer(a.tobytes()).reshape(a.shape),
        lambda a: np.frombuffer(b"." + a.tobytes(), offset=1).reshape(a.shape),
        lambda a: np.repeat(a, 3, axis=0)[::3],
        lambda a: np.flip(np.flip(a).copy()),
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.float32),
        lambda a: a.tolist(),
    ],
)
def test_memory_layout_does_not_matter(name, arrange):
    X, y = (part.astype(np.float32).astype(float) for part in sample(n=700))
    expected = make(name).fit(X, y).predict(X)
    assert_array_equal(make(name).fit(arrange(X), arrange(y)).predict(arrange(X)), expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
def test_sparse_input_gives_the_dense_model(layout):
    X, y = sample()
    X[np.abs(X) < 0.7] = 0
    S = sparse.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    expected = make("RandomForestRegressor").fit(X, y).predict(X)
    S = S.asformat(layout)
    assert_array_equal(make("RandomForestRegressor").fit(S, y).predict(S), expected)


@pytest.mark.parametrize("name", [*TREES, "ExtraTreesRegressor"])
def test_a_matrix_kept_sparse_is_learned_in_full(name, monkeypatch):
    monkeypatch.setattr(growing, "fastest_form", lambda matrix: matrix)
    X = sparse.random_array((400, 3000), density=0.01, random_state=0, format="csr")
    y = np.arange(400) % 3
    assert_allclose(make(name).fit(X, y).predict(X), y)


def test_bagged_trees_keep_to_their_columns_of_a_sparse_matrix(monkeypatch):
    monkeypatch.setattr(growing, "fastest_form", lambda matrix: matrix)
    X = sparse.random_array((200, 900), density=0.01, random_state=0, format="csr")
    model = make("BaggingRegressor", max_features=0.3).fit(X, np.arange(200.0))
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    own = [tree.predict(X[:, columns]) for tree, columns in members]
    assert_allclose(np.mean(own, axis=0), model.predict(X))
