"""However Arrow lays a column out, it reads as its Python values do."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from bagwood import DecisionTreeClassifier
from bagwood.data.learning import learn_schema

WORDS = [f"a word of some length {k}" for k in range(200)]


def coded(codes, values, index="int8", kind=None):
    return pa.DictionaryArray.from_arrays(pa.array(codes, index), pa.array(values, kind))


def runs(values):
    return pa.RunEndEncodedArray.from_arrays([3, 4, 9, 30], values)


LAYOUTS = {
    "more levels than the index holds": [
        coded(range(100), WORDS[:100]),
        coded([*range(100), None], WORDS[100:]),
    ],
    "views": [coded([2, 0, None] * 5, WORDS[:3], "uint32", pa.string_view())],
    "views in chunks": [coded([1, 0] * 5, WORDS[k : k + 2], kind="string_view") for k in (0, 1)],
    "bytes": [coded([1, 0] * 5, [b"a", b"b"], kind=pa.binary_view())],
    "null entries": [coded([0, 1, 2] * 4, ["a", None, "b"]), coded([1, 0], [None, "c"])],
    "repeats": [coded([0, 1, 2, 3] * 4, ["a", "b", "a", "c"], "uint64")],
    "slices": [coded(range(50), pa.array(WORDS)[7:])[20:], coded([], [], kind="string")],
    "only gaps": [coded([None] * 12, [], kind="string"), coded([0], ["a"])],
    "no entry": [coded([None] * 12, [], kind="string")],
    "numbers": [coded([0, 1, 2] * 4, [2.5, np.nan, 7.0]), coded([0, 1], [7.0, None])],
    "runs of text": [runs(pa.array(["a", None, "b", "a"]))[2:20], runs(pa.array(list("cdab")))],
    "runs of views": [runs(pa.array(WORDS[:4], pa.string_view()))],
    "runs of numbers": [runs(pa.array([4, None, 1, 9]))[3:]],
    "runs of a dictionary": [runs(coded([1, 0, None, 1], ["a", "b"]))],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_as_its_values(layout):
    table = pa.table({"x": pa.chunked_array(LAYOUTS[layout])})
    schema, matrix = learn_schema({"x": table["x"].to_pylist()}, ["x"])
    for X in (table, pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(table["x"])})):
        assert learn_schema(X, ["x"])[0].levels == schema.levels
        assert_array_equal(schema.encode(X), matrix)
        assert_array_equal(schema.encode(X[1:4]), matrix[1:4])
    first = table["x"].chunk(0)
    assert_array_equal(schema.encode({"x": first}), matrix[: len(first)])


def test_labels_in_a_dictionary():
    y = pa.chunked_array(LAYOUTS["views in chunks"])
    X = np.arange(len(y))[:, None]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y.to_pylist()
    with pytest.raises(ValueError, match="first in row 1"):
        DecisionTreeClassifier().fit(X[:12], LAYOUTS["null entries"][0])


@pytest.mark.parametrize(("digits", "scale"), [(4, 2), (13, 9), (14, 22), (18, 4), (18, 30)])
def test_decimals_are_rounded_as_float_rounds_them(digits, scale):
    whole = np.random.default_rng(0).integers(-(10**digits), 10**digits, 2000)
    values = [Decimal(k).scaleb(-scale) for k in whole.tolist()]
    table = pa.table({"x": pa.array([*values, None], pa.decimal128(38, scale))})
    wide = table.cast(pa.schema({"x": pa.decimal256(50, scale)}))
    for X in (table, wide, pl.from_arrow(table), table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_array_equal(learn_schema(X)[1][:, 0], [*map(float, values), np.nan])
