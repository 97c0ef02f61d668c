"""`predict` reads a new file by what the model remembers of its training file."""

import subprocess
import sys
from pathlib import Path

import pytest

import bagwood
from bagwood.cli import main
from bagwood.estimators.base import annotate, fitted_of


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, text, *flags, status=0, encoding="utf-8"):
        Path("t.csv").write_text(text, encoding)
        train = ["t.csv", "-o", "m.bagwood", "--trees", "20", "--set", "max_features=None"]
        with pytest.raises(SystemExit) as exit:
            main([command, *(train if command == "train" else ["m.bagwood", "t.csv"]), *flags])
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return err if status else out.split()[1:]

    return run


def table(low, high):
    return "x,y\n" + "".join(f"{a},low\n{b},high\n" for a, b in zip(low, high, strict=True)) * 9


def test_units_must_be_those_of_training(run):
    run("train", table(["1 kg", "2 kg"], ["8 kg", "9 kg"]))
    assert run("predict", "X\n3 KG\n7\n") == ["low", "high"]
    assert "'900 g' is not a number in 'kg'" in run("predict", "x\n900 g\n", status=2)


def test_times_may_be_spelt_another_way(run):
    run("train", table(["08:00", "09:30"], ["15:00", "18:00"]))
    assert run("predict", "x\n4:10 pm\n7:00:05 am\n") == ["high", "low"]


def test_only_the_quoted_na_is_the_category(run):
    run("train", table(['"NA"', '"AF"'], ['"EU"', "NA"]))
    found = run("predict", 'x,n\n"NA",1\nNA,2\n', "--keep", "x")
    assert found == ["NA,low", "NA,high"]


def test_the_encoding_of_training_is_tried_first(run):
    run("train", table(["Łódź"], ["Żory"]), "--encoding", "cp1250", encoding="cp1250")
    assert run("predict", "x\nŻory\nŁódź\n", encoding="cp1250") == ["high", "low"]


def test_a_libsvm_file_may_lack_an_index(run):
    run("train", "1 1:5 2:1.5\n0 1:5\n" * 9)
    assert run("predict", "0 1:5\n0 1:4 9:1.5\n") == ["0", "0"]


def test_a_model_of_the_first_release_matches_missing_values_by_spelling(run):
    run("train", table([1, 2], [9, -200]), "--missing", "-200")
    assert run("predict", "x\n-200\n-200.0\n") == ["high", "high"]
    model = bagwood.load("m.bagwood")
    reading = fitted_of(model).notes["reading"]
    added = ("units", "encoding", "na_is_code")
    annotate(model, reading={key: reading[key] for key in reading if key not in added})
    model.save("m.bagwood")
    assert run("predict", "x\n-200\n-200.0\n") == ["high", "low"]


@pytest.mark.capped
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not enforce the cap.")
@pytest.mark.parametrize(("megabytes", "status"), [(200, 1), (600, 1), (64_000, 0)])
def test_a_memory_cap_gives_a_message_and_no_abort(tmp_path, megabytes, status):
    import resource

    (tmp_path / "t.csv").write_text(table([1, 2], [8, 9]) + "3,low\n" * 3_000_000 * status)
    done = subprocess.run(
        [sys.executable, "-m", "bagwood", "train", tmp_path / "t.csv", "-o", tmp_path / "m"],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20,) * 2),
    )
    assert done.returncode == status
    assert ("not enough memory under the limit" in done.stderr) == bool(status)
    assert (tmp_path / "m").exists() != bool(status)
