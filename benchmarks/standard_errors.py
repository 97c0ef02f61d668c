"""Standard errors beside the true spread of predictions over fresh samples.

python -m benchmarks.standard_errors problems    each forest on each problem, by rows and trees
python -m benchmarks.standard_errors settings    each method, for other settings and kinds of bag
python -m benchmarks.standard_errors cost        time and memory on a large table
"""

import argparse
import tracemalloc
import warnings
from collections.abc import Iterator
from time import process_time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import bagwood
from benchmarks.markdown import duration, size, table

TEST_ROWS = 200
ESTIMATED = 4  # of the samples also get standard errors
METHODS = ("disjoint", "infinitesimal", "averaged")
SIZES = [(100, 100), (400, 100), (400, 1000), (2000, 100)]  # rows and trees
PROBLEMS = {"Friedman 1": 2, "Friedman 3": 3, "Sparse": 2, "Rings": 4}  # and their classes
FORESTS = ["RandomForestRegressor", "ExtraTreesRegressor"]
FORESTS += ["RandomForestClassifier", "ExtraTreesClassifier"]
CLASSIFIER = {"kind": "RandomForestClassifier"}
RARE = CLASSIFIER | {"cuts": [20]}
SETTINGS: dict[str, dict[str, Any]] = {
    "Regression": {},
    "Extra trees": {"kind": "ExtraTreesRegressor"},
    "Leaves of 5, a third of the columns": {"min_samples_leaf": 5, "max_features": 1 / 3},
    "`max_depth=2`": {"max_depth": 2},
    "`max_samples=0.3`": {"max_samples": 0.3},
    "Without replacement, 0.632": {"bootstrap": False, "max_samples": 0.632},
    "Log-normal weights": {"weighted": True},
    "Groups of 4 similar rows": {"copies": 4, "grouped": True},
    "Each row twice": {"copies": 2},
    "Two classes": CLASSIFIER,
    "A rare class, stratified": RARE | {"sampling": "stratified"},
    "A rare class, balanced": RARE | {"sampling": "balanced"},
}


def sample(problem: str, rng: np.random.Generator, n_rows: int) -> tuple[Any, Any]:
    """Return X and a noisy value."""
    X, noise = rng.random((n_rows, 20 if problem == "Sparse" else 5)), rng.normal(size=n_rows)
    a, b, c, d, e = X.T[:5]
    if problem == "Friedman 1":
        return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + 2 * noise
    if problem == "Friedman 3":
        speed = (40 + 520 * b) * np.pi
        return X, np.arctan((speed * c - 1 / (speed * (1 + 10 * d))) / (100 * a)) + noise / 10
    if problem == "Sparse":
        return X, a + (b > 0.7) + noise * (0.2 + c)
    return X, np.sin(8 * np.hypot(a - 0.5, b - 0.5)) + noise / 5


def fit(
    seed: int,
    problem: str = "Friedman 1",
    n_rows: int = 300,
    kind: str = "RandomForestRegressor",
    cuts: Any = None,
    weighted: bool = False,
    copies: int = 1,
    grouped: bool = False,
    **params: Any,
) -> tuple[Any, tuple[Any, ...]]:
    """Return a forest of a fresh sample, and that sample."""
    rng = np.random.default_rng(seed)
    X, y = (x.repeat(copies, axis=0) for x in sample(problem, rng, n_rows // copies))
    if grouped:
        X, y = X + rng.normal(0, 0.05, X.shape), y + rng.normal(0, 0.5, n_rows)
    if kind.endswith("Classifier"):
        values = sample(problem, np.random.default_rng(10**6), 10_000)[1]
        y = np.digitize(
            y, cuts or np.quantile(values, np.linspace(0, 1, PROBLEMS[problem] + 1))[1:-1]
        )
    weights = rng.lognormal(size=n_rows) if weighted else None
    model = getattr(bagwood, kind)(**{"bootstrap": True} | params, random_state=seed)
    return model.fit(X, y, weights, np.arange(n_rows) // copies if grouped else None), (
        X,
        y,
        weights,
    )


def simulate(n_samples: int, methods: tuple[str, ...], **case: Any) -> NDArray[Any]:
    """Return, by method, the mean error over the mean spread, and the share within 1.96 errors."""
    test = sample(case.get("problem", "Friedman 1"), np.random.default_rng(10**6), TEST_ROWS)[0]
    predictions, errors = [], []
    for seed in range(n_samples):
        model, data = fit(seed, **case)
        predictions.append(getattr(model, "predict_proba", model.predict)(test).ravel())
        if seed < ESTIMATED:
            oob = bagwood.OutOfBag(model, *data)
            errors.append([oob.standard_error(test, method).ravel() for method in methods])
    misses = np.abs(predictions - np.mean(predictions, axis=0))[:ESTIMATED, None]
    ratios = np.mean(errors, axis=(0, 2)) / np.std(predictions, axis=0, ddof=1).mean()
    return np.column_stack([ratios, np.mean(misses <= 1.96 * np.array(errors), axis=(0, 2))])


def problems(n_samples: int) -> Iterator[list[str]]:
    for problem in PROBLEMS:
        for kind in FORESTS:
            cases = [{"kind": kind, "n_rows": n, "n_estimators": trees} for n, trees in SIZES]
            found = [simulate(n_samples, METHODS[:1], problem=problem, **case) for case in cases]
            yield [problem, kind, *(f"{cell[0, 0]:.2f}" for cell in found)]


def settings(n_samples: int) -> Iterator[list[str]]:
    for name, case in SETTINGS.items():
        found = simulate(n_samples, METHODS, n_estimators=500, **case)
        yield [name, *(f"{ratio:.2f}, {share:.0%}" for ratio, share in found)]


def cost(n_rows: int = 20_000) -> Iterator[list[str]]:
    """Yield the CPU time of a fit, and of the errors of as many new rows, and their memory."""
    start = process_time()
    model, data = fit(0, n_rows=n_rows)
    yield ["Fit", duration(process_time() - start), ""]
    oob, new = bagwood.OutOfBag(model, *data), np.random.default_rng(1).random((n_rows, 5))
    tracemalloc.start()
    for call in ("First call", "Second call"):
        tracemalloc.reset_peak()
        start = process_time()
        oob.standard_error(new)
        yield [call, duration(process_time() - start), size(tracemalloc.get_traced_memory()[1])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["problems", "settings", "cost"])
    parser.add_argument("--samples", type=int, default=30, help="fresh samples for each case")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "With only")
    if args.table == "problems":
        sizes = [f"{n:,} rows, {trees:,} trees" for n, trees in SIZES]
        print(table(["Problem", "Forest", *sizes], problems(args.samples)))
    elif args.table == "settings":
        print(table(["Forest", *METHODS], settings(args.samples)))
    else:
        print(table(["Step", "CPU time", "Peak"], cost()))
