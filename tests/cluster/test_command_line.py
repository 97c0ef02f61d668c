"""--scheduler: the commands with no cluster are the oracle."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bagwood
from bagwood.cli import main
from bagwood.estimators.base import fitted_of


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        said = capsys.readouterr()
        assert (stopped.value.code or 0) == status, said.err
        return said

    return run


@pytest.fixture
def remote(cluster):
    return "--scheduler", cluster.scheduler_address


@pytest.fixture
def folder(table, tmp_path):
    """Files as people save them, sorted by class, of which only the last shouts its colours."""
    X, label, _ = table
    rows = X.assign(label=label).sort_values("label", ignore_index=True)
    rows.loc[800:, "colour"] = rows["colour"].str.upper()
    rows.loc[[5, 700], "label"] = None
    (folder := tmp_path / "files").mkdir()
    for k in range(3):
        options = {"sep": ";", "decimal": ",", "date_format": "%d/%m/%Y", "index": False}
        rows[300 * k : 300 * (k + 1)].to_csv(folder / f"{k}.csv", **options)
    return folder


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr("bagwood.cli.cluster.WHOLE_BYTES", 0)
    monkeypatch.setattr("bagwood.dask.files.SAMPLE_CELLS", 600)
    monkeypatch.setattr("bagwood.dask.cluster.Job.room", lambda job: 200_000)


def test_files_that_fit_give_the_local_model_and_predictions(run, remote, folder, tmp_path):
    ours, local = tmp_path / "ours.bagwood", tmp_path / "local.bagwood"
    train = "train", folder, "--trees", 30, "--time", "a", "--group", "b"
    assert "Fitting" in run(*train, "-o", ours, *remote).err
    run(*train, "-o", local)
    flags = folder / "*.csv", "--probabilities", "--interval", 0.9, "--keep", "a", "--explain", 1
    said = run("predict", ours, *flags, *remote)
    assert said.out == run("predict", local, *flags).out and said.out.count("\n") == 901
    assert "Predicting" in said.err and "decimal comma" in said.err


def test_large_files_are_read_as_small_ones_are(run, remote, folder, tmp_path, too_large):
    paths = tmp_path / "ours.bagwood", tmp_path / "local.bagwood"
    said = run("train", folder, "--trees", 30, "-o", paths[0], "--json", *remote)
    ours = json.loads(said.out)
    local = json.loads(run("train", folder, "--trees", 30, "-o", paths[1], "--json").out)
    assert "in blocks" in said.err and ours.keys() == local.keys()
    for fact in ("rows", "unlabelled_rows", "columns", "classes", "baseline_score", "target"):
        assert ours[fact] == local[fact]
    assert ours["oob_score"] == pytest.approx(local["oob_score"], abs=0.04)
    first, second = map(bagwood.load, paths)
    assert fitted_of(first).schema == fitted_of(second).schema
    assert first[0].tree_.weighted_n_node_samples[0] < 450
    assert "out of bag" in run("inspect", paths[0]).out
    assert run("predict", paths[0], folder).out.count("\n") == 901


def test_one_large_file_is_read_in_parts(run, remote, tmp_path, too_large, monkeypatch):
    monkeypatch.setattr("bagwood.dask.cluster.Job.room", lambda job: 70_000_000)
    X = np.random.default_rng(0).integers(9, size=(25_000, 100), dtype=np.int8)
    rows = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] + 0.5)
    rows.to_parquet(path := tmp_path / "wide.parquet")
    flags = "-o", tmp_path / "m.bagwood", "--json", "--set", "max_depth=4", "--trees", 4
    summary = json.loads(run("train", path, *flags, *remote).out)
    assert (summary["rows"], summary["task"]) == (25_000, "regression")
    assert summary["baseline_answer"] == pytest.approx(rows["y"].mean())
    assert summary["oob_score"] > 0.95
    monkeypatch.setattr("bagwood.dask.files.MAX_FILE_PARTS", 1)
    assert "Split it into files" in run("train", path, *flags, *remote, status=2).err


def test_workers_read_units_and_partition_folders(run, remote, tmp_path, too_large):
    for year in (2023, 2024):
        (folder := tmp_path / "parts" / f"year={year}").mkdir(parents=True)
        rows = [
            f'{n % 50} km,{n % 24}:30,{("-9.0", 1)[n % 2]},"{("NA", "EU")[year % 2]}"'
            for n in range(200)
        ]
        (folder / "a.csv").write_text("\n".join(["far,at,level,region", *rows]))
    model = tmp_path / "m.bagwood"
    flags = "-o", model, "--json", "--missing", -9, "--trees", 20, "--set", "max_features=None"
    summary = json.loads(run("train", folder.parent, *flags, *remote).out)
    assert summary["columns"] == dict.fromkeys(["far", "at", "level", "year"], "number")
    assert (summary["rows"], summary["classes"]) == (400, ["EU", "NA"])
    answers = run("predict", model, folder.parent, *remote).out.split()
    assert answers == ["prediction"] + ["EU"] * 200 + ["NA"] * 200


def test_mistakes_get_one_message(run, remote, folder, tmp_path, too_large):
    def error(*flags):
        return run("train", folder, "-o", tmp_path / "m.bagwood", *flags, status=2).err

    assert "AdaBoost is sequential" in error("--model", "adaboost", *remote)
    assert "--tune needs all the rows" in error("--tune", *remote)
    assert "--report needs all the rows" in error("--report", tmp_path / "r.html", *remote)
    for flag, value in {"--time": "a", "--group": "a", "--weight": "a", "--test": folder}.items():
        assert f"{flag} needs all the rows" in error(flag, value, *remote)
    assert "no Dask scheduler answers at nonsense://" in error("--scheduler", "nonsense://")
    shutil.copy(folder / "0.csv", folder / "3.csv")
    with (folder / "3.csv").open("a") as file:
        file.write("lots;1;red;13/01/2024;low\n")
    said = error(*remote)
    assert "3.csv, line 302, column 'a': 'lots'" in said and "--missing lots" in said
    (folder / "3.csv").write_text("a;b;label\n1;2;low\n")
    assert "Only one of" in error(*remote)
    assert not (tmp_path / "m.bagwood").exists()
