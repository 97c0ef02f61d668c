"""Copy cells from an input to an output, each with the value and the type that it had."""

import polars as pl

from .cells import SHEET_CELL, Cells
from .values.missing import QUOTED_NA

_AMOUNT = r"^-?(0|[1-9][\d.,' \p{Zs}]*|0[.,]\d+)([eE][-+]\d+)?$"
_WHOLE_DATE = (
    r"^(\d{4}\D\d\d?\D\d\d?|\d\d?\D(\d\d?|\pL{3,9})\D\d{4}|\pL{3,9} \d\d?,? \d{4})"
    r"([ T]\d\d?:\d\d(:\d\d(\.\d{1,6})?)?( ?[AaPp][Mm])?)?$"
)


def copy_of(cells: Cells, name: str) -> pl.Series:
    """A column as its file has it. That of a sheet has the type `SHEET_CELL`."""
    column = cells.padded(name)
    if column.dtype == pl.String:
        column = column.str.replace(QUOTED_NA, "NA", literal=True)
    if not cells.sheets:
        return column
    parts = []
    origins = cells.origin.with_columns(text=column.cast(pl.String).replace("", None))
    for origin in origins.with_columns(run=pl.col("source").rle_id()).partition_by("run"):
        stored = cells.sheets.get(origin["source"][0], dict)().get(name)
        if stored is None:  # The rows are from another kind of file, or the column from a folder.
            parts.append(origin.select("text").to_struct().cast(SHEET_CELL))
        else:
            parts.append(stored.gather(origin["number"] - 1))
    return pl.concat(parts).rename(name)


def typed(text: pl.Series, values: pl.Series | None = None, decimal: str = ".") -> pl.Series:
    """A text file's column as numbers or dates, where those say just what the text says.

    `values` are what it was read as. Units, leading zeros, time zones, periods, years of two digits
    and versions such as 3.9 and 3.10 all stay text.
    """
    written = text.str.strip_chars().replace("", None)
    values = written.cast(pl.Float64, strict=False) if values is None else values
    if values.null_count() > written.null_count() or not written.count():
        return text
    if values.dtype == pl.Datetime:
        return values if written.str.contains(_WHOLE_DATE).all() else text
    if not values.dtype.is_numeric() or not written.str.contains(_AMOUNT).all():
        return text
    fraction = written.str.extract(rf"[{decimal}](\d+)$")
    places = fraction.str.len_chars().fill_null(0).filter(written.is_not_null())
    digits = written.str.replace_all(r"[eE].*|\D", "").str.strip_chars_start("0").str.len_chars()
    whole = written.cast(pl.Int64, strict=False)
    if whole.count() == written.count():
        return whole
    if (digits > 17).any():  # which is more than a float holds
        return text
    if fraction.str.contains(r"\d0$").any():
        # Decimals keep their last zeros, but the whole column has one number of places.
        fits = places.n_unique() == 1 and places[0] <= 15 and (digits <= 15).all()
        return values.cast(pl.Decimal(18, places[0])) if fits else text
    whole = values.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(values).all() else values
