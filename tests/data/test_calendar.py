"""`date_features="calendar"`, against pandas' calendar and a model given the parts as columns."""

import io
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from support import ALL, answers, make

import bagwood as bw
from bagwood.data.calendar import PARTS, Calendar, split_date
from bagwood.data.learning import learn_schema
from bagwood.estimators.base import fitted_of

RNG = np.random.default_rng(0)
HOURS = pd.Series(pd.to_datetime(RNG.integers(-24 * 800, 24 * 800, 500), unit="h")).mask(
    RNG.random(500) < 0.05
)
X = pd.DataFrame({"booked": HOURS, "size": RNG.normal(size=500), "town": ["a", "b"] * 250})
Y = 4.0 * (HOURS.dt.day_of_week >= 5) + X["size"]
ZONES = ["UTC", "America/New_York", "Australia/Lord_Howe", "+05:30"]


def parts_of(dates):
    clock = dates.dt.tz_localize(None)
    time = (clock - clock.dt.normalize()) / pd.Timedelta(1, "us")
    found = [clock.dt.month, clock.dt.day_of_week, clock.dt.day, clock.dt.day_of_year, time]
    return pd.DataFrame(dict(zip(PARTS, found, strict=True))).astype(float)


BY_HAND = pd.concat([X, parts_of(HOURS)], axis=1)


def forest(**parameters):
    return make("RandomForestRegressor", date_features="calendar", **parameters).fit(X, Y)


def parts_in(model):
    return [part for _, part in fitted_of(model).schema.features.parts.values()]


def in_zone(zone):
    """Every half hour around two changes of the clocks, and some moments far apart."""
    days = pd.to_datetime(["2024-03-10", "2024-11-03", "2024-04-06", "2024-10-05"], utc=True)
    near = (days.to_numpy("M8[us]")[:, None] + np.arange(48) * np.timedelta64(30, "m")).ravel()
    dates = pd.concat([pd.Series(near), pd.Series(near[::2] - 1), HOURS[:60] + pd.Timedelta("9h")])
    return dates.dt.tz_localize("UTC").dt.tz_convert(zone).reset_index(drop=True)


def test_the_formula_holds_for_every_day_of_a_cycle_and_more():
    dates = pd.Series(np.arange("1599-12-01", "2401-03-02", dtype="M8[D]").astype("M8[us]") + 7)
    found = split_date(dates.to_numpy().view(np.int64))
    assert_array_equal(np.column_stack(found), parts_of(dates))


@pytest.mark.parametrize("zone", ZONES)
def test_parts_follow_the_clock_of_the_zone_in_training(zone):
    frame = pd.DataFrame({"at": (dates := in_zone(zone))})
    schema, matrix = learn_schema(frame, expand=[Calendar])
    assert_array_equal(matrix[:, 1:], parts_of(dates))
    elsewhere = frame.assign(at=dates.dt.tz_convert("Asia/Tokyo"))
    text = [{"at": None if x is pd.NaT else x.isoformat()} for x in elsewhere["at"]]
    for new in (elsewhere, elsewhere.to_dict("records"), text):
        assert_array_equal(schema.encode(new), matrix)
    wraps = [pa.table, lambda x: x.astype(object)] + [pl.from_pandas] * ("+" not in zone)
    for wrap in wraps:  # Polars has no zones of a fixed offset
        # The schemas may differ past 2037, where the zones of pytz end.
        assert_array_equal(learn_schema(wrap(frame), expand=[Calendar])[0].encode(frame), matrix)


def test_a_model_with_a_zone_refuses_dates_without_one():
    frame = pd.DataFrame({"at": in_zone("America/New_York")})
    schema = learn_schema(frame, expand=[Calendar])[0]
    for new in ({"at": "2024-03-10"}, frame.assign(at=HOURS)):
        with pytest.raises(ValueError, match="'at' holds dates with no time zone"):
            schema.encode(new)
    assert np.isnan(schema.encode(frame.assign(at=pd.NaT))).all()


@pytest.mark.parametrize(
    ("frequency", "parts"),
    [
        ("D", ["month", "weekday", "day of month", "day of year"]),
        ("7D", ["month", "day of month", "day of year"]),
        ("min", ["time of day"]),
    ],
)
def test_only_parts_that_vary_are_taken(frequency, parts):
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=60, freq=frequency)})
    tree = bw.DecisionTreeRegressor(date_features="calendar")
    assert parts_in(tree.fit(frame.assign(wait=frame["at"].diff()), np.arange(60))) == parts


@pytest.mark.parametrize("name", ALL)
def test_the_model_is_that_of_the_parts_as_columns(name):
    y = Y > 1 if name.endswith("Classifier") else Y
    model, plain = make(name, date_features="calendar").fit(X, y), make(name).fit(BY_HAND, y)
    expected = answers(plain, BY_HAND)
    file = io.BytesIO()
    model.save(file)
    for twin in (model, bw.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))):
        assert_array_equal(answers(twin, X), expected)
        assert_array_equal(answers(twin, X.to_dict("records")), expected)
        assert (twin.n_features_in_, list(twin.feature_names_in_)) == (3, list(X))
    if not name.startswith("Bagging"):
        own, size, town, *parts = plain.feature_importances_
        assert_allclose(model.feature_importances_, [own + sum(parts), size, town])


def test_a_weekday_is_learned_for_later_days():
    days = pd.DataFrame({"day": pd.date_range("2020", periods=900)})
    y = days.day.dt.day_of_week >= 5
    model = make("RandomForestClassifier", date_features="calendar").fit(days[:700], y[:700])
    assert model.score(days[700:], y[700:]) > 0.98


def test_rules_name_the_part_and_its_column():
    tree = bw.DecisionTreeRegressor(max_depth=1, date_features="calendar").fit(X, Y)
    assert "weekday of booked >= Saturday" in bw.export_text(tree)
    assert "weekday of b < Saturday" in bw.export_text(tree, feature_names=["b", "s", "t"])
    assert_array_equal(tree.tree_.compute_feature_importances(), [1, 0, 0])


def test_shap_values_are_by_column():
    model = forest()
    found = bw.shap_values(model, X[:20])
    assert found.names == list(X)
    weekend = (Y - X["size"])[:20] - (Y - X["size"]).mean()
    assert_allclose(found.values[:, 0], weekend, atol=0.3)
    assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(X[:20]))
    assert found.to_shap().data.shape == (20, 3)


def test_a_date_is_shuffled_with_its_parts():
    found = bw.OutOfBag(forest(), X, Y).importance()
    assert found.names == list(X)
    # Shuffling a column doubles its variance in the error, if the trees follow it closely.
    expected = [2 * (Y - X["size"]).var() / Y.var(), 2 * X["size"].var() / Y.var(), 0]
    assert_allclose(found.mean, expected, atol=0.15)


@pytest.mark.parametrize("constraint", [{"booked": 1}, [1, 0, 0]])
def test_a_constrained_date_gets_no_parts(constraint):
    rising = X.assign(booked=pd.date_range("1968", periods=500, freq="2D"), size=0, town="a")
    assert (np.diff(forest(monotonic_cst=constraint).predict(rising)) >= 0).all()
    model = forest(monotonic_cst={"size": -1}, warm_start=True)
    assert (
        np.diff(
            model.predict(X[:1].merge(X["size"].sort_values(), how="cross", suffixes=("_", "")))
        )
        <= 0
    ).all()
    with pytest.raises(ValueError, match="'booked' is split by its month"):
        model.set_params(monotonic_cst=constraint, n_estimators=40).fit(X, Y)


@pytest.mark.parametrize("repeats", [False, True])
def test_bagging_draws_a_date_with_its_parts(repeats):
    parameters = {"max_features": 2, "bootstrap_features": repeats, "date_features": "calendar"}
    model = make("BaggingRegressor", n_estimators=12, **parameters).fit(X, Y)
    own = []
    for tree, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        assert len(columns) == tree.n_features_in_ == 2
        assert ("weekday" in bw.export_text(tree, max_depth=1)) == (0 in columns)
        own.append(tree.predict(X.to_numpy()[:, columns]))
    assert_allclose(np.mean(own, axis=0), model.predict(X))
    fewer = make("BaggingRegressor", n_estimators=5, warm_start=True, **parameters).fit(X, Y)
    assert_array_equal(fewer.set_params(n_estimators=12).fit(X, Y).predict(X), model.predict(X))


def test_the_learner_may_ask_for_the_parts_and_must_be_a_tree():
    tree = bw.DecisionTreeRegressor(date_features="calendar")
    assert parts_in(bw.AdaBoostRegressor(tree, n_estimators=2).fit(X, Y)) == list(PARTS)
    with pytest.raises(ValueError, match="date_features applies only"):
        bw.BaggingRegressor(LinearRegression(), date_features="calendar").fit(X[["size"]], Y)


def test_forests_with_other_parts_merge():
    weekly = X.assign(booked=pd.date_range("1969", periods=500, freq="7D"))
    few = make("RandomForestRegressor", date_features="calendar").fit(weekly[X.columns[::-1]], Y)
    models = [few, forest(), make("RandomForestRegressor").fit(X, Y)]
    assert_allclose(bw.merge(models).predict(X), np.mean([x.predict(X) for x in models], axis=0))


@pytest.mark.parametrize("zone", ZONES)
def test_onnx_computes_the_parts(zone):
    frame = pd.DataFrame({"at": (dates := in_zone(zone))})
    y = parts_of(dates).fillna(-1) @ [1, 1, 1, 0.1, 1e-9]
    model = make("RandomForestRegressor", date_features="calendar", max_features=1).fit(frame, y)
    session = onnxruntime.InferenceSession(bw.to_onnx(model).SerializeToString())
    microseconds = learn_schema(frame)[1]
    assert_allclose(session.run(None, {"at": microseconds})[0], model.predict(frame))
