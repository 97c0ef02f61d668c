"""Charts of out-of-bag results and of comparisons."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from .. import limits, theory
from ..analysis.compare import Comparison
from ..analysis.diversity import Diversity
from ..analysis.importance import Importance
from ..analysis.out_of_bag import OutOfBag
from ..analysis.rules import check_count
from ._canvas import GREEN, GREY, ORANGE, axes_or_new, literal, named_rows

MOST_BARS = 2000
_METRICS = {
    "concordance": "Harrell's C",
    "r2": "R²",
    "roc_auc": "ROC AUC",
    "d2_brier_score": "Brier skill",
}


def curve(
    oob: Any, scoring: Any = None, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the out-of-bag score against the number of estimators.

    Parameters
    ----------
    oob : OutOfBag, or the array from its `curve`
    scoring : str, optional
        A scikit-learn scorer's name; by default that of `OutOfBag.curve`. With an array it names
        the axis.
    label : str, optional
        The line's entry in a legend, to tell several models apart on the same axes.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    if isinstance(oob, OutOfBag):
        scores, scoring = oob.curve(scoring), scoring or oob.curve_metric
    else:
        scores = np.asarray(oob if isinstance(oob, np.ndarray | list | tuple) else None)
        if scores.ndim != 1 or scores.dtype.kind not in "fiu":
            raise _wrong("curve", oob)
    ax = axes_or_new(ax, 6.4, 4)
    ax.plot(
        np.arange(1, len(scores) + 1),
        scores,
        color=None if ax.lines else GREEN,
        marker="o" if len(scores) <= 20 else "",
        label=label,
    )
    ax.set(xlabel="Estimators", ylabel=f"Out-of-bag {_metric(scoring)}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.grid(alpha=0.3)
    if label is not None:
        texts = ax.legend(loc="lower right").get_texts()
        for text in texts:
            text.update(literal([text.get_text()]))
    return ax


def importance(
    oob: Any, scoring: Any = None, *, top: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw permutation importances, largest first, each with two standard errors either way.

    A bar is grey if it could be chance, by its p-value and the number of columns.

    Parameters
    ----------
    oob : OutOfBag, or the result of its `importance`
    scoring : str, optional
        A scikit-learn scorer's name, for an OutOfBag; by default that of `OutOfBag.importance`.
    top : int or None, default=20
        How many columns to show. None shows all, and a new figure grows to fit them.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    check_count("top", top, 1)
    result = oob.importance(scoring) if isinstance(oob, OutOfBag) else oob
    if not isinstance(result, Importance):
        raise _wrong("importance", oob)
    if result is oob and scoring not in (None, result.metric):
        raise ValueError(f"These importances were measured by {result.metric}, not {scoring}.")
    shown, total = np.argsort(-result.mean, kind="stable")[:top], len(result.mean)
    limits.check(len(shown), MOST_BARS, "Columns in one picture (set top=)")
    ax = named_rows(ax, [result.names[j] for j in shown])
    ax.barh(
        range(len(shown)),
        result.mean[shown],
        height=0.7,
        xerr=2 * result.std_error[shown],
        color=np.where(result.p_values[shown] * total >= 0.05, GREY, GREEN).tolist(),
        alpha=0.75,
        error_kw={"elinewidth": 1},
    )
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.locator_params(axis="x", nbins=6)
    ax.tick_params(axis="x", top=len(shown) > 40, labeltop=len(shown) > 40)
    ax.set_xlabel(
        f"Fall in an estimator's {_metric(result.metric)} when shuffled\n(± 2 standard errors)"
    )
    ax.set_ylabel("Column" if len(shown) == total else f"Top {len(shown)} of {total:,} columns")
    return ax


def diversity(oob: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how the out-of-bag error falls as estimators are added to the first.

    For two classes, it stands beside the error of a vote of independent estimators, and Hoeffding's
    bound on that error. Real estimators are correlated, so these two are an ideal and not a
    guarantee.

    Parameters
    ----------
    oob : OutOfBag, or the result of its `diversity`
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    result = oob.diversity() if isinstance(oob, OutOfBag) else oob
    if not isinstance(result, Diversity):
        raise _wrong("diversity", oob)
    count, error = result.n_members, result.member_error
    ax = axes_or_new(ax, 6.8, 4.6)
    marker = "o" if count < 3 else ""
    sizes = np.arange(1, count + 1)
    ax.plot(sizes, result.error_curve, color=GREEN, lw=2, marker=marker, label="This ensemble")
    ax.axhline(error, color=GREY, linewidth=1, label="An average estimator")
    highest = np.nanmax([0, error, *result.error_curve])

    # Odd sizes only: a tie counts as an error, so even ones would make a saw of the line.
    odd = np.unique(np.geomspace(1, count, 100).round().astype(int) - 1 & ~1) + 1
    ideals = (
        (result.independent_error, theory.majority_vote_error, "--", "Independent estimators"),
        (result.hoeffding_bound, theory.hoeffding_bound, ":", "Hoeffding's bound on them"),
    )
    for known, formula, style, name in ideals:
        if known is not None:
            errors = [formula(size, error) for size in odd]
            ax.plot(odd, errors, style, color=ORANGE, marker=marker, label=f"{name} (ideal)")
            highest = max(highest, errors[-1])

    figures = {"correlation": result.correlation}
    if result.strength is None:
        ax.set_ylabel("Out-of-bag mean squared error")
        ax.set_ylim(0, 1.35 * highest or 1)
    else:
        figures = {"strength": result.strength, **figures}
        if result.bound < 1:  # or it bounds nothing
            figures["Breiman's bound"] = result.bound
        ax.set_ylabel("Out-of-bag error")
        ax.set_ylim(0, min(1.7 * highest or 1, 1.02))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    title = ", ".join(f"{name} {x:.2f}" for name, x in figures.items() if np.isfinite(x))
    title = title[:1].upper() + title[1:]
    if result.independent_error is not None:
        title += "\nReal estimators are correlated: the ideal lines are no guarantee"
    ax.set_title(title, fontsize="medium")
    ax.set(xlabel="Estimators", xscale="log")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if count <= 1000 else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlim(0.95, max(count, 2) * 1.05)
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    return ax


def comparison(results: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each model's fold scores, with their mean and standard deviation.

    Parameters
    ----------
    results : Comparison
        From `bagwood.compare`.
    ax : matplotlib Axes, optional
        By default, those of a new figure.

    Returns
    -------
    Axes
    """
    if not isinstance(results, Comparison):
        raise TypeError(
            f"plot.comparison takes the result of bagwood.compare, got {type(results).__name__}."
        )
    names = [x.name if x.n_estimators == 1 else f"{x.name} ({x.n_estimators})" for x in results]
    ax = named_rows(ax, names)
    for row, model in enumerate(results):
        spread = row + np.linspace(-0.25, 0.25, len(model.scores))  # equal scores stay visible
        ax.plot(model.scores, spread, "o", color=GREY, alpha=0.4, markersize=3, markeredgewidth=0)
        colour = ORANGE if model is results.best else GREEN
        ax.errorbar(model.mean, row, xerr=model.std, fmt="o", color=colour)
    metric = _metric(results.metric)
    ax.set_xlabel(f"Cross-validated {metric}\n(folds, mean ± standard deviation; best in orange)")
    ax.set_ylabel("Model (estimators)")
    return ax


def _metric(scoring: Any) -> str:
    if not isinstance(scoring, str):
        scoring = getattr(scoring, "__name__", "score")
    return _METRICS.get(scoring) or str(scoring).replace("neg_", "negative ").replace("_", " ")


def _wrong(method: str, given: Any) -> TypeError:
    return TypeError(
        f"plot.{method} takes OutOfBag(model, X, y) or the result of its {method}(), "
        f"got {type(given).__name__}."
    )
