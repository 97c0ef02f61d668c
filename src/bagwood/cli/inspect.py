"""`bagwood inspect`: what a saved model is. `train` prints the same."""

from pathlib import Path

from sklearn.base import BaseEstimator, is_classifier

import bagwood

from ..assessment.predictor import Facts, Predictor
from ..estimators.base import Model
from ..estimators.imputer import ForestImputer
from ..estimators.standalone import learnt_by
from ..model.imputation import Imputation
from ..tables.features import header_names
from ..tables.messages import count, listing
from .kinds import find_kind
from .terminal import say, show_figures, show_json, show_table

MOST_IMPORTANT, MOST_NAMES = 10, 60
HEADINGS = {"number": "Numbers", "category": "Categories", "date": "Dates", "duration": "Durations"}
HEADINGS["text"] = "Free text"


def run(path: Path, as_json: bool) -> None:
    estimator = bagwood.load(path)
    if isinstance(estimator, ForestImputer):
        facts = _describe_imputer(estimator, learnt_by(estimator))
    else:
        facts = describe(estimator)
    facts["bytes"] = path.stat().st_size
    if as_json:
        show_json(facts)
        return
    show_model(estimator, facts)
    for warning in facts.get("warnings", ()):
        say(f"\nWarning: {warning}")
    if facts["parameters"]:
        say("\nParameters that differ from the defaults", "bold")
        show_table(("", ""), facts["parameters"].items(), "ll")
    say(f"\nThe file takes {count(facts['bytes'], 'byte')}.")


def describe(estimator: Model) -> Facts:
    """A model that was fitted in Python lacks the facts that `train` records."""
    model = Predictor.of(estimator)
    parameters = _changed_parameters(estimator)
    tuned = [name for name, value in parameters.items() if repr(value) == "'oob'"]
    facts: Facts = {
        "model": model.name,
        "n_estimators": len(model.fitted.members),
        "task": model.task.name,
        "columns": dict(zip(model.columns, model.fitted.schema.kinds, strict=True)),
        "oob_score": getattr(estimator, "oob_score_", None),
        "parameters": parameters,
        "tuned": {x: getattr(estimator, f"{x}_") for x in tuned if hasattr(estimator, f"{x}_")},
    }
    if model.fitted.threshold is not None:
        facts["threshold"] = model.fitted.threshold
    if is_classifier(estimator):
        several = model.task.count > 1
        facts["classes"] = [x.tolist() for x in estimator.classes_] if several else model.classes
    return facts | model.training


def show_model(estimator: Model, facts: Facts) -> None:
    _show_overview(facts)
    if "metric" in facts:
        model = Predictor.of(estimator)
        find_kind(facts["task"]).show_training(model, facts)
    elif "oob_error" in facts:
        errors = [(error, name) for name, error in facts["oob_error"].items()]
        show_figures("\nThe error of the guesses for each column, out of bag", errors)
    elif facts["oob_score"] is not None:
        say(f"\nOut-of-bag score: {facts['oob_score']:.3f}")
    if importance := facts.get("importance", [])[:MOST_IMPORTANT]:
        title = model.judged_by(facts.get("importance_metric") or facts["metric"]).metric.title
        say(f"\nMost important columns, by the fall in {title} when one is shuffled", "bold")
        rows = [
            (x["name"], f"{x['mean']:z.3f} ± {x['std_error']:.3f}", _doubt(x, facts))
            for x in importance
        ]
        show_table(("", "", ""), rows, "lrl")


def _doubt(importance: Facts, facts: Facts) -> str:
    """By the rule of the report's grey bars."""
    is_clear = importance.get("p_value", 0) * len(facts["columns"]) < 0.05
    return "" if is_clear and importance["mean"] > 0 else "could be chance"


def _describe_imputer(imputer: ForestImputer, imputation: Imputation) -> Facts:
    names = header_names(imputation.schema)
    return {
        "model": type(imputer).__name__,
        "n_estimators": sum(map(len, imputation.forests.values())),
        "task": "imputation",
        "columns": dict(zip(names, imputation.schema.kinds, strict=True)),
        "oob_error": {names[j]: float(imputation.errors[j]) for j in sorted(imputation.forests)},
        "parameters": _changed_parameters(imputer),
    }


def _changed_parameters(estimator: BaseEstimator) -> Facts:
    defaults = type(estimator)().get_params()
    values = estimator.get_params(deep=False)
    return {name: value for name, value in values.items() if repr(value) != repr(defaults[name])}


def _show_overview(facts: Facts) -> None:
    rows = [("Task", facts["task"])]
    if "target" in facts:
        labels = facts.get("labels", {"target": facts["target"]})
        rows += [(role.capitalize(), name) for role, name in labels.items()]
        unlabelled = facts["unlabelled_rows"]
        dropped = f" ({unlabelled:,} more had no target)" if unlabelled else ""
        rows.append(("Rows", f"{facts['rows']:,}{dropped}"))
    if "classes" in facts:
        rows.append(("Classes", listing(facts["classes"], 12)))
        if "threshold" in facts:
            rows.append(("Threshold", f"{facts['threshold']:.3g} for {facts['classes'][1]!r}"))
    for kind, heading in HEADINGS.items():
        if names := [name for name, found in facts["columns"].items() if found == kind]:
            rest = len(names) - MOST_NAMES
            more = f" and {rest:,} more (--json lists all)" if rest > 0 else ""
            rows.append((heading, ", ".join(names[:MOST_NAMES]) + more))
    if left_out := facts.get("left_out"):
        rows.append(("Left out", ", ".join(f"{name} ({why})" for name, why in left_out.items())))
    if tuned := facts.get("tuned"):
        rows.append(("Tuned", ", ".join(f"{name}={value}" for name, value in tuned.items())))
    say(f"{facts['model']} of {count(facts['n_estimators'], 'tree')}", "bold")
    show_table(("", ""), rows, "ll")
