"""Which files the user's paths, folders and patterns stand for."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

STDIN = Path("-")
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".parquet", ".pq", ".xlsx", ".xls", ".ods"}
# Such files are read from a folder that has none of the above, of which they may be copies.
_OTHER_SUFFIXES = {".arff", ".tab", ".libsvm", ".svm", ".svmlight"}
_LOGS = {
    "Delta": "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Paimon": "snapshot/snapshot-[0-9]*",
}
_COMPRESSED_OR_NUMBERED = re.compile(r"(\.(gz|gzip|bz2|xz|[\d_-]+|part[\d_-]*))+$")
# What editors, operating systems, Spark and people leave beside data.
_NOT_DATA = re.compile(
    r"(?i)\.(?!\.?$).*|(_[^=]*|~\$.*|\$recycle\.bin|@eadir|system volume information)"
    r"|(read_?me|licen[cs]e|copying|changelog|requirements|citation|manifest|checksums?"
    r"|(md5|sha\d+)sums?)(\.txt)?"
)


def expand(patterns: Iterable[str]) -> list[Path]:
    """The files that some paths, folders and glob patterns stand for, in order of name."""
    paths, patterns = [], list(patterns)
    for pattern in patterns:
        path = Path(pattern).expanduser()
        if path.is_dir():
            if not (found := _tables_in(path)):
                raise ValueError(f"The folder {pattern} holds no CSV, Parquet or xlsx files.")
        elif path == STDIN or path.exists():
            found = [path]
        elif not (found := _matches(path)):
            raise ValueError(f"There is no file {pattern}.")
        paths += found
    # One file that is named on its own is just that file.
    if len(paths) > 1 or paths != [Path(pattern).expanduser() for pattern in patterns]:
        _refuse_logged_tables(paths)
    return paths


def _refuse_logged_tables(paths: Sequence[Path]) -> None:
    """Such a table keeps the files that were replaced, and only its log tells which those are."""
    parts = (path.absolute() for path in paths if path.suffix == ".parquet")
    for folder in sorted({folder for path in parts for folder in path.parents}):
        for kind, log in _LOGS.items():
            if any(folder.glob(log)):
                raise ValueError(
                    f"{folder} holds a table in the {kind} format, whose files include rows that "
                    "were replaced or deleted. Export the table as plain Parquet or CSV."
                )


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Windows would sort without regard to case, and rows in another order give other trees."""
    return sorted(paths, key=lambda path: path.parts)


def _tables_in(folder: Path) -> list[Path]:
    suffixes = {
        file: Path(_COMPRESSED_OR_NUMBERED.sub("", file.name.lower())).suffix
        for file in _in_order(folder.rglob("*"))
        if not any(map(_NOT_DATA.fullmatch, file.relative_to(folder).parts)) and file.is_file()
    }
    usual = [file for file, suffix in suffixes.items() if suffix in TABLE_SUFFIXES]
    return usual or [file for file, suffix in suffixes.items() if suffix in _OTHER_SUFFIXES]


def _matches(pattern: Path) -> list[Path]:
    """Hidden files and folders match if the pattern spells them out, or nothing else matches."""
    found = _in_order(map(Path, glob.glob(str(pattern), recursive=True)))
    spelt = set(pattern.parts)
    data = [path for path in found if not any(map(_NOT_DATA.fullmatch, set(path.parts) - spelt))]
    nested = (_tables_in(path) if path.is_dir() else [path] for path in data or found)
    return list(dict.fromkeys(file for files in nested for file in files))


def partition_values(path: Path) -> dict[str, str]:
    """The columns that folders such as year=2024 give to a file's rows, as Hive and Spark write."""
    pairs = (folder.partition("=") for folder in path.absolute().parent.parts)
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def are_large(paths: Sequence[Path]) -> bool:
    """Whether reading these files takes long enough to deserve a progress bar."""
    return sum(path.stat().st_size for path in paths if path.is_file()) > 10 << 20
