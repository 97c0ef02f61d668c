"""What reading a training file learnt. It is saved with the model, to read new files alike."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any


@dataclass(frozen=True)
class Conventions:
    """How a table was written, which decides what is ambiguous in the next one."""

    names: Sequence[str] = ()
    file_columns: Sequence[str] = ()
    header: bool = True
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()
    match_case: bool = False
    na_is_code: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    legacy: bool = False

    def pack(self) -> dict[str, Any]:
        """Plain values, for a model's notes."""
        return {key: x for key, x in asdict(self).items() if key not in ("names", "legacy")}

    @classmethod
    def unpack(cls, saved: Mapping[str, Any]) -> "Conventions":
        known = {x.name: saved[x.name] for x in fields(cls) if x.name in saved}
        return cls(**known, legacy=bool(saved) and "units" not in saved)
