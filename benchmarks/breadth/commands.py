"""Each command, in a new process, beside a script of pandas and scikit-learn that does less."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

import bagwood
from benchmarks.breadth.inputs import Inputs
from benchmarks.breadth.rows import Call, Row

READ = "import joblib, pandas; X = pandas.read_csv('table.csv'); y = X.pop('y'); "
FIT = READ + (
    "from sklearn.ensemble import RandomForestClassifier as Forest; "
    "joblib.dump(Forest(n_jobs=-1, oob_score=True).fit(X, y), 'model.joblib')"
)
PREDICT = READ + (
    "pandas.DataFrame(joblib.load('model.joblib').predict_proba(X)).to_csv('theirs.csv')"
)
TRAIN = "train table.csv -o model.bagwood"
CAUSAL = "train trial.csv --model causal --treatment treated -o causal.bagwood"


def _python(inputs: Inputs, *words: str) -> Call:
    command = [sys.executable, *words]
    return partial(subprocess.run, command, cwd=inputs.csv.parent, check=True, capture_output=True)


def command(words: str, script: str, train: str = TRAIN) -> Row:
    def ours(inputs: Inputs) -> Call:
        if not (inputs.folder / train.split()[-1]).exists():
            trial = pd.read_csv(inputs.csv).assign(treated=inputs.treated, y=inputs.values.round(4))
            trial["y"] += inputs.treated * inputs.z[:, 1].round(4)
            trial.to_csv(inputs.folder / "trial.csv", index=False)
            gaps = pd.read_csv(inputs.csv).mask(np.isnan(np.c_[inputs.gaps, inputs.values]))
            gaps.to_csv(inputs.folder / "gaps.csv", index=False)
            _python(inputs, "-m", "bagwood", *train.split())()
        return _python(inputs, "-m", "bagwood", *words.split())

    def theirs(inputs: Inputs) -> Call:
        if not (inputs.folder / "model.joblib").exists():
            _python(inputs, "-c", FIT)()
        return _python(inputs, "-c", script)

    against = "a script that fits" if script == FIT else "a script that predicts"
    return Row(f"bagwood {words}", ours, against, theirs)


ROWS = [
    Row(
        "read_table",
        lambda inputs: partial(bagwood.read_table, inputs.csv),
        "pandas.read_csv",
        lambda inputs: partial(pd.read_csv, inputs.csv),
    ),
    command(TRAIN, FIT),
    command(f"{TRAIN} --report report.html", FIT),
    command("compare table.csv", FIT),
    command("impute gaps.csv -o filled.csv", FIT),
    command("predict model.bagwood table.csv", PREDICT),
    command("evaluate model.bagwood table.csv", PREDICT),
    command("inspect model.bagwood", PREDICT),
    command(CAUSAL, FIT, CAUSAL),
    command(f"{CAUSAL} --report report.html", FIT, CAUSAL),
    command("predict causal.bagwood trial.csv", PREDICT, CAUSAL),
    command("predict causal.bagwood trial.csv --interval 0.9 --explain 2", PREDICT, CAUSAL),
]
