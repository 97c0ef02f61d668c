"""Results as frames and in a notebook, and the progress bar there."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import make, sample

import bagwood
from bagwood.progress import progress_bar

NAMES = ["<script>&", "row", "$a$", "output"]


@pytest.fixture(scope="module")
def results():
    X, y = sample("Classifier")
    X, y = pd.DataFrame(X, columns=NAMES), np.array(["<b>", "mid", "top"])[y]
    model = make("RandomForestClassifier", n_estimators=30).fit(X, y)
    oob = bagwood.OutOfBag(model, X, y)
    models = {"<i>": make("DecisionTreeClassifier"), "auto": model.__class__("auto", max_depth=1)}
    comparison = bagwood.compare(X, y, models, cv=2)
    return {
        "oob": oob,
        "importance": oob.importance(),
        "diversity": oob.diversity(),
        "neighbors": oob.neighbors(2),
        "comparison": comparison,
        "scores": comparison.results[0],
        "shap": bagwood.shap_values(model, X[:9]),
        "interactions": bagwood.shap_interaction_values(model, X[:2]),
        "dependence": bagwood.partial_dependence(model, X, NAMES[:2], 3),
    }


def test_every_result_is_a_frame_and_an_escaped_table(results):
    for result in results.values():
        frame = result.to_frame()
        assert isinstance(frame, pl.DataFrame)
        pd.testing.assert_frame_equal(result.to_frame("pandas"), frame.to_pandas())
        table = ElementTree.fromstring(result._repr_html_())
        assert not {node.tag for node in table.iter()} & {"script", "b", "i"}
        assert [cell.text for cell in table.iter("th")] == frame.columns
        assert len(table.find("tbody")) == min(len(frame), 20)
    with pytest.raises(ValueError, match="library must be"):
        results["oob"].to_frame("os")


def test_each_value_stands_beside_its_labels(results):
    result = results["shap"]
    assert result.to_frame().columns == ["row_", "output_", *NAMES]
    assert result.to_frame().row(4) == (1, "mid", *result.values[1, :, 1])
    result = results["interactions"]
    assert result.to_frame().row(20) == (1, "$a$", "top", *result.values[1, 2, :, 2])
    result = results["dependence"]
    point = result.grid_values[0][1], result.grid_values[1][2]
    assert result.to_frame().row(5) == (*point, *result.average[:, 1, 2])
    result = results["importance"]
    j = result.mean.argmax()
    figures = result.mean[j], result.std_error[j], result.p_values[j]
    assert result.to_frame().row(0) == (NAMES[j], *figures)
    indices, proximity = result = results["neighbors"]
    assert result.to_frame().row(7) == (3, 2, indices[3, 1], proximity[3, 1])
    result = results["oob"]
    assert result.to_frame().row(5) == (5, result.counts[5], *result.prediction[5])
    assert results["comparison"].to_frame()["mean"][0] == results["scores"].mean
    assert results["diversity"].to_frame()["strength"].item() == results["diversity"].strength


def test_dates_and_levels_keep_their_types():
    X = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=3), "shop": ["a", "b", "b"]})
    result = bagwood.partial_dependence(make("DecisionTreeRegressor").fit(X, [1, 2, 3]), X, [0, 1])
    assert result.to_frame().dtypes == [pl.Datetime("us"), pl.String, pl.Float64]
    assert "<td>2024-03-02</td><td>a</td>" in result._repr_html_()


def test_a_notebook_gets_one_line_that_is_redrawn(monkeypatch, capsys):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    with progress_bar("Fitting", 3, True) as update:
        update(1)
        update(3)
    shown = capsys.readouterr().out
    assert shown.count("\n") == 1
    assert shown.split("\r")[-1].startswith("Fitting: 100%")
