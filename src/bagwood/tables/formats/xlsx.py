"""What an xlsx file says of its cells that fastexcel does not pass on."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree import ElementTree

LARGEST_UNPACKED, MAX_CELLS = 4 << 30, 200_000_000
_REFERENCE = rb"([A-Z]{1,3})(\d{1,9})"
_CORNER = re.compile(rb'dimension ref="\w+:%s"' % _REFERENCE)
_MERGED = re.compile(rb'mergeCell ref="%s:%s"' % (_REFERENCE, _REFERENCE))
_CELL = rb'c r="%s"([^>]*)(?<!/)>\s*' % _REFERENCE
_FILLED = re.compile(_CELL + rb"<(?!/)")
_FORMULA = rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*"
_CALCULATED = re.compile(_CELL + _FORMULA + rb"(?:<(?:\w+:)?v>([^<]*))?")
_ERROR = re.compile(rb'( t="e"[^>]*>\s*(?:%s)?<(?:\w+:)?v>)[^<]*' % _FORMULA)

Place = tuple[int, int]
"""A row and a column, each from 0."""


@dataclass(frozen=True)
class SheetFacts:
    merged: list[tuple[Place, Place]]  # the first and last cell of each range
    uncalculated: list[Place]  # formulas with no saved value


def check_size(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is loaded as a full grid, so one stray value far away could take all memory."""
    if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
        raise ValueError(f"{name} unpacks to over 4 GB. Save it as CSV or Parquet.")
    for part in filter(_is_sheet, archive.namelist()):
        with archive.open(part) as sheet:
            corner = _CORNER.search(sheet.read(4096))
        if corner is None or _n_cells(*corner.groups()) <= MAX_CELLS:
            continue
        # The stated corner counts cells that have only a format. Those are not loaded.
        letters, row = b"A", 1
        for block in _blocks(archive, part):
            for cell in _FILLED.finditer(block):
                letters = max(letters, cell[1], key=lambda x: (len(x), x))
                row = max(row, int(cell[2]))
        if _n_cells(letters, b"%d" % row) > MAX_CELLS:
            raise ValueError(
                f"A sheet of {name} reaches to cell {letters.decode()}{row}, which makes over "
                f"{MAX_CELLS:,} cells. Delete unused rows and columns, or save as CSV."
            )


def sheet_facts(archive: zipfile.ZipFile, sheet: str) -> SheetFacts:
    merged, unsaved, zeros, has_results = [], [], [], False
    if part := _find_part(archive, sheet):
        for block in _blocks(archive, part):
            merged += [(_place(*x[:2]), _place(*x[2:])) for x in _MERGED.findall(block)]
            for cell in _CALCULATED.finditer(block) if re.search(rb"[<:]f[ >]", block) else ():
                if not cell[4] and b't="str"' not in cell[3]:  # A formula can give empty text.
                    unsaved.append(_place(cell[1], cell[2]))
                elif cell[4] == b"0" and not has_results:
                    zeros.append(_place(cell[1], cell[2]))
                else:
                    has_results = True
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate on opening.
    if zeros and not has_results and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"):
        unsaved += zeros
    return SheetFacts(merged, unsaved)


def with_plain_errors(archive: zipfile.ZipFile) -> bytes:
    """The file with #N/A for each error value, since fastexcel refuses those that are new."""
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for part in archive.namelist():
            content = archive.read(part)
            changed.writestr(part, _ERROR.sub(rb"\1#N/A", content) if _is_sheet(part) else content)
    return copy.getvalue()


def _is_sheet(part: str) -> bool:
    return part.startswith("xl/worksheets/") and part.endswith(".xml")


def _find_part(archive: zipfile.ZipFile, sheet: str) -> str | None:
    """Where a sheet is in the archive. None in other kinds of spreadsheet."""
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return None
    entries = (x for x in book.iterfind(".//{*}sheet") if x.get("name") == sheet)
    ids = [value for x in entries for key, value in x.items() if key.endswith("}id")]
    targets = [link.get("Target", "") for link in links if link.get("Id") in ids]
    parts = ("xl/" + target.removeprefix("/").removeprefix("xl/") for target in targets)
    return next((part for part in parts if part in archive.namelist()), None)


def _blocks(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML, cut between rows."""
    rest = b""
    with archive.open(part) as sheet:
        while block := sheet.read(1 << 24):
            whole, end, rest = (rest + block).rpartition(b"row>")
            yield whole + end
    yield rest


def _place(letters: bytes, number: bytes) -> Place:
    column = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
    return int(number) - 1, column - 1


def _n_cells(letters: bytes, number: bytes) -> int:
    row, column = _place(letters, number)
    return (row + 1) * (column + 1)
