"""The wording of notes and errors."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Note = Callable[[str], None]
"""Tells the user of a choice that was made for them."""

OptionStyle = Callable[[str, str | bool | None], str]
"""Writes an option's name, and its value unless that is None, as the user would type them."""


def as_keyword(name: str, value: str | bool | None) -> str:
    return name if value is None else f"{name}={value!r}"


OPTION_STYLE: ContextVar[OptionStyle] = ContextVar("option_style", default=as_keyword)


def option(name: str, value: str | bool | None = None) -> str:
    """An option, for a message: a keyword in Python, and a flag on the command line."""
    return OPTION_STYLE.get()(name, value)


def are_options_flags() -> bool:
    """For advice that differs between the command line and Python by more than a spelling."""
    return OPTION_STYLE.get() is not as_keyword


@contextmanager
def option_style(style: OptionStyle) -> Iterator[None]:
    """Within this block, messages write options in the given style."""
    token = OPTION_STYLE.set(style)
    try:
        yield
    finally:
        OPTION_STYLE.reset(token)


def name_key(name: str) -> str:
    """A column name without the differences that a person would overlook."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def suggest(name: str, choices: Sequence[str], noun: str) -> str:
    """A sentence that offers the choices nearest to a misspelt name."""
    keys = {name_key(choice): choice for choice in choices}
    near = difflib.get_close_matches(name_key(name), keys)
    near += [key for key in keys if name_key(name) in key and key not in near]
    if near:
        return f"Did you mean {' or '.join(repr(keys[key]) for key in near[:3])}?"
    return f"The {noun} are {listing(choices, 30)}."


def listing(values: Sequence[object], most: int = 5) -> str:
    """The first few values, quoted, and a count of the rest."""
    shown = ", ".join(repr(value) for value in values[:most])
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def count(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def for_terminal(text: object) -> str:
    """Text whose control characters are shown, and not obeyed by the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))
