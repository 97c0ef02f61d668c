"""What `predict` says beside its predictions: reasons, decisions and notes."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bagwood

_random = np.random.default_rng(2)
X = pl.DataFrame(
    {
        "age": _random.integers(20, 60, 120),
        "town": _random.choice(["Ulm", "北京", None], 120).tolist(),
        "seen": np.datetime64("2024-01-01") + _random.integers(0, 9, 120),
    }
)
AMOUNT = X["age"].to_numpy() + 20 * (X["town"] == "Ulm").fill_null(False).to_numpy()
AMOUNT = AMOUNT + _random.normal(0, 5, 120)
TARGETS = {0: AMOUNT, 2: np.where(AMOUNT > 50, "yes", "no"), 3: np.digitize(AMOUNT, [40, 55])}


@pytest.fixture
def predict(command_line):
    X.write_csv("x.csv")

    def predict(model, n_classes, flags, status=0):
        model.fit(X, TARGETS[n_classes]).save("m.bagwood")
        said = command_line(f"predict m.bagwood x.csv {flags}", status=status)
        return said.err if status else pl.read_csv(said.out.encode())

    return predict


@pytest.mark.parametrize(
    ("model", "n_classes", "flags", "pick"),
    [
        (bagwood.RandomForestRegressor(5), 0, "", lambda values, _: values),
        (bagwood.RandomForestClassifier(5), 2, "", lambda values, _: values[:, :, 1]),
        (bagwood.BaggingClassifier(), 2, "--positive no", lambda values, _: values[:, :, 0]),
        (bagwood.AdaBoostClassifier(n_estimators=9), 2, "--positive no", lambda x, _: -x),
        (bagwood.ExtraTreesClassifier(5), 3, "", lambda x, said: x[np.arange(120), :, said]),
    ],
)
def test_reasons_are_the_largest_shap_values(predict, monkeypatch, model, n_classes, flags, pick):
    monkeypatch.setattr("bagwood.cli.predict.MOST_SHAP_VALUES", 100)
    out = predict(model, n_classes, f"--explain 2 {flags}")
    assert out.columns == ["prediction", "reason_1", "effect_1", "reason_2", "effect_2"]
    expected = pick(bagwood.shap_values(model, X).values, model.predict(X))
    for row, effects, cells in zip(out.rows(), expected, X.rows(), strict=True):
        for k, j in enumerate(sorted(range(3), key=lambda j: -abs(effects[j]))[:2]):
            assert row[1 + 2 * k] == f"{X.columns[j]} = {cells[j] or 'missing'}"
            assert row[2 + 2 * k] == pytest.approx(effects[j])


@pytest.mark.parametrize(("flags", "label"), [("", "yes"), ("--positive NO", "no")])
def test_the_threshold_decides(predict, flags, label):
    model = bagwood.RandomForestClassifier(20, random_state=0, uncertainty=True)
    out = predict(model, 2, f"--threshold 0.1 --probabilities --interval 0.5 {flags}")
    assert (out["prediction"] == label).equals(out[f"probability_{label}"] >= 0.1)
    assert (out["prediction"].to_numpy() != model.predict(X)).any()
    assert out["prediction_set"].str.contains(out["prediction"]).all()


@pytest.mark.parametrize(
    ("model", "n_classes", "flags", "message"),
    [
        (bagwood.AdaBoostRegressor(n_estimators=3), 0, "--explain 1", "--explain cannot serve"),
        (bagwood.DecisionTreeRegressor(), 0, "--threshold 0.5", "--threshold needs a model of two"),
        (bagwood.DecisionTreeClassifier(), 3, "--positive 1", "--positive needs a model of two"),
        (bagwood.DecisionTreeClassifier(), 2, "--positive ja", "--positive takes 'no' or 'yes'"),
        (bagwood.DecisionTreeClassifier(), 2, "--threshold 30", "--threshold lies from 0 to 1"),
    ],
)
def test_what_a_model_cannot_give_is_refused(predict, model, n_classes, flags, message):
    assert message in predict(model, n_classes, flags, status=2)


def test_notes_tell_of_values_out_of_range_and_of_the_identifier(command_line):
    X.with_row_index("id").with_columns(y=AMOUNT).write_csv("t.csv")
    command_line("train t.csv -o m.bagwood --trees 20")
    assert "range" not in command_line("predict m.bagwood t.csv").err
    rows = "1,19,Ulm,2024-01-09\n2,,Ulm,2024-01-10\n3,70,Ulm,\n4,59,Ulm,2024-01-01\n"
    Path("new.csv").write_text("id,age,town,seen\n" + rows)
    said = command_line("predict m.bagwood new.csv").err
    assert "'age' has 2 rows outside the range seen in training, 21 to 59." in said
    assert "'seen' has 1 row outside the range seen in training, 2024-01-01 to 2024-01-09." in said
    assert "--keep id" in said
    assert "--keep" not in command_line("predict m.bagwood new.csv --keep id").err
