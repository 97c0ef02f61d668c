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
    from .memory_cap import memory_cap, out_of_memory, run_in_child
    from .terminal import note

    cap = memory_cap()
    if cap and arguments is None:
        sys.exit(run_in_child(sys.argv[1:], cap))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    said = set()

    def show_warning(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(f"Warning: {message}")

    try:
        with warnings.catch_warnings():
            from ..tables.messages import option_style
            from .app import app
            from .options import as_flag

            warnings.showwarning = show_warning
            # Patterns are for files alone, and not for a column called "price?".
            with option_style(as_flag):
                app(args=arguments, prog_name="bagwood", windows_expand_args=False)
    except MemoryError:
        note(out_of_memory())
        sys.exit(NO_MEMORY)
    except OSError as error:
        if error.errno == errno.ENOMEM:
            note(out_of_memory())
            sys.exit(NO_MEMORY)
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(BAD_INPUT)
    except ValueError as error:
        note(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        # Under a cap, a lack of memory also shows as a failed import, or as a panic in Polars.
        if not cap:
            raise
        note(out_of_memory(error))
        sys.exit(NO_MEMORY)
