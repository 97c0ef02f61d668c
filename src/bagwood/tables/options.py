"""What the user says of a table. This file loads no Polars, so the command's help is quick."""

from dataclasses import dataclass
from enum import StrEnum

from .messages import option


class TargetKind(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


@dataclass(frozen=True)
class Roles:
    """What to predict, and from which columns."""

    target: str | None = None
    task: TargetKind | None = None
    drop: list[str] | None = None
    use: list[str] | None = None
    category: list[str] | None = None
    time: str | None = None
    group: str | None = None
    weight: str | None = None
    event: str | None = None
    treatment: str | None = None
    treated: str | None = None  # a value of the treatment
    propensity: str | None = None  # a column, or one number

    @property
    def of_rows(self) -> dict[str, str]:
        """The columns that were named as a row's time, group or weight."""
        roles = {"time": self.time, "group": self.group, "weight": self.weight}
        return {role: name for role, name in roles.items() if name is not None}


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written. None means that it is to be detected."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    no_header: bool = False
    sheet: str | None = None
    missing: list[str] | None = None
    day_first: bool | None = None
    date_format: str | None = None
    century_start: int | None = None
    match_case: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} takes '.' or ',', not {self.decimal!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise ValueError(f"{option('header_row')} counts from 1, not {self.header_row}.")
        if self.century_start is not None and not 1000 <= self.century_start <= 9900:
            raise ValueError(
                f"{option('century_start')} takes a year of four digits, such as 1930."
            )
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            cause = f"{self.encoding!r} is not a known encoding."
            raise ValueError(f"{option('encoding')}: {cause}") from None
        if self.no_header and self.header_row is not None:
            raise ValueError(
                f"{option('header_row')} and {option('no_header')} contradict each other."
            )
