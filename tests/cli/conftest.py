from pathlib import Path
from types import SimpleNamespace

import pytest

from bagwood.cli import main
from bagwood.tables.dataset import load_dataset
from bagwood.tables.options import ReadOptions, Roles
from bagwood.tables.paths import expand


@pytest.fixture
def command_line(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(words, *more, status=0):
        with pytest.raises(SystemExit) as exit:
            main([*words.split(), *more])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return SimpleNamespace(out=out, err=err)

    return run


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
