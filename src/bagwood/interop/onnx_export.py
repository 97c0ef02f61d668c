"""A fitted model as an ONNX graph: read the columns, sum the trees, and decide."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from ..data.schema import Schema
from ..engine.links import IDENTITY, LOG, LOGIT, VOTE, Link
from ..engine.trees import Trees
from ..estimators.base import Model, fitted_of
from ..estimators.standalone import refuse_transformer
from ..model.combine import MeanOfCounted
from ..model.fitted import Fitted
from ..model.parts import Additive
from ..tasks import Classification, Embedding, Isolation, Task
from .onnx_calendar import calendar_parts
from .onnx_linear import linear_term, network_term
from .onnx_trees import FIRST_LEVEL, NO_LEVEL, UNSEEN_LEVEL, Splits

if TYPE_CHECKING:
    from onnx import ModelProto

    from .onnx_graph import Graph

# A tensor of strings has no gaps: onnxruntime makes these of None, NaN, and pandas' NA and NaT.
_GAPS_AS_TEXT = ("None", "nan", "<NA>", "NaT")

# By an expander's key, what adds its parts to a graph.
_EXPANSIONS: dict[str, Callable[..., list[str]]] = {"calendars": calendar_parts}


def to_onnx(model: Any, *, missing_text: str = "") -> "ModelProto":
    """Export a fitted model, to predict where there is no Python.

    A model fitted on an array of numbers has one input, ``X``, of that array's float type. Any
    other has an input of shape (rows, 1) for each column, under the column's name: strings for
    text, and float64 for the rest, with dates and durations in microseconds. A classifier's
    outputs are ``label`` and ``probabilities``, and a regressor's is ``prediction``. An isolation
    forest's are ``label`` and ``scores``, which is its `decision_function`.

    Parameters
    ----------
    model : estimator
        A tree, a forest, AutoForest, Bagging of trees or an `AdaBoostClassifier` of trees.
    missing_text : str, default=""
        What stands for a missing value in an input of strings, as do the texts that onnxruntime
        makes of None and NaN, unless they are categories. Elsewhere NaN does.

    Returns
    -------
    onnx.ModelProto

    Raises
    ------
    ValueError
        If the graph could not give the model's predictions. The message says why.
    """
    from .onnx_graph import Graph

    refuse_transformer(model, "to_onnx")
    if not isinstance(model, Model):
        raise TypeError(f"to_onnx takes a bagwood model, not {type(model).__name__}.")
    fitted = _exportable(model)
    graph = Graph(fitted.schema.names or ())
    matrix, features = _read_columns(graph, fitted.schema, missing_text)
    n_inputs = int(features.max()) + 1

    def sums(trees: Trees, weights: Floats | None = None) -> str:
        splits = Splits(trees)
        attributes = splits.attributes(features, n_inputs, weights)
        parts = [matrix]
        for j in splits.looked_up:
            level = graph.columns(matrix, features[j], features[j] + 1)
            parts += _look_up(graph, level, splits.places(j))
        whole = graph.apply("Concat", *parts, axis=1) if splits.looked_up else matrix
        return graph.apply("TreeEnsemble", whole, **attributes)

    combine, width = fitted.combine, fitted.task.width
    if isinstance(combine, Additive):
        total = graph.apply("Div", sums(combine.trees, combine.weights), combine.divisor)
        if combine.linear:
            for term in linear_term(graph, combine.linear, matrix, features):
                total = graph.apply("Add", total, term)
        if combine.network:
            total = graph.apply(
                "Add", total, network_term(graph, combine.network, matrix, features)
            )
        scores = _finish(graph, combine, total)
    elif isinstance(combine, MeanOfCounted):
        counted = sums(combine.counted)
        nearest = sums(combine.nearest)
        scores = _mean_of_counted(graph, counted, nearest, len(fitted.members), width)
    else:
        raise _refusal("AdaBoostRegressor takes a weighted median, which TreeEnsemble cannot")
    _write_outputs(graph, fitted.acting, scores, _link(graph, combine.link, scores, width))
    return graph.model()


def _finish(graph: "Graph", additive: Additive, sums: str) -> str:
    """As `Additive.finish`."""
    if not additive.is_mean:
        sums = graph.apply("Add", sums, additive.intercept)
    if additive.bounds is not None:
        low, high = additive.bounds
        sums = graph.apply("Min", graph.apply("Max", sums, low), high)
    if additive.link is LOG:
        return graph.apply("Exp", sums)
    return graph.apply("Mul", sums, np.array([0.0, 1.0])) if additive.link is LOGIT else sums


def _link(graph: "Graph", link: Link, scores: str, width: int) -> str:
    if link in (IDENTITY, LOG):
        return scores
    if link is VOTE:  # a softmax ignores the constant by which these differ from the margins
        scores = graph.apply("Mul", scores, width / float(max(width - 1, 1)) ** 2)
    return graph.apply("Softmax", scores, axis=1)


def _refusal(reason: str) -> ValueError:
    return ValueError(f"This model cannot be exported to ONNX: {reason}.")


def _exportable(model: Model) -> Fitted:
    fitted = fitted_of(model)
    if not isinstance(fitted.members, Trees):
        raise _refusal("its estimators are not bagwood's trees")
    if isinstance(fitted.task, Embedding):
        raise _refusal("RandomTreesEmbedding makes no prediction")
    for name in ("predict", "predict_proba"):
        if not getattr(model, name, model.save).__module__.startswith("bagwood."):
            raise _refusal(f"{type(model).__name__} has its own {name}")
    if fitted.unknown != "ignore" and fitted.schema.levels:
        raise _refusal(
            f'a graph cannot report an unseen category, as handle_unknown="{fitted.unknown}" asks. '
            'Call set_params(handle_unknown="ignore") first'
        )
    for j in fitted.schema.texts:
        raise _refusal(f"column {fitted.schema.label(j)} is free text, which a graph cannot read")
    for j in fitted.schema.origins:
        raise _refusal(f"column {fitted.schema.label(j)} holds integers too large for float64")
    return fitted


def _read_columns(graph: "Graph", schema: Schema, missing_text: str) -> tuple[str, Indices]:
    """One matrix of float64 with levels numbered, and the place of each feature in it."""
    text = {j for j, levels in schema.levels.items() if any(isinstance(x, str) for x in levels)}
    n_columns = len(schema.kinds)
    features = np.arange(len(schema.features))
    if schema.names or text or {"date", "duration"} & set(schema.kinds):
        names = [name or graph.fresh(f"x{j}") for j, name in enumerate(schema.names or ())]
        names = names or [graph.fresh(f"x{j}") for j in range(n_columns)]
        parts = [graph.input(x, object if j in text else float, 1) for j, x in enumerate(names)]
        for j in schema.levels:
            parts[j] = _number_levels(graph, parts[j], _numbering(schema, j, missing_text))
        for expander in schema.expanders:
            parts += _EXPANSIONS[expander.key](graph, parts[expander.column], expander)
    else:
        X = graph.input(graph.fresh("X"), schema.dtype, n_columns)
        parts = [X if schema.dtype == "float64" else graph.cast(X, float)]
        for j in schema.levels:
            features[j] = n_columns + len(parts) - 1
            column = graph.columns(parts[0], j, j + 1)
            parts.append(_number_levels(graph, column, _numbering(schema, j, missing_text)))
    return parts[0] if len(parts) == 1 else graph.apply("Concat", *parts, axis=1), features


def _numbering(schema: Schema, j: int, missing_text: str) -> dict[Any, float]:
    """What may be fed for a category, each with its level's number or NaN."""
    levels, subject = schema.levels[j], f"column {schema.label(j)}"
    numbers = {level: float(k) for k, level in enumerate(levels)}
    if not any(isinstance(level, str) for level in levels):
        if any(isinstance(level, int) and abs(level) >= 2**53 for level in levels):
            raise _refusal(f"{subject} has categories too large for float64")
        return numbers | {np.nan: np.nan}
    if not all(isinstance(level, str) for level in levels):
        raise _refusal(f"{subject} mixes text and numbers")
    if missing_text in levels:
        raise _refusal(
            f"{subject} has the category {missing_text!r}, so choose another missing_text"
        )
    gaps = dict.fromkeys((missing_text, *_GAPS_AS_TEXT), np.nan)
    return schema.likely_spellings(j) | gaps | numbers


def _number_levels(graph: "Graph", column: str, numbering: dict[Any, float]) -> str:
    is_text = isinstance(next(iter(numbering)), str)
    levels = graph.apply(
        "LabelEncoder",
        column,
        keys_tensor=np.array(list(numbering), object if is_text else float),
        values_tensor=FIRST_LEVEL + np.array(list(numbering.values())),
        default_tensor=np.array([UNSEEN_LEVEL], float),
    )
    # Not every runtime finds NaN among the keys.
    return levels if is_text else graph.apply("Where", graph.apply("IsNaN", column), column, levels)


def _look_up(graph: "Graph", level: str, places: NDArray[Any]) -> list[str]:
    """Each row's place in each tree's order of levels: with an unseen level first, and last."""
    level = graph.apply("Where", graph.apply("IsNaN", level), float(NO_LEVEL), level)
    row = graph.cast(graph.apply("Sub", level, float(UNSEEN_LEVEL)), np.int64)
    first = graph.cast(graph.apply("GatherND", places, row), float)
    return [first, graph.apply("Where", graph.apply("Less", first, 0.0), float(len(places)), first)]


def _mean_of_counted(graph: "Graph", counted: str, nearest: str, n_trees: int, width: int) -> str:
    """Out-of-bag node estimates. The last column of each sum counts the trees that abstain."""
    sums = (counted, nearest)
    counts = [graph.apply("Sub", float(n_trees), graph.columns(x, width, width + 1)) for x in sums]
    means = [
        graph.apply("Div", graph.columns(x, 0, width), n) for x, n in zip(sums, counts, strict=True)
    ]
    return graph.apply("Where", graph.apply("Greater", counts[0], 0.0), *means)


def _write_outputs(graph: "Graph", task: Task, scores: str, shares: str) -> None:
    if isinstance(task, Isolation):
        _write_outliers(graph, task, graph.apply("Squeeze", scores, np.ones(1, np.int64)))
        return
    if not isinstance(task, Classification):
        if task.count == 1:
            graph.output("prediction", graph.apply("Squeeze", scores, np.ones(1, np.int64)), float)
        else:
            graph.output("prediction", scores, float, task.count)
        return
    for k, (classes, span) in enumerate(zip(task.classes, task.spans, strict=True)):
        labels, suffix = _as_tensor(classes), f"_{k}" * (task.count > 1)
        if task.threshold is None:
            own = graph.columns(scores, span.start, span.stop)
            best = graph.apply("ArgMax", own, axis=1, keepdims=0)
        else:
            best = _reaches(graph, graph.columns(shares, 1, 2), task.threshold)
        graph.output(f"label{suffix}", graph.apply("Gather", labels, best), labels.dtype)
        probabilities = graph.columns(shares, span.start, span.stop)
        graph.output(f"probabilities{suffix}", probabilities, float, len(labels))


def _reaches(graph: "Graph", share: str, threshold: float) -> str:
    """1 or 0 for each row. A tie with the threshold reaches it, though its last bits may differ."""
    reached = graph.apply("GreaterOrEqual", share, threshold * (1 - 1e-13))
    return graph.apply("Squeeze", graph.cast(reached, np.int64), np.ones(1, np.int64))


def _write_outliers(graph: "Graph", task: Isolation, lengths: str) -> None:
    usual = task.usual_length
    if usual == 0:
        raise _refusal("with max_samples=1 it gives every row one score")
    oddness = graph.apply("Pow", 0.5, graph.apply("Div", lengths, usual))
    decisions = graph.apply("Sub", -task.offset, oddness)
    # Rows that tie with the offset are not outliers, though their last bits may differ here.
    odd = graph.apply("Less", decisions, -5e-13)
    graph.output("label", graph.apply("Where", odd, *np.array([[-1], [1]], np.int64)), np.int64)
    graph.output("scores", decisions, float)


def _as_tensor(classes: NDArray[Any]) -> NDArray[Any]:
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    numbers = np.array(labels)
    if classes.dtype.kind in "Mm" or numbers.dtype.kind not in "biuf" or numbers.tolist() != labels:
        raise _refusal(f"labels such as {classes[0]!r} are neither text nor 64-bit numbers")
    return numbers.reshape(len(classes))
