"""`handle_unknown`."""

import pickle
import warnings

import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression
from support import ALL, make

import bagwood as bw
from bagwood.format.model_file import SavedModel

X = pd.DataFrame({"size": [-1.0, 2, 3] * 8, "soil": ["clay", "sand", None] * 8})
Y = [0, 1, 1] * 8
RECORD = {"size": 1.0, "soil": "chalk"}
NEW = [RECORD, [X.iloc[0].to_dict(), RECORD], pd.DataFrame([RECORD]), pl.DataFrame([RECORD] * 20)]
MESSAGE = "Column 'soil' holds the category 'chalk'"


@pytest.mark.parametrize("name", ALL)
def test_it_follows_set_params_and_is_saved(name, tmp_path):
    model = make(name).fit(X, Y)
    for new in NEW:
        expected = model.set_params(handle_unknown="ignore").predict(new)
        with pytest.warns(UserWarning, match=MESSAGE):
            assert_array_equal(model.set_params(handle_unknown="warn").predict(new), expected)
        with pytest.raises(ValueError, match=MESSAGE):
            model.set_params(handle_unknown="error").predict(new)
    model.save(tmp_path / "m")
    assert SavedModel.read(tmp_path / "m").fitted.unknown == "error"
    for twin in (bw.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        with warnings.catch_warnings(action="error"):  # a gap is no level, and -1 is a number
            for known in (X, X[:3], X.to_dict("records")):
                twin.predict(known)
        with pytest.raises(ValueError, match=MESSAGE):
            twin.predict(RECORD)


def test_the_learners_own_setting_holds():
    model = bw.BaggingRegressor(bw.DecisionTreeRegressor(handle_unknown="error")).fit(X, Y)
    for subject in (model, model.estimators_[0]):
        with pytest.raises(ValueError, match=MESSAGE):
            subject.predict(RECORD)
    assert len(model.set_params(estimator__handle_unknown="ignore").predict(RECORD)) == 1


def test_what_cannot_honour_it_says_so():
    model = make("RandomForestRegressor", handle_unknown="error").fit(X, Y)
    with pytest.raises(ValueError, match='handle_unknown="error"'):
        bw.to_onnx(model)
    with pytest.raises(ValueError, match=r"handle_unknown must be .*, not 'raise'"):
        model.set_params(handle_unknown="raise").predict(X)
    other = bw.BaggingRegressor(LinearRegression(), n_jobs=1).fit(X[["size"]], Y)
    other.set_params(handle_unknown="error")
    for call in (other.predict, lambda rows: other.fit(rows, Y)):
        with pytest.raises(ValueError, match="handle_unknown applies only"):
            call(X[["size"]])
