"""`--model survival`: the target is a time, and `--event` says whether an event was seen then."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from ...assessment.predictor import Facts, Predictor
from ...assessment.survival_curves import curve_times, median_times, predict_curves
from ...data.arrays import Matrix
from ...engine.batches import batches
from ...engine.curves import Curves
from ...tables.cells import Cells, Table, find_column
from ...tables.columns import ColumnReader
from ...tables.dataset import Dataset
from ...tables.messages import Note, count
from ...tables.options import Roles
from ...tables.target import choose_target
from ...tasks.survival import Survival, check_event
from ..terminal import say, show_figures, show_table
from .kind import ModelKind, PredictFlags

# These words mean the same under any column's name.
OUTCOMES = {"event": 1, "dead": 1, "died": 1, "deceased": 1, "censored": 0, "alive": 0, "living": 0}
YES_NO = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}


@dataclass(frozen=True)
class TimeAndEvent:
    learnt_event: str | None  # a saved model's column, which is read as it was in training

    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]:
        if roles.event is None:
            raise ValueError(
                "--model survival needs --event, the column that says whether the event was seen."
            )
        event = find_column(roles.event, table.columns, "--event")
        if event in dropped:
            raise ValueError(f"--drop names the column of --event, {event!r}.")
        target = choose_target(table, roles, dropped, taken | {event}, note)
        return {"target": target, "event": event}

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series:
        if labels["target"] == labels["event"]:
            raise ValueError(f"--target and --event name the same column, {labels['event']!r}.")
        events = self._read_events(reader, cells, labels["event"])
        times = self._read_times(reader, cells, labels["target"])
        known = events.is_not_null() & times.is_not_null()
        return pl.select(pl.when(known).then(pl.struct(event=events, time=times))).to_series()

    def _read_events(self, reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
        words = reader.text(cells, name).str.to_lowercase()
        numbers = words.str.replace(r"[.,]0+$", "").cast(pl.Int64, strict=False)
        codes = words.replace_strict(OUTCOMES | YES_NO, default=numbers)
        if (bad := words.is_not_null() & codes.is_null()).any():
            raise ValueError(
                f"--event: {cells.describe(name, bad)} does not say whether an event was seen. "
                "Write 1, true or yes for an event of any kind, and 0, false or no where the time "
                "is censored."
            )
        is_plain = name == self.learnt_event or words.is_in(list(OUTCOMES)).all()
        try:
            check_event("" if is_plain else name, codes.drop_nulls().to_numpy())
        except ValueError as error:
            other = ~codes.is_in([0, 1]).fill_null(True)
            where = f"{cells.describe(name, other)}. " if other.any() else ""
            raise ValueError(f"--event: {where}{error}") from None
        return codes == 1

    def _read_times(self, reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
        if cells.frame[name].dtype == pl.Duration:
            times = cells.frame[name].dt.total_microseconds() / 86_400e6  # in days
        else:  # a unit that is known already is the training file's
            times = (reader.numbers if name in reader.units else reader.quantity)(cells, name)
        if (bad := (times < 0).fill_null(False)).any():
            raise ValueError(f"{cells.describe(name, bad)} is not a time of 0 or more.")
        return times.cast(pl.Float64)


class SurvivalKind(ModelKind):
    title = "--model survival"
    estimator = "RandomSurvivalForest"
    roles = ("target", "event")
    flags = ("target", "event", "group", "at")
    hints = {"time": "Give the time as --target."}  # noqa: RUF012

    def label_reader(self, trained: Mapping[str, str]) -> TimeAndEvent:
        return TimeAndEvent(trained.get("event"))

    def check_labels(self, data: Dataset) -> None:
        events = data.y.struct["event"]
        if not events.any():
            raise ValueError(f"--event: column {data.labels['event']!r} marks no event.")
        # People often leave the event or the time blank where nothing has happened yet.
        if data.unlabelled and events.all():
            raise ValueError(
                f"{data.name} has no censored row, but {count(data.unlabelled, 'row')} with no "
                f"value in {data.labels['event']!r} or {data.labels['target']!r}. If those are "
                "censored, give each a 0 and the time when it was last seen. If not, delete them."
            )

    def show_training(self, model: Predictor, facts: Facts) -> None:
        unseen = f"values of {facts['group']!r}" if facts["group"] else "rows"
        where = f"{unseen} that the trees had not seen"
        score = facts["oob_score"] or facts["cv_score"]
        if facts.get("headline", {}).get("key") == "future_score":
            where = f"the latest {count(facts['future_rows'], 'row')} by {facts['future_column']!r}"
            score = facts["future_score"]
        self.show_evaluation(model, facts | {"score": score}, where)
        if facts["test_score"] is not None:
            title = f"\nHarrell's C on the {count(facts['test_rows'], 'row')} of the test file"
            show_figures(title, [(facts["test_score"], "this model")])

    def show_evaluation(self, model: Predictor, facts: Facts, where: str) -> None:
        meaning = f"± {facts['std_error']:.3f}: the share of pairs that this model puts in order"
        scores = [(facts["score"], meaning), (0.5, "baseline: the same risk for every row")]
        show_figures(f"\nHarrell's C on {where}", scores)
        events = count(sum(group["events"] for group in facts["risk_groups"]), "event")
        say(f"\nWhat happened, by predicted risk ({events} in all)", "bold")
        rows = []
        for group in facts["risk_groups"]:
            median = "not reached" if group["median_time"] is None else f"{group['median_time']:g}"
            rows.append((group["name"], f"{group['rows']:,}", f"{group['events']:,}", median))
        show_table(("Risk", "Rows", "Events", "Median time"), rows, "lrrr")

    def check_predict_flags(self, model: Predictor, flags: PredictFlags, note: Note) -> None:
        if flags.at and not model.fitted.trees.find(Curves):
            raise ValueError("--at needs curves, and this model has low_memory=True.")
        last = cast(Survival, model.task).times[-1]
        for time in flags.at or ():
            if not 0 <= time <= last:
                raise ValueError(
                    f"--at lies from 0 to {last:g}, the last time in training, not {time:g}."
                )
        if flags.explain:
            note("An effect above 0 raises the risk, so that the event is expected sooner.")

    def predict(self, model: Predictor, rows: Matrix, flags: PredictFlags) -> dict[str, pl.Series]:
        columns = {"prediction": pl.Series(model.scores(rows)[:, 0])}
        if not model.fitted.trees.find(Curves):
            return columns
        times = curve_times(model)
        medians = np.empty(rows.shape[0])
        for batch in batches(len(medians), len(times)):
            medians[batch] = median_times(times, predict_curves(model, rows[batch], times))
        columns["median_time"] = pl.Series(medians, nan_to_null=True)
        asked = np.unique(np.array(flags.at or [], float))
        for time, chances in zip(asked, predict_curves(model, rows, asked).T, strict=True):
            columns[f"survival_{time:.15g}"] = pl.Series(chances)
        return columns


KIND = SurvivalKind()
