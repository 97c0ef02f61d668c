"""The `bagwood` command. Each command imports what it needs late, so that `--help` is quick."""

import io
import sys
import warnings
from collections.abc import Sequence

__all__ = ["main"]

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit.

    Parameters
    ----------
    arguments : sequence of str, optional
        The words after the program's name. By default, those of this process.
    """
    from .app import app
    from .terminal import note

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    said = set()

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(f"Warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            app(args=arguments, prog_name="bagwood")
    except MemoryError:
        note("Error: there is not enough memory. Try fewer rows, columns or trees.")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(BAD_INPUT)
    except ValueError as error:
        note(f"Error: {error}")
        sys.exit(BAD_INPUT)
