"""Text is read as what it spells, in every container, or refused with the cause."""

import datetime as dt
import pickle

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor

import bagwood as bw
from bagwood.data.calendar import Calendar
from bagwood.data.learning import learn_schema
from bagwood.data.schema import UNSEEN, Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CONTAINERS = {
    "pandas": lambda x: pd.DataFrame({"x": x}),
    "pandas objects": lambda x: pd.DataFrame({"x": x}, dtype=object),
    "polars": lambda x: pl.DataFrame({"x": x}),
    "arrow": lambda x: pa.table({"x": x}),
    "dict": lambda x: {"x": x},
    "records": lambda x: [{"x": value} for value in x],
    "objects": lambda x: np.array(x, object)[:, None],
}
PLUS_ONE = dt.timezone(dt.timedelta(hours=1))
SPELLED = {
    "padded": (["007", " 12 ", "+3", "", None, "-40"], [7, 12, 3, None, None, -40]),
    "fractions": (["1.5", "NA", "2e3", "nan", "?", ".25"], [1.5, None, 2e3, None, None, 0.25]),
    "long": ([str(2**62 + 1), str(2**62), " ", "7"], [2**62 + 1, 2**62, None, 7]),
    "days": (
        ["2024-03-31", " 2023-01-05 ", "", "2024-02", "NaT"],
        [dt.date(2024, 3, 31), dt.date(2023, 1, 5), None, dt.date(2024, 2, 1), None],
    ),
    "moments": (
        ["2024-03-31T23:30:00+01:00", None, "2024-01-02 00:00+01:00"],
        [
            dt.datetime(2024, 3, 31, 23, 30, 0, 0, PLUS_ONE),
            None,
            dt.datetime(2024, 1, 2, tzinfo=PLUS_ONE),
        ],
    ),
    "times": (["14:30", "09:05:07", ""], [dt.time(14, 30), dt.time(9, 5, 7), None]),
}
NUMBERS = [f"{k}.5" for k in range(100)]
DAYS = pd.date_range("2024-04-07", periods=40)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("case", SPELLED)
def test_text_gives_the_matrix_of_its_values(case, container):
    text, values = CONTAINERS[container](SPELLED[case][0] * 3), {"x": SPELLED[case][1] * 3}
    schema, matrix = learn_schema(text, expand=[Calendar])
    expected_schema, expected = learn_schema(values, expand=[Calendar])
    assert (schema.kinds, schema.expanders) == (expected_schema.kinds, expected_schema.expanders)
    assert_array_equal(matrix, expected)
    assert_array_equal(schema.encode(text), expected)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(NUMBERS, dtype="category"),
        pd.Categorical(NUMBERS),
        pl.Series(NUMBERS, dtype=pl.Categorical),
        pl.Series(NUMBERS, dtype=pl.Enum(NUMBERS)),
        pa.array(NUMBERS).dictionary_encode(),
    ],
)
def test_a_categorical_type_or_a_request_keeps_codes(column):
    for schema, _ in (learn_schema({"x": column}), learn_schema({"x": NUMBERS}, ["x"])):
        assert schema.levels == {0: tuple(sorted(NUMBERS))}


@pytest.mark.parametrize(
    "text",
    [
        ["2", "3", "4", "5more"],
        ["NA", "?", ""],
        ["inf", "nan"],
        ["1_0", "2_0"],
        [f"1.{k}.0" for k in range(40)],
        [f"20240105-{k:04}" for k in range(40)],
        [*NUMBERS, *(f"A{k}" for k in range(40))],
        [str(10**24 + k) for k in range(5)],
        [str(10**60 + k) for k in range(5)],
        ["9" * 400, "1"],
        ["1", "2", "3", str(2**62), str(2**62 + 1)],
        ["0.5", str(2**60), str(2**60 + 1)],
    ],
)
@pytest.mark.parametrize("container", ["pandas", "objects"])
def test_codes_stay_levels_and_none_are_merged(text, container):
    schema, matrix = learn_schema(CONTAINERS[container](text))
    assert schema.kinds == ("category",)
    assert len(np.unique(matrix)) == len(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ([*NUMBERS, "NA", "unknown"], "numbers, but holds text such as 'unknown'"),
        ([*NUMBERS, *(f"<{k}" for k in range(8))], "numbers, but holds text such as '<0'"),
        ([f"${k},250.50" for k in range(1, 40)], "numbers, but holds text such as '.1,250.50'"),
        ([f"{k},5%" for k in range(40)], "numbers"),
        ([*DAYS.strftime("%Y-%m-%d"), "soon"], "dates, but holds text such as 'soon'"),
        ([*DAYS.strftime("%Y-%m-%d"), "2024-02-30"], "dates, but holds text such as '2024-02-30'"),
        *((list(DAYS.strftime(x)), "dates") for x in ("%d.%m.%Y", "%m/%d/%y %H:%M", "%d %b %Y")),
    ],
)
def test_values_that_cannot_all_be_read_are_refused(text, message):
    X, y = pd.DataFrame({"x": text}), np.arange(len(text))
    with pytest.raises(ValueError, match=f"'x' looks like {message}"):
        bw.DecisionTreeRegressor().fit(X, y)
    assert len(learn_schema(X, ["x"])[0].levels[0]) == len(text)
    bw.BaggingRegressor(DummyRegressor(), 2, n_jobs=1).fit(X, y)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("copies", [1, 400])
def test_spellings_of_a_level_are_one_level(container, copies):
    wrap = CONTAINERS[container]
    schema, matrix = learn_schema(wrap(["Plus", "plus", "plus ", "plus", "Basic", None] * copies))
    assert schema.levels == {0: ("Basic", "plus")}
    assert_array_equal(matrix[:6, 0], [1, 1, 1, 1, 0, np.nan])
    new = wrap(["PLUS", " plus\n", "basic", "pluss", None] * copies)
    assert_array_equal(schema.encode(new)[:5, 0], [1, 1, 0, UNSEEN, np.nan])


def test_case_counts_in_short_codes_and_in_declared_levels():
    schema = learn_schema({"x": ["AA", "Aa", "aa", "M"]})[0]
    assert_array_equal(schema.encode({"x": ["Aa ", "aA", "m"]})[:, 0], [1, UNSEEN, 2])
    schema = learn_schema({"x": ["MBps", "Mbps", "baud"]}, ["x"])[0]
    assert_array_equal(schema.encode({"x": ["Mbps", "mbps", "Baud"]})[:, 0], [1, UNSEEN, 2])


def test_a_saved_model_matches_spellings_and_reports_none_as_unknown(tmp_path):
    plans = ["basic"] * 7 + ["plus"] * 3
    model = bw.DecisionTreeClassifier(handle_unknown="error").fit({"plan": plans}, plans)
    model.save(tmp_path / "m")
    for twin in (bw.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        for new in ({"plan": "Plus"}, pd.DataFrame({"plan": ["Plus"] * 20})):
            assert set(twin.predict(new)) == {"plus"}


def test_a_schema_from_before_spellings_takes_text_as_it_is_written():
    state = learn_schema({"x": ["07", "7", "plus"]}, ["x"])[0].__getstate__()
    del state["spellings"]
    schema = Schema.__new__(Schema)
    schema.__setstate__(state)
    assert_array_equal(schema.encode({"x": ["07", "7", "Plus"]})[:, 0], [0, 1, UNSEEN])


def test_members_that_spell_a_level_differently_are_not_merged():
    plans = (["basic", "plus"], ["basic", "Plus"], ["basic", "gold"])
    a, b, c = (bw.RandomForestRegressor(2).fit({"plan": x}, [0, 1]) for x in plans)
    assert len(bw.merge([a, c]).estimators_) == 4
    with pytest.raises(ValueError, match="'plus' in some members, and 'Plus'"):
        bw.merge([a, b])


def test_onnx_knows_the_spellings_of_training_and_the_usual_ones():
    plans = ["basic"] * 9 + ["plus", "plus", " pLus"]
    model = bw.DecisionTreeRegressor().fit({"plan": plans}, [0] * 9 + [1] * 3)
    session = onnxruntime.InferenceSession(bw.to_onnx(model).SerializeToString())
    new = np.array([" pLus", "Plus", "plus ", "PLUS", "gold"], object)
    assert session.run(None, {"plan": new[:, None]})[0].ravel().tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table, dict])
@pytest.mark.parametrize(
    "values",
    [
        ("3", "12"),
        ("0.5", "1.25"),
        (str(2**62), str(2**62 + 1)),
        ("2024-01-05", "2024-03-01"),
        ("2024-01-05T08:30:00", "2024-03-01T00:00:00"),
        ("09:30:00", "14:00:00"),
    ],
)
def test_the_imputer_fills_text_with_text_of_the_same_form(values, wrap):
    truth = list(values) * 30
    X = wrap({"x": [None, "NA", *truth[2:]], "k": [0.0, 1.0] * 30})
    filled = bw.ForestImputer(5, random_state=0).fit_transform(X)["x"]
    assert list(map(str, filled)) == truth
