"""A causal forest's honest trees on a cluster."""

import dask.array as da
import numpy as np
import pytest
from model_zoo import assert_same
from sklearn.base import clone

import bagwood.dask
from bagwood import CausalForest


def test_a_table_in_memory_gives_the_local_fit(client):
    rng = np.random.default_rng(0)
    X, treated = rng.normal(size=(300, 3)), rng.integers(2, size=300)
    y = treated * X[:, 0] + rng.normal(size=300)
    model, given = CausalForest(12, random_state=0), {"treatment": treated, "propensity": 0.5}
    assert_same(clone(model).fit(X, y, **given), bagwood.dask.fit(model, X, y, **given))
    assert_same(bagwood.dask.predict(model, da.from_array(X, 100)).compute(), model.predict(X))
    with pytest.raises(ValueError, match="CausalForest needs"):
        bagwood.dask.fit(model, da.from_array(X), y, **given)
