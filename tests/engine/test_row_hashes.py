"""Rows are taken for equal exactly where they are."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from bagwood.engine.copies import hash_rows
from bagwood.engine.kernel import core, view_of

FORMS = {
    "by rows": np.ascontiguousarray,
    "by columns": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "reversed in memory": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize(("values", "columns"), [(range(-20, 20), 3), ([0, 1, 2, np.nan], 8)])
def test_all_rows_of_a_grid_differ(values, columns):
    X = np.array(list(itertools.product(values, repeat=columns)), float)
    assert len(np.unique(hash_rows(X))) == len(X)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("columns", [1, 7, 8, 70])
def test_each_row_finds_the_first_that_equals_it(form, columns):
    random = np.random.default_rng(columns)
    values = [0.0, -0.0, 1.0, 2.0, np.nan, -np.nan]
    X = random.choice(values, (500, columns), p=[0.49, 0.49, 0.005, 0.005, 0.005, 0.005])
    y = random.integers(2, size=(500, 1)).astype(float)
    firsts = np.empty(500, np.int64)
    view_of(form(X)).find_equal_rows(hash_rows(y, seed=1), firsts)
    rows = np.nan_to_num(np.c_[X, y], nan=9).tolist()
    assert firsts.tolist() == [rows.index(row) for row in rows]
    assert_array_equal(hash_rows(form(X)), hash_rows(X))


@pytest.mark.parametrize("columns", [3, 40])
@pytest.mark.parametrize("ranked_rows", [600, 590])
def test_a_ranked_table_changes_no_estimate(columns, ranked_rows):
    """A table of other rows must be passed over."""
    random = np.random.default_rng(0)
    X = random.choice([0, 0, 0, 1, 2.5, np.nan], (600, columns))
    X[:, 1] = random.integers(400, size=600)
    X[300:320] = X[:20]
    rows, repeated = np.arange(600), np.arange(0, 600, 7)
    found = []
    for table in None, core.Table(view_of(X[:ranked_rows]), [0] * columns, False, 1):
        chances, features = np.empty(len(repeated)), np.empty(600, np.int64)
        view_of(X).estimate_coincidences(table, rows, repeated, chances, features)
        found.append(chances)
        hashes = hash_rows(X)
        assert_array_equal(features[:, None] == features, hashes[:, None] == hashes)
    assert_array_equal(*found)
