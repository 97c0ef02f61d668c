"""`ShapValues.reasons`."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import bagwood
from bagwood.assessment.reasons import strongest

X = np.random.default_rng(0).normal(size=(200, 3))
Y = 3 * X[:, 0] + X[:, 1]


def explain(model, y, rows=X):
    return bagwood.shap_values(model.set_params(random_state=0).fit(X, y), rows)


def check(reasons, effects):
    order = np.argsort(-np.abs(effects), axis=1, kind="stable")
    for k in range(reasons.width // 2):
        assert [x[:2] for x in reasons[f"reason_{k + 1}"]] == [f"x{j}" for j in order[:, k]]
        assert reasons[f"effect_{k + 1}"].to_list() == effects[range(200), order[:, k]].tolist()


def test_reasons_are_the_largest_values_and_at_most_all_columns():
    result = explain(bagwood.RandomForestRegressor(3), Y, sparse.csr_array(X))
    assert result.reasons(1).columns == ["reason_1", "effect_1"] and result.reasons(9).width == 6
    check(result.reasons(9), result.values)


def test_two_classes_are_explained_by_the_second_and_more_by_the_predicted_one():
    result = explain(bagwood.RandomForestClassifier(4), np.where(Y > 3, "yes", "no"))
    check(result.reasons(2), result.values[:, :, 1])
    check(result.reasons(2, "no"), result.values[:, :, 0])
    result = explain(bagwood.AdaBoostClassifier(n_estimators=5), Y > 3)
    check(result.reasons(2), result.values)
    check(result.reasons(2, False), -result.values)
    model = bagwood.RandomForestClassifier(2)  # whose votes often tie
    result = explain(model, np.arange(200) % 3)
    check(result.reasons(2), result.values[range(200), :, model.predict(X)])


def test_an_effect_above_0_makes_a_row_odder():
    result = explain(bagwood.IsolationForest(n_estimators=5), None)
    check(pickle.loads(pickle.dumps(result)).reasons(2), -result.values)


def test_one_of_several_outputs_must_be_chosen():
    result = explain(bagwood.DecisionTreeRegressor(), np.c_[Y, X[:, 2]])
    check(result.reasons(2, "y1"), result.values[:, :, 1])
    with pytest.raises(ValueError, match=r"output must be one of \['y0', 'y1'\]"):
        result.reasons(2)
    with pytest.raises(ValueError, match="n must be a whole number"):
        result.reasons(0, "y1")
    with pytest.raises(ValueError, match="has no output 'y1'"):
        explain(bagwood.DecisionTreeRegressor(), Y).reasons(2, "y1")


NOON = pl.Series([dt.datetime(2021, 7, 1, 12, 30), dt.datetime(2021, 1, 2)])


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([1.1952037223192256, 0.000123456789], ["1.195", "0.0001235"]),
        ([2013.0, 250.01, None], ["2013", "250.01", "missing"]),
        (pl.Series([0.1, 250.01], dtype=pl.Float32), ["0.1", "250.01"]),
        ([123456789012.0, 1234567.891, 1e300], ["123456789012", "1234567.9", "1e+300"]),
        ([2**60 + 1, 2**60 + 2], [str(2**60 + 1), str(2**60 + 2)]),
        (["A07", "1.23456789", None, "new"], ["A07", "1.23456789", "missing", "new"]),
        ([True, False], ["true", "false"]),
        ([dt.date(2021, 7, 1), None], ["2021-07-01", "missing"]),
        (NOON.dt.replace_time_zone("Asia/Tokyo"), ["2021-07-01 12:30:00", "2021-01-02"]),
        ([dt.timedelta(hours=-2), None], ["-2:00:00", "missing"]),
    ],
)
def test_cells_are_written_for_people_as_on_the_command_line(cells, words):
    frame = pl.DataFrame({"other": range(len(words)), "a": cells})
    model = bagwood.DecisionTreeRegressor().fit(frame.select("a")[:2], [0, 1])
    for rows in (frame, frame.to_dicts())[: 1 + (words[0] != "true")]:
        result = bagwood.shap_values(model, rows)
        assert result.reasons(1)["reason_1"].to_list() == [f"a = {x}" for x in words]
    assert result.reasons(1).equals(strongest(frame.select("a"), result.values, 1))


def test_a_notebook_shows_reasons_whole_and_as_text():
    name = "<b>a name that is longer than a frame would show</b>"
    frame = pl.DataFrame({name: X[:, 0]})
    reasons = bagwood.shap_values(bagwood.DecisionTreeRegressor().fit(frame, Y), frame).reasons()
    html = reasons[0]._repr_html_()
    assert "<b>" not in html and "would show&lt;/b&gt; = 0.1257<" in html
    assert reasons._repr_html_().count("<tr>") == 21
    saved = pickle.dumps(reasons)
    assert b"bagwood" not in saved and pickle.loads(saved).equals(reasons)
