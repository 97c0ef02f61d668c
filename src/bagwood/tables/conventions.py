"""What reading a training file learnt. It is saved with the model, to read new files alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any


@dataclass(frozen=True)
class Conventions:
    """How a table was written, which decides what is ambiguous in the next one."""

    file_columns: Sequence[str] = ()  # in the file's order, used or not
    needed: Sequence[str] = ()  # the names by which to find the header
    header: bool = True
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    century_start: int | None = None
    missing: Sequence[str] = ()
    match_case: bool = False
    na_is_code: Sequence[str] = ()  # the columns in which NA is a category
    units: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)  # which settle a century
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a model's categories
    # Each of these turns off a rule that came after the model was trained.
    missing_by_spelling: bool = False  # -200 is not -200.0, and #SPILL! can be a category
    keep_titles: bool = False  # a lone cell is a row, unless the header repeats below it
    raw_sheets: bool = False  # merged cells are not filled, and formulas have their saved values
    plain_text: bool = False  # ARFF and LIBSVM are delimited text
    drop_zones: bool = False  # a date with a zone is given in UTC, with none

    def pack(self) -> dict[str, Any]:
        """Plain values, for a model's notes."""
        unsaved = ("needed", "ranges", "levels")
        return {name: x for name, x in asdict(self).items() if name not in unsaved}

    @classmethod
    def unpack(cls, saved: Mapping[str, Any]) -> "Conventions":
        """From the notes of any release. A model that was fitted in Python has none."""
        found = cls(**{x.name: saved[x.name] for x in fields(cls) if x.name in saved})
        if saved and "century_start" not in saved:  # Releases up to 0.2.0 asked for no century.
            found = replace(found, century_start=1970, drop_zones=True)
        if not saved or "units" in saved:
            return found
        # Release 0.1.0 saved no units. Its models go on getting cells as they learnt them.
        found = replace(found, missing_by_spelling=True, keep_titles=True, raw_sheets=True)
        return replace(found, plain_text=bool(found.separator) and not found.header)
