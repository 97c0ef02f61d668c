"""The benchmark's reading of tables and its arithmetic. Nothing here is timed."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.mark.parametrize(
    ("label", "n_classes"),
    [
        (np.arange(60) % 7 + 1, 7),
        (np.arange(60) * 100, 0),
        (np.arange(60) % 3 / 2, 0),
        (np.arange(60) % 2 == 0, 2),
        ([f"kind {i % 30}" for i in range(60)], 30),
    ],
)
def test_the_label_decides_the_task(tmp_path, label, n_classes):
    from benchmarks.data import read

    pd.DataFrame({"row": range(60), "target": label}).to_parquet(tmp_path / "t.parquet")
    data = read(tmp_path / "t.parquet")
    assert data.n_classes == n_classes
    expected = np.unique(label, return_inverse=True)[1] if n_classes else label
    np.testing.assert_array_equal(data.y, expected[data.X["row"]])


def test_level_codes_and_loss():
    from benchmarks.data import Data

    frame = pd.DataFrame({"text": ["b", None, "a"], "number": [1, 4, np.nan]})
    data = Data(frame, np.array([0, 1, 1]), n_classes=2)
    np.testing.assert_array_equal(data.coded().X, [[1, 1], [0.5, 4], [0, 2.5]])
    assert np.isnan(data.coded(keep_missing=True).X).sum() == 2
    assert data.loss(np.array([[1, 0], [0.5, 0.5], [1, 0]])) == pytest.approx((0 + 0.5 + 2) / 3)


def test_the_summary_takes_the_fastest_peer_and_counts_failures():
    from benchmarks.report import summary

    sets = {
        "a": {"bagwood": {"fit": 1}, "oneDAL": {"fit": 8}, "YDF": {"fit": 20}},
        "b": {"bagwood": {"fit": 2}, "oneDAL": {"failed": "crash"}, "YDF": {"fit": 1}},
        "c": {"bagwood": {"failed": "crash"}, "YDF": {"fit": 1}},
    }
    assert summary(sets, [("fit", None)]).endswith("| 2.00× | 0.500× (b) | 2 of 3 |")


def test_the_overview_gives_the_mean_and_the_worst_table():
    from benchmarks.overview import overview

    fits = {"a": {"bagwood": 1, "YDF": 8, "scikit-learn": 9}, "b": {"bagwood": 2, "YDF": 1}}
    records = [
        {"suite": "forests", "case": case, "library": library, "fit": fit, "memory": 3 * fit}
        for case, entry in fits.items()
        for library, fit in entry.items()
    ]
    header, _, *rows = overview(records).splitlines()
    assert header in (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    assert rows == [
        "| Random forests | 2 | the fastest peer | 2.00× (0.500×) | – | – | – | – |",
        "| Random forests | 2 | scikit-learn | 9.00× on 1 | – | – | 9.00× on 1 | – |",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark forks, and reads /proc")
def test_a_run_writes_its_figures_report_and_chart(tmp_path):
    pytest.importorskip("psutil")
    X = np.random.default_rng(0).random((500, 2))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "target": np.where(X[:, 0] < 0.5, "x", "y")})
    frame.to_parquet(tmp_path / "easy.parquet")
    command = [sys.executable, "-m", "benchmarks", "--suite", "forests", "--only", "easy"]
    options = ["--data", tmp_path, "--peers", "scikit-learn", "--json", tmp_path / "out.json"]
    done = subprocess.run(command + options, cwd=ROOT, capture_output=True, check=False)

    assert done.returncode == 0, done.stderr
    records = json.loads((tmp_path / "out.json").read_text())["records"]
    assert [record["library"] for record in records] == ["bagwood", "scikit-learn"]
    assert all(record["loss"] < 0.05 for record in records)
    assert "| easy | 500 × 2 | 2 classes |" in (tmp_path / "out.md").read_text(encoding="utf-8")
    assert (tmp_path / "out.svg").stat().st_size > 0
    assert "| Random forests | 1 | scikit-learn |" in (tmp_path / "out-summary.md").read_text(
        "utf-8"
    )
