"""A fitted model in a notebook."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import bagwood as bw

X = np.random.default_rng(0).normal(size=(60, 2))


def test_it_shows_columns_size_and_score_as_text():
    frame = pd.DataFrame({"<b>x</b>": X[:, 0], "shop": ["a", "b"] * 30})
    y = np.where(X[:, 0] > 0, "<i>", "&")
    model = bw.RandomForestClassifier(30, oob_score="roc_auc", random_state=0).fit(frame, y)
    model.threshold_ = 0.25
    html = model._repr_html_()
    assert html == model._repr_mimebundle_()["text/html"]
    assert "<b>" not in html and "<i>" not in html
    assert "<td>Number columns (1)</td><td>&lt;b&gt;x&lt;/b&gt;</td>" in html
    assert "<td>Category columns (1)</td><td>shop</td>" in html
    assert f"<td>{sum(tree.tree_.node_count for tree in model)}</td>" in html
    assert f"roc_auc {model.oob_score_:.3f}" in html and "0.25" in html


@pytest.mark.parametrize(
    "model",
    [
        bw.DecisionTreeRegressor(),
        bw.IsolationForest(n_estimators=2),
        bw.BaggingRegressor(Ridge(), 1),
    ],
)
def test_it_is_short_for_a_wide_table(model):
    html = model.fit(np.tile(X[:8], 5000), X[:8, 0])._repr_html_()
    assert "9,994 more" in html and len(html) < 700


def test_scikit_learns_own_displays_remain():
    model = bw.DecisionTreeRegressor()
    assert "sk-estimator" in model._repr_html_()
    assert "sk-estimator" in make_pipeline(model).fit(X, X[:, 0])._repr_html_()
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]
