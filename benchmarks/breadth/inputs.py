"""One generated table in every form that the rows need. No other benchmark uses it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from scipy import sparse, special


@dataclass(frozen=True)
class Size:
    rows: int
    columns: int
    trees: int


SIZES = {"small": Size(1_000, 10, 50), "large": Size(20_000, 20, 20)}


class Inputs:
    def __init__(self, size: Size, threads: int, folder: Path) -> None:
        self.size, self.threads, self.folder = size, threads, folder
        self.models: dict[object, Any] = {}
        self.rng = rng = np.random.default_rng(size.rows)

        # A quarter each of normal, long-tailed, rounded and counted columns.
        z = rng.normal(size=(size.rows, size.columns))
        self.signal = z[:, 0] + np.sin(2 * z[:, 1]) + z[:, 2] * z[:, 3] + (z[:, 4] > 1)
        self.z = z.copy()
        z[:, 1::4] = np.exp(z[:, 1::4])
        z[:, 2::4] = z[:, 2::4].round(1)
        z[:, 3::4] = np.floor(np.exp(z[:, 3::4] / 2 + 1))
        self.array = z.astype(np.float32)
        self.doubles = z

        self.values = self.signal + rng.normal(size=size.rows)
        self.counts = rng.poisson(np.exp(self.signal.clip(-3, 3) / 2))
        self.two_classes = (self.values > 0) * 1
        self.rare = (self.values > np.quantile(self.values, 0.98)) * 1
        self.classes = pd.qcut(self.values, 5, labels=False)
        self.many_classes = pd.qcut(self.values, 50, labels=False)
        self.outputs = self.z @ rng.normal(size=(size.columns, 16)) + self.values[:, None]
        self.labels = (self.outputs > 2) * 1
        self.weights = rng.lognormal(size=size.rows)
        self.groups = np.arange(size.rows) // 5
        self.treated = (rng.random(size.rows) < special.expit(self.z[:, 0] / 2)) * 1

    @cached_property
    def survival(self) -> NDArray[Any]:
        time = self.rng.exponential(np.exp(-self.signal / 2))
        event = self.rng.random(self.size.rows) < 0.7
        return np.rec.fromarrays([event, time], names="event,time")

    @cached_property
    def gaps(self) -> NDArray[np.float32]:
        return np.where(self.rng.random(self.array.shape) < 0.1, np.nan, self.array)

    @cached_property
    def sparse(self) -> Any:
        shape = (self.size.rows, self.size.rows // 4)
        words = sparse.random_array(shape, density=20 / shape[1], dtype=np.float32, rng=self.rng)
        return sparse.hstack([words, self.array[:, :5] * (self.z[:, :5] > 1)], "csr")

    @cached_property
    def wide(self) -> NDArray[np.float32]:
        """It has 300 rows, so its target is `of_wide`."""
        noise = self.rng.normal(size=(300, self.size.rows * 2)).astype(np.float32)
        return np.hstack([self.array[:300], noise])

    @property
    def of_wide(self) -> NDArray[np.int64]:
        return self.two_classes[:300]

    @cached_property
    def pandas(self) -> pd.DataFrame:
        return pd.DataFrame(self.doubles).add_prefix("x")

    @cached_property
    def polars(self) -> pl.DataFrame:
        return pl.from_pandas(self.pandas)

    @cached_property
    def text(self) -> pd.DataFrame:
        """Three columns hold categories, which `codes` has as numbers."""
        names = {name: "level " + self.codes[name].astype(str) for name in ("x0", "x4", "x8")}
        return self.codes.assign(**names)

    @cached_property
    def codes(self) -> pd.DataFrame:
        levels = {"x0": 5, "x4": 30, "x8": 200}
        codes = {name: pd.qcut(self.pandas[name], n, labels=False) for name, n in levels.items()}
        return self.pandas.assign(**codes)

    @cached_property
    def reviews(self) -> pd.DataFrame:
        """One column of free text: 30 words, of which the first ten follow the signal."""
        ranks = (20_000 ** self.rng.random((self.size.rows, 30))).astype(int)
        ranks[:, :10] += 7 * (self.signal[:, None] > self.rng.normal(size=(self.size.rows, 10)))
        words = self.rng.choice(list("abcdefghiklmnoprstu"), (20_007, 6)).view("U6")[:, 0]
        return pd.DataFrame({"review": list(map(" ".join, words[ranks]))})

    @cached_property
    def csv(self) -> Path:
        path = self.folder / "table.csv"
        self.pandas.assign(y=self.two_classes).round(4).to_csv(path, index=False)
        return path
