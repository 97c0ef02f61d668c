"""Corners of real frames: rare types, empty columns, lazy tables, and a few rows at a time."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support import run_python

from bagwood import DecisionTreeClassifier, DecisionTreeRegressor
from bagwood.data.frames import polars as polars_reader
from bagwood.data.learning import learn_schema
from bagwood.estimators.base import fitted_of

K = np.arange(12)
HUGE = [2**62 + k for k in range(12)]
WORDS = list("abcdefghijkl")


def gap(values):
    return [*values[:-1], None]


def pandas(values, dtype=None):
    return pd.DataFrame({"x": pd.Series(values, dtype=dtype)})


def polars(values, dtype=None):
    return pl.DataFrame({"x": pl.Series(values, dtype=dtype)})


def arrow(values, dtype=None):
    return pa.table({"x": pa.array(values, dtype)})


COLUMNS = {
    "months": (pandas(pd.PeriodIndex(gap(pd.period_range("2020", periods=12, freq="M")))), "date"),
    "nullable": (pandas(gap(HUGE), "Int64"), "number"),
    "nullable float": (pandas(gap(K / 7), "Float32"), "number"),
    "unsigned objects": (pandas(gap([2**63 + x for x in HUGE]), object), "number"),
    "big-endian": (pandas(K.astype(">i8")), "number"),
    "half": (pandas(K.astype("f2") / 7), "number"),
    "sparse": (pandas(pd.arrays.SparseArray(K)), "number"),
    "decimals": (pandas(gap([Decimal(x) / 4 for x in range(12)])), "number"),
    "NumPy dates": (pandas(gap(list(K.astype("M8[D]"))), object), "date"),
    "NumPy durations": (pandas(gap(list(K.astype("m8[h]"))), object), "duration"),
    "nanoseconds": (pandas(K.astype("m8[ns]")), "duration"),
    "huge codes": (pandas(pd.Categorical.from_codes([*K[:-1], -1], HUGE)), "category"),
    "bins": (pandas(pd.cut(K, 12)), "category"),
    "mixed": (pandas([1, "1", 2.5, False, *WORDS[:7], None]), "category"),
    "text": (pandas(gap(WORDS), "string"), "category"),
    "128 bits": (polars(gap(HUGE), pl.Int128), "number"),
    "far dates": (polars(K * 10**6, pl.Int32).cast(pl.Date), "date"),
    "times": (polars([dt.time(k) for k in K]), "duration"),
    "enum": (polars(gap(WORDS), pl.Enum(WORDS)), "category"),
    "Arrow integers": (arrow(gap(HUGE)), "number"),
    "Arrow codes": (arrow(gap(K.tolist()), pa.dictionary(pa.int8(), pa.int64())), "category"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_every_value_is_told_apart_alone_and_in_a_batch(name):
    X, kind = COLUMNS[name]
    tree = DecisionTreeRegressor().fit(X, K)
    assert fitted_of(tree).schema.kinds == (kind,)
    assert_array_equal(tree.predict(X), K)
    for size in (1, 4):
        assert_array_equal(np.concatenate([tree.predict(X[k : k + size]) for k in K[::size]]), K)


def test_a_few_rows_of_many_types_are_encoded_as_a_batch_is():
    frames = {name: X.x for name, (X, _) in COLUMNS.items() if isinstance(X, pd.DataFrame)}
    X = pd.DataFrame(frames, copy=False)  # pandas 2 cannot merge big-endian columns with others
    schema, matrix = learn_schema(X)
    assert_array_equal(schema.encode(X[6:]), matrix[6:])
    reordered = {name: X[name][6:] for name in X.columns[::-1]} | {"extra": [[]] * 6}
    assert_array_equal(schema.encode(pd.DataFrame(reordered, copy=False)), matrix[6:])


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("fitted", "given"),
    [(1.5, "1,5"), ("a", 1), (1, np.datetime64(1, "ns")), (np.datetime64(1, "ns"), 1)],
)
def test_one_row_of_another_kind_is_refused(wrap, fitted, given):
    tree = DecisionTreeRegressor().fit(wrap({"x": np.array([fitted])}), [0])
    with pytest.raises(ValueError, match="Column 'x' holds"):
        tree.predict(wrap({"x": np.array([given])}))


@pytest.mark.parametrize(
    "X", [polars(gap(WORDS)), COLUMNS["enum"][0], arrow(gap(WORDS)), polars([None] * 12, pl.String)]
)
def test_long_text_columns_are_read_as_short_ones_are(X, monkeypatch):
    schema, matrix = learn_schema(X)
    monkeypatch.setattr(polars_reader, "_MANY_ROWS", 0)
    assert learn_schema(X)[0] == schema
    assert_array_equal(learn_schema(X)[1], matrix)


@pytest.mark.parametrize("later", [WORDS, K, K.astype("M8[s]")])
@pytest.mark.parametrize("dtype", [object, "string"])
def test_a_column_that_was_empty_in_training_may_hold_anything(dtype, later):
    X = pandas([None] * 12, dtype).assign(k=K)
    assert_array_equal(DecisionTreeRegressor().fit(X, K).predict(X.assign(x=later)), K)


@pytest.mark.parametrize("wrap", [pl.LazyFrame, pa.record_batch])
def test_lazy_frames_and_record_batches_keep_their_names(wrap):
    tree = DecisionTreeRegressor().fit(wrap({"a": K, "b": K * 0}), K)
    assert_array_equal(tree.predict(wrap({"b": K * 0, "a": K})), K)


def test_a_polars_name_that_looks_like_a_pattern_is_a_name():
    y = np.arange(5000) % 3
    X = pl.DataFrame({"^a$": np.array(["p", "q", "r"])[y]})
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize(
    "y",
    [
        pa.chunked_array([pa.array(gap(WORDS)).dictionary_encode()]),
        pa.table({"a": WORDS, "b": pa.array(gap(WORDS)).dictionary_encode()}),
        pl.Series(gap(WORDS), dtype=pl.Categorical),
        pl.Series(gap(K.tolist()), dtype=pl.Int128),
        np.ma.array(K, mask=K == 11),
    ],
)
def test_a_missing_label_is_never_given_a_value(y):
    with pytest.raises(ValueError, match="first in row 11"):
        DecisionTreeClassifier().fit(K[:, None], y)


def test_pandas_needs_no_arrow():
    printed = run_python("""
        import sys

        class NoArrow:
            def find_spec(name, *_):
                if name == "pyarrow":
                    raise ModuleNotFoundError(name=name)

        sys.meta_path.insert(0, NoArrow)
        import pandas as pd
        from bagwood import DecisionTreeClassifier

        X = pd.DataFrame({"a": ["x", None, "y"] * 4, "b": [1, 2, None] * 4, "c": [True, None] * 6})
        X["d"] = pd.date_range("2020", periods=12, tz="UTC")
        for frame in (X, X.convert_dtypes()):
            tree = DecisionTreeClassifier().fit(frame, pd.Series(list("pqr") * 4))
            print(*tree.predict(frame)[:3], *tree.predict(frame[1:2]))
    """)
    assert printed.split() == list("pqrq") * 2
