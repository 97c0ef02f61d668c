"""Bad input gets an error that names its cause, and leaves the model as it was."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from support import ALL, make, run_python, sample

from bagwood import RandomForestClassifier, RandomForestRegressor

X, y = sample()
FRAME = pd.DataFrame(X, columns=["age", "height", "girth", "slope"])


def spoil(values, value):
    values = values.astype(type(value) if isinstance(value, float) else object)
    values[7] = value
    return values


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_infinity_is_refused_by_column(name, infinity):
    labels = y > 0 if name.endswith("Classifier") else y
    bad = FRAME.assign(girth=spoil(X[:, 2], infinity))
    model = make(name)
    with pytest.raises(ValueError, match="'girth' of X contains infinity"):
        model.fit(bad, labels)
    with pytest.raises(NotFittedError):
        model.predict(FRAME)
    assert not [name for name in vars(model) if name.endswith("_")]

    before = model.fit(FRAME, labels).predict(FRAME)
    with pytest.raises(ValueError, match="'girth' of X contains infinity"):
        model.predict(bad)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(bad, labels)
    assert_array_equal(model.predict(FRAME), before)


BROKEN_SPARSE = sparse.csr_array(X)
BROKEN_SPARSE.indices[3] = 99


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:, 0]}, "Reshape your data"),
        ({"X": X[:, :0]}, "0 feature"),
        ({"X": [[1, 2], [3]] * 75}, "differ in length"),
        ({"X": FRAME.set_axis(list("abca"), axis=1)}, "more than one column named 'a'"),
        ({"X": FRAME.assign(age=[[1]] * 150)}, "Column 'age' cannot be used"),
        ({"X": BROKEN_SPARSE}, "indices|index values"),
        ({"y": y[1:]}, "150 rows and 149 targets"),
        ({"y": spoil(y, np.nan)}, "first in row 7"),
        ({"y": spoil(y, None)}, "first in row 7"),
        ({"y": spoil(y, np.inf)}, "y contains infinity"),
        ({"y": spoil(y, "high")}, "needs numbers in y .*high"),
        ({"sample_weight": spoil(y**2, -1.0)}, "Negative .* sample_weight"),
        ({"sample_weight": spoil(y**2, np.nan)}, "sample_weight contains NaN"),
        ({"sample_weight": np.zeros(150)}, "zero under sample_weight"),
        ({"sample_weight": np.ones(3)}, "sample_weight has shape"),
        ({"sample_weight": np.ma.array(y**2, mask=y > 0)}, "sample_weight contains NaN"),
        ({"sample_weight": y**2 + 1j}, "sample_weight must hold numbers"),
        ({"X": FRAME.assign(age=1j)}, "Complex data"),
        ({"X": dict(FRAME, short=[1])}, "differ in length"),
        ({"y": [[1], [1, 2]] * 75}, "rows of y differ in length"),
        ({"groups": ["a", np.nan] * 75}, "groups has a missing value in row 1"),
        ({"groups": np.ones(3)}, "groups has shape"),
        ({"groups": spoil(y, np.nan)}, "groups has a missing value in row 7"),
    ],
)
def test_bad_data(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RandomForestRegressor(3).fit(**{"X": X, "y": y} | arguments)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (y, "continuous .* regressor"),
        (y.astype(np.longdouble), "continuous .* regressor"),
        (["a", np.nan, "b"] * 50, "first in row 1"),
        (pd.Series(["a", "b", pd.NA] * 50, dtype="string"), "first in row 2"),
        (np.array(["a", 1] * 75, dtype=object), "mixes types"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(3).fit(X, labels)


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"n_estimators": 10**9},
        {"max_depth": 2.5},
        {"max_features": "most"},
        {"min_samples_leaf": 0},
        {"criterion": "squared_error"},
        {"n_jobs": 0},
        {"random_state": "seed"},
        {"voting": "loud"},
        {"oob_score": "acuracy"},
        {"class_weight": {"yes": 2}},
        {"class_weight": {True: -1}},
        {"monotonic_cst": [1, 0]},
        {"monotonic_cst": {"agee": 1}},
        {"categorical_features": ["agee"]},
        {"max_samples": 151, "bootstrap": False},
        {"max_samples": 1e12},
        {"ccp_alpha": np.nan},
    ],
    ids=str,
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        RandomForestClassifier(**params).fit(FRAME, y > 0)


def test_a_column_of_another_kind_is_not_read_silently():
    frame = FRAME.assign(code=pd.Categorical(["1", "2"] * 75), day=pd.Timestamp("2020-01-01"))
    model = RandomForestRegressor(3).fit(frame, y)
    for column, value in [("code", 1), ("age", "old"), ("day", 18262), ("day", "01/02/2020")]:
        with pytest.raises(ValueError, match=f"Column '{column}' holds"):
            model.predict(frame.assign(**{column: value}))


@pytest.mark.capped
@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on memory")
def test_input_past_a_limit_is_refused_within_little_memory_and_time():
    messages = run_python("""
        import resource
        import numpy as np
        from scipy import sparse
        from bagwood import RandomForestClassifier as Forest, limits

        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2**28,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
        zeros = lambda *shape: np.broadcast_to(np.int8(0), shape)
        limits.LEVELS = 1000
        for model, X, y in [
            (Forest(), zeros(10**9 + 1, 1), zeros(10**9 + 1)),
            (Forest(), sparse.csr_array((2, 2**24 + 1)), [0, 1]),
            (Forest(), zeros(2, 1), zeros(2, 70_000)),
            (Forest(), zeros(210_000, 1), np.arange(210_000) // 3),
            (Forest(), zeros(500_000, 1), np.arange(500_000)),
            (Forest(categorical_features=[0]), np.arange(2000)[:, None], zeros(2000)),
            (Forest(10**6 + 1), zeros(2, 1), [0, 1]),
        ]:
            try:
                model.fit(X, y)
            except ValueError as error:
                print(error)
    """)
    causes = ["Rows", "Columns", "Outputs", "Classes", "identifier", "Categories", "n_estimators"]
    for cause, message in zip(causes, messages.splitlines(), strict=True):
        assert cause in message
