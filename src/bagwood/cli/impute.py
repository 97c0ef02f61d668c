"""`bagwood impute`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..estimators.imputer import ForestImputer
from ..tables.cells import SHEET_CELL
from ..tables.columns import ColumnReader
from ..tables.conventions import Conventions
from ..tables.dataset import Dataset, build_dataset
from ..tables.files import read_all
from ..tables.gaps import fill_gaps
from ..tables.messages import count, listing, option
from ..tables.options import ReadOptions, Roles
from ..tables.overwriting import check_model_or_page, check_outputs, check_table
from ..tables.paths import are_large, expand
from ..tables.target import choose_target
from ..tables.writing import like_formulas, table_writer
from .kinds.isolation import NoTarget
from .options import reasons_as_flags
from .terminal import Notes, say, show_json, show_table

_WEAK = 0.95  # of the error of a plain guess
_SHEET = "imputed"


def run(
    files: Sequence[str],
    roles: Roles,
    options: ReadOptions,
    trees: int,
    seed: int,
    output: Path,
    report: Path | None,
    as_json: bool,
    no_target: bool,
    force: bool,
) -> None:
    paths, note = expand(files), Notes()
    check_outputs(paths, {"--output": output, "--report": report})
    if no_target and roles.target is not None:
        raise ValueError("--target and --no-target contradict each other.")
    check_model_or_page("--report", report, ".html", force)
    table_writer(output, _SHEET, paths[0])  # which refuses an unknown suffix before the work
    if not force:
        check_table(output, _SHEET)
    table, cells = read_all(paths, options, note, are_large(paths))
    reader = ColumnReader(table, options, Conventions(), note)
    data = build_dataset(reader, cells, roles, NoTarget())
    _check(data)
    target = None
    if not no_target:
        dropped, taken = (
            {x for x, y in data.left_out.items() if y == why} for why in ("drop", "weight")
        )
        # An identifier at the end is no target, and guarding it would leave the real one open.
        taken |= {name for name, why in data.left_out.items() if why == "identifier"}
        target = choose_target(table, roles, dropped, taken, note)
        note(f"No other column is filled from {target!r} (--no-target allows it).")
    verbose = are_large(paths) or data.X.height * data.X.width > 10**5
    imputer = ForestImputer(trees, skip_complete=True, random_state=seed, verbose=verbose)
    predicted, errors, rounds = _impute(imputer, data, target)
    suffix = output.suffix.lower()
    keeps_types = suffix in (".parquet", ".xlsx")
    filled = fill_gaps(data, predicted, suffix if keeps_types and table.format == "text" else None)
    # Beside a decimal comma, a comma between cells would make 1,234 read as thousands.
    separator = ";" if data.conventions.decimal == "," or data.conventions.separator == ";" else ","
    table_writer(output, _SHEET, paths[0], separator)([filled])
    escaped = [
        x.name for x in filled if x.dtype in (pl.String, SHEET_CELL) and like_formulas(x).any()
    ]
    if escaped and not keeps_types:
        note(
            f"Some cells of {listing(escaped)} got an apostrophe, or a spreadsheet would run them "
            "as formulas. A .parquet or .xlsx output keeps them as they are."
        )
    summary, notes = _summary(data, errors, rounds, target), list(note.said)
    note(f"Wrote {count(filled.height, 'row')} to {output}.")
    if report is not None:
        from ..report.pages import write_page

        write_page(report, "impute", data, notes, summary=summary)
        note(f"Wrote the report to {report}.")
    (show_json if as_json else _show)(summary)
    for warning in summary["warnings"]:
        note(f"Warning: {warning}")


def _check(data: Dataset) -> None:
    for name, reason in data.left_out.items():
        if reason == "empty":
            raise ValueError(
                f"Column {name!r} has no value to impute from. To copy it as it is, give "
                f"{option('drop', name)}."
            )
    if data.X.width == 1:
        hint = " If the file has more, give --separator." * (not data.left_out)
        raise ValueError(f"Column {data.X.columns[0]!r} has no other to be imputed from.{hint}")


def _impute(
    imputer: ForestImputer, data: Dataset, target: str | None
) -> tuple[pl.DataFrame, dict[str, float], int]:
    """The filled table, each column's error, and the rounds.

    The target joins once the others are filled. Cells that were filled from it would give it away
    to a model that is trained on them.
    """
    steps = [[x for x in data.X if x.name != target], [x for x in data.X if x.name == target]]
    filled: list[pl.Series] = []
    errors: dict[str, float] = {}
    rounds = 0
    for columns in steps:
        filled += columns
        if not any(column.has_nulls() for column in columns):
            continue
        X = pl.DataFrame(filled)
        if X.width == 1:  # With nothing to learn from, the trees give a plain guess.
            X = X.with_columns(pl.lit(0.0).alias(f"not {X.columns[0]}"))
        imputer.set_params(categorical_features=[x.name for x in X if x.dtype == pl.String])
        filled = imputer.fit_transform(X, **data.fit_arguments(imputer)).get_columns()[
            : len(filled)
        ]
        found = dict(zip(X.columns, imputer.oob_error_, strict=True))
        errors |= {column.name: found[column.name] for column in columns}
        rounds = max(rounds, imputer.n_iter_)
    return pl.DataFrame(filled), errors, rounds


def _summary(
    data: Dataset, errors: dict[str, float], rounds: int, target: str | None
) -> dict[str, Any]:
    kinds = data.kinds
    columns: list[dict[str, Any]] = [
        {
            "name": name,
            "kind": kinds[name],
            "filled": data.X[name].null_count(),
            "oob_error": float(errors[name]),
            "baseline_error": _baseline_error(data, data.X[name]),
        }
        for name in data.X.columns
        if data.X[name].has_nulls()
    ]
    warnings = [
        f"The other columns say little about {x['name']!r}, so the values filled in there are "
        "hardly better than a plain guess."
        for x in columns
        if x["oob_error"] > _WEAK * x["baseline_error"]
    ]
    if any(x["name"] == target for x in columns):
        warnings.append(
            f"The gaps of the target {target!r} were filled too, so a model's score on those rows "
            f"would flatter it. To leave them, give {option('drop', target)} --no-target."
        )
    return {
        "rows": data.X.height,
        "filled": sum(x["filled"] for x in columns),
        "rounds": rounds,
        "columns": columns,
        "left_out": reasons_as_flags(data.left_out),
        "warnings": warnings,
    }


def _baseline_error(data: Dataset, column: pl.Series) -> float:
    """That of the mean, or of the commonest level."""
    if column.dtype != pl.String:
        return 1.0
    rows = pl.DataFrame({"level": column, "weight": data.row_weights}).drop_nulls()
    weights = rows.group_by("level", maintain_order=True).sum()["weight"].to_numpy()
    return float(1 - weights.max() / weights.sum())


def _show(summary: dict[str, Any]) -> None:
    if not summary["columns"]:
        say("There was no gap to fill.")
        return
    say(f"Filled {count(summary['filled'], 'gap')} in {count(summary['rows'], 'row')}", "bold")
    forms = ("{name}", "{kind}", "{filled:,}", "{oob_error:.3f}", "{baseline_error:.3f}")
    rows = ([form.format(**column) for form in forms] for column in summary["columns"])
    show_table(("Column", "Kind", "Filled", "Error", "Plain guess"), rows, "llrrr")
    say(
        "\nErrors are out of bag. For a category it is the share that is wrong, and otherwise the "
        "typical miss\nin standard deviations. A plain guess is the commonest value, or the mean."
    )
