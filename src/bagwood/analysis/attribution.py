"""SHAP values of a fitted sum of trees. It needs no scikit-learn, which is slow to import."""

from typing import Any

import numpy as np

from ..data.arrays import Floats, Indices, Matrix
from ..data.schema import Schema
from ..engine.kernel import naming_infinity
from ..engine.links import VOTE
from ..engine.shap import Explainer
from ..model.fitted import Fitted
from ..model.parts import Additive, Linear
from .network_shap import add_network


def attribute(
    fitted: Fitted,
    rows: Matrix,
    threads: int,
    background: Matrix | None = None,
    *,
    pairs: bool = False,
    tolerance: float = 0,
) -> tuple[Floats, Floats]:
    """The values, and the base that they add to. One number has no axis for its outputs."""
    additive = fitted.combine
    assert isinstance(additive, Additive)
    schema, width = fitted.schema, additive.trees.width
    explainer = Explainer(additive.trees, additive.tree_weights, schema.features.columns, threads)
    with naming_infinity(schema, rows):
        base = explainer.base(background)
        if background is not None:
            values = explainer.values_against(rows, background)
        elif tolerance:
            effects = np.zeros((rows.shape[0], len(schema.kinds), width))
            if additive.linear:
                _add_effects(effects, additive.linear, schema, rows, None)
            values = explainer.estimates(rows, tolerance, effects)
        else:
            values = explainer.values(rows, pairs=pairs)
    if additive.linear:
        base += _add_effects(values, additive.linear, schema, rows, background)
    if network := additive.network:
        features, exact = schema.features, not tolerance
        base += add_network(values, network, features, rows, background, threads, exact=exact)
    scale, shift = additive.link.decision_line(width)
    values *= scale
    base = (base + additive.intercept) * scale - shift
    # A vote between two classes has one decision function, which is that of the second.
    one_number = additive.trees.scalar or (additive.link is VOTE and width == 2)
    if one_number:
        values, base = np.ascontiguousarray(values[..., -1]), base[-1]
    if additive.bounds is not None:
        sums = base + values.reshape(len(values), -1).sum(axis=1)
        clipped_base = base
        if background is not None:
            clipped_base = additive.link.sums(fitted.scores(background, threads)).mean()
        _share_out(values, (sums.clip(*additive.bounds) - sums) - (clipped_base - base))
        base = clipped_base
    return values, base


def effects_toward(values: Floats, outputs: Indices | None) -> Floats:
    """(rows, columns): each row's SHAP values for its own class or output, if there are any."""
    if outputs is None:
        return values
    if values.ndim == 2:  # one number for two classes, which rises with the second
        return values * np.where(outputs == 1, 1, -1)[:, None]
    return values[np.arange(len(values)), :, outputs]


def _add_effects(
    values: Floats, linear: Linear, schema: Schema, rows: Matrix, background: Matrix | None
) -> Floats:
    """Credit each column with its linear effects, less their means. Returns the sum of the means,
    which without a background are 0. An effect is no interaction, so of pairs it is diagonal."""
    means = np.zeros((len(linear.features), values.shape[-1]))
    if background is not None:
        means += sum(x.sum(axis=0) for _, x in linear.effects(background)) / background.shape[0]
    places: Any = (slice(None), *[schema.features.columns[linear.features]] * (values.ndim - 2))
    for span, effects in linear.effects(rows):
        np.add.at(values[span], places, effects - means)
    return means.sum(axis=0)


def _share_out(values: Floats, gaps: Floats) -> None:
    """Add to each row's values what clipping has changed, in proportion to their sizes, so that a
    column with no effect keeps none. Of pairs, the diagonal takes it."""
    sizes = np.abs(values if values.ndim == 2 else values.sum(axis=2))
    totals = sizes.sum(axis=1)
    places: Any = (slice(None), *[np.arange(values.shape[1])] * (values.ndim - 1))
    values[places] += sizes * (gaps / np.where(totals > 0, totals, np.inf))[:, None]
