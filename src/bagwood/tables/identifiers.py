"""Columns that only tell rows apart. A forest learns the order of the file from them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

_THINGS = (
    "account|acct|application|booking|card|case|claim|client|contract|cust|customer|document|emp"
    "|employee|entry|invoice|item|line|loan|member|obs|observation|order|participant|passport"
    "|patient|phone|policy|product|receipt|record|ref|reference|registration|respondent|roll|row"
    "|sample|seq|serial|sl|sr|student|subject|ticket|tracking|transaction|txn|user"
)
# Matched against a name's `words_of`.
_ID_NAME = re.compile(
    r"(^| )(ids?|[ug]?uid|identifiers?|identifiant|identificador|pk|sku|ssn)$|^id |. (no|nr|#|key)$"
    r"|^(no|nr|n°|#|index|idx|key|row|row ?names?|serial|seqn?|obs|ref|reference|sno|[ro]id|mrn)$"
    rf"|(^| )({_THINGS}) ?(ids?|no|nr|nbr|num|number|key|code|ref|index)$"
    r"|(kunden|auftrags|rechnungs|personal|artikel|bestell|lfd ?)(nr|nummer)$"
    r"|^(unnamed \d+|level \d|index level \d+)$|编号|序号|学号|編號|序號|[单账工]号|番号|번호|номер"
)
# What pandas, Dask and R's readr call an index with no name, once it has been through a file.
_INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)*|level_0|__(index_level_\d+|null_dask_index)__|\.\.\.1|_c0"
)
_PART = r"[^\d\pL]*(\d+|\pL+)[^\d\pL]*"  # of a code, with its marks: s01r2 has four
_MOST_PARTS, _LEAST_SUBJECTS = 4, 8


def words_of(name: str) -> str:
    """In lower case, and with one space between them."""
    split = re.sub(r"(?<=[a-z])(?=[A-Z])|(?=#)", " ", name).lower().replace("№", "no")
    return " ".join(re.findall(r"(?:[^\W_]|[#°])+", split.replace("º", "°")))


def has_identifier_name(name: str, columns: Sequence[str]) -> bool:
    words = words_of(name)
    if words.endswith(" no") and any(
        other.lower() == name.lower()[:-2] + "yes" for other in columns
    ):
        return False  # a count, as in votes_yes and votes_no
    return bool(_ID_NAME.search(words))


def names_a_thing(name: str) -> bool:
    """Whether a name is that of an identifier, or of what one identifies, such as "patient"."""
    things = f"{_THINGS}|person|household|family|device|store|shop|site|school|session|speaker"
    return has_identifier_name(name, ()) or bool(re.fullmatch(things, name.lower()))


def are_distinct_codes(text: pl.Series) -> bool:
    """Whether nearly every row has its own value, and none has a fraction."""
    distinct = text.count() >= 5 and text.drop_nulls().n_unique() >= 0.9 * text.count()
    return distinct and not text.str.contains(r"^-?\d*[.,]\d*[1-9]").any()


def subjects_in(codes: pl.Series) -> Iterator[pl.Series]:
    """The parts of an identifier that could name repeated subjects: 309 in 309_1, s01 in s01r2."""
    known, is_named = codes.drop_nulls(), names_a_thing(codes.name)
    n_codes, some = known.n_unique(), known[:1000]
    if n_codes < max(2 * _LEAST_SUBJECTS, 0 if is_named else len(codes) / 2):
        return
    is_code = some.str.contains(r"\d") & (some.str.len_chars() <= 100)  # and no name, nor prose
    if not is_named:
        is_code &= ~some.str.contains(r"^[-+]?\d+[.,]\d+$|^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b")
    if is_code.sum() < 0.9 * len(some):
        return
    for end in (f"{_PART}$", f"^{_PART}"):
        stems, n_before = codes, n_codes
        for _ in range(_MOST_PARTS):
            stems = stems.str.replace(end, "")
            sizes = stems.drop_nulls().unique_counts().to_numpy()
            if len(sizes) < _LEAST_SUBJECTS or sizes.max() > 0.25 * len(known):
                break
            if len(sizes) <= 0.8 * n_before:
                n_before = len(sizes)
                # A word before a serial number, as in NY-10482, is a category and not a subject.
                has_digits = stems[:1000].str.contains(r"\d").any()
                if has_digits or codes.str.replace_all(r"\D", "").n_unique() <= n_codes / 4:
                    yield stems


def is_identifier(column: pl.Series, columns: Sequence[str], header: bool) -> bool:
    """Whether a column's values, whatever its name, only tell the rows apart."""
    size = column.count()
    if size < 10:
        return False
    if column.dtype == pl.String:
        # Nothing can be learnt from a category of one row, yet it tempts a tree to split.
        once = (column.drop_nulls().rename("").value_counts()["count"] == 1).sum()
        return once > (0.5 if size >= 100 else 0.9) * size
    if not column.dtype.is_numeric() or len(columns) == 2:
        return False
    values = column.to_numpy()
    values = values[~np.isnan(values)]
    if (values != np.round(values)).any():
        return False
    counts_up = np.diff(values) == 1
    if values[0] in (0, 1) and counts_up.all():
        return True
    # An index repeats where frames were joined, and has gaps where rows were filtered.
    unnamed = column.name == columns[0] == "column_1"
    only_unnamed = unnamed and header and not any(x.startswith("column_") for x in columns[1:])
    if only_unnamed or _INDEX_NAME.fullmatch(column.name):
        return True
    if (column.name.lower() == "index" or (unnamed and header)) and counts_up.mean() > 0.8:
        return True
    if not unnamed:
        return False
    # With no name to go by: a shuffled index, or long serial numbers.
    n_distinct = len(np.unique(values))
    is_index = n_distinct == size and values.max() < 2 * size
    return bool(is_index or (n_distinct >= 0.9 * size and values.min() >= 10_000))
