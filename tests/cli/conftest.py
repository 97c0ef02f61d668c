from types import SimpleNamespace

import pytest
from table_fixtures import read  # noqa: F401

from bagwood.cli import main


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
