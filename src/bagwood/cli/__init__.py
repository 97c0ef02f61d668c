"""The `bagwood` command. Each command imports what it needs late, so that `--help` is quick."""

import errno
import io
import sys
import warnings
from collections.abc import Sequence

__all__ = ["main"]

NO_MEMORY, BAD_INPUT = 1, 2


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line and exit.

    Parameters
    ----------
    arguments : sequence of str, optional
        The words after the program's name. By default, those of this process.
    """
    from ..tables.messages import option_style
    from .app import app
    from .options import as_flag
    from .terminal import Notes, note

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    once = Notes()
    try:
        with warnings.catch_warnings(), option_style(as_flag):
            warnings.showwarning = lambda message, *_, **__: once(f"Warning: {message}")
            # Patterns are for files alone, and not for a column called "price?".
            app(args=arguments, prog_name="bagwood", windows_expand_args=False)
    except (MemoryError, OSError, ValueError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            note("Error: there is not enough memory. Try fewer rows, columns or trees.")
            sys.exit(NO_MEMORY)
        if isinstance(error, OSError) and error.filename:
            note(f"Error: {error.filename}: {error.strerror}.")
        else:
            note(f"Error: {error}")
        sys.exit(BAD_INPUT)
