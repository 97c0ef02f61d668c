"""The types and roles in the header of a file that Orange saved."""

import re

from ..cells import Declared

_TYPES = {"c", "d", "s", "t", "continuous", "discrete", "string", "time", "numeric", "text"}
_ROLES = {"class": "c", "meta": "m", "ignore": "i", "weight": "w"}
_FLAG = re.compile(r"class|meta|ignore|weight|[cmiw]|\S+=\S*")


def letters_by_rows(types: list[str], flags: list[str], width: int) -> list[str] | None:
    """If the two rows under the names are Orange's, the letters of each column's type and role."""
    # A discrete column may list its values in place of a type.
    listed = [cell for cell in types if cell not in _TYPES]
    words = [word for cell in flags for word in cell.split()]
    if len(types) < width or not all(" " in cell or not cell for cell in listed):
        return None
    if not all(map(_FLAG.fullmatch, words)):
        return None
    # Single letters could be data, so some word must be spelt out, or the roles be left empty.
    spelt = any(len(word) > 1 for word in (*words, *_TYPES.intersection(types)))
    if not spelt and (listed or words or width < 2):
        return None
    letters = ["D" if cell in ("d", "discrete") or " " in cell else "" for cell in types]
    for at, cell in enumerate(flags[:width]):
        letters[at] += "".join(_ROLES.get(word, word) for word in cell.split() if "=" not in word)
    return letters


def declared_by_names(names: list[str]) -> Declared:
    """The one-row header puts the letters before each name, as in cD#species."""
    found = {name: re.match(r"([cmiw]?[CDST]|[cmiw])#\S", name) for name in names}
    letters = {name: prefix[1] for name, prefix in found.items() if prefix}
    return declared_by_letters(letters if len(letters) > 1 or "cD" in letters.values() else {})


def declared_by_letters(letters: dict[str, str]) -> Declared:
    return Declared(
        target=next((name for name, own in letters.items() if "c" in own), None),
        categories=frozenset(name for name, own in letters.items() if "D" in own),
        unused={name: "not a feature" for name, own in letters.items() if set("miw") & set(own)},
    )
