"""Dicts as X, values as text, and names that are tuples."""

import datetime as dt
import json
import warnings
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from support import ALL, make

from bagwood import BaggingRegressor, DecisionTreeRegressor
from bagwood.data.learning import learn_schema

K = np.arange(40)
FRAME = pd.DataFrame(
    {
        "size": np.where(K % 7 == 3, np.nan, K / 8),
        "id": 2**62 + K,
        "town": np.array(["Ulm", "Oslo", None, "12"])[K % 4],
        "zip": pd.Categorical(K % 3 + 10_000),
        "paid": K % 2 == 0,
        "seen": pd.to_datetime(np.where(K == 5, np.nan, K * 9e6), unit="s", utc=True),
        "opens": [dt.time(k % 24, k) for k in K],
    }
)
RECORDS = FRAME.to_dict("records")
SCHEMA, MATRIX = learn_schema(FRAME)
METHODS = """predict predict_proba predict_log_proba decision_function apply predict_set
    predict_interval staged_predict""".split()  # noqa: SIM905


def as_text(record):
    return {k: None if pd.isna(x) else x if k == "paid" else str(x) for k, x in record.items()}


FORMS = {
    "records": RECORDS,
    "text": json.loads(json.dumps([as_text(record) for record in RECORDS])),
    "text in a frame": pd.DataFrame([as_text(record) for record in RECORDS]),
    "text in Polars": pl.DataFrame([as_text(record) for record in RECORDS]),
    "Polars records": pl.from_pandas(FRAME.astype({"zip": int})).to_dicts(),
    "NumPy scalars": [{k: FRAME[k].values[i] for k in FRAME} for i in K],
    "other keys": [dict(reversed(record.items()), tags=[1, 2]) for record in RECORDS],
    "lists": FRAME.to_dict("list") | {"extra": 1},
    "series": FRAME.to_dict("series"),
    "arrays": {name: FRAME[name].to_numpy() for name in FRAME},
    "Arrow arrays": {name: pa.array(FRAME[name]) for name in FRAME},
}


@pytest.mark.parametrize("form", FORMS)
def test_dicts_are_read_as_the_frame_is(form):
    assert_array_equal(SCHEMA.encode(X := FORMS[form]), MATRIX)
    if isinstance(X, list):
        assert_array_equal(np.concatenate([SCHEMA.encode(record) for record in X]), MATRIX)


@pytest.mark.parametrize("name", ALL)
def test_every_predicting_method_takes_a_record(name):
    model = make(
        name,
        **(
            {"uncertainty": True, "bootstrap": True} if name.startswith(("Random", "Extra")) else {}
        ),
    )
    with warnings.catch_warnings(action="ignore"):  # of so few rows for calibration
        model.fit(FRAME, K % 3 == 0 if name.endswith("Classifier") else K)
        for method in filter(None, (getattr(model, x, None) for x in METHODS)):
            assert_array_equal(list(method(RECORDS[9])), list(method(FRAME[9:10])))


@pytest.mark.parametrize("form", ["records", "lists"])
def test_dicts_can_be_fitted_on(form):
    X = FRAME.drop(columns="zip")
    schema, matrix = learn_schema(X.to_dict(form.replace("lists", "list")))
    assert schema == learn_schema(X)[0]
    assert_array_equal(matrix, learn_schema(X)[1])


def test_nanoseconds_decimals_and_periods_in_a_record():
    X = pd.DataFrame({"at": (K * 333).astype("M8[ns]"), "price": [Decimal(int(k)) / 8 for k in K]})
    X["month"] = pd.period_range("2020", periods=40, freq="M")
    schema, matrix = learn_schema(X)
    assert_array_equal(schema.encode(X.to_dict("records")), matrix)
    assert_array_equal(schema.encode([{k: X[k].values[i] for k in X} for i in K]), matrix)


def test_blank_text_is_a_missing_number_or_date_and_a_level():
    row = SCHEMA.encode(RECORDS[0] | {"size": "", "seen": " ", "town": ""})[0]
    assert_array_equal(row[[0, 5, 2]], [np.nan, np.nan, -1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": "many"}, "'size' holds text .*'many'"),
        ({"size": "1_0"}, "'size' holds text"),
        ({"size": "1,5"}, "'size' holds text"),
        ({"size": 10**400}, "'size' holds a number too large"),
        ({"size": "inf"}, "'size' of X contains infinity"),
        ({"size": dt.date(2020, 1, 1)}, "'size' holds values"),
        ({"seen": "03/04/2024"}, "'seen' holds text .* ISO"),
        ({"seen": 1.7e9}, "'seen' holds values"),
        ({"opens": "12"}, "'opens' holds text"),
        ({"town": 12}, "'town' holds values"),
        ({"town": ["Ulm"]}, "'town' holds values"),
        ({"zip": "north"}, "'zip' holds values"),
        ({"size": [1, 2]}, "differ in length: 'size' has 2 values, and 'id' is a single"),
    ],
)
def test_a_value_of_another_kind_names_its_column(change, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor().fit(FRAME, K).predict(RECORDS[0] | change)


def test_an_absent_key_is_named():
    tree, short = DecisionTreeRegressor().fit(FRAME, K), dict(RECORDS[0])
    del short["town"]
    for X in (short, defaultdict(float, short), FRAME.drop(columns="town").to_dict("list"), {}):
        with pytest.raises(ValueError, match=r"X lacks columns .*'town'"):
            tree.predict(X)
    for call in (tree.predict, lambda X: tree.fit(X, [0, 1])):
        with pytest.raises(ValueError, match=r"Record 1 of X lacks columns .*'town'"):
            call([RECORDS[0], short])
    with pytest.raises(ValueError, match="Record 1 of X is a list"):
        tree.predict([RECORDS[0], [1, 2]])
    with pytest.raises(ValueError, match="fitted without column names"):
        DecisionTreeRegressor().fit(K[:, None], K).predict({"x": 1})


def test_other_learners_get_dicts_if_they_were_fitted_on_dicts_and_else_a_frame():
    records = [{"a": float(k), f"t{k % 2}": 1} for k in K]
    model = BaggingRegressor(make_pipeline(DictVectorizer(), LinearRegression()), 3, n_jobs=1)
    assert model.fit(records, K).predict(records) == pytest.approx(K, abs=1e-9)
    assert model.predict(records[4]) == pytest.approx([4])
    model.set_params(estimator=LinearRegression()).fit(pd.DataFrame({"a": K, "b": K % 2}), K)
    for X in ({"b": 0, "a": 4}, [{"b": 0, "a": 4}], {"b": [0], "a": [4]}):
        assert model.predict(X) == pytest.approx([4])


def test_names_of_several_levels_are_matched_by_name():
    names = pd.MultiIndex.from_tuples([("heat", "mean"), ("heat", "max")])
    X = pd.DataFrame(np.column_stack([K, K % 2]), columns=names)
    tree = DecisionTreeRegressor(categorical_features=[("heat", "max")]).fit(X, K)
    assert_array_equal(tree.predict(X.iloc[:, ::-1]), K)
    assert_array_equal(tree.predict(X.to_dict("records")), K)
    with pytest.raises(ValueError, match="lacks columns"):
        tree.predict(X.rename(columns={"max": "min"}))
    nameless = DecisionTreeRegressor().fit(X.to_numpy(), K)  # as version 0.1 saved such a model
    with warnings.catch_warnings(action="error"):
        assert_array_equal(nameless.predict(X), K)
