"""What the tests of reading and those of the commands share."""

from pathlib import Path

import pytest

from bagwood.tables.dataset import load_dataset
from bagwood.tables.options import ReadOptions, Roles
from bagwood.tables.paths import expand


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a path as `train` does. `read.notes` has what the user was told."""

    def read(content, roles=None, **options):
        path = content
        if not isinstance(content, Path):
            path = tmp_path / "table.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        read.notes = []
        paths = expand([str(path)])
        return load_dataset(paths, roles or Roles(), ReadOptions(**options), read.notes.append)

    return read
