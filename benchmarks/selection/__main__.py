"""python -m benchmarks.selection [rates] [peers] [seeds] [conditional]"""

import argparse
import time
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

import bagwood
from benchmarks.selection import peers
from benchmarks.selection.tables import SETTINGS, proxies, simulate

WITH_PEERS = ("plain", "correlated", "kinds", "wide", "shapes", "counts")  # they know no groups


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    start = time.process_time()
    return call(*arguments, **keywords), time.process_time() - start


def select(setting: str, table: int, fdr: float, seed: int = 0) -> tuple[Any, float]:
    X, y, _, groups = simulate(setting, table)
    selector, seconds = timed(
        bagwood.ForestSelector(fdr, n_jobs=1, random_state=seed).fit, X, y, groups=groups
    )
    return selector.get_support(), seconds


def judge(setting: str, table: int, chosen: Any, seconds: float = np.nan) -> dict[str, float]:
    useful = simulate(setting, table).useful
    false = np.count_nonzero(chosen & ~useful)
    found = {"useful": useful.sum(), "true": chosen.sum() - false, "false": false}
    return found | {"false share": false / max(chosen.sum(), 1), "seconds": seconds}


def rates(options: argparse.Namespace) -> None:
    """The false discovery rate is the mean false share."""
    for setting in options.settings or SETTINGS:
        tables = range(200, 200 + options.tables)  # not those on which the design was chosen
        runs = pd.DataFrame(judge(setting, k, *select(setting, k, options.fdr)) for k in tables)
        error = runs["false share"].sem()
        print(f"{setting:11}", runs.mean().round(3).to_dict(), f"± {error:.3f}", flush=True)


def beside_peers(options: argparse.Namespace) -> None:
    """Boruta states no rate. ranger's p-values go through Benjamini and Hochberg's rule."""

    def ranger(setting: str, table: int) -> tuple[Any]:
        return (false_discovery_control(peers.ranger(setting, table)) <= options.fdr,)

    contests = ("Boruta", peers.boruta, options.boruta_tables), ("ranger", ranger, options.tables)
    for setting in options.settings or WITH_PEERS:
        for name, peer, n_tables in contests:
            runs = []
            for k in range(n_tables):
                answers = {"bagwood": select(setting, k, options.fdr), name: peer(setting, k)}
                runs += [{setting: who} | judge(setting, k, *x) for who, x in answers.items()]
            means = pd.DataFrame(runs).groupby(setting, sort=False).mean()
            print(means.round(3).assign(tables=n_tables).to_string(), flush=True)


def seeds(options: argparse.Namespace) -> None:
    """The columns that two seeds both choose, as a share of those that either does."""
    for setting in options.settings or SETTINGS:
        chosen = [select(setting, 0, options.fdr, seed)[0] for seed in range(4)]
        shared = [(a & b).sum() / (a | b).sum() for a, b in combinations(chosen, 2) if any(a | b)]
        print(f"{setting:11} {np.sum(chosen, axis=1)} {np.mean(shared or 1):.3f}", flush=True)


def conditional(_: argparse.Namespace) -> None:
    """Rises in squared error beside party's, and the cost beside that of plain importance."""
    X, y = proxies(0, 500)
    model = bagwood.RandomForestRegressor(
        max_features=3, min_samples_leaf=7, n_jobs=1, random_state=0
    )
    oob = bagwood.OutOfBag(model.fit(X, y), X, y)
    ours = [oob.importance(conditional=x).mean * y.var() for x in (False, True)]
    rows = ["plain", "conditional", "party, plain", "party, conditional"]
    print(pd.DataFrame([*ours, *peers.party(0, 500)], rows, X.columns).round(3).to_string())
    tables = {f"{rows} rows": proxies(0, rows) for rows in (500, 5000)}
    for name, (X, y) in (tables | {x: simulate(x, 0)[:2] for x in WITH_PEERS}).items():
        model = bagwood.RandomForestRegressor(30, max_features="sqrt", n_jobs=1, random_state=0)
        oob = bagwood.OutOfBag(model.fit(X, y), X, y)
        plain, given = (timed(oob.importance, conditional=x)[1] for x in (False, True))
        print(f"{name:11} {given:.3f} s, {given / plain:.1f} times the plain one", flush=True)


PARTS = {"rates": rates, "peers": beside_peers, "seeds": seeds, "conditional": conditional}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS)
    parser.add_argument("--fdr", type=float, default=0.05)
    parser.add_argument("--tables", type=int, default=50)
    parser.add_argument("--boruta-tables", type=int, default=3, help="it is slow")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments)
