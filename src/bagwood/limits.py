"""The largest input that bagwood takes. docs/limits.md lists these for users."""

from collections.abc import Iterable, Sized

ROWS = 1_000_000_000  # nodes are numbered in 32 bits
COLUMNS = 2**24  # a node holds its column in 29 bits, and each thread keeps a list of them
OUTPUTS = 65_536
CLASSES = 65_536  # like outputs: every prediction is a row of so many numbers
LEVELS = 10_000_000  # each tree keeps four bytes for each
MEMBERS = 1_000_000
THREADS = 1024
CURVE_POINTS = 2**30  # rows × times, of the survival curves from one call
UNPACKED_BYTES = 2**35  # of a model file's arrays
TARGET_SIZE = 1e150  # its square must be finite


def draws(n_units: int) -> int:
    """The most draws in a bag of so many rows or groups."""
    return min(max(100 * n_units, 10**6), ROWS)


def check(count: float, limit: float, what: str) -> None:
    """Refuse a count that is past its limit."""
    if count > limit:
        raise ValueError(f"{what}: {count:,} is more than bagwood's limit of {limit:,}.")


def check_levels(by_column: Iterable[Sized]) -> None:
    check(sum(map(len, by_column)), LEVELS, "Categories of all columns")
