"""Text is read as what it spells, in every container, or refused with the cause."""

import datetime as dt
import pickle
from functools import partial

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor

import bagwood as bw
import bagwood.dask
from bagwood.data.calendar import Calendar
from bagwood.data.encoders import UNSEEN
from bagwood.data.learning import learn_schema
from bagwood.data.schema import Schema
from bagwood.estimators.base import fitted_of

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
    "bytes": ([b"007", b"1.5", b"NA", None], [7, 1.5, None, None]),
    "sloppy": (["1.0", "None", *map(str, range(30))], [1, None, *range(30)]),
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
        ["3.1", "3.10", "3.2"],
        ["250", "250.0", "250.00"],
        ["250", "250.0", "V45"],
        ["1", "01", "001"],
        ["None", "1", "2"],
        ["inf", "1", "2"],
        ["AaBb", "AABB", "aabb"],
        ["Aa Bb", "AA BB", "aa bb"],
        ["C1CCCCC1", "c1ccccc1"],
        ["aB3x", "Ab3X"],
        ["mPa", "MPa"],
        ["Mbps", "MBps"],
        *(
            [form.format(k) for k in range(100, 140)]
            for form in (
                *("192.168.100.{}", "10.0.{}.1", "10.0.0.{}:80", "555 104 {}", "+48 555 104 {}"),
                *("555.104.{}", "(555) 104-0{}", "A{}", "store {}", "market {}", "SKU {}", "#{}"),
                *("{}A", "{}.jpg", "{}@example.org", "{} Oak Street", "E{}.9", "DEC{}", "{}-25"),
            )
        ),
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
        *(
            ([form.format(k) for k in range(10, 50)], kind)
            for kind, forms in {
                "numbers": "{},5%|{}.5 kg|{}k|{} sq ft|USD {}|R$ {}|\u2212{}|({})|1,{},000|{} °C",
                "times": "9:{}|9:{} PM|1 days 02:{}:00|2 days, 2:{}:00|1h {}m",
                "dates": "31.03.{}|Mon, 01 Jan 2020 10:{}:00 GMT|March 19{}|01JAN19{}|19{}Q1",
            }.items()
            for form in forms.split("|")
        ),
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


def test_new_text_is_matched_in_its_own_case_first_and_among_many_unseen_levels():
    schema = learn_schema({"x": ["mPa", "MPa", "New York"]})[0]
    new = ["a\0b", *(f"new {k}" for k in range(50)), " mPa", "MPa ", "mpa", "NEW  YORK."]
    assert_array_equal(schema.encode({"x": new})[:, 0], [UNSEEN] * 51 + [2, 0, UNSEEN, 1])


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


@pytest.mark.parametrize("other", [["plus", "Plus", "Plus"], ["PLUS"], ["Plus", "gold"]])
def test_members_that_spell_a_level_differently_keep_their_answers_when_merged(other):
    shards = (["basic", "plus", "plus", "Plus"] * 5, ["basic", *other] * 5)
    models = [
        bw.RandomForestRegressor(3, random_state=0).fit({"plan": x}, [len(k) for k in x])
        for x in shards
    ]
    new = {"plan": ["basic", "plus", "Plus", "PLUS", "gold", "other"]}
    assert_allclose(bw.merge(models).predict(new), np.mean([x.predict(new) for x in models], 0))


@pytest.mark.parametrize("levels", [(["mPa"], ["MPa"]), (["plus"], ["Plus", "PLUS"])])
def test_members_that_would_read_two_levels_as_one_are_not_merged(levels):
    forest = partial(bw.RandomForestRegressor, 2, categorical_features=["x"])
    models = [forest().fit({"x": ["other", *x]}, range(len(x) + 1)) for x in levels]
    with pytest.raises(ValueError, match="one spelling"):
        bw.merge(models)


@pytest.mark.parametrize("gap", ["NA", "None"])
@pytest.mark.parametrize("values", [NUMBERS[:40], list(DAYS.strftime("%Y-%m-%d"))])
def test_a_partition_of_gaps_leaves_the_kind_to_the_others(gap, values):
    X, y = pd.DataFrame({"x": [gap] * 40 + values}), np.arange(80.0)
    forest = bw.RandomForestRegressor(4, bootstrap=False, date_features="calendar")
    bagwood.dask.fit(forest, dd.from_pandas(X, 2), y)
    schema, expected = fitted_of(forest).schema, learn_schema(X, expand=[Calendar])[0]
    assert (schema.kinds, schema.expanders) == (expected.kinds, expected.expanders)


def test_partitions_keep_case_if_one_of_them_shows_that_it_matters():
    X = pd.DataFrame({"x": ["AABB", "aabb"] * 10 + ["AaBb", "AABB"] * 10})
    forest = bw.RandomForestRegressor(2)
    bagwood.dask.fit(forest, dd.from_pandas(X, 2), np.arange(40.0))
    assert fitted_of(forest).schema.levels == {0: ("AABB", "AaBb", "aabb")}


def test_onnx_knows_the_spellings_of_training_and_the_usual_ones():
    plans = ["basic"] * 9 + ["plus", "plus", "  Plus"]
    model = bw.DecisionTreeRegressor().fit({"plan": plans}, [0] * 9 + [1] * 3)
    session = onnxruntime.InferenceSession(bw.to_onnx(model).SerializeToString())
    new = np.array(["  Plus", "Plus", "plus ", "PLUS", "gold"], object)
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


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "codes",
    [
        ["None", "1", "2"],
        ["7", "007.5", "1.50", "900"],
        [b"12", b"5", b"40"],
        [f"{k * 7919 % 10**5:05}" for k in range(40)],
        [str(90000 + k * 7919 % 9000) for k in range(40)],
    ],
)
def test_the_imputer_gives_codes_the_likeliest_one_and_keeps_the_observed(codes, wrap):
    random = np.random.default_rng(0)
    place, hidden = random.integers(len(codes), size=600), random.random(600) < 0.2
    truth = np.array(codes, object)[place]
    X = wrap({"x": np.where(hidden, None, truth).tolist(), "k": place + random.normal(0, 0.2, 600)})
    imputer = pickle.loads(pickle.dumps(bw.ForestImputer(20, random_state=0).fit(X)))
    filled = np.array(pa.table(imputer.transform(X))["x"].to_pylist(), object)
    assert_array_equal(filled[~hidden], truth[~hidden])
    assert set(filled) <= set(codes)
    assert np.mean(filled[hidden] == truth[hidden]) > 0.9


def test_the_imputer_gives_padded_numbers_that_never_repeat_a_near_one_of_them():
    truth = np.arange(0, 3000, 10)
    text = [f"{k:05}" if k % 70 else None for k in truth]
    filled = bw.ForestImputer(20, random_state=0).fit_transform({"x": text, "k": truth})["x"]
    assert set(filled) <= set(text)
    assert np.abs(np.array(filled, int) - truth).mean() < 5
