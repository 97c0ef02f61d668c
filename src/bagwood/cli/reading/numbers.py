"""Numbers as people write them."""

import polars as pl

# Whole parts may be grouped in threes, or as in India. {g} groups and {d} marks the decimals.
_SHAPE = r"^[-+]?(\d*|[1-9]\d{{0,2}}([{g} ']\d{{2,3}})*[{g} ']\d{{3}})([{d}]\d*)?([eE][-+]?\d+)?$"
_TRUTH = {"true": 1.0, "false": 0.0}


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """The numbers in some text, given its decimal mark. Null where a cell is not a number."""
    plain = text if decimal == "." else text.str.replace_many([",", "."], [".", ","])
    numbers = plain.cast(pl.Float64, strict=False)
    rest = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(rest):
        odd = text.gather(rest)
        distinct = odd.unique()
        values = _parse_decorated(distinct, decimal)
        numbers.scatter(rest, odd.replace_strict(distinct, values, return_dtype=pl.Float64))
    return numbers


def _parse_decorated(text: pl.Series, decimal: str) -> pl.Series:
    """Thousands marks, currency signs, per cent, accountants' negatives, true and false."""
    group = "," if decimal == "." else "."
    bare = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        .str.replace(r" ?\p{Sc} ?", "")
        .str.replace(r"^\((.*)\)$", "-${1}")
        .str.replace(r"^(.*\d)-$", "-${1}")
    )
    digits = bare.str.replace(r" ?%$", "")
    value = (
        digits.str.replace_all(f"[{group} ']", "")
        .str.replace(decimal, ".", literal=True)
        .cast(pl.Float64, strict=False)
    )
    number = pl.when(digits.str.contains(_SHAPE.format(g=group, d=decimal))).then(
        pl.when(bare.str.ends_with("%")).then(value / 100).otherwise(value)
    )
    truth = pl.first().str.to_lowercase().replace_strict(_TRUTH, default=None)
    return text.to_frame().select(pl.coalesce(number, truth)).to_series()


def decimal_evidence(text: pl.Series) -> tuple[str | None, pl.Series]:
    """The decimal mark that makes numbers of more cells, and the cells that it matters for.

    "1.5" speaks for a point and "0,125" for a comma, but "1,234" for neither.
    """
    marked = text.str.contains_any([".", ",", "．", "，"]).fill_null(False)
    if marked.any():
        marked = text.str.contains(r"^[^\p{L}]*[.,．，]\d[^\p{L}]*([eE][-+]?\d+)?$").fill_null(
            False
        )
    if not marked.any():
        return None, marked
    cells = text.filter(marked)
    # A thousand cells nearly always settle it, and spare a slow reading by the wrong mark.
    for some in (cells.head(1000), cells):
        point, comma = parse_numbers(some, "."), parse_numbers(some, ",")
        if point.count() != comma.count():
            return "." if point.count() > comma.count() else ",", marked
    return None, marked.scatter(marked.arg_true(), (point != comma).fill_null(False))
