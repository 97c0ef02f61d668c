"""Which format a file or a pickle has, and what is said when it cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

FORMAT = 4  # of model files and of pickles; docs/file-format.md describes it


def refuse_newer(version: int, subject: str) -> None:
    if version > FORMAT:
        raise ValueError(
            f"{subject} has format {version}, which is newer than this bagwood reads "
            f"(up to {FORMAT}). Upgrade bagwood."
        )


@contextmanager
def reporting_damage(subject: str) -> Iterator[None]:
    """A part that is missing, or of the wrong type, is damage like any other."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{subject} is damaged: {error} is missing or unknown.") from error
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(f"{subject} is damaged: {str(error).rstrip('.')}.") from error
