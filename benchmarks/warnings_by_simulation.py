"""Count the false alarms and misses of each warning, on tables whose truth is known.

Run it from the repository's root: python -m benchmarks.warnings_by_simulation
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

import bagwood

from . import markdown

# Some words of each warning.
WORDS = {
    "The future is worse": "on future rows",
    "Predictions run high or low": " run ",
    "An identifier holds subjects": "seems to name",
    "A repeated column carries the score": "carry the score",
    "A column gives the target away": "gives the target away",
}
FUTURE, BIAS, SUBJECTS, GROUPS, LEAK = WORDS
# For each kind of table, the warnings that it must get, and those that would be true too.
CASES: dict[str, tuple[set[str], set[str]]] = {
    **dict.fromkeys(("noise", "steady", "skewed", "births", "rare"), (set(), set())),
    "trend": ({BIAS}, {FUTURE}),
    "rising rate": ({BIAS}, {FUTURE}),
    "walk": ({FUTURE}, {BIAS}),
    "new rule": ({FUTURE}, set()),
    "subjects": ({SUBJECTS}, set()),
    "patients": ({GROUPS}, set()),
    "leak": ({LEAK}, set()),
}


def simulate(case: str, classify: bool, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Shuffled rows. All have an identifier such as 17_3, and most a date, which mean nothing
    unless the case says so."""
    rng = np.random.default_rng(seed)
    n = 2000 if case in ("rare", "rising rate") else 600
    X = pd.DataFrame(rng.normal(size=(n, 4))).add_prefix("x")
    time, subject = np.arange(n) / n, np.arange(n) // 10
    X["code"] = [f"{k // 10}_{k % 10}" for k in range(n)]
    X["day"] = np.datetime64("2020-01-01") + np.arange(n)
    signal, noise = X.x0 + X.x1, rng.normal(size=n)
    if case == "noise":
        signal *= 0
    elif case == "births":
        X["day"] = np.datetime64("1940-01-01") + (days := rng.integers(60 * 365, size=n))
        signal += 2 * (days - days.mean()) / days.std()
    elif case == "trend":
        signal += 8 * (time - 0.5)
    elif case == "walk":
        signal = pd.Series(rng.normal(size=n).cumsum())
    elif case == "new rule":
        signal *= np.where(time < 0.8, 2, -2)
    elif case in ("subjects", "patients"):
        traits = rng.normal(size=(n // 10, 4))[subject]
        X[["x0", "x1", "x2"]] = traits[:, 1:] + rng.normal(0, 0.1, (n, 3))
        signal = pd.Series(3 * traits[:, 0])
        X = X.drop(columns="day")
        X = X.assign(code=None, patient=subject) if case == "patients" else X
    y = signal + noise
    if case in ("rare", "rising rate"):
        odds = np.exp(X.x0 - 4 + 1.5 * (time > 0.8) * (case != "rare"))
        y = pd.Series(rng.random(n) < odds / (1 + odds))
    elif classify:
        y = y > y.median()
    elif case == "skewed":
        y = np.exp(y / 1.5)
    if case == "leak":
        X["x3"] = y + rng.normal(0, 0.1, n)
    order = rng.permutation(n)
    return X.iloc[order], y.iloc[order]


def tasks_of(case: str) -> tuple[bool, ...]:
    if case in ("rare", "rising rate"):
        return (True,)
    return (False,) if case in ("skewed", "walk", "trend") else (False, True)


def is_biased_later(model: object, X: pd.DataFrame, y: pd.Series) -> bool:
    """Though nothing changes, a model's last rows may truly sway it on new rows of later days."""
    later = X.assign(day=X.day + pd.Timedelta(days=30_000))
    return any(WORDS[BIAS] in x for x in bagwood.evaluate(model, later, y).warnings)


def trials(repeats: int) -> Iterator[tuple[str, set[str], set[str], list[str]]]:
    """Each case, the warnings that it must and may get, and the sentences that it got."""
    for case, (must, may) in CASES.items():
        for classify in tasks_of(case):
            kind = bagwood.RandomForestClassifier if classify else bagwood.RandomForestRegressor
            for seed in range(repeats):
                X, y = simulate(case, classify, seed)
                model = kind(50, n_jobs=1, random_state=seed).fit(X.drop(columns="code"), y)
                said = bagwood.assess(model, X, y).warnings
                X, y = simulate(case, classify, repeats + seed)
                is_swayed = not must and "day" in X and is_biased_later(model, X, y)
                yield case, must, may | {BIAS} if is_swayed else may, said
                if not must:
                    yield f"{case}, new rows", must, may, bagwood.evaluate(model, X, y).warnings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    warnings.simplefilter("ignore")
    chances, errors, places = (
        Counter[tuple[str, bool]](),
        Counter[tuple[str, bool]](),
        Counter[str](),
    )
    for case, must, may, said in trials(parser.parse_args().repeats):
        for name in [BIAS] if "new rows" in case else WORDS:
            if name not in may:
                is_due = name in must
                is_wrong = is_due != any(WORDS[name] in sentence for sentence in said)
                chances[name, is_due] += 1
                errors[name, is_due] += is_wrong
                places[f"{name} ({case})"] += is_wrong
    rows = [
        [name, *(f"{errors[name, x]} of {chances[name, x]}" for x in (False, True))]
        for name in WORDS
    ]
    print(markdown.table(["Warning", "False alarms", "Misses"], rows))
    print(*(f"{count} wrong: {place}" for place, count in (+places).items()), sep="\n")


if __name__ == "__main__":
    main()
