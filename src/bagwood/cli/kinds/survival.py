"""`--model survival`: the target is a time, and `--event` says whether an event was seen then."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from ...data.arrays import Floats
from ...engine.batches import batches
from ...engine.survival import Pairs
from ...tables.cells import Cells, Table, find_column
from ...tables.columns import ColumnReader
from ...tables.messages import Note, count
from ...tables.options import Roles
from ...tasks.survival import Survival, kaplan_meier, time_keys
from ..predictor import Predictor
from ..terminal import say, show_table
from .kind import Asked, Facts, Kind

if TYPE_CHECKING:
    from ...tables.dataset import Dataset

SEEN = ("1", "true", "t", "yes", "y", "event", "dead", "died", "deceased")
CENSORED = ("0", "false", "f", "no", "n", "censored", "alive", "living")
GROUPS = ("Lowest", "Low", "High", "Highest")
MOST_TIMES = 1000  # at which a curve is read, for a median or a chart
MOST_CURVES = 2000  # that are averaged for a chart


class SurvivalKind(Kind):
    name = "survival"
    estimator = "RandomSurvivalForest"
    flags = ("--target", "--event", "--group", "--weight", "--test")
    effect = "raises the risk, so that the event is expected sooner"

    def check_flags(self, given: Iterable[str]) -> None:
        if "--time" in (given := list(given)):
            raise ValueError("With --model survival, give the time as --target, and not --time.")
        super().check_flags(given)

    def choose_labels(
        self, table: Table, roles: Roles, dropped: set[str], taken: set[str], note: Note
    ) -> dict[str, str]:
        from ...tables.target import choose_target

        if (name := roles.event) is None:
            raise ValueError(
                "--model survival needs --event, the column that says whether the event was seen."
            )
        if (event := find_column(name, table.columns, "--event")) in dropped:
            raise ValueError(f"--drop names the column of --event, {event!r}.")
        target = choose_target(table, roles, dropped, taken | {event}, note)
        return {"target": target, "event": event}

    def read_labels(
        self, reader: ColumnReader, cells: Cells, labels: Mapping[str, str]
    ) -> pl.Series:
        if labels.keys() != {"target", "event"}:
            raise ValueError("This model was fitted in Python, so name both --target and --event.")
        if labels["target"] == labels["event"]:
            raise ValueError(f"--target and --event name the same column, {labels['event']!r}.")
        both = pl.DataFrame(
            {
                "event": _read_events(reader, cells, labels["event"]),
                "time": _read_times(reader, cells, labels["target"]),
            }
        )
        known = pl.all_horizontal(pl.all().is_not_null())
        return both.select(pl.when(known).then(pl.struct(pl.all()))).to_series()

    def y_of(self, data: "Dataset") -> pl.Series:
        if not _events(data):
            raise ValueError(
                f"--event: column {data.labels['event']!r} marks no event, so there is nothing to "
                "learn."
            )
        _check_censoring(data)
        return data.y

    def judge(self, model: Predictor, data: "Dataset") -> Facts:
        from ..assessment import assess
        from ..model_spec import leaves_rows_out

        if not leaves_rows_out(model.estimator):
            raise ValueError("--model survival is scored out of bag, so it needs bootstrap=true.")
        found = assess(model.estimator, data, False, None)
        facts = _findings(data, found.prediction)
        facts["oob_score"] = facts.pop("score")
        facts["warnings"], event = [], data.labels["event"]
        if re.search("(?i)cens|alive|living|surviv", event):
            facts["warnings"].append(
                f"A 1, true or yes in {event!r} was taken to mean that the event was seen. If it "
                "means censored, reverse the column: the model has learnt the wrong thing."
            )
        if facts["oob_score"] > 0.9:
            facts["warnings"].append(
                f"A C of {facts['oob_score']:.3f} is rare. If {found.importance[0].name!r} is not "
                "known at the start, when the model is to predict, leave it out with --drop."
            )
        return facts | {"importance": [asdict(column) for column in found.importance]}

    def score(self, model: Predictor, data: "Dataset", note: Note) -> Facts:
        _check_censoring(data)
        facts, usual = _findings(data, _risks(model, data)), model.training.get("oob_score")
        if usual is not None and facts["score"] < usual - max(3 * facts["std_error"], 0.05):
            facts["warnings"] = [
                f"Harrell's C here is {facts['score']:.3f}, far below the {usual:.3f} in training, "
                "so these rows differ from those that were learnt from."
            ]
        return facts

    def show(self, summary: Facts) -> None:
        unseen = f"values of {summary['group']!r}" if summary["group"] else "rows"
        _show(summary, summary["oob_score"], f"{unseen} that the trees had not seen")
        if summary["test_score"] is not None:
            say(
                f"\nHarrell's C on the {count(summary['test_rows'], 'row')} of the test file",
                "bold",
            )
            show_table(("", ""), [(f"{summary['test_score']:.3f}", "this model")], "rl")

    def show_score(self, summary: Facts, data: "Dataset") -> None:
        _show(summary, summary["score"], f"{count(summary['rows'], 'row')} of {data.name}")

    def page(self, model: Predictor, data: "Dataset", summary: Facts, trained: bool) -> Facts:
        from ...analysis.out_of_bag import OutOfBag
        from ..assessment import Importance
        from ..report.charts import survival_curves
        from ..report.findings import importance_bars

        if trained:
            weights = data.fit_arguments(model.estimator).get("sample_weight")
            risks = OutOfBag(model.estimator, data.X, data.y, weights).prediction
        else:
            risks = _risks(model, data)
        groups, predicted = _groups(data, risks), []
        if not trained and model.fitted.trees.curves:  # its own rows' curves would flatter
            times = _grid(model)
            for group in (part.sample(MOST_CURVES) for part in groups.values()):
                curves = model.survival(model.read(group.X), times)
                predicted.append((times, np.average(curves, 0, group.row_weights)))
        observed = {name: _observed(group) for name, group in groups.items()}
        return {
            "chart": survival_curves(observed, predicted),
            "has_predicted": bool(predicted),
            "importance": importance_bars([Importance(**x) for x in summary.get("importance", ())]),
            "importance_means": "the fall in a tree’s C when that column is shuffled",
            "effects": [],
        }

    def answer(self, model: Predictor, rows: Any, asked: Asked) -> dict[str, pl.Series]:
        columns = {"prediction": pl.Series(model.predict(rows))}
        if model.fitted.trees.curves is None:
            if asked.at:
                raise ValueError("--at needs curves, and this model has low_memory=True.")
            return columns
        grid, medians = _grid(model), np.empty(len(rows))
        for some in batches(len(rows), len(grid)):
            medians[some] = _medians(grid, model.survival(rows[some], grid))
        columns["median_time"] = pl.Series(medians, nan_to_null=True)
        times = _wanted(asked.at, _task(model).times[-1])
        for time, chances in zip(times, model.survival(rows, times).T, strict=True):
            columns[f"survival_{time:.15g}"] = pl.Series(chances)
        return columns


KIND = SurvivalKind()


def _read_events(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    words = reader.text(cells, name).str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
    if (bad := words.is_not_null() & ~words.is_in([*SEEN, *CENSORED])).any():
        raise ValueError(
            f"--event: {cells.describe(name, bad)} does not say whether the event was seen. Write "
            "1, true or yes where it was, and 0, false or no where the time is censored."
        )
    return words.is_in(SEEN)


def _read_times(reader: ColumnReader, cells: Cells, name: str) -> pl.Series:
    if cells.frame[name].dtype == pl.Duration:
        times = cells.frame[name].dt.total_microseconds() / 86_400e6  # in days
    else:  # a unit that is known already is the training file's
        times = (reader.numbers if name in reader.units else reader.quantity)(cells, name)
    if (bad := (times < 0).fill_null(False)).any():
        raise ValueError(f"{cells.describe(name, bad)} is not a time of 0 or more.")
    return times.cast(pl.Float64)


def _check_censoring(data: "Dataset") -> None:
    """People often leave the event or the time blank where nothing has happened yet."""
    if data.unlabelled and _events(data) == len(data.y):
        raise ValueError(
            f"{data.name} has no censored row, but {count(data.unlabelled, 'row')} with no value "
            f"in {data.labels['event']!r} or {data.labels['target']!r}. If those are censored, "
            "give each a 0 and the time when it was last seen. If not, delete them."
        )


def _task(model: Predictor) -> Survival:
    return cast(Survival, model.fitted.task)


def _targets(data: "Dataset") -> Floats:
    return Survival.encode(data.y.to_numpy())


def _events(data: "Dataset") -> int:
    return int(data.y.struct["event"].sum())


def _risks(model: Predictor, data: "Dataset") -> Floats:
    return model.predict(model.read(data.X))


def _grid(model: Predictor) -> Floats:
    times = _task(model).event_times
    return times[np.unique(np.linspace(0, len(times) - 1, MOST_TIMES).round().astype(int))]


def _wanted(at: Sequence[float], last: float) -> Floats:
    for time in at:
        if not 0 <= time <= last:
            raise ValueError(
                f"--at lies from 0 to {last:g}, the last time in training, not {time:g}."
            )
    return np.unique(np.array(at, float))


def _medians(times: Floats, curves: Floats) -> Floats:
    """When each curve first falls to a half, or NaN."""
    return np.append(times, np.nan)[(curves > 0.5 + 1e-12).sum(axis=-1)]


def _observed(data: "Dataset") -> tuple[Floats, Floats]:
    return kaplan_meier(_targets(data), data.row_weights)


def _groups(data: "Dataset", risks: Floats) -> dict[str, "Dataset"]:
    """Quarters of the rows that count, by their risks. Equal risks stay together."""
    rows = np.flatnonzero(~np.isnan(risks) & (data.row_weights > 0))
    quarters = np.quantile(risks[rows], [0.25, 0.5, 0.75]).searchsorted(risks[rows])
    return {GROUPS[k]: data.take(rows[quarters == k]) for k in np.unique(quarters)}


def _findings(data: "Dataset", risks: Floats) -> Facts:
    known = ~np.isnan(risks)
    pairs = Pairs(time_keys(_targets(data)[known])[1], data.row_weights[known])
    c, influence = pairs.concordance(risks[known])
    if np.isnan(c):
        raise ValueError(
            f"No row of {data.name} is known to outlive another's event, so there is no score."
        )
    if data.groups is not None:  # it is the groups that are independent
        influence = np.bincount(data.groups.to_numpy()[known], influence).astype(float)
    return {
        "metric": "concordance",
        "score": c,
        "std_error": float(np.sqrt((influence**2).sum())),
        "baseline_score": 0.5,
        "events": _events(data),
        "risk_groups": [
            {
                "name": name,
                "rows": len(group.y),
                "events": _events(group),
                "median_time": None if np.isnan(x := _medians(*_observed(group))) else float(x),
            }
            for name, group in _groups(data, risks).items()
        ],
    }


def _show(summary: Facts, score: float, where: str) -> None:
    say(f"\nHarrell's C on {where}", "bold")
    rows = [
        (
            f"{score:.3f}",
            f"± {summary['std_error']:.3f}: the share of pairs that this model puts in order",
        ),
        ("0.500", "baseline: the same risk for every row"),
    ]
    show_table(("", ""), rows, "rl")
    say(f"\nWhat happened, by predicted risk ({count(summary['events'], 'event')} in all)", "bold")
    groups = [
        (
            x["name"],
            f"{x['rows']:,}",
            f"{x['events']:,}",
            "not reached" if (m := x["median_time"]) is None else f"{m:.6g}",
        )
        for x in summary["risk_groups"]
    ]
    show_table(("Risk", "Rows", "Events", "Median time"), groups, "lrrr")
