"""ARFF and LIBSVM files, read whole by SciPy and scikit-learn."""

import io
import re
from typing import IO

import numpy as np
import polars as pl

from ..cells import Cells, Declared, InputFile, Table
from ..layout.header import unique_names

MAX_LIBSVM_CELLS = 200_000_000
_ARFF = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*(%[^\n]*\n\s*)*@relation\s")
_NUMBER = rb"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LIBSVM_ROW = re.compile(
    rb"(?:%s(?:,%s)*)?(?:\s+qid:\d+)?((?:\s+(?:0|[1-9]\d*):%s)*)\s*" % (_NUMBER, _NUMBER, _NUMBER)
)


def is_arff(head: bytes) -> bool:
    return bool(_ARFF.match(head))


def is_libsvm(head: bytes) -> bool:
    """Whether the first lines each have a label, and then pairs of index:value in rising order."""
    lines = [line.partition(b"#")[0] for line in head.split(b"\n", 50)[:-1]]
    lines = [line for line in lines or [head.rpartition(b" ")[0]] if line.strip()]
    indices = []
    for line in lines:
        if not (row := _LIBSVM_ROW.fullmatch(line)):
            return False
        indices.append([int(pair.partition(b":")[0]) for pair in row[1].split()])
    # A number and a time of day, as in "3 12:30", would pass the other checks.
    is_clock = all(re.fullmatch(rb"\S+(\s+\d\d?:[0-5]\d)+\s*", line) for line in lines)
    is_clock &= not all(row[:2] in ([0, 1], [1, 2]) for row in indices)
    return any(indices) and all(row == sorted(set(row)) for row in indices) and not is_clock


def open_arff(text: str, source: InputFile) -> Table:
    from scipy.io import arff

    lines = [line.strip() for line in text.lstrip("\ufeff").splitlines()]
    try:
        if any(line.startswith("{") for line in lines):
            raise ValueError("its rows are sparse")
        text = "\n".join(line if line[0] == "@" else _tidy(line) for line in lines if line)
        records, about = arff.loadarff(io.StringIO(text + "\n"))
    except (OSError, ValueError, NotImplementedError, IndexError, StopIteration) as error:
        cause = "it has values that are not ASCII" if isinstance(error, UnicodeError) else error
        raise ValueError(
            f"{source.name} is an ARFF file that SciPy cannot read ({cause}). Save it as CSV."
        ) from None
    source.note(f"Reading {source.name} as ARFF.")
    if "relational" in about.types():
        raise ValueError(f"{source.name} is an ARFF file with nested tables. Save it as CSV.")
    dtypes = {"nominal": str, "date": "M8[us]"}
    columns = {x: records[x].astype(dtypes.get(about[x][0], float)) for x in about.names()}
    frame = pl.DataFrame(columns, nan_to_null=True)
    frame.columns = unique_names(frame.columns, source.note)
    nominal = frozenset(column.name for column in frame if column.dtype == pl.String)
    return _whole(frame, source, Declared(categories=nominal))


def _tidy(row: str) -> str:
    """SciPy knows single quotes only if the first row has some, and keeps spaces at a comma."""
    return re.sub(
        r"""'([^']*)'|("[^"]*")|\s*,\s*""",
        lambda x: x[2] or (f'"{x[1]}"' if x[1] is not None else ","),
        row,
    )


def open_libsvm(stream: IO[bytes], source: InputFile) -> Table:
    """Columns are named by their index, as feature_3, and the last is `label`."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(stream, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"{source.name} is a LIBSVM file that scikit-learn cannot read ({error}). Each row "
            "needs one label, and then pairs of index:value."
        ) from None
    # An index that a file never names is a column of zeros, if an earlier file had it.
    known = [int(x[8:]) for x in source.expected.needed if re.fullmatch(r"feature_\d+", x)]
    used = np.union1d(X.indices, np.array(known, dtype=int))
    if len(y) * len(used) > MAX_LIBSVM_CELLS:
        raise ValueError(
            f"{source.name} is a LIBSVM file of over {MAX_LIBSVM_CELLS:,} cells, zeros included. "
            "Fit it in Python, as the sparse matrix that scikit-learn's load_svmlight_file gives."
        )
    source.note(f"Reading {source.name} as LIBSVM.")
    dense = np.zeros((len(y), len(used)), order="F")
    dense[X.tocoo().row, np.searchsorted(used, X.indices)] = X.data
    columns = {f"feature_{index}": dense[:, at] for at, index in enumerate(used)}
    return _whole(pl.DataFrame(columns | {"label": y}), source, Declared(target="label"))


def _whole(frame: pl.DataFrame, source: InputFile, declared: Declared) -> Table:
    cells = Cells.of(frame, source.numbered, pl.int_range(1, frame.height + 1, eager=True))
    batches = iter([(cells, 1.0)] if frame.height else [])
    return Table(source.name, frame.columns, batches, declared=declared)
