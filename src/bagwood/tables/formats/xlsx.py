"""What an xlsx file says of its cells that fastexcel does not pass on.

openpyxl could tell the same, but it takes five times as long as all the rest of reading.
"""

import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

LARGEST_UNPACKED, MAX_CELLS = 4 << 30, 200_000_000
_REFERENCE = rb"([A-Z]{1,3}\d{1,9})"
_CORNER = re.compile(rb'dimension ref="\w+:%s"' % _REFERENCE)
_MERGED = re.compile(rb'mergeCell ref="%s:%s"' % (_REFERENCE, _REFERENCE))
_CELL = rb'c r="%s"([^>]*)(?<!/)>\s*' % _REFERENCE
_FILLED = re.compile(_CELL + rb"<(?!/)")
_FORMULA = rb"<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[\w:]+>)\s*"
_CALCULATED = re.compile(_CELL + _FORMULA + rb"(?:<(?:\w+:)?v>([^<]*))?")
_ERROR = re.compile(rb'( t="e"[^>]*>\s*(?:%s)?<(?:\w+:)?v>)[^<]*' % _FORMULA)
_ERROR_CELL = re.compile(_CELL + rb"(?:%s)?<(?:\w+:)?v>(#[^<]*)" % _FORMULA)

Place = tuple[int, int]
"""A row and a column, each from 0."""


def check_size(archive: ZipFile, name: str) -> None:
    """A sheet is loaded as a full grid, so one stray value far away could take all memory."""
    if sum(part.file_size for part in archive.infolist()) > LARGEST_UNPACKED:
        raise ValueError(f"{name} unpacks to over 4 GB. Save it as CSV or Parquet.")
    for part in filter(_is_sheet, archive.namelist()):
        with archive.open(part) as sheet:
            corner = _CORNER.search(sheet.read(4096))
        if corner is None or _fits(*_place(corner[1])):
            continue
        # The stated corner counts cells that have only a format. Those are not loaded.
        far = (0, 0)
        for block in _blocks(archive, part):
            for row, column in (_place(cell[1]) for cell in _FILLED.finditer(block)):
                far = max(far[0], row), max(far[1], column)
        if not _fits(*far):
            raise ValueError(
                f"A sheet of {name} reaches to cell {xl_rowcol_to_cell(*far)}, which makes over "
                f"{MAX_CELLS:,} cells. Delete unused rows and columns, or save as CSV."
            )


def scan_sheet(archive: ZipFile, sheet: str) -> tuple[list[tuple[Place, Place]], list[Place]]:
    """The first and last cell of each merged range, and the formulas with no saved value."""
    merged, unsaved, zeros = [], [], []
    has_results = False
    part = _find_part(archive, sheet)
    for block in _blocks(archive, part) if part else ():
        merged += [(_place(first), _place(last)) for first, last in _MERGED.findall(block)]
        formulas = _CALCULATED.findall(block) if re.search(rb"[<:]f[ >]", block) else ()
        for reference, attributes, value in formulas:
            if not value and b't="str"' not in attributes:  # A formula can give empty text.
                unsaved.append(_place(reference))
            elif value == b"0" and not has_results:
                zeros.append(_place(reference))
            else:
                has_results = True
    # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate on opening.
    if zeros and not has_results and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"):
        unsaved += zeros
    return merged, unsaved


def error_cells(content: bytes, sheet: str) -> dict[Place, str]:
    """The cells that hold an error such as #DIV/0!, which fastexcel gives as empty."""
    if not is_zipfile(io.BytesIO(content)):
        return {}
    with ZipFile(io.BytesIO(content)) as archive:
        part = _find_part(archive, sheet)
        blocks = (x for x in _blocks(archive, part) if b't="e"' in x) if part else ()
        found = (cell for block in blocks for cell in _ERROR_CELL.findall(block))
        return {_place(reference): value.decode() for reference, _, value in found}


def counts_back_from_30_december(archive: ZipFile) -> bool:
    """Whether its dates before 1900, which Excel has none of, are as in LibreOffice and openpyxl.

    XlsxWriter, which passes for this build of Excel, counts back from the 31st.
    """
    book = "xl/workbook.xml"
    return book in archive.namelist() and b'rupBuild="4505"' not in archive.read(book)


def with_plain_errors(archive: ZipFile) -> bytes:
    """The file with #N/A for each error value, since fastexcel refuses those that are new."""
    copy = io.BytesIO()
    with ZipFile(copy, "w") as changed:
        for part in archive.namelist():
            content = archive.read(part)
            changed.writestr(part, _ERROR.sub(rb"\1#N/A", content) if _is_sheet(part) else content)
    return copy.getvalue()


def _is_sheet(part: str) -> bool:
    return part.startswith("xl/worksheets/") and part.endswith(".xml")


def _find_part(archive: ZipFile, sheet: str) -> str | None:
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


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML, cut between rows."""
    rest = b""
    with archive.open(part) as sheet:
        while block := sheet.read(1 << 24):
            whole, end, rest = (rest + block).rpartition(b"row>")
            yield whole + end
    yield rest


def _place(reference: bytes) -> Place:
    return xl_cell_to_rowcol(reference.decode())


def _fits(row: int, column: int) -> bool:
    return (row + 1) * (column + 1) <= MAX_CELLS
