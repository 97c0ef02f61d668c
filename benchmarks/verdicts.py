"""Count how often each conclusion of the report is wrong, where the truth is known.

Run it from the repository's root: python -m benchmarks.verdicts [FOLDER ...]
"""

import argparse
import io
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import clone

import bagwood
from bagwood.analysis.compare import make_model
from bagwood.report import segments, verdicts
from bagwood.report.findings import Confusions
from bagwood.report.reliability import CalibrationCheck
from bagwood.report.trials import WORTHWHILE, Trial, advise

from . import data, markdown

KINDS = {  # and the training rows of each
    "noise": 300,
    "rare noise": 1000,
    "two classes": 1000,
    "rare signal": 4000,
    "many classes": 1000,
    "quantity": 500,
    "drift": 500,
    "groups": 600,
    "leak": 500,
}
NEW_ROWS, MOST_ROWS = 10_000, 1_500
SHAPES = {"x0": "rises", "x1": "falls", "x2": "mixed"}
ADVICE = {"trees": "More trees", "leaves": "Larger leaves", "auto": "AutoForest"}


class Claim(NamedTuple):
    sentence: str
    is_said: bool
    is_true: bool | None  # None where the truth is too near the line to call


@dataclass
class Case:
    X: pd.DataFrame
    y: np.ndarray
    n_training: int  # the other rows give the truth
    model: Any
    noise: list[str]
    shapes: dict[str, str] = field(default_factory=dict)
    leaks: bool = False


def simulated(kind: str, seed: int) -> Case:
    rng, n = np.random.default_rng([seed, list(KINDS).index(kind)]), KINDS[kind]
    size = n + NEW_ROWS
    X = pd.DataFrame(rng.normal(size=(size, 6))).add_prefix("x")
    signal = (X.x0 - 0.7 * X.x1 + X.x2.abs() - 0.8).to_numpy()
    draw, error = rng.random(size), rng.normal(size=size)
    noise, shapes = ["x3", "x4", "x5"], SHAPES
    if "noise" in kind:
        y = draw < 0.02 if kind == "rare noise" else error if seed % 2 else draw < 0.5
        noise, shapes = list(X), {}
    elif kind in ("two classes", "rare signal"):
        y = draw < expit(signal - 4.5 * (kind == "rare signal"))
    elif kind == "many classes":
        chances = softmax(2 * np.column_stack([X.x0, X.x1, -X.x0, -X.x1]), axis=1)
        y, noise, shapes = (draw[:, None] > chances.cumsum(axis=1)).sum(axis=1), ["x2", *noise], {}
    elif kind == "drift":
        days = np.append(np.arange(n), rng.integers(n, n * 5 // 4, NEW_ROWS))
        X["day"] = np.datetime64("2020-01-01", "us") + days.astype("m8[D]")
        y, shapes = signal + error + 0.3 * rng.normal(size=2 * n).cumsum()[days], {}
    elif kind == "groups":
        subject = np.arange(size) // 10
        X[["x3", "x4", "x5"]] = rng.normal(size=(size, 3))[subject]
        X["patient"] = [f"p{k}" for k in subject]
        y, noise, shapes = signal + error + 2 * rng.normal(size=size)[subject], [], {}
    else:
        y = signal + error
    if kind == "leak":
        X["refund"], shapes = y + 0.05 * rng.normal(size=size), {}
    model = make_model("random-forest", y.dtype != float, random_state=seed, n_jobs=1)
    if kind in ("two classes", "rare signal") and seed % 2:  # so that some probabilities hold
        model.set_params(min_samples_leaf=10, max_features=3)
    if kind == "rare signal" and seed % 4 == 3:  # and some run high
        model.set_params(class_weight="balanced")
    return Case(X, y, n, model, noise, shapes, kind == "leak")


def public(path: Path) -> Case:
    """A table with shuffled copies of two of its columns, which are known to be noise."""
    frame = pd.read_parquet(path)
    labelled: Any = io.BytesIO(frame[frame.iloc[:, -1].notna()].to_parquet())
    table = data.read(labelled)[: MOST_ROWS + NEW_ROWS]
    X, rng = table.X.copy(), np.random.default_rng(0)
    for k in range(2):
        X[f"noise {k}"] = X.iloc[rng.permutation(len(X)), k].to_numpy()
    model = make_model("random-forest", table.n_classes > 0, random_state=0, n_jobs=1)
    return Case(X, table.y, min(len(X) // 2, MOST_ROWS), model, ["noise 0", "noise 1"])


def beyond(value: float, false_below: float, true_from: float) -> bool | None:
    return True if value >= true_from else False if value < false_below else None


def judge(case: Case) -> Iterator[Claim]:
    n = case.n_training
    X, y, new = case.X[:n], case.y[:n], (case.X[n:], case.y[n:])
    model = case.model.fit(X, y)
    found = bagwood.assess(model, X, y)._found
    later = bagwood.evaluate(model, *new, metric=found.metric.name)._found
    held_out, truth = found.headline.held_out, later.headline.held_out
    reliability = CalibrationCheck.of(held_out) if found.model.classes else None

    skill = (later.score - found_baseline(later, y)) / (1 - found_baseline(later, y))
    is_useful = beyond(skill, 0.02, 0.1)
    yield Claim("It beats a blind guess", verdicts.beats_guess(held_out), is_useful)
    yield Claim(
        "It is nearly perfect", verdicts.is_nearly_perfect(held_out), beyond(skill, 0.98, 0.995)
    )
    fall = (found.score - later.score - 2 * held_out.std_error) / found.model.metric.large_gap
    holds = False if case.leaks else beyond(-fall, -1, 0)
    yield Claim("Expect about the same on new rows", not found.warnings, holds)
    is_fine = False if False in (is_useful, holds) else is_useful and holds
    if reliability:
        real = CalibrationCheck.of(truth)
        yield from calibration_claims(reliability, real)
        yield from class_claims(Confusions(held_out), Confusions(truth))
        if len(found.model.classes) == 2 and real.overall.is_off:
            is_fine = False
    yield Claim("The verdict is green", verdicts.is_green(found, reliability), is_fine)

    clear = verdicts.clear_columns(found)
    for name in [*case.noise, *case.shapes]:
        yield Claim("This column clearly matters", name in clear, name in case.shapes)
    for effect in segments.effects(found) if case.shapes else ():
        direction: str = effect.direction
        if effect.label is False:  # the rarer class is drawn, and it may be the first
            direction = {"rises": "falls", "falls": "rises"}.get(direction, direction)
        for shape in SHAPES.values() if effect.title in case.shapes else ():
            sentence = "It goes up and down" if shape == "mixed" else "It rises, or it falls"
            yield Claim(sentence, direction == shape, case.shapes[effect.title] == shape)
        yield Claim("It hardly changes", effect.direction == "flat", effect.title in case.noise)

    advice = advise(found)
    for trial in advice.trials.values() if advice else ():
        gain = true_gain(trial, model, (X, y), new, later)
        helps = beyond(gain, WORTHWHILE / 2, 1.5 * WORTHWHILE)
        yield Claim(f"{ADVICE[trial.change]} would help", trial.verdict == "helps", helps)
        hardly = None if helps is None else not helps
        yield Claim("A change would hardly help", trial.verdict == "hardly", hardly)


def found_baseline(later: Any, y: np.ndarray) -> float:
    """What the training rows' mean, or their commonest class, scores on the new ones."""
    rows = later.headline.held_out
    metric, targets = later.model.metric, later.model.task.encode(y[:, None])
    return float(metric.baseline(metric.guess(targets, None), rows.targets, None))


def calibration_claims(said: CalibrationCheck, real: CalibrationCheck) -> Iterator[Claim]:
    worst = max(band.gap / band.tolerance for band in real.bands)
    is_off = real.verdict in ("high", "low", "off") and worst > 1.5
    off = True if is_off else False if worst < 1 else None
    yield Claim("The probabilities hold", said.verdict == "hold", None if off is None else not off)
    yield Claim("They are off somewhere", said.verdict in ("high", "low", "off"), off)
    shift = real.overall.gap / real.overall.tolerance
    yield Claim("They run high or low as a whole", said.overall.is_off, beyond(shift, 0.7, 1.5))


def class_claims(said: Confusions, real: Confusions) -> Iterator[Claim]:
    for label, found, counts in zip(
        real.labels[: real.n_named], real.found, real.counts, strict=False
    ):
        if label in said.labels and counts.sum() >= 20:
            is_missed = beyond(1 - found, 0.4, 0.6)
            yield Claim("It misses most rows of a class", label in said.missed, is_missed)


def true_gain(trial: Trial, model: Any, old: Any, new: Any, later: Any) -> float:
    """The share of the way to a perfect score that the change gains, with all the training rows."""
    if trial.change == "auto":
        model = make_model("auto", bool(later.model.classes), random_state=0, n_jobs=1)
    changed = clone(model).set_params(**trial.parameters).fit(*old)
    score = bagwood.evaluate(changed, *new, metric=later.metric.name).score
    return float((score - later.score) / max(1 - later.score, 1e-9))


def other_pages(seed: int) -> Iterator[Claim]:
    """The survival page and that of `compare`, on noise and on signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 4))
    for strength in (0, 1):
        y = np.empty(200, [("event", bool), ("time", float)])
        y["event"], y["time"] = rng.random(200) < 0.5, rng.exponential(np.exp(strength * X[:, 0]))
        model = bagwood.RandomSurvivalForest(30, random_state=seed, n_jobs=1).fit(X, y)
        held_out = bagwood.assess(model, X, y)._found.headline.held_out
        is_said = verdicts.beats_guess(held_out, int(y["event"].sum()))
        yield Claim("Survival: it beats a blind guess", is_said, bool(strength))

        labels = 2 * strength * X[:, 0] + rng.normal(size=200) > 0
        twins = {k: bagwood.RandomForestClassifier(20, random_state=k, n_jobs=1) for k in (0, 1)}
        stump = bagwood.ExtraTreesClassifier(1, max_depth=1, max_features=1, random_state=seed)
        results = bagwood.compare(X, labels, twins | {"stump": stump}, cv=5)
        baseline = max(labels.mean(), 1 - labels.mean())
        is_said = verdicts.leads(results.best.scores - baseline, 5)
        yield Claim("Compare: the best beats a blind guess", is_said, bool(strength))
        close = list(verdicts.close_to_best(results, 5))
        for other in (x for x in results if x is not results.best):
            is_behind = bool(strength) and other.name == "stump"
            yield Claim("Compare: another is clearly behind", other not in close, is_behind)


def simulations(n_seeds: int) -> Iterator[Claim]:
    for seed in range(n_seeds):
        for kind in KINDS:
            yield from judge(simulated(kind, seed))
        yield from other_pages(seed)


def table(sources: dict[str, Iterable[Claim]]) -> str:
    counts = {name: Counter(claims) for name, claims in sources.items()}

    def cell(own: Counter[Claim], sentence: str, is_true: bool) -> str:
        wrong, right = (own[Claim(sentence, said, is_true)] for said in (not is_true, is_true))
        return f"{wrong / (wrong + right):.0%} of {wrong + right}" if wrong + right else "–"

    sentences = dict.fromkeys(claim.sentence for own in counts.values() for claim in own)
    header = [f"{name}: {fault}" for name in counts for fault in ("false alarms", "misses")]
    rows = [
        [sentence, *(cell(own, sentence, x) for own in counts.values() for x in (False, True))]
        for sentence in sentences
    ]
    return markdown.table(["The report says", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of Parquet files")
    parser.add_argument("--seeds", type=int, default=12)
    given = parser.parse_args()
    paths = sorted(path for folder in given.folders for path in folder.glob("**/*.parquet"))
    tables = (claim for path in paths for claim in judge(public(path)))
    with warnings.catch_warnings(action="ignore"):
        print(table({"Simulated": simulations(given.seeds), "Public": tables}))


if __name__ == "__main__":
    main()
