"""Assessments and reports from frames and arrays, with no file and no command line."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from report_page import Page
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bagwood
from bagwood import assess, evaluate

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
FORMS = {
    "pandas": X.assign(town=X["town"].cat.rename_categories([10, 2])).set_axis([7] * N),
    "polars": pl.DataFrame(X),
    "arrow": pa.Table.from_pandas(X),
    "array": X[["size", "noise"]].to_numpy(),
    "sparse": sparse.csr_array(X[["size", "noise"]].fillna(0).to_numpy()),
}


def forest(y, **settings):
    is_values = np.asarray(y).dtype.kind == "f"
    kind = bagwood.RandomForestRegressor if is_values else bagwood.RandomForestClassifier
    return kind(30, random_state=0, n_jobs=1, **settings)


def rare(n_rows, seed=0):
    """The columns, the classes, and each row's true chance."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(n_rows, 3))
    chances = 1 / (1 + np.exp(3.5 - 1.5 * table[:, 0]))
    return table, (rng.random(n_rows) < chances) * 1, chances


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
    found = assess(model, table, y, sample_weight=weights)
    assert found.score == found.oob_score == pytest.approx(model.oob_score_)
    assert found.importance.names[0] == ("x0" if form in ("array", "sparse") else "size")
    again = evaluate(model, table[:99], y[:99])
    assert (
        again.score == again.scores[again.metric] == pytest.approx(model.score(table[:99], y[:99]))
    )
    assert again.importance.names[0] == found.importance.names[0]


@pytest.mark.parametrize(
    ("model", "y", "words"),
    [
        (bagwood.AdaBoostClassifier(n_estimators=5, random_state=0), CLASSES, "cross-validation"),
        (bagwood.RandomForestRegressor(30, random_state=0), VALUES, "Predicting price"),
        (bagwood.RandomSurvivalForest(30, random_state=0), TIMES, "Harrell"),
    ],
)
def test_each_kind_has_a_report_that_names_no_flag(tmp_path, no_charts, model, y, words):
    table = FORMS["sparse"] if y is CLASSES else X
    if y is CLASSES:  # too few rows for the trials, in which boosting is slow
        table, y = table[:150], y[:150]
    assess(model.fit(table, y), table, y).save_report(tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert words in text and "--" not in text


def test_a_survival_forest_with_no_bags_is_cross_validated_and_takes_a_time():
    model = bagwood.RandomSurvivalForest(5, bootstrap=False, random_state=0).fit(X, TIMES)
    found = assess(model, X.assign(n=range(N)), TIMES, time="n")
    later = clone(model).fit(X[:240], TIMES[:240]).score(X[240:], TIMES[240:])
    assert found.oob_score is None and found.score == pytest.approx(later)
    assert found.importance.names[0] == "size"
    assert sum(group["rows"] for group in found._found.facts()["risk_groups"]) == 60


def test_other_libraries_learners_get_the_table_as_it_was_given(tmp_path, no_charts):
    encode = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["size"]))
    documents = [f"a {word} house number {k}" for k, word in enumerate(CLASSES)]
    for first, table in ((encode, FORMS["pandas"]), (CountVectorizer(), documents)):
        learner = make_pipeline(first, LogisticRegression())
        model = bagwood.BaggingClassifier(learner, 4, max_samples=0.1, oob_score=True, n_jobs=1)
        model.set_params(random_state=0)
        found = assess(model.fit(table, CLASSES), table, CLASSES)
        assert found.score == pytest.approx(model.oob_score_)
        assert found.importance.names[:1] == ([] if table is documents else ["size"])
        found.save_report(tmp_path / "r.html")
        again = evaluate(model, table[:99], CLASSES[:99])
        assert again.importance.names[:1] == found.importance.names[:1]


def test_a_wide_sparse_table_is_never_made_dense():
    table = sparse.hstack([FORMS["sparse"], sparse.csr_array((N, 20_000))], "csr")
    model = bagwood.DecisionTreeRegressor(max_depth=3, random_state=0).fit(table, VALUES)
    assert assess(model, table, VALUES).importance.names[0] == "x0"


def test_pandas_needs_no_pyarrow():
    program = """
import importlib.abc, sys
class NoArrow(importlib.abc.MetaPathFinder):
    def find_spec(self, name, *rest):
        if name == "pyarrow":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoArrow())
import bagwood, pandas as pd
X = pd.DataFrame({"day": pd.date_range("2024", periods=60), "town": list("ab") * 30})
y = pd.Series(["dear", "cheap"] * 30)
model = bagwood.DecisionTreeClassifier().fit(X, y)
assert bagwood.assess(model, X.assign(id=list("abc") * 20), y).future_score == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "model",
    [
        forest(VALUES),
        forest(VALUES, bootstrap=False),
        bagwood.DecisionTreeRegressor(),
        bagwood.AdaBoostRegressor(n_estimators=3),
        bagwood.AutoForestRegressor(),
    ],
)
def test_training_rows_are_told_from_others_after_loading(tmp_path, model):
    table, y = X[:80], VALUES[:80]
    model.fit(table, y).save(tmp_path / "m.bagwood")
    model = bagwood.load(tmp_path / "m.bagwood")
    assert "rows that the model was fitted on" in evaluate(model, table, y).warnings[0]
    assert not any("fitted on" in x for x in evaluate(model, X[80:160], VALUES[80:160]).warnings)
    for others in ((X[80:160], y), (table, y + 1), (X, VALUES)):
        with pytest.raises(ValueError, match="not the data that the model was fitted on"):
            assess(model, *others)


def test_an_autoforest_with_no_checksum_is_not_paired_with_other_rows():
    model = bagwood.AutoForestRegressor(random_state=0).fit(X[:60], VALUES[:60])
    model._fitted = replace(model._fitted, notes={})
    assert assess(model, X[:60], VALUES[:60]).score == pytest.approx(model.oob_score_)
    for rows in (slice(60, 120), slice(None)):
        with pytest.raises(ValueError, match="not the data that the model was fitted on"):
            assess(model, X[rows], VALUES[rows])


def test_what_cannot_be_judged_is_refused_by_name():
    model = forest(VALUES).fit(X, VALUES)
    for arguments, message in [
        ({"metric": "roc_auc"}, "metric cannot be 'roc_auc' for this target. Choose from r2"),
        ({"time": "town"}, "time: column 'town' holds text"),
        ({"time": "sise"}, "time: X has no column 'sise'"),
        ({"groups": [1] * N}, "groups needs at least two"),
    ]:
        with pytest.raises(ValueError, match=message):
            assess(model, X, VALUES, **arguments)
    with pytest.raises(ValueError, match="miss_cost needs a target of two classes"):
        assess(model, X, VALUES).best_threshold(3)
    with pytest.raises(ValueError, match="has 2 outputs"):
        assess(clone(model).fit(X, both := np.column_stack([VALUES] * 2)), X, both)
    with pytest.raises(ValueError, match="IsolationForest has none"):
        evaluate(bagwood.IsolationForest(n_estimators=2).fit(X), X, VALUES)


def test_every_score_is_scikit_learns():
    (table, y, _), (new, truth, _) = rare(1000), rare(1000, 1)
    weights = np.arange(1000) % 3
    model = forest(y).fit(table, y)
    model.threshold_ = 0.2
    found = evaluate(model, new, truth, sample_weight=weights, metric="matthews_corrcoef")
    assert len(found.scores) == 11
    for name, score in found.scores.items():
        assert score == pytest.approx(get_scorer(name)(model, new, truth, sample_weight=weights))
    three = y + (table[:, 1] > 0)
    model.threshold_ = None
    expected = get_scorer("roc_auc_ovr")(model.fit(new, three), table, three)
    assert evaluate(model, table, three, metric="roc_auc_ovr").score == pytest.approx(expected)


@pytest.mark.parametrize("metric", [None, "neg_brier_score"])
def test_the_standard_error_is_the_spread_over_samples(metric):
    model = forest([0], min_samples_leaf=20).fit(*rare(1000)[:2])
    scorer = get_scorer(metric or "roc_auc")
    samples = [rare(1500, seed)[:2] for seed in range(1, 41)]
    errors = [evaluate(model, *sample, metric=metric).std_error for sample in samples[:2]]
    assert np.mean(errors) == pytest.approx(np.std([scorer(model, *x) for x in samples]), rel=0.3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_best_threshold_costs_little_more_than_the_true_chances(class_weight):
    (table, y, _), (new, _, chances) = rare(6000), rare(20_000, 1)
    model = forest(y, min_samples_leaf=50, class_weight=class_weight).fit(table, y)
    found = assess(model, table, y)
    assert (found.metric, found.baseline_score) == ("roc_auc", 0.5)
    model.threshold_ = found.best_threshold(10)
    cost = np.where(model.predict(new), 1 - chances, 10 * chances).mean()
    assert cost < 1.07 * np.minimum(1 - chances, 10 * chances).mean()


def test_a_miss_is_of_the_rare_class_whatever_its_place_in_the_alphabet():
    table, y, _ = rare(1000)
    flagged = []
    for labels in (np.array(["clear", "fraud"]), np.array(["ok", "fraud"])):
        model = forest(labels, min_samples_leaf=10).fit(table, labels[y])
        model.threshold_ = assess(model, table, labels[y]).best_threshold(10)
        flagged.append(model.predict(table) == "fraud")
        calm = evaluate(model, table[y == 0], labels[y[y == 0]])
        assert calm.scores["precision"] == 0  # of "fraud", though these rows have none
    assert flagged[0].mean() > 0.1 and np.array_equal(*flagged)


def test_a_time_that_gives_no_score_is_not_passed_over_in_silence():
    y = (VALUES > 2.5) & (np.arange(N) < 200)
    found = assess(forest(y).fit(X, y), X.assign(n=range(N)), y, time="n")
    assert found.score == found.oob_score and "too few events" in found.warnings[0]


@pytest.mark.parametrize("verbose", [0, 1])
def test_a_progress_bar_shows_only_if_the_model_is_verbose(capsys, monkeypatch, verbose):
    monkeypatch.setattr("bagwood.assessment.validation.SLOW_FROM_ROWS", 10)
    assess(forest(VALUES, verbose=verbose).fit(X, VALUES), X, VALUES)
    assert ("Judging" in capsys.readouterr().err) == verbose


def test_it_shows_and_pickles_as_a_summary_without_rows(tmp_path):
    name = "<b>day</b>"
    table = X.assign(**{name: pd.date_range("2024", periods=N)})
    found = assess(forest(CLASSES).fit(table, CLASSES), table, CLASSES)
    assert f"{found.score:.3f} ± {found.std_error:.3f}" in repr(found) and name in repr(found)
    assert "&lt;b&gt;day" in found._repr_html_() and name not in found._repr_html_()
    assert found.to_frame()["score"].to_list() == [found.oob_score, found.future_score]
    pickled = pickle.dumps(found)
    assert len(pickled) < 3000 and b"bagwood." not in pickled
    again = pickle.loads(pickled)
    assert (repr(again), again.best_threshold(4)) == (repr(found), found.best_threshold(4))
    assert again.importance.names == found.importance.names
    with pytest.raises(ValueError, match="A report needs the rows"):
        again.save_report(tmp_path / "r.html")


@pytest.mark.parametrize("time", [None, "day"])
def test_a_worse_future_leads_and_the_model_is_left_as_it_was(time):
    table = X.assign(day=pd.date_range("2024-01-01", periods=N)).sample(frac=1, random_state=0)
    y = (VALUES + 10 + np.arange(N) ** 2 / 3000)[table.index]
    model = forest(y, uncertainty=True).fit(table, y)
    before = pickle.dumps(model)
    found = assess(model, table, y, time=time)
    assert pickle.dumps(model) == before
    early, late = table.index < 240, table.index >= 240
    second = clone(model).fit(table[early], y[early])
    assert found.score == found.future_score == pytest.approx(second.score(table[late], y[late]))
    low = 1 - second.predict(table[late]).mean() / y[late].mean()
    assert "far below" in found.warnings[0] and f"run low by {low:.0%}" in found.warnings[1]


@pytest.mark.parametrize("place", ["index", "level", "column", "text"])
def test_a_date_that_the_model_was_not_given_is_checked(place):
    days = pd.date_range("2024-01-01", periods=N, tz="UTC")
    table = {
        "index": X.set_axis(days),
        "level": X.set_axis(pd.MultiIndex.from_arrays([X["town"].to_numpy(), days])),
        "column": X.assign(day=days),
        "text": X.assign(day=days.astype(str)),
    }[place]
    y = VALUES + np.arange(N) ** 2 / 10_000
    model = forest(y).fit(X, y)
    found = assess(model, table, y)
    later = clone(model).fit(X[:240], y[:240]).score(X[240:], y[240:])
    assert found.score == pytest.approx(later) and "latest rows" in found.warnings[0]


def test_evaluate_says_when_predictions_run_high_or_low():
    model = forest(VALUES).fit(X[:150], VALUES[:150])
    assert evaluate(model, X[150:], VALUES[150:]).warnings == []
    assert "predictions run high" in evaluate(model, X[150:], VALUES[150:] - 1).warnings[0]
    (table, y, _), (new, truth, _) = rare(2000), rare(3000, 1)
    model = forest(y).fit(table, y)
    assert evaluate(model, new, truth).warnings == []
    more = truth | (np.arange(3000) % 15 == 0)
    assert "probabilities of 1 run low" in evaluate(model, new, more).warnings[0]


@pytest.mark.parametrize("name", ["date_of_birth", "Geburtsdatum", "HireDate", "d"])
def test_a_date_that_is_not_the_rows_time_raises_no_alarm(name):
    days = np.random.default_rng(0).integers(0, 365 * (60 if name == "d" else 12), N)
    table = X.assign(**{name: np.datetime64("1950-01-01") + days})
    y = VALUES + 10 * days / days.std()
    found = assess(forest(y).fit(table, y), table, y)
    assert found.future_score is None and not any("latest" in x for x in found.warnings)


GROUPS = np.arange(N) // 6
TRAITS = _rng.normal(size=(N // 6, 4))[GROUPS]
READINGS = pd.DataFrame(TRAITS[:, 1:] + _rng.normal(0, 0.05, (N, 3))).add_prefix("p")


@pytest.mark.parametrize(
    "model",
    [forest(VALUES), bagwood.DecisionTreeRegressor(random_state=0)],
)
def test_groups_are_held_out_whole_even_if_the_fit_did_not(model):
    y = TRAITS[:, 0]
    model.fit(READINGS, y)
    by_row, by_group = (assess(model, READINGS, y, groups=x) for x in (None, GROUPS))
    assert by_group.score < 0.1 and by_row.score > 0.5


@pytest.mark.parametrize("form", ["{}_{}", "P{}-{}", "s{:02}r{}", "{1}/{0}", "img_{}_{}.png"])
def test_subjects_inside_an_identifier_lead(form):
    y = TRAITS[:, 0]
    table = READINGS.assign(code=[form.format(k // 6, k % 6) for k in range(N)])
    found = assess(forest(y).fit(READINGS, y), table, y)
    by_group = forest(y, oob_score=True).fit(READINGS, y, groups=GROUPS)
    assert found.oob_score > 0.8 and found.score == pytest.approx(by_group.oob_score_, abs=0.15)
    assert "'code' seems to name 50 subjects" in found.warnings[0]
    assert assess(by_group, table, y).warnings == []
    if form == "{}_{}":
        in_index = assess(forest(y).fit(READINGS, y), table.set_index("code"), y)
        assert in_index.score == found.score


def test_an_identifier_with_no_subjects_raises_no_alarm():
    for codes in ([f"{k // 6}_{k % 6}" for k in range(N)], [f"A{k:04}" for k in range(N)]):
        assert assess(forest(VALUES).fit(X, VALUES), X.assign(id=codes), VALUES).warnings == []


def test_no_source_file_of_assess_or_report_spells_a_flag():
    package = Path(bagwood.__file__).parent
    for pattern in ("assessment/*.py", "report/*.py", "report/templates/*.html"):
        texts = {path.name: path.read_text("utf-8") for path in package.glob(pattern)}
        assert texts and not [name for name, x in texts.items() if "--" in x or "typer" in x]
