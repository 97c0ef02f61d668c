"""ForestImputer beside R's missForest, and IterativeImputer over scikit-learn's forest.

python -m benchmarks.imputation FOLDER                        error, for scattered gaps and a block
python -m benchmarks.imputation FOLDER --speed --rows 2000    time at equal settings

missForest is left out unless the Rscript on the PATH has it.
"""

import math
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from bagwood import ForestImputer
from benchmarks.folds import arguments
from benchmarks.markdown import duration, table, times

THREADS, LEAF = 2, 5
MOST_COLUMNS, MOST_LEVELS = 25, 50
GAPS = {"10%": (0.1, False), "30%": (0.3, False), "Block": (0.3, True)}
MISSFOREST = """
    arguments <- commandArgs(TRUE)
    X <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
    invisible(lapply(c("missForest", "ranger", "Matrix"), loadNamespace))
    set.seed(0)
    seconds <- system.time(found <- missForest::missForest(X, %s))[["elapsed"]]
    write.csv(found$ximp, arguments[1], row.names = FALSE)
    cat(seconds)
"""

Result = tuple[pd.DataFrame, float]
"""The filled table, and the seconds that it took."""


def mixed_tables(folder: Path, most_rows: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the tables that have both numbers and categories, under names that R can read."""
    for path in sorted(folder.glob("*.parquet")):
        frame, columns = pd.read_parquet(path), {}
        frame = frame.sample(frac=1, random_state=0, ignore_index=True)[:most_rows]
        for j, (_, column) in enumerate(frame.items()):
            if column.nunique() < 2 or column.count() < len(column) / 2:
                continue
            if column.dtype.kind in "iuf":
                columns[f"x{j}"] = column.astype(float)
            elif column.nunique() <= MOST_LEVELS:
                codes, levels = pd.factorize(column, sort=True)
                names = [f"level{k}" for k in range(len(levels))]
                columns[f"x{j}"] = pd.Categorical.from_codes(codes, names)
        frame = pd.DataFrame(columns)
        n_numbers = frame.select_dtypes(float).shape[1]
        if min(n_numbers, len(columns) - n_numbers) > 0 and len(columns) <= MOST_COLUMNS:
            yield path.stem, frame


def hide(frame: pd.DataFrame, share: float, block: bool = False) -> pd.DataFrame:
    """Return the table with this share of its cells missing, completely at random.

    In a block, that share of the rows lacks the whole first half of the columns.
    """
    hidden = np.random.default_rng(0).random(frame.shape) < share
    if block:
        hidden = hidden[:, :1] & (np.arange(frame.shape[1]) < frame.shape[1] // 2)
    return frame.mask(hidden)


def errors(truth: pd.DataFrame, gappy: pd.DataFrame, filled: pd.DataFrame) -> pd.Series:
    """Return each column's error in its hidden cells: RMSE over spread, or the share wrong."""
    found = {}
    for name, column in truth.items():
        hidden = column.notna() & gappy[name].isna()
        if not hidden.any():
            continue
        true, got = column[hidden].to_numpy(), filled[name][hidden].to_numpy()
        is_number = column.dtype == float
        loss = np.mean((true - got) ** 2 if is_number else true != got)
        found[name] = math.sqrt(loss) / column.std() if is_number else loss
    return pd.Series(found)


def ours(gappy: pd.DataFrame, **params: Any) -> tuple[ForestImputer, Result]:
    """Impute with bagwood."""
    start = perf_counter()
    imputer = ForestImputer(n_jobs=THREADS, random_state=0, **params)
    return imputer, (imputer.fit_transform(gappy), perf_counter() - start)


def has_missforest() -> bool:
    """Return whether R is here, with the package."""
    command = ["Rscript", "-e", "library(missForest)"]
    found = shutil.which("Rscript")
    return bool(found) and not subprocess.run(command, capture_output=True, check=False).returncode


def missforest(gappy: pd.DataFrame, settings: str = "") -> Result:
    """Impute in R, with the ranger backend. Starting R and passing the table are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        gappy.to_csv(path := Path(folder, "table.csv"), index=False)
        script = Path(folder, "impute.R")
        script.write_text(MISSFOREST % f"num.threads = {THREADS}{settings}")
        done = subprocess.run(["Rscript", script, path], capture_output=True, check=True)
        return pd.read_csv(path), float(done.stdout.split()[-1])


def iterative(gappy: pd.DataFrame, rounds: int, **params: Any) -> Result:
    """Impute with scikit-learn, which takes levels as their codes. Its results are rounded."""
    categories = gappy.select_dtypes("category")
    coded = gappy.assign(**{k: x.cat.codes.where(x.notna()) for k, x in categories.items()})
    forest = RandomForestRegressor(n_jobs=THREADS, random_state=0, **params)
    imputer = IterativeImputer(forest, max_iter=rounds, tol=0).set_output(transform="pandas")
    start = perf_counter()
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        filled = imputer.fit_transform(coded)
    seconds = perf_counter() - start
    for name, column in categories.items():
        filled[name] = column.cat.categories[filled[name].round().astype(int)]
    return filled, seconds


def with_means(header: list[str], lines: list[list[Any]], n_labels: int) -> str:
    """Return a table whose cells after the labels are ratios, with their geometric means."""
    means = [geometric_mean(column) for column in list(zip(*lines, strict=True))[n_labels:]]
    lines = [*lines, ["Geometric mean", *[""] * (n_labels - 1), *means]]
    return table(header, ([*line[:n_labels], *map(times, line[n_labels:])] for line in lines))


def accuracy(folder: Path, most_rows: int) -> str:
    """Return a table of errors, with each library at its defaults."""
    with_r, lines = has_missforest(), []
    for name, truth in mixed_tables(folder, most_rows):
        for label, gaps in GAPS.items():
            imputer, (filled, seconds) = ours(gappy := hide(truth, *gaps))
            found = errors(truth, gappy, filled)
            error, reported = found.mean(), imputer.oob_error_[truth.columns.isin(found.index)]
            line = [name, label, f"{error:.3f}", reported.mean() / error]
            if with_r:
                theirs, their_seconds = missforest(gappy)
                line += [error / errors(truth, gappy, theirs).mean(), their_seconds / seconds]
            lines.append(line)
    header = ["Table", "Hidden", "Error", "`oob_error_` / error"]
    return with_means(header + ["Error / missForest's", "Speed-up"] * with_r, lines, 3)


def speed(folder: Path, most_rows: int) -> str:
    """Return a table for equal settings. The peers get as many rounds as bagwood took."""
    peers, lines = ["IterativeImputer", *["missForest"] * has_missforest()], []
    for name, truth in mixed_tables(folder, most_rows):
        if len(truth) < most_rows:
            continue
        gappy, candidates = hide(truth, 0.2), math.isqrt(truth.shape[1])
        equal = {"max_features": candidates, "min_samples_leaf": LEAF}
        imputer, (filled, seconds) = ours(gappy, **equal)
        results = [iterative(gappy, imputer.n_iter_, **equal)]
        if "missForest" in peers:
            settings = f"mtry = {candidates}, nodesize = c({LEAF}, {LEAF})"
            results.append(missforest(gappy, f", maxiter = {imputer.n_iter_}, {settings}"))
        line = [name, "{:,} × {}".format(*truth.shape), imputer.n_iter_, duration(seconds)]
        error = errors(truth, gappy, filled).mean()
        for theirs, their_seconds in results:
            line += [their_seconds / seconds, error / errors(truth, gappy, theirs).mean()]
        lines.append(line)
    ratios = [x for peer in peers for x in (f"Speed-up over {peer}", "Error ratio")]
    return with_means(["Table", "Shape", "Rounds", "Time", *ratios], lines, 4)


if __name__ == "__main__":
    parser = arguments(__doc__, rows=500)
    parser.add_argument("--speed", action="store_true", help="on the tables that have --rows rows")
    args = parser.parse_args()
    print((speed if args.speed else accuracy)(args.folder, args.rows))
