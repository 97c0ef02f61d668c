"""An `Imputation` as plain values and arrays, and back. It has trees for each column."""

from collections.abc import Callable, Mapping

import numpy as np

from ..checks import State, array, integer, require, within
from ..data.forms import FORMS, Form
from ..engine.trees import Trees
from ..model.imputation import Imputation, task_of
from ..model.packing import pack_trees, unpack_trees
from ..tasks import Regression
from .migrations import upgrade
from .schema import pack_schema, unpack_schema

Recode = Callable[[State], State]
"""What a file does to packed trees, and a pickle does not."""


def pack_imputation(imputation: Imputation, recode: Recode = dict) -> State:
    def pairs(forests: Mapping[int, Trees]) -> list[list[int | State]]:
        return [[j, recode(pack_trees(trees))] for j, trees in forests.items()]

    levels = imputation.schema.levels
    return {
        "columns": pack_schema(imputation.schema),
        "imputation": {
            "forms": [list(form) for form in imputation.forms],
            "starts": imputation.starts,
            "errors": imputation.errors,
            "rounds": imputation.n_rounds,
            "forests": pairs(imputation.forests),
            "first_forests": pairs(imputation.first_forests),
            # The columns whose leaves hold a level's number, and not the shares of classes.
            "voting": [j for j, x in imputation.forests.items() if x.scalar and j in levels],
            "identifiers": list(imputation.identifiers),
        },
    }


def unpack_imputation(state: State) -> Imputation:
    """The imputation that the state describes, if that is sound."""
    state = upgrade(state)
    schema = unpack_schema(state["columns"])
    saved = state["imputation"]
    count, forms = len(schema.kinds), tuple(Form(*form) for form in saved["forms"])
    require(count > 1 and len(forms) == count, "the forms do not suit the columns")
    require(all(x.name in FORMS and 0 <= x.step < 1e12 for x in forms), "a form is unknown")
    for j, form in enumerate(forms):
        are_text = type(form.codes) is tuple and all(type(x) is str for x in form.codes)
        are_numbers = set(map(type, schema.levels.get(j, ()))) == {float}
        require(are_text and (are_numbers or not form.codes), "a column's codes are unknown")
        require(type(form.values) is tuple and type(form.text) is str, "a form is unknown")
        within(np.array(form.values, float), "a column's values", -1e300, 1e300)
    require(not schema.expanders, "an imputer expands no column")
    starts = within(array(saved["starts"], "starts", float, count), "starts", -1e300, 1e300)
    for j, levels in schema.levels.items():
        within(starts[j : j + 1], "a column's commonest level", 0, len(levels) - 1)

    def column(j: int) -> int:
        return integer(j, "a column", 0, count - 1)

    def forest(j: int, packed: State) -> Trees:
        votes = j in saved["voting"]
        task = Regression(1) if votes else task_of(schema, forms, j)
        trees = unpack_trees(packed, task, np.delete(schema.n_levels, j))
        if votes:
            within(trees.leaf_values(), "a leaf's level", 0, len(schema.levels[j]) - 1)
        return trees

    forests, first_forests = (
        {j: forest(column(j), packed) for j, packed in saved[key]}
        for key in ("forests", "first_forests")
    )
    identifiers = tuple(map(column, saved["identifiers"]))
    errors = array(saved["errors"], "errors", float, count)
    n_rounds = integer(saved["rounds"], "the number of rounds", 1, 1000)
    return Imputation(
        schema,
        forms,
        starts,
        forests,
        errors,
        n_rounds,
        first_forests,
        identifiers,
        saved["repeats"],
    )
