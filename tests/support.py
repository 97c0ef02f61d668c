"""Small data sets and models that many tests share."""

import subprocess
import sys
import textwrap

import numpy as np

import bagwood
from bagwood.estimators.base import fitted_of

FORESTS = ["RandomForestClassifier", "RandomForestRegressor"]
FORESTS += ["ExtraTreesClassifier", "ExtraTreesRegressor"]
BAGGING = ["BaggingClassifier", "BaggingRegressor"]
BOOSTING = ["AdaBoostClassifier", "AdaBoostRegressor"]
TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]
ALL = TREES + FORESTS + BAGGING + BOOSTING


def make(name, **params):
    """A small, seeded estimator."""
    size = {} if name in TREES else {"n_estimators": 10}
    return getattr(bagwood, name)(**{"random_state": 0, **size, **params})


def sample(name="Regressor", n=150, classes=3, columns=4, seed=0):
    """Normal columns, and a noisy target that suits the estimator."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, columns))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n) / 2
    return X, y.argsort().argsort() * classes // n if name.endswith("Classifier") else y


def reviews(n, seed=0, chinese=False):
    """Texts of twelve made-up words, and the sum of their words' moods."""
    rng = np.random.default_rng(0)
    letters = [chr(0x4E00 + k) for k in range(60)] if chinese else list("abcdefghiklmnoprstu")
    words = np.array(list(map("".join, rng.choice(letters, (200, 2 if chinese else 6)))))
    moods = rng.normal(size=200) * (np.arange(200) < 30)
    drawn = (200 * np.random.default_rng([1, seed]).random((n, 12)) ** 2).astype(int)
    mood = moods[drawn].sum(axis=1)
    return list(map(("" if chinese else " ").join, words[drawn])), (mood - mood.mean()) / mood.std()


def answers(model, X):
    """The most detailed predictions that the model gives."""
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def oob_chances(model):
    """Each row's chance of being left out of a bag that is drawn by weight, or else 1."""
    bags = fitted_of(model).parts["bagging"].bags
    return 1 / bags.oob_weights(np.ones(bags.n_rows))


def run_python(code, **options):
    """The output of a script in a new interpreter, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
