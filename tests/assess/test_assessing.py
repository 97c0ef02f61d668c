"""Assessments and reports from frames and arrays, with no file and no command line."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pytest
from report_page import Page
from sklearn.base import clone

import bagwood
from bagwood.assessment.assessing import assess, evaluate
from bagwood.assessment.predictor import Predictor
from bagwood.report.pages import write_report
from bagwood.tables.cells import Cells
from bagwood.tables.dataset import Dataset
from bagwood.tables.row_roles import number_groups

_rng = np.random.default_rng(0)
N = 300
X = pd.DataFrame(
    {
        "size": _rng.normal(size=N),
        "noise": np.where(_rng.random(N) < 0.1, np.nan, _rng.normal(size=N)),
        "town": pd.Categorical(_rng.choice(["a", "b"], N)),
    }
)
VALUES = (2 * X["size"] + _rng.normal(size=N)).rename("price")
CLASSES = np.where(VALUES > 1, "dear", "cheap")
TIMES = pd.DataFrame({"event": _rng.random(N) < 0.7, "days": _rng.exponential(np.exp(VALUES))})
FORMS = {"pandas": X, "polars": pl.DataFrame(X), "array": X[["size", "noise"]].to_numpy()}


def dataset_of(estimator, X, y=None, *, time=None, groups=None, sample_weight=None):
    """A frame or an array and its truth, as if they had been read from a file."""
    model = Predictor.of(estimator)
    if model.fitted.schema.names is None:
        X = pl.DataFrame(np.asarray(X, float), model.columns, orient="row")
    frame = pl.DataFrame(X).with_columns(
        (cs.categorical() | cs.enum()).cast(pl.String),
        cs.date().cast(pl.Datetime),
        cs.float().fill_nan(None),
    )
    columns = [column.tolist() for column in model.task.as_table(y, len(frame)).T]
    truth = pl.DataFrame(columns, orient="col")
    name = getattr(y, "name", None) or "y"
    target = truth.to_series().rename(name) if truth.width == 1 else truth.to_struct(name)
    cells = Cells.of(frame, "row", pl.int_range(len(frame), eager=True))
    data = Dataset("X", frame[model.columns], target, bool(model.classes), cells, {}, 0)
    return replace(
        data,
        labels={} if y is None else {"target": name},
        time=None if time is None else frame[time],
        groups=None if groups is None else number_groups(pl.Series("group", groups)),
        weights=None if sample_weight is None else pl.Series("weight", sample_weight, pl.Float64),
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (bagwood.RandomForestRegressor(30, random_state=0), VALUES),
        (bagwood.RandomForestClassifier(30, random_state=0), CLASSES),
        (bagwood.RandomSurvivalForest(30, random_state=0), TIMES),
    ],
)
def test_scores_are_the_librarys_own(form, model, y):
    table, weights = FORMS[form], np.arange(N) % 3 + 1
    model = clone(model).set_params(oob_score=True).fit(table, y, weights)
    found = assess(model, dataset_of(model, table, y, sample_weight=weights))
    assert found.score == pytest.approx(model.oob_score_)
    assert found.validation.importance.names[0] == ("column_1" if form == "array" else "size")
    again = evaluate(model, dataset_of(model, table[:99], y[:99]))
    assert again.score == pytest.approx(model.score(table[:99], y[:99]))


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        (bagwood.AdaBoostClassifier(n_estimators=5, random_state=0), CLASSES, "cross-validation"),
        (bagwood.RandomForestRegressor(30, random_state=0), VALUES, "Predicting price"),
        (bagwood.RandomSurvivalForest(30, random_state=0), TIMES, "Harrell"),
        (bagwood.IsolationForest(n_estimators=20, random_state=0), None, "rows are outliers"),
    ],
)
def test_each_kind_has_a_report_that_names_no_flag(tmp_path, model, y, words):
    table = X[["size", "noise"]].to_numpy() if y is CLASSES else X
    model.fit(table, y)
    write_report(tmp_path / "r.html", assess(model, dataset_of(model, table, y)))
    text = Page(tmp_path / "r.html").text
    assert words in text and "--" not in text


def test_a_worse_future_is_found_and_the_model_is_left_as_it_was():
    table = X.assign(day=pd.date_range("2024-01-01", periods=N))
    y = VALUES + np.arange(N) ** 2 / 3000
    model = bagwood.RandomForestRegressor(30, uncertainty=True, random_state=0).fit(table, y)
    before = pickle.dumps(model)
    found = assess(model, dataset_of(model, table, y, time="day"))
    assert pickle.dumps(model) == before and found.calibration is not None
    later = clone(model).fit(table[:240], y[:240]).score(table[240:], y[240:])
    assert found.headline.score == pytest.approx(later) and "far below" in found.warnings[0]


def test_groups_are_held_out_whole():
    groups = np.arange(N) // 10
    y = _rng.normal(size=30)[groups]
    table = np.column_stack([_rng.normal(size=30)[groups], X["size"]])
    model = bagwood.AdaBoostRegressor(n_estimators=10, random_state=0).fit(table, y)
    by_row, by_group = (
        assess(model, dataset_of(model, table, y, groups=x)) for x in (None, groups)
    )
    assert by_group.score < 0 < 0.2 < by_row.score


def test_no_source_file_of_assess_or_report_spells_a_flag():
    package = Path(bagwood.__file__).parent
    for pattern in ("assessment/*.py", "report/*.py", "report/templates/*.html"):
        texts = {path.name: path.read_text("utf-8") for path in package.glob(pattern)}
        assert texts and not [name for name, x in texts.items() if "--" in x or "typer" in x]
