"""What a fitted model is: the output of `bagwood inspect`, and of `train`."""

from pathlib import Path
from typing import Any

from sklearn.base import is_classifier

import bagwood

from ..estimators.base import fitted_of
from ..tables.messages import count, listing
from .kinds import find_kind
from .predictor import Predictor
from .terminal import METRIC_NAMES, always, say, show_json, show_table

MAX_SHOWN = 10


def run(path: Path, as_json: bool) -> None:
    summary: dict[str, Any] = describe(bagwood.load(path)) | {"bytes": path.stat().st_size}
    if as_json:
        show_json(summary)
        return
    show(summary)
    for warning in summary.get("warnings", ()):
        say(f"\nWarning: {warning}")
    say("\nParameters that differ from the defaults", "bold")
    show_table(("", ""), summary["parameters"].items(), "ll")
    say(f"\nThe file takes {count(summary['bytes'], 'byte')}.")


def describe(model: Any) -> dict[str, Any]:
    """The facts of a model. One fitted in Python lacks those that `train` records."""
    summary: dict[str, Any] = {
        "model": type(model).__name__,
        "n_estimators": len(fitted_of(model).members),
        "task": fitted_of(model).task.name,
        "columns": dict(
            zip(Predictor.of(model).columns, fitted_of(model).schema.kinds, strict=True)
        ),
        "oob_score": getattr(model, "oob_score_", None),
        "parameters": _changed_parameters(model),
    }
    if is_classifier(model):
        classes = model.classes_
        several = isinstance(classes, list)
        summary["classes"] = [c.tolist() for c in classes] if several else classes.tolist()
    tuned = [name for name, value in summary["parameters"].items() if _is_word(value, "oob")]
    summary["tuned"] = {n: getattr(model, f"{n}_") for n in tuned if hasattr(model, f"{n}_")}
    return summary | fitted_of(model).notes.get("training", {})


def _is_word(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _changed_parameters(model: Any) -> dict[str, Any]:
    defaults = type(model)().get_params()
    values = model.get_params(deep=False)
    return {name: value for name, value in values.items() if repr(value) != repr(defaults[name])}


def show(summary: dict[str, Any]) -> None:
    """Print a summary for people."""
    say(f"{summary['model']} of {count(summary['n_estimators'], 'tree')}", "bold")
    show_table(("", ""), _overview(summary), "ll")
    if "metric" in summary:
        (kind.show if (kind := find_kind(summary["task"])) else _show_score)(summary)
    elif summary["oob_score"] is not None:
        say(f"\nOut-of-bag score: {summary['oob_score']:.3f}")
    if importance := summary.get("importance", [])[:MAX_SHOWN]:
        say("\nMost important columns, by the fall in score when one is shuffled", "bold")
        rows = [(c["name"], f"{c['mean']:.3f} ± {c['std_error']:.3f}") for c in importance]
        show_table(("", ""), rows, "lr")


def _overview(summary: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [("Task", summary["task"])]
    if "target" in summary:
        unlabelled = summary["unlabelled_rows"]
        dropped = f" ({unlabelled:,} more had no target)" if unlabelled else ""
        labels = summary.get("labels", {"target": summary["target"]})
        rows += [(role.capitalize(), name) for role, name in labels.items()]
        rows.append(("Rows", f"{summary['rows']:,}{dropped}"))
    if "classes" in summary:
        rows.append(("Classes", listing(summary["classes"], 12)))
    headings = {"number": "Numbers", "category": "Categories", "date": "Dates"}
    for kind, heading in (headings | {"duration": "Durations"}).items():
        if names := [name for name, found in summary["columns"].items() if found == kind]:
            more = f" and {len(names) - 60:,} more (--json lists all)" if len(names) > 60 else ""
            rows.append((heading, ", ".join(names[:60]) + more))
    if left_out := summary.get("left_out"):
        rows.append(("Left out", ", ".join(f"{name} ({why})" for name, why in left_out.items())))
    if tuned := summary["tuned"]:
        rows.append(("Tuned", ", ".join(f"{name}={value}" for name, value in tuned.items())))
    return rows


def _show_score(summary: dict[str, Any]) -> None:
    out_of_bag = summary["cv_score"] is None
    score, answer = summary["oob_score" if out_of_bag else "cv_score"], summary["baseline_answer"]
    metric, how = METRIC_NAMES[summary["metric"]], "out of bag" if out_of_bag else "cross-validated"
    if summary.get("time"):  # the score to go by comes first
        _show_other_score(summary, "future")
    unseen = f"values of {summary['group']!r}" if summary.get("group") else "rows"
    say(f"\n{metric} on {unseen} that the trees had not seen", "bold")
    rows = [
        (f"{score:.3f}", f"this model, {how}"),
        (f"{summary['baseline_score']:.3f}", always(answer, summary["task"] == "classification")),
    ]
    show_table(("", ""), rows, "rl")
    if not summary.get("time"):
        _show_other_score(summary, "future")
    _show_other_score(summary, "test")


def _show_other_score(summary: dict[str, Any], key: str) -> None:
    if summary.get(f"{key}_score") is None:
        return
    rows = count(summary[f"{key}_rows"], "row")
    where, who = f"the {rows} of the test file", "this model"
    if key == "future":
        where = f"the latest {rows} by {summary['future_column']!r}"
        who = "such a model, fitted on the earlier rows"
    say(f"\n{METRIC_NAMES[summary['metric']]} on {where}", "bold")
    scores = [(summary[f"{key}_score"], who), (summary[f"{key}_baseline_score"], "baseline")]
    show_table(("", ""), [(f"{score:.3f}", label) for score, label in scores], "rl")
