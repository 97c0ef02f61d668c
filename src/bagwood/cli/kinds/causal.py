"""`--model causal`: the target is an outcome, and `--treatment` is what may have changed it."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ...assessment.causal_wording import NO_EVALUATION, Wording
from ...assessment.predictor import Facts, Predictor
from ...data.arrays import Matrix
from ...model.effect_intervals import predict_interval
from ...tables.cells import Cells, Table, find_column
from ...tables.columns import ColumnReader
from ...tables.dataset import Dataset
from ...tables.messages import Note, listing, name_key
from ...tables.options import Roles
from ...tables.target import choose_target
from ...tasks import Effect
from ..terminal import say, show_table
from .kind import ModelKind, PredictFlags

if TYPE_CHECKING:
    from ...assessment.validation import Fit
    from ...estimators.base import Model

_NUMBER = re.compile(r"-?\d*\.\d+")  # A whole number is a column's position.


class OutcomeAndTreatment:
    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]:
        if roles.treatment is None:
            raise ValueError(
                "--model causal needs --treatment, the column that says how each row was treated."
            )
        labels = {"treatment": find_column(roles.treatment, table.columns, "--treatment")}
        if roles.propensity is not None and not _NUMBER.fullmatch(roles.propensity):
            labels["propensity"] = find_column(roles.propensity, table.columns, "--propensity")
        for role, name in labels.items():
            if name in dropped:
                raise ValueError(f"--drop names the column of --{role}, {name!r}.")
        target = choose_target(table, roles, dropped, taken | set(labels.values()), note)
        return {"target": target} | labels

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series:
        columns = [self._read(reader, cells, role, x).alias(role) for role, x in labels.items()]
        known = pl.all_horizontal(x.is_not_null() for x in columns)
        return pl.select(pl.when(known).then(pl.struct(columns))).to_series()

    def _read(self, reader: ColumnReader, cells: Cells, role: str, name: str) -> pl.Series:
        if role == "propensity":
            return reader.quantity(cells, name)
        is_boolean = cells.frame[name].dtype == pl.Boolean
        column = (reader.categories if is_boolean else reader.infer)(cells, name)
        values = column.drop_nulls().unique(maintain_order=True)
        is_text = column.dtype == pl.String
        if len(values) < 2 or column.dtype.is_temporal() or (is_text and len(values) > 2):
            held = listing(values.cast(pl.String).to_list()) or "nothing"
            raise ValueError(
                f"--{role}: column {name!r} holds {held}, but it takes two different values, or "
                "amounts."
            )
        if role == "treatment" and len(values) > 2:
            reader.note(
                f"{name!r} holds {len(values):,} different numbers, so it is taken as an amount. "
                "If they name treatments, train on the rows of two at a time."
            )
        are_codes = not is_text and len(values) == 2 and (values.abs() < 2**53).all()
        return column.cast(pl.Int64) if are_codes and (values == values.round()).all() else column


class CausalKind(ModelKind):
    title = "--model causal"
    estimator = "CausalForest"
    roles = ("target", "treatment")
    flags = ("target", "treatment", "treated", "propensity", "group", "interval")
    no_evaluation = NO_EVALUATION

    def label_reader(self, trained: Mapping[str, str]) -> OutcomeAndTreatment:
        return OutcomeAndTreatment()

    def fit(self, fit: "Fit", model: "Model", data: Dataset, roles: Roles, note: Note) -> "Model":
        given: dict[str, Any] = {x.name: x.to_numpy() for x in data.y.struct.unnest()}
        treatment = data.y.struct["treatment"].rename(data.labels["treatment"])
        if roles.propensity is not None and "propensity" not in given:
            given["propensity"] = float(roles.propensity)
        if roles.treated is not None:
            model.set_params(treated=_find_value(treatment, roles.treated))
        with warnings.catch_warnings():  # The note and the summary say these in the user's terms.
            warnings.filterwarnings("ignore", "Effects are those|No (average )?effect")
            treated = model.get_params()["treated"]
            pair = Effect(1).learn_treatment(given["treatment"], len(data.y), treated)[0].treatments
            if pair and treated is None:
                rows = f"The treated rows are those where {treatment.name!r} is {pair[1]!r}"
                note(f"{rows} (--treated picks the others).")
            del given["target"]
            return fit(model, replace(data, y=data.y.struct["target"]), **given)

    def show_training(self, model: Predictor, facts: Facts) -> None:
        words = Wording(facts)
        for heading, text in words.summary():
            say(f"\n{heading}", "bold")
            say(f"  {text}")
            if heading == "How large" and (by := facts["overlap_by"]):
                rows = [(x["label"], f"{x['rows']:,}", f"{x['share']:.0%}") for x in by["segments"]]
                show_table((by["column"], "Rows", "With overlap"), rows, "lrr")
            for by in facts["differences"] if heading == "For whom" else ():
                say()
                effects = [(x["label"], words.figure(x), words.interval(x)) for x in by["segments"]]
                show_table((by["column"], "Effect", "95% interval"), effects, "lrr")

    def check_predict_flags(self, model: Predictor, flags: PredictFlags, note: Note) -> None:
        assert isinstance(model.task, Effect)
        note(f"Each prediction is the effect of {model.task.contrast}.")
        if flags.interval is not None:
            note("The interval is empty for a row with no overlap, whose effect is unknown.")
        if flags.explain:
            note("A reason's effect above 0 raises the predicted effect of the treatment.")
        if (facts := model.training) and not facts["average_effect"]:
            note("Warning: Many training rows lacked overlap. --interval shows such rows.")
        elif facts and not facts["differs"]:
            note("Warning: In training, the differences between rows could have been chance.")

    def predict(self, model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
        columns = {"prediction": pl.Series(model.scores(rows)[:, 0])}
        if flags.interval is not None:
            threads = model.threads(rows.shape[0])
            ends = predict_interval(model.fitted, rows, flags.interval, threads)
            for name, end in zip(("lower", "upper"), ends.T, strict=True):
                columns[name] = pl.Series(np.where(np.isinf(end), np.nan, end), nan_to_null=True)
        return columns


KIND = CausalKind()


def _find_value(treatment: pl.Series, typed: str) -> object:
    values = treatment.unique().sort().to_list()
    if len(values) > 2:
        raise ValueError(f"--treated picks one of two values, but {treatment.name!r} is an amount.")
    for spell in (str, name_key, lambda text: text.removesuffix(".0")):
        if found := [x for x in values if spell(str(x)) == spell(typed)]:
            return found[0]
    raise ValueError(f"--treated: {treatment.name!r} holds {listing(values)}, and not {typed!r}.")
