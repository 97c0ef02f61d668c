"""Classifiers and regressors."""

import numpy as np
import polars as pl

from ...assessment.predictor import Facts, Predictor
from ...data.arrays import Indices, Matrix
from ...tables.messages import Note, count
from ...tables.ranges import write_float
from ...tables.values.categories import KnownCategories
from ..terminal import say, show_figures
from .kind import ModelKind, PredictFlags

HOW = {
    "future_score": "on the latest rows",
    "group_score": "on new subjects",
    "oob_score": "out of bag",
    "cv_score": "cross-validated",
}
# The rows of each further score, and whose it is.
TRIALS = {
    "future": ("the latest {rows} by {column!r}", "such a model, fitted on the earlier rows"),
    "group": ("new subjects in {column!r}", "such a model, with each subject held out whole"),
    "test": ("the {rows} of the test file", "this model"),
}


class PlainKind(ModelKind):
    title = "a classifier or a regressor"
    roles = ("target",)
    flags = (
        *("target", "task", "time", "group", "trees auto", "metric", "miss_cost"),
        *("probabilities", "interval", "threshold", "positive"),
    )

    def show_training(self, model: Predictor, facts: Facts) -> None:
        """The score to expect comes first."""
        facts = _by_leading_metric(facts)
        key = "oob_score" if facts["cv_score"] is None else "cv_score"
        unseen = f"values of {facts['group']!r}" if facts.get("group") else "rows"
        own = [(facts[key], f"this model, {HOW[key]}"), _baseline(model, facts)]
        tables = {key: (f"{unseen} that the trees had not seen", own)}
        for trial, (where, what) in TRIALS.items():
            if (score := facts.get(f"{trial}_score")) is not None:
                rows, column = count(facts[f"{trial}_rows"], "row"), facts.get(f"{trial}_column")
                scores = [(score, what), (facts[f"{trial}_baseline_score"], "baseline")]
                tables[f"{trial}_score"] = where.format(rows=rows, column=column), scores
        lead = facts.get("key", "future_score" if facts.get("time") else key)
        for name in sorted(tables, key=lambda name: name != lead):
            where, scores = tables[name]
            show_figures(f"\n{_heading(model, facts)} on {where}", scores, "z.3f")
            if name == facts.get("decision", {}).get("key", lead):
                _show_decisions(model, facts)

    def show_evaluation(self, model: Predictor, facts: Facts, where: str) -> None:
        facts, training = _by_leading_metric(facts), _by_leading_metric(model.training)
        if training.get("metric") != facts["metric"]:
            training = model.training
        scores = [(facts["score"], "this model"), _baseline(model, facts)]
        for key, how in HOW.items():
            if training.get("metric") == facts["metric"] and training.get(key) is not None:
                scores.append((training[key], f"in training, {how}"))
        show_figures(f"{_heading(model, facts)} on {where}", scores, "z.3f")
        _show_decisions(model, facts)
        lines = []
        if (error := facts["mean_absolute_error"]) is not None:
            lines.append(f"The predictions are off by {error:.4g} on average.")
        if (coverage := facts["interval_coverage"]) is not None:
            what = "sets of classes" if model.classes else "intervals"
            lines.append(f"The 90% {what} hold the truth in {coverage:.0%} of rows.")
        if lines:
            say("\n" + "\n".join(lines))

    def check_predict_flags(self, model: Predictor, flags: PredictFlags, note: Note) -> None:
        if flags.probabilities and not model.classes:
            raise ValueError("--probabilities needs a classifier. For a range, use --interval 0.9.")
        if flags.interval is not None and not model.is_calibrated:
            raise ValueError(
                "--interval needs a random forest or extra trees with uncertainty=True, as "
                "bagwood train makes them by default, or --model auto."
            )
        for flag, value in (("--threshold", flags.threshold), ("--positive", flags.positive)):
            if value is not None and len(model.classes) != 2:
                has = f"has {len(model.classes)}" if model.classes else "predicts a quantity"
                raise ValueError(f"{flag} needs a model of two classes, and this one {has}.")
        label = "the predicted class"
        if len(model.classes) == 2:
            label = repr(model.classes[_positive(model, flags)])
        if flags.threshold is not None and flags.positive is None:
            note(f"--threshold is for the probability of {label} (--positive picks the other).")
        if flags.explain:
            meaning = f"speaks for {label}" if model.classes else "raises the prediction"
            note(f"An effect above 0 {meaning}.{model.scale_of_effects}")

    def predict(self, model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
        if model.classes:
            return _predict_classes(model, rows, flags)
        columns = {"prediction": pl.Series(model.scores(rows)[:, 0])}
        if flags.interval is not None:
            lower, upper = model.intervals(rows, flags.interval).T
            columns |= {"lower": pl.Series(lower), "upper": pl.Series(upper)}
        return columns

    def explained_classes(
        self, model: Predictor, prediction: pl.Series, flags: PredictFlags
    ) -> Indices | None:
        if len(model.classes) == 2:
            return np.full(len(prediction), _positive(model, flags))
        return model.encode(prediction)[:, 0].astype(np.intp) if model.classes else None


KIND = PlainKind()


def _by_leading_metric(facts: Facts) -> Facts:
    """An older model's record has just the task's own metric."""
    return {**facts, **facts.get("headline", {})}


def _heading(model: Predictor, facts: Facts) -> str:
    return model.judged_by(facts["metric"]).metric.heading


def _baseline(model: Predictor, facts: Facts) -> tuple[float, str]:
    answer = facts["baseline_answer"]
    words = repr(answer) if model.classes else f"the mean, {write_float(answer, 'number', 4)}"
    is_ranking = facts["metric"] in ("roc_auc", "roc_auc_ovr", "average_precision")
    return facts["baseline_score"], "baseline: " + (
        "no ranking" if is_ranking else f"always {words}"
    )


def _show_decisions(model: Predictor, facts: Facts) -> None:
    """What acting on the probabilities comes to, where a ranking leads or a cost was given."""
    if found := facts.get("decision"):
        say(
            f"  With a miss of {found['positive']!r} worth {found['miss_cost']:g} false alarms, "
            f"the best threshold for {found['threshold_class']!r} is {found['threshold']:.3g}.\n"
            f"  It flags {found['flagged']:.1%} of the rows, and finds {found['recall']:.0%}. A "
            f"row costs {found['cost']:.3g}, against {found['cost_at_half']:.3g} at 0.5."
        )
    elif facts["metric"] == "roc_auc":
        scores, hint = facts["scores"], " --miss-cost N chooses a threshold by cost."
        say(
            f"  Its answers have a recall of {scores['recall']:.0%} and an accuracy of "
            f"{scores['accuracy']:.1%}.{hint if model.fitted.threshold is None else ''}"
        )


def _positive(model: Predictor, flags: PredictFlags) -> int:
    """Which of two classes the threshold and the effects are for."""
    if flags.positive is None:
        return 1
    names = pl.Series(model.classes).cast(pl.String).to_list()
    label = KnownCategories(names, match_case=False).respell(pl.Series([flags.positive]))[0]
    if label not in names:
        raise ValueError(f"--positive takes {names[0]!r} or {names[1]!r}, not {label!r}.")
    return names.index(label)


def _predict_classes(model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
    labels = pl.Series(model.classes)
    names = labels.cast(pl.String)
    shares = model.scores(rows)
    chosen = model.task.choose(shares)[:, 0].astype(np.intp)
    has_own = model.fitted.threshold is not None
    if flags.threshold is not None or (flags.positive is not None and not has_own):
        positive = _positive(model, flags)
        reached = shares[:, positive] >= (0.5 if flags.threshold is None else flags.threshold)
        chosen = np.where(reached, positive, 1 - positive)
    columns = {"prediction": labels.gather(chosen)}
    if flags.probabilities:
        for name, share in zip(names, shares.T, strict=True):
            columns[f"probability_{name}"] = pl.Series(share)
    if flags.interval is not None:
        sets = model.sets(rows, flags.interval)
        sets[np.arange(len(chosen)), chosen] = True
        distinct, which = np.unique(sets, axis=0, return_inverse=True)
        words = [" | ".join(names.filter(members)) for members in distinct]
        columns["prediction_set"] = pl.Series(words).gather(which.ravel())
    return columns
