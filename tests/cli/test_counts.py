"""Counts on the command line, where a few whole numbers could also be classes."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bagwood

_random = np.random.default_rng(0)
AGE = _random.uniform(0, 1, 300).round(3)
CLAIMS = _random.poisson(np.exp(2 * AGE - 1)).clip(0, 5)
TRAIN = "train claims.csv -o m.bagwood --json"


@pytest.fixture
def run(command_line):
    pl.DataFrame({"age": AGE, "claims": CLAIMS}).write_csv("claims.csv")
    return command_line


def test_counts_that_are_taken_for_classes_come_with_advice(run):
    result = run(f"{TRAIN} --trees 5")
    assert json.loads(result.out)["task"] == "classification"
    assert "--task regression" in result.err
    assert "If they are counts, give --model auto --set loss=poisson" in result.err


def test_a_loss_settles_the_task_and_reaches_the_model_and_its_report(run, no_charts):
    result = run(f"{TRAIN} --model auto --set loss=poisson --report r.html")
    assert json.loads(result.out)["task"] == "regression"
    assert "taken as" not in result.err
    assert "age = " in Path("r.html").read_text("utf-8")
    model = bagwood.AutoForestRegressor(loss="poisson", random_state=0).fit(AGE[:, None], CLAIMS)
    predicted = pl.read_csv(run("predict m.bagwood claims.csv --explain 1").out.encode())
    means = model.predict(AGE[:, None])
    assert predicted[:, 0].to_numpy() == pytest.approx(means, rel=1e-4)
    assert np.ptp(np.log(means) - predicted["effect_1"].to_numpy()) < 1e-3
    assert bagwood.load("m.bagwood").predict({"age": AGE[0]}) == pytest.approx(means[0])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set loss=poisson", "needs --model auto"),
        ("--model auto --set loss=poisson --task classification", "does not go with"),
        ("--model auto --set loss=gamma", "tweedie loss allows zeros"),
    ],
)
def test_a_loss_that_cannot_apply_is_refused(run, flags, message):
    assert message in run(f"{TRAIN} {flags}", status=2).err
    assert not Path("m.bagwood").exists()
