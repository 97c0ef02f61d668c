"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to. Whatever happens, `path` holds its old file or the whole new one."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save to {path}: it is a folder or a device, not a file.")
    draft = target.with_name(f".bagwood-{secrets.token_hex(8)}.tmp")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        _put_in_place(draft, target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # and not some input's
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if draft.exists():
            draft.unlink()


def _put_in_place(draft: Path, target: Path) -> None:
    if sys.platform == "win32":
        try:
            draft.replace(target)
        except PermissionError as error:  # which says only "Access is denied"
            reason = "The file is open in another program, or is read-only"
            raise PermissionError(error.errno, reason) from error
    else:
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
