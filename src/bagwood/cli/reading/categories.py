"""Categories as people type them: "Yes", "yes" and "YES." are one."""

from collections.abc import Sequence

import polars as pl


def spelling_key(text: pl.Series, match_case: bool) -> pl.Series:
    """What the spellings of one category have in common."""
    key = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(-?\d+)\.0+$", "${1}")
    )
    if not match_case:
        key = key.str.replace(r"(\p{L})\.$", "${1}")
        lower = key.str.to_lowercase()
        # In short codes, such as the genotypes AA, Aa and aa, case can carry meaning.
        is_code = lower.str.contains("^[a-z]{1,2}$") & ~lower.is_in(["no", "ja", "si", "ok"])
        key = pl.when(is_code).then(key).otherwise(lower)
    return text.to_frame().select(key).to_series()


def variant_spellings(text: pl.Series, match_case: bool) -> dict[str, str]:
    """Each rarer spelling of a category, with the commonest one."""
    counts = text.drop_nulls().rename("text").value_counts(name="n")
    return dict(
        counts.with_columns(key=spelling_key(counts["text"], match_case))
        .sort("n", "text", descending=[True, False])
        .select("text", usual=pl.col("text").first().over("key"))
        .filter(pl.col("text") != pl.col("usual"))
        .iter_rows()
    )


def case_clashes(text: pl.Series) -> list[str]:
    """The categories that differ from another in letter case alone."""
    levels = text.drop_nulls().unique().sort()
    return levels.filter(levels.str.to_lowercase().is_duplicated()).to_list()


class Levels:
    """The categories that a model knows, to bring other spellings to."""

    def __init__(self, levels: Sequence[str], match_case: bool) -> None:
        self._match_case = match_case
        self._levels = pl.Series(list(levels), dtype=pl.String)
        self._by_key: dict[str, str | None] = {}
        for key, level in zip(self._key(self._levels), levels, strict=True):
            self._by_key[key] = None if key in self._by_key else level

    def _key(self, text: pl.Series) -> pl.Series:
        key = spelling_key(text.str.strip_chars(), self._match_case)
        return key if self._match_case else key.str.to_lowercase()

    def known(self, text: pl.Series) -> pl.Series:
        return text.is_in(self._levels.implode())

    def respell(self, text: pl.Series) -> pl.Series:
        """Replace each value that can only mean one known category."""
        new = text.filter(~self.known(text)).unique()
        pairs = zip(new, map(self._by_key.get, self._key(new)), strict=True)
        spellings = {value: level for value, level in pairs if level is not None}
        return text.replace(spellings) if spellings else text
