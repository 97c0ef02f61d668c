"""Frames that are wide, sparse or of many levels take shortcuts, which must change no value."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bagwood import DecisionTreeRegressor
from bagwood.data import matrix as matrix_module
from bagwood.data.learning import learn_schema

NULLABLE = {
    pa.from_numpy_dtype(dtype.numpy_dtype): dtype
    for dtype in map(pd.api.types.pandas_dtype, ["Float64", "Int64", "boolean", "Float32", "UInt8"])
}
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
    "pandas arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_arrow,
    "arrow": lambda table: table,
}


@pytest.mark.parametrize("cells", [0, 16 * 20, 2**19], ids=["by column", "in blocks", "at once"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_numbers_of_mixed_types_keep_their_places_and_gaps(library, cells, monkeypatch):
    monkeypatch.setattr(matrix_module, "_BLOCK_CELLS", cells)
    rng = np.random.default_rng(0)
    values, gaps = rng.integers(0, 2, (20, 120)), rng.random((20, 120)) < 0.03
    types = ["f8", "i8", "?", "f4", "u1", "i4"] * 20
    columns = {
        f"x{j}": pa.array(values[:, j].astype(types[j]), mask=gaps[:, j]) for j in range(120)
    }
    X = LIBRARIES[library](pa.table(columns | {"id": 2**62 + np.arange(20)}))
    expected = np.column_stack([np.where(gaps, np.nan, values), np.arange(20) - 10])
    schema, matrix = learn_schema(X)
    assert schema.origins == {120: 2**62 + 10}
    assert_array_equal(matrix, expected)
    assert_array_equal(schema.encode(X), expected)


def sparse_frame(fill=0.0):
    values = sparse.random_array((4000, 300), density=0.01, random_state=0).toarray()
    values[values == 0] = fill
    return pd.DataFrame(values).add_prefix("w").astype(pd.SparseDtype(float, fill)), values


def test_a_sparse_frame_stays_sparse_beside_other_columns():
    X, values = sparse_frame()
    k = np.arange(4000)
    others = {
        "gaps": pd.arrays.SparseArray(np.where(k % 9, np.nan, 0.0)),
        "ones": pd.arrays.SparseArray(np.where(k % 7, 1, 0), fill_value=1),
        "flags": pd.arrays.SparseArray(k % 50 == 0),
        "dense": k % 3,
        "day": k.astype("M8[us]"),
    }
    X = pd.concat([pd.DataFrame(others), X], axis=1)
    expected = np.column_stack([*(np.asarray(x).astype(float) for x in others.values()), values])
    schema, matrix = learn_schema(X)
    for found in (matrix, schema.encode(X.iloc[:, ::-1])):
        assert sparse.issparse(found)
        assert_array_equal(found.toarray(), expected)
    assert_array_equal(schema.encode(X[5:8]), expected[5:8])


@pytest.mark.parametrize("fill", [np.nan, 2.0])
def test_a_fill_value_is_never_taken_for_zero(fill):
    X, values = sparse_frame(fill)
    assert_array_equal(learn_schema(X[X.columns[:270]])[1], values[:, :270])


def test_text_beside_sparse_columns_is_a_category():
    X, _ = sparse_frame()
    y = np.arange(4000) % 3
    X = X.assign(town=np.array(["Ulm", "Oslo", "Rome"])[y])
    assert_array_equal(DecisionTreeRegressor().fit(X, y).predict(X), y)


@pytest.mark.parametrize("rows", [1, 20, 2000])
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_levels_that_no_row_holds_are_not_read(library, rows):
    levels = [f"s{k}" for k in range(50_000)]
    codes = np.arange(rows) % 3 * 20_000
    tree = DecisionTreeRegressor().fit({"shop": levels[::20_000]}, [0, 20_000, 40_000])
    X = pd.DataFrame({"shop": pd.Categorical.from_codes(codes, levels)})
    if library == "polars":
        X = pl.DataFrame({"shop": pl.Series(X.shop.tolist(), dtype=pl.Enum(levels))})
    elif library == "arrow":
        X = pa.table(X)
    assert_array_equal(tree.predict(X), codes)
    tracemalloc.start()
    tree.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300_000  # a list of all the levels would take more


def test_a_null_inside_an_arrow_dictionary_is_missing():
    column = pa.array(["a", None, "b"] * 4).dictionary_encode(null_encoding="encode")
    for wrap in list(LIBRARIES.values())[1:]:
        assert_array_equal(learn_schema(wrap(pa.table({"x": column})))[1].T, [[0, np.nan, 1] * 4])


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_long_frame_is_read_on_threads_as_on_one(library):
    k = np.arange(60_000)
    text = pa.array(np.array(["a", "b", "c"])[k % 3], mask=k % 11 == 0)
    X = LIBRARIES[library](pa.table({"text": text, "k": k, "at": k.astype("M8[s]"), "x": k / 3}))
    expected = np.column_stack([np.where(k % 11, k % 3, np.nan), k, k * 1e6, k / 3])
    assert_array_equal(learn_schema(X[:30])[0].encode(X, threads=lambda: 3), expected)
    with pytest.raises(ValueError, match="'text' holds the category 'c'"):
        learn_schema(X[3:5])[0].encode(X[1:], unknown="error", threads=lambda: 3)
