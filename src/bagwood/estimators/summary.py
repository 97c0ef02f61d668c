"""A fitted model in a few lines, for a notebook."""

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from ..checks import State
from ..data.columns import Kind
from ..engine.trees import Trees
from ..model.fitted import Fitted

SHOWN_NAMES, LONGEST_NAME = 6, 30
# What `bagwood train` records. The later rows come first, since they say most about the future.
_RECORDED = {
    "future_score": "On later rows",
    "group_score": "On new groups",
    "oob_score": "Out of bag",
    "cv_score": "Cross-validated",
}


def summarise(fitted: Fitted, attributes: State) -> Iterator[tuple[str, str]]:
    """Headings and their text."""
    schema, task, members = fitted.schema, fitted.task, fitted.members
    if len(task.classes) == 1:
        yield f"Classes ({task.width:,})", _listed(task.score_names)
    elif task.count > 1:
        yield "Outputs", f"{task.count:,}"
    if fitted.threshold is not None:
        second = _listed(task.score_names[1:])
        yield "Threshold", f"{second} from a probability of {fitted.threshold:.4g}"
    names = schema.column_names
    for kind in get_args(Kind):
        if own := [name for name, x in zip(names, schema.kinds, strict=True) if x == kind]:
            yield f"{kind.capitalize()} columns ({len(own):,})", _listed(own)
    if isinstance(members, Trees):
        yield "Trees", f"{len(members):,}"
        yield "Nodes", f"{members.node_start[-1]:,}"
    else:
        yield "Estimators", f"{len(members):,} × {type(members.fitted[0]).__name__}"
    yield from _scores(fitted, attributes)


def _scores(fitted: Fitted, attributes: State) -> list[tuple[str, str]]:
    facts = fitted.notes.get("training", {})
    facts = facts.get("headline", facts)
    recorded = [
        (heading, f"{facts.get('metric')} {facts[key]:.3f}")
        for key, heading in _RECORDED.items()
        if isinstance(facts.get(key), float)
    ]
    if recorded or (score := attributes.get("oob_score_")) is None:
        return recorded
    scoring: Any = attributes.get("oob_score")
    name = scoring if isinstance(scoring, str) else fitted.task.metric.title
    if callable(scoring):
        name = getattr(scoring, "__name__", "score")
    return [("Out of bag", f"{name} {score:.3f}")]


def _listed(names: Sequence[str]) -> str:
    shown = [x if len(x) <= LONGEST_NAME else x[:LONGEST_NAME] + "…" for x in names[:SHOWN_NAMES]]
    rest = len(names) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")
