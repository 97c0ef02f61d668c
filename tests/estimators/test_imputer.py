"""ForestImputer: what it fills in, the table that it returns, and what it saves."""

import datetime as dt
import io
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from model_zoo import assert_same, new_rows, table
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagwood as bw
from bagwood.format import container

SIDE = np.arange(60) % 2
HIDDEN = np.arange(60) % 7 == 3
MONDAY, FRIDAY = dt.datetime(2024, 1, 1, 8, 30), dt.datetime(2024, 3, 1, 9)
# Each column's two values, one for each side, and its Arrow type.
COLUMNS = {
    "single": ((0.5, 2.25), pa.float32()),
    "small": ((-3, 7), pa.int8()),
    "huge": ((2**63 + 1, 2**63 + 4), pa.uint64()),
    "flag": ((True, False), pa.bool_()),
    "text": (("é", "=1"), pa.string()),
    "level": (("low", "high"), pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    "bytes": ((b"a", b"b"), pa.binary()),
    "price": ((Decimal("1.10"), Decimal("20.07")), pa.decimal128(6, 2)),
    "day": ((MONDAY.date(), FRIDAY.date()), pa.date32()),
    "moment": ((MONDAY, FRIDAY), pa.timestamp("ns")),
    "zoned": ((MONDAY, FRIDAY), pa.timestamp("ms", "Asia/Tokyo")),
    "time": ((MONDAY.time(), FRIDAY.time()), pa.time64("us")),
    "wait": ((dt.timedelta(seconds=5), dt.timedelta(days=2)), pa.duration("ms")),
}
LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas, from Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "columns": pa.Table.to_pydict,
    "records": pa.Table.to_pylist,
}


def imputer(**params):
    return bw.ForestImputer(**{"n_estimators": 10, "random_state": 0} | params)


def of_sides(name, hidden):
    values, kind = COLUMNS[name]
    cells = [None if gap else values[side] for side, gap in zip(SIDE, hidden, strict=True)]
    return pa.table({"side": SIDE, name: pa.array(cells, kind)})


def correlated(n_rows=400, share=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 5)) / 2
    return X, np.where(rng.random(X.shape) < share, np.nan, X)


@parametrize_with_checks([imputer(n_estimators=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_error_is_near_the_least_possible_in_training_and_in_new_rows():
    fitted = imputer(n_estimators=50).fit(correlated()[1])
    covariance = 1 + np.eye(5) / 4
    for truth, X in (correlated(), correlated(seed=1)):
        gaps, best = np.isnan(X), X.copy()
        for row, gap in zip(best, gaps, strict=True):  # the conditional mean of a Gaussian
            known = np.linalg.solve(covariance[~gap][:, ~gap], row[~gap])
            row[gap] = covariance[gap][:, ~gap] @ known
        filled = fitted.transform(X)
        assert (filled[~gaps] == X[~gaps]).all() and np.isnan(X).any()
        error = (filled - truth)[gaps].std()
        assert error < 1.12 * (best - truth)[gaps].std()
        assert fitted.oob_error_.mean() == pytest.approx(error / truth.std(), rel=0.2)
    assert 1 < fitted.n_iter_ < 10


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_comes_back_as_it_was_given(library, name):
    convert = LIBRARIES[library]
    X, truth = convert(of_sides(name, HIDDEN)), convert(of_sides(name, HIDDEN & False))
    fitted = imputer().fit(X)
    filled = fitted.transform(X)
    assert type(filled) is type(X) and fitted.oob_error_[1] < 1e-9
    if isinstance(X, pd.DataFrame):
        pd.testing.assert_frame_equal(filled, truth.astype(X.dtypes), check_exact=True)
    elif isinstance(X, pl.DataFrame):
        assert filled.schema == X.schema and filled.equals(truth)
    else:
        assert filled == truth
    # One row, in which the gap has no type to go by.
    expected = COLUMNS[name][0][1]
    expected = expected.replace(tzinfo=dt.UTC) if name == "zoned" else expected
    if name != "bytes":
        for gap in (None, np.nan):
            row = {"side": [1], name: [gap]}
            if name not in ("huge", "price") or gap is None:
                assert fitted.transform(pd.DataFrame(row))[name][0] == expected
                assert fitted.transform(pl.DataFrame(row))[name][0] == expected
        cell = fitted.transform({"side": 1, name: None})[name]
        assert cell == expected and type(cell) is type(expected)


@pytest.mark.parametrize(
    "truth",
    [
        pd.array(SIDE * 5, "Int16"),
        pd.array(SIDE > 0, "boolean"),
        pd.array(SIDE / 2, "Float32"),
        pd.array(np.where(SIDE, "a", "b"), "string"),
        pd.cut(SIDE, 2),
        pd.Categorical(SIDE, [7, 1, 0], ordered=True),
        pd.Categorical(pd.to_datetime(SIDE, unit="D")),
        pd.to_datetime(SIDE * 40, unit="D").to_period("M"),
        pd.arrays.SparseArray(SIDE / 2, fill_value=0),
        np.array([1, "a"], object)[SIDE],
    ],
    ids=lambda values: str(values.dtype),
)
def test_pandas_types_and_index(truth):
    truth = pd.DataFrame({"side": SIDE, 7: truth}).set_axis(np.arange(60) // 2)
    X = truth.copy()
    X[7] = X[7].mask(HIDDEN)
    before = X.copy()
    pd.testing.assert_frame_equal(imputer().fit_transform(X), truth)
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("name", ["small", "flag", "day", "zoned", "price"])
def test_any_column_can_be_made_a_category(name):
    filled = imputer(categorical_features=[name]).fit_transform(of_sides(name, HIDDEN))
    assert filled == of_sides(name, HIDDEN & False)


def test_arrow_string_views():
    def as_views(table):
        return table.set_column(1, "text", pa.array(table["text"].to_pylist(), pa.string_view()))

    filled = imputer().fit_transform(as_views(of_sides("text", HIDDEN)))
    assert filled == as_views(of_sides("text", HIDDEN & False))


def test_arrays():
    truth = np.column_stack([SIDE, SIDE * 3]).astype(np.float32)
    gaps = np.column_stack([HIDDEN & False, HIDDEN])
    for X in (np.where(gaps, np.nan, truth), np.ma.array(truth, mask=gaps)):
        filled = imputer().fit_transform(X)
        assert filled.dtype == np.float32 and (filled == truth).all()
    mixed = [[side, "ab"[side]] for side in SIDE.tolist()]
    assert imputer().fit_transform(np.where(gaps, None, np.array(mixed, object))).tolist() == mixed


def test_values_are_rounded_as_the_column_is():
    truth, X = correlated(100)
    frame = pl.DataFrame(X, nan_to_null=True).with_columns(
        count=(pl.col("column_0") * 9).cast(pl.Int32),
        day=(pl.col("column_1") * 9).cast(pl.Date).cast(pl.Datetime),
    )
    filled = imputer().fit_transform(frame)
    assert filled.schema == frame.schema and not any(filled.null_count().row(0))
    assert (filled["day"] == filled["day"].dt.truncate("1d")).all()
    fitted = imputer().fit(pd.DataFrame(truth * 9).add_prefix("x"))
    rows = pd.DataFrame(X * 9).add_prefix("x").round()
    assert (fitted.transform(rows.astype("Int64")) == fitted.transform(rows).round()).all(axis=None)


def test_new_rows_are_filled_one_by_one_even_in_columns_that_had_no_gap():
    truth, X = correlated()
    fitted = imputer().fit(truth)
    filled, gaps = fitted.transform(X), np.isnan(X)
    assert (filled - truth)[gaps].std() < 0.65 * truth.std()
    assert (np.vstack([fitted.transform(row[None]) for row in X[:20]]) == filled[:20]).all()
    skipping = imputer(skip_complete=True).fit(truth)
    assert np.isnan(skipping.oob_error_).all()
    np.testing.assert_allclose(skipping.transform(X), np.where(gaps, truth.mean(axis=0), X))


def test_columns_are_matched_by_name_and_levels_are_added_or_kept():
    fitted = imputer().fit(of_sides("text", HIDDEN))
    X = pd.DataFrame({"id": [8, 9], "text": pd.Categorical([None, "new"]), "side": [1, 0]})
    assert fitted.transform(X).to_dict("list") == {"side": [1, 0], "text": ["=1", "new"]}
    assert fitted.get_feature_names_out().tolist() == ["side", "text"]
    narrow = pl.DataFrame({"side": [1], "text": pl.Series([None], dtype=pl.Enum(["é"]))})
    with pytest.raises(ValueError, match="column 'text' cannot hold"):
        fitted.transform(narrow)


def test_weights():
    X = correlated()[1]
    present = np.arange(400) % 4 > 0
    absent = imputer().fit(X, sample_weight=present * 3.0)
    assert np.allclose(absent.transform(X), imputer().fit(X[present]).transform(X))
    X = np.column_stack([np.zeros(60), SIDE + np.arange(60) / 1e6])
    weighted = imputer(n_estimators=200).fit(X, sample_weight=1 + 2 * SIDE)
    assert weighted.transform([[0, np.nan]])[0, 1] == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    "change",
    [{"n_estimators": 3}, {"max_iter": 1}, {"max_features": None}, {"min_samples_leaf": 9},
     {"max_depth": 2}, {"max_samples": 0.5}, {"random_state": 1}, {"n_jobs": 3}],
    ids=str,
)  # fmt: skip
def test_every_parameter_but_the_threads_changes_the_result(change):
    X = table()[0]
    one, other = imputer(n_jobs=1).fit(X), imputer(**change).fit(X)
    assert one.transform(X).equals(other.transform(X)) == ("n_jobs" in change)
    assert (one.oob_error_ == other.oob_error_).all() == ("n_jobs" in change)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_set_output_keeps_the_types_of_another_librarys_table(convert):
    X = pd.DataFrame({"x": [1.0, None, 3.0, 4.0], "kind": ["a", "b", None, "b"]})
    model = imputer().set_output(transform="pandas")
    pd.testing.assert_frame_equal(model.fit_transform(convert(X)), model.fit_transform(X))


def test_in_a_pipeline():
    X, y = table()
    pipeline = make_pipeline(imputer(), bw.RandomForestRegressor(10)).set_output(transform="pandas")
    assert pipeline.fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("X", "weights", "message"),
    [
        ({"a": [1, 2], "b": [None, None]}, None, "Column 'b' has no observed value"),
        ({"a": [1, 2], "b": [np.nan, 1]}, [1, 0], "Column 'b' has no observed value"),
        ({"a": [1, None]}, None, "Column 'a' has no other column"),
        ({"a": [1, np.inf], "b": [1, 2]}, None, "Column 'a' of X contains infinity"),
        ({"a": [1, 1e200], "b": [1, 2]}, None, "Size of column 'a'"),
        ({"a": range(1100), "b": [None, *map(hex, range(1099))]}, None, "'b'.*an identifier"),
    ],
)
def test_columns_that_cannot_be_imputed(X, weights, message):
    with pytest.raises(ValueError, match=message):
        imputer().fit(pd.DataFrame(X), sample_weight=weights)


def test_files_and_pickles():
    fitted = imputer().fit(table()[0])
    fitted.save(file := io.BytesIO())
    file.seek(0)
    for twin in (bw.load(file), pickle.loads(pickle.dumps(fitted))):
        assert_same(twin, fitted)
        assert twin.transform(new_rows()).equals(fitted.transform(new_rows()))


def test_a_saved_imputer_still_opens():
    path = Path(__file__).parents[1] / "io/format_2/imputer/sides.bagwood"
    assert container.read(path)["state"].keys() == {"columns", "imputation"}
    gaps = dict.fromkeys(["flag", "text", "price", "day"])
    expected = {"side": 1} | {name: COLUMNS[name][0][1] for name in gaps}
    assert bw.load(path).transform({"side": 1} | gaps) == expected


def scans(n_rows, seed, n_scans=6, anchor=lambda size, noise: size + 0.3 * noise):
    """Columns that are nearly the same, another that says much about them, and one of noise."""
    rng = np.random.default_rng(seed)
    size, noise, other = rng.normal(size=(3, n_rows))
    X = pd.DataFrame(size[:, None] + rng.normal(0, 0.05, (n_rows, n_scans))).add_prefix("scan")
    return X.assign(anchor=anchor(size, noise), other=other)


def noisy_scans(n_rows, seed):
    return scans(n_rows, seed) + np.random.default_rng(seed + 50).normal(size=(n_rows, 8))


def as_grades(X):
    names = X.filter(like="scan").columns
    return X.assign(**{x: np.array(list("abcd"))[np.digitize(X[x], [-0.7, 0, 0.7])] for x in names})


def hide(X, seed, block=0.0, scattered=0.0):
    rng = np.random.default_rng(seed + 100)
    gaps = (rng.random((len(X), 1)) < block) & X.columns.str.startswith("scan")
    return X.mask(gaps | (rng.random(X.shape) < scattered))


def true_error(truth, X, filled):
    """The mean over the scans, as `oob_error_` defines it."""
    errors = []
    for name in truth.filter(like="scan"):
        true, got = truth[name][X[name].isna()], filled[name][X[name].isna()]
        is_number = true.dtype == float
        errors.append(
            np.sqrt(np.mean((true - got) ** 2)) / X[name].std()
            if is_number
            else np.mean(true != got)
        )
    return np.mean(errors)


@pytest.mark.parametrize(
    ("make", "gaps", "most"),
    [
        (scans, {"block": 0.3}, 0.35),  # The least possible is 0.29.
        (lambda *x: scans(*x, n_scans=15), {"block": 0.3}, 0.36),
        (lambda *x: scans(*x, anchor=lambda size, noise: noise), {"block": 0.3}, 1.12),
        (lambda *x: scans(*x, anchor=lambda size, _: np.sinh(-size)), {"block": 0.3}, 0.13),
        (scans, {"block": 0.3, "scattered": 0.1}, 0.5),
        (lambda *x: as_grades(scans(*x)), {"block": 0.3}, 0.3),  # A plain guess misses 0.74.
        (lambda *x: as_grades(scans(*x)), {"scattered": 0.4}, 0.1),
        (noisy_scans, {"scattered": 0.5}, 0.92),
    ],
    ids=["block", "wide", "hopeless", "curved", "both", "levels", "scattered levels", "scattered"],
)  # fmt: skip
def test_the_error_is_small_and_is_that_on_hidden_cells(make, gaps, most):
    fitted = imputer(n_estimators=30).fit(hide(make(2000, 0), 0, **gaps))
    for seed in (0, 1):  # the training rows, and new ones
        truth = make(2000, seed)
        X = hide(truth, seed, **gaps)
        error = true_error(truth, X, fitted.transform(X))
        assert error < most
        assert fitted.oob_error_[:-2].mean() == pytest.approx(error, rel=0.12, abs=0.03)


def test_new_rows_may_lack_a_block_that_no_training_row_lacked():
    truth = scans(500, 1)
    X = hide(truth, 1, block=1)
    filled = imputer(n_estimators=20).fit(scans(800, 0)).transform(X)
    assert (filled - truth)["scan0"].std() < 0.38


def test_the_error_is_that_of_the_rows_that_have_the_gaps():
    rng = np.random.default_rng(0)
    is_hard, base = rng.random(2000) < 0.3, rng.normal(size=2000)
    truth = pd.DataFrame({"scan": base + is_hard * rng.normal(size=2000), "base": base})
    truth["is_hard"] = is_hard
    X = truth.assign(scan=truth["scan"].mask(is_hard & (rng.random(2000) < 0.6)))
    fitted = imputer(n_estimators=40).fit(X)
    error = true_error(truth, X, fitted.transform(X))
    assert fitted.oob_error_[0] == pytest.approx(error, rel=0.12)


def test_a_copy_does_not_judge_its_twin():
    truth = noisy_scans(1000, 0)
    X = hide(truth, 0, scattered=0.2)
    fitted = imputer(n_estimators=40).fit(pd.concat([X, X]))
    error = true_error(truth, X, fitted.transform(X))
    assert fitted.oob_error_[:-2].mean() == pytest.approx(error, rel=0.07)


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_floats_keep_to_the_values_that_their_column_takes(convert):
    rng = np.random.default_rng(0)
    few = [(0, 1), (-0.7, 1.3), (10, 20, 50), (0.5, 1, 1.5, 2)]
    columns = [rng.choice(values, 300) for values in few]
    truth = np.column_stack([*columns, rng.integers(-40, 40, 300), rng.normal(size=300)])
    gaps = rng.random(truth.shape) < 0.2
    for seen in (np.where(gaps, np.nan, truth), truth):
        fitted = imputer().fit(convert(seen))
        filled = np.array(fitted.transform(convert(np.where(gaps, np.nan, truth))))
        assert [tuple(np.unique(x)) for x in filled.T[:4]] == few
        assert (filled[:, 4] % 1 == 0).all()
        assert not np.isin(filled[gaps[:, 5], 5], truth[:, 5]).any()
    assert fitted.oob_error_[0] == pytest.approx(np.sqrt(2), abs=0.1)  # half are wrong by 2 SD


def test_a_column_of_many_levels_is_filled_by_a_small_forest():
    rng = np.random.default_rng(0)
    town = rng.integers(0, 400, 4000)
    place = rng.random((400, 2))[town] + rng.normal(0, 0.007, (4000, 2))
    truth = pd.DataFrame(place.round(2), columns=["x", "y"]).assign(scan=list(map(hex, town)))
    X = hide(truth, 0, block=0.2)
    fitted = imputer(n_estimators=30).fit(X)
    filled = fitted.transform(X)
    error = true_error(truth, X, filled)
    assert error < 0.25 and fitted.oob_error_[2] == pytest.approx(error, abs=0.06)
    assert len(pickled := pickle.dumps(fitted)) < 5e6  # With a share for each level it is 10 MB.
    assert pickle.loads(pickled).transform(X).equals(filled)


def test_a_gap_in_an_identifier_is_refused_in_new_rows_too():
    X = pd.DataFrame({"id": list(map(hex, range(1100))), "a": np.arange(1100.0)})
    fitted = pickle.loads(pickle.dumps(imputer().fit(X)))
    assert fitted.transform({"id": "new", "a": None})["id"] == "new"
    with pytest.raises(ValueError, match=r"'id'.*an identifier"):
        fitted.transform({"id": None, "a": 1})


def test_rounds_stop_once_the_values_stop_settling():
    assert 2 < imputer(max_iter=50).fit(correlated()[1]).n_iter_ < 10


def test_the_latest_date_can_be_filled_in():
    ends = [(dt.datetime(2020, 1, 1), dt.datetime.max)[side] for side in SIDE]
    fitted = imputer().fit({"side": SIDE, "end": ends})
    assert fitted.transform({"side": 1, "end": None})["end"] == dt.datetime.max


@pytest.mark.parametrize(
    "values",
    [
        ("7", "-12"),
        ("00501", "10001"),
        ("1.50", "20.00"),
        ("1e-20", "3e-20"),
        (str(2**60 + 1), str(2**60 + 4)),
        ("2024-01", "2024-03"),
        ("2024-01-01", "2024-03-09"),
        ("2024-01-01T08:30", "2024-03-09T00:00"),
        ("2024-01-01T08:30:00.250Z", "2024-03-09T00:00:00.000Z"),
        ("2024-01-01 08:30:00+09:00", "2024-03-09 00:00:00+09:00"),
        ("08:30", "17:05"),
    ],
    ids=str,
)
def test_text_that_spells_values_is_filled_as_it_is_written(values):
    truth = {"side": list(map(str, SIDE)), "text": [values[side] for side in SIDE]}
    X = truth | {"text": np.where(HIDDEN, None, truth["text"]).tolist()}
    for convert in LIBRARIES.values():
        filled = imputer().fit_transform(convert(pa.table(X)))
        expected = convert(pa.table(truth))
        assert filled.equals(expected) if hasattr(filled, "equals") else filled == expected
    fitted = pickle.loads(pickle.dumps(imputer().fit(X)))
    assert fitted.transform({"side": "1", "text": None})["text"] == values[1]
    array = np.array(list(truth.values())).T
    filled = imputer().fit_transform(np.where(HIDDEN[:, None] & [False, True], "NA", array))
    assert filled.dtype.kind == "U" and (filled == array).all()
