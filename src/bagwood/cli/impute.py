"""`bagwood impute`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from ..estimators.imputer import ForestImputer
from ..tables.dataset import Dataset, load_dataset
from ..tables.gaps import fill_gaps
from ..tables.messages import count, listing, option
from ..tables.options import ReadOptions, Roles
from ..tables.paths import are_large, expand
from ..tables.writing import check_not_a_table, check_outputs, like_formulas, table_writer
from .kinds.isolation import NoTarget
from .options import reasons_as_flags
from .terminal import Notes, say, show_json, show_table

_WEAK = 0.95  # of the error of a plain guess


def run(
    files: Sequence[str],
    roles: Roles,
    options: ReadOptions,
    trees: int,
    seed: int,
    output: Path,
    report: Path | None,
    as_json: bool,
) -> None:
    paths, note = expand(files), Notes()
    check_outputs(paths, {"--output": output, "--report": report})
    check_not_a_table("--report", report, ".html")
    table_writer(output)  # which refuses an unknown suffix before the work is done
    data = load_dataset(paths, roles, options, note, NoTarget())
    _check(data)
    imputer = ForestImputer(
        trees,
        skip_complete=True,
        categorical_features=[name for name, kind in data.kinds.items() if kind == "category"],
        random_state=seed,
        verbose=are_large(paths) or data.X.height * data.X.width > 10**5,
    )
    predicted = imputer.fit_transform(data.X, **data.fit_arguments(imputer))
    keeps_types = output.suffix.lower() in (".parquet", ".xlsx")
    filled = fill_gaps(data, predicted, keeps_types)
    # Beside a decimal comma, a comma between cells would make 1,234 read as thousands.
    separator = ";" if data.conventions.decimal == "," or data.conventions.separator == ";" else ","
    table_writer(output, "imputed", separator)([filled])
    escaped = [x.name for x in filled if x.dtype == pl.String and like_formulas(x).any()]
    if escaped and not keeps_types:
        note(
            f"Some cells of {listing(escaped)} got an apostrophe, or a spreadsheet would run them "
            "as formulas. A .parquet or .xlsx output keeps them as they are."
        )
    summary, notes = _summary(data, imputer), list(note.said)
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


def _summary(data: Dataset, imputer: ForestImputer) -> dict[str, Any]:
    errors, kinds = dict(zip(data.X.columns, imputer.oob_error_, strict=True)), data.kinds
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
    return {
        "rows": data.X.height,
        "filled": sum(x["filled"] for x in columns),
        "rounds": imputer.n_iter_,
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
