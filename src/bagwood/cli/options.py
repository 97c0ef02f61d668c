"""The groups of flags that several commands share."""

import functools
import inspect
import shlex
from collections.abc import Callable, Mapping
from typing import Annotated

from typer import Option

from ..tables.options import ReadOptions, Roles

Command = Callable[..., None]

# The flag for each field of Roles and ReadOptions.
FLAGS = {
    "target": Option(
        "--target", "-t", metavar="COLUMN", help="What to predict. The last column by default."
    ),
    "task": Option(help="Whether the target is a class or a quantity."),
    "drop": Option(metavar="COLUMN", help="Leave a column out. Repeatable."),
    "use": Option(metavar="COLUMN", help="Keep a column that looks like an identifier."),
    "category": Option(metavar="COLUMN", help="Take a column's values as categories."),
    "time": Option(
        metavar="COLUMN", help="Orders the rows, so that scores are those on later rows."
    ),
    "group": Option(metavar="COLUMN", help="Rows with the same value are held out together."),
    "weight": Option(metavar="COLUMN", help="How much each row counts, in fitting and in scores."),
    "event": Option(metavar="COLUMN", help="With --model survival: whether the event was seen."),
    "treatment": Option(metavar="COLUMN", help="With --model causal: two values, or an amount."),
    "treated": Option(metavar="VALUE", help="Which of the two values is the treatment."),
    "propensity": Option(
        metavar="COLUMN|P", help="The chance of treatment where it is known, such as 0.5."
    ),
    "separator": Option(metavar="CHAR", help="One character, 'tab' or 'space'."),
    "decimal": Option(metavar="MARK", help="The decimal mark: '.' or ','."),
    "encoding": Option(metavar="NAME", help="Such as utf-8, windows-1252, gbk."),
    "header_row": Option(metavar="N", min=1, help="The line that holds the column names."),
    "no_header": Option("--no-header", help="There are no column names."),
    "sheet": Option(metavar="NAME", help="The sheet of a spreadsheet."),
    "missing": Option(metavar="WORD", help="One more word for a missing value. Repeatable."),
    "day_first": Option("--day-first/--month-first", help="How to read 01/02/2024."),
    "date_format": Option(metavar="FORMAT", help="Another date spelling, such as %Y%m%d."),
    "century_start": Option(metavar="YEAR", help="The earliest year that two digits stand for."),
    "match_case": Option("--match-case", help="Keep 'Yes' and 'yes' as two categories."),
}


def grouped_flags(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command one flag for each field of its Roles and ReadOptions."""

    def decorate(command: Command) -> Command:
        groups: dict[str, Callable[..., object]] = {}
        flags = []
        for name, parameter in inspect.signature(command).parameters.items():
            if parameter.annotation in (Roles, ReadOptions):
                groups[name] = parameter.annotation
                flags += _flags_of(parameter.annotation, without)
            else:
                flags.append(parameter)

        @functools.wraps(command)
        def run(**values: object) -> None:
            for name, group in groups.items():
                fields = [flag.name for flag in _flags_of(group, without)]
                values[name] = group(**{field: values.pop(field) for field in fields})
            command(**values)

        flags = [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
        run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        run.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return run

    return decorate


def _flags_of(group: Callable[..., object], without: tuple[str, ...]) -> list[inspect.Parameter]:
    return [
        field.replace(annotation=Annotated[field.annotation, FLAGS[name]])
        for name, field in inspect.signature(group).parameters.items()
        if name not in without
    ]


def as_flag(name: str, value: str | bool | None = None) -> str:
    """An option as it is typed in a shell, such as --encoding gbk."""
    if name == "day_first" and value is False:
        return "--month-first"
    flag = "--" + name.replace("_", "-")
    return f"{flag} {shlex.quote(value)}" if isinstance(value, str) else flag


def reasons_as_flags(left_out: Mapping[str, str]) -> dict[str, str]:
    """Why columns were left out, as it is printed and saved: "drop" becomes "--drop"."""
    return {name: as_flag(why) if why in FLAGS else why for name, why in left_out.items()}
